//! Decides whether the host or a guest runs, and follows a guest's switches of thread.

use ptframe_sdk::{Context as HostContext, NO_LEVEL};

use super::Flow;
use crate::config::Timing;
use crate::packets::{CodeAddress, Context};

const UNEXPECTED_GUEST: &str = "the trace enters a guest that nothing in the recording announces; \
    pass --option guests=yes to tell all of its code from the host's";

/// What the trace has said about the machine that runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MachineState {
    /// The level of the kernel that EL0 belongs to, or `NO_LEVEL`.
    outer_level: u8,
    /// Whether the way into EL0 was seen, so that `outer_level` is certain.
    saw_entry: bool,
    /// The host's thread, if the search for guests has found that a guest runs.
    vcpu_tid: Option<i32>,
    /// Whether the context ID is that guest's thread ID.
    names_threads: bool,
    context_id: Option<u32>,
}

impl Default for MachineState {
    fn default() -> Self {
        MachineState {
            outer_level: NO_LEVEL,
            saw_entry: false,
            vcpu_tid: None,
            names_threads: false,
            context_id: None,
        }
    }
}

impl MachineState {
    /// Allows for code that is not in the trace. If the host's kernel is not traced at all, it may
    /// have run and gone on to either machine.
    pub fn forget_entry(&mut self, traces_host_kernel: bool) {
        self.saw_entry = false;
        if !traces_host_kernel {
            self.outer_level = NO_LEVEL;
        }
    }
}

impl Flow<'_, '_> {
    /// Notes that the next Context or Trace On element lies at this offset of a stream.
    pub fn expect_context(&mut self, stream: usize, offset: u64) {
        self.stay = self.config.guests.stay_at(stream, offset);
    }

    /// Returns the state after a Context element. `previous` is the context before it, if that is
    /// known and nothing untraced lies between.
    pub(super) fn machine_in(&self, previous: Option<Context>, context: &Context) -> MachineState {
        let mut state = self.core.machine;
        state.context_id = context.context_id.or(state.context_id);
        match (previous.map(|previous| previous.level), context.level) {
            (_, 1 | 2) if self.config.tracks_outer_level || self.config.host_level == 2 => {
                state.outer_level = context.level;
                state.saw_entry = false;
            }
            (Some(2), 0) if self.config.tracks_outer_level => {
                if let Some(entry) = &self.config.guests.entry
                    && let Some(eret) = self.pending_edge()
                {
                    state.outer_level = if entry.contains(&eret.source()) { 1 } else { 2 };
                    state.saw_entry = true;
                }
            }
            (None, 0) => state.forget_entry(self.config.tracks_outer_level),
            // Firmware at EL3 returns to where it came from.
            _ => {}
        }
        let is_host = context.level > 1 || (state.saw_entry && state.outer_level == 2);
        let stay = if is_host { None } else { self.stay };
        state.vcpu_tid = stay.map(|stay| stay.host_tid);
        state.names_threads = stay.is_some_and(|stay| stay.names_threads);
        state
    }

    /// Tells the user of a guest that the search has passed over.
    pub(super) fn note_unexpected_guest(&mut self, context: &Context) {
        let is_guest = context.level == 1 && context.security == 0 && self.config.host_level == 2;
        if is_guest && self.config.guests.are_assumed_absent {
            self.out.host.note(UNEXPECTED_GUEST);
        }
    }

    /// Adds what is known of the machine to a question for the host.
    pub(super) fn describe_machine(&self, question: &mut HostContext) {
        let state = &self.core.machine;
        question.outer_level = state.outer_level;
        let Some(vcpu_tid) = state.vcpu_tid else {
            return;
        };
        if self.config.host_level == 1 {
            question.flags |= HostContext::GUEST;
            question.tid = vcpu_tid;
        } else {
            question.outer_level = 1;
        }
        if let Some(tid) = state.context_id
            && state.names_threads
            && tid.leading_zeros() >= HostContext::GUEST_TID_SHIFT
        {
            question.flags |= HostContext::GUEST_TID | tid << HostContext::GUEST_TID_SHIFT;
        }
    }

    /// Returns whether a guest's kernel switches threads at `address`.
    #[inline]
    pub(super) fn is_guest_switch(&self, address: CodeAddress) -> bool {
        self.config.guests.switch_address == Some(address.0)
    }

    /// Moves on to the guest's next thread. The guest's record of the switch is a little later than
    /// the switch itself, so what follows is looked up at the time of that record.
    #[cold]
    pub(super) fn switch_guest_thread(&mut self) {
        let state = &self.core.machine;
        let is_timed = matches!(self.config.timing, Timing::Kernel(_));
        if !is_timed || state.vcpu_tid.is_none() || state.names_threads {
            return;
        }
        let mut question = self.question();
        question.flags |= HostContext::GUEST | HostContext::AT_SWITCH;
        let recorded = self.out.host.resolve(&question).until;
        if recorded != u64::MAX {
            self.core.advance_time(recorded);
        }
    }
}
