//! Writes small 64-bit little-endian ELF files, with any symbols that a test asks for.

pub const LOCAL: u8 = 0x00;
pub const GLOBAL: u8 = 0x10;
pub const WEAK: u8 = 0x20;
pub const LABEL: u8 = 0;
pub const FUNCTION: u8 = 2;
pub const TLS: u8 = 6;

pub const ARM: u16 = 40;
pub const X86_64: u16 = 62;
pub const ARM64: u16 = 183;

pub const ET_REL: u16 = 1;
const ET_EXEC: u16 = 2;

const SHT_PROGBITS: u32 = 1;
const SHT_SYMTAB: u32 = 2;
const SHT_STRTAB: u32 = 3;
const SHT_RELA: u32 = 4;
const SHT_NOTE: u32 = 7;
const SHT_NOBITS: u32 = 8;
const SHF_ALLOC_EXECINSTR: u64 = 6;

/// The file offset of the first section.
pub const FIRST: u64 = 0x200;

#[derive(Clone, Default)]
struct Section {
    name: String,
    kind: u32,
    flags: u64,
    address: u64,
    link: u32,
    content: Vec<u8>,
}

#[derive(Clone)]
pub struct Elf {
    pub machine: u16,
    pub kind: u16,
    sections: Vec<Section>,
    symbols: Vec<u8>,
    strings: Vec<u8>,
    last_code: u16,
}

/// Little-endian fields, each with its size in bytes.
pub fn fields(values: &[(u64, usize)]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|(value, size)| value.to_le_bytes().into_iter().take(*size))
        .collect()
}

impl Elf {
    /// A fixed-address program with `.text` at `address`.
    pub fn new(address: u64, code: &[u8]) -> Self {
        let empty = Self {
            machine: X86_64,
            kind: ET_EXEC,
            sections: vec![],
            symbols: vec![0; 24],
            strings: vec![0],
            last_code: 0,
        };
        empty.code(".text", address, code)
    }

    /// Gives the first section another name.
    pub fn first_named(mut self, name: &str) -> Self {
        self.sections[0].name = name.into();
        self
    }

    /// Adds a section of code, with a segment of its own. Later symbols belong to it.
    pub fn code(mut self, name: &str, address: u64, code: &[u8]) -> Self {
        self.sections.push(Section {
            name: name.into(),
            kind: SHT_PROGBITS,
            flags: SHF_ALLOC_EXECINSTR,
            address,
            link: 0,
            content: code.into(),
        });
        Self {
            last_code: self.sections.len() as u16,
            ..self
        }
    }

    pub fn section(mut self, name: &str, kind: u32, content: &[u8]) -> Self {
        self.sections.push(Section {
            name: name.into(),
            kind,
            content: content.into(),
            ..Section::default()
        });
        self
    }

    pub fn build_id(self, id: &[u8]) -> Self {
        self.section(
            ".note.gnu.build-id",
            SHT_NOTE,
            &[
                &fields(&[(4, 4), (id.len() as u64, 4), (3, 4)]),
                &b"GNU\0"[..],
                id,
            ]
            .concat(),
        )
    }

    pub fn symbol(mut self, name: &str, info: u8, value: u64, size: u64) -> Self {
        let name_offset = self.strings.len() as u64;
        let section = self.last_code.into();
        self.symbols.extend(fields(&[
            (name_offset, 4),
            (info.into(), 2),
            (section, 2),
            (value, 8),
            (size, 8),
        ]));
        self.strings.extend(name.bytes().chain([0]));
        self
    }

    pub fn function(self, name: &str, value: u64, size: u64) -> Self {
        self.symbol(name, GLOBAL | FUNCTION, value, size)
    }

    /// Adds `.rela.plt`, with one slot for each name.
    pub fn imports(mut self, names: &[&str]) -> Self {
        let section = std::mem::take(&mut self.last_code);
        let mut relocations = Vec::new();
        for name in names {
            let index = self.symbols.len() as u64 / 24;
            relocations.extend(fields(&[
                (0x9000 + 8 * index, 8),
                (7, 4),
                (index, 4),
                (0, 8),
            ]));
            self = self.function(name, 0, 0);
        }
        Self {
            last_code: section,
            ..self.section(".rela.plt", SHT_RELA, &relocations)
        }
    }

    /// Adds relocations for the first section: place, kind, addend and name. A name that has a
    /// value is defined there.
    pub fn relocations(mut self, entries: &[(u64, u64, i64, &str, Option<u64>)]) -> Self {
        let mut table = Vec::new();
        for &(place, kind, addend, name, value) in entries {
            table.extend(fields(&[
                (place, 8),
                (kind, 4),
                (self.symbols.len() as u64 / 24, 4),
                (addend as u64, 8),
            ]));
            self.last_code = value.is_some().into();
            self = self.function(name, value.unwrap_or(0), 0);
        }
        self.section(".rela.text", SHT_RELA, &table)
    }

    pub fn stripped(self) -> Self {
        Self {
            symbols: Vec::new(),
            ..self
        }
    }

    /// As `objcopy --only-keep-debug` leaves it.
    pub fn debug_only(mut self) -> Self {
        for section in &mut self.sections {
            if section.flags != 0 {
                section.kind = SHT_NOBITS;
            }
        }
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut file = self.clone();
        if !self.symbols.is_empty() {
            let symtab = file.sections.len();
            file = file.section(".symtab", SHT_SYMTAB, &self.symbols).section(
                ".strtab",
                SHT_STRTAB,
                &self.strings,
            );
            file.sections[symtab].link = symtab as u32 + 2;
            for section in &mut file.sections {
                if section.kind == SHT_RELA {
                    section.link = symtab as u32 + 1;
                }
            }
        }
        let names: String = file
            .sections
            .iter()
            .map(|section| format!("{}\0", section.name))
            .collect();
        let sections = file
            .section(
                ".shstrtab",
                SHT_STRTAB,
                format!("\0{names}.shstrtab\0").as_bytes(),
            )
            .sections;

        let mut body = Vec::new();
        let mut segments = Vec::new();
        let mut headers = vec![0; 64];
        let mut name = 1;
        for Section {
            name: section_name,
            kind,
            flags,
            address,
            link,
            content,
        } in &sections
        {
            let offset = FIRST + body.len() as u64;
            let size = content.len() as u64;
            headers.extend(fields(&[
                (name, 4),
                (u64::from(*kind), 4),
                (*flags, 8),
                (*address, 8),
                (offset, 8),
                (size, 8),
            ]));
            headers.extend(fields(&[
                (u64::from(*link), 4),
                (u64::from(*kind == SHT_RELA), 4),
                (1, 8),
                (0, 8),
            ]));
            if *flags != 0 && self.kind != ET_REL {
                segments.extend(fields(&[
                    (1, 4),
                    (5, 4),
                    (offset, 8),
                    (*address, 8),
                    (0, 8),
                    (size, 8),
                    (size, 8),
                    (1, 8),
                ]));
            }
            if *kind != SHT_NOBITS {
                body.extend(content);
            }
            name += section_name.len() as u64 + 1;
        }
        let count = sections.len() as u64;
        let table = FIRST + body.len() as u64;
        let mut head = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
        head.extend(fields(&[
            (self.kind.into(), 2),
            (self.machine.into(), 2),
            (1, 4),
            (0, 8),
            (64, 8),
            (table, 8),
            (0, 4),
        ]));
        head.extend(fields(&[
            (64, 2),
            (56, 2),
            (segments.len() as u64 / 56, 2),
            (64, 2),
            (count + 1, 2),
            (count, 2),
        ]));
        head.extend(segments);
        head.resize(FIRST as usize, 0);
        [head, body, headers].concat()
    }
}
