//! The conversions of printf.

use crate::bytes::until_nul;
use crate::evaluate::{MAX_TEXT, RawSample, Value};
use crate::expression::{Expression, PrintFormat};
use crate::integer::IntegerType;
use crate::kernel::KernelSymbols;
use crate::pointer;

/// The most characters that a value is padded to.
const MAX_WIDTH: usize = 1024;

/// Appends the text of a sample. Returns `None` if that fails, perhaps after appending a part.
pub fn print<'a>(
    out: &mut Vec<u8>,
    format: &'a PrintFormat,
    sample: &RawSample<'a>,
    symbols: KernelSymbols<'_>,
) -> Option<()> {
    let mut template = format.template.as_slice();
    let mut arguments = format.arguments.iter();
    loop {
        out.extend(take_while(&mut template, |byte| byte != b'%'));
        let Some(_percent_sign) = template.split_off_first() else {
            return Some(());
        };
        let modifiers = Modifiers::parse(&mut template, &mut arguments, sample)?;
        let letter = *template.split_off_first()?;
        if letter == b'%' {
            out.push(b'%');
            continue;
        }
        let value = sample.value(arguments.next()?)?;
        match (letter, value) {
            (b'p', value) => {
                let extension = take_while(&mut template, |byte| byte.is_ascii_alphanumeric());
                let text = pointer::format(extension, &value, sample.kernel.order, symbols)?;
                modifiers.pad(out, text.as_bytes());
            }
            (b's', Value::Bytes(bytes)) => modifiers.string(out, until_nul(&bytes)),
            (b's', Value::Number(address)) => {
                let address = address as u64;
                match sample.kernel.strings.get(&address) {
                    Some(text) => modifiers.string(out, text),
                    None => modifiers.pad(out, format!("{address:x}").as_bytes()),
                }
            }
            (b'c', Value::Number(character)) => modifiers.pad(out, until_nul(&[character as u8])),
            (_, Value::Number(number)) => modifiers.integer(out, letter, number)?,
            (_, Value::Bytes(_)) => return None,
        }
        if out.len() > MAX_TEXT {
            return None;
        }
    }
}

/// Removes the leading bytes that are `wanted` from `text`, and returns them.
fn take_while<'a>(text: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let length = text.iter().take_while(|&&byte| wanted(byte)).count();
    let (taken, rest) = text.split_at(length);
    *text = rest;
    taken
}

/// Takes a width or a precision from the template. A `*` stands for the next argument.
fn take_count<'a>(
    template: &mut &[u8],
    arguments: &mut impl Iterator<Item = &'a Expression>,
    sample: &RawSample<'a>,
) -> Option<usize> {
    match take_while(template, |byte| byte.is_ascii_digit() || byte == b'*') {
        b"" => Some(0),
        b"*" => sample.count(arguments.next()?),
        digits => str::from_utf8(digits).ok()?.parse().ok(),
    }
}

/// What lies between a `%` and its conversion letter, such as `-8.2l`.
struct Modifiers<'a> {
    flags: &'a [u8],
    width: usize,
    precision: Option<usize>,
    /// The argument's size in bytes.
    size: usize,
}

impl<'a> Modifiers<'a> {
    fn parse(
        template: &mut &'a [u8],
        arguments: &mut impl Iterator<Item = &'a Expression>,
        sample: &RawSample<'a>,
    ) -> Option<Self> {
        let flags = take_while(template, |byte| b"-+ #0".contains(&byte));
        let width = take_count(template, arguments, sample)?.min(MAX_WIDTH);
        let dots = take_while(template, |byte| byte == b'.');
        let precision = if dots.is_empty() {
            None
        } else {
            Some(take_count(template, arguments, sample)?)
        };
        let size = match take_while(template, |byte| b"hlLzZtj".contains(&byte)) {
            b"" => 4,
            b"hh" => 1,
            b"h" => 2,
            b"ll" | b"L" | b"j" => 8,
            _ => sample.kernel.long_size,
        };
        Some(Self {
            flags,
            width,
            precision,
            size,
        })
    }

    fn has_flag(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    /// Appends `text`, padded with spaces to the width.
    fn pad(&self, out: &mut Vec<u8>, text: &[u8]) {
        let padding = std::iter::repeat_n(b' ', self.width.saturating_sub(text.len()));
        if self.has_flag(b'-') {
            out.extend(text);
            out.extend(padding);
        } else {
            out.extend(padding);
            out.extend(text);
        }
    }

    /// Appends a string, cut to the precision and padded to the width.
    fn string(&self, out: &mut Vec<u8>, text: &[u8]) {
        let length = self.precision.unwrap_or(usize::MAX).min(text.len());
        self.pad(out, &text[..length]);
    }

    /// Appends an integer. Returns `None` if `letter` is not a conversion for integers.
    fn integer(&self, out: &mut Vec<u8>, letter: u8, number: i128) -> Option<()> {
        let is_signed = matches!(letter, b'd' | b'i');
        let number = IntegerType::new(self.size, is_signed).convert(number);
        let shows_radix = self.has_flag(b'#') && number != 0;
        let prefix = match letter {
            b'd' | b'i' if number < 0 => "-",
            b'd' | b'i' if self.has_flag(b'+') => "+",
            b'd' | b'i' if self.has_flag(b' ') => " ",
            b'x' if shows_radix => "0x",
            b'X' if shows_radix => "0X",
            b'o' if shows_radix => "0",
            _ => "",
        };
        let digits = match letter {
            b'd' | b'i' | b'u' => number.abs().to_string(),
            b'x' => format!("{number:x}"),
            b'X' => format!("{number:X}"),
            b'o' => format!("{number:o}"),
            _ => return None,
        };
        let pads_with_zeros = self.has_flag(b'0') && !self.has_flag(b'-');
        let min_digits = match self.precision {
            Some(precision) => precision.min(MAX_WIDTH),
            None if pads_with_zeros => self.width.saturating_sub(prefix.len()),
            None => 0,
        };
        self.pad(out, format!("{prefix}{digits:0>min_digits$}").as_bytes());
        Some(())
    }
}
