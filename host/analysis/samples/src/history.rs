//! What each thread has done so far: its call stack and its last branches, as samples show them.

use crate::{Address, Branch, Itrace};
use ptframe_engine::{At, Decoding, EdgeId, EdgeTable, Gap, ThreadContext};
use ptframe_perf_data::BranchFlags;
use ptframe_sdk::{Edge, branch};
use ptframe_session::Session;
use ptframe_stacks::{Stacks, ThreadId};
use std::collections::BTreeSet;

/// The kernel may take this many branches between an event and its sample's time.
const LATE_BRANCHES: usize = 1024;
/// Marks an entry of a ring as an edge's number. Without it, it is a step's.
const EDGE: u32 = 1 << 31;
pub(crate) struct History<'a> {
    session: &'a Session,
    itrace: &'a Itrace,
    stacks: Stacks<'a>,
    rings: Rings,
    /// A power of two, or 0 if no branches are kept.
    ring_size: usize,
    /// The flags that every last branch gets.
    assumed: u64,
}

/// The last branches of all threads. Steps are taken apart only when a sample needs them.
#[derive(Default)]
struct Rings {
    by_thread: Vec<Ring>,
    /// The stream and the thread of each ring that is not empty, so that a restart need not look at the others.
    in_use: BTreeSet<(u32, u32)>,
}

impl Rings {
    #[inline]
    fn add(&mut self, thread: u32, stream: u32, entry: u32, ring_size: usize) {
        if thread as usize >= self.by_thread.len() {
            self.by_thread.resize(thread as usize + 1, Ring::default());
        }
        let ring = &mut self.by_thread[thread as usize];
        if ring.added == 0 || ring.stream != stream {
            self.in_use.remove(&(ring.stream, thread));
            self.in_use.insert((stream, thread));
        }
        match ring.entries.get_mut(ring.added & (ring_size - 1)) {
            Some(oldest) => *oldest = entry,
            None => ring.entries.push(entry),
        }
        (ring.added, ring.stream) = (ring.added + 1, stream);
    }

    /// Empties the rings of the threads that last ran on `stream`.
    fn restart(&mut self, stream: u32) {
        for (_, thread) in self
            .in_use
            .extract_if((stream, 0)..=(stream, u32::MAX), |_| true)
        {
            self.by_thread[thread as usize] = Ring::default();
        }
    }
}

#[derive(Clone, Default)]
struct Ring {
    entries: Vec<u32>,
    added: usize,
    stream: u32,
}

/// The chain and the branches of one sample.
#[derive(Default)]
pub(crate) struct Past {
    pub chain: Vec<Address>,
    pub branches: Vec<Branch>,
}

impl<'a> History<'a> {
    pub fn new(decoding: &Decoding<'a>, itrace: &'a Itrace) -> Self {
        let session = decoding.session();
        let quirks = decoding.recording().format().quirks;
        let assumed = if quirks.last_branches_are_predicted {
            BranchFlags::PREDICTED
        } else {
            0
        };
        let ring_size = match itrace.last_branch_count {
            count if itrace.add_last_branches => (count + LATE_BRANCHES).next_power_of_two(),
            count if itrace.last_branches => count.next_power_of_two(),
            _ => 0,
        };
        History {
            session,
            itrace,
            stacks: Stacks::new(session),
            rings: Rings::default(),
            ring_size,
            assumed,
        }
    }

    #[inline]
    pub fn step(&mut self, at: &At, step: u32, flags: u32, table: &EdgeTable) {
        self.stacks.step(at, step, table, &mut ());
        self.remember(at, step, flags);
    }

    /// Call this before an edge's instructions are sampled.
    #[inline]
    pub fn before_edge(&mut self, at: &At, id: EdgeId, table: &EdgeTable) {
        self.stacks.arrive(at, id, table, &mut ());
    }

    #[inline]
    pub fn edge(&mut self, at: &At, id: EdgeId, table: &EdgeTable) {
        self.stacks.edge(at, id, table, &mut ());
        self.remember(at, id.0 | EDGE, table.edge(id).flags);
    }

    #[inline]
    fn remember(&mut self, at: &At, entry: u32, flags: u32) {
        if self.ring_size == 0 || flags & branch::TAKEN == 0 {
            return;
        }
        self.rings
            .add(self.stacks.now().thread.0, at.stream, entry, self.ring_size);
    }

    pub fn gap(&mut self, gap: &Gap) {
        self.stacks.gap(gap);
    }

    /// The trace of a stream starts afresh, with `thread` on it.
    pub fn restart(&mut self, thread: &ThreadContext, stream: u32) {
        self.stacks.ran_unseen(thread, stream);
        self.stacks.restart(stream, &mut ());
        self.rings.restart(stream);
    }

    /// The thread of the last edge.
    #[inline]
    pub fn current(&self) -> ThreadId {
        self.stacks.now().thread
    }

    pub fn thread_of(&self, actor: &ThreadContext) -> Option<ThreadId> {
        self.stacks.thread_of(actor)
    }

    #[inline]
    pub fn depth(&self, thread: Option<ThreadId>) -> u32 {
        thread.map_or(0, |thread| self.stacks.stack(thread).calls() as u32)
    }

    /// For a sample that is made from the trace.
    pub fn at_sample(
        &self,
        thread: Option<ThreadId>,
        ip: Address,
        table: &EdgeTable,
        past: &mut Past,
    ) {
        if self.itrace.chains {
            self.fill_chain(
                &mut past.chain,
                [ip].into_iter().chain(self.return_addresses(thread)),
            );
        }
        if self.itrace.last_branches {
            past.branches.clear();
            past.branches.extend(
                self.branches(thread, table)
                    .take(self.itrace.last_branch_count),
            );
        }
    }

    /// For a sample that the kernel took. Its time is later than its event, so the trace has gone on into the code that
    /// takes samples, which is left out. As in perf, the chain holds return addresses only, unless there are none.
    pub fn late_chain(&self, thread: Option<ThreadId>, ip: Address) -> Vec<Address> {
        let mut chain = Vec::new();
        let is_later = |place: &Address| self.is_kernel(*place) && place.value != ip.value;
        self.fill_chain(
            &mut chain,
            self.return_addresses(thread).skip_while(is_later),
        );
        if chain.is_empty() { vec![ip] } else { chain }
    }

    pub fn late_branches(
        &self,
        thread: Option<ThreadId>,
        ip: Address,
        table: &EdgeTable,
    ) -> Vec<Branch> {
        let is_user = |place: Address| place.value != 0 && !self.is_kernel(place);
        let mut next_source = None;
        let is_later = |branch: &Branch| {
            let run = next_source
                .replace(branch.from.value)
                .map(|source| branch.to.value..=source);
            let leads_to_sample = run.is_some_and(|run| run.contains(&ip.value));
            let began_earlier = leads_to_sample || branch.from.value == 0 || is_user(branch.from);
            !(is_user(branch.to) || self.is_kernel(ip) && began_earlier)
        };
        self.branches(thread, table)
            .skip_while(is_later)
            .take(self.itrace.last_branch_count)
            .collect()
    }

    fn is_kernel(&self, place: Address) -> bool {
        self.session.space(place.space).is_kernel
    }

    fn return_addresses(&self, thread: Option<ThreadId>) -> impl Iterator<Item = Address> {
        let places = thread
            .into_iter()
            .flat_map(|thread| self.stacks.stack(thread).return_addresses());
        places.map(|place| Address {
            value: place.address,
            space: place.space,
        })
    }

    /// In perf's chains, each change between kernel and user space takes up a place.
    fn fill_chain(&self, chain: &mut Vec<Address>, addresses: impl Iterator<Item = Address>) {
        chain.clear();
        let mut room = self.itrace.chain_length;
        for address in addresses {
            let changes = |last: &Address| {
                last.space != address.space && self.is_kernel(*last) != self.is_kernel(address)
            };
            let Some(left) = room.checked_sub(1 + usize::from(chain.last().is_some_and(changes)))
            else {
                break;
            };
            room = left;
            chain.push(address);
        }
    }

    /// The newest comes first.
    fn branches<'h>(
        &'h self,
        thread: Option<ThreadId>,
        table: &'h EdgeTable,
    ) -> impl Iterator<Item = Branch> {
        let ring = thread.and_then(|thread| self.rings.by_thread.get(thread.0 as usize));
        let (newer, older) = ring.map_or((&[][..], &[][..]), |ring| {
            ring.entries.split_at(ring.added % self.ring_size)
        });
        let edges = newer
            .iter()
            .rev()
            .chain(older.iter().rev())
            .flat_map(|&entry| {
                let path = if entry & EDGE == 0 {
                    table.edges_of(table.step(entry))
                } else {
                    &[]
                };
                path.iter()
                    .rev()
                    .copied()
                    .chain((entry & EDGE != 0).then_some(EdgeId(entry & !EDGE)))
            });
        edges
            .map(|id| table.edge(id))
            .filter(|edge| edge.is_taken())
            .map(|edge| branch_of(edge, self.assumed))
    }
}

fn branch_of(edge: &Edge, assumed: u64) -> Branch {
    let bits = [
        (branch::MISPREDICTED, BranchFlags::MISPREDICTED),
        (branch::PREDICTED, BranchFlags::PREDICTED),
        (branch::IN_TRANSACTION, BranchFlags::IN_TRANSACTION),
        (branch::TRANSACTION_ABORT, BranchFlags::ABORT),
    ];
    Branch {
        from: Address::new(edge.source(), edge.space),
        to: Address::new(edge.target, edge.target_space),
        flags: BranchFlags(
            bits.into_iter()
                .filter(|bit| edge.flags & bit.0 != 0)
                .fold(assumed, |all, bit| all | bit.1),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_empties_the_rings_of_the_threads_that_last_ran_on_its_stream() {
        let mut rings = Rings::default();
        let lengths = |rings: &Rings| {
            rings
                .by_thread
                .iter()
                .map(|ring| ring.entries.len())
                .collect::<Vec<_>>()
        };
        for (thread, stream) in [(0, 0), (1, 0), (2, 1), (1, 1)] {
            rings.add(thread, stream, 7, 4);
        }
        rings.restart(0);
        assert_eq!(lengths(&rings), [0, 2, 1]);
        rings.add(0, 0, 7, 4);
        rings.restart(1);
        assert_eq!(lengths(&rings), [1, 0, 0]);
        assert_eq!(rings.in_use, [(0, 0)].into());
    }
}
