//! The loads of JIT code that have been read, but are not yet due.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use crate::ids::MachineId;
use crate::spaces::Mapping;

/// A function that a JIT puts into a process.
#[derive(Clone, Copy)]
pub(super) struct JitLoad {
    pub machine: MachineId,
    pub pid: i32,
    pub mapping: Mapping,
    /// Whether the load's time is on the recording's clock.
    pub shares_clock: bool,
}

/// A jitdump file, as one process has mapped it.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct MappedDump {
    pub machine: MachineId,
    pub pid: i32,
    pub name: String,
}

/// Gives out loads in order of time. Loads at the same time keep the order in which they came.
#[derive(Default)]
pub(super) struct JitQueue {
    /// The files that have been read.
    pub dumps: FxHashSet<MappedDump>,
    loads: Vec<JitLoad>,
    /// The time of each load that is still to come, and its index in `loads`.
    pending: BinaryHeap<Reverse<(u64, usize)>>,
}

impl JitQueue {
    pub fn push(&mut self, time: u64, load: JitLoad) {
        self.pending.push(Reverse((time, self.loads.len())));
        self.loads.push(load);
    }

    pub fn next_time(&self) -> Option<u64> {
        self.pending.peek().map(|Reverse((time, _))| *time)
    }

    pub fn pop(&mut self) -> Option<JitLoad> {
        let Reverse((_, index)) = self.pending.pop()?;
        Some(self.loads[index])
    }
}
