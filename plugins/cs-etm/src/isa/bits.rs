//! Reads the fields of an instruction's encoding.

/// Returns `width` bits of `word`, from bit `low` up.
#[inline]
pub fn field(word: u32, low: u32, width: u32) -> u32 {
    (word >> low) & ((1 << width) - 1)
}

/// Reads the low `width` bits of `value` as a two's complement number.
#[inline]
pub fn sign_extend(value: u32, width: u32) -> i32 {
    ((value << (32 - width)) as i32) >> (32 - width)
}
