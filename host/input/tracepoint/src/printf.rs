//! printf's conversions.

use super::evaluate::{RawSample, Value};
use super::expression::{Expression, PrintFormat};
use super::field::convert;
use super::{KernelSymbols, pointer};
use crate::bytes::until_nul;

/// The most text that one sample may give. The kernel's own limit is a page or two.
pub const MAX_TEXT: usize = 1 << 18;
const MAX_WIDTH: usize = 1024;

/// What lies between a `%` and its conversion letter.
struct Options<'a> {
    flags: &'a [u8],
    width: usize,
    precision: Option<usize>,
    /// The argument's size in bytes.
    size: usize,
}

pub fn print<'a>(
    out: &mut Vec<u8>,
    format: &'a PrintFormat,
    sample: &RawSample<'a>,
    symbols: KernelSymbols<'_>,
) -> Option<()> {
    let (mut template, mut arguments) = (format.template.as_slice(), format.arguments.iter());
    loop {
        out.extend(take_while(&mut template, |byte| byte != b'%'));
        if template.split_off_first().is_none() {
            return Some(());
        }
        let options = Options::parse(&mut template, &mut arguments, sample)?;
        let letter = *template.split_off_first()?;
        if letter == b'%' {
            out.push(b'%');
            continue;
        }
        match (letter, sample.value(arguments.next()?)?) {
            (b'p', value) => {
                let extension = take_while(&mut template, |byte| byte.is_ascii_alphanumeric());
                options.pad(
                    out,
                    pointer::text(extension, &value, sample.tracepoint.kernel.order, symbols)?
                        .as_bytes(),
                );
            }
            (b's', Value::Bytes(bytes)) => options.string(out, until_nul(&bytes)),
            (b's', Value::Number(address)) => {
                match sample.tracepoint.kernel.strings.get(&(address as u64)) {
                    Some(text) => options.string(out, text),
                    None => options.pad(out, format!("{:x}", address as u64).as_bytes()),
                }
            }
            (b'c', Value::Number(character)) => options.pad(out, until_nul(&[character as u8])),
            (_, Value::Number(number)) => options.integer(out, letter, number)?,
            (_, Value::Bytes(_)) => return None,
        }
        if out.len() > MAX_TEXT {
            return None;
        }
    }
}

fn take_while<'a>(text: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|&&byte| wanted(byte)).count());
    taken
}

impl<'a> Options<'a> {
    fn parse(
        template: &mut &'a [u8],
        arguments: &mut impl Iterator<Item = &'a Expression>,
        sample: &RawSample<'a>,
    ) -> Option<Self> {
        let flags = take_while(template, |byte| b"-+ #0".contains(&byte));
        let mut count = |template: &mut &'a [u8]| match take_while(template, |byte| {
            byte.is_ascii_digit() || byte == b'*'
        }) {
            b"" => Some(0),
            b"*" => usize::try_from(sample.number(arguments.next()?)?).ok(),
            digits => str::from_utf8(digits).ok()?.parse().ok(),
        };
        let width = count(template)?.min(MAX_WIDTH);
        let precision = if take_while(template, |byte| byte == b'.').is_empty() {
            None
        } else {
            Some(count(template)?)
        };
        let size = match take_while(template, |byte| b"hlLzZtj".contains(&byte)) {
            b"" => 4,
            b"hh" => 1,
            b"h" => 2,
            b"ll" | b"L" | b"j" => 8,
            _ => sample.tracepoint.kernel.long_size,
        };
        Some(Self {
            flags,
            width,
            precision,
            size,
        })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn pad(&self, out: &mut Vec<u8>, text: &[u8]) {
        let padding = std::iter::repeat_n(b' ', self.width.saturating_sub(text.len()));
        if self.has(b'-') {
            out.extend(text.iter().copied().chain(padding));
        } else {
            out.extend(padding.chain(text.iter().copied()));
        }
    }

    fn string(&self, out: &mut Vec<u8>, text: &[u8]) {
        self.pad(
            out,
            self.precision
                .and_then(|most| text.get(..most))
                .unwrap_or(text),
        );
    }

    fn integer(&self, out: &mut Vec<u8>, letter: u8, number: i128) -> Option<()> {
        let number = convert(number, self.size, matches!(letter, b'd' | b'i'));
        let alternate = |prefix| {
            if self.has(b'#') && number != 0 {
                prefix
            } else {
                ""
            }
        };
        let (prefix, digits) = match letter {
            b'd' | b'i' if number < 0 => ("-", (-number).to_string()),
            b'd' | b'i' if self.has(b'+') => ("+", number.to_string()),
            b'd' | b'i' if self.has(b' ') => (" ", number.to_string()),
            b'd' | b'i' | b'u' => ("", number.to_string()),
            b'x' => (alternate("0x"), format!("{number:x}")),
            b'X' => (alternate("0X"), format!("{number:X}")),
            b'o' => (alternate("0"), format!("{number:o}")),
            _ => return None,
        };
        let filled = if self.has(b'0') && !self.has(b'-') {
            self.width.saturating_sub(prefix.len())
        } else {
            0
        };
        let length = self.precision.unwrap_or(filled).min(MAX_WIDTH);
        self.pad(out, format!("{prefix}{digits:0>length$}").as_bytes());
        Some(())
    }
}
