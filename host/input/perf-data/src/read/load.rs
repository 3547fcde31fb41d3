//! Opens a recording.
//!
//! The work has four phases: find the records in every file, learn the events and features, parse
//! each record once to check it and get its time, and sort the records.

use std::fs::File;
use std::io::Read;
use std::mem;
use std::path::{Path, PathBuf};

use super::decompress::Decompressor;
use super::directory::Directory;
use super::order;
use super::part::Part;
use super::perf_data::{CompressedRecord, PerfData, record_body};
use super::scan::{Extent, MAX_PARTS, RecordRef, Scanner};
use crate::format::cursor::{Cursor, lossy};
use crate::format::header::{
    self, DATA_SIZE_AT, FileHeader, MAX_FEATURES, PIPE_HEADER_SIZE, SECTION_SIZE, Section,
};
use crate::format::tracing_data::parse_tracing_data;
use crate::{Error, EventUpdate, Record, Result, Warning, feature, kind};

/// The most files in a recording's folder. Each may need a second part for its decompressed data.
/// So may simpleperf's INIT_MAP section, which counts as one more file.
const MAX_FILES: usize = MAX_PARTS / 2 - 1;
/// What a file lacks if it ends before its feature sections.
const FEATURES_MISSING: &str = "build ids, event names and the machine's description are missing";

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
            Self::load(Part::open_in_directory(&main)?, Directory::list(path)?)
        } else if metadata.is_file() {
            // Some file systems cannot map files.
            let main = Part::map(&file, None).or_else(|_| Part::from_reader(file))?;
            Self::load(main, Directory::default())
        } else {
            Self::from_reader(file)
        }
    }

    /// Reads a stream to its end, through an unlinked temporary file.
    pub fn from_reader(reader: impl Read) -> Result<Self> {
        Self::load(Part::from_reader(reader)?, Directory::default())
    }

    /// Opens a recording that is already in memory.
    pub fn from_static(bytes: &'static [u8]) -> Result<Self> {
        Self::load(Part::from_static(bytes), Directory::default())
    }

    fn load(main: Part, directory: Directory) -> Result<Self> {
        let order = header::byte_order(main.bytes())?;
        let header = FileHeader::parse(main.bytes(), order)?;
        let mut data = Self {
            order,
            is_pipe: header.is_none(),
            kcore_dirs: directory.kcore_dirs,
            ..Self::default()
        };
        match header {
            Some(header) => data.add_main_file(main, &header)?,
            None => data.add_records(main, PIPE_HEADER_SIZE as usize, Extent::Open)?,
        }
        data.add_thread_files(&directory.thread_files)?;
        data.add_initial_maps()?;

        let mut records = mem::take(&mut data.in_file_order);
        for &record in &records {
            if !kind::has_origin(record.kind) {
                data.apply_user_record(record)?;
            }
        }
        data.add_tracepoints();
        data.events.apply_features(&data.features);

        data.check_records(&mut records)?;
        data.decompressed_trace = data.decompress_trace()?;
        data.index_deferred_frames(&records)?;
        data.warn_of_unknown_types(&records);

        data.by_time = order::by_time(&records);
        data.in_file_order = records;
        Ok(data)
    }

    /// Reads the events, features and records of a recording in file mode.
    fn add_main_file(&mut self, main: Part, header: &FileHeader) -> Result<()> {
        for attr in header.attrs(main.bytes(), self.order)? {
            self.events.add_attr(attr);
        }
        let length = main.bytes().len() as u64;
        let data_end = header.data.end();
        let extent = if header.data.size == 0 {
            let message = format!(
                "the recording was not finished (its data size at offset {DATA_SIZE_AT:#x} is 0), \
                 so the recorder was probably killed: the records up to the end of the file are \
                 used, but {FEATURES_MISSING}"
            );
            self.warn_of_loss(message, DATA_SIZE_AT);
            Extent::Unfinished
        } else if data_end > length {
            let message = format!(
                "the file is truncated: it ends at offset {length:#x} but its records should reach \
                 {data_end:#x}, and {FEATURES_MISSING}"
            );
            self.warn_of_loss(message, length);
            Extent::Open
        } else {
            self.add_feature_sections(main.bytes(), header);
            Extent::Declared(data_end as usize)
        };
        let start = header.data.offset.min(length) as usize;
        self.add_records(main, start, extent)
    }

    /// Indexes the `data.N` files of a folder, which hold records and nothing else.
    fn add_thread_files(&mut self, paths: &[PathBuf]) -> Result<()> {
        if paths.len() >= MAX_FILES {
            let reason = format!("the folder has {MAX_FILES} or more data files");
            return Err(Error::NotPerfData(reason));
        }
        if paths.is_empty() && self.features.raw.contains_key(&feature::DIR_FORMAT) {
            let message = "this is the header of a `perf record --threads` folder, without the \
                           `data.N` files that hold its records: give the whole folder";
            self.warn_of_loss(message.into(), 0);
        }
        for path in paths {
            self.add_records(Part::open_in_directory(path)?, 0, Extent::Open)?;
        }
        Ok(())
    }

    /// Puts the records of simpleperf's INIT_MAP section before all others. With `-a`, simpleperf
    /// lists the existing threads and mappings while it already records, and stores them there.
    ///
    /// The section is taken out of the features, so that a copy does not hold its records twice.
    fn add_initial_maps(&mut self) -> Result<()> {
        let Some(section) = self.features.raw.remove(&feature::SIMPLEPERF_INIT_MAP) else {
            return Ok(());
        };
        let later_records = mem::take(&mut self.in_file_order);
        self.add_records(Part::from_section(section, "init_map"), 0, Extent::Open)?;
        self.in_file_order.extend(later_records);
        Ok(())
    }

    /// Reads the feature sections, whose table follows the records. Damage to one section spares
    /// the others, and only the first damage is reported.
    fn add_feature_sections(&mut self, file: &[u8], header: &FileHeader) {
        let mut first_error = None;
        let mut bytes_left = file.len();
        for (position, &number) in header.features.iter().enumerate() {
            let entry = Section {
                offset: header.data.end() + position as u64 * SECTION_SIZE,
                size: SECTION_SIZE,
            };
            if let Err(error) = self.add_feature_section(file, number, entry, &mut bytes_left) {
                first_error.get_or_insert(error);
            }
        }
        if let Some(error) = first_error {
            self.warn_of_damaged_feature(&error);
        }
    }

    /// Reads the section that an entry of the table points to, and subtracts its size from
    /// `bytes_left`. Sections are copied, so they must not add up to more than the file.
    fn add_feature_section(
        &mut self,
        file: &[u8],
        number: u32,
        entry: Section,
        bytes_left: &mut usize,
    ) -> Result<()> {
        let mut entry = entry.open(file, self.order, "table of features")?;
        let section = Section::parse(&mut entry)?.open(file, self.order, "feature section")?;
        let size = section.rest().len();
        if size > *bytes_left {
            return Err(entry.error("sections overlap"));
        }
        *bytes_left -= size;
        self.features.add(number, section)
    }

    /// Indexes the records of one file, from the offset `start` on.
    fn add_records(&mut self, part: Part, start: usize, extent: Extent) -> Result<()> {
        let part_number = self.parts.len();
        let records = self.add_part(part, start, extent, usize::MAX)?;
        if records.iter().any(is_compressed) {
            self.add_compressed_records(part_number, records)?;
        } else if self.in_file_order.is_empty() {
            self.in_file_order = records;
        } else {
            self.in_file_order.extend(records);
        }
        Ok(())
    }

    /// Indexes the records of a file that has compressed ones among them. Each record that was
    /// inside follows the compressed record that completes it.
    fn add_compressed_records(&mut self, part_number: usize, outer: Vec<RecordRef>) -> Result<()> {
        let file = &self.parts[part_number];
        let mut decompressor = Decompressor::new()?;
        // For each outer record, the length of the output after it, or 0 if it is not compressed.
        let mut output_ends = Vec::with_capacity(outer.len());
        for record in &outer {
            if is_compressed(record)
                && let Record::Compressed(input) = self.parse(*record)?
            {
                let output_end = decompressor
                    .feed(input, record.offset())
                    .map_err(|error| file.add_name(error))?;
                output_ends.push(output_end);
            } else {
                output_ends.push(0);
            }
        }

        let name = match &file.name {
            Some(name) => format!("{name}, decompressed"),
            None => "the decompressed data".into(),
        };
        let max_records = decompressor.max_records();
        let output_part = self.parts.len();
        let inner = self.add_part(decompressor.finish(name)?, 0, Extent::Open, max_records)?;

        let mut inner = inner.into_iter().peekable();
        for (record, output_end) in outer.into_iter().zip(output_ends) {
            self.in_file_order.push(record);
            if is_compressed(&record) {
                self.compressed.push(CompressedRecord {
                    record,
                    output_part,
                    output_end,
                });
            }
            while let Some(completed) = inner.next_if(|next| next.end() as u64 <= output_end) {
                self.in_file_order.push(completed);
            }
        }
        Ok(())
    }

    /// Keeps a part, and returns its records.
    fn add_part(
        &mut self,
        part: Part,
        start: usize,
        extent: Extent,
        max_records: usize,
    ) -> Result<Vec<RecordRef>> {
        let scanner = Scanner {
            part: &part,
            part_number: self.parts.len(),
            order: self.order,
            extent,
            max_records,
        };
        let records = scanner.scan(start, &mut self.warnings)?;
        self.parts.push(part);
        Ok(records)
    }

    /// Stores what one of the recorder's own records says about the recording.
    fn apply_user_record(&mut self, record: RecordRef) -> Result<()> {
        let mut body = record_body(&self.parts, self.order, record);
        let parsed = Record::parse_user(record.kind, record.misc, body)
            .map_err(|error| self.parts[record.part()].add_name(error))?;
        match parsed {
            Record::HeaderAttr(attr) => self.events.add_attr(*attr),
            Record::HeaderBuildId(build_id) => self.features.build_ids.push(build_id),
            Record::HeaderTracingData { size } => {
                let section = self.bytes_after(record, size.into()).to_vec();
                self.features.raw.insert(feature::TRACING_DATA, section);
            }
            Record::HeaderFeature { feature, data } if is_feature(feature, data) => {
                let section = Cursor::new(data, self.order, "feature record", record.offset());
                if let Err(error) = self.features.add(feature as u32, section) {
                    // So far, only warnings of damaged features are without lost data.
                    let has_warned = self.warnings.iter().any(|warning| !warning.data_lost);
                    if !has_warned {
                        self.warn_of_damaged_feature(&error);
                    }
                }
                // Old recorders pipe the names before the events. perf then prints derived names.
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
            Record::IdIndex(entries) => {
                for entry in entries {
                    self.events.add_id_entry(entry);
                }
            }
            Record::AuxtraceInfo(info) if self.auxtrace_info.is_none() => {
                self.auxtrace_info = Some(info)
            }
            Record::TimeConv(conv) if self.time_conv.is_none() => self.time_conv = Some(conv),
            // These are the ids of events that simpleperf opened after it wrote the attributes.
            Record::Unknown {
                kind: kind::SIMPLEPERF_EVENT_ID,
                ..
            } => {
                let count = body.u64()?;
                for [attr, id] in body.words(count.saturating_mul(2))?.rows() {
                    self.events.add_id(attr as usize, id);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_tracepoints(&mut self) {
        let Some(tracing_data) = self.features.tracing_data() else {
            return;
        };
        match parse_tracing_data(tracing_data) {
            Ok(tracepoints) => {
                for tracepoint in tracepoints {
                    self.events.tracepoints.insert(tracepoint.id, tracepoint);
                }
            }
            Err(error) => self.warn_of_damaged_feature(&error),
        }
    }

    /// Parses every sample and sideband record once, so that parsing it again cannot fail.
    ///
    /// On the way it sets their times, notes which records carry trace, and removes the samples
    /// that belong to no event.
    fn check_records(&mut self, records: &mut Vec<RecordRef>) -> Result<()> {
        let mut without_event = Vec::new();
        let mut aux_records = Vec::new();
        for record in records.iter_mut() {
            let mut has_trace = record.kind == kind::AUXTRACE;
            if record.kind == kind::SAMPLE {
                if !self.attrs().is_empty() && self.events.of_sample(self.body(*record)).is_none() {
                    without_event.push(*record);
                    continue;
                }
                let sample = self.sample(*record)?;
                has_trace = sample.aux.is_some_and(|trace| !trace.is_empty());
                record.time = time_or_zero(sample.origin.time);
            } else if kind::has_origin(record.kind) {
                record.time = time_or_zero(self.check_sideband(*record)?);
            }
            if has_trace {
                aux_records.push(*record);
            }
        }
        self.aux_records = aux_records;
        self.remove_samples(records, &without_event);
        Ok(())
    }

    /// Removes the samples that belong to no event, with a warning. Both lists are in one order.
    fn remove_samples(&mut self, records: &mut Vec<RecordRef>, without_event: &[RecordRef]) {
        let Some(first) = without_event.first() else {
            return;
        };
        let count = without_event.len();
        let place = self.parts[first.part()].describe_offset(first.offset());
        let message = format!(
            "{count} samples have the id of no event and are skipped; the first is at {place}"
        );
        self.warn_of_loss(message, first.offset());
        let mut to_remove = without_event.iter().peekable();
        records.retain(|record| to_remove.next_if_eq(&record).is_none());
    }

    fn warn_of_unknown_types(&mut self, records: &[RecordRef]) {
        let mut unknown = records.iter().filter(|record| {
            !kind::has_origin(record.kind) && kind::name(record.kind) == "UNKNOWN"
        });
        let Some(first) = unknown.next() else {
            return;
        };
        let count = 1 + unknown.count();
        let place = self.parts[first.part()].describe_offset(first.offset());
        let message = format!(
            "records of unknown types are skipped ({count} in all); \
             the first has type {} and is at {place}",
            first.kind
        );
        self.warnings.push(Warning {
            message,
            offset: first.offset(),
            data_lost: false,
        });
    }

    fn warn_of_damaged_feature(&mut self, error: &Error) {
        let offset = match error {
            Error::Malformed { offset, .. } => *offset,
            _ => 0,
        };
        let message = format!(
            "the recording's description is cut short or damaged, \
             so build ids or event names may be missing: {error}"
        );
        self.warnings.push(Warning {
            message,
            offset,
            data_lost: false,
        });
    }

    /// Warns that records or trace may be missing.
    fn warn_of_loss(&mut self, message: String, offset: u64) {
        self.warnings.push(Warning {
            message,
            offset,
            data_lost: true,
        });
    }
}

fn is_compressed(record: &RecordRef) -> bool {
    matches!(record.kind, kind::COMPRESSED | kind::COMPRESSED2)
}

/// Whether a HEADER_FEATURE record holds a feature.
///
/// perf ends the features with a record that has no data, and a number that depends on its version.
/// BRANCH_STACK is a real feature that has no data.
fn is_feature(number: u64, data: &[u8]) -> bool {
    number < MAX_FEATURES && (!data.is_empty() || number == feature::BRANCH_STACK.into())
}

/// Converts a record's time to the index's form. Some records without a time have -1 in the field.
fn time_or_zero(time: Option<u64>) -> u64 {
    match time {
        None | Some(u64::MAX) => 0,
        Some(time) => time,
    }
}
