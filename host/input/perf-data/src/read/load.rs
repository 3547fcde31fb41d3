//! Opens a recording: finds its records, learns its events and features, then checks and times every record.

use std::mem;

use super::decompress::Decompressor;
use super::scan::{Extent, MAX_PARTS, Scanner};
use super::source::{Directory, Part};
use super::{PerfData, RecordRef, order};
use crate::format::cursor::{Cursor, lossy};
use crate::format::header::{self, FileHeader, PIPE_HEADER_SIZE, SECTION_SIZE, Section};
use crate::format::tracing_data::parse_tracing_data;
use crate::{Error, EventUpdate, Record, Result, Warning, feature, kind};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

impl PerfData {
    pub(super) fn load(main: Part, directory: Directory) -> Result<Self> {
        let order = header::byte_order(main.bytes())?;
        let header = FileHeader::parse(main.bytes(), order)?;
        let mut data = Self {
            order,
            is_pipe: header.is_none(),
            kcore_dirs: directory.kcore_dirs,
            ..Self::default()
        };
        match header {
            Some(header) => data.add_file(main, &header)?,
            None => data.add_records(main, PIPE_HEADER_SIZE as usize, Extent::Open)?,
        }
        if directory.thread_files.len() >= MAX_PARTS / 2 {
            return Err(Error::NotPerfData(format!(
                "the folder has {} or more data files",
                MAX_PARTS / 2
            )));
        }
        if directory.thread_files.is_empty() && data.features.raw.contains_key(&feature::DIR_FORMAT)
        {
            let message = "this is the header of a `perf record --threads` folder, without the `data.N` files that hold its records: give the whole folder";
            data.warnings.push(Warning {
                message: message.into(),
                offset: 0,
                data_lost: true,
            });
        }
        for path in &directory.thread_files {
            data.add_records(Part::open_member(path)?, 0, Extent::Open)?;
        }

        let mut records = mem::take(&mut data.in_file_order);
        for &record in records
            .iter()
            .filter(|record| !kind::has_origin(record.kind))
        {
            data.learn_from(record)?;
        }
        match data.features.tracing_data().map(parse_tracing_data) {
            Some(Ok(tracepoints)) => data
                .events
                .tracepoints
                .extend(tracepoints.into_iter().map(|format| (format.id, format))),
            Some(Err(error)) => data.warn_of_feature(&error),
            None => {}
        }
        data.events.describe(&data.features);
        data.check_and_time(&mut records)?;
        data.refuse_compressed_trace()?;
        data.warn_of_unknown_kinds(&records);
        data.by_time = order::by_time(&records);
        data.in_file_order = records;
        Ok(data)
    }

    fn add_file(&mut self, main: Part, header: &FileHeader) -> Result<()> {
        for attr in header.attrs(main.bytes(), self.order)? {
            self.events.add_attr(attr);
        }
        let (
            length,
            Section {
                offset: start,
                size,
            },
        ) = (main.bytes().len() as u64, header.data);
        let extent = match size {
            0 => Extent::Unfinished,
            _ if header.data.end() > length => Extent::Open,
            _ => Extent::Declared(header.data.end() as usize),
        };
        let lacking = "build ids, event names and the machine's description are missing";
        match extent {
            Extent::Declared(_) => self.add_feature_sections(main.bytes(), header),
            Extent::Unfinished => {
                let message = format!(
                    "the recording was not finished (its data size at offset 0x30 is 0), so the recorder was probably killed: the records up to the end of the file are used, but {lacking}"
                );
                self.warnings.push(Warning {
                    message,
                    offset: 0x30,
                    data_lost: true,
                });
            }
            Extent::Open => {
                let message = format!(
                    "the file is truncated: it ends at offset {length:#x} but its records should reach {:#x}, and {lacking}",
                    header.data.end()
                );
                self.warnings.push(Warning {
                    message,
                    offset: length,
                    data_lost: true,
                });
            }
        }
        self.add_records(main, start.min(length) as usize, extent)
    }

    fn add_feature_sections(&mut self, file: &[u8], header: &FileHeader) {
        let mut first_error = None;
        let mut budget = file.len();
        for (position, &number) in header.features.iter().enumerate() {
            let entry = Section {
                offset: header.data.end() + position as u64 * SECTION_SIZE,
                size: SECTION_SIZE,
            };
            let added = entry
                .open(file, self.order, "table of features")
                .and_then(|mut entry| {
                    let section =
                        Section::parse(&mut entry)?.open(file, self.order, "feature section")?;
                    // Sections are copied, so they must not add up to more than the file.
                    budget = budget
                        .checked_sub(section.rest().len())
                        .ok_or_else(|| entry.error("sections overlap"))?;
                    self.features.add(number, section)
                });
            if let Err(error) = added {
                first_error.get_or_insert(error);
            }
        }
        if let Some(error) = first_error {
            self.warn_of_feature(&error);
        }
    }

    fn warn_of_feature(&mut self, error: &Error) {
        let offset = if let Error::Malformed { offset, .. } = error {
            *offset
        } else {
            0
        };
        let message = format!(
            "the recording's description is cut short or damaged, so build ids or event names may be missing: {error}"
        );
        self.warnings.push(Warning {
            message,
            offset,
            data_lost: false,
        });
    }

    /// Indexes the records of one file. Those that were compressed follow the record that completes them.
    fn add_records(&mut self, part: Part, start: usize, extent: Extent) -> Result<()> {
        let outer = self.scan(part, start, extent, usize::MAX)?;
        let is_compressed =
            |record: &RecordRef| matches!(record.kind, kind::COMPRESSED | kind::COMPRESSED2);
        let Some(first) = outer.iter().find(|record| is_compressed(record)) else {
            if self.in_file_order.is_empty() {
                self.in_file_order = outer;
            } else {
                self.in_file_order.extend(outer);
            }
            return Ok(());
        };

        let file = &self.parts[first.part()];
        let mut decompressor = Decompressor::new()?;
        let mut available = Vec::with_capacity(outer.len());
        for &record in &outer {
            available.push(
                match is_compressed(&record)
                    .then(|| self.parse(record))
                    .transpose()?
                {
                    Some(Record::Compressed(input)) => decompressor
                        .feed(input, record.offset())
                        .map_err(|error| file.locate(error))?,
                    _ => 0,
                },
            );
        }
        let name = file
            .name
            .as_ref()
            .map_or("the decompressed data".into(), |name| {
                format!("{name}, decompressed")
            });
        let limit = decompressor.record_limit();
        let mut inner = self
            .scan(decompressor.finish(name)?, 0, Extent::Open, limit)?
            .into_iter()
            .peekable();
        for (record, available) in outer.into_iter().zip(available) {
            self.in_file_order.push(record);
            if is_compressed(&record) {
                self.compressed
                    .push((self.parts.len() - 1, available, record));
            }
            self.in_file_order.extend(std::iter::from_fn(|| {
                inner.next_if(|inner| inner.end() as u64 <= available)
            }));
        }
        Ok(())
    }

    fn scan(
        &mut self,
        part: Part,
        start: usize,
        extent: Extent,
        limit: usize,
    ) -> Result<Vec<RecordRef>> {
        let scanner = Scanner {
            part: &part,
            part_number: self.parts.len(),
            order: self.order,
            extent,
            limit,
        };
        let records = scanner.scan(start, &mut self.warnings)?;
        self.parts.push(part);
        Ok(records)
    }

    /// Takes in what one of the recorder's own records says about the recording.
    fn learn_from(&mut self, record: RecordRef) -> Result<()> {
        let part = &self.parts[record.part()];
        let body = Self::body(&self.parts, self.order, record);
        match Record::parse_user(record.kind, record.misc, body)
            .map_err(|error| part.locate(error))?
        {
            Record::HeaderAttr(attr) => self.events.add_attr(*attr),
            Record::HeaderBuildId(build_id) => self.features.build_ids.push(build_id),
            Record::HeaderTracingData { size } => {
                let tracing_data = self.attached(record, size.into()).to_vec();
                self.features
                    .raw
                    .insert(feature::TRACING_DATA, tracing_data);
            }
            // A record without data ends the features, and has a number that depends on perf's version.
            Record::HeaderFeature {
                feature: number @ 0..256,
                data,
            } if !data.is_empty() || number == feature::BRANCH_STACK.into() => {
                let section = Cursor::new(data, self.order, "feature record", record.offset());
                if let Err(error) = self.features.add(number as u32, section)
                    && self.warnings.iter().all(|warning| warning.data_lost)
                {
                    self.warn_of_feature(&error);
                }
                // Old recorders pipe the names before the events, and perf then prints the derived ones.
                if self.events.attrs.is_empty() {
                    self.features.event_names.clear();
                }
            }
            Record::EventUpdate {
                id,
                update: EventUpdate::Name(name),
            } => {
                if let Some(index) = self.events.attr_index(id) {
                    self.events.attrs[index].name = lossy(name);
                }
            }
            Record::IdIndex(entries) => entries
                .into_iter()
                .for_each(|entry| self.events.add_id_entry(entry)),
            Record::AuxtraceInfo(info) => _ = self.auxtrace_info.get_or_insert(info),
            Record::TimeConv(conv) => _ = self.time_conv.get_or_insert(conv),
            // The ids of the events that simpleperf opened after it wrote the attributes.
            Record::Unknown {
                kind: kind::SIMPLEPERF_EVENT_ID,
                ..
            } => {
                let mut body = body;
                let count = body.u64()?;
                body.words(count.saturating_mul(2))?
                    .rows()
                    .for_each(|[attr, id]| self.events.add_id(attr as usize, id));
            }
            _ => {}
        }
        Ok(())
    }

    /// perf never compresses trace. A decoder would take what simpleperf has compressed for damage.
    fn refuse_compressed_trace(&self) -> Result<()> {
        let is_zstd = |record: &&RecordRef| {
            self.aux_buffer(**record)
                .is_some_and(|buffer| buffer.data.starts_with(&ZSTD_MAGIC))
        };
        match self
            .aux_records
            .first()
            .filter(|_| self.features.is_simpleperf())
            .filter(is_zstd)
        {
            Some(record) => Err(Error::malformed(
                "trace that simpleperf has compressed is not supported (record without -z); it starts",
                record.offset(),
            )),
            None => Ok(()),
        }
    }

    fn warn_of_unknown_kinds(&mut self, records: &[RecordRef]) {
        let mut unknown = records.iter().filter(|record| {
            !kind::has_origin(record.kind) && kind::name(record.kind) == "UNKNOWN"
        });
        if let Some(first) = unknown.next() {
            let (count, place) = (
                unknown.count() + 1,
                self.parts[first.part()].place(first.offset()),
            );
            let message = format!(
                "records of unknown types are skipped ({count} in all); the first has type {} and is at {place}",
                first.kind
            );
            self.warnings.push(Warning {
                message,
                offset: first.offset(),
                data_lost: false,
            });
        }
    }

    /// Parses every record of the kernel's once, for its time, and so that parsing it again cannot fail.
    fn check_and_time(&mut self, records: &mut Vec<RecordRef>) -> Result<()> {
        let (mut strays, mut aux_records) = (Vec::new(), Vec::new());
        for record in records.iter_mut() {
            let mut has_trace = record.kind == kind::AUXTRACE;
            if kind::has_origin(record.kind) {
                let body = Self::body(&self.parts, self.order, *record);
                if record.kind == kind::SAMPLE
                    && !self.attrs().is_empty()
                    && self.events.of_sample(body).is_none()
                {
                    strays.push(*record);
                    continue;
                }
                let time = if record.kind == kind::SAMPLE {
                    let sample = self.sample(*record)?;
                    has_trace = sample.aux.is_some_and(|trace| !trace.is_empty());
                    sample.origin.time
                } else {
                    self.parse(*record)?;
                    self.origin(*record).time
                };
                record.time = time.filter(|&time| time != u64::MAX).unwrap_or(0);
            }
            if has_trace {
                aux_records.push(*record);
            }
        }
        self.aux_records = aux_records;
        if let Some(first) = strays.first() {
            let place = self.parts[first.part()].place(first.offset());
            let message = format!(
                "{} samples have the id of no event and are skipped; the first is at {place}",
                strays.len()
            );
            self.warnings.push(Warning {
                message,
                offset: first.offset(),
                data_lost: true,
            });
            let mut strays = strays.iter().peekable();
            records.retain(|record| strays.next_if_eq(&record).is_none());
        }
        Ok(())
    }
}
