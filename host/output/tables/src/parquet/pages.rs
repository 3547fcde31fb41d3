//! The pages of a column that has a dictionary (Parquet's `Encodings.md`).
//!
//! A page of data says which rows are not null, and then has an index for each of those. Both are in
//! the "RLE/bit-packing hybrid": runs that either repeat one value, or list a multiple of 8. Indexes
//! here are whole bytes wide, so listing them is a plain copy, and zstd finds what repeats.

use super::ZSTD_LEVEL;
use crate::batch::{Dictionary, Value};
use arrow_schema::DataType;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use std::io;

/// The indexes of a page stay in the CPU's cache until they are compressed.
const PAGE_ROWS: usize = 1 << 17;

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
                self.plain.extend((text.len() as u32).to_le_bytes());
                self.plain.extend(text.as_bytes());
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
    pub fn data_pages(
        &mut self,
        indexes: &[u32],
        keys: &[u32],
        rows: usize,
    ) -> io::Result<Vec<Compressed>> {
        if indexes.iter().all(|&index| index == indexes[0]) {
            self.plain.clear();
            repeat_one(indexes[0], rows, &mut self.plain);
            return Ok(vec![self.data_page(rows)?]);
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
                list_validity(&of_rows, &mut self.plain);
                of_rows.retain(|&index| index != Dictionary::NULL);
            } else {
                repeat_validity(true, part.len(), &mut self.plain);
            }
            match largest {
                0..0x100 => list_indexes::<1>(&of_rows, &mut self.plain),
                0x100..0x1_0000 => list_indexes::<2>(&of_rows, &mut self.plain),
                _ => list_indexes::<3>(&of_rows, &mut self.plain),
            }
            pages.push(self.data_page(part.len())?);
        }
        Ok(pages)
    }

    fn data_page(&mut self, rows: usize) -> io::Result<Compressed> {
        let page = Page::DataPage {
            buf: self.zstd.compress(&self.plain)?.into(),
            num_values: rows as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        Ok((page, self.plain.len()))
    }
}

/// Writes a page on which all rows have the first index, or are all null.
fn repeat_one(index: u32, rows: usize, out: &mut Vec<u8>) {
    repeat_validity(index != Dictionary::NULL, rows, out);
    let bits_per_index = 1;
    out.push(bits_per_index);
    if index != Dictionary::NULL {
        run_header(rows << 1, out);
        out.push(0);
    }
}

fn repeat_validity(is_valid: bool, rows: usize, out: &mut Vec<u8>) {
    let mut run = Vec::new();
    run_header(rows << 1, &mut run);
    run.push(is_valid.into());
    append_with_length(&run, out);
}

fn list_validity(indexes: &[u32], out: &mut Vec<u8>) {
    let mut run = Vec::new();
    run_header(indexes.len().div_ceil(8) << 1 | 1, &mut run);
    let bits = |eight: &[u32]| {
        let is_valid = eight.iter().map(|&it| u8::from(it != Dictionary::NULL));
        is_valid
            .enumerate()
            .fold(0, |byte, (at, bit)| byte | bit << at)
    };
    let (whole, rest) = indexes.as_chunks::<8>();
    run.extend(whole.iter().map(|eight| bits(eight)));
    run.extend((!rest.is_empty()).then(|| bits(rest)));
    append_with_length(&run, out);
}

fn list_indexes<const BYTES: usize>(indexes: &[u32], out: &mut Vec<u8>) {
    out.push(8 * BYTES as u8);
    if indexes.is_empty() {
        return;
    }
    let groups = indexes.len().div_ceil(8);
    run_header(groups << 1 | 1, out);
    let start = out.len();
    out.resize(start + groups * 8 * BYTES, 0);
    let (slots, _) = out[start..].as_chunks_mut::<BYTES>();
    for (slot, index) in slots.iter_mut().zip(indexes) {
        slot.copy_from_slice(&index.to_le_bytes()[..BYTES]);
    }
}

fn append_with_length(runs: &[u8], out: &mut Vec<u8>) {
    out.extend((runs.len() as u32).to_le_bytes());
    out.extend(runs);
}

/// A run's length and, in the lowest bit, whether it is a list. It is a ULEB-128.
fn run_header(mut header: usize, out: &mut Vec<u8>) {
    while header >= 0x80 {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);
}
