//! The table `context_switches`.

use crate::names::{NameTables, ThreadIds};
use crate::schema::Table;
use crate::store::{Store, row};
use ptframe_engine::{Decoding, ThreadContext};
use ptframe_perf_data::{CpuMode, Record, SampleId, kind};

// The bits of the column `flags`.
const SWITCH_OUT: u32 = 1;
const PREEMPTED: u32 = 2;

/// Adds a row for each selected switch record.
#[derive(Default)]
pub(crate) struct Switches {
    count: u64,
}

impl Switches {
    /// Adds the record at `index` if it is a switch, and either of its threads is selected.
    pub fn add<S: Store>(&mut self, decoding: &Decoding, names: &mut NameTables<S>, index: usize) {
        let Some(data) = decoding.recording().perf_data() else {
            return;
        };
        let record = data.records()[index];
        let selection = decoding.selection();
        let is_switch = matches!(record.kind, kind::SWITCH | kind::SWITCH_CPU_WIDE);
        if !is_switch || !selection.has_time(record.time) {
            return;
        }
        let Ok(Record::Switch(switch)) = data.parse(record) else {
            return;
        };
        let sample_id = data.origin(record);
        let own = thread_at(decoding, index, &sample_id);
        let other = switch.other.map(|(pid, tid)| {
            let of_other = SampleId {
                pid: Some(pid),
                tid: Some(tid),
                ..sample_id
            };
            thread_at(decoding, index, &of_other)
        });
        let is_selected = |thread: &ThreadContext| selection.has_thread(thread);
        if !is_selected(&own) && !other.as_ref().is_some_and(is_selected) {
            return;
        }

        let time = sample_id.time.unwrap_or(0);
        let own_ids = names.thread(&own, time);
        let other_ids = match &other {
            Some(other) => names.thread(other, time),
            None => ThreadIds::default(),
        };
        let outgoing = if switch.out { own_ids } else { other_ids };
        let incoming = if switch.out { other_ids } else { own_ids };
        let mut flags = 0;
        if switch.out {
            flags |= SWITCH_OUT;
        }
        if switch.out && switch.preempt {
            flags |= PREEMPTED;
        }
        self.count += 1;
        #[rustfmt::skip]
        let row = row![
            self.count, own_ids.machine, time, own.cpu,
            outgoing.thread, outgoing.comm, incoming.thread, incoming.comm, flags,
        ];
        names.rows.add(Table::ContextSwitches, row);
    }
}

/// Returns a thread as it is at the record at `index`.
fn thread_at(decoding: &Decoding, index: usize, id: &SampleId) -> ThreadContext {
    let session = decoding.session();
    let position = session.position_after(index);
    let pid = id.pid.unwrap_or(-1);
    let tid = id.tid.unwrap_or(-1);
    let placement = session.place_sample(position, pid, tid, CpuMode::Kernel, id.machine_pid);
    ThreadContext::of_record(id, placement.thread.comm)
}
