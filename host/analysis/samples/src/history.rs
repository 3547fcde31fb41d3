//! What each thread has done so far: its call stack and its last branches, as samples show them.

use crate::itrace::Itrace;
use crate::last_branches::{LastBranches, RingEntry};
use crate::sample::{Address, Branch};
use ptframe_engine::{At, Decoding, EdgeId, EdgeTable, Gap, Recording, ThreadContext};
use ptframe_perf_data::BranchFlags;
use ptframe_sdk::branch;
use ptframe_session::Session;
use ptframe_stacks::{Entry, FunctionId, Stacks, ThreadId};

/// The kernel may take this many branches between an event and its sample's time.
const LATE_BRANCHES: usize = 1024;

/// The call stack and the last branches of every thread.
pub(crate) struct History<'a> {
    session: &'a Session,
    itrace: &'a Itrace,
    stacks: Stacks<'a>,
    last_branches: LastBranches,
    /// An edge with one of these flags empties the last branches.
    emptying_flags: u32,
}

/// Buffers for the call chain and the last branches of one sample.
#[derive(Default)]
pub(crate) struct SampleHistory {
    pub chain: Vec<Address>,
    pub branches: Vec<Branch>,
}

impl<'a> History<'a> {
    pub fn new(decoding: &Decoding<'a>, itrace: &'a Itrace) -> Self {
        let session = decoding.session();
        let quirks = decoding.recording().format().quirks;
        let assumed_flags = if quirks.last_branches_are_predicted {
            BranchFlags::PREDICTED
        } else {
            0
        };
        let kept_branches = if itrace.add_last_branches {
            itrace.last_branch_count + LATE_BRANCHES
        } else if itrace.last_branches {
            itrace.last_branch_count
        } else {
            0
        };
        // A recorded sample is taken in an interrupt, when a trace of user space has just ended.
        let emptying_flags = if quirks.last_branches_end_with_trace && !itrace.add_last_branches {
            branch::TRACE_BEGIN | branch::TRACE_END
        } else {
            0
        };
        History {
            session,
            emptying_flags,
            itrace,
            stacks: Stacks::new(session),
            last_branches: LastBranches::new(kept_branches, assumed_flags),
        }
    }

    /// Runs a step. `flags` are those of all its edges.
    #[inline]
    pub fn step(&mut self, at: &At, step: u32, flags: u32, table: &EdgeTable) {
        self.stacks.step(at, step, table, &mut ());
        self.remember(at, RingEntry::of_step(step), flags);
    }

    /// Call this before an edge's instructions are sampled.
    #[inline]
    pub fn before_edge(&mut self, at: &At, id: EdgeId, table: &EdgeTable) {
        self.stacks.arrive(at, id, table, &mut ());
    }

    #[inline]
    pub fn edge(&mut self, at: &At, id: EdgeId, table: &EdgeTable) {
        self.stacks.edge(at, id, table, &mut ());
        self.remember(at, RingEntry::of_edge(id), table.edge(id).flags);
    }

    #[inline]
    fn remember(&mut self, at: &At, entry: RingEntry, flags: u32) {
        if flags & branch::TAKEN != 0 {
            let family = self.stacks.real().family;
            self.last_branches
                .add(self.stacks.now().thread, at.stream, entry, family);
            if flags & self.emptying_flags != 0 {
                self.last_branches.restart(at.stream);
            }
        }
    }

    pub fn gap(&mut self, gap: &Gap) {
        self.stacks.gap(gap);
    }

    /// The trace of a stream starts afresh, with `thread` on it.
    pub fn restart(&mut self, thread: &ThreadContext, stream: u32) {
        self.stacks.ran_unseen(thread, stream);
        self.stacks.restart(stream, &mut ());
        self.last_branches.restart(stream);
    }

    pub fn record(&mut self, recording: &Recording, index: usize) {
        self.stacks.record(recording, index, &mut ());
    }

    /// Whether the thread of `at` may be about to leave a retpoline.
    #[inline]
    pub fn may_be_in_retpoline(&self, at: &At) -> bool {
        self.stacks
            .running_stack(at)
            .is_none_or(|stack| stack.is_in_retpoline())
    }

    /// Runs an edge that returns. The result is whether it ends a retpoline in another function,
    /// which makes it that function's call.
    pub fn return_edge(&mut self, at: &At, id: EdgeId, table: &EdgeTable) -> bool {
        self.before_edge(at, id, table);
        let was_in_retpoline = self.stacks.stack(self.current()).is_in_retpoline();
        let before = self.top_frame();
        self.edge(at, id, table);
        let after = self.top_frame();
        was_in_retpoline && after != before && matches!(after, Some((_, Entry::Jump)))
    }

    fn top_frame(&self) -> Option<(FunctionId, Entry)> {
        let top = self.stacks.stack(self.current()).frames().last()?;
        Some((top.function, top.entry))
    }

    /// The thread of the last edge.
    #[inline]
    pub fn current(&self) -> ThreadId {
        self.stacks.now().thread
    }

    pub fn thread_of(&self, context: &ThreadContext) -> Option<ThreadId> {
        self.stacks.thread_of(context)
    }

    /// How many calls a thread has open.
    #[inline]
    pub fn depth(&self, thread: Option<ThreadId>) -> u32 {
        thread.map_or(0, |thread| self.stacks.stack(thread).calls() as u32)
    }

    /// Fills `buffers` for a sample that is made from the trace.
    pub fn at_sample(
        &self,
        thread: Option<ThreadId>,
        ip: Address,
        table: &EdgeTable,
        buffers: &mut SampleHistory,
    ) {
        if self.itrace.chains {
            let addresses = std::iter::once(ip).chain(self.return_addresses(thread));
            self.fill_chain(&mut buffers.chain, addresses);
        }
        if self.itrace.last_branches {
            let branches = self.last_branches.of_thread(thread, table, self.session);
            buffers.branches.clear();
            buffers
                .branches
                .extend(branches.take(self.itrace.last_branch_count));
        }
    }

    /// The call chain for a sample that the kernel took.
    ///
    /// The sample's time is later than its event, so the trace has gone on into the code that takes
    /// samples, which is left out. As in perf, the chain holds return addresses only, unless there
    /// are none.
    pub fn chain_for_recorded(&self, thread: Option<ThreadId>, ip: Address) -> Vec<Address> {
        let mut chain = Vec::new();
        let is_later = |place: &Address| self.is_kernel(*place) && place.value != ip.value;
        self.fill_chain(
            &mut chain,
            self.return_addresses(thread).skip_while(is_later),
        );
        if chain.is_empty() { vec![ip] } else { chain }
    }

    /// The last branches for a sample that the kernel took, without those that led from the event
    /// to the code that takes samples.
    pub fn branches_for_recorded(
        &self,
        thread: Option<ThreadId>,
        ip: Address,
        table: &EdgeTable,
    ) -> Vec<Branch> {
        let is_user = |place: Address| place.value != 0 && !self.is_kernel(place);
        let mut next_source = None;
        let is_later = |branch: &Branch| {
            // The code from this branch's target to the next branch ran straight through.
            let leads_to_sample =
                next_source.is_some_and(|source| (branch.to.value..=source).contains(&ip.value));
            next_source = Some(branch.from.value);
            let began_earlier = leads_to_sample || branch.from.value == 0 || is_user(branch.from);
            !(is_user(branch.to) || self.is_kernel(ip) && began_earlier)
        };
        self.last_branches
            .of_thread(thread, table, self.session)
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

    /// Takes as many addresses as fit. In perf's chains, each change between kernel and user space
    /// takes up an entry too.
    fn fill_chain(&self, chain: &mut Vec<Address>, addresses: impl Iterator<Item = Address>) {
        chain.clear();
        let mut room = self.itrace.chain_length;
        for address in addresses {
            let changes_mode = chain.last().is_some_and(|last| {
                last.space != address.space && self.is_kernel(*last) != self.is_kernel(address)
            });
            let entries = 1 + usize::from(changes_mode);
            if entries > room {
                break;
            }
            room -= entries;
            chain.push(address);
        }
    }
}
