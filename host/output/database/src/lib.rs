//! Exports branches and calls in the schema of perf's database scripts, which `exported-sql-viewer.py` opens.
//!
//! `export` walks the trace in order and hands rows to a `Store`: `sqlite` or `postgres`. No sample or call is kept, so
//! memory follows the number of symbols and call paths.

mod calls;
mod export;
mod names;
mod postgres;
mod schema;
mod sqlite;
mod store;

use ptframe_engine::{Decoding, WANTS_HISTORY};
use ptframe_sdk::wants;
use std::io::{self, Write};
use std::path::Path;

/// What to decode with.
pub const WANTS: u32 = wants::TIME | wants::CYCLES | wants::POWER | wants::PAYLOADS | WANTS_HISTORY;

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
