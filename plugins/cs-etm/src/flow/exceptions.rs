//! Follows exceptions and transactions, and gives them the flags that perf does.

use ptframe_sdk::{Edge, Place, branch, error, event, wants};

use super::Flow;
use super::code::{Run, follows_system_call};
use super::pending::Pending;
use crate::packets::{Exception, ExceptionKind};

const SYSTEM_CALL: u32 = branch::BRANCH | branch::CALL | branch::SYSCALL;
const FAULT: u32 = branch::BRANCH | branch::CALL | branch::INTERRUPT;
const INTERRUPT: u32 = FAULT | branch::ASYNC;
const EXCEPTION_RETURN: u32 = branch::BRANCH | branch::RETURN | branch::INTERRUPT;
const SYSTEM_CALL_RETURN: u32 = branch::BRANCH | branch::RETURN | branch::SYSCALL;
const TAIL_CHAIN: u32 = branch::BRANCH | branch::ASYNC | branch::INDIRECT_JUMP;
const TRANSACTION_ABORT: u32 = branch::BRANCH | branch::ASYNC | branch::TRANSACTION_ABORT;

/// The flags that describe the core's state, and not how a run ends.
const STATE_FLAGS: u32 = branch::IN_TRANSACTION;

impl Flow<'_, '_> {
    /// Runs up to an exception's return address, and makes the exception the pending branch.
    pub(super) fn exception(&mut self, exception: Exception) {
        if self.unit.is_m_profile && self.chain_exception(exception) {
            return;
        }
        let mut start_is_guessed = false;
        if self.next_place().is_none() {
            start_is_guessed = self.resume_after_branch();
        }
        let Some(place) = self.next_place() else {
            return;
        };
        if let Some(return_address) = exception.return_address
            && let Some(Place { address: end, .. }) = self.place_of(return_address)
            && place.address < end
        {
            let run = if start_is_guessed {
                Run::read_anything_until(self.out.host, place, |run| run.end >= end)
            } else {
                Run::read_until(self.out.host, place, |run| {
                    run.end >= end || run.ends_in_branch()
                })
            };
            if run.is_complete && run.end < end {
                // The trace would have an atom for that branch, so this is not the code that ran.
                self.start_run(place);
                self.fail(error::MISMATCH, "");
                return;
            }
            if !self.execute_run(&run) {
                return;
            }
        }

        let Some(edge) = self.interrupted_edge() else {
            return;
        };
        // Even if no instruction ran, the next timestamp gives the exception's time.
        self.out.count_instructions(0);
        let is_svc = || follows_system_call(self.out.host, edge.space, edge.isa, edge.end);
        let flags = match exception.kind {
            ExceptionKind::Call if is_svc() => SYSTEM_CALL,
            ExceptionKind::SystemCall => SYSTEM_CALL,
            ExceptionKind::Call | ExceptionKind::Fault => FAULT,
            ExceptionKind::Interrupt => INTERRUPT,
        };
        self.set_pending_branch(edge, flags);
        self.next_address_is_traced = false;
    }

    /// Follows an M-profile exception that comes before the target of an exception return. Returns
    /// whether it is a *tail chain*: the core goes from one handler straight to the next, and only
    /// the last one returns to the interrupted code. That is reported as one jump.
    fn chain_exception(&mut self, exception: Exception) -> bool {
        let Pending::Run(edge) = self.pending else {
            return false;
        };
        let is_return = edge.flags & EXCEPTION_RETURN == EXCEPTION_RETURN;
        if !is_return || self.next_address.is_some() {
            return false;
        }
        if let Some(return_address) = exception.return_address {
            // The return was complete, and the exception came at its target.
            self.next_address = Some(return_address);
            return false;
        }
        self.set_pending_branch(edge, TAIL_CHAIN);
        true
    }

    /// Returns the run that an exception at the next address branches from, or `None` if that
    /// address is unknown.
    ///
    /// As in perf, the source is the last instruction that ran, so this is usually the pending run.
    /// But a taken branch keeps its own edge. It is reported here, and the result is an empty run,
    /// whose source is the instruction that would have run next.
    fn interrupted_edge(&mut self) -> Option<Edge> {
        let place = self.next_place()?;
        if let Some(edge) = self.pending_edge()
            && !edge.is_taken()
            && edge.end == place.address
            && edge.space == place.space
        {
            return Some(edge);
        }
        self.start_run(place);
        Some(Run::empty(place).edge())
    }

    /// Makes the run of `edge` pending, as a taken branch of the kind that `flags` gives.
    fn set_pending_branch(&mut self, edge: Edge, flags: u32) {
        self.pending = Pending::Run(Edge {
            flags: edge.flags & STATE_FLAGS | flags | branch::TAKEN,
            ..edge
        });
    }

    /// Marks the branch at the end of the pending block as an exception return.
    pub(super) fn exception_return(&mut self) {
        if matches!(self.pending, Pending::Block { .. })
            && let Some(edge) = self.pending_edge()
        {
            self.set_pending_branch(edge, EXCEPTION_RETURN);
        }
        // The M profile returns with an ordinary branch, to a special value that no call pushes.
        if self.unit.is_m_profile {
            self.return_stack.address_traced();
        }
    }

    /// Returns the final flags of a branch to `target`. An exception return becomes the return from
    /// a system call if an SVC precedes its target.
    pub(super) fn flags_for_target(&self, flags: u32, target: Place) -> u32 {
        let kept = flags & (STATE_FLAGS | branch::TAKEN);
        let ends_system_call = flags == kept | EXCEPTION_RETURN
            && follows_system_call(self.out.host, target.space, target.isa, target.address);
        if ends_system_call {
            kept | SYSTEM_CALL_RETURN
        } else {
            flags
        }
    }

    /// Follows the start or the commit of a transaction.
    pub(super) fn set_in_transaction(&mut self, in_transaction: bool) {
        let flags = if in_transaction {
            branch::IN_TRANSACTION
        } else {
            0
        };
        self.report_transaction(flags);
        self.core.in_transaction = in_transaction;
    }

    /// Follows the failure of a transaction, which branches like an exception.
    pub(super) fn transaction_failure(&mut self) {
        if let Some(edge) = self.interrupted_edge() {
            self.set_pending_branch(edge, TRANSACTION_ABORT);
        }
        self.report_transaction(branch::TRANSACTION_ABORT);
        self.core.in_transaction = false;
    }

    fn report_transaction(&mut self, flags: u32) {
        if self.wants & wants::TRANSACTIONS != 0 {
            self.defer_event(event::TRANSACTION, flags, 0);
        }
    }
}
