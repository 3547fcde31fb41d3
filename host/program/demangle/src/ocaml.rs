//! OCaml: `camlList__map_12` is `List.map_12`, and `$2b` is `+`.

pub(super) fn demangle(name: &str) -> Option<String> {
    let path = name
        .strip_prefix("caml")
        .filter(|path| path.starts_with(|first: char| first.is_ascii_uppercase()))?;
    let path = path.replace("__", ".");
    let mut parts = path.split('$');
    let mut text = Vec::from(parts.next()?);
    for part in parts {
        let code = part
            .get(..2)
            .filter(|code| code.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match code.and_then(|code| u8::from_str_radix(code, 16).ok()) {
            Some(byte) => text.extend([byte].iter().chain(&part.as_bytes()[2..])),
            None => text.extend(b"$".iter().chain(part.as_bytes())),
        }
    }
    Some(String::from_utf8_lossy(&text).into())
}
