//! The session's answers to a plugin's two questions: who runs, and what code is at an address.

use super::lender::Lender;
use crate::decoding::{Decoding, WANTS_FAMILIES, WANTS_NO_ADDRESSES};
use crate::parallel::lock;
use crate::thread_context::{ThreadContext, ThreadContextId};
use ptframe_sdk::{Code, Context, NO_LEVEL, NONE, Scope, Stream};
use ptframe_session::{Query, SpaceId};

const GUEST_SWITCH: u32 = Context::GUEST | Context::AT_SWITCH;
/// A guest records a switch within this many nanoseconds. A later record is of another switch.
const MAX_SWITCH_DELAY: u64 = 100_000;

impl<'a> Decoding<'a> {
    /// Who runs in a context of a stream, as a plugin is told.
    pub fn resolve(&self, stream: &Stream, context: &Context) -> Scope {
        if context.flags & GUEST_SWITCH == GUEST_SWITCH && context.level != NO_LEVEL {
            return self.resolve_guest_switch(stream, context);
        }
        let session = self.session();
        let timing = self.timing();
        let cpu = if context.cpu < 0 {
            stream.cpu
        } else {
            context.cpu
        };
        let mut records_before = 0;
        let position = if timing.matches_records {
            session.position_at(timing.nanoseconds(context.time))
        } else {
            records_before = self.records_before_untimed(stream, context.buffer);
            session.position_after(records_before as usize)
        };
        let given = |value: u8| (value != NO_LEVEL).then_some(value);
        let placement = session.resolve(&Query {
            position,
            cpu: u32::try_from(cpu).ok(),
            tid: self.known_tid(stream, context, cpu),
            level: given(context.level),
            outer_level: given(context.outer_level),
            security: given(context.security),
            guest: context.flags & Context::GUEST != 0,
            guest_tid: (context.flags & Context::GUEST_TID != 0)
                .then_some((context.flags >> Context::GUEST_TID_SHIFT) as i32),
            is_untimed: !timing.matches_records,
            host_level: given(context.host_level),
        });
        let until = match placement.until {
            Some(position) if timing.matches_records => {
                let ticks = timing.first_tick(session.time_of(position));
                ticks.max(context.time.saturating_add(1))
            }
            _ => u64::MAX,
        };
        let addresses = self.settings().wants & (WANTS_FAMILIES | WANTS_NO_ADDRESSES);
        let needs_family =
            addresses == WANTS_FAMILIES && self.has_flow() && session.has_relocated_code();
        let thread = ThreadContext {
            pid: placement.thread.pid,
            tid: placement.thread.tid,
            comm: placement.thread.comm,
            cpu,
            source: if context.source == NONE {
                stream.id
            } else {
                context.source
            },
            guest: placement.machine_pid.zip(placement.vcpu),
            family: needs_family.then(|| session.family_of(placement.low)),
            records_before,
        };
        Scope {
            until,
            split: placement.split,
            low_space: placement.low.0,
            high_space: placement.high.0,
            tid: if thread.guest.is_some() {
                context.tid
            } else {
                thread.tid
            },
            actor: lock(&self.interner).thread(thread, self.selection()).0,
        }
    }

    /// Who runs after the switch that a guest's kernel is making, until the guest's record of it.
    fn resolve_guest_switch(&self, stream: &Stream, context: &Context) -> Scope {
        let session = self.session();
        let timing = self.timing();
        let mut context = Context {
            flags: context.flags & !Context::AT_SWITCH,
            ..*context
        };
        let before = self.resolve(stream, &context);
        let vcpu = self.with_table(|table| {
            let thread = table.thread(ThreadContextId(before.actor));
            thread.guest.or_else(|| session.vcpu_of(thread.tid))
        });
        let now = timing.nanoseconds(context.time);
        if let Some((pid, vcpu)) = vcpu
            && let Some(recorded) = session.guest_switch_near(pid, vcpu, now)
            && recorded.abs_diff(now) <= MAX_SWITCH_DELAY
        {
            context.time = context.time.max(timing.first_tick(recorded));
        }
        Scope {
            until: context.time,
            ..self.resolve(stream, &context)
        }
    }

    /// The thread that the trace or its stream names. With `None`, the switch records decide.
    fn known_tid(&self, stream: &Stream, context: &Context, cpu: i32) -> Option<i32> {
        let session = self.session();
        if context.flags & Context::AT_SWITCH != 0
            && let Ok(cpu) = u32::try_from(cpu)
            && let Some((_, incoming)) =
                session.switch_near(cpu, self.timing().nanoseconds(context.time))
        {
            return Some(incoming);
        }
        if context.tid != -1 {
            return Some(context.tid);
        }
        if stream.cpu >= 0 && session.has_switches() {
            return None;
        }
        if let Some(sample) = self.input.sample_holding(context.buffer) {
            return Some(sample.tid);
        }
        // A CPU's buffer names the main thread, whichever thread was traced there.
        if self.timing().matches_records
            && let Ok(cpu) = u32::try_from(stream.cpu)
            && session.has_thread_on(cpu)
        {
            return None;
        }
        Some(stream.tid)
    }

    /// The code that a plugin is lent, or `None` if there is no such address space.
    pub fn code(&self, space: u32, address: u64) -> Option<Code<'a>> {
        let session = self.session();
        let space = SpaceId(space);
        session
            .has_space(space)
            .then(|| Lender::new(session).code(space, address))
    }
}
