//! Tracks the core's context, and has the host resolve it to a thread and its address spaces.

use ptframe_sdk::{NO_LEVEL, Place, Scope, branch};

use super::Flow;
use super::machine::MachineState;
use crate::isa::{Isa, IsaMode};
use crate::packets::{CodeAddress, Context};

/// What the trace has said about the core.
pub struct CoreState {
    /// The context, without its IDs. Addresses mean nothing until there is one.
    context: Option<Context>,
    /// The thread ID, or -1 if the trace has not given one.
    pub tid: i32,
    pub machine: MachineState,
    pub in_transaction: bool,
    /// The time of the newest timestamp, which decides what is mapped.
    pub time: u64,
    /// The host's last answer about the thread and its address spaces.
    pub scope: Scope,
    /// Whether that answer still holds.
    scope_is_current: bool,
}

impl Default for CoreState {
    fn default() -> Self {
        CoreState {
            context: None,
            tid: -1,
            machine: MachineState::default(),
            in_transaction: false,
            time: 0,
            scope: Scope::default(),
            scope_is_current: false,
        }
    }
}

impl CoreState {
    /// Makes the context unknown, because packets that changed it may have been lost.
    pub fn forget_context(&mut self) {
        self.context = None;
        self.in_transaction = false;
        self.scope_is_current = false;
    }

    /// Moves on to `time`, unless it is earlier.
    pub fn advance_time(&mut self, time: u64) {
        self.time = self.time.max(time);
        if self.time >= self.scope.until {
            self.scope_is_current = false;
        }
    }
}

impl Flow<'_, '_> {
    /// Follows a Context element.
    pub(super) fn set_context(&mut self, context: &Context) {
        self.note_unexpected_guest(context);
        let machine = self.machine_in(self.core.context, context);
        let core = &mut self.core;
        let traced_tid = context.thread_id(self.unit.thread_id_register);
        let tid = traced_tid.map_or(core.tid, |id| id as i32);
        let without_ids = Context {
            context_id: None,
            vmid: None,
            ..*context
        };
        if core.context != Some(without_ids) || core.tid != tid || core.machine != machine {
            core.scope_is_current = false;
        }
        core.context = Some(without_ids);
        core.tid = tid;
        core.machine = machine;
        if traced_tid.is_some() {
            self.out.update_time(|time| time.discontinuity());
        }
    }

    /// Follows a Trace On element. The machine may have changed although the context has not.
    pub(super) fn trace_on(&mut self) {
        self.end_trace();
        if let Some(context) = self.core.context {
            let mut machine = self.machine_in(None, &context);
            machine.forget_entry(self.config.tracks_outer_level);
            self.core.scope_is_current &= self.core.machine == machine;
            self.core.machine = machine;
        }
    }

    /// Asks the host for the thread and the address spaces of the current context.
    pub(super) fn resolve_scope(&mut self) {
        self.core.scope = self.out.host.resolve(&self.question());
        self.core.scope_is_current = true;
    }

    /// Returns the current context as the host takes it.
    pub(super) fn question(&self) -> ptframe_sdk::Context {
        let core = &self.core;
        let mut question = ptframe_sdk::Context {
            time: core.time,
            buffer: self.chunk.buffer as u32,
            source: self.unit.trace_id.into(),
            cpu: self.unit.cpu,
            tid: core.tid,
            flags: 0,
            level: core.context.map_or(NO_LEVEL, |context| context.level),
            outer_level: NO_LEVEL,
            host_level: self.config.host_level,
            security: core.context.map_or(NO_LEVEL, |context| context.security),
        };
        self.describe_machine(&mut question);
        question
    }

    /// Returns the place of an address in the current context, or `None` if that is unknown.
    #[inline]
    pub(super) fn place_of(&mut self, code_address: CodeAddress) -> Option<Place> {
        let context = self.core.context?;
        if !self.core.scope_is_current {
            self.resolve_scope();
        }
        let mut address = code_address.address();
        let mut isa = Isa::A64;
        if !context.is_64_bit {
            address &= u64::from(u32::MAX);
            isa = if code_address.is_t32() {
                Isa::T32
            } else {
                Isa::A32
            };
        }
        let flags = if self.core.in_transaction {
            branch::IN_TRANSACTION as u16
        } else {
            0
        };
        Some(Place {
            address,
            space: self.core.scope.space(address),
            isa: IsaMode::new(isa, self.unit.optional_waypoints).0,
            level: context.level,
            flags,
        })
    }

    /// Returns the place at which the next run starts, if it is known. If the trace has given no
    /// address for the last branch, this takes it from the return stack.
    #[inline]
    pub(super) fn next_place(&mut self) -> Option<Place> {
        if self.next_address.is_none() {
            self.return_stack.pop_into(&mut self.next_address);
        }
        self.place_of(self.next_address?)
    }

    /// Returns a space and an address for an event: where the next run starts, or else where the
    /// pending one ends.
    pub(super) fn event_location(&mut self) -> (u32, u64) {
        if let Some(next) = self.next_address
            && let Some(place) = self.place_of(next)
        {
            return (place.space, place.address);
        }
        match self.pending_edge() {
            Some(edge) => (edge.space, edge.source()),
            None => (self.core.scope.space(0), 0),
        }
    }
}
