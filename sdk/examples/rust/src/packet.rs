//! The trace format. Each packet is a little-endian 64-bit word, with a letter in the top byte and
//! a value in the other 56 bits.
//!
//! The trace holds only what cannot be read from the code: whether each conditional branch was
//! taken, and the target of each indirect branch.

use ptframe_sdk::{Input, Piece, Queue};

/// The size of every packet, in bytes.
pub const SIZE: usize = 8;
const VALUE_BITS: u32 = 56;

/// One packet of the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet {
    /// A word of zeros.
    Padding,
    /// `B`: tracing begins at this address.
    Begin(u64),
    /// `S`: the last branch in the trace so far led to this address. Decoding can start here.
    Sync(u64),
    /// `C`: one bit for each conditional branch, from bit 0 up, which is 1 if it was taken. The
    /// highest 1 only marks the end. So `0b101` means taken, then not taken.
    Conditions(u64),
    /// `T`: the target of an indirect branch, or 0 if tracing ends with that branch.
    Target(u64),
    /// Anything else, or a word that is cut short.
    Bad,
}

impl Packet {
    /// Reads the packet in `bytes`. It is `Bad` unless there are exactly [`SIZE`] of them.
    pub fn parse(bytes: &[u8]) -> Packet {
        let Ok(word) = bytes.try_into().map(u64::from_le_bytes) else {
            return Packet::Bad;
        };
        let letter = (word >> VALUE_BITS) as u8;
        let value = word & ((1 << VALUE_BITS) - 1);
        match (letter, value) {
            (0, 0) => Packet::Padding,
            (b'B', address) => Packet::Begin(address),
            (b'S', address) => Packet::Sync(address),
            (b'C', bits @ 1..) => Packet::Conditions(bits),
            (b'T', address) => Packet::Target(address),
            _ => Packet::Bad,
        }
    }

    /// Encodes the packet, as the hardware would. The tests use this to make traces.
    pub fn to_bytes(self) -> [u8; SIZE] {
        let (letter, value) = match self {
            Packet::Padding => (0, 0),
            Packet::Begin(address) => (b'B', address),
            Packet::Sync(address) => (b'S', address),
            Packet::Conditions(bits) => (b'C', bits),
            Packet::Target(address) => (b'T', address),
            Packet::Bad => (b'?', 0),
        };
        (u64::from(letter) << VALUE_BITS | value).to_le_bytes()
    }
}

/// A packet, and where it was found.
pub(crate) struct Located {
    pub packet: Packet,
    /// The packet's offset in the stream.
    pub offset: u64,
    /// The index of the input buffer that holds the packet.
    pub buffer: u32,
}

/// Returns the packets of a stream that start at or after the offset `from`.
pub(crate) fn read<'a>(
    input: &'a Input,
    queue: &'a Queue,
    from: u64,
) -> impl Iterator<Item = Located> + 'a {
    let pieces = &queue.pieces[queue.piece_at(from)..];
    pieces
        .iter()
        .flat_map(move |piece| read_piece(input, piece, from))
}

/// Returns those packets of one piece of a stream that start at or after the offset `from`.
fn read_piece<'a>(
    input: &'a Input,
    piece: &'a Piece,
    from: u64,
) -> impl Iterator<Item = Located> + 'a {
    let packets_before = (from.saturating_sub(piece.offset) as usize).div_ceil(SIZE);
    let words = piece.bytes(input).chunks(SIZE).enumerate();
    words.skip(packets_before).map(|(index, word)| Located {
        packet: Packet::parse(word),
        offset: piece.offset + (index * SIZE) as u64,
        buffer: piece.buffer as u32,
    })
}
