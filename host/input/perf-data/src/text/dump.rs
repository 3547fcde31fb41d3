//! A whole recording, as `perf report -D` shows it.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::{Hex, append, dump_sample, escape, escape_line, record, when};
use crate::format::header::PIPE_HEADER_SIZE;
use crate::{
    AuxBuffer, AuxtraceInfo, CpuMap, EventUpdate, IdEntry, PerfData, Record, RecordRef, Sample,
    TimeConv, attr_flag, kind, sample_type,
};

/// The parts of a dump that need more than the recording. By default they are left out.
pub trait DumpDetails {
    /// Writes the lines that follow `PERF_RECORD_AUXTRACE_INFO type: N`.
    fn auxtrace_info(&mut self, _info: &AuxtraceInfo, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }

    /// Writes the packets of an AUXTRACE record or a sample, from the line after the record's last.
    fn trace(&mut self, _buffer: &AuxBuffer<'_>, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }

    /// The comm of a sample's thread, and the path of the binary that holds its address if one does.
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
        } else if dump.text.len() >= 1 << 16 {
            dump.flush(out)?;
        }
    }
    dump.counts();
    dump.flush(out)
}

struct Dump<'a> {
    data: &'a PerfData,
    name: &'a str,
    /// The fields that any event samples.
    sampled: u64,
    text: Vec<u8>,
    records_by_kind: BTreeMap<u32, u64>,
    samples_by_attr: Vec<u64>,
}

impl<'a> Dump<'a> {
    fn new(data: &'a PerfData, name: &'a str) -> Self {
        Self {
            data,
            name: if data.is_pipe() { "pipe" } else { name },
            sampled: data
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

    /// Everything up to the record's name.
    fn heading(&mut self, record: RecordRef) {
        let (out, data) = (&mut self.text, self.data);
        let (file, offset) = data.place_in_file(record);
        // perf counts a pipe's offsets from the end of its header.
        let offset = Hex(offset.saturating_sub(if data.is_pipe() { PIPE_HEADER_SIZE } else { 0 }));
        append!(out, "\n{offset}@");
        escape(out, self.name.as_bytes());
        file.iter().for_each(|file| append!(out, "/{file}"));
        append!(out, " [{:#x}]: event: {}\n", record.size, record.kind);
        hex_block(out, data.bytes(record));

        let before_events = data.is_pipe()
            && matches!(record.kind, kind::HEADER_FEATURE | kind::HEADER_ATTR)
            && self
                .records_by_kind
                .get(&kind::HEADER_ATTR)
                .copied()
                .unwrap_or(0)
                <= u64::from(record.kind == kind::HEADER_ATTR);
        let has_trailers = data
            .attrs()
            .first()
            .is_some_and(|attr| attr.has_flag(attr_flag::SAMPLE_ID_ALL));
        if record.kind != kind::SAMPLE && (before_events || !has_trailers) {
            out.extend(b"-1 -1 ");
        } else {
            let origin = data.origin(record);
            let unknown = if kind::has_origin(record.kind) {
                u64::MAX
            } else {
                0
            };
            if self.sampled & sample_type::CPU != 0 {
                append!(out, "{} ", origin.cpu.unwrap_or(unknown as u32));
            }
            if self.sampled & sample_type::TIME != 0 {
                append!(out, "{} ", origin.time.unwrap_or(unknown));
            }
        }
        append!(
            out,
            "{offset} [{:#x}]: PERF_RECORD_{}",
            record.size,
            kind::name(record.kind)
        );
    }

    fn body(&mut self, record: RecordRef, parsed: &Record<'_>, details: &mut dyn DumpDetails) {
        let (out, data) = (&mut self.text, self.data);
        match parsed {
            Record::Sample(sample) => {
                self.samples_by_attr[sample.origin.attr] += 1;
                dump_sample::sample(out, data, sample, data.bytes(record));
                if let Some((comm, binary)) = details.sample_place(record, sample) {
                    out.extend(b" ... thread: ");
                    escape(out, &comm);
                    append!(out, ":{}\n ...... dso: ", sample.origin.tid.unwrap_or(-1));
                    escape_line(out, binary.as_deref().unwrap_or(b"<not found>"));
                }
            }
            Record::Lost { id, lost } => append!(out, ": id:{id}: lost:{lost}\n"),
            Record::LostSamples { lost } => {
                let (id, by_bpf) = (
                    data.origin(record).id.unwrap_or(u64::MAX),
                    record.misc >> 15 != 0,
                );
                append!(
                    out,
                    ": id:{id}: lost samples :{lost}{}\n",
                    when(by_bpf, " (BPF)")
                );
            }
            Record::Read { pid, tid, values } => {
                append!(out, ": {pid} {tid} ");
                escape(out, data.attrs()[data.origin(record).attr].name.as_bytes());
                let counter = values.values.first().copied().unwrap_or_default();
                append!(out, " {}\n", counter.value);
                let extras = [
                    ("time enabled", values.time_enabled),
                    ("time running", values.time_running),
                    ("id", counter.id),
                    ("lost", counter.lost),
                ];
                for (label, value) in extras {
                    value
                        .iter()
                        .for_each(|value| append!(out, "... {label:12} : {value}\n"));
                }
            }
            Record::AuxtraceInfo(info) => append!(out, " type: {}\n", info.kind),
            Record::Auxtrace(header) => {
                append!(
                    out,
                    " size: {}  offset: {}  ref: {}",
                    Hex(header.size),
                    Hex(header.offset),
                    Hex(header.reference)
                );
                append!(
                    out,
                    "  idx: {}  tid: {}  cpu: {}\n",
                    header.idx,
                    header.tid.unwrap_or(-1),
                    signed(header.cpu)
                );
            }
            Record::AuxtraceError(error) => record::auxtrace_error(out, error),
            Record::IdIndex(entries) => id_index(
                out,
                entries,
                usize::from(record.size) > 16 + entries.len() * 32,
            ),
            Record::ThreadMap(threads) => {
                let tids: Vec<_> = threads.iter().map(|(tid, _)| tid.to_string()).collect();
                append!(
                    out,
                    " nr: {} thread{}: {}\n",
                    tids.len(),
                    when(tids.len() > 1, "s"),
                    tids.join(", ")
                );
                out.extend(UNHANDLED);
            }
            Record::CpuMap(map) => {
                append!(out, ": {}\n", cpu_list(map));
                out.extend(UNHANDLED);
            }
            Record::TimeConv(conv) => time_conv(out, conv, record.size > 32),
            Record::EventUpdate { id, update } => event_update(out, *id, update),
            Record::Throttle(_)
            | Record::Unthrottle(_)
            | Record::FinishedInit
            | Record::Unknown { .. } => out.extend(UNHANDLED),
            Record::HeaderAttr(_)
            | Record::HeaderFeature { .. }
            | Record::HeaderTracingData { .. }
            | Record::HeaderBuildId(_) => {}
            other => record::details(out, other),
        }
    }

    fn counts(&mut self) {
        let out = &mut self.text;
        let total: u64 = self.records_by_kind.values().sum();
        let has_trace = self
            .data
            .features()
            .raw
            .contains_key(&crate::feature::AUXTRACE);
        let remark = when(
            has_trace,
            " (excludes AUX area (e.g. instruction trace) decoded / synthesized events)",
        );
        append!(
            out,
            "\nAggregated stats:{remark}\n{:>20} events: {total:10}\n",
            "TOTAL"
        );
        for (&kind, &count) in &self.records_by_kind {
            append!(
                out,
                "{:>20} events: {count:10}  ({:4.1}%)\n",
                kind::name(kind),
                100.0 * count as f64 / total as f64
            );
        }
        for (attr, count) in self
            .data
            .attrs()
            .iter()
            .zip(&self.samples_by_attr)
            .filter(|(_, count)| **count > 0)
        {
            escape(out, attr.name.as_bytes());
            append!(out, " stats:\n{:>20} events: {count:10}\n", "SAMPLE");
        }
    }
}

/// perf's remark on a record that its report does not use.
const UNHANDLED: &[u8] = b": unhandled!\n";

fn signed(number: Option<u32>) -> i64 {
    number.map_or(-1, i64::from)
}

fn hex_block(out: &mut Vec<u8>, bytes: &[u8]) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    append!(out, ".\n. ... raw event: size {} bytes\n", bytes.len());
    for (row, bytes) in bytes.chunks(16).enumerate() {
        let mut line = [b' '; 16 * 3 + 2 + 16];
        for (column, &byte) in bytes.iter().enumerate() {
            line[3 * column + 1] = DIGITS[usize::from(byte >> 4)];
            line[3 * column + 2] = DIGITS[usize::from(byte & 15)];
            line[16 * 3 + 2 + column] = if (b' '..=b'~').contains(&byte) {
                byte
            } else {
                b'.'
            };
        }
        append!(out, ".  {:04x}: ", row * 16);
        out.extend(line);
        out.push(b'\n');
    }
    out.push(b'\n');
}

fn id_index(out: &mut Vec<u8>, entries: &[IdEntry], has_guests: bool) {
    append!(out, " nr: {}\n", entries.len());
    for entry in entries {
        append!(
            out,
            " ... id: {}  idx: {}  cpu: {}  tid: {}",
            entry.id,
            entry.idx,
            signed(entry.cpu),
            entry.tid.unwrap_or(-1)
        );
        if has_guests {
            append!(
                out,
                "  machine_pid: {}  vcpu: {}",
                entry.machine_pid.unwrap_or(0),
                entry.vcpu.unwrap_or(0)
            );
        }
        out.push(b'\n');
    }
}

fn cpu_list(map: &CpuMap) -> String {
    let ranges = map.ranges.iter().map(|(first, last)| {
        if first == last {
            first.to_string()
        } else {
            format!("{first}-{last}")
        }
    });
    map.any
        .then(|| "-1".into())
        .into_iter()
        .chain(ranges)
        .collect::<Vec<_>>()
        .join(",")
}

fn time_conv(out: &mut Vec<u8>, conv: &TimeConv, is_long: bool) {
    // The misspelling is perf's.
    append!(
        out,
        "\n... Time Shift      {}\n... Time Muliplier  {}\n",
        conv.time_shift,
        conv.time_mult
    );
    append!(out, "... Time Zero       {}\n", conv.time_zero);
    if is_long {
        append!(
            out,
            "... Time Cycles     {}\n... Time Mask       {}\n",
            conv.time_cycles,
            Hex(conv.time_mask)
        );
        append!(
            out,
            "... Cap Time Zero   {}\n",
            u8::from(conv.cap_user_time_zero)
        );
        append!(
            out,
            "... Cap Time Short  {}\n",
            u8::from(conv.cap_user_time_short)
        );
    }
    out.extend(UNHANDLED);
}

fn event_update(out: &mut Vec<u8>, id: u64, update: &EventUpdate<'_>) {
    append!(out, "\n... id:    {id}\n... ");
    match update {
        EventUpdate::Unit(text) | EventUpdate::Name(text) => {
            out.extend(if matches!(update, EventUpdate::Unit(_)) {
                b"unit:  "
            } else {
                b"name:  "
            });
            escape_line(out, text);
        }
        EventUpdate::Scale(scale) => append!(out, "scale: {scale:.6}\n"),
        EventUpdate::Cpus(map) => append!(out, "{}\n", cpu_list(map)),
        EventUpdate::Unknown(_) => out.extend(b"unknown type\n"),
    }
}
