//! An open recording.

mod aux_data;
mod decompress;
mod events;
mod load;
mod order;
mod scan;
mod source;

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

pub use aux_data::{AuxBuffer, AuxSample};
pub use scan::RecordRef;
pub use source::KcoreDir;

use crate::Tracepoint;
use crate::format::cursor::Cursor;
use crate::{
    Attr, AuxtraceInfo, ByteOrder, Error, Features, IdEntry, Record, Result, Sample, SampleId,
    TimeConv, Warning, kind,
};
use events::Events;
use scan::RECORD_HEADER_SIZE;
use source::{Directory, Part};

/// A mapped recording, with an index of its records. Every record has been checked.
///
/// The methods that take a [`RecordRef`] may panic if it comes from another recording.
#[derive(Default)]
pub struct PerfData {
    parts: Vec<Part>,
    order: ByteOrder,
    is_pipe: bool,
    events: Events,
    features: Features,
    in_file_order: Vec<RecordRef>,
    /// `None` when it would equal `in_file_order`.
    by_time: Option<Vec<RecordRef>>,
    aux_records: Vec<RecordRef>,
    auxtrace_info: Option<AuxtraceInfo>,
    time_conv: Option<TimeConv>,
    kcore_dirs: Vec<KcoreDir>,
    warnings: Vec<Warning>,
    /// Each compressed record, with the number of the part that it was decompressed to and that part's length after it.
    compressed: Vec<(usize, u64, RecordRef)>,
}

impl PerfData {
    /// Opens a file, a FIFO, or the folder that `perf record --threads` or `--kcore` makes.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(Error::io("cannot open"))?;
        let metadata = file.metadata().map_err(Error::io("cannot open"))?;
        if metadata.is_dir() {
            let main = path.join("data");
            if !main.exists() {
                return Err(Error::NoDataFile(path.into()));
            }
            Self::load(Part::open_member(&main)?, Directory::list(path)?)
        } else if metadata.is_file() {
            // Some file systems cannot map files.
            Self::load(
                Part::map(&file, None).or_else(|_| Part::spool(file))?,
                Directory::default(),
            )
        } else {
            Self::from_reader(file)
        }
    }

    /// Reads a stream to its end, through an unlinked temporary file.
    pub fn from_reader(reader: impl Read) -> Result<Self> {
        Self::load(Part::spool(reader)?, Directory::default())
    }

    pub fn from_static(bytes: &'static [u8]) -> Result<Self> {
        Self::load(Part::from_static(bytes), Directory::default())
    }

    /// What is wrong with the recording, for the user to read.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The whole file, or a folder's file `data`.
    pub fn file_bytes(&self) -> &[u8] {
        self.parts.first().map_or(&[], Part::bytes)
    }

    /// Says that a range of [`PerfData::file_bytes`] is no longer needed. It stays readable.
    pub fn release(&self, range: Range<usize>) {
        if let Some(part) = self.parts.first() {
            part.release(range);
        }
    }

    pub fn byte_order(&self) -> ByteOrder {
        self.order
    }

    /// Whether the recording was written with `-o -`.
    pub fn is_pipe(&self) -> bool {
        self.is_pipe
    }

    /// The host's comes first.
    pub fn kcore_dirs(&self) -> &[KcoreDir] {
        &self.kcore_dirs
    }

    pub fn features(&self) -> &Features {
        &self.features
    }

    pub fn attrs(&self) -> &[Attr] {
        &self.events.attrs
    }

    /// The index in [`Self::attrs`] of the event with this id.
    pub fn attr_index(&self, id: u64) -> Option<usize> {
        self.events.attr_index(id)
    }

    /// The format of the raw samples of an event, given by its index in [`Self::attrs`].
    pub fn tracepoint(&self, attr: usize) -> Option<&Tracepoint> {
        self.events.tracepoint(self.attrs().get(attr)?)
    }

    /// The entries of all ID_INDEX records.
    pub fn id_entries(&self) -> &[IdEntry] {
        &self.events.id_entries
    }

    pub fn id_entry(&self, id: u64) -> Option<&IdEntry> {
        self.events.id_entry(id)
    }

    pub fn auxtrace_info(&self) -> Option<&AuxtraceInfo> {
        self.auxtrace_info.as_ref()
    }

    pub fn time_conv(&self) -> Option<TimeConv> {
        self.time_conv
    }

    /// Every record, in the order in which `perf script` handles them.
    ///
    /// Times other than 0 never decrease, and equal ones keep the file's order. Sideband with time 0 comes first.
    /// Other records without a time, such as AUXTRACE_ERROR, come where perf would meet them.
    pub fn records(&self) -> &[RecordRef] {
        self.by_time.as_deref().unwrap_or(&self.in_file_order)
    }

    pub fn records_in_file_order(&self) -> &[RecordRef] {
        &self.in_file_order
    }

    /// The record with its header, in the recording's byte order.
    pub fn bytes(&self, record: RecordRef) -> &[u8] {
        &self.parts[record.part()].bytes()[record.offset() as usize..record.end()]
    }

    /// The file of a directory that holds a record, and its offset there or that of the compressed record around it.
    pub(crate) fn place_in_file(&self, record: RecordRef) -> (Option<&str>, u64) {
        let before = self
            .compressed
            .partition_point(|&(part, end, _)| (part, end) < (record.part(), record.end() as u64));
        let outer = self
            .compressed
            .get(before)
            .filter(|(part, ..)| *part == record.part())
            .map_or(record, |entry| entry.2);
        (self.parts[outer.part()].name.as_deref(), outer.offset())
    }

    /// Does not fail for a record of this recording.
    #[inline]
    pub fn parse(&self, record: RecordRef) -> Result<Record<'_>> {
        let parsed = match record.kind {
            kind::SAMPLE => return self.sample(record).map(Record::Sample),
            sideband if kind::has_origin(sideband) => {
                self.split_sideband(record).and_then(|(attr, body, _)| {
                    Record::parse_kernel(record.kind, record.misc, body, &self.attrs()[attr])
                })
            }
            _ => Record::parse_user(
                record.kind,
                record.misc,
                Self::body(&self.parts, self.order, record),
            ),
        };
        parsed.map_err(|error| self.parts[record.part()].locate(error))
    }

    /// Parses a record that must be a sample.
    pub fn sample(&self, record: RecordRef) -> Result<Sample<'_>> {
        let body = Self::body(&self.parts, self.order, record);
        let attr = self
            .events
            .of_sample(body)
            .filter(|_| record.kind == kind::SAMPLE);
        let parsed = attr
            .ok_or_else(|| body.error("no event describes the fields"))
            .and_then(|attr| {
                let mut sample = Sample::parse(
                    record.misc,
                    body,
                    &self.attrs()[attr],
                    self.events.has_branch_counters[attr],
                )?;
                self.events.complete(&mut sample.origin, attr);
                Ok(sample)
            });
        parsed.map_err(|error| self.parts[record.part()].locate(error))
    }

    /// Where and when a record of the kernel's was made. Empty for the recorder's own records.
    #[inline]
    pub fn origin(&self, record: RecordRef) -> SampleId {
        let origin = match record.kind {
            kind::SAMPLE => self.sample(record).map(|sample| sample.origin),
            sideband if kind::has_origin(sideband) => {
                self.split_sideband(record).and_then(|(attr, _, trailer)| {
                    let mut origin = SampleId::parse_trailer(trailer, &self.attrs()[attr])?;
                    self.events.complete(&mut origin, attr);
                    Ok(origin)
                })
            }
            _ => return SampleId::default(),
        };
        origin.unwrap_or_default()
    }

    /// A record's event, its own fields, and its `sample_id`.
    #[inline]
    fn split_sideband(&self, record: RecordRef) -> Result<(usize, Cursor<'_>, Cursor<'_>)> {
        let mut body = Self::body(&self.parts, self.order, record);
        let attr = self
            .events
            .of_sideband(body)
            .ok_or_else(|| body.error("no event describes the fields"))?;
        let trailer = body.take_last(self.attrs()[attr].trailer_size())?;
        Ok((attr, body, trailer))
    }

    #[inline]
    fn body(parts: &[Part], order: ByteOrder, record: RecordRef) -> Cursor<'_> {
        let bytes = &parts[record.part()].bytes()
            [record.offset() as usize + RECORD_HEADER_SIZE..record.end()];
        Cursor::new(bytes, order, "record", record.offset())
    }
}

impl std::fmt::Debug for PerfData {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PerfData")
            .field("records", &self.in_file_order.len())
            .finish_non_exhaustive()
    }
}
