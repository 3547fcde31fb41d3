//! Source lines and inlined calls, from DWARF.

use std::sync::{Mutex, PoisonError};

use gimli::{EndianReader, RunTimeEndian};

use crate::bytes::Bytes;
use crate::elf::Elf;
use crate::paths::base_name;

type Reader = EndianReader<RunTimeEndian, Bytes>;

/// addr2line looks at `address..address + 1`, which must not overflow.
const MAX_ADDRESS: u64 = u64::MAX - 1;

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The whole path.
    pub file: String,
    /// The number of the line, or zero for code that belongs to none.
    pub line: u32,
}

/// Writes `name.c:12`, as perf does. The alternate form (`{:#}`) has the whole path.
impl std::fmt::Display for SourceLine {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let file = if formatter.alternate() {
            &self.file
        } else {
            base_name(&self.file)
        };
        write!(formatter, "{file}:{}", self.line)
    }
}

/// One of the functions that an instruction belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The name of the function.
    pub function: Option<String>,
    /// In the innermost frame, this is the instruction's line. In the others, it is the line of the
    /// inlined call.
    pub source: Option<SourceLine>,
}

/// A file's DWARF. The context fills its caches as it is asked, so it is behind a lock.
pub(crate) struct Dwarf(Mutex<addr2line::Context<Reader>>);

impl Dwarf {
    /// `shared` is the file into which `dwz` moved what several debug files have in common.
    pub fn new(file: &Elf, shared: Option<&Elf>) -> Option<Self> {
        let mut sections = load(file)?;
        if let Some(shared) = shared.and_then(load) {
            sections.set_sup(shared);
        }
        let context = addr2line::Context::from_dwarf(sections).ok()?;
        Some(Self(Mutex::new(context)))
    }

    pub fn line(&self, address: u64) -> Option<SourceLine> {
        if address > MAX_ADDRESS {
            return None;
        }
        let context = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let location = context.find_location(address).ok()??;
        source_line(location)
    }

    /// The functions at `address`, the innermost first.
    pub fn frames(&self, address: u64, demangle: bool) -> Vec<Frame> {
        if address > MAX_ADDRESS {
            return Vec::new();
        }
        let context = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Ok(mut found) = context.find_frames(address).skip_all_loads() else {
            return Vec::new();
        };
        let mut frames = Vec::new();
        while let Ok(Some(frame)) = found.next() {
            frames.push(Frame {
                function: frame
                    .function
                    .and_then(|function| function_name(&function, demangle)),
                source: frame.location.and_then(source_line),
            });
        }
        frames
    }
}

fn function_name(function: &addr2line::FunctionName<Reader>, demangle: bool) -> Option<String> {
    let name = function.raw_name().ok()?;
    if demangle && let Some(demangled) = ptframe_demangle::demangle(&name) {
        return Some(demangled);
    }
    Some(name.into())
}

fn load(file: &Elf) -> Option<gimli::Dwarf<Reader>> {
    let endian = if file.endian == object::Endianness::Big {
        RunTimeEndian::Big
    } else {
        RunTimeEndian::Little
    };
    gimli::Dwarf::load(|section| {
        // Where variables live is of no use here, and takes long to decompress.
        let skipped = matches!(
            section.name(),
            ".debug_loc" | ".debug_loclists" | ".debug_macro" | ".debug_macinfo"
        );
        let content = if skipped {
            None
        } else {
            file.decompressed_section(section.name())
        };
        Ok::<_, ()>(Reader::new(content.unwrap_or_default(), endian))
    })
    .ok()
}

fn source_line(location: addr2line::Location<'_>) -> Option<SourceLine> {
    Some(SourceLine {
        file: location.file?.into(),
        line: location.line.unwrap_or(0),
    })
}
