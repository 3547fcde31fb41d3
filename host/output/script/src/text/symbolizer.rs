//! The text of addresses: symbols, binaries, source lines and instructions.

use super::options::TextOptions;
use super::relocation;
use super::span::Span;
use crate::digits::{hex, pad_from};
use crate::fields::{Field, FieldSet};
use ptframe_engine::Decoding;
use ptframe_isa::MAX_INSTRUCTION_BYTES;
use ptframe_samples::Address;
use ptframe_session::{Location, Session, Symbol};
use ptframe_text::{append, escape};
use rustc_hash::FxHashMap;

/// The most text of names that is cached. It can be small, because whole bodies have a cache of
/// their own, and the addresses of other lines recur soon.
const MAX_NAME_TEXT: usize = 2 << 20;

/// Looks up addresses, and appends what it finds to a line.
pub struct Symbolizer<'a> {
    decoding: &'a Decoding<'a>,
    pub options: &'a TextOptions,
    /// The symbol and binary of each address, as a part of `name_text`.
    names: FxHashMap<(Address, FieldSet), Span>,
    name_text: Vec<u8>,
}

impl<'a> Symbolizer<'a> {
    pub fn new(decoding: &'a Decoding<'a>, options: &'a TextOptions) -> Self {
        Symbolizer {
            decoding,
            options,
            names: FxHashMap::default(),
            name_text: Vec::new(),
        }
    }

    pub fn session(&self) -> &'a Session {
        self.decoding.session()
    }

    pub fn level_name(&self, level: u8) -> &'a str {
        self.decoding.level_names().text(level)
    }

    /// Returns the branch flags of an instruction, if the plugin tells them.
    pub fn classify(&self, address: Address, isa: u8, code: &[u8]) -> Option<u32> {
        Some(
            self.decoding
                .instance()?
                .classify(isa, address.value, code)?
                .flags,
        )
    }

    pub fn locate(&self, address: Address) -> Location<'a> {
        self.session().locate(address.space, address.value)
    }

    pub fn symbol_at(&self, address: Address) -> Option<Symbol<'a>> {
        self.session().symbol(&self.locate(address))
    }

    /// Appends the address alone.
    pub fn number(&self, text: &mut Vec<u8>, address: Address) {
        relocation::append_address(text, self.session(), address);
    }

    /// Appends the address, and then its symbol and its binary as `fields` ask.
    pub fn address(&mut self, text: &mut Vec<u8>, address: Address, fields: FieldSet) {
        self.number(text, address);
        if !fields.has_any(&[Field::Sym, Field::Dso]) {
            return;
        }
        if let Some(name) = self.names.get(&(address, fields)) {
            text.extend_from_slice(name.of(&self.name_text));
            return;
        }
        let start = text.len();
        self.symbol_and_dso(text, address, fields);
        if self.name_text.len() > MAX_NAME_TEXT {
            self.names.clear();
            self.name_text.clear();
        }
        let name = Span::append(&mut self.name_text, &text[start..]);
        self.names.insert((address, fields), name);
    }

    /// Appends ` symbol (binary)`, as far as `fields` ask.
    pub fn symbol_and_dso(&self, text: &mut Vec<u8>, address: Address, fields: FieldSet) {
        let location = self.locate(address);
        if fields.has(Field::Sym) {
            text.push(b' ');
            self.symbol(text, &location, fields.has(Field::SymOffset));
        }
        self.dso(text, &location, fields);
    }

    /// Appends `symbol`, `symbol+0x10` or `[unknown]`.
    pub fn symbol(&self, text: &mut Vec<u8>, location: &Location, with_offset: bool) {
        let Some(symbol) = self.session().symbol(location) else {
            text.extend_from_slice(b"[unknown]");
            return;
        };
        escape(text, symbol.name.as_bytes());
        if with_offset {
            text.extend_from_slice(b"+0x");
            hex(text, symbol.offset, 0);
        }
    }

    /// Appends ` (binary)`, if `fields` ask for it.
    pub fn dso(&self, text: &mut Vec<u8>, location: &Location, fields: FieldSet) {
        if !fields.has(Field::Dso) {
            return;
        }
        text.extend_from_slice(b" (");
        if fields.has(Field::DsoOffset)
            && let Some(name) = location.dso_with_offset()
        {
            self.fitted_dso_name(text, name);
            append!(text, "+{:#x}", location.file_offset());
        } else {
            self.fitted_dso_name(text, self.dso_name(location));
        }
        text.push(b')');
    }

    /// Appends a binary's name, cut or padded to the width that the options give.
    pub fn fitted_dso_name(&self, text: &mut Vec<u8>, name: &str) {
        let Some(width) = self.options.dso_width else {
            escape(text, name.as_bytes());
            return;
        };
        let start = text.len();
        // As in perf, the last column stays blank.
        let end = ptframe_text::head(name, width.saturating_sub(1)).len();
        escape(text, &name.as_bytes()[..end]);
        pad_from(text, start, width);
    }

    /// Returns the name of the binary at a location.
    pub fn dso_name<'l>(&self, location: &Location<'l>) -> &'l str {
        match location.image {
            Some((_, image)) if self.options.kernel_paths => image.long_name(),
            _ => location.dso,
        }
    }

    /// Appends `prefix` and the source line, unless nothing is mapped at the address.
    pub fn source_line(&self, text: &mut Vec<u8>, prefix: &str, address: Address) {
        let location = self.locate(address);
        if let Some((_, image)) = location.image {
            let line = image.source_line_text(location.offset, self.options.full_source_paths);
            text.extend_from_slice(prefix.as_bytes());
            escape(text, line.as_bytes());
        }
    }

    /// Returns the bytes of the instruction at an address, or none if it is missing or invalid. A
    /// `known_length` of 0 means that the instruction must be decoded to find its length.
    pub fn instruction<'b>(
        &self,
        address: Address,
        isa: u8,
        known_length: u8,
        buffer: &'b mut [u8; MAX_INSTRUCTION_BYTES],
    ) -> &'b [u8] {
        let available = self.session().read(address.space, address.value, buffer);
        let code = &buffer[..available];
        let length = match known_length {
            0 => self.instruction_length(isa, code).unwrap_or(0),
            known => known.into(),
        };
        code.get(..length).unwrap_or_default()
    }

    fn instruction_length(&self, isa: u8, code: &[u8]) -> Option<usize> {
        match self.decoding.instance() {
            Some(instance) => instance.instruction_length(isa, code),
            None => self.options.disassembler?.instruction_length(isa, code),
        }
    }

    /// Appends the text of an instruction, if there is a plugin that can read it.
    pub fn disassembly(&self, text: &mut Vec<u8>, address: Address, isa: u8, code: &[u8]) {
        let mut written = Vec::new();
        if let Some(instance) = self.decoding.instance() {
            instance.disassemble(isa, self.options.syntax, address.value, code, &mut written);
        } else if let Some(plugin) = self.options.disassembler {
            plugin.disassemble(isa, self.options.syntax, address.value, code, &mut written);
        }
        escape(text, &written);
    }
}
