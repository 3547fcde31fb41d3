//! Makes perf's samples from decoded trace, as `--itrace` asks, and puts the recording's own samples among them.
//!
//! A [`Synthesizer`] walks the engine's windows and hands [`Sample`]s to a [`SampleSink`]. It knows no text format.

mod cycles;
mod event_list;
mod history;
mod instructions;
mod itrace;
mod period;
mod raw;
mod recorded;
mod sample;
mod synthesizer;

pub use event_list::{EventList, SYNTHETIC_TYPE};
pub use itrace::{Itrace, ItraceError, Log, Period};
pub use raw::{event_from_raw, raw_of_event};
pub use recorded::pairs;
pub use sample::{Address, Branch, Extras, Ipc, Registers, Sample, SampleSink, Site, Stamp};
pub use synthesizer::Synthesizer;
