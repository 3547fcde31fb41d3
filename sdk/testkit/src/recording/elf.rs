//! A minimal ELF writer, so that tests need no cross tools.

use super::{Fields, Mapping};
use std::path::Path;
use std::{fs, io};

const PAGE: u64 = 0x1000;
/// The position of the build id's note, after the file header and the program headers.
const NOTE_OFFSET: usize = 0x100;
const NOTE_ALIGN: usize = 4;
const SECTION_NAMES: &str = "\0.text\0.symtab\0.strtab\0.shstrtab\0.note.gnu.build-id\0";

// The indexes of the sections that others refer to.
const TEXT_SECTION: u16 = 1;
const SYMBOL_NAMES_SECTION: u32 = 3;
const SECTION_NAMES_SECTION: u16 = 4;

// These are named as in `elf.h`.
const EI_NIDENT: usize = 16;
const ELFDATA2LSB: u8 = 1;
const EV_CURRENT: u8 = 1;
const ET_EXEC: u16 = 2;
const EM_RISCV: u16 = 243;
const PT_LOAD: u32 = 1;
const PT_NOTE: u32 = 4;
const PF_X: u32 = 1;
const PF_R: u32 = 4;
const SHT_NULL: u32 = 0;
const SHT_PROGBITS: u32 = 1;
const SHT_SYMTAB: u32 = 2;
const SHT_STRTAB: u32 = 3;
const SHT_NOTE: u32 = 7;
const SHF_ALLOC: u64 = 2;
const SHF_EXECINSTR: u64 = 4;
const NT_GNU_BUILD_ID: u32 = 3;

/// What differs between 32-bit and 64-bit files: `EI_CLASS`, and the sizes of structures in bytes.
struct Class {
    id: u8,
    file_header: u16,
    program_header: u16,
    section_header: u16,
    symbol: usize,
}

const CLASS_32: Class = Class {
    id: 1,
    file_header: 52,
    program_header: 32,
    section_header: 40,
    symbol: 16,
};
const CLASS_64: Class = Class {
    id: 2,
    file_header: 64,
    program_header: 56,
    section_header: 64,
    symbol: 24,
};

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
    /// The header's `e_machine`.
    machine: u16,
    is_64_bit: bool,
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

/// The fields of a section header.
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
    /// Makes a program whose code starts at the address `base`.
    pub fn program(machine: Machine, base: u64, code: &[u8]) -> Elf {
        Elf {
            machine: machine as u16,
            is_64_bit: matches!(machine, Machine::X86_64 | Machine::Aarch64),
            base,
            code: code.into(),
            symbols: Vec::new(),
            build_id: None,
        }
    }

    /// Makes a program for RV64.
    pub fn riscv64(base: u64, code: &[u8]) -> Elf {
        Elf {
            machine: EM_RISCV,
            ..Elf::program(Machine::Aarch64, base, code)
        }
    }

    /// Makes a program for RV32.
    pub fn riscv32(base: u64, code: &[u8]) -> Elf {
        Elf {
            is_64_bit: false,
            ..Elf::riscv64(base, code)
        }
    }

    /// Makes a kernel image: a program with the symbols `_text`, `_stext` and `_etext`.
    pub fn vmlinux(machine: Machine, base: u64, code: &[u8]) -> Elf {
        let end = base + code.len() as u64;
        Elf::program(machine, base, code)
            .symbol("_text", base, 0)
            .symbol("_stext", base, 0)
            .symbol("_etext", end, 0)
    }

    /// Adds the symbol of a function, with its size in bytes.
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

    /// Returns the user-space mapping that puts the code at its base address. `path` is the name
    /// that the recording gives the file.
    pub fn mapping(&self, path: &str) -> Mapping {
        let offset_in_page = self.base % PAGE;
        let start = self.base - offset_in_page;
        let length = (offset_in_page + self.code.len() as u64).next_multiple_of(PAGE);
        Mapping::user(path, start, length, PAGE)
    }

    /// Returns the offset of the code in the file.
    pub fn code_offset(&self) -> u64 {
        PAGE + self.base % PAGE
    }

    /// Writes the file, and makes the folders above it.
    pub fn write(&self, path: impl AsRef<Path>) -> io::Result<()> {
        if let Some(folder) = path.as_ref().parent() {
            fs::create_dir_all(folder)?;
        }
        fs::write(path, self.to_bytes())
    }

    /// Returns the file's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let note = self.build_id_note();
        let note_size = note.len();
        let code_offset = self.code_offset() as usize;
        // The headers at the start are filled in last, when all the offsets are known.
        let mut file = Fields::new()
            .resize(NOTE_OFFSET)
            .append(note)
            .resize(code_offset)
            .bytes(&self.code)
            .align(8);

        let text = Section {
            name: ".text",
            kind: SHT_PROGBITS,
            flags: SHF_ALLOC | SHF_EXECINSTR,
            address: self.base,
            offset: code_offset,
            size: self.code.len(),
            ..Section::default()
        };
        let mut segments = vec![self.program_header(PT_LOAD, PF_R | PF_X, &text, PAGE)];
        let mut sections = vec![Section::default(), text];
        for (section, contents) in self.tables() {
            sections.push(Section {
                offset: file.len(),
                size: contents.len(),
                ..section
            });
            file = file.append(contents).align(8);
        }
        if note_size > 0 {
            let note = Section {
                name: ".note.gnu.build-id",
                kind: SHT_NOTE,
                offset: NOTE_OFFSET,
                size: note_size,
                ..Section::default()
            };
            segments.push(self.program_header(PT_NOTE, PF_R, &note, NOTE_ALIGN as u64));
            sections.push(note);
        }

        let mut headers = self.file_header(segments.len(), file.len(), sections.len());
        for segment in segments {
            headers = headers.append(segment);
        }
        for section in &sections {
            file = file.append(self.section_header(section));
        }
        let mut bytes = file.to_bytes(false).to_vec();
        bytes[..headers.len()].copy_from_slice(headers.to_bytes(false));
        bytes
    }

    fn class(&self) -> Class {
        if self.is_64_bit { CLASS_64 } else { CLASS_32 }
    }

    /// Returns fields that are each as wide as an address.
    fn address_sized(&self, values: &[u64]) -> Fields {
        let mut fields = Fields::new();
        for &value in values {
            fields = if self.is_64_bit {
                fields.u64(value)
            } else {
                fields.u32(value as u32)
            };
        }
        fields
    }

    /// Returns the note that holds the build id, or no bytes if there is none.
    fn build_id_note(&self) -> Fields {
        let Some(id) = &self.build_id else {
            return Fields::new();
        };
        let owner = Fields::new().text("GNU");
        Fields::new()
            .u32(owner.len() as u32)
            .u32(id.len() as u32)
            .u32(NT_GNU_BUILD_ID)
            .append(owner)
            .bytes(id)
            .align(NOTE_ALIGN)
    }

    /// Returns the symbol table and the two string tables: each header, still without its offset
    /// and size, and the contents.
    fn tables(&self) -> [(Section, Fields); 3] {
        let (symbols, symbol_names) = self.symbol_table();
        let first_global_symbol = 1;
        let symtab = Section {
            name: ".symtab",
            kind: SHT_SYMTAB,
            link: SYMBOL_NAMES_SECTION,
            info: first_global_symbol,
            entry_size: self.class().symbol,
            ..Section::default()
        };
        let string_table = |name| Section {
            name,
            kind: SHT_STRTAB,
            ..Section::default()
        };
        [
            (symtab, symbols),
            (string_table(".strtab"), symbol_names),
            (string_table(".shstrtab"), Fields::new().text(SECTION_NAMES)),
        ]
    }

    fn file_header(&self, segments: usize, sections_offset: usize, sections: usize) -> Fields {
        let class = self.class();
        let entry_point = self.base;
        let segments_offset = class.file_header.into();
        let flags = 0;
        Fields::new()
            .bytes(b"\x7fELF")
            .bytes(&[class.id, ELFDATA2LSB, EV_CURRENT])
            .resize(EI_NIDENT)
            .u16(ET_EXEC)
            .u16(self.machine)
            .u32(EV_CURRENT.into())
            .append(self.address_sized(&[entry_point, segments_offset, sections_offset as u64]))
            .u32(flags)
            .u16(class.file_header)
            .u16(class.program_header)
            .u16(segments as u16)
            .u16(class.section_header)
            .u16(sections as u16)
            .u16(SECTION_NAMES_SECTION)
    }

    /// Returns the header of a segment that holds just one section.
    fn program_header(&self, kind: u32, flags: u32, section: &Section, align: u64) -> Fields {
        let address = section.address;
        let size = section.size as u64;
        // The offset, the virtual and physical addresses, and the sizes in the file and in memory.
        let place = self.address_sized(&[section.offset as u64, address, address, size, size]);
        let header = Fields::new().u32(kind);
        let header = if self.is_64_bit {
            header.u32(flags).append(place)
        } else {
            header.append(place).u32(flags)
        };
        header.append(self.address_sized(&[align]))
    }

    fn section_header(&self, section: &Section) -> Fields {
        let name = SECTION_NAMES.find(section.name).unwrap_or(0);
        let place = self.address_sized(&[
            section.flags,
            section.address,
            section.offset as u64,
            section.size as u64,
        ]);
        let align = match section.kind {
            SHT_NULL => 0,
            SHT_NOTE => NOTE_ALIGN as u64,
            _ => 1,
        };
        let header = Fields::new()
            .u32(name as u32)
            .u32(section.kind)
            .append(place)
            .u32(section.link)
            .u32(section.info);
        header.append(self.address_sized(&[align, section.entry_size as u64]))
    }

    /// Returns the symbol table, and the string table of its names.
    fn symbol_table(&self) -> (Fields, Fields) {
        const GLOBAL_FUNCTION: u8 = 0x12;
        // The first symbol and the first name are empty.
        let mut table = Fields::new().resize(self.class().symbol);
        let mut names = Fields::new().u8(0);
        for symbol in &self.symbols {
            let place = self.address_sized(&[symbol.address, symbol.size]);
            let kind = Fields::new().u8(GLOBAL_FUNCTION).u8(0).u16(TEXT_SECTION);
            table = table.u32(names.len() as u32);
            table = if self.is_64_bit {
                table.append(kind).append(place)
            } else {
                table.append(place).append(kind)
            };
            names = names.text(&symbol.name);
        }
        (table, names)
    }
}
