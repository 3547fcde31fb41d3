//! ELF files of either class and byte order, reduced to what code and names need.

mod layout;
mod plt;
mod source_files;
pub(crate) mod symbols;

use object::Endianness;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{
    CompressionHeader, FileHeader, NoteIterator, ProgramHeader, Rel, Rela, SectionHeader, Sym,
};

pub use layout::{ElfLayout, Machine, Segment};
pub(crate) use source_files::SourceFiles;

use crate::bytes::Bytes;
use crate::text::c_string;
use crate::{BuildId, compression};

type Header32 = FileHeader32<Endianness>;
type Header64 = FileHeader64<Endianness>;

/// Real files have a dozen loadable segments, and kcore some hundreds.
const SEGMENT_LIMIT: usize = 4096;

pub(crate) struct Elf {
    pub bytes: Bytes,
    pub layout: ElfLayout,
    pub sections: Vec<Section>,
    pub build_id: Option<BuildId>,
    pub endian: Endianness,
    section_names: Bytes,
}

pub(crate) struct Section {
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

pub(crate) struct RawSymbol {
    /// An offset into the table's strings.
    pub name: u32,
    pub value: u64,
    pub size: u64,
    pub kind: elf::SymbolType,
    pub binding: elf::SymbolBind,
    pub hidden: bool,
    /// `None` for undefined and absolute symbols.
    pub section: Option<usize>,
}

pub(crate) struct Relocation {
    pub address: u64,
    pub symbol: usize,
    pub kind: elf::RelocationType,
    pub addend: u64,
}

impl Elf {
    /// `None` unless the file has an ELF header. Tables that are damaged or cut off count as empty.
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
            .take(SEGMENT_LIMIT);
        let segments = loads.map(|program| Segment {
            address: program.p_vaddr(endian).into(),
            offset: program.p_offset(endian).into(),
            file_size: program.p_filesz(endian).into(),
            memory_size: program.p_memsz(endian).into(),
            alignment: program.p_align(endian).into(),
            executable: program.p_flags(endian).0 & elf::PF_X.0 != 0,
        });
        let sections: Vec<Section> = (headers.iter())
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
        Some(Self {
            bytes: bytes.clone(),
            layout: ElfLayout {
                machine: Machine::from_elf(header.e_machine(endian)),
                is_64_bit: header.is_type_64(),
                relocatable: header.e_type(endian) == elf::ET_REL,
                segments: segments.collect(),
            },
            build_id: section_notes
                .chain(segment_notes)
                .take(64)
                .find_map(|notes| build_id_in(notes, endian)),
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
        c_string(&rest[..rest.len().min(256)], 0)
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

    /// A separate debug file keeps the headers of the code, but not the code.
    pub fn is_debug_only(&self) -> bool {
        let mut code = self
            .sections
            .iter()
            .filter(|section| section.is_code())
            .peekable();
        code.peek().is_some() && code.all(|section| section.kind == elf::SHT_NOBITS)
    }

    pub fn linked(&self, section: &Section) -> Option<&Section> {
        self.sections
            .get(section.link as usize)
            .filter(|_| section.link != 0)
    }

    /// Empty if the section has no bytes in the file.
    pub fn content(&self, section: &Section) -> Bytes {
        self.bytes
            .slice(section.offset, section.size)
            .filter(|_| section.kind != elf::SHT_NOBITS)
            .unwrap_or_default()
    }

    pub fn strings_of(&self, table: &Section) -> Bytes {
        self.linked(table)
            .map(|strings| self.content(strings))
            .unwrap_or_default()
    }

    /// The named section's bytes, decompressed if need be.
    pub fn unpacked(&self, name: &str) -> Option<Bytes> {
        let Some(section) = self.section(name) else {
            // The older convention: `.zdebug_*`, with "ZLIB" and an 8-byte size in front.
            let packed = self.content(self.section(&format!(".z{}", name.strip_prefix('.')?))?);
            return compression::zlib(packed.strip_prefix(b"ZLIB")?.get(8..)?).map(Bytes::new);
        };
        let content = self.content(section);
        if section.flags & elf::SHF_COMPRESSED.0 == 0 {
            return Some(content);
        }
        let (header, _) =
            object::from_bytes::<elf::CompressionHeader32<Endianness>>(&content).ok()?;
        let packed = content.get(if self.layout.is_64_bit { 24 } else { 12 }..)?;
        match header.ch_type(self.endian) {
            elf::ELFCOMPRESS_ZLIB => compression::zlib(packed).map(Bytes::new),
            elf::ELFCOMPRESS_ZSTD => compression::zstd(packed).map(Bytes::new),
            _ => None,
        }
    }

    /// The name and checksum of the separate debug file.
    pub fn debug_link(&self) -> Option<(String, u32)> {
        let content = self.content(self.section(".gnu_debuglink")?);
        let checksum = object::Endian::read_u32(self.endian, *content.last_chunk()?);
        Some((
            String::from_utf8_lossy(c_string(&content, 0)).into_owned(),
            checksum,
        ))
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
        Some(RawSymbol {
            name: symbol.st_name(self.endian),
            value: symbol.st_value(self.endian).into(),
            size: symbol.st_size(self.endian).into(),
            kind: symbol.st_type(),
            binding: symbol.st_bind(),
            hidden: matches!(symbol.st_visibility(), elf::STV_HIDDEN | elf::STV_INTERNAL),
            section: (1..0xff00)
                .contains(&section)
                .then_some(usize::from(section)),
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
            elf::SHT_RELA => (self.entries::<H::Rela>(table).iter())
                .map(|entry| Relocation {
                    address: entry.r_offset(endian).into(),
                    symbol: entry.r_sym(endian, false) as usize,
                    kind: entry.r_type(endian, false),
                    addend: Into::<i64>::into(entry.r_addend(endian)) as u64,
                })
                .collect(),
            elf::SHT_REL => (self.entries::<H::Rel>(table).iter())
                .map(|entry| Relocation {
                    address: entry.r_offset(endian).into(),
                    symbol: entry.r_sym(endian) as usize,
                    kind: entry.r_type(endian),
                    addend: 0,
                })
                .collect(),
            _ => Vec::new(),
        }
    }

    fn entries<T: object::Pod>(&self, table: &Section) -> &[T] {
        let count = (table.size / size_of::<T>() as u64) as usize;
        let data = self.bytes.get(table.offset as usize..).unwrap_or_default();
        object::slice_from_bytes(data, count).map_or(&[], |(entries, _)| entries)
    }
}

/// For the bare notes of the running kernel.
pub(crate) fn build_id_in_native_notes(notes: &[u8]) -> Option<BuildId> {
    let endian = Endianness::default();
    build_id_in(
        NoteIterator::<Header64>::new(endian, 4, notes).ok()?,
        endian,
    )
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
