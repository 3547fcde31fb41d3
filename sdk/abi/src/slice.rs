//! Borrowed arrays, opaque handles and text output, in forms that C can use.

use abi_stable::StableAbi;
use std::{borrow::Cow, fmt, marker::PhantomData, ops::Deref};

/// A borrowed array, as a pointer and a count. The pointer may be null when the count is zero.
#[repr(C)]
#[derive(StableAbi)]
pub struct Slice<'a, T: 'a> {
    pointer: *const T,
    count: usize,
    lifetime: PhantomData<&'a T>,
}

/// Text without a terminating zero. It should be UTF-8, but a reader must not rely on that.
pub type Text<'a> = Slice<'a, u8>;

impl<'a, T> Slice<'a, T> {
    /// An array with no items.
    pub const EMPTY: Self = Slice::new(&[]);

    /// Borrows a Rust slice.
    pub const fn new(items: &'a [T]) -> Self {
        Slice {
            pointer: items.as_ptr(),
            count: items.len(),
            lifetime: PhantomData,
        }
    }

    /// Returns the items as a Rust slice. Unlike dereferencing, this keeps the whole lifetime `'a`.
    pub fn get_all(self) -> &'a [T] {
        if self.pointer.is_null() {
            return &[];
        }
        // SAFETY: made by `new` from a `&'a [T]`, or by a C plugin under the same contract.
        unsafe { std::slice::from_raw_parts(self.pointer, self.count) }
    }
}

impl<'a> Text<'a> {
    /// Borrows a string.
    pub const fn of(text: &'a str) -> Self {
        Slice::new(text.as_bytes())
    }

    /// Returns the text as a string, with U+FFFD in place of bytes that are not UTF-8.
    pub fn to_text(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.get_all())
    }
}

impl<T> Deref for Slice<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.get_all()
    }
}

impl<T> Clone for Slice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice<'_, T> {}

impl<T> Default for Slice<'_, T> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<T: fmt::Debug> fmt::Debug for Slice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.get_all().fmt(f)
    }
}

// SAFETY: a `Slice` is a `&[T]` with a fixed layout.
unsafe impl<T: Sync> Send for Slice<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Slice<'_, T> {}

/// The type that a handle points to. Only the side that made the handle knows what is there.
#[repr(C)]
#[derive(StableAbi)]
pub struct Opaque {
    private: [u8; 0],
}

/// A destination for text from a plugin: an error message, a packet dump or a disassembled
/// instruction. It is valid only during the call that it is passed to.
#[repr(C)]
#[derive(StableAbi)]
pub struct Writer {
    /// The host's state, to be passed as the first argument of `write`.
    pub handle: *mut Opaque,
    /// Appends text, which the host copies at once. It may be called any number of times.
    pub write: unsafe extern "C" fn(handle: *mut Opaque, text: Text<'_>),
}
