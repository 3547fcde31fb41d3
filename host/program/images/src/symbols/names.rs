//! Names that stay in their files until they are shown.

use std::borrow::Cow;

use crate::bytes::Bytes;
use crate::text::c_string;

/// perf cuts the name of a stub, suffix and all, to this many bytes.
const STUB_NAME_LIMIT: usize = 1023;

/// A string table that [`Names`] holds. Number zero is its own buffer.
#[derive(Clone, Copy)]
pub(crate) struct Strings(u8);

#[derive(Clone, Copy)]
pub(crate) struct Name {
    offset: u32,
    strings: Strings,
    stub: bool,
}

impl Strings {
    pub fn name(self, offset: u32) -> Name {
        Name {
            offset,
            strings: self,
            stub: false,
        }
    }
}

impl Name {
    pub fn of_stub(self) -> Self {
        Self { stub: true, ..self }
    }

    pub fn is_stub(self) -> bool {
        self.stub
    }
}

#[derive(Default)]
pub(super) struct Names {
    pub demangle: bool,
    own: Vec<u8>,
    tables: Vec<Bytes>,
}

impl Names {
    pub fn add_strings(&mut self, table: Bytes) -> Strings {
        self.tables.push(table);
        Strings(self.tables.len() as u8)
    }

    pub fn own(&mut self, text: &[u8]) -> Name {
        let name = Strings(0).name(self.own.len() as u32);
        self.own.extend_from_slice(text);
        self.own.push(0);
        name
    }

    pub fn raw(&self, name: Name) -> &[u8] {
        let table: &[u8] = match name.strings.0 {
            0 => &self.own,
            number => &self.tables[usize::from(number) - 1],
        };
        c_string(table, name.offset as usize)
    }

    pub fn shown(&self, name: Name) -> Cow<'_, str> {
        let mut text = String::from_utf8_lossy(self.raw(name));
        if self.demangle
            && let Some(demangled) = ptframe_demangle::demangle(&text)
        {
            text = demangled.into();
        }
        if name.stub {
            let text = text.to_mut();
            text.push_str("@plt");
            text.truncate(text.floor_char_boundary(STUB_NAME_LIMIT));
        }
        text
    }
}
