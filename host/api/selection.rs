//! Which part of a trace is wanted.

use std::ops::RangeInclusive;

/// A part of a trace: what passes all of these filters. An empty list lets everything through, so
/// the default is the whole trace.
///
/// Call stacks are always built from all that came before, and a gap is never hidden by a filter on
/// threads or code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Selection {
    /// Nanoseconds on the recording's clock. A trace without such times is not narrowed by them.
    pub times: Vec<RangeInclusive<u64>>,
    /// CPUs. A trace that does not say where it ran is not narrowed by them.
    pub cpus: Vec<RangeInclusive<u32>>,
    /// Processes.
    pub pids: Vec<i32>,
    /// Threads.
    pub tids: Vec<i32>,
    /// Names of threads.
    pub comms: Vec<String>,
    /// Privilege levels, by their numbers: see [`Trace::levels`](crate::Trace::levels).
    pub levels: Vec<u8>,
    /// Binaries, by their paths or the last parts of those.
    pub binaries: Vec<String>,
    /// Functions, by their whole names.
    pub symbols: Vec<String>,
}

impl Selection {
    pub(crate) fn to_engine(&self) -> ptframe_engine::Selection {
        let Selection {
            times,
            cpus,
            pids,
            tids,
            comms,
            levels,
            binaries,
            symbols,
        } = self.clone();
        ptframe_engine::Selection {
            times,
            cpus,
            pids,
            tids,
            comms,
            levels,
            binaries,
            symbols,
        }
    }
}
