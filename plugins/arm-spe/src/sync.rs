//! Finds the start of a record without reading all that come before it.
//!
//! No byte marks the start of a packet, but one of any 16 bytes in a row is one. Readers that start
//! at each of them soon fall into step. Where they have all met, a packet starts for sure, and a
//! record starts after the next end of one.

use crate::packet;
use crate::record::{MAX_RECORD_BYTES, Record, Records};
use ptframe_sdk::{Input, Piece};
use std::ops::Range;

/// The longest packet is one that pads to this alignment.
const MAX_PACKET_BYTES: usize = 16;

/// The first record that is sure to start in a part of a piece, and is accepted. `part` has
/// positions in the piece's buffer.
pub fn find_record(
    input: &Input,
    piece: &Piece,
    part: Range<usize>,
    accept: impl Fn(&Record) -> bool,
) -> Option<Record> {
    let offset_of = |position: usize| piece.offset + (position - piece.range.start) as u64;
    let is_first = part.start == piece.range.start;
    let start = if is_first {
        part.start
    } else {
        sure_packet(&input.buffers[piece.buffer].bytes[..piece.range.end], &part)?
    };
    let nearby = [Piece {
        range: piece.range.start..piece.range.end.min(part.end + MAX_RECORD_BYTES),
        ..*piece
    }];
    let starts_inside_record = !is_first || piece.continues;
    Records::new(input, &nearby, offset_of(start))
        .skip(starts_inside_record.into())
        .take_while(|record| record.offset < offset_of(part.end))
        .find(accept)
}

/// The position in `part` at which all readers have met.
fn sure_packet(buffer: &[u8], part: &Range<usize>) -> Option<usize> {
    // Bit `n` stands for the readers at `position + n`.
    let mut readers: u32 = (1 << MAX_PACKET_BYTES) - 1;
    let mut position = part.start;
    while position < part.end {
        if readers == 1 {
            return Some(position);
        }
        readers = readers & !1 | 1 << packet::parse(buffer, position).size;
        position += readers.trailing_zeros() as usize;
        readers >>= readers.trailing_zeros();
    }
    None
}
