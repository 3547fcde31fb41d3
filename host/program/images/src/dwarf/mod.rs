//! Source lines and inlined calls, from DWARF.

mod declarations;
mod paths;
mod position;
mod statements;

pub use position::{Declaration, Position, Scope, SourceLine};

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gimli::{EndianReader, RunTimeEndian};
use rustc_hash::FxHashMap;

use crate::bytes::Bytes;
use crate::elf::Elf;
use declarations::{Declarations, EntryId};
use paths::{Paths, path_of_file};
use statements::Statements;

type Reader = EndianReader<RunTimeEndian, Bytes>;

/// addr2line looks at `address..address + 1`, which must not overflow.
const MAX_ADDRESS: u64 = u64::MAX - 1;

/// One of the functions that an instruction belongs to, named as perf names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The name of the function.
    pub function: Option<String>,
    /// In the innermost frame, this is the instruction's line. In the others, it is the line of the
    /// inlined call.
    pub source: Option<SourceLine>,
}

/// A file's DWARF. It fills its caches as it is asked, so they are behind a lock.
pub(crate) struct Dwarf {
    sections: Arc<gimli::Dwarf<Reader>>,
    caches: Mutex<Caches>,
}

struct Caches {
    context: addr2line::Context<Reader>,
    declarations: Declarations,
    paths: Paths,
    /// By the offset of their entries.
    scopes: FxHashMap<usize, Arc<Scope>>,
    /// By the offset of their units.
    statements: FxHashMap<usize, Statements>,
    /// Whether a position was asked of a unit whose functions are in a `.dwo` file.
    has_met_skeleton: bool,
}

impl Dwarf {
    /// `shared` is the file into which `dwz` moved what several debug files have in common.
    pub fn new(file: &Elf, shared: Option<&Elf>) -> Option<Self> {
        let mut sections = load(file)?;
        if let Some(shared) = shared.and_then(load) {
            sections.set_sup(shared);
        }
        let sections = Arc::new(sections);
        let caches = Caches {
            context: addr2line::Context::from_arc_dwarf(sections.clone()).ok()?,
            declarations: Declarations::new(sections.clone()),
            paths: Paths::default(),
            scopes: FxHashMap::default(),
            statements: FxHashMap::default(),
            has_met_skeleton: false,
        };
        Some(Self {
            sections,
            caches: Mutex::new(caches),
        })
    }

    fn caches(&self) -> MutexGuard<'_, Caches> {
        self.caches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn position(&self, address: u64, demangle: bool) -> Position {
        if address > MAX_ADDRESS {
            return Position::default();
        }
        let found = self.caches().position(address, demangle);
        found.unwrap_or_default()
    }

    /// Where the statements of `line` begin, in the unit that has `address`.
    pub fn statement_starts(&self, address: u64, line: &SourceLine) -> Vec<u64> {
        let caches = &mut *self.caches();
        let unit = caches.context.find_dwarf_and_unit(address.min(MAX_ADDRESS));
        let Some(unit) = unit.skip_all_loads() else {
            return Vec::new();
        };
        let statements = caches.statements.entry(unit.header.offset().0);
        let statements = statements.or_insert_with(|| Statements::of(unit, &mut caches.paths));
        statements.starts(line)
    }

    pub fn has_met_skeleton(&self) -> bool {
        self.caches().has_met_skeleton
    }

    /// The other ways in which a path has been spelled.
    pub fn spellings(&self, path: &str) -> Vec<String> {
        self.caches().paths.spellings(path)
    }

    /// The path of each file that a line table names.
    pub fn files(&self) -> BTreeSet<Arc<str>> {
        let paths = &mut self.caches().paths;
        let mut files = BTreeSet::new();
        let headers = self.sections.units().map_while(Result::ok);
        for unit in headers.filter_map(|header| self.sections.unit(header).ok()) {
            let Some(program) = &unit.line_program else {
                continue;
            };
            // They count from 1 before DWARF 5, and from 0 since.
            for index in 0..=program.header().file_names().len() as u64 {
                let path = path_of_file(unit.unit_ref(&self.sections), index);
                files.extend(path.map(|path| paths.get(&path)));
            }
        }
        files
    }

    pub fn line(&self, address: u64) -> Option<SourceLine> {
        if address > MAX_ADDRESS {
            return None;
        }
        let context = &self.caches().context;
        let location = context.find_location(address).ok()??;
        source_line(location)
    }

    /// The functions at `address`, the innermost first.
    pub fn frames(&self, address: u64, demangle: bool) -> Vec<Frame> {
        if address > MAX_ADDRESS {
            return Vec::new();
        }
        let context = &self.caches().context;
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

impl Caches {
    fn position(&mut self, address: u64, demangle: bool) -> Option<Position> {
        let mut frames = self.context.find_frames(address).skip_all_loads().ok()?;
        let mut frame = frames.next().ok()??;
        let line = self.paths.line(frame.location.take());
        let unit = self.context.find_dwarf_and_unit(address).skip_all_loads()?;
        let unit_start = unit.header.offset().0;
        self.has_met_skeleton |= unit.dwo_id.is_some();
        // The entries that have no scope yet, with the lines of their calls, the innermost first.
        let mut unknown = Vec::new();
        let mut scope = None;
        while let Some(entry) = frame.dw_die_offset {
            let offset = unit_start + entry.0;
            if let Some(known) = self.scopes.get(&offset) {
                scope = Some(known.clone());
                break;
            }
            let Ok(Some(caller)) = frames.next() else {
                unknown.push((offset, None));
                break;
            };
            frame = caller;
            unknown.push((offset, self.paths.line(frame.location.take())));
        }
        for (offset, call) in unknown.into_iter().rev() {
            let entry = EntryId {
                is_shared: false,
                offset,
            };
            let function = self.declarations.of(entry, demangle, &mut self.paths);
            let inner = match scope {
                Some(parent) if parent.has_as_part(&function, call.as_ref()) => parent,
                parent => Arc::new(Scope {
                    id: self.scopes.len() as u32,
                    function,
                    depth: parent.as_ref().map_or(0, |parent| parent.depth + 1),
                    parent,
                    call,
                }),
            };
            self.scopes.insert(offset, inner.clone());
            scope = Some(inner);
        }
        Some(Position { line, scope })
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
