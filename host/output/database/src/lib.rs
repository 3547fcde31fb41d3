//! Exports branches and calls in the schema of perf's database scripts, which `exported-sql-viewer.py` opens.
//!
//! `export` takes samples and calls in order and hands rows to a `Store`: `sqlite` or `postgres`. No sample or call is kept, so
//! memory follows the number of symbols and call paths.

mod calls;
mod export;
mod names;
mod postgres;
mod schema;
mod sqlite;
mod store;

use ptframe_engine::Decoding;
use ptframe_sdk::wants;
use std::io::{self, Write};
use std::path::Path;

/// The bits for `Settings::wants`.
pub fn wants() -> u32 {
    export::ITRACE.wants() | ptframe_stacks::WANTS | wants::CYCLES
}

/// `path` must be an empty file. It is of no use after an error.
pub fn write_sqlite(decoding: &Decoding, path: &Path) -> io::Result<()> {
    export::export(
        decoding,
        sqlite::Sqlite::create(path).map_err(io::Error::other)?,
    )
}

/// Whether an error of [`write_sqlite`] is about the database, and not about the decode.
pub fn is_from_sqlite(error: &io::Error) -> bool {
    error
        .get_ref()
        .is_some_and(|cause| cause.is::<rusqlite::Error>())
}

/// Writes a script for `psql`.
pub fn write_postgres(decoding: &Decoding, out: impl Write + Send) -> io::Result<()> {
    export::export(decoding, postgres::Script::start(out)?)
}
