//! Finds where each record starts.
//!
//! The file's AUXTRACE index is not used, because simpleperf's differs and a cut file has none.

use super::part::Part;
use crate::format::cursor::Cursor;
use crate::format::kind::RECORD_HEADER_SIZE;
use crate::{ByteOrder, CpuMode, Error, Result, Warning, kind};

/// The number of bits in a record's location that hold its offset.
const OFFSET_BITS: u32 = 48;
/// The most files that a recording may have, counting decompressed ones.
pub const MAX_PARTS: usize = 1 << (64 - OFFSET_BITS);

/// An entry of the index: a record's header, time and location.
///
/// [`crate::PerfData::parse`] gives the rest of the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordRef {
    /// The time in nanoseconds, or 0 if the record has none.
    pub time: u64,
    /// The offset in the low [`OFFSET_BITS`] bits, and the number of the part above them.
    location: u64,
    /// The record's type: see [`kind`].
    pub kind: u32,
    /// The privilege level and flags: see [`crate::misc`].
    pub misc: u16,
    /// The size in bytes. It includes the header, but not the data that follows an AUXTRACE or a
    /// HEADER_TRACING_DATA.
    pub size: u16,
}

impl RecordRef {
    /// Returns the offset in the record's file, or in the decompressed data if it was compressed.
    #[inline]
    pub fn offset(self) -> u64 {
        self.location & ((1 << OFFSET_BITS) - 1)
    }

    /// Returns the privilege level that the record belongs to.
    pub fn cpumode(self) -> CpuMode {
        CpuMode::from_misc(self.misc)
    }

    /// Returns the number of the [`Part`] that holds the record.
    #[inline]
    pub(crate) fn part(self) -> usize {
        (self.location >> OFFSET_BITS) as usize
    }

    #[inline]
    pub(crate) fn end(self) -> usize {
        self.offset() as usize + usize::from(self.size)
    }
}

/// How far the records of a part reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// They end exactly at this offset, as the file's header says.
    Declared(usize),
    /// They reach to the end of the part, which may have been cut anywhere.
    Open,
    /// Like `Open`, but the recorder died, and may also have left bytes that are not records.
    Unfinished,
}

/// A walk over the record headers of one part.
pub struct Scanner<'a> {
    pub part: &'a Part,
    pub part_number: usize,
    pub order: ByteOrder,
    pub extent: Extent,
    /// The most records that the part may hold.
    pub max_records: usize,
}

/// Where and how a part ends in the middle of a record.
struct Cut {
    offset: u64,
    problem: String,
}

impl Scanner<'_> {
    /// Lists the records from `start` on. Their times are left at 0.
    pub fn scan(&self, start: usize, warnings: &mut Vec<Warning>) -> Result<Vec<RecordRef>> {
        let mut records = Vec::new();
        let cut = self
            .walk(start, &mut records)
            .map_err(|error| self.part.add_name(error))?;
        let Some(Cut { offset, problem }) = cut else {
            return Ok(records);
        };
        if let Extent::Declared(_) = self.extent {
            let reason = format!("the data section ends early: {problem}");
            return Err(self.part.add_name(Error::malformed(reason, offset)));
        }
        let place = self.part.describe_offset(offset);
        let message = format!(
            "the recording is cut short: {problem} at {place}; everything before the cut is used"
        );
        warnings.push(Warning {
            message,
            offset,
            data_lost: true,
        });
        Ok(records)
    }

    /// Appends the records from the offset `at` on, and returns the cut if there is one.
    fn walk(&self, mut at: usize, records: &mut Vec<RecordRef>) -> Result<Option<Cut>> {
        let bytes = match self.extent {
            Extent::Declared(end) => &self.part.bytes()[..end],
            _ => self.part.bytes(),
        };
        while at < bytes.len() {
            let offset = at as u64;
            let cut = |problem: String| Ok(Some(Cut { offset, problem }));
            let rest = &bytes[at..];
            if rest.len() < RECORD_HEADER_SIZE {
                return cut("only part is there of the record header".into());
            }
            let mut header = Cursor::new(rest, self.order, "record", offset);
            let kind = header.u32()?;
            let misc = header.u16()?;
            let size = header.u16()?;
            if usize::from(size) < RECORD_HEADER_SIZE {
                if self.extent == Extent::Unfinished {
                    return cut("there are no more records".into());
                }
                let reason = format!("impossible size {size} of the record");
                return Err(Error::malformed(reason, offset));
            }
            let Some(body) = rest.get(RECORD_HEADER_SIZE..size.into()) else {
                return cut(format!(
                    "only {} of {size} bytes are there of the {} record",
                    rest.len(),
                    kind::name(kind)
                ));
            };
            // Two types of record are followed by data that their size does not include.
            let mut body = Cursor::new(body, self.order, "record", offset);
            let size_after = match kind {
                kind::AUXTRACE => body.u64()?,
                kind::HEADER_TRACING_DATA => body.u32()?.into(),
                _ => 0,
            };
            if records.len() == self.max_records {
                let reason = format!(
                    "more than {} records, the limit for so little compressed data,",
                    self.max_records
                );
                return Err(Error::malformed(reason, offset));
            }
            records.push(RecordRef {
                time: 0,
                location: (self.part_number as u64) << OFFSET_BITS | offset,
                kind,
                misc,
                size,
            });
            let left = rest.len() - usize::from(size);
            if size_after > left as u64 {
                return cut(format!(
                    "only {left} of {size_after} bytes are there after the {} record",
                    kind::name(kind)
                ));
            }
            at += usize::from(size) + size_after as usize;
        }
        Ok(None)
    }
}
