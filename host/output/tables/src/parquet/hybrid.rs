//! The "RLE/bit-packing hybrid": runs that either repeat one value, or list a multiple of 8.
//!
//! It holds the indexes into a dictionary, and the levels with which each page of data starts. For a
//! column without lists, the level of a row is 1 bit, which is 0 for null.

/// Writes the levels of `rows` that are all null, or none of which is.
pub fn repeat_validity(is_valid: bool, rows: usize, out: &mut Vec<u8>) {
    let mut run = Vec::new();
    uleb128((rows as u64) << 1, &mut run);
    run.push(is_valid.into());
    append_with_length(&run, out);
}

/// Writes the level of each item, which has `BITS` bits.
pub fn list_levels<const BITS: usize, T>(items: &[T], level: impl Fn(&T) -> u8, out: &mut Vec<u8>) {
    let groups = items.len().div_ceil(8);
    let mut run = Vec::new();
    uleb128((groups as u64) << 1 | 1, &mut run);
    let end = run.len() + groups * BITS;
    pack_bits::<BITS, T>(items, level, &mut run);
    run.resize(end, 0);
    append_with_length(&run, out);
}

/// Writes `BITS` bits for each item, from the lowest bit of a byte up. `BITS` divides 8.
pub fn pack_bits<const BITS: usize, T>(items: &[T], bits: impl Fn(&T) -> u8, out: &mut Vec<u8>) {
    let byte_of = |items: &[T]| {
        let numbered = items.iter().enumerate();
        numbered.fold(0, |byte, (at, item)| byte | bits(item) << (at * BITS))
    };
    let whole = items.chunks_exact(8 / BITS);
    let rest = whole.remainder();
    out.extend(whole.map(byte_of));
    if !rest.is_empty() {
        out.push(byte_of(rest));
    }
}

/// Writes the first index `rows` times.
pub fn repeat_first_index(rows: usize, out: &mut Vec<u8>) {
    let bits_per_index = 1;
    out.push(bits_per_index);
    if rows > 0 {
        uleb128((rows as u64) << 1, out);
        out.push(0);
    }
}

/// Indexes here are whole bytes wide, so listing them is a plain copy, and zstd finds what repeats.
pub fn list_indexes<const BYTES: usize>(indexes: &[u32], out: &mut Vec<u8>) {
    out.push(8 * BYTES as u8);
    if indexes.is_empty() {
        return;
    }
    let groups = indexes.len().div_ceil(8);
    uleb128((groups as u64) << 1 | 1, out);
    let start = out.len();
    out.resize(start + groups * 8 * BYTES, 0);
    let (slots, _) = out[start..].as_chunks_mut::<BYTES>();
    for (slot, index) in slots.iter_mut().zip(indexes) {
        slot.copy_from_slice(&index.to_le_bytes()[..BYTES]);
    }
}

fn append_with_length(runs: &[u8], out: &mut Vec<u8>) {
    out.extend((runs.len() as u32).to_le_bytes());
    out.extend(runs);
}

/// Writes 7 bits to a byte, the lowest first. A run starts with such a number: its length and, in
/// the lowest bit, whether it is a list.
pub fn uleb128(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
