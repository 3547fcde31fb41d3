//! Passes each trace element to the method that handles it.

use ptframe_sdk::{error, event, wants};

use super::Flow;
use super::instruction_atoms::BlockProgress;
use crate::config::Timing;
use crate::packets::{CodeAddress, Context, Element};
use crate::unit::ThreadIdRegister;

const THREADS_FROM_STARTS: &str = "some of the trace has no thread ids, as in a PID namespace, so \
    it is given to the thread that tracing started in; with --per-thread, threads are certain";
const THREADS_UNKNOWN: &str = "some of the trace has no thread ids, as in a PID namespace, so its \
    threads and their code may be wrong; record with --per-thread, or with timestamps and \
    --switch-events (then decode with --itrace=T, unless the timestamps are virtual)";

impl Flow<'_, '_> {
    /// Follows one committed element.
    #[inline]
    pub fn apply(&mut self, element: &Element) {
        if self.block_progress.is_started() && !BlockProgress::continues_after(element) {
            self.finish_partial_block();
        }
        match *element {
            Element::Atoms(atoms) => {
                for taken in atoms.iter() {
                    self.atom(taken);
                }
            }
            Element::InstructionAtoms(atoms) => {
                for executed in atoms.iter() {
                    self.instruction_atom(executed);
                }
            }
            Element::Retract => self.block_progress.retract(),
            Element::Address(address) => self.address(address),
            Element::SourceAddress(source) => self.source_address(source),
            Element::WaypointUpdate(last) => self.waypoint_update(last),
            Element::Q { instructions, next } => self.q_element(instructions, next),
            Element::Exception(exception) => self.exception(exception),
            Element::ExceptionReturn => self.exception_return(),
            Element::Context(context) => {
                self.set_context(&context);
                self.check_thread(&context);
            }
            Element::TraceInfo { in_transaction, .. } => {
                self.return_stack.pop_into(&mut self.next_address);
                self.return_stack.restart();
                self.core.in_transaction = in_transaction;
                self.out.update_time(|time| time.periodic_sync());
            }
            Element::TraceOn => self.trace_on(),
            Element::Discard => {
                self.end_trace();
                self.core.forget_context();
            }
            Element::Overflow => self.fail(error::OVERFLOW, ""),
            Element::Timestamp(timestamp) if self.config.timing.is_timed() => {
                let time = self.config.timing.convert(timestamp);
                self.core.advance_time(time);
                self.out.timestamp(time);
            }
            Element::CycleCount(count) if self.wants & wants::CYCLES != 0 => self.out.cycles(count),
            Element::TransactionStart => self.set_in_transaction(true),
            Element::TransactionCommit => self.set_in_transaction(false),
            Element::TransactionFailure => self.transaction_failure(),
            Element::Instrumentation(value) if self.wants & wants::PAYLOADS != 0 => {
                self.defer_event(event::PAYLOAD, 0, value);
            }
            // The host has no use for these in this decode.
            Element::Timestamp(_) | Element::CycleCount(_) | Element::Instrumentation(_) => {}
            // These only matter while speculation is resolved.
            Element::Commit(_)
            | Element::Cancel(_)
            | Element::Mispredict
            | Element::Placeholder => {}
        }
    }

    /// Follows an Address element.
    fn address(&mut self, address: CodeAddress) {
        self.check_address(address);
        self.close_gap();
        self.return_stack.address_traced();
        self.next_address = Some(address);
        self.next_address_is_traced = true;
        self.confirmed_position = self.position;
    }

    /// Tells the user if the first context of a chunk names no thread, and threads are a guess.
    fn check_thread(&mut self, context: &Context) {
        if std::mem::replace(&mut self.has_checked_thread, true) {
            return;
        }
        let register = self.unit.thread_id_register;
        if !self.config.depends_on_thread_ids || context.thread_id(register).is_some() {
            return;
        }
        if self.chunk.tid == -1 {
            self.out.host.note(THREADS_UNKNOWN);
        } else if register != ThreadIdRegister::Untraced {
            self.out.host.note(THREADS_FROM_STARTS);
        }
    }

    /// Takes the next timestamp ahead of its turn, so that a new context is resolved with the
    /// mappings of its own time. `timestamp` is `None` if none was found nearby.
    pub fn expect_timestamp(&mut self, timestamp: Option<u64>) {
        let timing = self.config.timing;
        let time = match timestamp {
            Some(timestamp) => timing.convert(timestamp),
            None if matches!(timing, Timing::Kernel(_)) && self.core.time == 0 => self.chunk.time,
            None => return,
        };
        self.core.advance_time(time);
        self.out
            .update_time(|estimator| estimator.set_fallback(time));
    }
}
