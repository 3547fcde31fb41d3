//! Counts instructions and cycles between samples.

use crate::sample::Ipc;

/// The kinds of sample that report counts. Each reports those since its own last report.
#[derive(Clone, Copy)]
pub(crate) enum SampleKind {
    Branches,
    Instructions,
    Cycles,
}

/// One stream's counts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counters {
    pub instructions: u64,
    cycles: u64,
    /// Cycles that have passed by the end of the next edge.
    pending_cycles: Option<u64>,
    /// The count of cycles at the last point where it was exact.
    last_exact_cycles: u64,
    /// Whether that point is the current one.
    is_exact: bool,
    /// The counts at the last report, indexed by [`SampleKind`].
    last_reports: [Counts; 3],
}

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    instructions: u64,
    cycles: u64,
}

impl Counters {
    /// Notes cycles that will have passed by the end of the next edge.
    pub fn add_pending(&mut self, cycles: u64) {
        self.pending_cycles = Some(self.pending_cycles.unwrap_or(0).saturating_add(cycles));
    }

    /// Moves to the end of an edge. The count there is of use only if the edge can give a sample.
    #[inline]
    pub fn end_edge(&mut self, can_sample: bool) {
        let pending = self.pending_cycles.take();
        self.cycles = self.cycles.saturating_add(pending.unwrap_or(0));
        self.is_exact = pending.is_some() && can_sample;
        if self.is_exact {
            self.last_exact_cycles = self.cycles;
        }
    }

    /// Moves to a point inside an edge, for which no count is exact.
    #[inline]
    pub fn stop_inside_edge(&mut self) {
        self.is_exact = false;
    }

    /// The counts since the last report of this kind, if any cycles are known to have passed.
    pub fn report(&mut self, kind: SampleKind, accuracy: Accuracy) -> Option<Ipc> {
        let cycles = match accuracy {
            Accuracy::Approximate => self.cycles,
            Accuracy::Exact if !self.is_exact => return None,
            Accuracy::Exact | Accuracy::Estimated => self.last_exact_cycles,
        };
        let last = &mut self.last_reports[kind as usize];
        let ipc = Ipc {
            instructions: self.instructions - last.instructions,
            cycles: cycles - last.cycles,
        };
        if ipc.cycles == 0 {
            return None;
        }
        last.instructions = self.instructions;
        last.cycles = cycles;
        Some(ipc)
    }
}

/// How exact a count of cycles must be for a sample to report it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Accuracy {
    /// Report only where the trace counts cycles up to that very instruction.
    Exact,
    /// The trace has only estimates.
    Estimated,
    /// `--itrace=A`: report whenever the count has changed.
    Approximate,
}
