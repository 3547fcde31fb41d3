//! Exports branches and calls in the schema of perf's database scripts, which
//! `exported-sql-viewer.py` opens.
//!
//! `export` takes samples and calls in order. It makes rows with the help of `calls`, `events`,
//! `switches` and `names`, and hands them to a `Store`: `sqlite` or `postgres`. No sample or call
//! is kept, so the memory that it needs depends on the number of symbols and call paths.

mod branch_types;
mod calls;
mod events;
mod export;
mod names;
mod postgres;
mod schema;
mod sqlite;
mod store;
mod switches;

use ptframe_engine::Decoding;
use ptframe_sdk::wants;
use std::io::{self, Write};
use std::path::Path;

/// The suffixes of the files in which SQLite keeps parts of a database, beside its main file.
pub const SQLITE_SIDE_FILES: &[&str] = &["-wal", "-shm", "-journal"];

/// Returns the [`wants`](mod@wants) bits to decode with.
pub fn wants() -> u32 {
    export::ITRACE.wants() | ptframe_stacks::WANTS | wants::CYCLES
}

/// Writes an SQLite database into the empty file at `path`. After an error, the file is of no use.
pub fn write_sqlite(decoding: &Decoding, path: &Path) -> io::Result<()> {
    let store = sqlite::Sqlite::create(path).map_err(io::Error::other)?;
    export::export(decoding, store)
}

/// Whether an error of [`write_sqlite`] is about the database, and not about the decode.
pub fn is_from_sqlite(error: &io::Error) -> bool {
    error
        .get_ref()
        .is_some_and(|cause| cause.is::<rusqlite::Error>() || cause.is::<sqlite::IndexError>())
}

/// Writes a script for `psql`.
pub fn write_postgres(decoding: &Decoding, out: impl Write + Send) -> io::Result<()> {
    export::export(decoding, postgres::PsqlScript::start(out)?)
}
