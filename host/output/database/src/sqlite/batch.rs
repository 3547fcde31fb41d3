//! Inserts many rows of numbers with as little work for SQLite as its interface allows.
//!
//! - One statement inserts many rows, which spares most of the work of starting and ending it.
//! - A parameter keeps its value from one run of the statement to the next. Most columns seldom
//!   change, so only the values that differ from the last run's are bound.
//! - For a row with an id, SQLite searches the table from its root. For a row whose id is NULL, it
//!   stays at the table's end and takes the next id. So rows are sorted, and leave out their ids
//!   where that gives the same.

use crate::schema::Table;
use rusqlite::types::Null;
use rusqlite::{Connection, Statement};

/// How many rows one statement inserts.
const STATEMENT_ROWS: usize = 64;
/// How many rows wait. Only the first statement of a batch has to bind all of its values.
const BATCH_ROWS: usize = 64 * STATEMENT_ROWS;

/// Stands for an id that is left to SQLite. No row has it, because ids count up from 0.
const NEXT_ID: i64 = -1;

/// Returns the statement that inserts this many rows.
pub(super) fn insertion(table: Table, rows: usize) -> String {
    let row = format!("({})", vec!["?"; table.columns().count()].join(","));
    let rows = vec![row; rows].join(",");
    // With OR FAIL, SQLite does not prepare to undo a statement's earlier rows.
    format!("INSERT OR FAIL INTO {} VALUES {rows}", table.name())
}

/// The rows that wait to be inserted into a table. All of the table's rows must go through it.
pub(super) struct Batch {
    table: Table,
    columns: usize,
    /// The values, row after row. Each row starts with its id.
    values: Vec<i64>,
    /// The highest id in the table, unless it is empty.
    highest_id: Option<i64>,
}

impl Batch {
    pub fn new(table: Table) -> Self {
        Batch {
            table,
            columns: table.columns().count(),
            values: Vec::new(),
            highest_id: None,
        }
    }

    #[inline(always)]
    pub fn push(&mut self, row: impl Iterator<Item = i64>) {
        self.values.extend(row);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.values.len() >= BATCH_ROWS * self.columns
    }

    /// Inserts the rows, and empties the batch.
    pub fn flush(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        self.sort();
        self.leave_out_ids();
        let statement_values = STATEMENT_ROWS * self.columns;
        let whole_statements = self.values.len() / statement_values;
        let (most, rest) = self.values.split_at(whole_statements * statement_values);
        self.insert(connection, most, STATEMENT_ROWS)?;
        self.insert(connection, rest, 1)?;
        self.values.clear();
        Ok(())
    }

    /// Sorts the rows by id. A call's row comes after those of the calls that it made.
    fn sort(&mut self) {
        let rows = self.values.chunks_exact(self.columns);
        if rows.clone().is_sorted_by_key(|row| row[0]) {
            return;
        }
        let mut rows: Vec<&[i64]> = rows.collect();
        rows.sort_by_key(|row| row[0]);
        self.values = rows.concat();
    }

    /// Replaces each id that SQLite would choose by itself with [`NEXT_ID`].
    fn leave_out_ids(&mut self) {
        for row in self.values.chunks_exact_mut(self.columns) {
            let id = row[0];
            if self.highest_id == Some(id - 1) {
                row[0] = NEXT_ID;
            }
            self.highest_id = self.highest_id.max(Some(id));
        }
    }

    /// Inserts `values`, with this many rows in each statement.
    fn insert(&self, connection: &Connection, values: &[i64], rows: usize) -> rusqlite::Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let mut statement = connection.prepare_cached(&insertion(self.table, rows))?;
        let parameters = rows * self.columns;
        let mut indexes: Vec<usize> = (0..parameters).collect();
        let mut bound: Option<&[i64]> = None;
        for values in values.chunks_exact(parameters) {
            let changed = match bound {
                Some(bound) => list_differences(bound, values, &mut indexes),
                None => &indexes,
            };
            for &index in changed {
                self.bind(&mut statement, index, values[index])?;
            }
            statement.raw_execute()?;
            bound = Some(values);
        }
        Ok(())
    }

    /// Binds the parameter at `index`, which counts from 0.
    #[inline(always)]
    fn bind(&self, statement: &mut Statement, index: usize, value: i64) -> rusqlite::Result<()> {
        if value == NEXT_ID && index.is_multiple_of(self.columns) {
            statement.raw_bind_parameter(index + 1, Null)
        } else {
            statement.raw_bind_parameter(index + 1, value)
        }
    }
}

/// Returns the indexes at which two lists differ, as the start of `room`. The CPU could not predict
/// which they are, so the loop does not branch on it.
fn list_differences<'r>(old: &[i64], new: &[i64], room: &'r mut [usize]) -> &'r [usize] {
    let mut count = 0;
    for (index, (old, new)) in old.iter().zip(new).enumerate() {
        room[count] = index;
        count += usize::from(old != new);
    }
    &room[..count]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends a row for each id through a batch, and checks that the table then has exactly those.
    fn check_round_trip(ids: impl Iterator<Item = i64>) {
        let table = Table::CallPaths;
        let connection = Connection::open_in_memory().unwrap();
        let definition = table.definition("integer NOT NULL PRIMARY KEY");
        connection.execute_batch(&definition).unwrap();
        let mut rows: Vec<_> = ids
            .map(|id| [id, id / 100, id % 3 - 1, -id << 40])
            .collect();
        let mut batch = Batch::new(table);
        for row in &rows {
            batch.push(row.iter().copied());
            if batch.is_full() {
                batch.flush(&connection).unwrap();
            }
        }
        batch.flush(&connection).unwrap();

        let query = "SELECT * FROM call_paths ORDER BY id";
        let mut statement = connection.prepare(query).unwrap();
        let read = |row: &rusqlite::Row| Ok([0, 1, 2, 3].map(|column| row.get_unwrap(column)));
        let found = statement.query_map([], read).unwrap();
        let found: Vec<[i64; 4]> = found.map(Result::unwrap).collect();
        rows.sort_unstable();
        assert_eq!(found, rows);
    }

    const ROWS: i64 = 2 * BATCH_ROWS as i64 + 100;

    #[test]
    fn rows_in_order_keep_their_ids_wherever_they_start() {
        for first in [0, 1, 7] {
            check_round_trip(first..ROWS);
        }
    }

    #[test]
    fn rows_that_come_late_or_never_do_not_shift_the_others() {
        let early = (0..ROWS).filter(|id| id % 50 > 1);
        let late = (0..ROWS).filter(|id| id % 50 == 0).rev();
        check_round_trip(early.chain(late));
    }
}
