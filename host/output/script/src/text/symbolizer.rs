//! The text of addresses: symbols, binaries, source lines and instructions.

use super::TextOptions;
use super::site_cache::Span;
use crate::digits::{hex, pad_from};
use crate::fields::FieldSet;
use crate::{Field, append};
use ptframe_engine::Decoding;
use ptframe_samples::Address;

use ptframe_session::Location;
use ptframe_text::escape;
use rustc_hash::FxHashMap;

/// Whole lines have a cache of their own, so this one is for the frames of call chains, which recur soon.
const MAX_NAME_TEXT: usize = 2 << 20;
/// No instruction set has longer instructions.
pub const LONGEST_INSTRUCTION: usize = 16;

pub struct Symbolizer<'a> {
    pub decoding: &'a Decoding<'a>,
    pub options: &'a TextOptions,
    /// Parts of `name_text`.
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

    pub fn locate(&self, address: Address) -> Location<'a> {
        self.decoding.session().locate(address.space, address.value)
    }

    /// The address, and then its symbol and its binary as `fields` ask.
    pub fn named(&mut self, text: &mut Vec<u8>, address: Address, fields: FieldSet) {
        hex(text, address.value, 16);
        if !fields.has_any(&[Field::Sym, Field::Dso]) {
            return;
        }
        if let Some(name) = self.names.get(&(address, fields)) {
            return text.extend_from_slice(name.of(&self.name_text));
        }
        let start = text.len();
        self.name(text, address, fields);
        if self.name_text.len() > MAX_NAME_TEXT {
            self.names.clear();
            self.name_text.clear();
        }
        self.names.insert(
            (address, fields),
            Span::append(&mut self.name_text, &text[start..]),
        );
    }

    pub fn name(&self, text: &mut Vec<u8>, address: Address, fields: FieldSet) {
        let location = self.locate(address);
        if fields.has(Field::Sym) {
            text.push(b' ');
            self.symbol(text, &location, fields.has(Field::SymOffset));
        }
        self.dso(text, &location, fields);
    }

    pub fn symbol(&self, text: &mut Vec<u8>, location: &Location, with_offset: bool) {
        let Some(symbol) = self.decoding.session().symbol(location) else {
            return text.extend_from_slice(b"[unknown]");
        };
        escape(text, symbol.name.as_bytes());
        if with_offset {
            text.extend_from_slice(b"+0x");
            hex(text, symbol.offset, 0);
        }
    }

    /// ` (binary)`, if `fields` ask for it.
    pub fn dso(&self, text: &mut Vec<u8>, location: &Location, fields: FieldSet) {
        if !fields.has(Field::Dso) {
            return;
        }
        text.extend_from_slice(b" (");
        match location
            .dso_with_offset()
            .filter(|_| fields.has(Field::DsoOffset))
        {
            Some(name) => {
                self.fitted(text, name);
                append!(text, "+{:#x}", location.file_offset());
            }
            None => self.fitted(text, self.dso_name(location)),
        }
        text.push(b')');
    }

    /// A binary's name, at the width that the options give.
    pub fn fitted(&self, text: &mut Vec<u8>, name: &str) {
        let Some(width) = self.options.dso_width else {
            return escape(text, name.as_bytes());
        };
        let start = text.len();
        let end = (0..width)
            .rev()
            .find(|&end| name.is_char_boundary(end))
            .unwrap_or(0);
        escape(text, &name.as_bytes()[..end]);
        pad_from(text, start, width);
    }

    fn instruction_length(&self, isa: u8, code: &[u8]) -> Option<usize> {
        match self.decoding.instance() {
            Some(instance) => instance.instruction_length(isa, code),
            None => self.options.disassembler?.instruction_length(isa, code),
        }
    }

    pub fn dso_name<'l>(&self, location: &Location<'l>) -> &'l str {
        location
            .image
            .filter(|_| self.options.kernel_paths)
            .map_or(location.dso, |(_, image)| image.long_name())
    }

    /// `prefix` and the source line, unless nothing is mapped at the address.
    pub fn source_line(&self, text: &mut Vec<u8>, prefix: &str, address: Address) {
        let location = self.locate(address);
        if let Some((_, image)) = location.image {
            text.extend_from_slice(prefix.as_bytes());
            escape(
                text,
                image
                    .source_line_text(location.offset, self.options.full_source_paths)
                    .as_bytes(),
            );
        }
    }

    /// The bytes of the instruction at an address, of `length` if that is not 0.
    pub fn instruction<'b>(
        &self,
        address: Address,
        isa: u8,
        length: u8,
        buffer: &'b mut [u8; LONGEST_INSTRUCTION],
    ) -> &'b [u8] {
        let available = self
            .decoding
            .session()
            .read(address.space, address.value, buffer);
        let decoded = || self.instruction_length(isa, &buffer[..available]);
        let length = if length == 0 {
            decoded().unwrap_or(0)
        } else {
            length.into()
        };
        buffer[..available].get(..length).unwrap_or_default()
    }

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
