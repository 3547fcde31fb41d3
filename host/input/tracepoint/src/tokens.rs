//! Splits the C of a `print fmt` into tokens.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Name(&'a str),
    Number(u64),
    Text(Vec<u8>),
    Symbol(&'a str),
}

const TWO_CHARACTER_SYMBOLS: [&str; 9] = ["->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"];

pub fn tokenize(mut source: &str) -> Option<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    loop {
        source = source.trim_start();
        let Some(first) = source.bytes().next() else {
            return Some(tokens);
        };
        let length = if first == b'"' || first == b'\'' {
            let (text, length) = quoted(&source.as_bytes()[1..], first)?;
            match tokens.last_mut() {
                _ if first == b'\'' => tokens.push(Token::Number((*text.first()?).into())),
                Some(Token::Text(previous)) => previous.extend(text),
                _ => tokens.push(Token::Text(text)),
            }
            length + 1
        } else if first.is_ascii_alphanumeric() || first == b'_' {
            let word = source
                .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .next()?;
            tokens.push(if first.is_ascii_digit() {
                Token::Number(number(word)?)
            } else {
                Token::Name(word)
            });
            word.len()
        } else {
            let symbol = source
                .get(..2)
                .filter(|two| TWO_CHARACTER_SYMBOLS.contains(two))
                .or(source.get(..1))?;
            tokens.push(Token::Symbol(symbol));
            symbol.len()
        };
        source = source.get(length..)?;
    }
}

fn number(word: &str) -> Option<u64> {
    let digits = word.trim_end_matches(['u', 'U', 'l', 'L']);
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

/// Reads a literal from after its opening quote. Returns its value, and its length with the closing quote.
pub fn quoted(source: &[u8], quote: u8) -> Option<(Vec<u8>, usize)> {
    let (mut text, mut bytes) = (Vec::new(), source.iter());
    loop {
        text.push(match *bytes.next()? {
            b'\\' => match *bytes.next()? {
                b'n' => b'\n',
                b't' => b'\t',
                b'r' => b'\r',
                b'0' => 0,
                other => other,
            },
            byte if byte == quote => return Some((text, source.len() - bytes.len())),
            byte => byte,
        });
    }
}
