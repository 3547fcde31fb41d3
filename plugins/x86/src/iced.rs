//! Sets up the decoder of the iced-x86 crate.

use iced_x86::{Decoder, DecoderOptions};

/// The width in bits of the code of `isa`.
pub(crate) fn bitness(isa: u8) -> u32 {
    if matches!(isa, 16 | 32) {
        isa.into()
    } else {
        64
    }
}

/// A decoder for `code` at `address`. The trace proves that the code ran, so the decoder accepts
/// odd prefixes and reserved bits.
#[inline]
pub(crate) fn decoder(isa: u8, address: u64, code: &[u8]) -> Decoder<'_> {
    let options = DecoderOptions::NO_INVALID_CHECK;
    Decoder::with_ip(bitness(isa), code, address, options)
}

/// Decodes the instruction at the start of `code`, if iced-x86 knows it.
pub(crate) fn decode(isa: u8, address: u64, code: &[u8]) -> Option<iced_x86::Instruction> {
    let decoded = decoder(isa, address, code).decode();
    (!decoded.is_invalid()).then_some(decoded)
}
