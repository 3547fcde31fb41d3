//! Encodes the columns of one row group.
//!
//! Arrow's writer would hash each value of a column to find its dictionary, which takes ten times as
//! long as decoding the trace. A batch has its dictionaries already, so columns are made of
//! [pages](super::pages) directly. The `parquet` crate then handles no single value, and need not be
//! optimised, which would take a tenth of the time of a build.

use super::io_error;
use super::pages::{Compressed, Compressor, PAGE_ROWS};
use crate::batch::{Batch, Keyed};
use arrow_schema::{DataType, SchemaRef};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::io::{self, Write};

pub struct Encoder {
    pub schema: SchemaRef,
    pub columns: Vec<ColumnDescPtr>,
}

/// One column of a row group, ready to be written.
pub struct Chunk {
    bytes: Bytes,
    description: ColumnCloseResult,
}

impl Encoder {
    pub fn encode(&self, batch: &dyn Batch) -> Result<Vec<Chunk>> {
        let rows = batch.rows();
        let mut compressor = Compressor::new()?;
        // Columns such as `ip` and `file_offset` often differ only in their dictionaries.
        let mut index_pages = FxHashMap::default();
        let mut chunks = Vec::new();
        for (index, field) in self.schema.fields().iter().enumerate() {
            let column = batch.column(index);
            let mut pages = Vec::new();
            let mut statistics = None;
            match field.data_type() {
                DataType::List(_) => {
                    pages = compressor.list_pages(&column.gather(&column.values, rows))?;
                }
                DataType::Boolean => {
                    for page in numbers(&column, rows).chunks(PAGE_ROWS) {
                        pages.push(compressor.truth_page(page)?);
                    }
                }
                DataType::Int64 if column.values.len() > 1 => {
                    let numbers = numbers(&column, rows);
                    for page in numbers.chunks(PAGE_ROWS) {
                        pages.push(compressor.delta_page(page)?);
                    }
                    statistics = Some(range_of(&numbers));
                }
                data_type => {
                    let dictionary = column.dictionary();
                    pages.push(compressor.dictionary_page(&dictionary.values, data_type)?);
                    let others = match index_pages.entry((column.keys.as_ptr(), dictionary.indexes))
                    {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(new) => {
                            let pages = compressor.index_pages(&new.key().1, column.keys, rows)?;
                            new.insert(pages)
                        }
                    };
                    pages.extend_from_slice(others);
                }
            }
            chunks.push(chunk_of(
                pages,
                statistics,
                self.columns[index].clone(),
                rows,
            )?);
        }
        Ok(chunks)
    }
}

/// The number of each row.
fn numbers(column: &Keyed, rows: usize) -> Vec<Option<i64>> {
    let of_entries = column
        .values
        .iter()
        .map(|value| Some(value.number()? as i64));
    column.gather(&Vec::from_iter(of_entries), rows)
}

/// With this a reader can pass over the row groups that are outside a span of time.
fn range_of(numbers: &[Option<i64>]) -> Statistics {
    let valid = || numbers.iter().copied().flatten();
    let nulls = numbers.len() - valid().count();
    Statistics::int64(
        valid().min(),
        valid().max(),
        None,
        Some(nulls as u64),
        false,
    )
}

/// Joins the pages of a column. If it has a dictionary, that is the first.
fn chunk_of(
    pages: Vec<Compressed>,
    statistics: Option<Statistics>,
    column: ColumnDescPtr,
    rows: usize,
) -> Result<Chunk> {
    let mut out = TrackedWrite::new(Vec::new());
    let mut writer = SerializedPageWriter::new(&mut out);
    let mut encodings = BTreeSet::from([Encoding::RLE]);
    let mut dictionary_bytes = None;
    let mut plain_bytes = 0;
    let mut levels = 0;
    for (page, size) in pages {
        encodings.insert(page.encoding());
        let is_dictionary = page.is_dictionary_page();
        let written = writer.write_page(CompressedPage::new(page, size))?;
        plain_bytes += written.uncompressed_size as i64;
        if is_dictionary {
            dictionary_bytes = Some(written.bytes_written as i64);
        } else {
            levels += i64::from(written.num_values);
        }
    }
    let bytes = Bytes::from(out.into_inner()?);
    let mut metadata = ColumnChunkMetaData::builder(column)
        .set_encodings(Vec::from_iter(encodings))
        .set_compression(Compression::ZSTD(Default::default()))
        .set_num_values(levels)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(plain_bytes)
        .set_dictionary_page_offset(dictionary_bytes.and(Some(0)))
        .set_data_page_offset(dictionary_bytes.unwrap_or(0));
    if let Some(statistics) = statistics {
        metadata = metadata.set_statistics(statistics);
    }
    let description = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: rows as u64,
        metadata: metadata.build()?,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok(Chunk { bytes, description })
}

/// Writes a row group, unless encoding it has failed.
pub fn append<W: Write + Send>(
    chunks: Result<Vec<Chunk>>,
    file: &mut SerializedFileWriter<W>,
) -> io::Result<()> {
    let write = |chunks: Vec<Chunk>| {
        let mut group = file.next_row_group()?;
        for chunk in chunks {
            group.append_column(&chunk.bytes, chunk.description)?;
        }
        group.close().map(drop)
    };
    chunks.and_then(write).map_err(io_error)
}
