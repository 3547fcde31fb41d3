//! C's integer types.

/// An integer type of C. A pointer counts as an unsigned one.
#[derive(Clone, Copy, Debug)]
pub struct IntegerType {
    /// The size in bytes, from 1 to 8.
    pub size: usize,
    pub signed: bool,
}

impl IntegerType {
    pub fn new(size: usize, signed: bool) -> Self {
        Self { size, signed }
    }

    /// Looks up a name such as `unsigned long`, `u16` or `void *`.
    ///
    /// Returns `None` for other types, and for most of the kernel's typedefs.
    pub fn from_name(name: &str, long_size: usize) -> Option<Self> {
        if name.ends_with('*') {
            return Some(Self::new(long_size, false));
        }
        let signed = !name.contains("unsigned");
        if name.contains("long long") {
            return Some(Self::new(8, signed));
        }
        if name.contains("long") {
            return Some(Self::new(long_size, signed));
        }
        if name.contains("short") {
            return Some(Self::new(2, signed));
        }
        let last_word = name.rsplit(' ').next()?.trim_start_matches('_');
        match last_word {
            "char" => Some(Self::new(1, signed)),
            "int" | "unsigned" | "pid_t" => Some(Self::new(4, signed)),
            "size_t" => Some(Self::new(long_size, false)),
            "u8" | "u16" | "u32" | "u64" | "s8" | "s16" | "s32" | "s64" => {
                let bits: usize = last_word[1..].parse().ok()?;
                Some(Self::new(bits / 8, last_word.starts_with('s')))
            }
            _ => None,
        }
    }

    /// Converts a number to this type as a cast does: it drops the high bits, and extends the sign.
    pub fn convert(self, value: i128) -> i128 {
        let unused_bits = 128 - 8 * self.size;
        if self.signed {
            value << unused_bits >> unused_bits
        } else {
            ((value as u128) << unused_bits >> unused_bits) as i128
        }
    }
}
