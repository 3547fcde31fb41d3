//! A minimal ELF writer, so that tests need no cross tools.

use super::{Fields, Mapping};
use std::path::Path;
use std::{fs, io};

const PAGE: u64 = 0x1000;
const NOTE_OFFSET: usize = 0x100;
const TEXT_SECTION: u16 = 1;
const SECTION_NAMES: &str = "\0.text\0.symtab\0.strtab\0.shstrtab\0.note.gnu.build-id\0";

/// The instruction set of an [`Elf`] file. The values are `e_machine`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    /// 32-bit x86.
    I386 = 3,
    /// A32 and T32. The address of a Thumb function's symbol is odd.
    Arm = 40,
    /// 64-bit x86.
    X86_64 = 62,
    /// A64.
    Aarch64 = 183,
}

/// A little-endian executable with one section of code, function symbols and an optional build id.
#[derive(Clone, Debug)]
pub struct Elf {
    machine: Machine,
    base: u64,
    code: Vec<u8>,
    symbols: Vec<Symbol>,
    build_id: Option<Vec<u8>>,
}

#[derive(Clone, Debug)]
struct Symbol {
    name: String,
    address: u64,
    size: u64,
}

#[derive(Default)]
struct Section {
    name: &'static str,
    kind: u32,
    flags: u64,
    address: u64,
    offset: usize,
    size: usize,
    link: u32,
    info: u32,
    entry_size: usize,
}

impl Elf {
    /// A program whose code starts at `base`.
    pub fn program(machine: Machine, base: u64, code: &[u8]) -> Elf {
        Elf {
            machine,
            base,
            code: code.into(),
            symbols: Vec::new(),
            build_id: None,
        }
    }

    /// A kernel image: a program with the markers `_text`, `_stext` and `_etext`.
    pub fn vmlinux(machine: Machine, base: u64, code: &[u8]) -> Elf {
        let end = base + code.len() as u64;
        Elf::program(machine, base, code)
            .symbol("_text", base, 0)
            .symbol("_stext", base, 0)
            .symbol("_etext", end, 0)
    }

    /// Adds a function.
    pub fn symbol(mut self, name: &str, address: u64, size: u64) -> Elf {
        self.symbols.push(Symbol {
            name: name.into(),
            address,
            size,
        });
        self
    }

    /// Sets the GNU build id.
    pub fn build_id(self, id: &[u8]) -> Elf {
        Elf {
            build_id: Some(id.into()),
            ..self
        }
    }

    /// The user-space mapping that puts the code at its base address.
    pub fn mapping(&self, path: &str) -> Mapping {
        let lead = self.base % PAGE;
        Mapping::user(
            path,
            self.base - lead,
            (lead + self.code.len() as u64).next_multiple_of(PAGE),
            PAGE,
        )
    }

    /// The position of the code in the file.
    pub fn code_offset(&self) -> u64 {
        PAGE + self.base % PAGE
    }

    /// Writes the file, and makes the folders above it.
    pub fn write(&self, path: impl AsRef<Path>) -> io::Result<()> {
        path.as_ref().parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, self.to_bytes())
    }

    /// The file's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let note = self.build_id.as_ref().map_or(Fields::new(), |id| {
            Fields::new()
                .u32(4)
                .u32(id.len() as u32)
                .u32(3)
                .text("GNU")
                .bytes(id)
                .align(4)
        });
        let (note_size, code_offset) = (note.len(), self.code_offset() as usize);
        let mut file = Fields::new()
            .resize(NOTE_OFFSET)
            .append(note)
            .resize(code_offset)
            .bytes(&self.code)
            .align(8);
        let text = Section {
            name: ".text",
            kind: 1,
            flags: 6,
            address: self.base,
            ..Section::default()
        };
        let mut sections = vec![
            Section::default(),
            Section {
                offset: code_offset,
                size: self.code.len(),
                ..text
            },
        ];

        let (symbols, names) = self.symbol_table();
        let entry_size = symbols.len() / (self.symbols.len() + 1);
        for (section, contents) in [
            (
                Section {
                    name: ".symtab",
                    kind: 2,
                    link: 3,
                    info: 1,
                    entry_size,
                    ..Section::default()
                },
                symbols,
            ),
            (
                Section {
                    name: ".strtab",
                    kind: 3,
                    ..Section::default()
                },
                names,
            ),
            (
                Section {
                    name: ".shstrtab",
                    kind: 3,
                    ..Section::default()
                },
                Fields::new().text(SECTION_NAMES),
            ),
        ] {
            sections.push(Section {
                offset: file.len(),
                size: contents.len(),
                ..section
            });
            file = file.append(contents).align(8);
        }
        let mut segments = vec![self.segment(1, 5, code_offset, self.base, self.code.len(), PAGE)];
        if note_size > 0 {
            let note = Section {
                name: ".note.gnu.build-id",
                kind: 7,
                ..Section::default()
            };
            sections.push(Section {
                offset: NOTE_OFFSET,
                size: note_size,
                ..note
            });
            segments.push(self.segment(4, 4, NOTE_OFFSET, 0, note_size, 4));
        }

        let header = self.header(segments.len(), file.len(), sections.len());
        let header = segments.into_iter().fold(header, Fields::append);
        let file = sections.iter().fold(file, |file, section| {
            file.append(self.section_header(section))
        });
        [
            header.to_bytes(false),
            &file.to_bytes(false)[header.len()..],
        ]
        .concat()
    }

    fn is_64_bit(&self) -> bool {
        matches!(self.machine, Machine::X86_64 | Machine::Aarch64)
    }

    /// Fields as wide as an address.
    fn native(&self, values: &[u64]) -> Fields {
        let append = |fields: Fields, &value: &u64| {
            if self.is_64_bit() {
                fields.u64(value)
            } else {
                fields.u32(value as u32)
            }
        };
        values.iter().fold(Fields::new(), append)
    }

    fn header(&self, segments: usize, sections_offset: usize, sections: usize) -> Fields {
        let (class, size, segment_size, section_size) = if self.is_64_bit() {
            (2, 64, 56, 64)
        } else {
            (1, 52, 32, 40)
        };
        let (executable, names_section) = (2, 4);
        let header = Fields::new()
            .bytes(b"\x7fELF")
            .bytes(&[class, 1, 1])
            .resize(16);
        let header = header.u16(executable).u16(self.machine as u16).u32(1);
        let header = header
            .append(self.native(&[self.base, size.into(), sections_offset as u64]))
            .u32(0)
            .u16(size);
        header
            .u16(segment_size)
            .u16(segments as u16)
            .u16(section_size)
            .u16(sections as u16)
            .u16(names_section)
    }

    fn segment(
        &self,
        kind: u32,
        flags: u32,
        offset: usize,
        address: u64,
        size: usize,
        align: u64,
    ) -> Fields {
        let place = self.native(&[offset as u64, address, address, size as u64, size as u64]);
        let header = Fields::new().u32(kind);
        let header = if self.is_64_bit() {
            header.u32(flags).append(place)
        } else {
            header.append(place).u32(flags)
        };
        header.append(self.native(&[align]))
    }

    fn section_header(&self, section: &Section) -> Fields {
        let name = SECTION_NAMES.find(section.name).unwrap_or(0);
        let place = self.native(&[
            section.flags,
            section.address,
            section.offset as u64,
            section.size as u64,
        ]);
        let align = if section.kind == 7 {
            4
        } else {
            u64::from(section.kind != 0)
        };
        let header = Fields::new()
            .u32(name as u32)
            .u32(section.kind)
            .append(place)
            .u32(section.link)
            .u32(section.info);
        header.append(self.native(&[align, section.entry_size as u64]))
    }

    fn symbol_table(&self) -> (Fields, Fields) {
        const GLOBAL_FUNCTION: u8 = 0x12;
        let mut table = Fields::new().resize(if self.is_64_bit() { 24 } else { 16 });
        let mut names = Fields::new().u8(0);
        for symbol in &self.symbols {
            let place = self.native(&[symbol.address, symbol.size]);
            let kind = Fields::new().u8(GLOBAL_FUNCTION).u8(0).u16(TEXT_SECTION);
            table = table.u32(names.len() as u32);
            table = if self.is_64_bit() {
                table.append(kind).append(place)
            } else {
                table.append(place).append(kind)
            };
            names = names.text(&symbol.name);
        }
        (table, names)
    }
}
