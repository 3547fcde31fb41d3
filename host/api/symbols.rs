//! Finds symbols by the names that users type, before anything is decoded.

use crate::error::{Error, ErrorKind, Result};
use crate::trace::Trace;
use ptframe_demangle::{choose, last_identifier};
use ptframe_report::NameError;
use std::collections::BTreeSet;

impl Trace {
    /// The whole names of the symbols that `name` means, as [`Selection::symbols`] takes them. The
    /// name may leave out scopes, template arguments and parameters. If it fits no symbol, it is
    /// returned as it is.
    ///
    /// # Errors
    /// If it fits several functions equally well. The error lists them.
    ///
    /// [`Selection::symbols`]: crate::Selection::symbols
    pub fn symbols_named(&self, name: &str) -> Result<Vec<String>> {
        // Demangling takes far longer than this test.
        let word = last_identifier(name);
        let mut candidates = Vec::new();
        for binary in self.recording.session.images() {
            for symbol in binary.image().symbols().iter() {
                if !symbol.linkage_name().contains(word) {
                    continue;
                }
                if symbol.name() == name {
                    return Ok(vec![name.into()]);
                }
                candidates.push((symbol.name(), symbol.full_name()));
            }
        }
        let chosen = choose(name, candidates)
            .map_err(|choices| Error::new(ErrorKind::Query, NameError::of(name, choices)))?;
        // A short form in the mangling may have hidden the very symbol.
        let names: BTreeSet<&str> = chosen.into_iter().chain([name]).collect();
        Ok(names.into_iter().map(String::from).collect())
    }
}
