//! The pages of a column (Parquet's `Encodings.md`). A page of data says which rows are not null,
//! and then has the values of those.

use super::delta;
use super::hybrid::{list_indexes, list_levels, pack_bits, repeat_first_index, repeat_validity};
use super::lists::{Lists, plain_text};
use crate::batch::{Dictionary, Value};
use arrow_schema::DataType;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use std::io;

/// The values of a page stay in the CPU's cache until they are compressed.
pub const PAGE_ROWS: usize = 1 << 17;
/// A page of lists ends with the row that brings it to this size.
const LIST_PAGE_BYTES: usize = 1 << 20;
/// Traces repeat so much that the fastest levels compress them well.
const ZSTD_LEVEL: i32 = 1;

/// A page, and its size before compression.
pub type Compressed = (Page, usize);

pub struct Compressor {
    zstd: zstd::bulk::Compressor<'static>,
    /// The page that is being made.
    plain: Vec<u8>,
}

impl Compressor {
    pub fn new() -> io::Result<Compressor> {
        Ok(Compressor {
            zstd: zstd::bulk::Compressor::new(ZSTD_LEVEL)?,
            plain: Vec::new(),
        })
    }

    pub fn dictionary_page(&mut self, values: &[Value], of: &DataType) -> io::Result<Compressed> {
        self.plain.clear();
        for value in values {
            if let Value::Text(text) = value {
                plain_text(text, &mut self.plain);
            } else {
                let width = if *of == DataType::Int32 { 4 } else { 8 };
                let bytes = value.number().unwrap_or(0).to_le_bytes();
                self.plain.extend(&bytes[..width]);
            }
        }
        let page = Page::DictionaryPage {
            buf: self.zstd.compress(&self.plain)?.into(),
            num_values: values.len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        Ok((page, self.plain.len()))
    }

    /// `indexes` are those of a [`Dictionary`], and `keys` those of its column.
    pub fn index_pages(
        &mut self,
        indexes: &[u32],
        keys: &[u32],
        rows: usize,
    ) -> io::Result<Vec<Compressed>> {
        if indexes.iter().all(|&index| index == indexes[0]) {
            self.plain.clear();
            let is_valid = indexes[0] != Dictionary::NULL;
            repeat_validity(is_valid, rows, &mut self.plain);
            repeat_first_index(if is_valid { rows } else { 0 }, &mut self.plain);
            return Ok(vec![self.data_page(rows, Encoding::RLE_DICTIONARY)?]);
        }
        let has_nulls = indexes.contains(&Dictionary::NULL);
        let valid = indexes.iter().filter(|&&index| index != Dictionary::NULL);
        let largest = valid.max().copied().unwrap_or(0);
        let mut pages = Vec::new();
        let mut of_rows = Vec::new();
        for start in (0..rows).step_by(PAGE_ROWS) {
            let part = start..rows.min(start + PAGE_ROWS);
            of_rows.clear();
            if keys.is_empty() {
                of_rows.extend(&indexes[part.clone()]);
            } else {
                of_rows.extend(keys[part.clone()].iter().map(|&key| indexes[key as usize]));
            }
            self.plain.clear();
            if has_nulls && of_rows.iter().fold(0, |most, &it| it.max(most)) == Dictionary::NULL {
                let is_valid = |&index: &u32| u8::from(index != Dictionary::NULL);
                list_levels::<1, _>(&of_rows, is_valid, &mut self.plain);
                of_rows.retain(|&index| index != Dictionary::NULL);
            } else {
                repeat_validity(true, part.len(), &mut self.plain);
            }
            match largest {
                0..0x100 => list_indexes::<1>(&of_rows, &mut self.plain),
                0x100..0x1_0000 => list_indexes::<2>(&of_rows, &mut self.plain),
                _ => list_indexes::<3>(&of_rows, &mut self.plain),
            }
            pages.push(self.data_page(part.len(), Encoding::RLE_DICTIONARY)?);
        }
        Ok(pages)
    }

    /// Numbers, as their differences.
    pub fn delta_page(&mut self, rows: &[Option<i64>]) -> io::Result<Compressed> {
        let numbers = self.start_page(rows);
        delta::write(&numbers, &mut self.plain);
        self.data_page(rows.len(), Encoding::DELTA_BINARY_PACKED)
    }

    /// Truth values, as bits.
    pub fn truth_page(&mut self, rows: &[Option<i64>]) -> io::Result<Compressed> {
        let truths = self.start_page(rows);
        pack_bits::<1, _>(&truths, |&truth| u8::from(truth != 0), &mut self.plain);
        self.data_page(rows.len(), Encoding::PLAIN)
    }

    pub fn list_pages(&mut self, rows: &[Value]) -> io::Result<Vec<Compressed>> {
        let mut pages = Vec::new();
        let mut lists = Lists::default();
        for (index, &row) in rows.iter().enumerate() {
            lists.push(row);
            if lists.bytes() >= LIST_PAGE_BYTES || index + 1 == rows.len() {
                self.plain.clear();
                let levels = lists.finish(&mut self.plain);
                pages.push(self.data_page(levels, Encoding::PLAIN)?);
            }
        }
        Ok(pages)
    }

    /// Writes which rows are null, and returns the values of the others.
    fn start_page(&mut self, rows: &[Option<i64>]) -> Vec<i64> {
        let mut values = Vec::with_capacity(rows.len());
        values.extend(rows.iter().flatten());
        self.plain.clear();
        if values.len() == rows.len() {
            repeat_validity(true, rows.len(), &mut self.plain);
        } else {
            list_levels::<1, _>(rows, |row| row.is_some().into(), &mut self.plain);
        }
        values
    }

    fn data_page(&mut self, levels: usize, encoding: Encoding) -> io::Result<Compressed> {
        let page = Page::DataPage {
            buf: self.zstd.compress(&self.plain)?.into(),
            num_values: levels as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        Ok((page, self.plain.len()))
    }
}
