//! Names that stay in their files until they are shown.

use std::borrow::Cow;

use crate::bytes::Bytes;
use crate::text::c_string;

/// perf cuts the name of a stub, suffix and all, to this many bytes.
const MAX_STUB_NAME_LENGTH: usize = 1023;

/// The number of a string table that [`Names`] holds.
#[derive(Clone, Copy)]
pub(crate) struct StringTableId(u8);

/// Where a name is in [`Names`].
#[derive(Clone, Copy)]
pub(crate) struct Name {
    offset: u32,
    table: StringTableId,
    /// Whether the name gets `@plt` when it is shown.
    stub: bool,
}

impl StringTableId {
    /// The table of the names that were copied. The tables of files count from one.
    const COPIED: Self = Self(0);

    /// The name that starts at `offset` in this table.
    pub fn name(self, offset: u32) -> Name {
        Name {
            offset,
            table: self,
            stub: false,
        }
    }
}

impl Name {
    /// The name of the PLT stub that leads to the function of this name.
    pub fn of_stub(self) -> Self {
        Self { stub: true, ..self }
    }

    pub fn is_stub(self) -> bool {
        self.stub
    }
}

/// The string tables that hold the names of one symbol table.
#[derive(Default)]
pub(super) struct Names {
    demangle: bool,
    copied: Vec<u8>,
    tables: Vec<Bytes>,
}

impl Names {
    pub fn new(demangle: bool) -> Self {
        Self {
            demangle,
            ..Self::default()
        }
    }

    pub fn add_string_table(&mut self, table: Bytes) -> StringTableId {
        self.tables.push(table);
        StringTableId(self.tables.len() as u8)
    }

    /// Copies a name that is in no string table.
    pub fn copy(&mut self, text: &[u8]) -> Name {
        let name = StringTableId::COPIED.name(self.copied.len() as u32);
        self.copied.extend_from_slice(text);
        self.copied.push(0);
        name
    }

    /// The name as its file has it.
    pub fn raw(&self, name: Name) -> &[u8] {
        let table: &[u8] = match name.table.0 {
            0 => &self.copied,
            number => &self.tables[usize::from(number) - 1],
        };
        c_string(table, name.offset as usize)
    }

    /// The name with what perf leaves mangled demangled too, if that differs from its bytes.
    pub fn fully_demangled(&self, name: Name) -> Option<String> {
        if !self.demangle || name.stub {
            return None;
        }
        ptframe_demangle::demangle_fully(&String::from_utf8_lossy(self.raw(name)))
    }

    /// The name as perf prints it.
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
            text.truncate(ptframe_text::head(text, MAX_STUB_NAME_LENGTH).len());
        }
        text
    }
}
