//! The lines of `--show-*-events`.

use super::format::TextFormat;
use super::head::{Head, thread_columns};
use ptframe_engine::{Decoding, ThreadContext};
use ptframe_perf_data::{CpuMode, Record, SampleId, attr_flag, kind, text};
use ptframe_text::append;

/// Appends the line of the record at `index`, if the options ask for its kind.
pub fn print(
    out: &mut Vec<u8>,
    format: &TextFormat,
    head: &mut Head,
    decoding: &Decoding,
    index: usize,
) {
    let Some(data) = decoding.recording().perf_data() else {
        return;
    };
    let header = data.records()[index];
    let mut groups = format.options.sideband.iter();
    if !groups.any(|group| group.kinds().contains(&header.kind)) {
        return;
    }
    let Ok(record) = data.parse(header) else {
        return;
    };
    let session = decoding.session();
    let sample_id = data.origin(header);
    let (pid, tid) = thread_of(&record, &sample_id);
    // A record shows the name that its thread has afterwards. An exit shows the one from before.
    let records_applied = if header.kind == kind::EXIT {
        index
    } else {
        index + 1
    };
    let position = session.position_after(records_applied);
    let mode = CpuMode::from_misc(header.misc);
    let placement = session.place_sample(position, pid, tid, mode, sample_id.machine_pid);

    if kind::has_origin(header.kind)
        && let Some(attr) = data.attrs().get(sample_id.attr)
        && let Some(event) = format.events.get(sample_id.attr)
    {
        let mut thread = ThreadContext::of_record(&sample_id, placement.thread.comm.clone());
        let time;
        if attr.has_flag(attr_flag::SAMPLE_ID_ALL) {
            thread.pid = sample_id.pid.unwrap_or(-1);
            thread.tid = sample_id.tid.unwrap_or(-1);
            thread.cpu = sample_id.cpu.map_or(-1, |cpu| cpu as i32);
            time = sample_id.time.unwrap_or(u64::MAX);
        } else {
            thread.pid = pid;
            thread.tid = tid;
            thread.cpu = 0;
            time = time_in_body(&record);
        }
        if !decoding.selection().has_cpu(thread.cpu) {
            return;
        }
        thread_columns(out, event, &thread, header.kind, header.misc);
        head.time(out, format, event, time);
    }

    if let Record::TextPoke(poke) = &record {
        let mut name = Vec::new();
        if let Some(symbol) = session.symbol(&session.locate(placement.high, poke.addr)) {
            append!(&mut name, "{}+{:#x}", symbol.name, symbol.offset);
        }
        text::text_poke(out, poke, &name);
    } else {
        text::record(out, header.kind, &record);
    }
}

/// Returns the pid and tid of the thread that a record is about.
fn thread_of(record: &Record, sample_id: &SampleId) -> (i32, i32) {
    match record {
        Record::Mmap(mmap) => (mmap.pid, mmap.tid),
        Record::Comm(comm) => (comm.pid, comm.tid),
        Record::Fork(task) | Record::Exit(task) => (task.pid, task.tid),
        Record::Namespaces(namespaces) => (namespaces.pid, namespaces.tid),
        _ => (sample_id.pid.unwrap_or(-1), sample_id.tid.unwrap_or(-1)),
    }
}

/// Returns the time that a record has without `sample_id_all`, or 0.
fn time_in_body(record: &Record) -> u64 {
    match record {
        Record::Fork(task) | Record::Exit(task) => task.time,
        _ => 0,
    }
}
