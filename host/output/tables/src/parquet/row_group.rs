//! Encodes the columns of one row group.
//!
//! Arrow's writer would hash each value of a column to find its dictionary, which takes ten times as
//! long as decoding the trace. A batch has its dictionaries already, so those columns are made of
//! [pages](super::pages) directly. Times, counts and lists go through Arrow's writer.

use super::{io_error, pages};
use crate::arrow;
use crate::batch::{Batch, Keyed};
use arrow_schema::{DataType, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::io::{self, Write};

pub struct Encoder {
    pub schema: SchemaRef,
    pub columns: Vec<ColumnDescPtr>,
    pub factory: ArrowRowGroupWriterFactory,
}

/// One column of a row group, ready to be written.
pub enum Chunk {
    OfArrow(ArrowColumnChunk),
    OfPages(Bytes, ColumnCloseResult),
}

impl Encoder {
    pub fn encode(&self, batch: &dyn Batch) -> Result<Vec<Chunk>> {
        let rows = batch.rows();
        let mut compressor = pages::Compressor::new()?;
        // Columns such as `ip` and `file_offset` often differ only in their dictionaries.
        let mut data_pages = FxHashMap::default();
        let mut chunks = Vec::new();
        let writers = self.factory.create_column_writers(0)?;
        for (index, mut writer) in writers.into_iter().enumerate() {
            let field = self.schema.field(index);
            let column = batch.column(index);
            if !has_dictionary(field.data_type(), &column) {
                let array = arrow::array(&column, field.data_type(), rows)?;
                for leaf in compute_leaves(field, &array)? {
                    writer.write(&leaf)?;
                }
                chunks.push(Chunk::OfArrow(writer.close()?));
                continue;
            }
            let dictionary = column.dictionary();
            let first = compressor.dictionary_page(&dictionary.values, field.data_type())?;
            let others = match data_pages.entry((column.keys.as_ptr(), dictionary.indexes)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let pages = compressor.data_pages(&new.key().1, column.keys, rows)?;
                    new.insert(pages)
                }
            };
            let all = std::iter::once(&first).chain(&*others);
            chunks.push(chunk_of(all, self.columns[index].clone(), rows)?);
        }
        Ok(chunks)
    }
}

fn has_dictionary(data_type: &DataType, column: &Keyed) -> bool {
    match data_type {
        DataType::Boolean | DataType::List(_) => false,
        DataType::Int64 => column.values.len() == 1,
        _ => true,
    }
}

/// Joins a dictionary's page and the pages of data.
fn chunk_of<'a>(
    pages: impl Iterator<Item = &'a pages::Compressed>,
    column: ColumnDescPtr,
    rows: usize,
) -> Result<Chunk> {
    let mut out = TrackedWrite::new(Vec::new());
    let mut writer = SerializedPageWriter::new(&mut out);
    let mut written = Vec::new();
    for (page, size) in pages {
        written.push(writer.write_page(CompressedPage::new(page.clone(), *size))?);
    }
    let bytes = Bytes::from(out.into_inner()?);
    let plain_size: usize = written.iter().map(|page| page.uncompressed_size).sum();
    let metadata = ColumnChunkMetaData::builder(column)
        .set_encodings(vec![
            Encoding::PLAIN,
            Encoding::RLE,
            Encoding::RLE_DICTIONARY,
        ])
        .set_compression(Compression::ZSTD(Default::default()))
        .set_num_values(rows as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(plain_size as i64)
        .set_dictionary_page_offset(Some(0))
        .set_data_page_offset(written[0].bytes_written as i64)
        .build()?;
    let closed = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: rows as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok(Chunk::OfPages(bytes, closed))
}

/// Writes a row group, unless encoding it has failed.
pub fn append<W: Write + Send>(
    chunks: Result<Vec<Chunk>>,
    file: &mut SerializedFileWriter<W>,
) -> io::Result<()> {
    let write = |chunks: Vec<Chunk>| {
        let mut group = file.next_row_group()?;
        for chunk in chunks {
            match chunk {
                Chunk::OfArrow(chunk) => chunk.append_to_row_group(&mut group)?,
                Chunk::OfPages(bytes, closed) => group.append_column(&bytes, closed)?,
            }
        }
        group.close().map(drop)
    };
    chunks.and_then(write).map_err(io_error)
}
