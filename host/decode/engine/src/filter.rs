//! Which part of a recording the user wants.

use crate::ThreadContext;
use std::ops::RangeInclusive;

/// An empty list lets everything through.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// In nanoseconds.
    pub times: Vec<RangeInclusive<u64>>,
    pub cpus: Vec<RangeInclusive<u32>>,
    pub pids: Vec<i32>,
    pub tids: Vec<i32>,
    pub comms: Vec<String>,
    /// Exception levels.
    pub levels: Vec<u8>,
}

impl Filter {
    /// What has no time passes, as in perf.
    #[inline]
    pub fn shows_time(&self, nanoseconds: u64) -> bool {
        self.times.is_empty()
            || nanoseconds == 0
            || self.times.iter().any(|range| range.contains(&nanoseconds))
    }

    /// Whether any time from `first` to `last` passes.
    pub fn shows_any_time(&self, first: u64, last: u64) -> bool {
        self.times.is_empty()
            || self
                .times
                .iter()
                .any(|range| *range.start() <= last && first <= *range.end())
    }

    /// What has no CPU passes, as in perf.
    pub fn shows_cpu(&self, cpu: i32) -> bool {
        self.cpus.is_empty()
            || cpu < 0
            || self.cpus.iter().any(|range| range.contains(&(cpu as u32)))
    }

    pub fn shows_actor(&self, actor: &ThreadContext) -> bool {
        self.shows_cpu(actor.cpu)
            && (self.pids.is_empty() || self.pids.contains(&actor.pid))
            && (self.tids.is_empty() || self.tids.contains(&actor.tid))
            && (self.comms.is_empty() || self.comms.iter().any(|comm| **comm == *actor.comm))
    }

    #[inline]
    pub fn shows_level(&self, level: u8) -> bool {
        self.levels.is_empty() || self.levels.contains(&level)
    }
}
