//! Recognises bytes that execution cannot run through: undefined instructions, zeros and erased
//! flash. A trace that seems to do so ran other code than the decoder has.

use super::instruction::Isa;

/// Returns whether `code` starts with such bytes. Only the encodings that no version of the
/// architecture will allocate count, so that code for a newer core is never refused.
#[inline]
pub fn is_undefined(isa: Isa, code: &[u8]) -> bool {
    let word = code.first_chunk().copied().map(u32::from_le_bytes);
    let word_is = |mask: u32, bits: u32| word.is_some_and(|word| word & mask == bits);
    if word == Some(u32::MAX) {
        return true;
    }
    // In A32 and T32 a zero is an instruction, but one that no program has eight bytes of.
    let is_zeros = || code.starts_with(&[0; 8]);
    match isa {
        Isa::A64 => word_is(0xffff_0000, 0), // UDF
        Isa::A32 => word_is(0xfff0_00f0, 0xe7f0_00f0) || is_zeros(), // UDF
        Isa::T32 => {
            let is_narrow_udf = code.get(1) == Some(&0xde);
            let is_wide_udf = word_is(0xf000_fff0, 0xa000_f7f0);
            is_narrow_udf || is_wide_udf || is_zeros()
        }
    }
}
