//! Writes a Parquet file, with a row group for each batch. Those are encoded on several threads.

mod delta;
mod hybrid;
mod lists;
mod pages;
mod row_group;
#[cfg(test)]
mod tests;

use crate::request::{Error, Request};
use crate::rows;
use parquet::arrow::ArrowWriter;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use ptframe_engine::Decoding;
use row_group::Encoder;
use std::collections::VecDeque;
use std::io::{self, Write};
use std::panic::resume_unwind;

/// While a row group of samples is encoded, it takes 30 to 60 MiB.
const GROUP_ROWS: usize = 1 << 21;
/// One thread makes the rows, and cannot keep more than this many busy.
const MAX_ENCODERS: usize = 8;

/// Decodes the trace, and writes one of its tables. The bytes are the same for any number of
/// threads.
pub fn write_parquet(
    decoding: &Decoding,
    request: &Request,
    out: &mut (dyn Write + Send),
) -> Result<(), Error> {
    let schema = request.schema()?;
    let properties = WriterProperties::builder()
        .set_created_by(format!("ptframe version {}", env!("CARGO_PKG_VERSION")))
        .set_offset_index_disabled(true);
    let writer = ArrowWriter::try_new(out, schema.clone(), Some(properties.build()));
    let opened = writer.and_then(ArrowWriter::into_serialized_writer);
    let (mut file, _) = opened.map_err(io_error)?;
    let encoder = &Encoder {
        schema,
        columns: file.schema_descr().columns().to_vec(),
    };
    let encoders = (decoding.settings().jobs - 1).min(MAX_ENCODERS);
    std::thread::scope(|scope| {
        let mut encoding = VecDeque::new();
        let mut write_oldest = |encoding: &mut VecDeque<std::thread::ScopedJoinHandle<_>>| {
            let Some(oldest) = encoding.pop_front() else {
                return Ok(());
            };
            let group = oldest.join().unwrap_or_else(|panic| resume_unwind(panic));
            row_group::append(group, &mut file)
        };
        rows::fill(decoding, request, GROUP_ROWS, &mut |batch| {
            let encode = move || encoder.encode(&*batch);
            encoding.push_back(std::thread::Builder::new().spawn_scoped(scope, encode)?);
            if encoding.len() > encoders {
                write_oldest(&mut encoding)?;
            }
            Ok(())
        })?;
        while !encoding.is_empty() {
            write_oldest(&mut encoding)?;
        }
        Ok::<(), Error>(())
    })?;
    let gaps = ("ptframe.gaps".into(), decoding.losses().gaps().to_string());
    for (key, value) in request.metadata().into_iter().chain([gaps]) {
        file.append_key_value_metadata(KeyValue::new(key, value));
    }
    file.close().map_err(io_error)?;
    Ok(())
}

/// Takes a failure to write out of its wrapping, so that a closed pipe is still known as one.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => match cause.downcast::<io::Error>() {
            Ok(cause) => *cause,
            Err(cause) => io::Error::other(cause),
        },
        _ => io::Error::other(error),
    }
}
