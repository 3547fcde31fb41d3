//! Finds where each record starts. The AUXTRACE index is not used: simpleperf's differs, and a cut file has none.

use super::source::Part;
use crate::format::cursor::Cursor;
use crate::{ByteOrder, CpuMode, Error, Result, Warning, kind};

pub const RECORD_HEADER_SIZE: usize = 8;
const OFFSET_BITS: u32 = 48;
/// The most files that a recording may have, counting decompressed ones.
pub const MAX_PARTS: usize = 1 << (64 - OFFSET_BITS);

/// A record's header, time and place. [`crate::PerfData::parse`] gives the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordRef {
    /// 0 when the record has none.
    pub time: u64,
    /// The number of the part above the offset.
    location: u64,
    /// See [`kind`].
    pub kind: u32,
    pub misc: u16,
    /// With the header, but without the data that follows an AUXTRACE or HEADER_TRACING_DATA.
    pub size: u16,
}

impl RecordRef {
    /// The offset in the record's file, or in the decompressed data for a record that was compressed.
    #[inline]
    pub fn offset(self) -> u64 {
        self.location & ((1 << OFFSET_BITS) - 1)
    }

    pub fn cpumode(self) -> CpuMode {
        CpuMode::from_misc(self.misc)
    }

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
    /// Exactly to this offset.
    Declared(usize),
    /// To the end of the part, which may have been cut anywhere.
    Open,
    /// The same, but a recorder that died may also have left bytes that are not records.
    Unfinished,
}

pub struct Scanner<'a> {
    pub part: &'a Part,
    pub part_number: usize,
    pub order: ByteOrder,
    pub extent: Extent,
    /// The most records that the part may hold.
    pub limit: usize,
}

impl Scanner<'_> {
    /// Lists the records from `start` on.
    pub fn scan(&self, start: usize, warnings: &mut Vec<Warning>) -> Result<Vec<RecordRef>> {
        let mut records = Vec::new();
        if let Some((offset, problem)) = self
            .walk(start, &mut records)
            .map_err(|error| self.part.locate(error))?
        {
            let offset = offset as u64;
            let message = format!(
                "the recording is cut short: {problem} at {}; everything before the cut is used",
                self.part.place(offset)
            );
            warnings.push(Warning {
                message,
                offset,
                data_lost: true,
            });
        }
        Ok(records)
    }

    /// Returns where and how the records break off, if they do.
    fn walk(&self, mut at: usize, records: &mut Vec<RecordRef>) -> Result<Option<(usize, String)>> {
        let bytes = match self.extent {
            Extent::Declared(end) => &self.part.bytes()[..end],
            _ => self.part.bytes(),
        };
        let broken = |at: usize, problem: String| match self.extent {
            Extent::Declared(_) => Err(Error::malformed(
                format!("the data section ends early: {problem}"),
                at as u64,
            )),
            _ => Ok(Some((at, problem))),
        };
        while at < bytes.len() {
            let rest = &bytes[at..];
            if rest.len() < RECORD_HEADER_SIZE {
                return broken(at, "only part is there of the record header".into());
            }
            let mut header = Cursor::new(rest, self.order, "record", at as u64);
            let (kind, misc, size) = (header.u32()?, header.u16()?, header.u16()?);
            if usize::from(size) < RECORD_HEADER_SIZE {
                if self.extent == Extent::Unfinished {
                    return broken(at, "there are no more records".into());
                }
                return Err(Error::malformed(
                    format!("impossible size {size} of the record"),
                    at as u64,
                ));
            }
            let Some(body) = rest.get(RECORD_HEADER_SIZE..size.into()) else {
                return broken(
                    at,
                    format!(
                        "only {} of {size} bytes are there of the {} record",
                        rest.len(),
                        kind::name(kind)
                    ),
                );
            };
            let mut body = Cursor::new(body, self.order, "record", at as u64);
            let attached = match kind {
                kind::AUXTRACE => body.u64()?,
                kind::HEADER_TRACING_DATA => body.u32()?.into(),
                _ => 0,
            };
            if records.len() == self.limit {
                let reason = format!(
                    "more than {} records, the limit for so little compressed data,",
                    self.limit
                );
                return Err(Error::malformed(reason, at as u64));
            }
            records.push(RecordRef {
                time: 0,
                location: (self.part_number as u64) << OFFSET_BITS | at as u64,
                kind,
                misc,
                size,
            });
            let left = rest.len() - usize::from(size);
            if attached > left as u64 {
                return broken(
                    at,
                    format!(
                        "only {left} of {attached} bytes are there after the {} record",
                        kind::name(kind)
                    ),
                );
            }
            at += usize::from(size) + attached as usize;
        }
        Ok(None)
    }
}
