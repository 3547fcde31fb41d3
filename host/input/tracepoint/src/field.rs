//! One field of a tracepoint's raw data.

use crate::bytes::{ByteOrder, read_integer, until_nul};
use crate::integer::IntegerType;
use crate::kernel::Kernel;

/// The name, the type and the position of one field in a tracepoint's samples.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// The name, as `REC->name` uses it.
    pub name: String,
    /// The C type. For an array it is the type of an element.
    pub type_name: String,
    /// How the value is stored.
    pub kind: FieldKind,
    /// The offset in bytes from the start of the raw data.
    pub offset: usize,
    /// The size in bytes of the field itself, without any array that it points to.
    pub size: usize,
    /// Whether the value, or each element, is signed.
    pub signed: bool,
    /// The size in bytes of an array's element. It is never 0.
    pub(crate) element_size: usize,
    order: ByteOrder,
}

/// How a field's value is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    /// The field holds one value.
    Scalar,
    /// The field holds an array. If its size is 0, the array takes the rest of the data.
    Array,
    /// The field is a `__data_loc`: it holds the length and the offset of an array.
    Dynamic,
    /// The field is a `__rel_loc`: like `Dynamic`, but the offset counts from the field's end.
    Relative,
}

impl Field {
    /// Parses a line such as `field:char comm[16]; offset:8; size:16; signed:0;`.
    pub(crate) fn parse(line: &str, kernel: &Kernel) -> Option<Self> {
        let value_of = |key| {
            line.split(';')
                .find_map(|part| part.trim().strip_prefix(key))
        };
        let number_of = |key| value_of(key)?.parse::<u16>().ok().map(usize::from);

        let (declaration, array_length) = split_array_length(value_of("field:")?.trim());
        let (_, name) = declaration.rsplit_once([' ', '*'])?;
        let full_type = declaration.strip_suffix(name)?.trim();
        let (kind, type_name) = match full_type.split_once(' ') {
            Some(("__data_loc", element)) => (FieldKind::Dynamic, element),
            Some(("__rel_loc", element)) => (FieldKind::Relative, element),
            _ if array_length.is_some() => (FieldKind::Array, full_type),
            _ => (FieldKind::Scalar, full_type),
        };
        let type_name = type_name.trim_end_matches("[]");
        let size = number_of("size:")?;
        Some(Self {
            name: name.into(),
            type_name: type_name.into(),
            kind,
            offset: number_of("offset:")?,
            size,
            signed: number_of("signed:") == Some(1),
            element_size: element_size(size, array_length, type_name, kernel),
            order: kernel.order,
        })
    }

    /// Returns the field's bytes in a sample's raw data, or the elements of any kind of array.
    pub fn bytes<'a>(&self, raw: &'a [u8]) -> Option<&'a [u8]> {
        let rest = raw.get(self.offset..)?;
        let own = rest.get(..self.size)?;
        let base = match self.kind {
            FieldKind::Scalar | FieldKind::Array if self.size == 0 => return Some(rest),
            FieldKind::Scalar | FieldKind::Array => return Some(own),
            FieldKind::Dynamic => 0,
            FieldKind::Relative => self.offset + self.size,
        };
        let location = read_integer(own, self.order)? as usize;
        let offset = location & 0xffff;
        let length = location >> 16 & 0xffff;
        raw.get(base + offset..)?.get(..length)
    }

    /// Returns a scalar's value, which is sign-extended if the field is signed.
    pub fn integer(&self, raw: &[u8]) -> Option<u64> {
        if self.kind != FieldKind::Scalar || self.size == 0 {
            return None;
        }
        let value = read_integer(self.bytes(raw)?, self.order)?;
        Some(IntegerType::new(self.size, self.signed).convert(value.into()) as u64)
    }

    /// Returns the field as a C string: its bytes before the first zero.
    pub fn text<'a>(&self, raw: &'a [u8]) -> Option<&'a [u8]> {
        self.bytes(raw).map(until_nul)
    }

    /// Whether the field is made of `char`s.
    pub(crate) fn is_text(&self) -> bool {
        matches!(self.type_name.as_str(), "char" | "const char")
    }
}

/// Splits `char comm[16]` into `char comm` and `16`.
fn split_array_length(declaration: &str) -> (&str, Option<&str>) {
    if let Some(unclosed) = declaration.strip_suffix(']')
        && let Some((front, length)) = unclosed.split_once('[')
    {
        return (front, Some(length));
    }
    (declaration, None)
}

/// Works out the size of an element from the array's length, or else from its type.
fn element_size(
    size: usize,
    array_length: Option<&str>,
    type_name: &str,
    kernel: &Kernel,
) -> usize {
    if let Some(length) = array_length
        && let Ok(length) = length.parse::<usize>()
        && (1..=size).contains(&length)
    {
        return size / length;
    }
    IntegerType::from_name(type_name, kernel.long_size).map_or(1, |element| element.size)
}
