//! One piece of code, with its names and source lines.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::build_id::BuildId;
use crate::bytes::Bytes;
use crate::compression;
use crate::contents::{Contents, Lazy, lazy};
use crate::dwarf::{Dwarf, Frame, Position, SourceLine};
use crate::elf::{self, Elf, ElfLayout, SourceFiles};
use crate::file::LoadedFile;
use crate::find::{Finder, SourceFile};
use crate::missing::Missing;
use crate::paths::{is_vdso, short_name};
use crate::shared_tables::{Key, Tables};
use crate::symbols::{Symbol, SymbolTable};
use crate::used_file::{Role, UsedFile};

/// A binary, a part of a kernel, or a compiled function. Positions in it are offsets into
/// [`Self::bytes`].
pub struct Image {
    name: String,
    expected_build_id: Option<BuildId>,
    /// What looks for debug files. It is `None` for bytes that never were a file.
    finder: Option<Finder>,
    contents: Lazy<Contents>,
    // These are boxed, because a JIT can have a million images that never need them.
    symbol_file: OnceLock<Option<Box<LoadedFile>>>,
    symbols: OnceLock<Arc<SymbolTable>>,
    dwarf_files: OnceLock<Vec<LoadedFile>>,
    dwarf: OnceLock<Option<Arc<Dwarf>>>,
    source_files: OnceLock<Box<SourceFiles>>,
}

impl Image {
    fn new(
        finder: Option<&Finder>,
        name: &str,
        build_id: Option<BuildId>,
        contents: Lazy<Contents>,
    ) -> Self {
        Self {
            name: name.into(),
            expected_build_id: build_id,
            finder: finder.cloned(),
            contents,
            symbol_file: OnceLock::new(),
            symbols: OnceLock::new(),
            dwarf_files: OnceLock::new(),
            dwarf: OnceLock::new(),
            source_files: OnceLock::new(),
        }
    }

    /// An image that calls `open` when it is first used.
    pub(crate) fn lazy(
        finder: &Finder,
        name: &str,
        build_id: Option<BuildId>,
        open: impl FnOnce() -> Contents + Send + 'static,
    ) -> Self {
        Self::new(Some(finder), name, build_id, lazy(open))
    }

    /// An image whose file is already open.
    pub(crate) fn ready(finder: &Finder, name: &str, contents: Contents) -> Self {
        Self::lazy(finder, name, None, || contents)
    }

    /// Code that a recording carries itself, such as a BPF program. One symbol covers it, unless
    /// `symbol` is empty.
    pub fn from_code(name: &str, code: Vec<u8>, symbol: &str) -> Self {
        let contents = Contents::function(Bytes::new(code), symbol.into(), false);
        Self::new(None, name, None, lazy(|| contents))
    }

    /// A name for `size` bytes of code that the recording does not carry.
    pub fn from_symbol(name: &str, size: u64, symbol: &str) -> Self {
        let contents =
            Contents::new(Err(Missing::anonymous())).with_one_symbol(symbol.into(), size, false);
        Self::new(None, name, None, lazy(|| contents))
    }

    /// The name that perf prints as `dso`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name that perf prints with `dsoff` or `--show-kernel-path`. For a part of a kernel, it
    /// is the path of its file.
    pub fn long_name(&self) -> &str {
        self.contents.long_name.as_deref().unwrap_or(&self.name)
    }

    /// What perf prints as `dsoff`. It is `offset` itself, except where the bytes start at the
    /// code: in a kernel module, or in a JIT's function.
    pub fn file_offset(&self, offset: u64) -> u64 {
        offset.wrapping_add(self.contents.file_offset)
    }

    /// Where the byte at `offset` is in the image's file. A module's sections lie otherwise in the
    /// file than in memory, and its stubs are not in the file at all.
    pub fn offset_in_file(&self, offset: u64) -> Option<u64> {
        let sections = &self.contents.sections;
        if sections.is_empty() {
            return Some(offset);
        }
        let (place, in_file) = sections.iter().find(|(place, _)| place.contains(&offset))?;
        Some(in_file.wrapping_add(offset - place.start))
    }

    /// The id that the recording gave.
    pub fn expected_build_id(&self) -> Option<BuildId> {
        self.expected_build_id
    }

    /// The whole file, or a module's or a function's code. The first call looks for it.
    pub fn bytes(&self) -> Result<&[u8], &Missing> {
        self.contents.code.as_ref().map(|file| &*file.bytes)
    }

    /// The offsets around `offset` at which [`Self::bytes`] are the code that ran. `None` if the
    /// byte at `offset` is not, as in a module's call whose target is not known.
    pub fn known_span(&self, offset: u64) -> Option<Range<u64>> {
        let holes = &self.contents.holes;
        let (before, after) = holes.split_at(holes.partition_point(|hole| hole.start <= offset));
        let start = before.last().map_or(0, |hole| hole.end);
        let end = after.first().map_or(u64::MAX, |hole| hole.start);
        (start <= offset).then_some(start..end)
    }

    /// What the user should be told if a trace leads outside every [`Self::known_span`].
    pub fn why_holes(&self) -> Option<&str> {
        self.contents.why_holes.as_deref()
    }

    /// What the user must be told if this code is walked, because it differs from what ran.
    pub fn caveat(&self) -> Option<&str> {
        self.contents.caveat.as_deref()
    }

    /// What is wrong with a file that is used nevertheless.
    pub fn damage(&self) -> Option<&str> {
        self.contents.damage.as_deref()
    }

    /// The inode that the file had on the traced machine, if its path stood for several files and
    /// the inode told which one this is.
    pub fn traced_inode(&self) -> Option<u64> {
        self.contents.traced_inode
    }

    /// Where the code was found.
    pub fn path(&self) -> Option<&Path> {
        self.code_file()?.path.as_deref()
    }

    /// The id of the file that was found, or else the expected one.
    pub fn build_id(&self) -> Option<BuildId> {
        self.elf()
            .and_then(|elf| elf.build_id)
            .or(self.expected_build_id)
    }

    /// The machine, class and segments, if the code was found in an ELF file.
    pub fn layout(&self) -> Option<&ElfLayout> {
        self.elf().map(|elf| &elf.layout)
    }

    /// The symbol that covers `offset`.
    pub fn symbol(&self, offset: u64) -> Option<Symbol<'_>> {
        self.symbols().find(offset)
    }

    /// All symbols. The first call reads the table, which is empty if the file is missing.
    pub fn symbols(&self) -> &SymbolTable {
        match &self.contents.symbols {
            Some(symbols) => symbols,
            None => self.symbols.get_or_init(|| {
                let read = || self.read_symbols().unwrap_or_default().into();
                match self.shared_tables(self.symbol_file()) {
                    Some(shared) => shared.symbols.get_or_init(read).clone(),
                    None => read(),
                }
            }),
        }
    }

    /// The source line at `offset`. In inlined code, it is that of the innermost function.
    pub fn source_line(&self, offset: u64) -> Option<SourceLine> {
        let lines = &self.contents.lines;
        let after = lines.partition_point(|start| start.offset <= offset);
        if let Some(start) = lines[..after].last() {
            return Some(SourceLine {
                file: start.file.clone(),
                line: start.line,
            });
        }
        self.dwarf()?.line(self.linked_address(offset))
    }

    /// What `perf script -F srcline` prints. That is `file.c:12`; or `??:0` for a function without
    /// lines in a file that has some; or else `libc.so.6[29d90]`.
    pub fn source_line_text(&self, offset: u64, full_path: bool) -> String {
        let line = self
            .source_line(offset)
            .or_else(|| self.source_file_without_line(offset));
        match line {
            Some(line) if full_path => format!("{line:#}"),
            Some(line) => line.to_string(),
            None => {
                let address = self.linked_address(offset);
                format!("{}[{address:x}]", short_name(&self.name))
            }
        }
    }

    /// The functions that the instruction at `offset` belongs to: the innermost inlined one first,
    /// and the real one last. There are none without DWARF.
    pub fn frames(&self, offset: u64) -> Vec<Frame> {
        match self.dwarf() {
            Some(dwarf) => dwarf.frames(self.linked_address(offset), self.demangles()),
            None => Vec::new(),
        }
    }

    /// The line and the inlined calls of the instruction at `offset`.
    pub fn position(&self, offset: u64) -> Position {
        if self.contents.lines.is_empty()
            && let Some(dwarf) = self.dwarf()
        {
            return dwarf.position(self.linked_address(offset), self.demangles());
        }
        Position {
            line: self.source_line(offset).filter(|line| line.line != 0),
            scope: None,
        }
    }

    /// The linked addresses at which the statements of `line` begin, in order. They are those of the
    /// compilation unit that has the instruction at `offset`.
    pub fn statement_starts(&self, offset: u64, line: &SourceLine) -> Vec<u64> {
        let starts = |dwarf: &Dwarf| dwarf.statement_starts(self.linked_address(offset), line);
        self.dwarf().map(starts).unwrap_or_default()
    }

    /// Whether a position has lacked its inlined calls, because those are in a `.dwo` file.
    pub fn has_met_split_dwarf(&self) -> bool {
        let dwarf = self.dwarf.get().and_then(Option::as_deref);
        dwarf.is_some_and(Dwarf::has_met_skeleton)
    }

    /// Whether it has a table of source lines. This looks for a debug file, but reads no table.
    pub fn has_lines(&self) -> bool {
        !self.contents.lines.is_empty() || !self.dwarf_files().is_empty()
    }

    /// Whether such a table has been looked for in vain.
    pub fn was_found_without_lines(&self) -> bool {
        self.dwarf_files.get().is_some() && !self.has_lines()
    }

    /// The source files that its DWARF names.
    pub fn source_names(&self) -> BTreeSet<Arc<str>> {
        self.dwarf().map(Dwarf::files).unwrap_or_default()
    }

    /// Looks for the source file that a [`Position`] names, and reads it.
    pub fn source(&self, name: &str) -> Option<SourceFile> {
        let finder = self.finder.as_ref()?;
        finder.find_source(name, self.build_id()).or_else(|| {
            let mut spellings = self.dwarf()?.spellings(name).into_iter();
            spellings.find_map(|spelled| finder.find_source(&spelled, None))
        })
    }

    /// The files that code, names and source lines come from. This looks for them all, but reads no
    /// tables.
    pub fn files(&self) -> Vec<UsedFile> {
        let mut files = self.contents.used_files.clone();
        if let Some(code) = self.code_file()
            && files.is_empty()
            && (code.path.is_some() || code.elf.is_some())
        {
            let role = if is_vdso(&self.name) {
                Role::Vdso
            } else {
                Role::Binary
            };
            files.push(UsedFile::new(role, code));
        }
        for debug in self.symbol_file().into_iter().chain(self.dwarf_files()) {
            if files.iter().all(|file| file.path != debug.path) {
                files.push(UsedFile::new(Role::Debug, debug));
            }
        }
        files
    }

    fn code_file(&self) -> Option<&LoadedFile> {
        self.contents.code.as_ref().ok()
    }

    fn elf(&self) -> Option<&Elf> {
        self.code_file()?.elf.as_deref()
    }

    fn demangles(&self) -> bool {
        self.finder
            .as_ref()
            .is_some_and(|finder| finder.options.demangle)
    }

    /// The address by which DWARF and `objdump` know the byte at `offset`.
    pub fn linked_address(&self, offset: u64) -> u64 {
        let Some(elf) = self.elf() else {
            return offset;
        };
        if let Some(address) = elf.layout.address_of(offset) {
            return address;
        }
        if !elf.layout.relocatable
            && let Some(text) = elf.section(".text")
        {
            return offset.wrapping_sub(text.offset).wrapping_add(text.address);
        }
        offset
    }

    /// What the symbol table tells of the source, for code that the DWARF does not cover.
    fn source_file_without_line(&self, offset: u64) -> Option<SourceLine> {
        let elf = self.dwarf_files().first()?.elf.as_deref()?;
        let source_files = self
            .source_files
            .get_or_init(|| SourceFiles::new(elf).into());
        let file = source_files.file_at(self.linked_address(offset))?;
        Some(SourceLine {
            file: file.into(),
            line: 0,
        })
    }

    fn find_debug_file(&self, is_useful: impl Fn(&Elf) -> bool) -> Option<LoadedFile> {
        let finder = self.finder.as_ref()?;
        finder.find_debug_file(self.long_name(), self.elf()?, is_useful)
    }

    /// The separate file that the symbols come from.
    fn symbol_file(&self) -> Option<&LoadedFile> {
        let file = self.symbol_file.get_or_init(|| {
            if self.contents.symbols.is_some() {
                return None;
            }
            self.find_debug_file(|elf| elf.symtab().is_some())
                .map(Box::new)
        });
        file.as_deref()
    }

    fn read_symbols(&self) -> Option<SymbolTable> {
        let binary = self.elf()?;
        let debug = self.symbol_file().and_then(|file| file.elf.as_deref());
        let demangle = self.demangles();
        if debug.is_none()
            && binary.symtab().is_none()
            && let Some(mini) = mini_debug_info(binary)
        {
            return Some(elf::symbols::with_mini_debug_info(binary, &mini, demangle));
        }
        Some(elf::symbols::of_program(binary, debug, demangle))
    }

    /// The file with the DWARF, and then the one that it shares with other debug files, if any.
    fn dwarf_files(&self) -> &[LoadedFile] {
        self.dwarf_files.get_or_init(|| {
            let file = if self.elf().is_some_and(has_usable_lines) {
                self.code_file().cloned()
            } else {
                self.find_debug_file(has_usable_lines)
            };
            let Some(file) = file else {
                return Vec::new();
            };
            let shared = self
                .finder
                .as_ref()
                .and_then(|finder| finder.find_shared_debug_file(&file));
            std::iter::once(file).chain(shared).collect()
        })
    }

    fn dwarf(&self) -> Option<&Dwarf> {
        let read = || {
            let mut files = self
                .dwarf_files()
                .iter()
                .filter_map(|file| file.elf.as_deref());
            let own = files.next()?;
            let common = files.next();
            Dwarf::new(own, common).map(Arc::new)
        };
        let dwarf = self
            .dwarf
            .get_or_init(|| match self.shared_tables(self.dwarf_files()) {
                Some(shared) => shared.dwarf.get_or_init(read).clone(),
                None => read(),
            });
        dwarf.as_deref()
    }

    /// What other recordings have read from the same binary and debug files. A module's symbols
    /// depend on how it was loaded.
    fn shared_tables<'a>(
        &'a self,
        debug_files: impl IntoIterator<Item = &'a LoadedFile>,
    ) -> Option<Arc<Tables>> {
        let shared = self.finder.as_ref()?.options.shared_tables.as_ref()?;
        if !self.contents.sections.is_empty() || self.contents.file_offset != 0 {
            return None;
        }
        let files = self.code_file().into_iter().chain(debug_files);
        Some(shared.of(Key {
            build_id: self.elf()?.build_id?,
            sizes: files.map(|file| file.bytes.len()).collect(),
            demangles: self.demangles(),
        }))
    }
}

/// The compressed ELF file with symbols that some distributions put inside a stripped binary.
fn mini_debug_info(binary: &Elf) -> Option<Elf> {
    let compressed = binary.decompressed_section(".gnu_debugdata")?;
    Elf::parse(&Bytes::new(compression::xz(&compressed)?))
}

/// The DWARF of an object file needs its relocations, without which it would give wrong lines.
fn has_usable_lines(elf: &Elf) -> bool {
    let has_table = elf.section(".debug_line").is_some() || elf.section(".zdebug_line").is_some();
    has_table && !elf.layout.relocatable
}

impl std::fmt::Debug for Image {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Image").field(&self.name).finish()
    }
}
