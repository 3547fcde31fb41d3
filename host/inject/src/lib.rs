//! Writes a recording again, with samples synthesized from its trace in place of the trace.

mod bytes;
mod recorded;
mod sink;

use ptframe_engine::Decoding;
use ptframe_perf_data::{Attr, Writer, attr_flag, sample_type};
use ptframe_synthesis::{EventList, Itrace, Synthesizer};
use std::io::{self, Seek, Write};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("inject needs a perf.data recording, whose records say which threads and binaries the samples are of")]
    NotPerfData,
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct Options {
    pub itrace: Itrace,
    /// Leave out the recording's own events, their samples, and context switches.
    pub strip: bool,
}

/// Returns the number of samples made from the trace.
pub fn write(decoding: &Decoding, options: &Options, out: impl Write + Seek + Send) -> Result<u64, Error> {
    let input = decoding.recording().perf_data().ok_or(Error::NotPerfData)?;
    let events = EventList::new(decoding, &options.itrace);
    let kept = kept_events(&events, input.attrs(), options);
    let attrs: Vec<Attr> = kept.iter().map(|&event| without_trace(&events.attrs[event], event)).collect();
    let writer = Writer::new(out, input, attrs.clone())?;
    let mut outputs: Vec<Option<sink::Output>> = events.attrs.iter().map(|_| None).collect();
    let has_identifiers = attrs.len() > 1;
    for (index, (event, mut attr)) in kept.into_iter().zip(attrs).enumerate() {
        attr.sample_type |= if has_identifiers { sample_type::IDENTIFIER } else { 0 };
        outputs[event] = Some(sink::Output { attr, encoder: writer.sample_encoder(index) });
    }
    let mut sink = sink::Sink::new(decoding.session(), input, writer, outputs, options);
    let mut synthesizer = Synthesizer::new(decoding, &options.itrace, &events);
    decoding.in_order(|window, catalog| {
        synthesizer.run(window, catalog, &mut sink);
        sink.end_window()
    })?;
    Ok(sink.finish()?)
}

/// Indexes into `events.attrs`.
fn kept_events(events: &EventList, recorded: &[Attr], options: &Options) -> Vec<usize> {
    let takes_from_trace = |event: usize, original: &Attr| {
        options.itrace.hardware_samples && original.has_flag(attr_flag::AUX_OUTPUT)
            || events.attrs[event].sample_type != original.sample_type
    };
    let is_kept =
        |&event: &usize| recorded.get(event).is_none_or(|attr| !options.strip || takes_from_trace(event, attr));
    let kept: Vec<usize> = (0..events.attrs.len()).filter(is_kept).collect();
    // The sideband needs an event to belong to.
    if kept.is_empty() { (0..recorded.len()).collect() } else { kept }
}

fn without_trace(attr: &Attr, event: usize) -> Attr {
    // Far above the kernel's ids, and those of synthesized events.
    let ids = if attr.ids.is_empty() { vec![(1 << 48) + event as u64] } else { attr.ids.clone() };
    Attr { sample_type: attr.sample_type & !sample_type::AUX, aux_sample_size: 0, ids, ..attr.clone() }
}
