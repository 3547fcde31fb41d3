//! The name and the first line of a function, which addr2line does not give in full.
//!
//! The entry of an inlined call says little itself. It refers to the function's abstract instance,
//! and that may refer to a declaration in a class, in any unit of this file or of a shared one.

use std::sync::Arc;

use gimli::{AttributeValue, Reader as _, UnitOffset, UnitRef};
use rustc_hash::FxHashMap;

use super::Reader;
use super::paths::{Paths, path_of_file};
use super::position::{Declaration, SourceLine};

/// Real chains of references have two or three links. A damaged one may be a loop.
const MAX_REFERENCES: usize = 8;
/// A prefix of namespaces stops growing at this length.
const MAX_PREFIX_BYTES: usize = 4096;

/// A debugging entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct EntryId {
    /// It is in the file that `dwz` has shared among several.
    pub is_shared: bool,
    /// Its place in `.debug_info`.
    pub offset: usize,
}

/// Reads declarations, and keeps what it has read.
pub(super) struct Declarations {
    dwarf: Arc<gimli::Dwarf<Reader>>,
    /// Where each unit starts, in the file itself and in the shared one.
    unit_starts: [Option<Vec<usize>>; 2],
    units: FxHashMap<EntryId, Arc<gimli::Unit<Reader>>>,
    /// For the C++ units in which a function had no mangled name.
    namespaces: FxHashMap<EntryId, Namespaces>,
    /// By the entry that an inlined call refers to.
    known: FxHashMap<EntryId, Arc<Declaration>>,
}

/// What the entries along a chain of references say.
#[derive(Default)]
struct Facts {
    linkage_name: Option<String>,
    name: Option<(String, EntryId)>,
    file: Option<Arc<str>>,
    line: Option<u32>,
}

impl Declarations {
    pub fn new(dwarf: Arc<gimli::Dwarf<Reader>>) -> Self {
        Declarations {
            dwarf,
            unit_starts: [None, None],
            units: FxHashMap::default(),
            namespaces: FxHashMap::default(),
            known: FxHashMap::default(),
        }
    }

    /// The function that the entry of a function or of an inlined call stands for.
    pub fn of(&mut self, entry: EntryId, demangle: bool, paths: &mut Paths) -> Arc<Declaration> {
        let mut facts = Facts::default();
        let origin = self.read(entry, &mut facts, paths);
        let is_only_reference =
            facts.name.is_none() && facts.linkage_name.is_none() && facts.line.is_none();
        let key = match origin {
            Some(origin) if is_only_reference => origin,
            _ => entry,
        };
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let mut next = origin;
        for _ in 0..MAX_REFERENCES {
            next = next.and_then(|entry| self.read(entry, &mut facts, paths));
        }
        let name = match (facts.linkage_name.clone(), facts.name) {
            (Some(name), _) if demangle => ptframe_demangle::demangle_fully(&name).unwrap_or(name),
            (Some(name), _) => name,
            (None, Some((name, entry))) => self.scope_of(entry).unwrap_or_default() + &name,
            (None, None) => "[unknown]".into(),
        };
        let line = facts.file.zip(facts.line);
        let line = line.map(|(file, line)| SourceLine { file, line });
        let declaration = Arc::new(Declaration {
            name,
            linkage_name: facts.linkage_name,
            line,
        });
        self.known.insert(key, declaration.clone());
        declaration
    }

    /// Fills in the facts that are still open, and gives the entry that this one refers to.
    fn read(&mut self, id: EntryId, facts: &mut Facts, paths: &mut Paths) -> Option<EntryId> {
        let (start, unit) = self.unit_of(id)?;
        let unit = unit.unit_ref(self.file(id)?);
        let entry = unit.entry(UnitOffset(id.offset - start.offset)).ok()?;
        let mut next = None;
        for attribute in entry.attrs() {
            match (attribute.name(), attribute.value()) {
                (gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name, value) => {
                    facts.linkage_name = facts.linkage_name.take().or_else(|| text(unit, value));
                }
                (gimli::DW_AT_name, value) if facts.name.is_none() => {
                    facts.name = text(unit, value).map(|name| (name, id));
                }
                (gimli::DW_AT_decl_file, AttributeValue::FileIndex(index))
                    if facts.file.is_none() =>
                {
                    facts.file = path_of_file(unit, index).map(|path| paths.get(&path));
                }
                (gimli::DW_AT_decl_line, AttributeValue::Udata(line @ 1..))
                    if facts.line.is_none() =>
                {
                    facts.line = line.try_into().ok();
                }
                (gimli::DW_AT_abstract_origin | gimli::DW_AT_specification, value) => {
                    next = referred_entry(start, &value);
                }
                _ => {}
            }
        }
        next
    }

    /// `app::Ring<int>::`, for a function in that class. GCC gives no mangled name to a function
    /// that is private to its file, such as a lambda.
    fn scope_of(&mut self, id: EntryId) -> Option<String> {
        let (start, unit) = self.unit_of(id)?;
        if !self.namespaces.contains_key(&start) {
            let namespaces = Namespaces::of(unit.unit_ref(self.file(id)?));
            self.namespaces
                .insert(start, namespaces.unwrap_or_default());
        }
        Some(self.namespaces[&start].around(id.offset - start.offset))
    }

    fn file(&self, id: EntryId) -> Option<&gimli::Dwarf<Reader>> {
        if id.is_shared {
            self.dwarf.sup()
        } else {
            Some(&self.dwarf)
        }
    }

    /// The unit that holds an entry, and where that starts.
    fn unit_of(&mut self, id: EntryId) -> Option<(EntryId, Arc<gimli::Unit<Reader>>)> {
        let index = usize::from(id.is_shared);
        if self.unit_starts[index].is_none() {
            let headers = self.file(id)?.units().map_while(Result::ok);
            self.unit_starts[index] = Some(headers.map(|header| header.offset().0).collect());
        }
        let starts = self.unit_starts[index].as_ref()?;
        let after = starts.partition_point(|&start| start <= id.offset);
        let start = EntryId {
            offset: *starts[..after].last()?,
            ..id
        };
        if !self.units.contains_key(&start) {
            let file = self.file(id)?;
            let header = file.unit_header(gimli::DebugInfoOffset(start.offset));
            let unit = file.unit(header.ok()?).ok()?;
            self.units.insert(start, Arc::new(unit));
        }
        Some((start, self.units[&start].clone()))
    }
}

fn text(unit: UnitRef<Reader>, value: AttributeValue<Reader>) -> Option<String> {
    Some(unit.attr_string(value).ok()?.to_string_lossy().ok()?.into())
}

/// `unit` is the start of the unit that holds the reference.
fn referred_entry(unit: EntryId, reference: &AttributeValue<Reader>) -> Option<EntryId> {
    let (is_shared, offset) = match *reference {
        AttributeValue::UnitRef(offset) => (unit.is_shared, unit.offset.checked_add(offset.0)?),
        AttributeValue::DebugInfoRef(offset) => (unit.is_shared, offset.0),
        AttributeValue::DebugInfoRefSup(offset) => (true, offset.0),
        _ => return None,
    };
    Some(EntryId { is_shared, offset })
}

/// The offset of each function's entry in a unit, and the namespaces and classes around it.
#[derive(Default)]
struct Namespaces(Vec<(usize, Arc<str>)>);

impl Namespaces {
    /// `None` for C, which has none.
    fn of(unit: UnitRef<Reader>) -> Option<Namespaces> {
        let mut entries = unit.entries();
        let language = entries.next_dfs().ok()??.attr_value(gimli::DW_AT_language);
        if let Some(AttributeValue::Language(language)) = language
            && !language.static_string()?.contains("plus_plus")
        {
            return None;
        }
        let mut functions: Vec<(usize, Arc<str>)> = Vec::new();
        // The prefix of the names at each depth.
        let mut prefixes: Vec<Arc<str>> = vec!["".into(); 2];
        let mut lambdas = FxHashMap::<Arc<str>, u32>::default();
        while let Ok(Some(entry)) = entries.next_dfs() {
            prefixes.truncate(usize::try_from(entry.depth()).ok()? + 1);
            let prefix = prefixes.last()?.clone();
            if entry.tag() == gimli::DW_TAG_subprogram {
                functions.push((entry.offset().0, prefix.clone()));
            }
            if !entry.has_children() {
                continue;
            }
            let name = || text(unit, entry.attr_value(gimli::DW_AT_name)?);
            let own = match entry.tag() {
                gimli::DW_TAG_namespace => name().or(Some("(anonymous namespace)".into())),
                gimli::DW_TAG_class_type | gimli::DW_TAG_structure_type => name().or_else(|| {
                    let number = lambdas.entry(prefix.clone()).or_default();
                    *number += 1;
                    Some(format!("{{lambda#{number}}}"))
                }),
                gimli::DW_TAG_union_type | gimli::DW_TAG_subprogram => name(),
                _ => None,
            };
            prefixes.push(match own {
                Some(own) if prefix.len() < MAX_PREFIX_BYTES => format!("{prefix}{own}::").into(),
                _ => prefix,
            });
        }
        Some(Namespaces(functions))
    }

    /// The prefix of the function whose entry is at `offset`.
    fn around(&self, offset: usize) -> String {
        let found = self.0.binary_search_by_key(&offset, |(start, _)| *start);
        found.map_or(String::new(), |index| self.0[index].1.to_string())
    }
}
