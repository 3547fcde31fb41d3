//! The columns of each table, and what fills its batches.

mod calls;
mod edges;
mod functions;
mod place;
mod samples;
mod thread;

use crate::batch::{Batch, Part};
use crate::columns::Columns;
use crate::request::{Error, Request, Table};
use arrow_schema::Field;
use ptframe_engine::Decoding;
use std::io;
use std::sync::Arc;

/// Takes each batch. None is empty.
pub type Take<'a> = dyn FnMut(Box<dyn Batch>) -> io::Result<()> + Send + 'a;

pub fn fields(request: &Request) -> Result<Vec<Field>, Error> {
    Ok(match request.table {
        Table::Samples | Table::Gaps => samples::columns(request)?.fields(),
        Table::Calls => calls::columns(request)?.fields(),
        Table::Edges => edges::columns(request)?.fields(),
        Table::Functions => functions::columns(request)?.fields(),
    })
}

/// Decodes the trace into batches. All but the last have `batch_rows` rows.
pub fn fill(
    decoding: &Decoding,
    request: &Request,
    batch_rows: usize,
    take: &mut Take,
) -> Result<(), Error> {
    match request.table {
        Table::Samples | Table::Gaps => samples::fill(decoding, request, batch_rows, take),
        Table::Calls => calls::fill(decoding, request, batch_rows, take),
        Table::Edges => edges::fill(decoding, request, batch_rows, take),
        Table::Functions => functions::fill(decoding, request, batch_rows, take),
    }
}

/// Hands over a table of totals, which has an entry for each row.
fn take_all<E: Send + 'static>(
    entries: impl IntoIterator<Item = E>,
    columns: Columns<Part<E>>,
    batch_rows: usize,
    take: &mut Take,
) -> io::Result<()> {
    let columns = Arc::new(columns);
    let mut entries = entries.into_iter().peekable();
    while entries.peek().is_some() {
        let part = Part::one_each(entries.by_ref().take(batch_rows).collect());
        let count = part.entries.len();
        take(columns.batch(part, count))?;
    }
    Ok(())
}
