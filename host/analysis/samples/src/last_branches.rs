//! Keeps each thread's last branches, as a processor's LBR does.

use crate::sample::{Address, Branch};
use ptframe_engine::{EdgeId, EdgeTable, RealAddresses};
use ptframe_perf_data::BranchFlags;
use ptframe_sdk::{Edge, branch};
use ptframe_session::{FamilyId, Session};
use ptframe_stacks::ThreadId;
use std::collections::BTreeSet;

/// An entry of a ring: an edge, or a whole step, which is taken apart only if a sample needs it.
#[derive(Clone, Copy)]
pub(crate) struct RingEntry(u32);

impl RingEntry {
    const IS_EDGE: u32 = 1 << 31;

    #[inline]
    pub fn of_step(step: u32) -> RingEntry {
        RingEntry(step)
    }

    #[inline]
    pub fn of_edge(id: EdgeId) -> RingEntry {
        RingEntry(id.0 | RingEntry::IS_EDGE)
    }

    /// Its edges, the newest first.
    fn edges(self, table: &EdgeTable) -> impl Iterator<Item = EdgeId> {
        let is_edge = self.0 & RingEntry::IS_EDGE != 0;
        let of_step = if is_edge {
            &[]
        } else {
            table.edges_of(table.step(self.0))
        };
        let single = is_edge.then_some(EdgeId(self.0 & !RingEntry::IS_EDGE));
        of_step.iter().rev().copied().chain(single)
    }
}

/// One thread's last entries.
#[derive(Clone, Default)]
struct Ring {
    /// Each has the family that it ran in, which an exec changes.
    entries: Vec<(RingEntry, Option<FamilyId>)>,
    /// How many entries it has ever taken.
    added: usize,
    /// The stream on which the thread ran last.
    stream: u32,
}

/// The last branches of all threads.
pub(crate) struct LastBranches {
    /// A power of two, or 0 if no branches are kept.
    ring_size: usize,
    /// The flags that every branch gets.
    assumed_flags: u64,
    by_thread: Vec<Ring>,
    /// The stream and the thread of each ring that is not empty, so that a restart need not look at
    /// the others.
    in_use: BTreeSet<(u32, u32)>,
}

impl LastBranches {
    /// Keeps at least `count` branches of each thread.
    pub fn new(count: usize, assumed_flags: u64) -> Self {
        LastBranches {
            ring_size: if count == 0 {
                0
            } else {
                count.next_power_of_two()
            },
            assumed_flags,
            by_thread: Vec::new(),
            in_use: BTreeSet::new(),
        }
    }

    /// Adds an entry that holds a taken branch.
    #[inline]
    pub fn add(
        &mut self,
        ThreadId(thread): ThreadId,
        stream: u32,
        entry: RingEntry,
        family: Option<FamilyId>,
    ) {
        if self.ring_size == 0 {
            return;
        }
        if thread as usize >= self.by_thread.len() {
            self.by_thread.resize(thread as usize + 1, Ring::default());
        }
        let ring = &mut self.by_thread[thread as usize];
        if ring.added == 0 || ring.stream != stream {
            self.in_use.remove(&(ring.stream, thread));
            self.in_use.insert((stream, thread));
        }
        match ring.entries.get_mut(ring.added & (self.ring_size - 1)) {
            Some(oldest) => *oldest = (entry, family),
            None => ring.entries.push((entry, family)),
        }
        ring.added += 1;
        ring.stream = stream;
    }

    /// Empties the rings of the threads that last ran on `stream`.
    pub fn restart(&mut self, stream: u32) {
        let on_stream = (stream, 0)..=(stream, u32::MAX);
        while let Some(&(stream, thread)) = self.in_use.range(on_stream.clone()).next() {
            self.in_use.remove(&(stream, thread));
            self.by_thread[thread as usize] = Ring::default();
        }
    }

    /// A thread's branches, the newest first.
    pub fn of_thread(
        &self,
        thread: Option<ThreadId>,
        table: &EdgeTable,
        session: &Session,
    ) -> impl Iterator<Item = Branch> {
        let ring = thread.and_then(|thread| self.by_thread.get(thread.0 as usize));
        let (newer, older) = match ring {
            Some(ring) => ring.entries.split_at(ring.added % self.ring_size),
            None => Default::default(),
        };
        let entries = newer.iter().rev().chain(older.iter().rev());
        entries.flat_map(move |&(entry, family)| {
            let real = RealAddresses { session, family };
            let edges = entry.edges(table).map(|id| table.edge(id));
            let taken = edges.filter(|edge| edge.is_taken());
            taken.map(move |edge| branch_of(&real.edge(edge), self.assumed_flags))
        })
    }
}

fn branch_of(edge: &Edge, assumed_flags: u64) -> Branch {
    const FLAGS: [(u32, u64); 4] = [
        (branch::MISPREDICTED, BranchFlags::MISPREDICTED),
        (branch::PREDICTED, BranchFlags::PREDICTED),
        (branch::IN_TRANSACTION, BranchFlags::IN_TRANSACTION),
        (branch::TRANSACTION_ABORT, BranchFlags::ABORT),
    ];
    let mut flags = assumed_flags;
    for (of_edge, of_perf) in FLAGS {
        if edge.flags & of_edge != 0 {
            flags |= of_perf;
        }
    }
    Branch {
        from: Address::new(edge.source(), edge.space),
        to: Address::new(edge.target, edge.target_space),
        flags: BranchFlags(flags),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_empties_the_rings_of_the_threads_that_last_ran_on_its_stream() {
        let mut rings = LastBranches::new(4, 0);
        let lengths = |rings: &LastBranches| -> Vec<usize> {
            rings
                .by_thread
                .iter()
                .map(|ring| ring.entries.len())
                .collect()
        };
        for (thread, stream) in [(0, 0), (1, 0), (2, 1), (1, 1)] {
            rings.add(ThreadId(thread), stream, RingEntry::of_step(7), None);
        }
        rings.restart(0);
        assert_eq!(lengths(&rings), [0, 2, 1]);
        rings.add(ThreadId(0), 0, RingEntry::of_step(7), None);
        rings.restart(1);
        assert_eq!(lengths(&rings), [1, 0, 0]);
        assert_eq!(rings.in_use, [(0, 0)].into());
    }
}
