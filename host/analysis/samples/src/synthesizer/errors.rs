//! Error lines.

use super::Walk;
use crate::SampleSink;
use ptframe_engine::{At, Event};
use ptframe_perf_data::{AuxtraceError, PerfData};
use ptframe_sdk::error;

/// perf's type for every error of a branch trace.
const INSTRUCTION_TRACE_ERROR: u32 = 1;
/// perf numbers lost data differently for this AUXTRACE type.
const BTS_TRACE: u32 = 2;
const BTS_LOST_DATA: u32 = 9;

impl<S: SampleSink> Walk<'_, '_, S> {
    /// Errors are not filtered by thread, because a gap may hide any thread.
    pub(super) fn error(&mut self, error: &AuxtraceError) {
        let (itrace, mut code) = (self.state.itrace, error.code);
        if u64::from(code) == error::LOST_DATA
            && let Some(info) = self
                .state
                .decoding
                .recording()
                .perf_data()
                .and_then(PerfData::auxtrace_info)
            && info.kind == BTS_TRACE
        {
            code = BTS_LOST_DATA;
        }
        let hidden = match error.code.into() {
            error::OVERFLOW => itrace.hide_overflow,
            error::LOST_DATA => itrace.hide_lost_data,
            _ => false,
        };
        if itrace.errors && !hidden && self.state.decoding.settings().filter.shows_time(error.time)
        {
            let message = if error.message.is_empty() {
                usual_message(error.code.into()).as_bytes()
            } else {
                error.message
            };
            self.sink.error(&AuxtraceError {
                kind: INSTRUCTION_TRACE_ERROR,
                code,
                message,
                ..*error
            });
        }
    }

    pub(super) fn decoder_error(&mut self, at: &At, event: &Event) {
        let actor = self.edge_table.actor(at.actor);
        let (machine_pid, vcpu) = actor
            .guest
            .map_or((0, -1), |(pid, vcpu)| (pid, vcpu as i32));
        self.error(&AuxtraceError {
            kind: INSTRUCTION_TRACE_ERROR,
            code: event.values[0] as u32,
            cpu: actor.cpu,
            pid: actor.pid,
            tid: actor.tid,
            ip: event.address,
            time: self.nanoseconds(at.time),
            message: &event.data,
            machine_pid,
            vcpu,
        });
    }
}

/// The words of perf's error lines, which tools match.
fn usual_message(code: u64) -> &'static str {
    match code {
        error::INTERNAL => "Internal error",
        error::BAD_PACKET => "Bad packet",
        error::NO_CODE => "Failed to get instruction",
        error::MISMATCH => "Trace doesn't match instruction",
        error::OVERFLOW => "Overflow packet",
        error::LOST_DATA => "Lost trace data",
        error::ENDLESS_LOOP => "Never-ending loop (refer perf config intel-pt.max-loops)",
        error::BROKEN_PAYLOAD => "Broken emulated ptwrite",
        _ => "Unknown error!",
    }
}
