//! Splits the C of a `print fmt` into tokens.

/// A token of C.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// An identifier or a keyword.
    Name(&'a str),
    /// An integer literal or a character literal.
    Number(u64),
    /// A string literal, or several that follow each other, with the escapes resolved.
    Text(Vec<u8>),
    /// An operator or a punctuation mark.
    Symbol(&'a str),
}

const TWO_CHARACTER_SYMBOLS: [&str; 9] = ["->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"];

/// Returns the tokens of `source`, or `None` if one of them is malformed.
pub fn tokenize(mut source: &str) -> Option<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    loop {
        source = source.trim_start();
        if source.is_empty() {
            return Some(tokens);
        }
        let (token, length) = first_token(source)?;
        if let Token::Text(text) = &token
            && let Some(Token::Text(previous)) = tokens.last_mut()
        {
            previous.extend(text);
        } else {
            tokens.push(token);
        }
        source = source.get(length..)?;
    }
}

/// Returns the token that `source` starts with, and its length in bytes.
fn first_token(source: &str) -> Option<(Token<'_>, usize)> {
    let is_in_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let (&first, rest) = source.as_bytes().split_first()?;
    if first == b'"' {
        let (text, length) = quoted(rest, first)?;
        return Some((Token::Text(text), 1 + length));
    }
    if first == b'\'' {
        let (text, length) = quoted(rest, first)?;
        let character = *text.first()?;
        return Some((Token::Number(character.into()), 1 + length));
    }
    if is_in_word(first.into()) {
        let word = source.split(|character| !is_in_word(character)).next()?;
        let token = if first.is_ascii_digit() {
            Token::Number(number(word)?)
        } else {
            Token::Name(word)
        };
        return Some((token, word.len()));
    }
    let symbol = match source.get(..2) {
        Some(pair) if TWO_CHARACTER_SYMBOLS.contains(&pair) => pair,
        _ => source.get(..1)?,
    };
    Some((Token::Symbol(symbol), symbol.len()))
}

/// Parses a decimal, octal or hexadecimal literal, and ignores a suffix such as `UL`.
fn number(word: &str) -> Option<u64> {
    let digits = word.trim_end_matches(['u', 'U', 'l', 'L']);
    if let Some(hex) = digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        return u64::from_str_radix(hex, 16).ok();
    }
    let radix = if digits.starts_with('0') { 8 } else { 10 };
    u64::from_str_radix(digits, radix).ok()
}

/// Reads a string or character literal from just after its opening quote.
///
/// Returns its value, and its length in `source` including the closing quote.
pub fn quoted(source: &[u8], quote: u8) -> Option<(Vec<u8>, usize)> {
    let mut text = Vec::new();
    let mut bytes = source.iter();
    loop {
        match *bytes.next()? {
            b'\\' => text.push(unescape(*bytes.next()?)),
            byte if byte == quote => return Some((text, source.len() - bytes.len())),
            byte => text.push(byte),
        }
    }
}

/// Returns the byte that a backslash and `letter` stand for.
fn unescape(letter: u8) -> u8 {
    match letter {
        b'n' => b'\n',
        b't' => b'\t',
        b'r' => b'\r',
        b'0' => 0,
        other => other,
    }
}
