//! `DELTA_BINARY_PACKED`, for times and counts, which differ little from row to row.
//!
//! The first number is written whole, and the differences follow in blocks. A block has its least
//! difference, and then how far each is above that. So 100, 103, 105, 109 is 100, and a block with
//! 2 and then 1, 0, 2. Widths are rounded up to bytes, in which zstd finds what repeats.

use super::hybrid::uleb128;

const BLOCK: usize = 256;
/// Each of these parts of a block has its own width.
const MINIBLOCKS: usize = 4;
const MINIBLOCK: usize = BLOCK / MINIBLOCKS;

pub fn write(numbers: &[i64], out: &mut Vec<u8>) {
    for size in [BLOCK, MINIBLOCKS, numbers.len()] {
        uleb128(size as u64, out);
    }
    zigzag(numbers.first().copied().unwrap_or(0), out);
    let pairs = numbers.windows(2);
    let differences = Vec::from_iter(pairs.map(|pair| pair[1].wrapping_sub(pair[0])));
    for block in differences.chunks(BLOCK) {
        write_block(block, out);
    }
}

fn write_block(differences: &[i64], out: &mut Vec<u8>) {
    let least = differences.iter().copied().min().unwrap_or(0);
    let excess = |difference: &i64| difference.wrapping_sub(least) as u64;
    zigzag(least, out);
    let widths_at = out.len();
    out.extend([0; MINIBLOCKS]);
    for (index, miniblock) in differences.chunks(MINIBLOCK).enumerate() {
        let used_bits = miniblock.iter().map(excess).fold(0, |all, it| all | it);
        let bytes = (u64::BITS - used_bits.leading_zeros()).div_ceil(8) as usize;
        out[widths_at + index] = 8 * bytes as u8;
        // Each number is stored as 8 bytes, and the next overwrites those that are not needed.
        let mut packed = [0; 8 * MINIBLOCK];
        for (at, number) in miniblock.iter().map(excess).enumerate() {
            packed[at * bytes..][..8].copy_from_slice(&number.to_le_bytes());
        }
        out.extend(&packed[..MINIBLOCK * bytes]);
    }
}

/// Writes a signed number, with its sign in the lowest bit.
fn zigzag(number: i64, out: &mut Vec<u8>) {
    uleb128((number << 1 ^ number >> 63) as u64, out);
}
