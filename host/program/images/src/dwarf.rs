//! Source lines and inlined calls, from DWARF or from a JIT's own table.

use std::sync::{Mutex, PoisonError};

use gimli::{EndianReader, RunTimeEndian};

use crate::bytes::Bytes;
use crate::elf::Elf;
use crate::text::base_name;

type Reader = EndianReader<RunTimeEndian, Bytes>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The whole path.
    pub file: String,
    /// Zero for code that belongs to no line.
    pub line: u32,
}

/// `name.c:12`, as perf prints it; the alternate form (`{:#}`) has the whole path.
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
    pub function: Option<String>,
    /// The instruction's line in the innermost frame, and the line of the inlined call in the others.
    pub source: Option<SourceLine>,
}

/// The context fills its caches as it is asked, so it takes a lock.
pub(crate) struct Dwarf(Mutex<addr2line::Context<Reader>>);

impl Dwarf {
    /// `shared` is the file into which `dwz` moved what several debug files have in common.
    pub fn new(file: &Elf, shared: Option<&Elf>) -> Option<Self> {
        let mut sections = load(file)?;
        if let Some(shared) = shared.and_then(load) {
            sections.set_sup(shared);
        }
        addr2line::Context::from_dwarf(sections)
            .ok()
            .map(|context| Self(Mutex::new(context)))
    }

    pub fn line(&self, address: u64) -> Option<SourceLine> {
        let context = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        source_line(context.find_location(probe(address)?).ok()??)
    }

    pub fn frames(&self, address: u64, demangle: bool) -> Vec<Frame> {
        let context = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(Ok(mut found)) =
            probe(address).map(|address| context.find_frames(address).skip_all_loads())
        else {
            return Vec::new();
        };
        let mut frames = Vec::new();
        while let Ok(Some(frame)) = found.next() {
            let name = frame
                .function
                .as_ref()
                .and_then(|function| function.raw_name().ok());
            let function = name.map(|name| {
                demangle
                    .then(|| ptframe_demangle::demangle(&name))
                    .flatten()
                    .unwrap_or(name.into())
            });
            frames.push(Frame {
                function,
                source: frame.location.and_then(source_line),
            });
        }
        frames
    }
}

/// addr2line looks at `address..address + 1`.
fn probe(address: u64) -> Option<u64> {
    (address != u64::MAX).then_some(address)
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
            file.unpacked(section.name())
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
