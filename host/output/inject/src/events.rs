//! The events of the new recording: those of the input, and then the synthesized ones.

use crate::options::Options;
use ptframe_engine::Decoding;
use ptframe_perf_data::{Attr, attr_flag, sample_type};
use ptframe_samples::EventList;

/// The first id for events that have none. It is far above the kernel's ids, and those of
/// synthesized events.
const FIRST_SPARE_ID: u64 = 1 << 48;

/// An event of the new recording.
pub(crate) struct OutputEvent {
    pub attr: Attr,
    /// An event without samples is listed all the same, because perf makes its columns as wide as
    /// the longest name.
    pub has_samples: bool,
}

/// Returns an output event for each event of the list.
pub(crate) fn output_events(
    decoding: &Decoding,
    options: &Options,
    list: &EventList,
) -> Vec<OutputEvent> {
    let has_trace = decoding.instance().is_some();
    let mut events = Vec::new();
    for (index, attr) in list.attrs.iter().enumerate() {
        let is_recorded = index < list.recorded;
        let has_samples = !is_recorded || keeps_recorded_samples(decoding, options, attr, index);
        let mut attr = without_trace(attr, index);
        if is_recorded && has_trace {
            attr.sample_type |= added_fields(options, list, has_samples);
        }
        events.push(OutputEvent { attr, has_samples });
    }
    events
}

fn keeps_recorded_samples(
    decoding: &Decoding,
    options: &Options,
    attr: &Attr,
    index: usize,
) -> bool {
    if decoding.instance().is_some() && index == decoding.description().attr as usize {
        // This is the event that recorded the trace.
        return false;
    }
    let itrace = &options.itrace;
    let takes_from_trace = itrace.add_chains
        || itrace.add_last_branches
        || (itrace.hardware_samples && attr.has_flag(attr_flag::AUX_OUTPUT));
    takes_from_trace || !options.strip
}

/// Returns the bits of `sample_type` that a recorded event gains.
fn added_fields(options: &Options, list: &EventList, has_samples: bool) -> u64 {
    let mut fields = 0;
    if has_samples && options.itrace.add_chains {
        fields |= sample_type::CALLCHAIN;
    }
    if has_samples && options.itrace.add_last_branches {
        fields |= sample_type::BRANCH_STACK;
    }
    // perf refuses `-F addr` unless every event has the field, even one without samples.
    if !has_samples && list.branches.is_some() {
        fields |= sample_type::ADDR;
    }
    if !has_samples && !list.declared.is_empty() {
        fields |= sample_type::ADDR
            | sample_type::WEIGHT
            | sample_type::DATA_SRC
            | sample_type::PHYS_ADDR;
    }
    fields
}

/// Returns the event with no trace in its samples, and with an id.
fn without_trace(attr: &Attr, index: usize) -> Attr {
    let mut attr = attr.clone();
    attr.sample_type &= !sample_type::AUX;
    attr.aux_sample_size = 0;
    if attr.ids.is_empty() {
        attr.ids.push(FIRST_SPARE_ID + index as u64);
    }
    attr
}
