//! Symbols and DWARF that several recordings share, so that each binary is read once.

use crate::build_id::BuildId;
use crate::dwarf::Dwarf;
use crate::symbols::SymbolTable;
use rustc_hash::FxHashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// The tables of each binary that has been read, for as long as any clone of this lives.
#[derive(Clone, Default)]
pub struct SharedTables(Arc<Mutex<FxHashMap<Key, Arc<Tables>>>>);

/// The files that tables were read from. A stripped file has the build id of the whole one, so the
/// sizes are a part of it.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub build_id: BuildId,
    pub sizes: Vec<usize>,
    pub demangles: bool,
}

#[derive(Default)]
pub(crate) struct Tables {
    pub symbols: OnceLock<Arc<SymbolTable>>,
    pub dwarf: OnceLock<Option<Arc<Dwarf>>>,
}

impl SharedTables {
    pub(crate) fn of(&self, key: Key) -> Arc<Tables> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.entry(key).or_default().clone()
    }
}

impl fmt::Debug for SharedTables {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("SharedTables")
    }
}
