//! Exceptions and transactions, with the flags that perf gives them.

use ptframe_sdk::{Edge, Place, branch, error, event, wants};

use super::code::{Run, follows_system_call};
use super::{Flow, Pending};
use crate::packets::{Exception, ExceptionKind};

const SYSTEM_CALL: u32 = branch::BRANCH | branch::CALL | branch::SYSCALL;
const FAULT: u32 = branch::BRANCH | branch::CALL | branch::INTERRUPT;
const INTERRUPT: u32 = FAULT | branch::ASYNC;
const EXCEPTION_RETURN: u32 = branch::BRANCH | branch::RETURN | branch::INTERRUPT;
const SYSTEM_CALL_RETURN: u32 = branch::BRANCH | branch::RETURN | branch::SYSCALL;
const ABORT: u32 = branch::BRANCH | branch::ASYNC | branch::TRANSACTION_ABORT;

/// The flags that do not depend on how a run ends.
const STATE: u32 = branch::IN_TRANSACTION;

impl Flow<'_, '_> {
    pub(super) fn exception(&mut self, exception: Exception) {
        let is_guess = self.place().is_none() && self.resume_behind_branch();
        let Some(place) = self.place() else { return };
        let end = exception
            .returns_to
            .and_then(|target| self.place_of(target))
            .map_or(0, |place| place.address);
        if place.address < end {
            let run = Run::read(self.out.host, place, |run| {
                run.end >= end || (run.is_at_branch() && !is_guess)
            });
            if run.is_complete && run.end < end {
                // The trace would have had an atom for that branch, so this is not the code that ran.
                self.arrive(place);
                return self.fail(error::MISMATCH, "");
            }
            if !self.take_run(&run) {
                return;
            }
        }
        self.divert(|flow, edge| match exception.kind {
            ExceptionKind::Call
                if follows_system_call(flow.out.host, edge.space, edge.isa, edge.end) =>
            {
                SYSTEM_CALL
            }
            ExceptionKind::SystemCall => SYSTEM_CALL,
            ExceptionKind::Call | ExceptionKind::Fault => FAULT,
            ExceptionKind::Interrupt => INTERRUPT,
        });
    }

    /// Makes execution leave from where it stands, for the address that comes next.
    ///
    /// The source is the last instruction that ran, as in perf. But a taken branch keeps its own edge, and the source
    /// is then the instruction that would have run next.
    fn divert(&mut self, flags: impl FnOnce(&Self, &Edge) -> u32) {
        let Some(place) = self.place() else { return };
        let leads_here = |edge: &Edge| {
            !edge.is_taken() && (edge.end, edge.space) == (place.address, place.space)
        };
        let edge = self.last_edge().filter(leads_here).unwrap_or_else(|| {
            self.arrive(place);
            Run::empty(place).edge()
        });
        self.last = Pending::Run(Edge {
            flags: edge.flags & STATE | flags(self, &edge) | branch::TAKEN,
            ..edge
        });
    }

    pub(super) fn exception_return(&mut self) {
        if let (Pending::Block { .. }, Some(edge)) = (self.last, self.last_edge()) {
            self.last = Pending::Run(Edge {
                flags: edge.flags & STATE | EXCEPTION_RETURN | branch::TAKEN,
                ..edge
            });
        }
    }

    /// An exception return is that of a system call if an SVC precedes its target.
    pub(super) fn flags_on_arrival(&self, flags: u32, place: Place) -> u32 {
        let kept = flags & (STATE | branch::TAKEN);
        let ends_system_call = flags == kept | EXCEPTION_RETURN
            && follows_system_call(self.out.host, place.space, place.isa, place.address);
        if ends_system_call {
            kept | SYSTEM_CALL_RETURN
        } else {
            flags
        }
    }

    /// A transaction starts, or commits.
    pub(super) fn transaction(&mut self, is_open: bool) {
        self.report_transaction(if is_open { branch::IN_TRANSACTION } else { 0 });
        self.core.in_transaction = is_open;
    }

    pub(super) fn transaction_failure(&mut self) {
        self.divert(|_, _| ABORT);
        self.report_transaction(branch::TRANSACTION_ABORT);
        self.core.in_transaction = false;
    }

    fn report_transaction(&mut self, flags: u32) {
        if self.wants & wants::TRANSACTIONS != 0 {
            self.defer(event::TRANSACTION, flags, 0);
        }
    }
}
