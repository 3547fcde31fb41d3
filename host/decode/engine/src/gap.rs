//! A place where trace is missing, whoever noticed it.

use crate::recording::Recording;
use crate::thread_context::ThreadContext;
use ptframe_perf_data::{Aux, AuxtraceError, Record, kind};
use ptframe_sdk::error;

/// Who noticed a gap.
#[derive(Clone, Copy, Debug)]
pub enum GapSource<'a> {
    /// The plugin, while it decoded.
    Decoder,
    /// The kernel, which stopped tracing because a buffer was full.
    FullBuffer,
    /// An earlier decode, whose error `inject` has stored in the recording.
    Recorded(AuxtraceError<'a>),
    /// The plugin or the engine, which marks one more place that a known loss has hit. It gets no
    /// error line of its own.
    Repeat,
}

/// A place where trace was lost or could not be decoded. Every consumer is told of every gap.
#[derive(Clone, Debug)]
pub struct Gap<'a> {
    pub source: GapSource<'a>,
    /// A kind from [`ptframe_sdk::error`].
    pub code: u64,
    /// The thread that was running. Others may have run in the gap too.
    pub thread: ThreadContext,
    /// The last known address, or 0.
    pub address: u64,
    /// When it began on the trace's clock, or 0.
    pub ticks: u64,
    /// The same time in nanoseconds, as a sample would show it.
    pub time: u64,
    /// The plugin's own words, if it has any.
    pub message: &'a [u8],
    pub thread_is_selected: bool,
    pub time_is_selected: bool,
}

impl<'a> Gap<'a> {
    /// The gap that the record at `index` tells of, if any. The decoding fills in `ticks` and
    /// what is selected.
    pub(crate) fn of_record(recording: &'a Recording, index: usize) -> Option<Gap<'a>> {
        let data = recording.perf_data()?;
        let record = data.records()[index];
        let is_full = |aux: Aux| recording.is_buffer_full(aux.flags);
        if record.kind != kind::AUXTRACE_ERROR && !data.aux(record).is_some_and(is_full) {
            return None;
        }
        let session = &recording.session;
        let comm_of = |tid: i32| {
            let query = ptframe_session::Query {
                position: session.position_after(index),
                tid: Some(tid),
                ..Default::default()
            };
            session.resolve(&query).thread.comm
        };
        match data.parse(record).ok()? {
            Record::Aux(_) => {
                let id = data.origin(record);
                let thread = ThreadContext::of_record(&id, comm_of(id.tid.unwrap_or(-1)));
                Some(Gap {
                    time: id.time.unwrap_or(0),
                    ..Gap::new(GapSource::FullBuffer, error::LOST_DATA, thread)
                })
            }
            Record::AuxtraceError(error) => {
                let thread =
                    ThreadContext::new(error.pid, error.tid, comm_of(error.tid), error.cpu);
                Some(Gap {
                    address: error.ip,
                    time: error.time,
                    message: error.message,
                    ..Gap::new(GapSource::Recorded(error), error.code.into(), thread)
                })
            }
            _ => None,
        }
    }

    pub(crate) fn new(source: GapSource<'a>, code: u64, thread: ThreadContext) -> Gap<'a> {
        Gap {
            source,
            code,
            thread,
            address: 0,
            ticks: 0,
            time: 0,
            message: &[],
            thread_is_selected: true,
            time_is_selected: true,
        }
    }
}
