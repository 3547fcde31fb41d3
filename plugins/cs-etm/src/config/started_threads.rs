//! Tells from a recording's records which thread a chunk belongs to, for trace without thread IDs.
//!
//! Linux leaves the IDs out for a thread in a PID namespace, whatever the recording asks for
//! (`etm4_parse_event_config`). But an event that follows a process starts each time that one of
//! its threads gets a CPU, with an ITRACE_START record, and stops when the thread leaves.

use std::collections::{HashMap, VecDeque};

use ptframe_sdk::{AuxRecord, Input};

use super::fragments::Fragment;

/// An ITRACE_START record.
struct Start {
    /// Its index among the input's records.
    record: usize,
    tid: i32,
}

/// The starts on each CPU that no chunk has been matched with yet.
pub struct StartedThreads {
    by_cpu: HashMap<i32, VecDeque<Start>>,
}

impl StartedThreads {
    pub fn new(input: &Input) -> StartedThreads {
        let mut by_cpu: HashMap<i32, VecDeque<Start>> = HashMap::new();
        for (index, record) in input.records.iter().enumerate() {
            if record.kind == AuxRecord::ITRACE_START {
                let [_pid, tid, _] = record.values;
                by_cpu.entry(record.cpu).or_default().push_back(Start {
                    record: index,
                    tid: tid as i32,
                });
            }
        }
        StartedThreads { by_cpu }
    }

    /// Returns the one thread that ran on `cpu` in a fragment, if the records name only one.
    /// Fragments must come in the order of their records.
    pub fn take(&mut self, input: &Input, fragment: &Fragment, cpu: i32) -> Option<i32> {
        let record = fragment.record?;
        let starts = self.by_cpu.entry(cpu).or_default();
        let count = starts.partition_point(|start| start.record < record);
        let mut tids: Vec<i32> = starts.drain(..count).map(|start| start.tid).collect();
        if fragment.cpu == cpu {
            // The kernel writes the AUX record as the thread that stops.
            tids.push(input.records[record].tid);
        }
        tids.dedup();
        // An event that follows no process runs on while threads come and go.
        let follows_process = input.buffers[fragment.buffer].tid > 0;
        match tids[..] {
            [tid] if follows_process && tid > 0 => Some(tid),
            _ => None,
        }
    }
}
