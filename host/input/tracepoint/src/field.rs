//! One field of a tracepoint's raw data.

use super::Kernel;
use crate::ByteOrder;
use crate::bytes::until_nul;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    /// The C type, of an element for an array.
    pub type_name: String,
    pub kind: FieldKind,
    pub offset: usize,
    pub size: usize,
    pub signed: bool,
    pub(super) element_size: usize,
    order: ByteOrder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Scalar,
    /// With size 0, it takes the rest of the data.
    Array,
    /// `__data_loc`: the field holds the length and the offset of an array.
    Dynamic,
    /// `__rel_loc`: the same, with the offset counted from the field's end.
    Relative,
}

impl Field {
    /// Parses `field:char comm[16]; offset:8; size:16; signed:0;`.
    pub(super) fn parse(line: &str, kernel: &Kernel) -> Option<Self> {
        let value = |key| {
            line.split(';')
                .find_map(|part| part.trim().strip_prefix(key))
        };
        let number = |key| value(key)?.parse::<u16>().ok().map(usize::from);
        let mut declaration = value("field:")?.trim();
        let mut length = None;
        if let Some((front, inside)) = declaration
            .strip_suffix(']')
            .and_then(|text| text.split_once('['))
        {
            (declaration, length) = (front, Some(inside));
        }
        let (type_name, name) = declaration.rsplit_once([' ', '*'])?;
        let type_name = declaration[..=type_name.len()].trim();
        let (kind, type_name) = match type_name.split_once(' ') {
            Some(("__data_loc", element)) => (FieldKind::Dynamic, element),
            Some(("__rel_loc", element)) => (FieldKind::Relative, element),
            _ => (
                if length.is_some() {
                    FieldKind::Array
                } else {
                    FieldKind::Scalar
                },
                type_name,
            ),
        };
        let (type_name, size) = (type_name.trim_end_matches("[]"), number("size:")?);
        let by_length = length
            .and_then(|length| size.checked_div(length.parse().ok()?))
            .filter(|&size| size > 0);
        Some(Self {
            name: name.into(),
            type_name: type_name.into(),
            kind,
            offset: number("offset:")?,
            size,
            signed: number("signed:") == Some(1),
            element_size: by_length
                .or(integer_type(type_name, kernel.long_size).map(|(size, _)| size))
                .unwrap_or(1),
            order: kernel.order,
        })
    }

    /// The field's bytes in a sample's raw data; an array's elements for any kind of array.
    pub fn bytes<'a>(&self, raw: &'a [u8]) -> Option<&'a [u8]> {
        let own = raw.get(self.offset..)?.get(..self.size)?;
        let base = match self.kind {
            FieldKind::Scalar | FieldKind::Array => {
                return if self.size == 0 {
                    raw.get(self.offset..)
                } else {
                    Some(own)
                };
            }
            FieldKind::Dynamic => 0,
            FieldKind::Relative => self.offset + self.size,
        };
        let place = read_integer(own, self.order)? as usize;
        raw.get(base + (place & 0xffff)..)?
            .get(..place >> 16 & 0xffff)
    }

    /// A scalar's value, sign-extended if it is signed.
    pub fn integer(&self, raw: &[u8]) -> Option<u64> {
        let value = read_integer(
            self.bytes(raw)
                .filter(|_| self.kind == FieldKind::Scalar && self.size > 0)?,
            self.order,
        )?;
        Some(convert(value.into(), self.size, self.signed) as u64)
    }

    /// The bytes before the first zero.
    pub fn text<'a>(&self, raw: &'a [u8]) -> Option<&'a [u8]> {
        self.bytes(raw).map(until_nul)
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self.type_name.as_str(), "char" | "const char")
    }
}

pub(super) fn read_integer(bytes: &[u8], order: ByteOrder) -> Option<u64> {
    let push = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
    matches!(bytes.len(), 1 | 2 | 4 | 8).then(|| match order {
        ByteOrder::Little => bytes.iter().rev().fold(0, push),
        ByteOrder::Big => bytes.iter().fold(0, push),
    })
}

/// Converts a number as C does to an integer type of 1 to 8 bytes.
pub(super) fn convert(value: i128, size: usize, signed: bool) -> i128 {
    let unused = 128 - 8 * size;
    if signed {
        value << unused >> unused
    } else {
        ((value as u128) << unused >> unused) as i128
    }
}

/// The size of a C integer or pointer type, and whether it is signed.
pub(super) fn integer_type(name: &str, long_size: usize) -> Option<(usize, bool)> {
    if name.ends_with('*') {
        return Some((long_size, false));
    }
    let signed = !name.contains("unsigned");
    let last = name.rsplit(' ').next()?.trim_start_matches('_');
    Some(match last {
        _ if name.contains("long long") => (8, signed),
        _ if name.contains("long") => (long_size, signed),
        _ if name.contains("short") => (2, signed),
        "char" => (1, signed),
        "int" | "unsigned" | "pid_t" => (4, signed),
        "size_t" => (long_size, false),
        "u8" | "u16" | "u32" | "u64" | "s8" | "s16" | "s32" | "s64" => {
            (last[1..].parse::<usize>().ok()? / 8, last.starts_with('s'))
        }
        _ => return None,
    })
}
