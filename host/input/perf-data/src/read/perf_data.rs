//! An open recording.

use std::fmt;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::compressed_trace::DecompressedTrace;
use super::directory::KcoreDir;
use super::events::Events;
use super::part::Part;
use super::scan::RecordRef;
use crate::format::cursor::Cursor;
use crate::format::kind::RECORD_HEADER_SIZE;
use crate::format::record_parser;
use crate::{
    Attr, Aux, AuxtraceInfo, ByteOrder, Features, IdEntry, Record, Result, Sample, SampleId,
    Switch, TimeConv, Tracepoint, Warning, kind,
};

const NO_EVENT: &str = "no event describes the fields";

/// A recording that is mapped into memory, with an index of its records. Every record has been
/// checked.
///
/// The methods that take a [`RecordRef`] may panic if it comes from another recording.
#[derive(Default)]
pub struct PerfData {
    /// The main file comes first.
    pub(super) parts: Vec<Part>,
    pub(super) order: ByteOrder,
    pub(super) is_pipe: bool,
    pub(super) events: Events,
    pub(super) features: Features,
    pub(super) in_file_order: Vec<RecordRef>,
    /// The sorted records, or `None` if they would equal `in_file_order`.
    pub(super) by_time: Option<Vec<RecordRef>>,
    /// The records that carry trace, in the file's order.
    pub(super) aux_records: Vec<RecordRef>,
    pub(super) auxtrace_info: Option<AuxtraceInfo>,
    pub(super) time_conv: Option<TimeConv>,
    pub(super) kcore_dirs: Vec<KcoreDir>,
    pub(super) warnings: Vec<Warning>,
    /// The compressed records, in the order of their output.
    pub(super) compressed: Vec<CompressedRecord>,
    pub(super) decompressed_trace: Option<DecompressedTrace>,
    /// The CALLCHAIN_DEFERRED records, by their tids and cookies.
    pub(super) deferred_frames: FxHashMap<(Option<i32>, u64), RecordRef>,
}

/// A compressed record, and where its contents went.
pub(super) struct CompressedRecord {
    pub record: RecordRef,
    /// The number of the part that it was decompressed to.
    pub output_part: usize,
    /// The length of that part once this record had been decompressed.
    pub output_end: u64,
}

/// A sideband record, split into its own fields and its `sample_id`.
struct SidebandFields<'a> {
    /// The index of the record's event.
    attr: usize,
    own: Cursor<'a>,
    sample_id: Cursor<'a>,
}

impl PerfData {
    /// Returns what is wrong with the recording, for the user to read.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Returns the whole file, or a folder's file `data`.
    pub fn file_bytes(&self) -> &[u8] {
        self.parts.first().map_or(&[], Part::bytes)
    }

    /// Frees the memory behind a range of [`PerfData::file_bytes`]. The range stays readable.
    pub fn release(&self, range: Range<usize>) {
        if let Some(part) = self.parts.first() {
            part.release(range);
        }
    }

    /// Returns the byte order of the machine that made the recording.
    pub fn byte_order(&self) -> ByteOrder {
        self.order
    }

    /// Whether the recording is in pipe mode, which `perf record -o -` writes.
    pub fn is_pipe(&self) -> bool {
        self.is_pipe
    }

    /// Returns the copies of kernels that lie beside the recording, with the host's first.
    pub fn kcore_dirs(&self) -> &[KcoreDir] {
        &self.kcore_dirs
    }

    /// Returns what the recorder said about the machine and the recording.
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// Returns the recorded events.
    pub fn attrs(&self) -> &[Attr] {
        &self.events.attrs
    }

    /// Returns the index in [`Self::attrs`] of the event with this id.
    pub fn attr_index(&self, id: u64) -> Option<usize> {
        self.events.attr_index(id)
    }

    /// Returns the format of an event's raw samples. `attr` is an index into [`Self::attrs`].
    pub fn tracepoint(&self, attr: usize) -> Option<&Tracepoint> {
        self.events.tracepoint(self.attrs().get(attr)?)
    }

    /// Returns the entries of all ID_INDEX records.
    pub fn id_entries(&self) -> &[IdEntry] {
        &self.events.id_entries
    }

    /// Returns the CPU and the thread that an event id was opened on.
    pub fn id_entry(&self, id: u64) -> Option<&IdEntry> {
        self.events.id_entry(id)
    }

    /// Returns the first AUXTRACE_INFO record, which says what kind of trace the recording holds.
    pub fn auxtrace_info(&self) -> Option<&AuxtraceInfo> {
        self.auxtrace_info.as_ref()
    }

    /// Returns the first TIME_CONV record, which relates the hardware's clock to the recording's.
    pub fn time_conv(&self) -> Option<TimeConv> {
        self.time_conv
    }

    /// Returns every record, in the order in which `perf script` handles them.
    ///
    /// Times other than 0 never decrease, and equal ones keep the file's order. Sideband with time
    /// 0 comes first. Other records without a time, such as AUXTRACE_ERROR, come where perf would
    /// meet them.
    pub fn records(&self) -> &[RecordRef] {
        self.by_time.as_deref().unwrap_or(&self.in_file_order)
    }

    /// Returns every record, in the order in which they were written.
    pub fn records_in_file_order(&self) -> &[RecordRef] {
        &self.in_file_order
    }

    /// Returns the record with its header, in the recording's byte order.
    pub fn bytes(&self, record: RecordRef) -> &[u8] {
        &self.parts[record.part()].bytes()[record.offset() as usize..record.end()]
    }

    /// Returns the `size` bytes that follow a record, or fewer if the file ends before them.
    pub(crate) fn bytes_after(&self, record: RecordRef, size: u64) -> &[u8] {
        let rest = &self.parts[record.part()].bytes()[record.end()..];
        &rest[..size.min(rest.len() as u64) as usize]
    }

    /// Returns the name of the file that holds a record, if that is in a folder, and the record's
    /// offset there. A record that was compressed has the offset of the one that completes it.
    pub(crate) fn file_and_offset(&self, record: RecordRef) -> (Option<&str>, u64) {
        let record_end = (record.part(), record.end() as u64);
        let index = self
            .compressed
            .partition_point(|outer| (outer.output_part, outer.output_end) < record_end);
        let in_file = match self.compressed.get(index) {
            Some(outer) if outer.output_part == record.part() => outer.record,
            _ => record,
        };
        (self.parts[in_file.part()].name.as_deref(), in_file.offset())
    }

    /// Parses a record. This does not fail for a record of this recording.
    #[inline]
    pub fn parse(&self, record: RecordRef) -> Result<Record<'_>> {
        if record.kind == kind::SAMPLE {
            return self.sample(record).map(Record::Sample);
        }
        let parsed = if kind::has_origin(record.kind) {
            self.parse_sideband(record)
        } else {
            Record::parse_user(record.kind, record.misc, self.body(record))
        };
        parsed.map_err(|error| self.parts[record.part()].add_name(error))
    }

    /// Parses an AUX record, or returns `None` for any other. A recording can have millions of
    /// these and of switches, and this is several times as fast as [`Self::parse`].
    #[inline]
    pub fn aux(&self, record: RecordRef) -> Option<Aux> {
        if record.kind != kind::AUX {
            return None;
        }
        record_parser::aux(self.body(record)).ok()
    }

    /// The same for a context switch.
    #[inline]
    pub fn switch(&self, record: RecordRef) -> Option<Switch> {
        if !matches!(record.kind, kind::SWITCH | kind::SWITCH_CPU_WIDE) {
            return None;
        }
        record_parser::switch(record.kind, record.misc, self.body(record)).ok()
    }

    /// Checks a sideband record, and returns its time.
    #[inline]
    pub(super) fn check_sideband(&self, record: RecordRef) -> Result<Option<u64>> {
        let check = || {
            let fields = self.split_sideband(record)?;
            let attr = &self.attrs()[fields.attr];
            match record.kind {
                kind::AUX => _ = record_parser::aux(fields.own)?,
                kind::SWITCH | kind::SWITCH_CPU_WIDE => {
                    _ = record_parser::switch(record.kind, 0, fields.own)?
                }
                _ => _ = Record::parse_sideband(record.kind, record.misc, fields.own, attr)?,
            }
            Ok(SampleId::parse(fields.sample_id, attr)
                .ok()
                .and_then(|id| id.time))
        };
        check().map_err(|error| self.parts[record.part()].add_name(error))
    }

    /// Parses a sample, and fails for any other record.
    pub fn sample(&self, record: RecordRef) -> Result<Sample<'_>> {
        self.parse_sample(record)
            .map_err(|error| self.parts[record.part()].add_name(error))
    }

    /// Returns the event, thread, time and CPU of a sample or a sideband record. For the recorder's
    /// own records the result is empty.
    #[inline]
    pub fn origin(&self, record: RecordRef) -> SampleId {
        if record.kind == kind::SAMPLE {
            self.sample(record)
                .map(|sample| sample.origin)
                .unwrap_or_default()
        } else if kind::has_origin(record.kind) {
            self.parse_sample_id(record).unwrap_or_default()
        } else {
            SampleId::default()
        }
    }

    #[inline]
    fn parse_sample(&self, record: RecordRef) -> Result<Sample<'_>> {
        let body = self.body(record);
        if record.kind != kind::SAMPLE {
            return Err(body.error(NO_EVENT));
        }
        let Some(attr) = self.events.of_sample(body) else {
            return Err(body.error(NO_EVENT));
        };
        let has_branch_counters = self.events.has_branch_counters[attr];
        let mut sample =
            Sample::parse(record.misc, body, &self.attrs()[attr], has_branch_counters)?;
        self.events.complete(&mut sample.origin, attr);
        Ok(sample)
    }

    #[inline]
    fn parse_sideband(&self, record: RecordRef) -> Result<Record<'_>> {
        let fields = self.split_sideband(record)?;
        let attr = &self.attrs()[fields.attr];
        Record::parse_sideband(record.kind, record.misc, fields.own, attr)
    }

    #[inline]
    fn parse_sample_id(&self, record: RecordRef) -> Result<SampleId> {
        let fields = self.split_sideband(record)?;
        let mut sample_id = SampleId::parse(fields.sample_id, &self.attrs()[fields.attr])?;
        self.events.complete(&mut sample_id, fields.attr);
        Ok(sample_id)
    }

    #[inline(always)]
    fn split_sideband(&self, record: RecordRef) -> Result<SidebandFields<'_>> {
        let mut body = self.body(record);
        let Some(attr) = self.events.of_sideband(body) else {
            return Err(body.error(NO_EVENT));
        };
        let sample_id = body.take_last(self.attrs()[attr].sample_id_size())?;
        Ok(SidebandFields {
            attr,
            own: body,
            sample_id,
        })
    }

    #[inline]
    pub(super) fn body(&self, record: RecordRef) -> Cursor<'_> {
        record_body(&self.parts, self.order, record)
    }
}

/// Returns a cursor over what follows a record's header. It borrows only the parts, so that the
/// rest of a [`PerfData`] can be changed meanwhile.
#[inline]
pub(super) fn record_body(parts: &[Part], order: ByteOrder, record: RecordRef) -> Cursor<'_> {
    let start = record.offset() as usize + RECORD_HEADER_SIZE;
    let bytes = &parts[record.part()].bytes()[start..record.end()];
    Cursor::new(bytes, order, "record", record.offset())
}

impl fmt::Debug for PerfData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerfData")
            .field("records", &self.in_file_order.len())
            .finish_non_exhaustive()
    }
}
