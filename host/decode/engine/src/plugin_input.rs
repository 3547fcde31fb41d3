//! A recording in the form in which a plugin takes it.

use crate::recording::{Recording, Source};
use ptframe_perf_data::{AuxBuffer, PerfData, Record, RecordRef, attr_type, kind};
use ptframe_sdk::driver::KNOWN_EXTENSIONS;
use ptframe_sdk::{Attr, AuxRecord, Buffer, Clock, Input, Property, Slice};
use ptframe_session::Session;

/// Owns the arrays that an [`Input`] points to.
#[derive(Default)]
pub struct PluginInput<'a> {
    auxtrace_type: u32,
    info: &'a [u64],
    attrs: Vec<Attr>,
    buffers: Vec<Buffer<'a>>,
    /// For each buffer inside a sample, the sample's index among the records.
    sample_indexes: Vec<Option<usize>>,
    records: Vec<AuxRecord>,
    properties: Vec<Property<'a>>,
    options: Vec<Property<'a>>,
    clock: Clock,
    switch_address: u64,
}

/// A recorded sample that holds a buffer of trace.
#[derive(Clone, Copy)]
pub(crate) struct HoldingSample {
    /// Its index among the records.
    pub index: usize,
    pub tid: i32,
}

impl<'a> PluginInput<'a> {
    /// `options` are the user's keys and values for the plugin.
    pub fn new(recording: &'a Recording, options: &'a [(String, String)]) -> Self {
        let mut input = match &recording.source {
            Source::Perf(data) => PluginInput::of_perf_data(data, &recording.session),
            Source::Raw(raw) => {
                let buffer = |(queue, bytes)| Buffer {
                    queue,
                    ..Buffer::new(bytes)
                };
                PluginInput {
                    buffers: (0..).zip(raw.buffers()).map(buffer).collect(),
                    properties: as_properties(raw.properties()),
                    ..PluginInput::default()
                }
            }
        };
        input
            .properties
            .push(Property::new("extensions", KNOWN_EXTENSIONS));
        PluginInput {
            options: as_properties(options),
            ..input
        }
    }

    /// The input for a plugin that is asked for `wants`, bits from [`ptframe_sdk::wants`].
    pub fn get(&self, wants: u32) -> Input<'_> {
        Input {
            auxtrace_type: self.auxtrace_type,
            wants,
            info: Slice::new(self.info),
            attrs: Slice::new(&self.attrs),
            buffers: Slice::new(&self.buffers),
            records: Slice::new(&self.records),
            properties: Slice::new(&self.properties),
            options: Slice::new(&self.options),
            clock: self.clock,
            switch_address: self.switch_address,
        }
    }

    pub(crate) fn sample_holding(&self, buffer: u32) -> Option<HoldingSample> {
        let index = (*self.sample_indexes.get(buffer as usize)?)?;
        Some(HoldingSample {
            index,
            tid: self.buffers[buffer as usize].tid,
        })
    }

    fn of_perf_data(data: &'a PerfData, session: &'a Session) -> Self {
        let Some(info) = data.auxtrace_info() else {
            return Self::default();
        };
        let features = data.features();
        let facts = [
            ("arch", &features.arch),
            ("cpuid", &features.cpuid),
            ("os-release", &features.os_release),
        ];
        let property =
            |(key, value): (_, &'a Option<String>)| Some(Property::new(key, value.as_deref()?));
        let (buffers, sample_indexes) = buffers_of(data);
        let attrs: Vec<Attr> = data.attrs().iter().map(attr_of).collect();
        let records = data.records().iter();
        let mut properties: Vec<_> = facts.into_iter().filter_map(property).collect();
        if features
            .arch
            .as_deref()
            .is_none_or(|arch| matches!(arch, "aarch64" | "arm64"))
        {
            let traces_kernel = attrs.iter().any(traces_kernel);
            properties.extend(as_properties(session.guest_properties(traces_kernel)));
        }
        PluginInput {
            auxtrace_type: info.kind,
            info: &info.words,
            switch_address: switch_address(&attrs, session),
            attrs,
            buffers,
            sample_indexes,
            records: records
                .filter_map(|&record| aux_record_of(data, record))
                .collect(),
            properties,
            options: Vec::new(),
            clock: clock_of(data),
        }
    }
}

fn as_properties(pairs: &[(String, String)]) -> Vec<Property<'_>> {
    pairs
        .iter()
        .map(|(key, value)| Property::new(key, value))
        .collect()
}

/// Where the kernel switches threads, or 0.
fn switch_address(attrs: &[Attr], session: &Session) -> u64 {
    // Finding it loads the kernel's symbols, which a trace of user space has no use for.
    if attrs.iter().any(traces_kernel) && session.has_switches() {
        session.switch_address().unwrap_or(0)
    } else {
        0
    }
}

fn traces_kernel(attr: &Attr) -> bool {
    let has_own_pmu = attr.kind > attr_type::BREAKPOINT;
    has_own_pmu && attr.flags & Attr::EXCLUDE_KERNEL == 0
}

fn attr_of(attr: &ptframe_perf_data::Attr) -> Attr {
    Attr {
        kind: attr.kind,
        aux_sample_size: attr.aux_sample_size,
        config: [attr.config, attr.config1, attr.config2, attr.config3],
        sample_type: attr.sample_type,
        flags: attr.flags,
    }
}

fn clock_of(data: &PerfData) -> Clock {
    let Some(time) = data.time_conv().filter(|time| time.cap_user_time_zero) else {
        return Clock::default();
    };
    let mut clock = Clock {
        shift: time.time_shift as u32,
        multiplier: time.time_mult as u32,
        zero: time.time_zero,
        base: 0,
        mask: 0,
    };
    if time.cap_user_time_short {
        clock.base = time.time_cycles;
        clock.mask = time.time_mask;
    }
    clock
}

/// AUXTRACE payloads in file order, and then the trace inside samples in the order of the samples.
/// With each comes the index of its sample.
fn buffers_of(data: &PerfData) -> (Vec<Buffer<'_>>, Vec<Option<usize>>) {
    let (in_samples, payloads): (Vec<_>, Vec<_>) = data
        .aux_buffers()
        .into_iter()
        .partition(|buffer| buffer.sample.is_some());
    let mut sample_indexes = vec![None; payloads.len()];
    let mut buffers: Vec<_> = payloads.into_iter().map(buffer_of).collect();
    if !in_samples.is_empty() {
        for (index, &record) in data.records().iter().enumerate() {
            if record.kind == kind::SAMPLE
                && let Some(buffer) = data.aux_buffer(record)
            {
                buffers.push(buffer_of(buffer));
                sample_indexes.push(Some(index));
            }
        }
    }
    (buffers, sample_indexes)
}

fn buffer_of(buffer: AuxBuffer<'_>) -> Buffer<'_> {
    let is_in_sample = buffer.sample.is_some();
    Buffer {
        bytes: Slice::new(buffer.data),
        offset: buffer.offset,
        reference: if is_in_sample { 0 } else { buffer.reference },
        time: buffer.sample.map_or(0, |sample| sample.time),
        queue: buffer.idx,
        cpu: buffer.cpu.map_or(-1, |cpu| cpu as i32),
        tid: buffer.tid.unwrap_or(-1),
        flags: if is_in_sample { Buffer::IN_SAMPLE } else { 0 },
    }
}

fn aux_record_of(data: &PerfData, record: RecordRef) -> Option<AuxRecord> {
    if !matches!(
        record.kind,
        kind::AUX | kind::ITRACE_START | kind::AUX_OUTPUT_HW_ID
    ) {
        return None;
    }
    let values = match data.aux(record) {
        Some(aux) => [aux.offset, aux.size, aux.flags],
        None => match data.parse(record).ok()? {
            Record::ItraceStart { pid, tid } => [pid as u64, tid as u64, 0],
            Record::AuxOutputHwId { hw_id } => [hw_id, 0, 0],
            _ => return None,
        },
    };
    let id = data.origin(record);
    let opened_on = id.id.and_then(|id| data.id_entry(id)?.cpu);
    Some(AuxRecord {
        kind: record.kind,
        attr: id.attr as u32,
        cpu: id.cpu.or(opened_on).map_or(-1, |cpu| cpu as i32),
        tid: id.tid.unwrap_or(-1),
        time: id.time.unwrap_or(0),
        values,
    })
}
