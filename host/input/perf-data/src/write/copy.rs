//! Copies records of the input, and adapts them to the events of the new recording.

use std::io::{self, Seek, Write};

use super::encoder::Encoder;
use super::records;
use super::writer::Writer;
use crate::format::header::Section;
use crate::format::kind::RECORD_HEADER_SIZE;
use crate::sample_type::IDENTIFIER;
use crate::{Record, RecordRef, Sample, SampleId, kind};

impl<W: Write + Seek> Writer<'_, W> {
    /// Copies a record of the input, with its trace if it is an AUXTRACE.
    ///
    /// Three kinds are left out: samples of events that were not kept, records whose contents a
    /// file holds in its header, and records that perf 6.12 refuses. Sideband of an event that was
    /// not kept goes to the event whose `sample_id` has the most fields.
    pub fn copy(&mut self, record: RecordRef) -> io::Result<()> {
        let input = self.input;
        let bytes = input.bytes(record);
        match input.parse(record).map_err(io::Error::other)? {
            Record::Sample(sample) => self.copy_sample(record, &sample)?,
            _ if kind::has_origin(record.kind) => self.copy_sideband(record)?,
            Record::Auxtrace(_) => self.copy_auxtrace(record)?,
            Record::AuxtraceInfo(_) => {
                // A recording of trace has an index, even if that is empty.
                self.trace_index.get_or_insert_default();
                self.buffer.extend(bytes);
            }
            Record::IdIndex(mut entries) => {
                entries.retain(|entry| self.attr_by_id.contains_key(&entry.id));
                records::id_index(&mut self.encoder(), record.misc, &entries)?;
            }
            Record::EventUpdate { id, .. } if self.attr_by_id.contains_key(&id) => {
                self.buffer.extend(bytes);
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

    /// Copies a sample. The only field that its event may have gained is the id at the front.
    fn copy_sample(&mut self, record: RecordRef, sample: &Sample<'_>) -> io::Result<()> {
        let Some(kept) = self.kept_attrs[sample.origin.attr] else {
            return Ok(());
        };
        let attr = &self.attrs[kept];
        let changed_fields = attr.sample_type ^ self.input.attrs()[sample.origin.attr].sample_type;
        if changed_fields & !IDENTIFIER != 0 {
            let message = "cannot copy a sample whose event has other fields now";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let id = sample.origin.id.unwrap_or(attr.ids[0]);
        let body = &self.input.bytes(record)[RECORD_HEADER_SIZE..];
        let start = self.position();
        self.encoder().record(record.kind, record.misc, |copy| {
            copy.u64_if(changed_fields != 0, id);
            copy.bytes(body);
        })?;
        if sample.aux.is_some() {
            self.add_to_trace_index(start);
        }
        Ok(())
    }

    /// Copies a sideband record. Its `sample_id` is made anew, as the event decides its fields.
    fn copy_sideband(&mut self, record: RecordRef) -> io::Result<()> {
        let sample_id = self.input.origin(record);
        let bytes = self.input.bytes(record);
        let sample_id_size = self.input.attrs()[sample_id.attr].sample_id_size();
        let own_fields = &bytes[RECORD_HEADER_SIZE..bytes.len() - sample_id_size];
        let (attr, id) = self.event_for_sideband(&sample_id);
        let mut encoder = Encoder::new(&mut self.buffer, self.input.byte_order());
        encoder.record(record.kind, record.misc, |copy| {
            copy.bytes(own_fields);
            copy.sample_id(&self.attrs[attr], &sample_id, id);
        })
    }

    /// Returns the index of the event that a sideband record goes to, and the id that it gets.
    fn event_for_sideband(&self, sample_id: &SampleId) -> (usize, u64) {
        if let Some(id) = sample_id.id {
            if let Some(&attr) = self.attr_by_id.get(&id) {
                return (attr, id);
            }
            // Id 0 marks a record that perf made up, which has the first event's layout.
            if id == 0 {
                return (0, 0);
            }
        }
        let attr =
            self.kept_attrs[sample_id.attr].unwrap_or_else(|| self.event_with_longest_sample_id());
        (attr, self.attrs[attr].ids[0])
    }

    /// Returns the first of the events whose `sample_id` is longest.
    fn event_with_longest_sample_id(&self) -> usize {
        (0..self.attrs.len())
            .rev()
            .max_by_key(|&attr| self.attrs[attr].sample_id_size())
            .unwrap_or(0)
    }

    /// Copies an AUXTRACE record, and the trace that follows it.
    fn copy_auxtrace(&mut self, record: RecordRef) -> io::Result<()> {
        let input = self.input;
        let trace = input
            .aux_buffer(record)
            .map_or(&[][..], |buffer| buffer.data);
        let (header, body) = input.bytes(record).split_at(RECORD_HEADER_SIZE);
        // The first field is the trace's size, which changes if the input was cut or compressed.
        let other_fields = &body[size_of::<u64>()..];
        let start = self.position();
        self.encoder()
            .bytes(header)
            .u64(trace.len() as u64)
            .bytes(other_fields);
        self.add_to_trace_index(start);
        self.write_encoded(trace)
    }

    /// Notes that the record from the offset `start` to here carries trace.
    fn add_to_trace_index(&mut self, start: u64) {
        let record = Section {
            offset: start,
            size: self.position() - start,
        };
        self.trace_index.get_or_insert_default().push(record);
    }
}
