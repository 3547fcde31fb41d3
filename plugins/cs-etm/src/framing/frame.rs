//! Unpacks one formatter frame, which is 15 bytes and then a byte of flags.
//!
//! Odd bytes are always data. Each even byte has one of the flags. If bit 0 of an even byte is
//! set, its other bits are the trace ID of the data that follows, and its flag delays the change
//! of ID by one byte. Otherwise it is data, and its flag is the data's bit 0.

/// The length of a frame in bytes.
pub const FRAME_LENGTH: usize = 16;

/// A formatter frame.
pub type Frame = [u8; FRAME_LENGTH];

/// Stands for the current trace ID until a frame gives one. IDs have 7 bits, so no trace unit has
/// this one, and the data is dropped.
pub const NO_ID: u8 = 0x80;

/// A number of bytes for each trace ID, and for [`NO_ID`].
pub type DataCounts = [u64; NO_ID as usize + 1];

/// The position of the byte of flags, which is also where IDs and data end.
const FLAGS: usize = 15;

/// The last position that can hold an ID. No data follows it, so its change is never delayed.
const LAST_ID_POSITION: usize = 14;

/// Bit 0 of each even byte, which tells an ID from data.
const ID_BITS: u128 = 0x0001_0001_0001_0001_0001_0001_0001_0001;

/// For each value of the byte of flags, a frame with each flag in bit 0 of its even byte.
static SPREAD_FLAGS: [u128; 256] = {
    let mut table = [0; 256];
    let mut flags = 1usize;
    while flags < 256 {
        let without_lowest = flags & (flags - 1);
        table[flags] = table[without_lowest] | 1 << (16 * flags.trailing_zeros());
        flags += 1;
    }
    table
};

/// Returns the positions of a frame's ID bytes.
fn id_positions(frame: &Frame) -> impl Iterator<Item = usize> {
    let mut id_bits = u128::from_le_bytes(*frame) & ID_BITS;
    std::iter::from_fn(move || {
        if id_bits == 0 {
            return None;
        }
        let position = id_bits.trailing_zeros() as usize / 8;
        id_bits &= id_bits - 1;
        Some(position)
    })
}

/// Returns the trace IDs that a frame names.
pub fn ids(frame: &Frame) -> impl Iterator<Item = u8> {
    id_positions(frame).map(|position| frame[position] >> 1)
}

/// Adds a frame's bytes of data to the count of their trace ID. A delayed change of ID is taken to
/// be immediate, which moves one byte to the wrong ID.
pub fn count_data(frame: &Frame, current_id: &mut u8, counts: &mut DataCounts) {
    let mut start = 0;
    for position in id_positions(frame) {
        counts[usize::from(*current_id)] += (position - start) as u64;
        *current_id = frame[position] >> 1;
        start = position + 1;
    }
    counts[usize::from(*current_id)] += (FLAGS - start) as u64;
}

/// Appends the data of `wanted_id` to `out`, and returns a mask of its positions in the frame.
/// `current_id` carries the trace ID from one frame to the next.
///
/// The frame is handled as one 128-bit word, because most frames hold the data of one ID only.
#[inline(always)]
pub fn unpack(frame: &Frame, current_id: &mut u8, wanted_id: u8, out: &mut Vec<u8>) -> u16 {
    let word = u128::from_le_bytes(*frame);
    let data = word & !ID_BITS | SPREAD_FLAGS[usize::from(frame[FLAGS])];
    // Copying all 16 bytes and dropping the excess avoids a copy of variable length.
    let mut append = |start: usize, end: usize| {
        let length = out.len() + end - start;
        out.extend_from_slice(&(data >> (8 * start)).to_le_bytes());
        out.truncate(length);
        (1u16 << end) - (1 << start)
    };
    let is_first_delayed = frame[FLAGS] & 1 != 0;
    match word & ID_BITS {
        // The frame has no ID.
        0 if *current_id == wanted_id => return append(0, FLAGS),
        0 => return 0,
        // Its only ID is in the first byte, and holds for all of its data.
        1 if !is_first_delayed => {
            *current_id = frame[0] >> 1;
            if *current_id != wanted_id {
                return 0;
            }
            return append(1, FLAGS);
        }
        _ => {}
    }
    let mut positions = 0;
    let mut start = 0;
    for position in id_positions(frame) {
        let is_delayed = position < LAST_ID_POSITION && frame[FLAGS] >> (position / 2) & 1 != 0;
        if *current_id == wanted_id {
            positions |= append(start, position);
            if is_delayed {
                positions |= append(position + 1, position + 2);
            }
        }
        *current_id = frame[position] >> 1;
        start = position + 1 + usize::from(is_delayed);
    }
    if *current_id == wanted_id {
        positions |= append(start, FLAGS);
    }
    positions
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// Unpacks a frame one byte at a time, as the specification describes it.
    fn unpack_bytes(frame: &Frame, current_id: &mut u8, wanted_id: u8, out: &mut Vec<u8>) -> u16 {
        let mut positions = 0;
        let mut next_id = *current_id;
        for (position, &byte) in frame[..15].iter().enumerate() {
            let is_even = position % 2 == 0;
            let flag = frame[15] >> (position / 2) & 1;
            if is_even && byte & 1 != 0 {
                next_id = byte >> 1;
                if flag == 0 || position == 14 {
                    *current_id = next_id;
                }
                continue;
            }
            if *current_id == wanted_id {
                out.push(if is_even { byte | flag } else { byte });
                positions |= 1 << position;
            }
            *current_id = next_id;
        }
        positions
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn whole_words_unpack_like_single_bytes(
            mut frame: Frame,
            id_bytes: [u8; 2],
            first_id in 1..3u8,
        ) {
            // A quarter of the even bytes become IDs from 0 to 3, and the others become data.
            for pair in 0..8 {
                let is_id = (id_bytes[0] & id_bytes[1]) >> pair & 1 != 0;
                let byte = frame[2 * pair];
                frame[2 * pair] = if is_id { byte & 6 | 1 } else { byte & !1 };
            }
            let run = |unpack: fn(&Frame, &mut u8, u8, &mut Vec<u8>) -> u16| {
                let mut id = first_id;
                let mut out = vec![7];
                let positions = unpack(&frame, &mut id, 1, &mut out);
                (positions, id, out)
            };
            prop_assert_eq!(run(unpack), run(unpack_bytes));
        }
    }
}
