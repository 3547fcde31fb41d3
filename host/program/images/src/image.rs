//! One piece of code, with its names and source lines.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use crate::bytes::Bytes;
use crate::dwarf::Dwarf;
use crate::elf::{self, Elf, SourceFiles};
use crate::find::File;
use crate::kernel::short_name;
use crate::symbols::{Builder, Candidate};
use crate::{
    BuildId, ElfLayout, Finder, Frame, Missing, SourceLine, Symbol, SymbolTable, compression,
};

type Lazy<T> = LazyLock<T, Box<dyn FnOnce() -> T + Send>>;

/// A binary, a part of a kernel, or a compiled function. Positions in it are offsets into [`Self::bytes`].
pub struct Image {
    name: String,
    expected_build_id: Option<BuildId>,
    /// `None` for bytes that never were a file.
    finder: Option<Finder>,
    contents: Lazy<Contents>,
    symbol_file: OnceLock<Option<File>>,
    symbols: OnceLock<SymbolTable>,
    line_files: OnceLock<Vec<File>>,
    dwarf: OnceLock<Option<Dwarf>>,
    origins: OnceLock<SourceFiles>,
}

/// What opening an image finds out.
pub(crate) struct Contents {
    pub code: Result<File, Missing>,
    /// Replaces the code file's own symbols.
    pub symbols: Option<Lazy<SymbolTable>>,
    /// Replaces DWARF: the offset at which each line starts, in rising order, with its file and number.
    pub lines: Vec<(u64, Arc<str>, u32)>,
    /// The files that were read, unless that is just the code's own.
    pub sources: Vec<UsedFile>,
    pub long_name: Option<String>,
    /// Where the bytes start in their file.
    pub position: u64,
}

impl Contents {
    pub fn of(code: Result<File, Missing>) -> Self {
        Self {
            code,
            symbols: None,
            lines: Vec::new(),
            sources: Vec::new(),
            long_name: None,
            position: 0,
        }
    }

    pub fn with_symbols(self, read: impl FnOnce() -> SymbolTable + Send + 'static) -> Self {
        Self {
            symbols: Some(LazyLock::new(Box::new(read))),
            ..self
        }
    }

    /// Code that is all one function.
    pub fn function(code: Bytes, name: String, demangle: bool) -> Self {
        let size = code.len() as u64;
        Self::of(Ok(File {
            path: None,
            bytes: code,
            elf: None,
        }))
        .with_symbols(move || one_symbol(&name, size, demangle))
    }
}

fn one_symbol(name: &str, size: u64, demangle: bool) -> SymbolTable {
    let mut builder = Builder::new(demangle);
    if !name.is_empty() {
        let name = builder.own_name(name.as_bytes());
        builder.add(Candidate::new(0, size, name));
    }
    builder.finish()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Binary,
    Vdso,
    Debug,
    PerfMap,
    Jitdump,
    Vmlinux,
    Kallsyms,
    Modules,
    Kcore,
}

/// A file that would be needed to get the same result on another machine.
#[derive(Clone, Debug)]
pub struct UsedFile {
    pub role: Role,
    /// `None` for this process's vdso and for embedded files.
    pub path: Option<PathBuf>,
    pub build_id: Option<BuildId>,
    bytes: Bytes,
}

impl UsedFile {
    pub(crate) fn new(role: Role, file: &File) -> Self {
        Self {
            role,
            path: file.path.clone(),
            build_id: file.build_id(),
            bytes: file.bytes.clone(),
        }
    }

    /// The content, decompressed.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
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
            line_files: OnceLock::new(),
            dwarf: OnceLock::new(),
            origins: OnceLock::new(),
        }
    }

    pub(crate) fn lazy(
        finder: &Finder,
        name: &str,
        build_id: Option<BuildId>,
        open: impl FnOnce() -> Contents + Send + 'static,
    ) -> Self {
        Self::new(Some(finder), name, build_id, LazyLock::new(Box::new(open)))
    }

    pub(crate) fn ready(finder: &Finder, name: &str, contents: Contents) -> Self {
        Self::lazy(finder, name, None, || contents)
    }

    /// Code that a recording carries itself, such as a BPF program. One symbol covers it, unless `symbol` is empty.
    pub fn from_code(name: &str, code: Vec<u8>, symbol: &str) -> Self {
        let contents = Contents::function(Bytes::new(code), symbol.into(), false);
        Self::new(None, name, None, LazyLock::new(Box::new(|| contents)))
    }

    /// A name for `size` bytes of code that the recording does not carry.
    pub fn from_symbol(name: &str, size: u64, symbol: &str) -> Self {
        let symbol = symbol.to_owned();
        let contents = Contents::of(Err(Missing {
            reason: crate::Reason::Anonymous,
            tried: Vec::new(),
        }))
        .with_symbols(move || one_symbol(&symbol, size, false));
        Self::new(None, name, None, LazyLock::new(Box::new(|| contents)))
    }

    /// The name that perf prints as `dso`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name that perf prints with `dsoff` or `--show-kernel-path`: for a part of a kernel, its file.
    pub fn long_name(&self) -> &str {
        self.contents.long_name.as_deref().unwrap_or(&self.name)
    }

    /// What perf prints as `dsoff`. It is `offset` itself, except where the bytes start at the code: in a kernel
    /// module, or in a JIT's function.
    pub fn file_offset(&self, offset: u64) -> u64 {
        offset.wrapping_add(self.contents.position)
    }

    /// The id that the recording gave.
    pub fn expected_build_id(&self) -> Option<BuildId> {
        self.expected_build_id
    }

    /// The whole file, or a module's or a function's code. The first call looks for it.
    pub fn bytes(&self) -> Result<&[u8], &Missing> {
        self.contents.code.as_ref().map(|file| &*file.bytes)
    }

    /// Where the code was found.
    pub fn path(&self) -> Option<&Path> {
        self.contents.code.as_ref().ok()?.path.as_deref()
    }

    /// The id of the file that was found, or else the expected one.
    pub fn build_id(&self) -> Option<BuildId> {
        self.elf()
            .and_then(|elf| elf.build_id)
            .or(self.expected_build_id)
    }

    /// Machine, class and segments; `None` unless the code was found in an ELF file.
    pub fn layout(&self) -> Option<&ElfLayout> {
        self.elf().map(|elf| &elf.layout)
    }

    pub fn symbol(&self, offset: u64) -> Option<Symbol<'_>> {
        self.symbols().find(offset)
    }

    /// The first call reads the table. It is empty if the file is missing.
    pub fn symbols(&self) -> &SymbolTable {
        match &self.contents.symbols {
            Some(symbols) => symbols,
            None => self
                .symbols
                .get_or_init(|| self.read_symbols().unwrap_or_default()),
        }
    }

    /// The line of the innermost inlined function.
    pub fn source_line(&self, offset: u64) -> Option<SourceLine> {
        let lines = &self.contents.lines;
        match lines[..lines.partition_point(|(start, ..)| *start <= offset)].last() {
            Some((_, file, line)) => Some(SourceLine {
                file: file.to_string(),
                line: *line,
            }),
            None => self.dwarf()?.line(self.address_of(offset)),
        }
    }

    /// What `perf script -F srcline` prints: `file.c:12`, `??:0` for a function without lines in a file that has some, and
    /// otherwise `libc.so.6[29d90]`.
    pub fn source_line_text(&self, offset: u64, full_path: bool) -> String {
        let without_line = || {
            let file = self.line_files().first()?.elf.as_deref()?;
            let file = self
                .origins
                .get_or_init(|| SourceFiles::new(file))
                .file_at(self.address_of(offset))?;
            Some(SourceLine { file, line: 0 })
        };
        match self.source_line(offset).or_else(without_line) {
            Some(line) if full_path => format!("{line:#}"),
            Some(line) => line.to_string(),
            None => format!("{}[{:x}]", short_name(&self.name), self.address_of(offset)),
        }
    }

    /// The functions that the instruction belongs to: the innermost inlined one first, and the real one last. Empty
    /// without DWARF.
    pub fn frames(&self, offset: u64) -> Vec<Frame> {
        self.dwarf()
            .map(|dwarf| dwarf.frames(self.address_of(offset), self.demangles()))
            .unwrap_or_default()
    }

    /// The files that code, names and source lines come from. It looks for them all, but reads no tables.
    pub fn files(&self) -> Vec<UsedFile> {
        let mut files = self.contents.sources.clone();
        if let Ok(code) = &self.contents.code
            && files.is_empty()
            && (code.path.is_some() || code.elf.is_some())
        {
            files.push(UsedFile::new(
                if self.name.starts_with("[vdso") {
                    Role::Vdso
                } else {
                    Role::Binary
                },
                code,
            ));
        }
        for debug in self.symbol_file().into_iter().chain(self.line_files()) {
            if files.iter().all(|file| file.path != debug.path) {
                files.push(UsedFile::new(Role::Debug, debug));
            }
        }
        files
    }

    fn elf(&self) -> Option<&Elf> {
        self.contents.code.as_ref().ok()?.elf.as_deref()
    }

    fn demangles(&self) -> bool {
        self.finder
            .as_ref()
            .is_some_and(|finder| finder.options.demangle)
    }

    /// The address that DWARF knows the offset by.
    fn address_of(&self, offset: u64) -> u64 {
        let by_section = |elf: &Elf| {
            let text = elf.section(".text").filter(|_| !elf.layout.relocatable)?;
            Some(offset.wrapping_sub(text.offset).wrapping_add(text.address))
        };
        self.elf()
            .and_then(|elf| elf.layout.address_of(offset).or_else(|| by_section(elf)))
            .unwrap_or(offset)
    }

    fn find_debug_file(&self, is_useful: impl Fn(&Elf) -> bool) -> Option<File> {
        self.finder
            .as_ref()?
            .find_debug_file(self.long_name(), self.elf()?, is_useful)
    }

    fn symbol_file(&self) -> Option<&File> {
        let find = || {
            self.contents
                .symbols
                .is_none()
                .then(|| self.find_debug_file(|elf| elf.symtab().is_some()))?
        };
        self.symbol_file.get_or_init(find).as_ref()
    }

    fn read_symbols(&self) -> Option<SymbolTable> {
        let binary = self.elf()?;
        let debug = self.symbol_file().and_then(|file| file.elf.as_deref());
        if debug.is_none()
            && binary.symtab().is_none()
            && let Some(packed) = binary.unpacked(".gnu_debugdata")
            && let Some(mini) =
                compression::xz(&packed).and_then(|mini| Elf::parse(&Bytes::new(mini)))
        {
            return Some(elf::symbols::with_mini_debug_info(
                binary,
                &mini,
                self.demangles(),
            ));
        }
        Some(elf::symbols::of_program(binary, debug, self.demangles()))
    }

    /// The file with the DWARF, then the one that it shares with others, if any.
    fn line_files(&self) -> &[File] {
        self.line_files.get_or_init(|| {
            // The DWARF of an object file needs its relocations, without which it would give wrong lines.
            let has_lines = |elf: &Elf| {
                !elf.layout.relocatable
                    && elf
                        .section(".debug_line")
                        .or(elf.section(".zdebug_line"))
                        .is_some()
            };
            let own = self
                .contents
                .code
                .as_ref()
                .ok()
                .filter(|_| self.elf().is_some_and(has_lines));
            let Some(file) = own.cloned().or_else(|| self.find_debug_file(has_lines)) else {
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
        let load = || {
            let mut files = self
                .line_files()
                .iter()
                .filter_map(|file| file.elf.as_deref());
            Dwarf::new(files.next()?, files.next())
        };
        self.dwarf.get_or_init(load).as_ref()
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Image").field(&self.name).finish()
    }
}
