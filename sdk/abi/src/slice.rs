//! Borrowed arrays, opaque handles and a text sink, as C sees them.

use abi_stable::StableAbi;
use std::{borrow::Cow, fmt, marker::PhantomData, ops::Deref};

/// A pointer and a count. The pointer may be null when the count is zero.
#[repr(C)]
#[derive(StableAbi)]
pub struct Slice<'a, T: 'a> {
    pointer: *const T,
    count: usize,
    lifetime: PhantomData<&'a T>,
}

/// Text without a terminating zero. It should be UTF-8, but no reader relies on that.
pub type Text<'a> = Slice<'a, u8>;

impl<'a, T> Slice<'a, T> {
    pub const EMPTY: Self = Slice::new(&[]);

    pub const fn new(items: &'a [T]) -> Self {
        Slice {
            pointer: items.as_ptr(),
            count: items.len(),
            lifetime: PhantomData,
        }
    }

    pub fn get_all(self) -> &'a [T] {
        if self.pointer.is_null() {
            return &[];
        }
        // SAFETY: made by `new` from a `&'a [T]`, or by a C plugin under the same contract.
        unsafe { std::slice::from_raw_parts(self.pointer, self.count) }
    }
}

impl<'a> Text<'a> {
    pub const fn of(text: &'a str) -> Self {
        Slice::new(text.as_bytes())
    }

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

/// What a handle points to. Only the side that made the handle looks inside.
#[repr(C)]
#[derive(StableAbi)]
pub struct Opaque {
    private: [u8; 0],
}

/// Where a plugin writes text for the host: an error message, a packet dump or an instruction.
#[repr(C)]
#[derive(StableAbi)]
pub struct Writer {
    pub handle: *mut Opaque,
    pub write: unsafe extern "C" fn(handle: *mut Opaque, text: Text<'_>),
}
