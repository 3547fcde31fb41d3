//! Writes a recording again, with samples synthesized from its trace in place of the trace.
//!
//! `events` says which events the new recording has, and `sink` writes its records.

mod events;
mod options;
mod sink;

pub use options::{Error, Options};

use ptframe_engine::Decoding;
use ptframe_perf_data::Writer;
use ptframe_samples::{EventList, Synthesizer};
use std::io::{Seek, Write};

/// Where a recording is written. Its header comes last, and so it must be able to seek.
pub trait Output: Write + Seek + Send {}

impl<T: Write + Seek + Send> Output for T {}

/// Writes the new recording, and returns the number of samples that were made from the trace.
pub fn write(decoding: &Decoding, options: &Options, out: &mut dyn Output) -> Result<u64, Error> {
    let input = decoding.recording().perf_data().ok_or(Error::NotPerfData)?;
    let list = EventList::new(decoding, &options.itrace);
    let events = events::output_events(decoding, options, &list);
    let attrs = events.iter().map(|event| event.attr.clone()).collect();
    let writer = Writer::new(out, input, attrs)?;
    let mut sink = sink::Sink::new(decoding.session(), input, writer, events, options);
    Synthesizer::new(decoding, &options.itrace, &list).run(&mut sink)?;
    Ok(sink.finish()?)
}
