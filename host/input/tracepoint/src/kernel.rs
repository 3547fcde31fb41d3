//! What must be known of the traced kernel to read and print its samples.

use rustc_hash::FxHashMap;

use crate::bytes::ByteOrder;
use crate::tokens;

/// A callback that returns the kernel symbol that holds an address, and the offset in it.
pub type KernelSymbols<'a> = &'a mut dyn FnMut(u64) -> Option<(String, u64)>;

/// The facts about the traced kernel that all the tracepoints of a recording share.
#[derive(Debug)]
pub struct Kernel {
    pub(crate) order: ByteOrder,
    /// The size in bytes of a `long` and of a pointer.
    pub(crate) long_size: usize,
    /// The kernel's constant strings, which samples refer to by address.
    pub(crate) strings: FxHashMap<u64, Vec<u8>>,
}

impl Kernel {
    /// Describes a kernel. A `long_size` other than 4 is taken as 8.
    ///
    /// `printk_formats` is the tracefs file of that name, which lists the constant strings. If it
    /// is empty, a field that points to such a string prints as an address.
    pub fn new(order: ByteOrder, long_size: usize, printk_formats: &str) -> Self {
        Self {
            order,
            long_size: if long_size == 4 { 4 } else { 8 },
            strings: printk_formats.lines().filter_map(constant_string).collect(),
        }
    }
}

/// Parses a line such as `0xffffffff81e3a0b4 : "text"` into the address and the text.
fn constant_string(line: &str) -> Option<(u64, Vec<u8>)> {
    let (address, literal) = line.split_once(" : \"")?;
    let address = u64::from_str_radix(address.strip_prefix("0x")?, 16).ok()?;
    let (text, _length) = tokens::quoted(literal.as_bytes(), b'"')?;
    Some((address, text))
}
