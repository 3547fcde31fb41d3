//! Passes each trace element to the method that handles it.

use ptframe_sdk::{error, event, wants};

use super::Flow;
use super::instruction_atoms::BlockProgress;
use crate::config::Timing;
use crate::packets::Element;

impl Flow<'_, '_> {
    /// Follows one committed element.
    #[inline]
    pub fn apply(&mut self, element: Element) {
        if self.block_progress.is_started() && !BlockProgress::continues_after(&element) {
            self.finish_partial_block();
        }
        match element {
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
            Element::Address(address) => {
                self.close_gap();
                self.return_stack.address_traced();
                self.next_address = Some(address);
            }
            Element::SourceAddress(source) => self.source_address(source),
            Element::WaypointUpdate(last) => self.waypoint_update(last),
            Element::Q { instructions, next } => self.q_element(instructions, next),
            Element::Exception(exception) => self.exception(exception),
            Element::ExceptionReturn => self.exception_return(),
            Element::Context(context) => self.set_context(&context),
            Element::TraceInfo { in_transaction, .. } => {
                self.return_stack.pop_into(&mut self.next_address);
                self.return_stack.restart();
                self.core.in_transaction = in_transaction;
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
