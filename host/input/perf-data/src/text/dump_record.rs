//! The fields of a record other than a sample, as the dump shows them.

use ptframe_text::{append, escape};

use super::helpers::{Hex, escape_line, text_if};
use super::{dump_sample, record};
use crate::{
    Attr, Auxtrace, CpuMap, EventUpdate, IdEntry, PerfData, ReadValues, Record, RecordRef,
    TimeConv, misc,
};

/// perf's remark on a record that its report does not use.
const UNHANDLED: &[u8] = b": unhandled!\n";

/// Appends what follows the record's name.
pub fn fields(out: &mut Vec<u8>, data: &PerfData, record: RecordRef, parsed: &Record<'_>) {
    match parsed {
        Record::Lost { id, lost } => append!(out, ": id:{id}: lost:{lost}\n"),
        Record::LostSamples { lost } => {
            let id = data.origin(record).id.unwrap_or(u64::MAX);
            let cause = text_if(record.misc & misc::LOST_SAMPLES_BPF != 0, " (BPF)");
            append!(out, ": id:{id}: lost samples :{lost}{cause}\n");
        }
        Record::Read { pid, tid, values } => {
            append!(out, ": {pid} {tid} ");
            first_counter(out, &data.attrs()[data.origin(record).attr], values);
        }
        Record::CallchainDeferred { cookie, chain } => {
            let origin = data.origin(record);
            let pid = origin.pid.unwrap_or(-1);
            let tid = origin.tid.unwrap_or(-1);
            append!(
                out,
                "(IP, {:#x}): {pid}/{tid}: {}\n",
                record.misc,
                Hex(*cookie)
            );
            append!(out, "... FP chain: nr:{}\n", chain.len());
            dump_sample::numbered_words(out, chain.iter());
        }
        Record::AuxtraceInfo(info) => append!(out, " type: {}\n", info.kind),
        Record::Auxtrace(header) => auxtrace(out, header),
        Record::AuxtraceError(error) => record::auxtrace_error(out, error),
        Record::IdIndex(entries) => id_index(out, entries, record.size.into()),
        Record::ThreadMap(threads) => thread_map(out, threads),
        Record::CpuMap(map) => {
            append!(out, ": {}\n", cpu_list(map));
            out.extend(UNHANDLED);
        }
        Record::TimeConv(conv) => time_conv(out, conv, record.size.into()),
        Record::EventUpdate { id, update } => event_update(out, *id, update),
        Record::Throttle(_)
        | Record::Unthrottle(_)
        | Record::FinishedInit
        | Record::Unknown { .. } => out.extend(UNHANDLED),
        Record::HeaderAttr(_)
        | Record::HeaderFeature { .. }
        | Record::HeaderTracingData { .. }
        | Record::HeaderBuildId(_) => {}
        other => record::fields(out, other),
    }
}

/// Returns the number of a CPU, or -1 for any.
fn cpu_number(cpu: Option<u32>) -> i64 {
    cpu.map_or(-1, i64::from)
}

fn first_counter(out: &mut Vec<u8>, attr: &Attr, values: &ReadValues) {
    escape(out, attr.name.as_bytes());
    let counter = values.values.first().copied().unwrap_or_default();
    append!(out, " {}\n", counter.value);
    let optional_fields = [
        ("time enabled", values.time_enabled),
        ("time running", values.time_running),
        ("id", counter.id),
        ("lost", counter.lost),
    ];
    for (label, value) in optional_fields {
        if let Some(value) = value {
            append!(out, "... {label:12} : {value}\n");
        }
    }
}

fn auxtrace(out: &mut Vec<u8>, header: &Auxtrace) {
    append!(out, " size: {}", Hex(header.size));
    append!(out, "  offset: {}", Hex(header.offset));
    append!(out, "  ref: {}", Hex(header.reference));
    append!(out, "  idx: {}", header.idx);
    append!(out, "  tid: {}", header.tid.unwrap_or(-1));
    append!(out, "  cpu: {}\n", cpu_number(header.cpu));
}

fn id_index(out: &mut Vec<u8>, entries: &[IdEntry], record_size: usize) {
    const HEADER_AND_COUNT_SIZE: usize = 16;
    const ENTRY_SIZE: usize = 32;
    let has_guest_table = record_size > HEADER_AND_COUNT_SIZE + entries.len() * ENTRY_SIZE;
    append!(out, " nr: {}\n", entries.len());
    for entry in entries {
        append!(out, " ... id: {}  idx: {}", entry.id, entry.idx);
        append!(out, "  cpu: {}", cpu_number(entry.cpu));
        append!(out, "  tid: {}", entry.tid.unwrap_or(-1));
        if has_guest_table {
            append!(out, "  machine_pid: {}", entry.machine_pid.unwrap_or(0));
            append!(out, "  vcpu: {}", entry.vcpu.unwrap_or(0));
        }
        out.push(b'\n');
    }
}

fn thread_map(out: &mut Vec<u8>, threads: &[(i32, &[u8])]) {
    let tids: Vec<_> = threads.iter().map(|(tid, _)| tid.to_string()).collect();
    let count = tids.len();
    let plural = text_if(count > 1, "s");
    append!(out, " nr: {count} thread{plural}: {}\n", tids.join(", "));
    out.extend(UNHANDLED);
}

/// Formats a set of CPUs, such as `0-3,8`.
fn cpu_list(map: &CpuMap) -> String {
    let mut items = Vec::new();
    if map.any {
        items.push("-1".to_owned());
    }
    for (first, last) in &map.ranges {
        if first == last {
            items.push(first.to_string());
        } else {
            items.push(format!("{first}-{last}"));
        }
    }
    items.join(",")
}

fn time_conv(out: &mut Vec<u8>, conv: &TimeConv, record_size: usize) {
    /// The size of the record that older perfs write, which ends with `time_zero`.
    const SHORT_RECORD_SIZE: usize = 32;
    append!(out, "\n... Time Shift      {}\n", conv.time_shift);
    // The misspelling is perf's.
    append!(out, "... Time Muliplier  {}\n", conv.time_mult);
    append!(out, "... Time Zero       {}\n", conv.time_zero);
    if record_size > SHORT_RECORD_SIZE {
        let has_zero = u8::from(conv.cap_user_time_zero);
        let is_short = u8::from(conv.cap_user_time_short);
        append!(out, "... Time Cycles     {}\n", conv.time_cycles);
        append!(out, "... Time Mask       {}\n", Hex(conv.time_mask));
        append!(out, "... Cap Time Zero   {has_zero}\n");
        append!(out, "... Cap Time Short  {is_short}\n");
    }
    out.extend(UNHANDLED);
}

fn event_update(out: &mut Vec<u8>, id: u64, update: &EventUpdate<'_>) {
    append!(out, "\n... id:    {id}\n... ");
    match update {
        EventUpdate::Unit(unit) => {
            out.extend(b"unit:  ");
            escape_line(out, unit);
        }
        EventUpdate::Name(name) => {
            out.extend(b"name:  ");
            escape_line(out, name);
        }
        EventUpdate::Scale(scale) => append!(out, "scale: {scale:.6}\n"),
        EventUpdate::Cpus(map) => append!(out, "{}\n", cpu_list(map)),
        EventUpdate::Unknown(_) => out.extend(b"unknown type\n"),
    }
}
