//! Who runs where: turns the core's state into the host's scope, and addresses into places.

use ptframe_sdk::{NO_LEVEL, Place, Scope, branch};

use super::Flow;
use crate::isa::{Isa, IsaMode};
use crate::packets::{CodeAddress, Context};

/// What the trace has said about the core.
pub struct CoreState {
    /// Addresses mean nothing without it.
    context: Option<Context>,
    tid: i32,
    outer_level: u8,
    pub in_transaction: bool,
    /// The newest timestamp, which decides the maps.
    pub time: u64,
    pub scope: Scope,
    is_resolved: bool,
}

impl Default for CoreState {
    fn default() -> Self {
        let (outer_level, scope) = (NO_LEVEL, Scope::default());
        CoreState {
            context: None,
            tid: -1,
            outer_level,
            in_transaction: false,
            time: 0,
            scope,
            is_resolved: false,
        }
    }
}

impl CoreState {
    pub fn forget_context(&mut self) {
        (self.context, self.in_transaction, self.is_resolved) = (None, false, false);
    }

    pub fn set_time(&mut self, time: u64) {
        self.time = self.time.max(time);
        self.is_resolved &= self.time < self.scope.until;
    }
}

impl Flow<'_, '_> {
    pub(super) fn set_context(&mut self, context: &Context) {
        let core = &mut self.core;
        let thread = self.unit.thread_ids.of(context);
        let tid = thread.map_or(core.tid, |id| id as i32);
        let state = Context {
            context_id: None,
            vmid: None,
            ..*context
        };
        core.is_resolved &= core.context == Some(state) && core.tid == tid;
        (core.context, core.tid) = (Some(state), tid);
        // Only EL1 and EL2 have a user space, and firmware at EL3 returns to where it came from.
        if self.layout.tracks_outer_level && matches!(context.level, 1 | 2) {
            core.outer_level = context.level;
        }
        if thread.is_some() {
            self.out.timeline(|timeline| timeline.interrupt());
        }
    }

    pub(super) fn resolve_scope(&mut self) {
        let core = &mut self.core;
        core.scope = self.out.host.resolve(&ptframe_sdk::Context {
            time: core.time,
            buffer: self.piece.buffer as u32,
            source: self.unit.trace_id.into(),
            cpu: self.unit.cpu,
            tid: core.tid,
            flags: 0,
            level: core.context.map_or(NO_LEVEL, |context| context.level),
            outer_level: core.outer_level,
            host_level: self.layout.host_level,
            security: core.context.map_or(NO_LEVEL, |context| context.security),
        });
        core.is_resolved = true;
    }

    /// The place of an address in the current context.
    #[inline]
    pub(super) fn place_of(&mut self, target: CodeAddress) -> Option<Place> {
        let context = self.core.context?;
        if !self.core.is_resolved {
            self.resolve_scope();
        }
        let (isa, address) = match context.is_64_bit {
            true => (Isa::A64, target.address()),
            false => (
                if target.is_t32() { Isa::T32 } else { Isa::A32 },
                target.address() & u64::from(u32::MAX),
            ),
        };
        Some(Place {
            address,
            space: self.core.scope.space(address),
            isa: IsaMode::new(isa, self.unit.waypoints).0,
            level: context.level,
            flags: if self.core.in_transaction {
                branch::IN_TRANSACTION as u16
            } else {
                0
            },
        })
    }

    /// Where the next run starts.
    #[inline]
    pub(super) fn place(&mut self) -> Option<Place> {
        if self.next.is_none() {
            self.take_predicted_return();
        }
        self.place_of(self.next?)
    }

    /// A space and an address for an event: where the next run starts, or else where the last one ended.
    pub(super) fn whereabouts(&mut self) -> (u32, u64) {
        match (
            self.next.and_then(|next| self.place_of(next)),
            self.last_edge(),
        ) {
            (Some(place), _) => (place.space, place.address),
            (None, Some(edge)) => (edge.space, edge.source()),
            (None, None) => (self.core.scope.space(0), 0),
        }
    }
}
