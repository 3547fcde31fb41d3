//! Which part of a recording the user wants.
//!
//! The engine asks these questions once for each thread and each edge, and whenever time moves.
//! Consumers get the answers with the trace, so all outputs select alike.

use crate::thread_context::ThreadContext;
use ptframe_sdk::Edge;
use ptframe_session::{Session, SpaceId};
use std::ops::RangeInclusive;

/// The user's filters. Trace must pass all of them, and an empty list lets everything through.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// In nanoseconds on the recording's clock.
    pub times: Vec<RangeInclusive<u64>>,
    pub cpus: Vec<RangeInclusive<u32>>,
    pub pids: Vec<i32>,
    pub tids: Vec<i32>,
    pub comms: Vec<String>,
    /// Exception levels.
    pub levels: Vec<u8>,
    /// Paths of binaries, or their last parts.
    pub binaries: Vec<String>,
    /// Names of symbols, or their addresses as in `0x1130`.
    pub symbols: Vec<String>,
}

/// Which parts of an edge lie in the selected levels, binaries and symbols.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EdgeSelection {
    /// Its instructions, which count as being where the first of them is.
    pub run: bool,
    /// The branch that ends it.
    pub branch: bool,
    /// The code that it leads to.
    pub target: bool,
}

impl EdgeSelection {
    pub const ALL: EdgeSelection = EdgeSelection {
        run: true,
        branch: true,
        target: true,
    };
}

impl Selection {
    /// Whether a time in nanoseconds is selected. As in perf, 0, the unknown time, always is.
    #[inline]
    pub fn has_time(&self, time: u64) -> bool {
        self.times.is_empty() || time == 0 || self.times.iter().any(|range| range.contains(&time))
    }

    /// Whether any time from `first` to `last` is selected.
    pub fn has_any_time(&self, first: u64, last: u64) -> bool {
        let overlaps =
            |range: &RangeInclusive<u64>| *range.start() <= last && first <= *range.end();
        self.times.is_empty() || self.times.iter().any(overlaps)
    }

    /// Whether a CPU is selected. As in perf, -1, the unknown CPU, always is.
    pub fn has_cpu(&self, cpu: i32) -> bool {
        let Ok(cpu) = u32::try_from(cpu) else {
            return true;
        };
        self.cpus.is_empty() || self.cpus.iter().any(|range| range.contains(&cpu))
    }

    /// Whether a thread passes the filters by CPU, process, thread and name.
    pub fn has_thread(&self, thread: &ThreadContext) -> bool {
        self.has_cpu(thread.cpu)
            && (self.pids.is_empty() || self.pids.contains(&thread.pid))
            && (self.tids.is_empty() || self.tids.contains(&thread.tid))
            && (self.comms.is_empty() || self.comms.iter().any(|comm| **comm == *thread.comm))
    }

    #[inline]
    pub fn has_level(&self, level: u8) -> bool {
        self.levels.is_empty() || self.levels.contains(&level)
    }

    /// Whether there is a filter by binary or by symbol.
    #[inline]
    pub fn filters_addresses(&self) -> bool {
        !self.binaries.is_empty() || !self.symbols.is_empty()
    }

    /// Whether a symbol is named by its address, which is then needed as it really was.
    pub(crate) fn has_symbol_by_address(&self) -> bool {
        self.symbols.iter().any(|name| name.starts_with("0x"))
    }

    /// Whether some edges are selected and others are not.
    #[inline]
    pub fn filters_edges(&self) -> bool {
        !self.levels.is_empty() || self.filters_addresses()
    }

    /// Whether an address passes the filters by binary and symbol. It searches, so keep the answer.
    pub fn has_address(&self, session: &Session, space: SpaceId, address: u64) -> bool {
        if !self.filters_addresses() {
            return true;
        }
        let location = session.locate(space, address);
        let file_name = location.dso.rsplit('/').next();
        let names_binary = |name: &String| location.dso == name || file_name == Some(name);
        if !self.binaries.is_empty() && !self.binaries.iter().any(names_binary) {
            return false;
        }
        if self.symbols.is_empty() {
            return true;
        }
        let Some(symbol) = session.symbol(&location) else {
            return false;
        };
        let start = format!("{:#x}", symbol.start);
        let names_symbol = |name: &String| name == symbol.name || *name == start;
        self.symbols.iter().any(names_symbol)
    }

    pub(crate) fn of_edge(&self, session: &Session, edge: &Edge) -> EdgeSelection {
        let has = |level: u8, space: u32, address: u64| {
            self.has_level(level) && self.has_address(session, SpaceId(space), address)
        };
        let branch = has(edge.level, edge.space, edge.source());
        let run = if edge.instructions == 0 {
            branch
        } else {
            has(edge.level, edge.space, edge.start)
        };
        EdgeSelection {
            run,
            branch,
            target: has(edge.target_level, edge.target_space, edge.target),
        }
    }
}
