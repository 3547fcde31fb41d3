//! Computes the arguments of a `print fmt` for one sample. `None` means that we cannot.

use std::borrow::Cow;

use super::expression::{Expression, operate};
use super::field::{convert, read_integer};
use super::printf::MAX_TEXT;
use super::{Tracepoint, separate};
use crate::bytes::until_nul;
use ptframe_text::append;

pub enum Value<'a> {
    Number(i128),
    Bytes(Cow<'a, [u8]>),
}

pub struct RawSample<'a> {
    pub tracepoint: &'a Tracepoint,
    pub raw: &'a [u8],
}

impl<'a> RawSample<'a> {
    pub fn value(&self, expression: &'a Expression) -> Option<Value<'a>> {
        let order = self.tracepoint.kernel.order;
        Some(match expression {
            Expression::Number(number) => Value::Number(*number),
            Expression::Text(text) => Value::Bytes(text.into()),
            Expression::Field(index) => {
                let field = &self.tracepoint.fields[*index];
                match field.integer(self.raw) {
                    Some(number) => Value::Number(convert(number.into(), 8, field.signed)),
                    None => Value::Bytes(field.bytes(self.raw)?.into()),
                }
            }
            Expression::Element { field, index } => {
                let (field, index) = (
                    &self.tracepoint.fields[*field],
                    usize::try_from(self.number(index)?).ok()?,
                );
                let element = field
                    .bytes(self.raw)?
                    .chunks_exact(field.element_size)
                    .nth(index)?;
                Value::Number(convert(
                    read_integer(element, order)?.into(),
                    field.element_size,
                    field.signed,
                ))
            }
            Expression::Cast {
                size,
                signed,
                value,
            } => match self.value(value)? {
                Value::Number(number) => Value::Number(convert(number, *size, *signed)),
                array => array,
            },
            Expression::Binary(operator, sides) => Value::Number(operate(
                operator,
                self.number(&sides[0])?,
                self.number(&sides[1])?,
            )?),
            Expression::Choice(parts) => {
                self.value(&parts[if self.number(&parts[0])? != 0 { 1 } else { 2 }])?
            }
            Expression::Call(name, arguments) => self.call(name, arguments)?,
            Expression::Unknown | Expression::Braces(_) => return None,
        })
    }

    pub fn number(&self, expression: &'a Expression) -> Option<i128> {
        match self.value(expression)? {
            Value::Number(number) => Some(number),
            Value::Bytes(_) => None,
        }
    }

    pub fn bytes(&self, expression: &'a Expression) -> Option<Cow<'a, [u8]>> {
        match self.value(expression)? {
            Value::Bytes(bytes) => Some(bytes),
            Value::Number(_) => None,
        }
    }

    /// The helpers of the kernel's `trace/stages/stage3_trace_output.h`.
    fn call(&self, name: &str, arguments: &'a [Expression]) -> Option<Value<'a>> {
        let order = self.tracepoint.kernel.order;
        let name = name.strip_prefix("__")?.replace("get_rel_", "get_");
        let mut text = Vec::new();
        match (name.trim_end_matches("_u64"), arguments) {
            ("get_str" | "get_dynamic_array" | "get_sockaddr" | "builtin_expect", [value, ..]) => {
                return self.value(value);
            }
            ("get_dynamic_array_len", [array]) => {
                return Some(Value::Number(self.bytes(array)?.len() as i128));
            }
            ("fswab16", [value]) => {
                return Some(Value::Number(
                    (self.number(value)? as u16).swap_bytes().into(),
                ));
            }
            ("fswab32", [value]) => {
                return Some(Value::Number(
                    (self.number(value)? as u32).swap_bytes().into(),
                ));
            }
            ("print_symbolic", [value, table @ ..]) => {
                let value = self.number(value)? as u64;
                match self.entries(table).find(|(key, _)| *key == value) {
                    Some((_, name)) => return Some(Value::Bytes(name)),
                    None => append!(&mut text, "{value:#x}"),
                }
            }
            ("print_flags", [value, separator, table @ ..]) => {
                text = self.flag_names(
                    self.number(value)? as u64,
                    until_nul(&self.bytes(separator)?),
                    table,
                )?;
            }
            (name @ ("print_hex" | "print_hex_str"), [array, length]) => {
                for byte in self
                    .bytes(array)?
                    .iter()
                    .take(usize::try_from(self.number(length)?).ok()?)
                {
                    if name == "print_hex" {
                        separate(&mut text, b' ');
                    }
                    append!(&mut text, "{byte:02x}");
                }
            }
            ("print_array", [array, count, size]) => {
                let size = usize::try_from(self.number(size)?)
                    .ok()
                    .filter(|&size| size > 0)?;

                for element in self
                    .bytes(array)?
                    .chunks_exact(size)
                    .take(usize::try_from(self.number(count)?).ok()?)
                {
                    separate(&mut text, b',');
                    append!(&mut text, "{:#x}", read_integer(element, order)?);
                }
                text = [b"{", &text[..], b"}"].concat();
            }
            ("get_bitmask" | "get_cpumask", [array]) => {
                let long_size = self.tracepoint.kernel.long_size;
                for word in self.bytes(array)?.chunks_exact(long_size).rev() {
                    let word = read_integer(word, order)?;
                    for half in (0..long_size / 4).rev() {
                        separate(&mut text, b',');
                        append!(&mut text, "{:08x}", (word >> (32 * half)) as u32);
                    }
                }
            }
            _ => return None,
        }
        Some(Value::Bytes(text.into()))
    }

    /// The `{ value, "name" }` pairs of a table, without those whose value only the kernel knows.
    fn entries(&self, table: &'a [Expression]) -> impl Iterator<Item = (u64, Cow<'a, [u8]>)> {
        table.iter().filter_map(|entry| match entry {
            Expression::Braces(pair) => Some((
                self.number(pair.first()?)? as u64,
                self.bytes(pair.get(1)?)?,
            )),
            _ => None,
        })
    }

    fn flag_names(
        &self,
        mut flags: u64,
        separator: &[u8],
        table: &'a [Expression],
    ) -> Option<Vec<u8>> {
        let mut names = Vec::new();
        for (mask, name) in self.entries(table) {
            if flags & mask == mask && (mask != 0 || (flags == 0 && names.is_empty())) {
                names.push(name);
                flags &= !mask;
            }
        }
        if flags != 0 {
            names.push(format!("{flags:#x}").into_bytes().into());
        }
        Some(names.join(separator)).filter(|text| text.len() <= MAX_TEXT)
    }
}
