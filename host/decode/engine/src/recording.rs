//! What there is to decode, and its form for a plugin.

use ptframe_perf_data::{AuxBuffer, PerfData, Record, RecordRef, attr_type, kind};
use ptframe_sdk::{Attr, AuxRecord, Buffer, Clock, Input, Property, Slice};
use ptframe_session::Session;

pub struct Recording {
    pub source: Source,
    pub session: Session,
}

pub enum Source {
    Perf(Box<PerfData>),
    /// A raw trace, or the buffers of an Arm snapshot.
    Raw(Box<dyn RawTrace>),
}

/// Trace without perf's records around it.
pub trait RawTrace: Send + Sync {
    fn buffers(&self) -> Vec<&[u8]>;

    /// Facts for the plugin, as keys and values.
    fn properties(&self) -> &[(String, String)] {
        &[]
    }
}

impl Recording {
    pub fn perf_data(&self) -> Option<&PerfData> {
        match &self.source {
            Source::Perf(data) => Some(data),
            Source::Raw(_) => None,
        }
    }

    /// The records, in the order in which they are handled.
    pub fn records(&self) -> &[RecordRef] {
        self.perf_data().map_or(&[], PerfData::records)
    }

    /// `options` are the user's `--option` keys and values.
    pub fn plugin_input<'a>(&'a self, options: &'a [(String, String)]) -> PluginInput<'a> {
        let input = match &self.source {
            Source::Perf(data) => PluginInput::of_perf_data(data, &self.session),
            Source::Raw(raw) => PluginInput {
                buffers: (0..)
                    .zip(raw.buffers())
                    .map(|(queue, bytes)| Buffer {
                        queue,
                        ..Buffer::new(bytes)
                    })
                    .collect(),
                properties: as_properties(raw.properties()),
                ..PluginInput::default()
            },
        };
        PluginInput {
            options: as_properties(options),
            ..input
        }
    }
}

fn as_properties(pairs: &[(String, String)]) -> Vec<Property<'_>> {
    pairs
        .iter()
        .map(|(key, value)| Property::new(key, value))
        .collect()
}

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

impl<'a> PluginInput<'a> {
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

    /// The index among the records of the sample that holds a buffer, and the sample's thread.
    pub(crate) fn sample_of(&self, buffer: u32) -> Option<(usize, i32)> {
        let index = (*self.sample_indexes.get(buffer as usize)?)?;
        Some((index, self.buffers[buffer as usize].tid))
    }

    fn of_perf_data(data: &'a PerfData, session: &Session) -> Self {
        let Some(info) = data.auxtrace_info() else {
            return Self::default();
        };
        let features = data.features();
        let facts = [
            ("arch", &features.arch),
            ("cpuid", &features.cpuid),
            ("os-release", &features.os_release),
        ];
        let facts = facts
            .into_iter()
            .filter_map(|(key, value)| Some(Property::new(key, value.as_deref()?)));
        let (buffers, sample_indexes) = buffers_of(data);
        let attrs: Vec<Attr> = data.attrs().iter().map(attr_of).collect();
        // Finding the address loads the kernel's symbols, which a trace of user space has no use for.
        let traces_kernel = attrs.iter().any(|attr| {
            attr.kind > attr_type::BREAKPOINT && attr.flags & Attr::EXCLUDE_KERNEL == 0
        });
        PluginInput {
            auxtrace_type: info.kind,
            info: &info.words,
            attrs,
            buffers,
            sample_indexes,
            records: data
                .records()
                .iter()
                .filter_map(|&record| aux_record_of(data, record))
                .collect(),
            properties: facts.collect(),
            options: Vec::new(),
            clock: clock_of(data),
            switch_address: (traces_kernel && session.has_switches())
                .then(|| session.switch_address())
                .flatten()
                .unwrap_or(0),
        }
    }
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
    let (base, mask) = if time.cap_user_time_short {
        (time.time_cycles, time.time_mask)
    } else {
        (0, 0)
    };
    Clock {
        shift: time.time_shift as u32,
        multiplier: time.time_mult as u32,
        zero: time.time_zero,
        base,
        mask,
    }
}

/// AUXTRACE payloads in file order, and then the trace inside samples in the order of the samples.
fn buffers_of(data: &PerfData) -> (Vec<Buffer<'_>>, Vec<Option<usize>>) {
    let mut found: Vec<_> = data
        .aux_buffers()
        .into_iter()
        .map(|buffer| (buffer, None))
        .collect();
    if found.iter().any(|(buffer, _)| buffer.sample.is_some()) {
        found.retain(|(buffer, _)| buffer.sample.is_none());
        let samples = data
            .records()
            .iter()
            .enumerate()
            .filter(|(_, record)| record.kind == kind::SAMPLE);
        found.extend(
            samples.filter_map(|(index, &record)| Some((data.aux_buffer(record)?, Some(index)))),
        );
    }
    found
        .into_iter()
        .map(|(buffer, index)| (buffer_of(buffer), index))
        .unzip()
}

fn buffer_of(buffer: AuxBuffer<'_>) -> Buffer<'_> {
    Buffer {
        bytes: Slice::new(buffer.data),
        offset: buffer.offset,
        reference: if buffer.sample.is_some() {
            0
        } else {
            buffer.reference
        },
        time: buffer.sample.map_or(0, |sample| sample.time),
        queue: buffer.idx,
        cpu: buffer.cpu.map_or(-1, |cpu| cpu as i32),
        tid: buffer.tid.unwrap_or(-1),
        flags: if buffer.sample.is_some() {
            Buffer::IN_SAMPLE
        } else {
            0
        },
    }
}

fn aux_record_of(data: &PerfData, record: RecordRef) -> Option<AuxRecord> {
    if !matches!(
        record.kind,
        kind::AUX | kind::ITRACE_START | kind::AUX_OUTPUT_HW_ID
    ) {
        return None;
    }
    let values = match data.parse(record).ok()? {
        Record::Aux(aux) => [aux.offset, aux.size, aux.flags],
        Record::ItraceStart { pid, tid } => [pid as u64, tid as u64, 0],
        Record::AuxOutputHwId { hw_id } => [hw_id, 0, 0],
        _ => return None,
    };
    let origin = data.origin(record);
    let opened_on = origin.id.and_then(|id| data.id_entry(id));
    Some(AuxRecord {
        kind: record.kind,
        attr: origin.attr as u32,
        cpu: origin
            .cpu
            .or(opened_on.and_then(|entry| entry.cpu))
            .map_or(-1, |cpu| cpu as i32),
        tid: origin.tid.unwrap_or(-1),
        time: origin.time.unwrap_or(0),
        values,
    })
}
