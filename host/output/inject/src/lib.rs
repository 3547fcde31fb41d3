//! Writes a recording again, with samples synthesized from its trace in place of the trace.

mod recorded;
mod sink;

use ptframe_engine::Decoding;
use ptframe_perf_data::{Attr, Writer, attr_flag, sample_type};
use ptframe_samples::{EventList, Itrace, Synthesizer};
use std::io::{self, Seek, Write};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "inject needs a perf.data recording, whose records say which threads and binaries the samples are of"
    )]
    NotPerfData,
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct Options {
    pub itrace: Itrace,
    /// Leave out the recording's own samples, and context switches.
    pub strip: bool,
}

/// Returns the number of samples made from the trace.
pub fn write(
    decoding: &Decoding,
    options: &Options,
    out: impl Write + Seek + Send,
) -> Result<u64, Error> {
    let input = decoding.recording().perf_data().ok_or(Error::NotPerfData)?;
    let events = EventList::new(decoding, &options.itrace);
    let is_silent = |event: usize| {
        event < events.recorded && is_silent(decoding, &events.attrs[event], event, options)
    };
    let mut attrs: Vec<Attr> = events
        .attrs
        .iter()
        .enumerate()
        .map(|(event, attr)| without_trace(attr, event))
        .collect();
    for (event, attr) in attrs
        .iter_mut()
        .enumerate()
        .take(events.recorded)
        .filter(|_| decoding.instance().is_some())
    {
        let when = |wanted: bool, field: u64| if wanted { field } else { 0 };
        attr.sample_type |= if is_silent(event) {
            // perf refuses `-F addr` unless every event has the field, even one without samples.
            when(events.branches.is_some(), sample_type::ADDR)
        } else {
            when(options.itrace.add_chains, sample_type::CALLCHAIN)
                | when(options.itrace.add_last_branches, sample_type::BRANCH_STACK)
        };
    }
    let writer = Writer::new(out, input, attrs.clone())?;
    let identifier = if attrs.len() > 1 {
        sample_type::IDENTIFIER
    } else {
        0
    };
    let output = |(event, attr): (usize, Attr)| {
        let attr = Attr {
            sample_type: attr.sample_type | identifier,
            ..attr
        };
        (!is_silent(event)).then(|| sink::Output {
            attr,
            encoder: writer.sample_encoder(event),
        })
    };
    let outputs = attrs.into_iter().enumerate().map(output).collect();
    let mut sink = sink::Sink::new(decoding.session(), input, writer, outputs, options);
    Synthesizer::new(decoding, &options.itrace, &events).run(&mut sink)?;
    Ok(sink.finish()?)
}

/// Whether a recorded event has no samples in the output. It is listed all the same, as perf's columns are as wide as its name.
fn is_silent(
    decoding: &Decoding,
    attr: &Attr,
    event: usize,
    Options { itrace, strip }: &Options,
) -> bool {
    let is_trace = decoding.instance().is_some() && event == decoding.description().attr as usize;
    let takes_from_trace = itrace.add_chains
        || itrace.add_last_branches
        || itrace.hardware_samples && attr.has_flag(attr_flag::AUX_OUTPUT);
    is_trace || *strip && !takes_from_trace
}

fn without_trace(attr: &Attr, event: usize) -> Attr {
    // Far above the kernel's ids, and those of synthesized events.
    let ids = if attr.ids.is_empty() {
        vec![(1 << 48) + event as u64]
    } else {
        attr.ids.clone()
    };
    Attr {
        sample_type: attr.sample_type & !sample_type::AUX,
        aux_sample_size: 0,
        ids,
        ..attr.clone()
    }
}
