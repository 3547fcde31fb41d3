//! Decompresses the addresses of ETMv4 and ETE.
//!
//! An Address packet either repeats one of the last three addresses (Exact Match), or replaces the
//! low bits of the last one (Short and Long). The formats come in an order that the CPU cannot
//! predict, so all of them are read by the same arithmetic, with masks from a table.

use std::hint::select_unpredictable;

use super::element::CodeAddress;

/// The alignment of A64 and A32 addresses ("IS0"), as a number of low bits that packets omit.
const IS0_SHIFT: u8 = 2;
/// The alignment of T32 addresses ("IS1").
const IS1_SHIFT: u8 = 1;

/// Describes how one format of Address packet holds its address.
#[derive(Clone, Copy)]
pub struct AddressFormat {
    /// A mask of the address bits that come from the history.
    history_mask: u64,
    /// A mask of the payload bits that are already in their place in the address.
    upper_mask: u64,
    /// A mask of the address bits in the payload's second byte.
    second_byte_mask: u8,
    /// `IS0_SHIFT` or `IS1_SHIFT`.
    shift: u8,
    /// The entry of the history that the address is based on. The newest is 0.
    history_index: u8,
    /// The length of the packet with its header, or 0 if the header is reserved.
    pub length: u8,
}

impl AddressFormat {
    const RESERVED: AddressFormat = AddressFormat {
        history_mask: !0,
        upper_mask: 0,
        second_byte_mask: 0,
        shift: IS0_SHIFT,
        history_index: 0,
        length: 0,
    };

    /// Returns the format of a packet whose header is from 0x90 to 0x9f. The payload's first byte
    /// matters because its continuation bit gives the length of a Short Address.
    #[inline]
    pub fn of(header: u8, first_payload_byte: u8) -> &'static AddressFormat {
        let continuation_bit = first_payload_byte >> 7;
        &FORMATS[usize::from(header & 0xf | continuation_bit << 4)]
    }

    const fn new(header: u8, continues: bool) -> AddressFormat {
        match header {
            0x90..=0x92 => AddressFormat::exact_match(header & 3),
            0x95 => AddressFormat::short(IS0_SHIFT, continues),
            0x96 => AddressFormat::short(IS1_SHIFT, continues),
            0x9a => AddressFormat::long(IS0_SHIFT, 4),
            0x9b => AddressFormat::long(IS1_SHIFT, 4),
            0x9d => AddressFormat::long(IS0_SHIFT, 8),
            0x9e => AddressFormat::long(IS1_SHIFT, 8),
            _ => AddressFormat::RESERVED,
        }
    }

    const fn exact_match(history_index: u8) -> AddressFormat {
        AddressFormat {
            history_index,
            length: 1,
            ..AddressFormat::RESERVED
        }
    }

    /// A Short Address has 7 bits in its first byte, and 8 more if it continues.
    const fn short(shift: u8, continues: bool) -> AddressFormat {
        let payload_bits = if continues { 15 } else { 7 };
        AddressFormat {
            history_mask: !0 << (payload_bits + shift),
            upper_mask: 0,
            second_byte_mask: if continues { 0xff } else { 0 },
            shift,
            history_index: 0,
            length: if continues { 3 } else { 2 },
        }
    }

    /// A Long Address packs its low 16 bits like a short one, and has the others as they are.
    const fn long(shift: u8, payload_bytes: u8) -> AddressFormat {
        let payload_mask = !0 >> (64 - 8 * payload_bytes);
        AddressFormat {
            history_mask: !payload_mask,
            upper_mask: payload_mask & !0xffff,
            second_byte_mask: if shift == IS0_SHIFT { 0x7f } else { 0xff },
            shift,
            history_index: 0,
            length: payload_bytes + 1,
        }
    }
}

/// The formats. Bits 0 to 3 of an index are those of the header, and bit 4 is the continuation bit
/// of the payload's first byte.
static FORMATS: [AddressFormat; 32] = {
    let mut formats = [AddressFormat::RESERVED; 32];
    let mut index = 0;
    while index < 32 {
        formats[index] = AddressFormat::new(0x90 | index as u8 & 0xf, index >= 16);
        index += 1;
    }
    formats
};

/// The last three addresses that packets gave, newest first.
#[derive(Clone, Copy, Default)]
pub struct AddressHistory([CodeAddress; 3]);

impl AddressHistory {
    /// Returns the address in a packet. `payload` is the 8 bytes after its header, whether or not
    /// they all belong to the packet.
    #[inline]
    pub fn decompress(&self, format: &AddressFormat, payload: u64) -> CodeAddress {
        let [newest, middle, oldest] = self.0;
        let older = select_unpredictable(format.history_index == 1, middle, oldest);
        let base = select_unpredictable(format.history_index == 0, newest, older);
        let first_byte = payload & 0x7f;
        let second_byte = payload >> 8 & u64::from(format.second_byte_mask);
        let low_bits = (first_byte | second_byte << 7) << format.shift;
        // Only T32 has an odd shift.
        let t32_bit = u64::from(format.shift & 1);
        let from_packet = low_bits | payload & format.upper_mask | t32_bit;
        CodeAddress(base.0 & format.history_mask | from_packet & !format.history_mask)
    }

    /// Makes `address` the newest entry, and drops the oldest.
    #[inline]
    pub fn push(&mut self, address: CodeAddress) {
        self.0 = [address, self.0[0], self.0[1]];
    }
}
