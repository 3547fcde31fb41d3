//! Parses the groups of packets that the fast path follows.

use super::address_history::AddressFormat;
use super::etm4::MIN_ATOM_HEADER;

/// How many bytes must be readable at the start of a group. With the masks in
/// [`PacketGroup::read`], this lets the compiler drop the other bounds checks.
const MIN_READABLE_BYTES: usize = 32;

/// One to four Atom packets, and the Address packet after them if there is one.
pub struct PacketGroup {
    /// The Atom packets, a byte each, with the first in the low byte. Unused bytes are 0.
    pub atom_packets: u32,
    /// The format of the Address packet, and the 8 bytes after its header.
    pub address: Option<(&'static AddressFormat, u64)>,
    /// The length of all the packets in bytes.
    pub length: usize,
}

impl PacketGroup {
    /// Reads the group that starts with the Atom packet at the start of `bytes`. Returns `None`
    /// unless another Atom packet follows the group and starts before the index `limit`.
    ///
    /// The number of Atom packets is unpredictable, so they are counted without a branch. For the
    /// bytes `f7 db 95 21`, the first marker in `non_atoms` is bit 23. That gives a count of 2, the
    /// mask `0xffff`, and `0xdbf7` as the Atom packets.
    #[inline(always)]
    pub fn read(bytes: &[u8], limit: usize) -> Option<PacketGroup> {
        const TOP_BITS: u32 = 0x8080_8080;
        const TOP_BIT_OF_FIFTH_BYTE: u64 = 1 << 39;

        let bytes: &[u8; MIN_READABLE_BYTES] = bytes.first_chunk()?;
        let headers = u32::from_le_bytes(*bytes.first_chunk()?);
        // An Atom packet has its top two bits set. Every other byte is marked by its top bit here,
        // and so is a fifth byte, which ends the count at four.
        let non_atoms = u64::from(!(headers & headers << 1) & TOP_BITS) | TOP_BIT_OF_FIFTH_BYTE;
        let atom_count = (non_atoms.trailing_zeros() / 8) as usize & 7;
        let up_to_first_marker = non_atoms ^ (non_atoms - 1);
        let atom_packets = headers & (up_to_first_marker >> 8) as u32;

        let next_header = bytes[atom_count];
        let payload = u64::from_le_bytes(*bytes[atom_count + 1..].first_chunk()?);
        let (address, length) = match next_header {
            0x90..=0x9f => {
                let format = AddressFormat::of(next_header, payload as u8);
                let address_length = usize::from(format.length & 0xf);
                (Some((format, payload)), atom_count + address_length)
            }
            _ => (None, atom_count),
        };
        let atom_follows = length < limit && bytes[length] >= MIN_ATOM_HEADER;
        atom_follows.then_some(PacketGroup {
            atom_packets,
            address,
            length,
        })
    }
}
