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
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
mod switches;

#[cfg(feature = "sqlite")]
pub use sqlite::{SQLITE_SIDE_FILES, is_from_sqlite, write_sqlite};

use ptframe_engine::Decoding;
use ptframe_sdk::wants;
use std::io::{self, Write};

/// Returns the [`wants`](mod@wants) bits to decode with.
pub fn wants() -> u32 {
    export::ITRACE.wants() | ptframe_stacks::WANTS | wants::CYCLES
}

/// Writes a script for `psql`.
pub fn write_postgres(decoding: &Decoding, out: &mut (dyn Write + Send)) -> io::Result<()> {
    export::export(decoding, postgres::PsqlScript::start(out)?)
}
