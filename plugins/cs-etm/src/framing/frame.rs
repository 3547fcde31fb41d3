//! One frame: 15 bytes and a byte of flags.
//!
//! An even byte with bit 0 set names the trace id of what follows. Its flag delays the change by one byte. Any other
//! even byte is data, whose bit 0 lies in its flag.

pub type Frame = [u8; 16];

/// No unit has this id, so data under it is dropped.
pub const NO_ID: u8 = 0x80;

/// Bit 0 of each even byte.
const MARKS: u128 = 0x0001_0001_0001_0001_0001_0001_0001_0001;

/// Each flag moved to bit 0 of its byte.
static SPREAD_FLAGS: [u128; 256] = {
    let mut table = [0; 256];
    let mut flags = 1usize;
    while flags < 256 {
        table[flags] = table[flags & (flags - 1)] | 1 << (16 * flags.trailing_zeros());
        flags += 1;
    }
    table
};

/// The positions of a frame's id bytes.
fn id_positions(frame: &Frame) -> impl Iterator<Item = usize> {
    let mut marks = u128::from_le_bytes(*frame) & MARKS;
    std::iter::from_fn(move || {
        let position = (marks != 0).then(|| marks.trailing_zeros() as usize / 8)?;
        marks &= marks - 1;
        Some(position)
    })
}

pub fn ids(frame: &Frame) -> impl Iterator<Item = u8> {
    id_positions(frame).map(|position| frame[position] >> 1)
}

/// Appends the bytes of the `wanted` id to `out`, and returns a mask of their positions. `id` is the current id.
///
/// The frame is handled as one 128-bit word, since most frames are a single run of bytes.
#[inline(always)]
pub fn unpack(frame: &Frame, id: &mut u8, wanted: u8, out: &mut Vec<u8>) -> u16 {
    let word = u128::from_le_bytes(*frame);
    let data = word & !MARKS | SPREAD_FLAGS[usize::from(frame[15])];
    let mut append = |start: usize, end: usize| {
        let length = out.len() + end - start;
        out.extend_from_slice(&(data >> (8 * start)).to_le_bytes());
        out.truncate(length);
        (1u16 << end) - (1 << start)
    };
    if *id == wanted {
        match word & MARKS {
            0 => return append(0, 15),
            1 if frame[0] >> 1 == wanted => return append(1, 15),
            _ => {}
        }
    }
    let (mut kept, mut start) = (0, 0);
    for position in id_positions(frame) {
        let is_delayed = position < 14 && frame[15] >> (position / 2) & 1 != 0;
        if *id == wanted {
            kept |= append(start, position);
            if is_delayed {
                kept |= append(position + 1, position + 2);
            }
        }
        (*id, start) = (frame[position] >> 1, position + 1 + usize::from(is_delayed));
    }
    if *id == wanted {
        kept | append(start, 15)
    } else {
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// The same, a byte at a time as the specification has it.
    fn unpack_bytes(frame: &Frame, id: &mut u8, wanted: u8, out: &mut Vec<u8>) -> u16 {
        let (mut kept, mut next_id) = (0, *id);
        for (position, &byte) in frame[..15].iter().enumerate() {
            let (is_even, flag) = (position % 2 == 0, frame[15] >> (position / 2) & 1);
            if is_even && byte & 1 != 0 {
                next_id = byte >> 1;
                *id = if flag == 0 || position == 14 {
                    next_id
                } else {
                    *id
                };
                continue;
            }
            if *id == wanted {
                out.push(if is_even { byte | flag } else { byte });
                kept |= 1 << position;
            }
            *id = next_id;
        }
        kept
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn whole_words_unpack_like_single_bytes(mut frame: Frame, id_bytes: [u8; 2], first_id in 1..3u8) {
            for pair in 0..8 {
                let is_id = (id_bytes[0] & id_bytes[1]) >> pair & 1 != 0;
                frame[2 * pair] = if is_id { frame[2 * pair] & 6 | 1 } else { frame[2 * pair] & !1 };
            }
            let run = |unpack: fn(&Frame, &mut u8, u8, &mut Vec<u8>) -> u16| {
                let (mut id, mut out) = (first_id, vec![7]);
                (unpack(&frame, &mut id, 1, &mut out), id, out)
            };
            prop_assert_eq!(run(unpack), run(unpack_bytes));
        }
    }
}
