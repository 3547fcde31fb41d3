//! Reads the headers and tables of an ELF file.

use object::Endianness;
use object::elf::{self, CompressionHeader32, CompressionHeader64, FileHeader32, FileHeader64};
use object::read::elf::{
    CompressionHeader, FileHeader, NoteIterator, ProgramHeader, Rel, Rela, SectionHeader, Sym,
};
use ptframe_isa::Machine;

use super::layout::{ElfLayout, Segment};
use crate::build_id::BuildId;
use crate::bytes::Bytes;
use crate::compression;
use crate::text::c_string;

type Header32 = FileHeader32<Endianness>;
type Header64 = FileHeader64<Endianness>;

/// Real files have a dozen loadable segments, and kcore some hundreds.
const MAX_SEGMENTS: usize = 4096;
/// How many note sections and segments are searched for the build id.
const MAX_NOTE_TABLES: usize = 64;
/// Longer names are cut, which bounds the work of looking a section up by name.
const MAX_SECTION_NAME_LENGTH: usize = 256;

/// An ELF file whose headers have been read.
pub(crate) struct Elf {
    pub bytes: Bytes,
    pub layout: ElfLayout,
    pub sections: Vec<Section>,
    pub build_id: Option<BuildId>,
    pub endian: Endianness,
    /// The size that the file must have to hold all that its headers describe.
    pub described_size: u64,
    section_names: Bytes,
}

/// A section header.
pub(crate) struct Section {
    /// An offset into the names of the sections.
    name: u32,
    pub kind: elf::SectionType,
    pub flags: u64,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub alignment: u64,
    pub entry_size: u64,
}

impl Section {
    pub fn is_loaded(&self) -> bool {
        self.flags & elf::SHF_ALLOC.0 != 0
    }

    pub fn is_code(&self) -> bool {
        self.is_loaded() && self.flags & elf::SHF_EXECINSTR.0 != 0
    }
}

/// An entry of a symbol table.
pub(crate) struct RawSymbol {
    /// An offset into the table's strings.
    pub name: u32,
    pub value: u64,
    pub size: u64,
    pub kind: elf::SymbolType,
    pub binding: elf::SymbolBind,
    pub hidden: bool,
    /// The index of the symbol's section. It is `None` for undefined and absolute symbols.
    pub section: Option<usize>,
}

/// An entry of a relocation table.
pub(crate) struct Relocation {
    /// The place to change. In a relocatable file, it is an offset into a section.
    pub address: u64,
    /// An index into the linked symbol table.
    pub symbol: usize,
    /// The type, whose meaning depends on the machine.
    pub kind: u32,
    pub addend: u64,
}

/// What `.gnu_debuglink` says about the separate debug file.
pub(crate) struct DebugLink {
    pub name: String,
    /// The CRC-32 of the whole debug file.
    pub checksum: u32,
}

impl Elf {
    /// Returns `None` unless the file has an ELF header. Tables that are damaged or cut off count
    /// as empty.
    pub fn parse(bytes: &Bytes) -> Option<Self> {
        Self::parse_as::<Header64>(bytes).or_else(|| Self::parse_as::<Header32>(bytes))
    }

    fn parse_as<H: FileHeader<Endian = Endianness>>(bytes: &Bytes) -> Option<Self> {
        let data: &[u8] = bytes;
        let header = H::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let programs = header.program_headers(endian, data).unwrap_or_default();
        let headers = header.section_headers(endian, data).unwrap_or_default();
        let loads = programs
            .iter()
            .filter(|program| program.p_type(endian) == elf::PT_LOAD)
            .take(MAX_SEGMENTS);
        let segments = loads.map(|program| Segment {
            address: program.p_vaddr(endian).into(),
            offset: program.p_offset(endian).into(),
            file_size: program.p_filesz(endian).into(),
            memory_size: program.p_memsz(endian).into(),
            alignment: program.p_align(endian).into(),
            executable: program.p_flags(endian).0 & elf::PF_X.0 != 0,
        });
        let sections: Vec<Section> = headers
            .iter()
            .map(|section| Section {
                name: section.sh_name(endian),
                kind: section.sh_type(endian),
                flags: section.sh_flags(endian).0,
                address: section.sh_addr(endian).into(),
                offset: section.sh_offset(endian).into(),
                size: section.sh_size(endian).into(),
                link: section.sh_link(endian),
                info: section.sh_info(endian),
                alignment: section.sh_addralign(endian).into(),
                entry_size: section.sh_entsize(endian).into(),
            })
            .collect();
        let segments: Vec<Segment> = segments.collect();
        let described_size = described_size(header, endian, &segments, &sections);
        let names = header
            .shstrndx(endian, data)
            .ok()
            .and_then(|index| sections.get(index as usize));
        let section_notes = headers
            .iter()
            .filter_map(|section| section.notes(endian, data).ok()?);
        let segment_notes = programs
            .iter()
            .filter_map(|program| program.notes(endian, data).ok()?);
        let build_id = section_notes
            .chain(segment_notes)
            .take(MAX_NOTE_TABLES)
            .find_map(|notes| build_id_in(notes, endian));
        Some(Self {
            bytes: bytes.clone(),
            layout: ElfLayout {
                machine: Machine::from_elf(header.e_machine(endian).0),
                is_64_bit: header.is_type_64(),
                relocatable: header.e_type(endian) == elf::ET_REL,
                position_independent: header.e_type(endian) == elf::ET_DYN,
                segments,
            },
            described_size,
            build_id,
            section_names: names
                .and_then(|names| bytes.slice(names.offset, names.size))
                .unwrap_or_default(),
            sections,
            endian,
        })
    }

    pub fn name_of(&self, section: &Section) -> &[u8] {
        let rest = self
            .section_names
            .get(section.name as usize..)
            .unwrap_or_default();
        c_string(&rest[..rest.len().min(MAX_SECTION_NAME_LENGTH)], 0)
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections
            .iter()
            .find(|section| self.name_of(section) == name.as_bytes())
    }

    pub fn symtab(&self) -> Option<&Section> {
        self.section(".symtab")
            .filter(|section| section.kind == elf::SHT_SYMTAB)
    }

    pub fn dynsym(&self) -> Option<&Section> {
        self.section(".dynsym")
            .filter(|section| section.kind == elf::SHT_DYNSYM)
    }

    /// Whether this is a separate debug file, which keeps the headers of the code, but not the
    /// code.
    pub fn is_debug_only(&self) -> bool {
        let mut code = self
            .sections
            .iter()
            .filter(|section| section.is_code())
            .peekable();
        code.peek().is_some() && code.all(|section| section.kind == elf::SHT_NOBITS)
    }

    /// The section that `sh_link` names: the strings of a symbol table, or the symbols of a
    /// relocation table.
    pub fn linked(&self, section: &Section) -> Option<&Section> {
        if section.link == 0 {
            return None;
        }
        self.sections.get(section.link as usize)
    }

    /// The bytes of a section. They are empty if the file does not hold them.
    pub fn content(&self, section: &Section) -> Bytes {
        if section.kind == elf::SHT_NOBITS {
            return Bytes::default();
        }
        self.bytes
            .slice(section.offset, section.size)
            .unwrap_or_default()
    }

    /// The string table with the names of a symbol table.
    pub fn strings_of(&self, table: &Section) -> Bytes {
        self.linked(table)
            .map(|strings| self.content(strings))
            .unwrap_or_default()
    }

    /// The named section's bytes, decompressed if need be.
    pub fn decompressed_section(&self, name: &str) -> Option<Bytes> {
        let Some(section) = self.section(name) else {
            return self.zdebug_section(name);
        };
        let content = self.content(section);
        if section.flags & elf::SHF_COMPRESSED.0 == 0 {
            return Some(content);
        }
        // The type is the first field in either class.
        let (header, _) = object::from_bytes::<CompressionHeader32<Endianness>>(&content).ok()?;
        let header_size = if self.layout.is_64_bit {
            size_of::<CompressionHeader64<Endianness>>()
        } else {
            size_of::<CompressionHeader32<Endianness>>()
        };
        let compressed = content.get(header_size..)?;
        match header.ch_type(self.endian) {
            elf::ELFCOMPRESS_ZLIB => compression::zlib(compressed).map(Bytes::new),
            elf::ELFCOMPRESS_ZSTD => compression::zstd(compressed).map(Bytes::new),
            _ => None,
        }
    }

    /// Reads the older form of a compressed section: `.debug_x` is called `.zdebug_x`, and starts
    /// with "ZLIB" and an 8-byte size.
    fn zdebug_section(&self, name: &str) -> Option<Bytes> {
        let name = format!(".z{}", name.strip_prefix('.')?);
        let content = self.content(self.section(&name)?);
        let (_size, compressed) = content.strip_prefix(b"ZLIB")?.split_first_chunk::<8>()?;
        compression::zlib(compressed).map(Bytes::new)
    }

    pub fn debug_link(&self) -> Option<DebugLink> {
        let content = self.content(self.section(".gnu_debuglink")?);
        Some(DebugLink {
            name: String::from_utf8_lossy(c_string(&content, 0)).into_owned(),
            checksum: object::Endian::read_u32(self.endian, *content.last_chunk()?),
        })
    }

    pub fn symbols<'a>(&'a self, table: &'a Section) -> impl Iterator<Item = RawSymbol> + 'a {
        (0..).map_while(|index| self.symbol(table, index))
    }

    pub fn symbol(&self, table: &Section, index: usize) -> Option<RawSymbol> {
        if self.layout.is_64_bit {
            self.symbol_as::<Header64>(table, index)
        } else {
            self.symbol_as::<Header32>(table, index)
        }
    }

    fn symbol_as<H: FileHeader<Endian = Endianness>>(
        &self,
        table: &Section,
        index: usize,
    ) -> Option<RawSymbol> {
        let symbol: &H::Sym = self.entries(table).get(index)?;
        let section = symbol.st_shndx(self.endian).0;
        let has_section = (1..elf::SHN_LORESERVE).contains(&section);
        Some(RawSymbol {
            name: symbol.st_name(self.endian),
            value: symbol.st_value(self.endian).into(),
            size: symbol.st_size(self.endian).into(),
            kind: symbol.st_type(),
            binding: symbol.st_bind(),
            hidden: matches!(symbol.st_visibility(), elf::STV_HIDDEN | elf::STV_INTERNAL),
            section: has_section.then_some(usize::from(section)),
        })
    }

    pub fn relocations(&self, table: &Section) -> Vec<Relocation> {
        if self.layout.is_64_bit {
            self.relocations_as::<Header64>(table)
        } else {
            self.relocations_as::<Header32>(table)
        }
    }

    fn relocations_as<H: FileHeader<Endian = Endianness>>(
        &self,
        table: &Section,
    ) -> Vec<Relocation> {
        let endian = self.endian;
        match table.kind {
            elf::SHT_RELA => self
                .entries::<H::Rela>(table)
                .iter()
                .map(|entry| Relocation {
                    address: entry.r_offset(endian).into(),
                    symbol: entry.r_sym(endian, false) as usize,
                    kind: entry.r_type(endian, false).0,
                    addend: Into::<i64>::into(entry.r_addend(endian)) as u64,
                })
                .collect(),
            elf::SHT_REL => self
                .entries::<H::Rel>(table)
                .iter()
                .map(|entry| Relocation {
                    address: entry.r_offset(endian).into(),
                    symbol: entry.r_sym(endian) as usize,
                    kind: entry.r_type(endian).0,
                    addend: 0,
                })
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The entries of a table. There are none if the file does not hold them all.
    fn entries<T: object::Pod>(&self, table: &Section) -> &[T] {
        let count = (table.size / size_of::<T>() as u64) as usize;
        let data = self.bytes.get(table.offset as usize..).unwrap_or_default();
        object::slice_from_bytes(data, count).map_or(&[], |(entries, _)| entries)
    }
}

/// The end of the last table, section or segment. Segments count only in a file without sections,
/// because a separate debug file may keep those of its binary.
fn described_size<H: FileHeader>(
    header: &H,
    endian: H::Endian,
    segments: &[Segment],
    sections: &[Section],
) -> u64 {
    let table_end = |offset: u64, count: u16, entry_size: u16| match count {
        0 => 0,
        _ => offset.saturating_add(u64::from(count) * u64::from(entry_size)),
    };
    let mut size = u64::max(
        table_end(
            header.e_phoff(endian).into(),
            header.e_phnum(endian),
            header.e_phentsize(endian),
        ),
        table_end(
            header.e_shoff(endian).into(),
            header.e_shnum(endian),
            header.e_shentsize(endian),
        ),
    );
    for section in sections {
        if section.kind != elf::SHT_NOBITS && section.kind != elf::SHT_NULL {
            size = size.max(section.offset.saturating_add(section.size));
        }
    }
    if sections.is_empty() {
        for segment in segments {
            size = size.max(segment.offset.saturating_add(segment.file_size));
        }
    }
    size
}

/// The build id in bare notes of this machine's byte order, as the running kernel gives them.
pub(crate) fn build_id_in_native_notes(notes: &[u8]) -> Option<BuildId> {
    let endian = Endianness::default();
    let alignment = 4;
    let notes = NoteIterator::<Header64>::new(endian, alignment, notes).ok()?;
    build_id_in(notes, endian)
}

fn build_id_in<H: FileHeader>(
    mut notes: NoteIterator<'_, H>,
    endian: H::Endian,
) -> Option<BuildId> {
    loop {
        let note = notes.next().ok()??;
        if note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID {
            return BuildId::new(note.desc());
        }
    }
}
