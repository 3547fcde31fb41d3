//! Turns gaps into perf's error records.

use super::walk::Walk;
use crate::sink::SampleSink;
use ptframe_engine::{At, Gap, GapSource};
use ptframe_perf_data::AuxtraceError;
use ptframe_sdk::error;

/// perf's type for every error of a branch trace.
const INSTRUCTION_TRACE_ERROR: u32 = 1;

impl<S: SampleSink> Walk<'_, '_, S> {
    /// Reports a gap. Errors are selected by time alone, because a gap may hide any thread and any
    /// code.
    pub(super) fn report_gap(&mut self, gap: &Gap) -> Result<(), S::Stop> {
        let (machine_pid, vcpu) = match (gap.source, gap.thread.guest) {
            // As in perf, an error that is already a record is passed on whatever the options.
            (GapSource::Recorded(error), _) => return self.sink.error(&error),
            (GapSource::FullBuffer, _) => (0, 0),
            (_, Some((pid, vcpu))) => (pid, vcpu as i32),
            (_, None) => (0, -1),
        };
        let itrace = self.state.itrace;
        let is_hidden = match gap.code {
            error::OVERFLOW => itrace.hide_overflow,
            error::LOST_DATA => itrace.hide_lost_data,
            _ => false,
        };
        if !itrace.errors || is_hidden || !gap.time_is_selected {
            return Ok(());
        }
        let quirks = self.state.decoding.recording().format().quirks;
        let code = match quirks.lost_data_code {
            Some(code) if gap.code == error::LOST_DATA => code,
            _ => gap.code as u32,
        };
        let message = if gap.message.is_empty() {
            usual_message(gap.code).as_bytes()
        } else {
            gap.message
        };
        let error = AuxtraceError {
            kind: INSTRUCTION_TRACE_ERROR,
            code,
            cpu: gap.thread.cpu,
            pid: gap.thread.pid,
            tid: gap.thread.tid,
            ip: gap.address,
            time: gap.time,
            message,
            machine_pid,
            vcpu,
        };
        match gap.source {
            GapSource::Repeat => self.sink.quiet_gap(&error),
            _ => self.sink.error(&error),
        }
    }

    /// Reports that what follows does not continue what came before.
    pub(super) fn report_restart(&mut self, at: &At) -> Result<(), S::Stop> {
        if !self.state.itrace.errors || !at.time_is_selected {
            return Ok(());
        }
        let thread = self.table.thread(at.thread);
        self.sink.quiet_gap(&AuxtraceError {
            kind: INSTRUCTION_TRACE_ERROR,
            code: error::LOST_DATA as u32,
            cpu: thread.cpu,
            pid: thread.pid,
            tid: thread.tid,
            ip: 0,
            time: self.state.decoding.timing().sample_time(at.time),
            message: b"The trace starts again",
            machine_pid: 0,
            vcpu: -1,
        })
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
