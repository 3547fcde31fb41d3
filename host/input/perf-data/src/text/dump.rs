//! A whole recording, as `perf report -D` shows it.

use std::collections::BTreeMap;
use std::io::{self, Write};

use ptframe_text::{append, escape};

use super::helpers::{Hex, escape_line, text_if};
use super::{dump_record, dump_sample};
use crate::format::header::PIPE_HEADER_SIZE;
use crate::{
    AuxBuffer, AuxtraceInfo, PerfData, Record, RecordRef, Sample, attr_flag, feature, kind,
    sample_type,
};

/// The number of bytes of text that are gathered before they are written.
const BUFFER_SIZE: usize = 1 << 16;

/// The parts of a dump that need a decoder or the address spaces. By default they are left out.
pub trait DumpDetails {
    /// Writes the lines that follow `PERF_RECORD_AUXTRACE_INFO type: N`.
    fn auxtrace_info(&mut self, _info: &AuxtraceInfo, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }

    /// Writes the packets of an AUXTRACE record or a sample, after the lines of the record itself.
    fn trace(&mut self, _buffer: &AuxBuffer<'_>, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }

    /// Returns the comm of a sample's thread, and the path of the binary at its address, if any.
    fn sample_place(
        &mut self,
        _record: RecordRef,
        _sample: &Sample<'_>,
    ) -> Option<(Vec<u8>, Option<Vec<u8>>)> {
        None
    }
}

impl DumpDetails for () {}

/// Writes every record, then the counts. `name` is the recording's path as the user gave it.
pub fn dump(
    data: &PerfData,
    name: &str,
    details: &mut dyn DumpDetails,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut dump = Dump::new(data, name);
    for &record in data.records() {
        let parsed = data.parse(record).map_err(io::Error::other)?;
        *dump.records_by_kind.entry(record.kind).or_default() += 1;
        // What a compressed record holds is shown in its place.
        if !matches!(parsed, Record::Compressed(_)) {
            dump.heading(record);
            dump.body(record, &parsed, details);
        }
        if let Record::AuxtraceInfo(info) = &parsed {
            dump.flush(out)?;
            details.auxtrace_info(info, out)?;
        } else if let Some(buffer) = data.aux_buffer(record) {
            dump.flush(out)?;
            details.trace(&buffer, out)?;
        } else if dump.text.len() >= BUFFER_SIZE {
            dump.flush(out)?;
        }
    }
    dump.counts();
    dump.flush(out)
}

/// A dump in progress.
struct Dump<'a> {
    data: &'a PerfData,
    name: &'a str,
    /// The fields that any event samples.
    sampled_fields: u64,
    /// The text that has not been written yet.
    text: Vec<u8>,
    records_by_kind: BTreeMap<u32, u64>,
    samples_by_attr: Vec<u64>,
}

impl<'a> Dump<'a> {
    fn new(data: &'a PerfData, name: &'a str) -> Self {
        Self {
            data,
            name: if data.is_pipe() { "pipe" } else { name },
            sampled_fields: data
                .attrs()
                .iter()
                .fold(0, |fields, attr| fields | attr.sample_type),
            text: Vec::new(),
            records_by_kind: BTreeMap::new(),
            samples_by_attr: vec![0; data.attrs().len()],
        }
    }

    fn flush(&mut self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.text)?;
        self.text.clear();
        Ok(())
    }

    /// Appends everything up to and including the record's name.
    fn heading(&mut self, record: RecordRef) {
        let (file, mut offset) = self.data.file_and_offset(record);
        if self.data.is_pipe() {
            // perf counts a pipe's offsets from the end of its header.
            offset = offset.saturating_sub(PIPE_HEADER_SIZE);
        }
        let offset = Hex(offset);
        let size = record.size;

        let out = &mut self.text;
        append!(out, "\n{offset}@");
        escape(out, self.name.as_bytes());
        if let Some(file) = file {
            append!(out, "/{file}");
        }
        append!(out, " [{size:#x}]: event: {}\n", record.kind);
        hex_block(out, self.data.bytes(record));

        self.cpu_and_time(record);
        let name = kind::name(record.kind);
        append!(&mut self.text, "{offset} [{size:#x}]: PERF_RECORD_{name}");
    }

    /// Appends the record's CPU and time, each if any event samples it.
    fn cpu_and_time(&mut self, record: RecordRef) {
        let first_event = self.data.attrs().first();
        let has_sample_ids =
            first_event.is_some_and(|attr| attr.has_flag(attr_flag::SAMPLE_ID_ALL));
        if record.kind != kind::SAMPLE && (!has_sample_ids || self.precedes_events(record)) {
            self.text.extend(b"-1 -1 ");
            return;
        }
        let sample_id = self.data.origin(record);
        // perf prints a missing value as an unsigned -1, but as 0 for the recorder's own records.
        let missing = if kind::has_origin(record.kind) {
            u64::MAX
        } else {
            0
        };
        let out = &mut self.text;
        if self.sampled_fields & sample_type::CPU != 0 {
            append!(out, "{} ", sample_id.cpu.unwrap_or(missing as u32));
        }
        if self.sampled_fields & sample_type::TIME != 0 {
            append!(out, "{} ", sample_id.time.unwrap_or(missing));
        }
    }

    /// Whether perf meets this record of a pipe before it knows of any event. The record itself has
    /// already been counted.
    fn precedes_events(&self, record: RecordRef) -> bool {
        if !self.data.is_pipe() {
            return false;
        }
        let events_so_far = || {
            self.records_by_kind
                .get(&kind::HEADER_ATTR)
                .copied()
                .unwrap_or(0)
        };
        match record.kind {
            kind::HEADER_FEATURE => events_so_far() == 0,
            kind::HEADER_ATTR => events_so_far() == 1,
            _ => false,
        }
    }

    /// Appends what follows the record's name.
    fn body(&mut self, record: RecordRef, parsed: &Record<'_>, details: &mut dyn DumpDetails) {
        let out = &mut self.text;
        let Record::Sample(sample) = parsed else {
            dump_record::fields(out, self.data, record, parsed);
            return;
        };
        self.samples_by_attr[sample.origin.attr] += 1;
        dump_sample::fields(out, self.data, sample, self.data.bytes(record));
        if let Some((comm, binary)) = details.sample_place(record, sample) {
            out.extend(b" ... thread: ");
            escape(out, &comm);
            append!(out, ":{}\n ...... dso: ", sample.origin.tid.unwrap_or(-1));
            escape_line(out, binary.as_deref().unwrap_or(b"<not found>"));
        }
    }

    /// Appends the number of records of each type, and of samples of each event.
    fn counts(&mut self) {
        let out = &mut self.text;
        let total: u64 = self.records_by_kind.values().sum();
        let has_trace = self.data.features().raw.contains_key(&feature::AUXTRACE);
        let remark = text_if(
            has_trace,
            " (excludes AUX area (e.g. instruction trace) decoded / synthesized events)",
        );
        append!(out, "\nAggregated stats:{remark}\n");
        append!(out, "{:>20} events: {total:10}\n", "TOTAL");
        for (&kind, &count) in &self.records_by_kind {
            let name = kind::name(kind);
            let percent = 100.0 * count as f64 / total as f64;
            append!(out, "{name:>20} events: {count:10}  ({percent:4.1}%)\n");
        }
        for (attr, &count) in self.data.attrs().iter().zip(&self.samples_by_attr) {
            if count > 0 {
                escape(out, attr.name.as_bytes());
                append!(out, " stats:\n{:>20} events: {count:10}\n", "SAMPLE");
            }
        }
    }
}

/// Appends a record's bytes in rows, each in hexadecimal and then as ASCII.
fn hex_block(out: &mut Vec<u8>, bytes: &[u8]) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    const BYTES_PER_ROW: usize = 16;
    /// A byte takes a space and two digits, and two more spaces come before the ASCII.
    const ASCII_COLUMN: usize = 3 * BYTES_PER_ROW + 2;
    append!(out, ".\n. ... raw event: size {} bytes\n", bytes.len());
    for (row, bytes) in bytes.chunks(BYTES_PER_ROW).enumerate() {
        let mut line = [b' '; ASCII_COLUMN + BYTES_PER_ROW];
        for (column, &byte) in bytes.iter().enumerate() {
            line[3 * column + 1] = DIGITS[usize::from(byte >> 4)];
            line[3 * column + 2] = DIGITS[usize::from(byte & 0xf)];
            let is_printable = (b' '..=b'~').contains(&byte);
            line[ASCII_COLUMN + column] = if is_printable { byte } else { b'.' };
        }
        append!(out, ".  {:04x}: ", row * BYTES_PER_ROW);
        out.extend(line);
        out.push(b'\n');
    }
    out.push(b'\n');
}
