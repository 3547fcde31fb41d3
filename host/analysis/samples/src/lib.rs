//! Makes perf's samples from decoded trace, as `--itrace` asks, and puts the recording's own
//! samples among them.
//!
//! A [`Synthesizer`] walks the engine's windows and hands the selected [`Sample`]s to a
//! [`SampleSink`]. It knows no text format. Text, JSON lines, ranges, `inject`, the databases and
//! the library are all such sinks.

mod cycles;
mod details;
mod event_list;
mod history;
mod instructions;
mod itrace;
mod last_branches;
mod period;
mod recorded;
mod sample;
mod sink;
mod synthesizer;

pub use details::{ControlFlowEvent, Details, Frequency, SleepEntry, SleepExit, SleepRequest};
pub use event_list::{DeclaredEvent, EventList, SYNTHETIC_TYPE};
pub use itrace::{Itrace, ItraceError, Log, Period};
pub use recorded::recorded_samples;
pub use sample::{Address, Branch, Extras, Ipc, Registers, Sample, Site};
pub use sink::{Run, SampleSink, Stamp};
pub use synthesizer::{SampleAndCallSink, Synthesizer};
