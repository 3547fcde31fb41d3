//! Writes fields in protobuf's wire format, straight into a buffer.

#[inline]
pub fn varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub fn number(out: &mut Vec<u8>, field: u64, value: u64) {
    varint(out, field << 3);
    varint(out, value);
}

pub fn text(out: &mut Vec<u8>, field: u64, value: &str) {
    message(out, field, |out| out.extend_from_slice(value.as_bytes()));
}

/// The length comes first, so one byte is kept for it, which is nearly always enough.
#[inline]
pub fn message(out: &mut Vec<u8>, field: u64, content: impl FnOnce(&mut Vec<u8>)) {
    varint(out, field << 3 | 2);
    let at = out.len();
    out.push(0);
    content(out);
    match out.len() - at - 1 {
        length @ ..0x80 => out[at] = length as u8,
        length => {
            let mut prefix = Vec::new();
            varint(&mut prefix, length as u64);
            out.splice(at..=at, prefix);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_gets_a_longer_length() {
        let mut out = Vec::new();
        message(&mut out, 1, |out| text(out, 2, &"x".repeat(300)));
        assert_eq!(out[..7], [0x0a, 0xaf, 0x02, 0x12, 0xac, 0x02, b'x']);
        assert_eq!(out.len(), 306);
    }
}
