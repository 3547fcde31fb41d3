//! Writes a recording that is derived from another: some of its events and records, and new samples.

mod encoder;
mod events;
mod features;
mod records;
mod sample_builder;

use std::io::{self, Seek, SeekFrom, Write};

use rustc_hash::FxHashMap;

pub use events::{NewSample, SampleEncoder};
pub use sample_builder::SampleBuilder;

use crate::format::header::{FILE_HEADER_SIZE, MAGIC, SECTION_SIZE};
use crate::sample_type::IDENTIFIER;
use crate::{Attr, AuxtraceError, PerfData, Record, RecordRef, kind};
use encoder::Encoder;

const BUFFER_SIZE: usize = 1 << 18;

/// Writes a file-mode perf.data in the input's byte order. The header is written last, by [`Writer::finish`].
pub struct Writer<'a, W> {
    out: W,
    input: &'a PerfData,
    attrs: Vec<Attr>,
    attr_by_id: FxHashMap<u64, usize>,
    /// For each of the input's events, its index in `attrs` if it was kept.
    copied_attrs: Vec<Option<usize>>,
    buffer: Vec<u8>,
    /// The file's length, without `buffer`.
    written: u64,
    attrs_offset: u64,
    data_offset: u64,
    /// The offset and size of each record that carries trace. `None` if the output has no trace.
    trace_index: Option<Vec<[u64; 2]>>,
}

impl<'a, W: Write + Seek> Writer<'a, W> {
    /// Starts a recording in `out`, which must be empty.
    ///
    /// `attrs` holds clones of the input's events that are to be kept, and new events, whose `raw` is empty. Those
    /// without ids or names are given them, and settings are added that perf needs to tell the events apart.
    pub fn new(out: W, input: &'a PerfData, mut attrs: Vec<Attr>) -> io::Result<Self> {
        if attrs.is_empty() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "a recording needs at least one event",
            ));
        }
        let is_copy =
            |original: &Attr, attr: &Attr| attr.raw == original.raw && attr.ids == original.ids;
        let copied_attrs = input
            .attrs()
            .iter()
            .map(|original| attrs.iter().position(|attr| is_copy(original, attr)))
            .collect();
        events::harmonize(&mut attrs, input.attrs());

        let mut buffer = vec![0; FILE_HEADER_SIZE as usize];
        let mut encoder = Encoder {
            out: &mut buffer,
            order: input.byte_order(),
        };
        attrs.iter().for_each(|attr| _ = encoder.words(&attr.ids));
        let attrs_offset = encoder.out.len() as u64;
        let mut ids_offset = FILE_HEADER_SIZE;
        for attr in &attrs {
            let ids_size = attr.ids.len() as u64 * 8;
            encoder.attr(attr).u64(ids_offset).u64(ids_size);
            ids_offset += ids_size;
        }
        Ok(Self {
            out,
            input,
            attr_by_id: attrs
                .iter()
                .enumerate()
                .flat_map(|(index, attr)| attr.ids.iter().map(move |&id| (id, index)))
                .collect(),
            attrs,
            copied_attrs,
            written: 0,
            attrs_offset,
            data_offset: buffer.len() as u64,
            buffer,
            trace_index: None,
        })
    }

    /// The encoder for an event, given by its index in the list passed to [`Writer::new`].
    pub fn sample_encoder(&self, attr: usize) -> SampleEncoder {
        SampleEncoder {
            attr: self.attrs[attr].clone(),
            order: self.input.byte_order(),
        }
    }

    pub fn write_sample(
        &mut self,
        encoder: &SampleEncoder,
        sample: &NewSample<'_>,
    ) -> io::Result<()> {
        encoder.encode(&mut self.buffer, sample)?;
        self.flush_if_full()
    }

    /// Writes a decoder's error as an AUXTRACE_ERROR record.
    pub fn write_auxtrace_error(&mut self, error: &AuxtraceError<'_>) -> io::Result<()> {
        records::auxtrace_error(&mut self.encoder(), error)?;
        self.flush_if_full()
    }

    /// Writes whole records that a [`SampleEncoder`] or a [`SampleBuilder`] made.
    pub fn write_encoded(&mut self, records: &[u8]) -> io::Result<()> {
        if records.len() < BUFFER_SIZE {
            self.buffer.extend_from_slice(records);
            return self.flush_if_full();
        }
        self.flush()?;
        self.written += records.len() as u64;
        self.out.write_all(records)
    }

    /// Promises that no later record is older than those before the previous call, so that perf can release them.
    pub fn finish_round(&mut self) -> io::Result<()> {
        self.encoder().record(kind::FINISHED_ROUND, 0, |_| ())
    }

    /// Copies a record of the input, with its trace if it is an AUXTRACE.
    ///
    /// Left out are samples of events that were not kept, records that a file holds in its header instead, and records
    /// that perf 6.12 refuses. Other records of an event that was not kept go to the event that records most.
    pub fn copy(&mut self, record: RecordRef) -> io::Result<()> {
        let input = self.input;
        let bytes = input.bytes(record);
        match input.parse(record).map_err(io::Error::other)? {
            Record::Sample(sample) => self.copy_sample(
                record,
                sample.origin.attr,
                sample.origin.id,
                sample.aux.is_some(),
            )?,
            _ if kind::has_origin(record.kind) => self.copy_sideband(record)?,
            Record::Auxtrace(header) => {
                // The size is that of the trace that is left, in case the input was cut.
                let trace = input.attached(record, header.size);
                let start = self.position();
                self.encoder()
                    .bytes(&bytes[..8])
                    .u64(trace.len() as u64)
                    .bytes(&bytes[16..]);
                self.index_trace(start);
                self.write_encoded(trace)?;
            }
            Record::AuxtraceInfo(_) => {
                self.trace_index.get_or_insert_default();
                self.buffer.extend(bytes);
            }
            Record::IdIndex(mut entries) => {
                entries.retain(|entry| self.attr_by_id.contains_key(&entry.id));
                let number = |value: Option<u32>| value.map_or(u64::MAX, u64::from);
                self.encoder().record(record.kind, record.misc, |body| {
                    body.u64(entries.len() as u64);
                    for entry in &entries {
                        body.words(&[
                            entry.id,
                            entry.idx.into(),
                            number(entry.cpu),
                            entry.tid.unwrap_or(-1) as u64,
                        ]);
                    }
                    if entries.iter().any(|entry| entry.machine_pid.is_some()) {
                        entries.iter().for_each(|entry| {
                            _ = body
                                .words(&[entry.machine_pid.unwrap_or(0) as u64, number(entry.vcpu)])
                        });
                    }
                })?;
            }
            Record::EventUpdate { id, .. } if self.attr_by_id.contains_key(&id) => {
                self.buffer.extend(bytes)
            }
            Record::AuxtraceError(_)
            | Record::ThreadMap(_)
            | Record::CpuMap(_)
            | Record::TimeConv(_)
            | Record::FinishedRound
            | Record::FinishedInit => {
                self.buffer.extend(bytes);
            }
            _ => {}
        }
        self.flush_if_full()
    }

    fn copy_sample(
        &mut self,
        record: RecordRef,
        original: usize,
        id: Option<u64>,
        has_trace: bool,
    ) -> io::Result<()> {
        let Some(attr) = self.copied_attrs[original].map(|copy| &self.attrs[copy]) else {
            return Ok(());
        };
        let added = attr.sample_type ^ self.input.attrs()[original].sample_type;
        if added & !IDENTIFIER != 0 {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "cannot copy a sample whose event has other fields now",
            ));
        }
        let (id, body, start) = (
            id.unwrap_or(attr.ids[0]),
            &self.input.bytes(record)[8..],
            self.position(),
        );
        self.encoder().record(record.kind, record.misc, |copy| {
            _ = copy.u64_if(added != 0, id).bytes(body)
        })?;
        if has_trace {
            self.index_trace(start);
        }
        Ok(())
    }

    /// The `sample_id` is made anew, as its layout belongs to the event.
    fn copy_sideband(&mut self, record: RecordRef) -> io::Result<()> {
        let (origin, bytes) = (self.input.origin(record), self.input.bytes(record));
        let body = &bytes[8..bytes.len() - self.input.attrs()[origin.attr].trailer_size()];
        let (attr, id) = match origin
            .id
            .and_then(|id| Some((*self.attr_by_id.get(&id)?, id)))
        {
            Some(known) => known,
            // Id 0 marks a record that perf made up, which has the first event's layout.
            None if origin.id == Some(0) => (0, 0),
            None => {
                let fullest = || {
                    (0..self.attrs.len())
                        .rev()
                        .max_by_key(|&attr| self.attrs[attr].trailer_size())
                };
                let attr = self.copied_attrs[origin.attr].or_else(fullest).unwrap_or(0);
                (attr, self.attrs[attr].ids[0])
            }
        };
        let mut encoder = Encoder {
            out: &mut self.buffer,
            order: self.input.byte_order(),
        };
        encoder.record(record.kind, record.misc, |copy| {
            copy.bytes(body).trailer(&self.attrs[attr], &origin, id)
        })
    }

    /// Writes the features and the header, and returns the output, flushed.
    pub fn finish(mut self) -> io::Result<W> {
        // A data size of 0 would mark the file as unfinished.
        self.finish_round()?;
        let data_end = self.position();
        let sections = self.feature_sections()?;
        let mut offset = data_end + sections.len() as u64 * SECTION_SIZE;
        let mut bitmap = [0u64; 4];
        for (&number, section) in &sections {
            bitmap[number as usize / 64] |= 1 << (number % 64);
            self.encoder().u64(offset).u64(section.len() as u64);
            offset += section.len() as u64;
        }
        self.buffer.extend(sections.values().flatten());
        self.flush()?;

        let (attrs, data) = (self.attrs_offset, self.data_offset);
        let fields = [
            u64::from_le_bytes(*MAGIC),
            FILE_HEADER_SIZE,
            Attr::KNOWN_SIZE as u64 + SECTION_SIZE,
        ];
        self.encoder()
            .words(&fields)
            .words(&[attrs, data - attrs, data, data_end - data, 0, 0])
            .words(&bitmap);
        self.out.seek(SeekFrom::Start(0))?;
        self.flush()?;
        self.out.flush()?;
        Ok(self.out)
    }

    /// Notes that the record from `start` to here carries trace.
    fn index_trace(&mut self, start: u64) {
        let size = self.position() - start;
        self.trace_index.get_or_insert_default().push([start, size]);
    }

    fn encoder(&mut self) -> Encoder<'_> {
        Encoder {
            out: &mut self.buffer,
            order: self.input.byte_order(),
        }
    }

    fn position(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() >= BUFFER_SIZE {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.write_all(&self.buffer)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}
