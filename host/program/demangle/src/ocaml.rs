//! OCaml's mangling: `camlList__map_12` is `List.map_12`, and `$2b` is `+`.

pub(crate) fn demangle(name: &str) -> Option<String> {
    let path = name.strip_prefix("caml")?;
    if !path.starts_with(|first: char| first.is_ascii_uppercase()) {
        return None;
    }
    let path = path.replace("__", ".");
    let mut parts = path.split('$');
    let mut text = Vec::from(parts.next()?);
    for part in parts {
        if let Some((byte, rest)) = split_hex_byte(part) {
            text.push(byte);
            text.extend_from_slice(rest.as_bytes());
        } else {
            text.push(b'$');
            text.extend_from_slice(part.as_bytes());
        }
    }
    Some(String::from_utf8_lossy(&text).into())
}

/// The byte that two leading hexadecimal digits stand for, and the text after them.
fn split_hex_byte(text: &str) -> Option<(u8, &str)> {
    let (digits, rest) = text.split_at_checked(2)?;
    if !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return None;
    }
    Some((u8::from_str_radix(digits, 16).ok()?, rest))
}
