//! Counts instructions and cycles between samples.

use crate::Ipc;

/// Each kind of sample reports the counts since its own last report.
#[derive(Clone, Copy)]
pub(crate) enum Reader {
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
    coming: Option<u64>,
    /// The count of cycles at the last sample for which it was exact, and whether that is the current one.
    settled: u64,
    exact: bool,
    last_reports: [(u64, u64); 3],
}

impl Counters {
    pub fn announce(&mut self, cycles: u64) {
        self.coming = Some(self.coming.unwrap_or(0).saturating_add(cycles));
    }

    /// The end of an edge, or an event. Its count is of use only if it can give a sample.
    #[inline]
    pub fn arrive(&mut self, can_sample: bool) {
        let coming = self.coming.take();
        self.cycles = self.cycles.saturating_add(coming.unwrap_or(0));
        self.exact = coming.is_some() && can_sample;
        if self.exact {
            self.settled = self.cycles;
        }
    }

    /// A point inside a run, for which no count is exact.
    #[inline]
    pub fn pass(&mut self) {
        self.exact = false;
    }

    pub fn report(&mut self, reader: Reader, accuracy: Accuracy) -> Option<Ipc> {
        let cycles = match accuracy {
            Accuracy::Approximate => self.cycles,
            Accuracy::Exact if !self.exact => return None,
            Accuracy::Exact | Accuracy::Estimated => self.settled,
        };
        let last = &mut self.last_reports[reader as usize];
        let ipc = Ipc {
            instructions: self.instructions - last.0,
            cycles: cycles - last.1,
        };
        (ipc.cycles != 0).then(|| {
            *last = (self.instructions, cycles);
            ipc
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Accuracy {
    /// Report only where the trace counts cycles up to that very instruction.
    Exact,
    /// The trace has only estimates.
    Estimated,
    /// `--itrace=A`: report whenever the count has changed.
    Approximate,
}
