//! A trace as tables, for DuckDB, pandas and Spark.
//!
//! A billion branches come from a few thousand places, in a few threads. So a batch holds each
//! place and each thread once, and a row only their numbers (`batch`). Arrow's dictionaries and
//! Parquet's have the same shape, and so no value is hashed or copied row by row.
//!
//! - `rows` has the columns of each table, and fills its batches.
//! - `arrow` and `parquet` turn batches into those formats.

mod arrow;
mod batch;
mod columns;
mod parquet;
mod request;
mod rows;

pub use parquet::write_parquet;
pub use request::{Error, Request, SCHEMA_VERSION, Table};

use arrow_array::RecordBatch;
use ptframe_engine::Decoding;
use std::io;

/// The rows of an Arrow batch. With all the usual columns, it takes about 40 MiB.
const BATCH_ROWS: usize = 1 << 18;

/// Decodes the trace, and hands each batch to `take`. An error from that ends the decode.
pub fn read_batches(
    decoding: &Decoding,
    request: &Request,
    take: &mut (dyn FnMut(RecordBatch) -> io::Result<()> + Send),
) -> Result<(), Error> {
    let schema = request.schema()?;
    rows::fill(decoding, request, BATCH_ROWS, &mut |batch| {
        take(arrow::record_batch(&schema, &*batch).map_err(io::Error::other)?)
    })
}
