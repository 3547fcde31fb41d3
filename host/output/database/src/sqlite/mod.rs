//! Writes rows into an SQLite file.

mod batch;

use crate::export::export;
use crate::schema::{self, INDEXES, Table};
use crate::store::{Store, Value};
use batch::{Batch, insertion};
use ptframe_engine::Decoding;
use rusqlite::{Connection, OpenFlags};
use std::io;
use std::path::Path;

/// The size of the file's pages. With four times SQLite's default, it starts fewer new ones.
const PAGE_BYTES: u32 = 16 << 10;

/// The suffixes of the files in which SQLite keeps parts of a database, beside its main file.
pub const SQLITE_SIDE_FILES: &[&str] = &["-wal", "-shm", "-journal"];

/// Writes an SQLite database into the empty file at `path`. After an error, the file is of no use.
pub fn write_sqlite(decoding: &Decoding, path: &Path) -> io::Result<()> {
    let store = Sqlite::create(path).map_err(io::Error::other)?;
    export(decoding, store)
}

/// Whether an error of [`write_sqlite`] is about the database, and not about the decode.
pub fn is_from_sqlite(error: &io::Error) -> bool {
    error
        .get_ref()
        .is_some_and(|cause| cause.is::<rusqlite::Error>() || cause.is::<IndexError>())
}

/// A failure while the indexes were made. SQLite sorts their rows in temporary files, and does not
/// say which disk is full.
#[derive(Debug, thiserror::Error)]
#[error("sorting for its indexes, which needs room in TMPDIR ({})", std::env::temp_dir().display())]
struct IndexError(#[source] rusqlite::Error);

/// An SQLite database that is filled in one transaction.
struct Sqlite {
    connection: Connection,
    /// For each table, the rows that wait. That of a table with text stays empty.
    batches: Vec<Batch>,
}

impl Sqlite {
    /// Creates the tables in the empty file at `path`.
    pub fn create(path: &Path) -> rusqlite::Result<Sqlite> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        // A relative path that starts with `file:` would be read as a URI.
        let connection = Connection::open_with_flags(Path::new(".").join(path), flags)?;
        // Each table has a statement for one row, and one for a batch.
        connection.set_prepared_statement_cache_capacity(2 * Table::all().count());
        connection.execute_batch(&format!("PRAGMA page_size = {PAGE_BYTES};"))?;
        // The file is thrown away if anything fails, so it needs no journal.
        connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;")?;
        for table in Table::all() {
            connection.execute_batch(&table.definition("integer NOT NULL PRIMARY KEY"))?;
        }
        Ok(Sqlite {
            connection,
            batches: Table::all().map(Batch::new).collect(),
        })
    }

    fn insert_at_once(&self, table: Table, row: &[Value]) -> rusqlite::Result<()> {
        let mut statement = self.connection.prepare_cached(&insertion(table, 1))?;
        for (index, value) in (1_usize..).zip(row) {
            match *value {
                Value::Number(number) => statement.raw_bind_parameter(index, number)?,
                Value::Text(text) => statement.raw_bind_parameter(index, text)?,
            }
        }
        statement.raw_execute()?;
        Ok(())
    }
}

impl Store for Sqlite {
    // Where a row is made, the kinds of its values are known, so inlining leaves only a copy.
    #[inline(always)]
    fn insert(&mut self, table: Table, row: &[Value]) -> io::Result<()> {
        if row.iter().any(|value| value.number().is_none()) {
            return self.insert_at_once(table, row).map_err(io::Error::other);
        }
        let batch = &mut self.batches[table as usize];
        batch.push(row.iter().map(|value| value.number().unwrap_or_default()));
        if batch.is_full() {
            batch.flush(&self.connection).map_err(io::Error::other)?;
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        for batch in &mut self.batches {
            batch.flush(&self.connection).map_err(io::Error::other)?;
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
