//! Numbers as text, without the cost of `format!`.

/// The number of columns in which perf prints an address.
pub const ADDRESS_WIDTH: usize = 16;

/// Appends a number in decimal.
#[inline]
pub fn decimal(text: &mut Vec<u8>, value: impl itoa::Integer) {
    text.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Appends a number in decimal, right-aligned in `width` columns.
#[inline]
pub fn padded_decimal(text: &mut Vec<u8>, value: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    spaces(text, width.saturating_sub(digits.len()));
    text.extend_from_slice(digits.as_bytes());
}

/// Appends exactly `N` decimal digits, with leading zeros.
#[inline]
pub fn fixed_decimal<const N: usize>(text: &mut Vec<u8>, mut value: u32) {
    let mut digits = [0; N];
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
    text.extend_from_slice(&digits);
}

/// Appends a number in hexadecimal, right-aligned in `width` columns, which are at most 16.
#[inline]
pub fn hex(text: &mut Vec<u8>, value: u64, width: usize) {
    let digits = address_column(value);
    text.extend_from_slice(&digits[ADDRESS_WIDTH - hex_length(value).max(width)..]);
}

/// Returns a number in hexadecimal, right-aligned. It has no branches or loops.
#[inline]
pub fn address_column(value: u64) -> [u8; ADDRESS_WIDTH] {
    let high = eight_hex_digits((value >> 32) as u32);
    let low = eight_hex_digits(value as u32);
    let digits = u128::from(high) << 64 | u128::from(low);
    let significant = u128::MAX >> (8 * (ADDRESS_WIDTH - hex_length(value)));
    let spaces = u128::from_be_bytes([b' '; ADDRESS_WIDTH]);
    (digits & significant | spaces & !significant).to_be_bytes()
}

#[inline]
fn hex_length(value: u64) -> usize {
    (value | 1).ilog2() as usize / 4 + 1
}

/// Returns a word with one digit in each byte.
#[inline]
fn eight_hex_digits(value: u32) -> u64 {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    // Each step moves the upper half of each group of bits away from the lower half.
    let halves = u64::from(value);
    let quarters = (halves | halves << 16) & 0x0000_ffff_0000_ffff;
    let bytes = (quarters | quarters << 8) & 0x00ff_00ff_00ff_00ff;
    let nibbles = (bytes | bytes << 4) & (0xf * EACH_BYTE);
    // Adding 6 carries into bit 4 of each byte that is above 9.
    let is_letter = (nibbles + 6 * EACH_BYTE) >> 4 & EACH_BYTE;
    nibbles + u64::from(b'0') * EACH_BYTE + u64::from(b'a' - b'9' - 1) * is_letter
}

/// Appends `count` spaces.
#[inline]
pub fn spaces(text: &mut Vec<u8>, count: usize) {
    text.resize(text.len() + count, b' ');
}

/// Pads what was appended since `start` on its right, to `width` bytes.
pub fn pad_from(text: &mut Vec<u8>, start: usize, width: usize) {
    spaces(text, (start + width).saturating_sub(text.len()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_match_the_standard_formats() {
        for value in [0, 1, 0xf, 0x10, 999_999, 0x0123_4567_89ab_cdef, u64::MAX] {
            let mut text = Vec::new();
            hex(&mut text, value, 16);
            hex(&mut text, value, 0);
            padded_decimal(&mut text, value, 10);
            fixed_decimal::<6>(&mut text, (value % 1_000_000) as u32);
            assert_eq!(
                text,
                format!("{value:16x}{value:x}{value:10}{:06}", value % 1_000_000).as_bytes()
            );
        }
    }
}
