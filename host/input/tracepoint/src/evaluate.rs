//! Computes the arguments of a `print fmt` for one sample. `None` means that this is not possible.

use std::borrow::Cow;

use ptframe_text::append;

use crate::bytes::{append_separator, read_integer, until_nul};
use crate::expression::{Expression, apply_operator};
use crate::field::Field;
use crate::integer::IntegerType;
use crate::kernel::Kernel;

/// The most bytes of text that one sample may give. The kernel's own limit is a page or two.
pub const MAX_TEXT: usize = 1 << 18;

/// The value of an expression.
pub enum Value<'a> {
    /// An integer or a pointer.
    Number(i128),
    /// A string or another array.
    Bytes(Cow<'a, [u8]>),
}

/// The raw data of one sample, with what is needed to read it.
pub struct RawSample<'a> {
    pub kernel: &'a Kernel,
    pub fields: &'a [Field],
    pub raw: &'a [u8],
}

impl<'a> RawSample<'a> {
    /// Evaluates an expression.
    pub fn value(&self, expression: &'a Expression) -> Option<Value<'a>> {
        match expression {
            Expression::Number(number) => Some(Value::Number(*number)),
            Expression::Text(text) => Some(Value::Bytes(text.into())),
            Expression::Field(field) => self.field_value(&self.fields[*field]),
            Expression::Element { field, index } => {
                self.element(&self.fields[*field], self.count(index)?)
            }
            Expression::Cast { to, value } => match self.value(value)? {
                Value::Number(number) => Some(Value::Number(to.convert(number))),
                array => Some(array),
            },
            Expression::Binary {
                operator,
                left,
                right,
            } => {
                let left = self.number(left)?;
                let right = self.number(right)?;
                apply_operator(operator, left, right).map(Value::Number)
            }
            Expression::Conditional {
                condition,
                then,
                otherwise,
            } => {
                if self.number(condition)? != 0 {
                    self.value(then)
                } else {
                    self.value(otherwise)
                }
            }
            Expression::Call(name, arguments) => self.call(name, arguments),
            Expression::Unknown | Expression::Braces(_) => None,
        }
    }

    /// Evaluates an expression that must be a length, a size or an index.
    pub fn count(&self, expression: &'a Expression) -> Option<usize> {
        usize::try_from(self.number(expression)?).ok()
    }

    /// Evaluates an expression that must be a number.
    fn number(&self, expression: &'a Expression) -> Option<i128> {
        match self.value(expression)? {
            Value::Number(number) => Some(number),
            Value::Bytes(_) => None,
        }
    }

    /// Evaluates an expression that must be a string or another array.
    fn bytes(&self, expression: &'a Expression) -> Option<Cow<'a, [u8]>> {
        match self.value(expression)? {
            Value::Bytes(bytes) => Some(bytes),
            Value::Number(_) => None,
        }
    }

    fn field_value(&self, field: &Field) -> Option<Value<'a>> {
        let Some(number) = field.integer(self.raw) else {
            return Some(Value::Bytes(field.bytes(self.raw)?.into()));
        };
        Some(Value::Number(
            IntegerType::new(8, field.signed).convert(number.into()),
        ))
    }

    fn element(&self, array: &Field, index: usize) -> Option<Value<'a>> {
        let mut elements = array.bytes(self.raw)?.chunks_exact(array.element_size);
        let number = read_integer(elements.nth(index)?, self.kernel.order)?;
        let element_type = IntegerType::new(array.element_size, array.signed);
        Some(Value::Number(element_type.convert(number.into())))
    }

    /// Calls one of the helpers in the kernel's `trace/stages/stage3_trace_output.h`.
    fn call(&self, name: &str, arguments: &'a [Expression]) -> Option<Value<'a>> {
        let number = |number: i128| Some(Value::Number(number));
        let text = |text: Vec<u8>| Some(Value::Bytes(text.into()));
        // The `rel` and `u64` variants differ only in types, which the fields already describe.
        let name = name.strip_prefix("__")?.replace("get_rel_", "get_");
        match (name.trim_end_matches("_u64"), arguments) {
            ("get_str" | "get_dynamic_array" | "get_sockaddr" | "builtin_expect", [value, ..]) => {
                self.value(value)
            }
            ("get_dynamic_array_len", [array]) => number(self.bytes(array)?.len() as i128),
            ("get_bitmask" | "get_cpumask", [array]) => text(self.bitmask(array)?),
            ("fswab16", [value]) => number((self.number(value)? as u16).swap_bytes().into()),
            ("fswab32", [value]) => number((self.number(value)? as u32).swap_bytes().into()),
            ("print_symbolic", [value, table @ ..]) => {
                self.symbolic(value, table).map(Value::Bytes)
            }
            ("print_flags", [value, separator, table @ ..]) => {
                text(self.flags(value, separator, table)?)
            }
            ("print_hex", [array, length]) => text(self.hex(array, length, Some(b' '))?),
            ("print_hex_str", [array, length]) => text(self.hex(array, length, None)?),
            ("print_array", [array, count, size]) => text(self.array(array, count, size)?),
            _ => None,
        }
    }

    /// `__print_symbolic`: the value's name in the table, or else the value in hexadecimal.
    fn symbolic(&self, value: &'a Expression, table: &'a [Expression]) -> Option<Cow<'a, [u8]>> {
        let value = self.number(value)? as u64;
        match self.table_entries(table).find(|(key, _)| *key == value) {
            Some((_, name)) => Some(name),
            None => Some(format!("{value:#x}").into_bytes().into()),
        }
    }

    /// `__print_flags`: the names of the masks that are set, and then any other bits, as `S|T|0x8`.
    fn flags(
        &self,
        value: &'a Expression,
        separator: &'a Expression,
        table: &'a [Expression],
    ) -> Option<Vec<u8>> {
        let mut unnamed = self.number(value)? as u64;
        let separator = self.bytes(separator)?;
        let mut names = Vec::new();
        for (mask, name) in self.table_entries(table) {
            // An entry with no bits names the value 0.
            let applies = if mask == 0 {
                unnamed == 0 && names.is_empty()
            } else {
                unnamed & mask == mask
            };
            if applies {
                names.push(name);
                unnamed &= !mask;
            }
        }
        if unnamed != 0 {
            names.push(format!("{unnamed:#x}").into_bytes().into());
        }
        let text = names.join(until_nul(&separator));
        (text.len() <= MAX_TEXT).then_some(text)
    }

    /// Returns a table's `{ value, "name" }` pairs, except those whose value only the kernel knows.
    fn table_entries(&self, table: &'a [Expression]) -> impl Iterator<Item = (u64, Cow<'a, [u8]>)> {
        table.iter().filter_map(|entry| {
            let Expression::Braces(pair) = entry else {
                return None;
            };
            let value = self.number(pair.first()?)? as u64;
            let name = self.bytes(pair.get(1)?)?;
            Some((value, name))
        })
    }

    /// `__print_hex` and `__print_hex_str`: two hexadecimal digits for each byte.
    fn hex(
        &self,
        array: &'a Expression,
        length: &'a Expression,
        separator: Option<u8>,
    ) -> Option<Vec<u8>> {
        let bytes = self.bytes(array)?;
        let mut text = Vec::new();
        for byte in bytes.iter().take(self.count(length)?) {
            if let Some(separator) = separator {
                append_separator(&mut text, separator);
            }
            append!(&mut text, "{byte:02x}");
        }
        Some(text)
    }

    /// `__print_array`: `count` elements of `size` bytes each, as `{0x3,0xd}`.
    fn array(
        &self,
        array: &'a Expression,
        count: &'a Expression,
        size: &'a Expression,
    ) -> Option<Vec<u8>> {
        let size = self.count(size)?;
        if size == 0 {
            return None;
        }
        let bytes = self.bytes(array)?;
        let mut text = Vec::new();
        for element in bytes.chunks_exact(size).take(self.count(count)?) {
            let element = read_integer(element, self.kernel.order)?;
            append_separator(&mut text, b',');
            append!(&mut text, "{element:#x}");
        }
        Some([b"{", &text[..], b"}"].concat())
    }

    /// `__get_bitmask`: an array of `long`s as groups of 32 bits, with the highest group first.
    fn bitmask(&self, array: &'a Expression) -> Option<Vec<u8>> {
        let long_size = self.kernel.long_size;
        let mut text = Vec::new();
        for word in self.bytes(array)?.chunks_exact(long_size).rev() {
            let word = read_integer(word, self.kernel.order)?;
            for group in (0..long_size / 4).rev() {
                append_separator(&mut text, b',');
                append!(&mut text, "{:08x}", (word >> (32 * group)) as u32);
            }
        }
        Some(text)
    }
}
