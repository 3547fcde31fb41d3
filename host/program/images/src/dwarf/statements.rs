//! Where the statements of each line begin, which is where a debugger would stop for the line.
//!
//! addr2line keeps only the last row at each address, and not its `is_stmt` flag.

use std::sync::Arc;

use gimli::UnitRef;
use rustc_hash::FxHashMap;

use super::Reader;
use super::paths::{Paths, path_of_file};
use super::position::SourceLine;

/// The rows of one unit's line table that begin a statement.
pub(super) struct Statements {
    files: FxHashMap<u64, Option<Arc<str>>>,
    /// The line, the address and the file's index of each, sorted.
    rows: Vec<(u32, u64, u64)>,
}

impl Statements {
    pub fn of(unit: UnitRef<Reader>, paths: &mut Paths) -> Statements {
        let mut statements = Statements {
            files: FxHashMap::default(),
            rows: Vec::new(),
        };
        let Some(program) = unit.line_program.clone() else {
            return statements;
        };
        let mut rows = program.rows();
        while let Ok(Some((_, row))) = rows.next_row() {
            if let Some(line) = row.line()
                && row.is_stmt()
                && !row.end_sequence()
            {
                let file = row.file_index();
                let path = || path_of_file(unit, file).map(|path| paths.get(&path));
                statements.files.entry(file).or_insert_with(path);
                statements
                    .rows
                    .push((line.get() as u32, row.address(), file));
            }
        }
        statements.rows.sort_unstable();
        statements
    }

    /// The addresses at which a statement of `line` begins, in order.
    pub fn starts(&self, line: &SourceLine) -> Vec<u64> {
        let first = self.rows.partition_point(|row| row.0 < line.line);
        let rows = self.rows[first..].iter().take_while(|it| it.0 == line.line);
        rows.filter(|(_, _, file)| self.files[file].as_ref() == Some(&line.file))
            .map(|&(_, address, _)| address)
            .collect()
    }
}
