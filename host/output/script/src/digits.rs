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
    let length = (value | 1).ilog2() as usize / 4 + 1;
    let mut digits = [b' '; 16];
    for (place, digit) in digits.iter_mut().rev().take(length).enumerate() {
        *digit = b"0123456789abcdef"[(value >> (4 * place)) as usize & 15];
    }
    text.extend_from_slice(&digits[16 - length.max(width)..]);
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
        for value in [0, 1, 0xf, 0x10, 999_999, 0x7fff_1234_5678, u64::MAX] {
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
