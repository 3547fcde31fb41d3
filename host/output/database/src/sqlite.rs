//! Writes rows into an SQLite file.

use crate::schema::{self, INDEXES, Table};
use crate::store::{Store, Value};
use rusqlite::{Connection, OpenFlags};
use std::io;
use std::path::Path;

/// How many rows one statement inserts. That spares SQLite most of its work for each row.
const BATCH_ROWS: usize = 256;

/// A failure while the indexes were made. SQLite sorts their rows in temporary files, and does not
/// say which disk is full.
#[derive(Debug, thiserror::Error)]
#[error("sorting for its indexes, which needs room in TMPDIR ({})", std::env::temp_dir().display())]
pub(crate) struct IndexError(#[source] rusqlite::Error);

/// An SQLite database that is filled in one transaction.
pub(crate) struct Sqlite {
    connection: Connection,
    /// For each table, the values of rows without text that wait for a full batch.
    batches: Vec<Vec<i64>>,
    /// For each table, the statement for a full batch.
    statements: Vec<String>,
}

impl Sqlite {
    /// Creates the tables in the empty file at `path`.
    pub fn create(path: &Path) -> rusqlite::Result<Sqlite> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        // A relative path that starts with `file:` would be read as a URI.
        let connection = Connection::open_with_flags(Path::new(".").join(path), flags)?;
        // Each table has a statement for one row, and one for a batch.
        connection.set_prepared_statement_cache_capacity(2 * Table::all().count());
        // The file is thrown away if anything fails, so it needs no journal.
        connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;")?;
        for table in Table::all() {
            connection.execute_batch(&table.definition("integer NOT NULL PRIMARY KEY"))?;
        }
        let batches = Table::all().map(|_| Vec::new()).collect();
        Ok(Sqlite {
            connection,
            batches,
            statements: Table::all()
                .map(|table| insertion(table, BATCH_ROWS))
                .collect(),
        })
    }

    fn execute<'v>(&self, sql: &str, values: impl Iterator<Item = Value<'v>>) -> io::Result<()> {
        let execute = || {
            let mut statement = self.connection.prepare_cached(sql)?;
            for (index, value) in (1..).zip(values) {
                match value {
                    Value::Number(number) => {
                        statement.raw_bind_parameter::<usize, _>(index, number)?
                    }
                    Value::Text(text) => statement.raw_bind_parameter::<usize, _>(index, text)?,
                }
            }
            statement.raw_execute().map(drop)
        };
        execute().map_err(io::Error::other)
    }
}

/// Returns the statement that inserts this many rows.
fn insertion(table: Table, rows: usize) -> String {
    let row = format!("({})", vec!["?"; table.columns().count()].join(","));
    format!(
        "INSERT INTO {} VALUES {}",
        table.name(),
        vec![row; rows].join(",")
    )
}

impl Store for Sqlite {
    fn insert(&mut self, table: Table, row: &[Value]) -> io::Result<()> {
        if row.iter().any(|value| matches!(value, Value::Text(_))) {
            return self.execute(&insertion(table, 1), row.iter().copied());
        }
        let index = table as usize;
        for value in row {
            if let Value::Number(number) = value {
                self.batches[index].push(*number);
            }
        }
        if self.batches[index].len() == BATCH_ROWS * row.len() {
            let values = self.batches[index].iter().copied().map(Value::Number);
            self.execute(&self.statements[index], values)?;
            self.batches[index].clear();
        }
        Ok(())
    }

    fn finish(self) -> io::Result<()> {
        for (table, batch) in Table::all().zip(&self.batches) {
            let rows = batch.len() / table.columns().count();
            if rows != 0 {
                let values = batch.iter().copied().map(Value::Number);
                self.execute(&insertion(table, rows), values)?;
            }
        }
        self.connection
            .execute_batch(INDEXES)
            .map_err(|error| io::Error::other(IndexError(error)))?;
        let end = format!("{}COMMIT;", schema::views("printf('%x', "));
        self.connection
            .execute_batch(&end)
            .map_err(io::Error::other)?;
        self.connection
            .close()
            .map_err(|(_, error)| io::Error::other(error))
    }
}
