//! The lines of `--show-*-events`.

use super::head::{self, Head};
use super::layout::Layout;
use crate::append;
use ptframe_engine::{Decoding, ThreadContext};
use ptframe_perf_data::{CpuMode, Record, attr_flag, kind, text};

/// A group of records that can be printed among the samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sideband {
    Tasks,
    Mappings,
    Switches,
    Namespaces,
    Cgroups,
    Lost,
    Rounds,
    Bpf,
    TextPokes,
}

impl Sideband {
    fn kinds(self) -> &'static [u32] {
        match self {
            Sideband::Tasks => &[kind::FORK, kind::COMM, kind::EXIT],
            Sideband::Mappings => &[kind::MMAP, kind::MMAP2],
            Sideband::Switches => &[kind::SWITCH, kind::SWITCH_CPU_WIDE],
            Sideband::Namespaces => &[kind::NAMESPACES],
            Sideband::Cgroups => &[kind::CGROUP],
            Sideband::Lost => &[kind::LOST],
            Sideband::Rounds => &[kind::FINISHED_ROUND],
            Sideband::Bpf => &[kind::KSYMBOL, kind::BPF_EVENT, kind::BPF_METADATA],
            Sideband::TextPokes => &[kind::KSYMBOL, kind::TEXT_POKE],
        }
    }
}

pub fn print(
    out: &mut Vec<u8>,
    layout: &Layout,
    head: &mut Head,
    decoding: &Decoding,
    index: usize,
) {
    let Some(data) = decoding.recording().perf_data() else {
        return;
    };
    let reference = data.records()[index];
    let Some(Ok(record)) = layout
        .options
        .sideband
        .iter()
        .any(|chosen| chosen.kinds().contains(&reference.kind))
        .then(|| data.parse(reference))
    else {
        return;
    };
    let (session, origin) = (decoding.session(), data.origin(reference));
    let in_trailer = (origin.pid.unwrap_or(-1), origin.tid.unwrap_or(-1));
    let (subject, own_time) = match &record {
        Record::Mmap(mmap) => ((mmap.pid, mmap.tid), 0),
        Record::Comm(comm) => ((comm.pid, comm.tid), 0),
        Record::Fork(task) | Record::Exit(task) => ((task.pid, task.tid), task.time),
        Record::Namespaces(namespaces) => ((namespaces.pid, namespaces.tid), 0),
        _ => (in_trailer, 0),
    };
    let position = session.position_after(index + usize::from(reference.kind != kind::EXIT));
    let placement = session.place_sample(
        position,
        subject.0,
        subject.1,
        CpuMode::from_misc(reference.misc),
        origin.machine_pid,
    );
    if let Some((attr, event)) = data
        .attrs()
        .get(origin.attr)
        .zip(layout.events.get(origin.attr))
        && kind::has_origin(reference.kind)
    {
        let ((pid, tid), cpu, time) = match attr.has_flag(attr_flag::SAMPLE_ID_ALL) {
            true => (
                in_trailer,
                origin.cpu.map_or(-1, |cpu| cpu as i32),
                origin.time.unwrap_or(u64::MAX),
            ),
            false => (subject, 0, own_time),
        };
        if !decoding.selection().has_cpu(cpu) {
            return;
        }
        let mut actor = ThreadContext::of_record(&origin, placement.thread.comm.clone());
        actor.pid = pid;
        actor.tid = tid;
        actor.cpu = cpu;
        head::actor(out, event, &actor, reference.kind, reference.misc);
        head.time(out, layout, event, time);
    }
    let Record::TextPoke(poke) = &record else {
        return text::record(out, reference.kind, &record);
    };
    let mut name = Vec::new();
    if let Some(symbol) = session.symbol(&session.locate(placement.high, poke.addr)) {
        append!(&mut name, "{}+{:#x}", symbol.name, symbol.offset);
    }
    text::text_poke(out, poke, &name);
}
