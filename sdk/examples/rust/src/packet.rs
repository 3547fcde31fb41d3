//! The trace format. Each packet is a little-endian word: a letter in the top byte, and a value below it.
//!
//! The trace holds only what the code cannot tell: which way conditional branches went, and where indirect ones did.

use ptframe_sdk::{Input, Queue};

pub const SIZE: usize = 8;
const VALUE_BITS: u32 = 56;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet {
    /// A word of zeros.
    Padding,
    /// `B`: tracing begins at this address.
    Begin(u64),
    /// `S`: the last branch that the trace told of led to this address, so decoding can start here.
    Sync(u64),
    /// `C`: conditional branches, from bit 0 up, and 1 if taken. The highest 1 only marks the end.
    Conditions(u64),
    /// `T`: the target of an indirect branch, or 0 if tracing ends with that branch.
    Target(u64),
    /// Anything else, or a word that is cut short.
    Bad,
}

impl Packet {
    pub fn parse(bytes: &[u8]) -> Packet {
        let Ok(word) = bytes.try_into().map(u64::from_le_bytes) else {
            return Packet::Bad;
        };
        match ((word >> VALUE_BITS) as u8, word % (1 << VALUE_BITS)) {
            (0, 0) => Packet::Padding,
            (b'B', address) => Packet::Begin(address),
            (b'S', address) => Packet::Sync(address),
            (b'C', bits @ 1..) => Packet::Conditions(bits),
            (b'T', address) => Packet::Target(address),
            _ => Packet::Bad,
        }
    }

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

pub(crate) struct Located {
    pub packet: Packet,
    /// In the stream.
    pub offset: u64,
    pub buffer: u32,
}

/// The packets of a stream that start at or after `from`.
pub(crate) fn read<'a>(
    input: &'a Input,
    queue: &'a Queue,
    from: u64,
) -> impl Iterator<Item = Located> + 'a {
    queue.pieces[queue.piece_at(from)..]
        .iter()
        .flat_map(move |piece| {
            let passed = (from.saturating_sub(piece.offset) as usize).div_ceil(SIZE);
            piece
                .bytes(input)
                .chunks(SIZE)
                .enumerate()
                .skip(passed)
                .map(|(index, word)| Located {
                    packet: Packet::parse(word),
                    offset: piece.offset + (index * SIZE) as u64,
                    buffer: piece.buffer as u32,
                })
        })
}
