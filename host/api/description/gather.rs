//! Makes the description of a trace.

use super::facts::{
    Binary, Description, Dropped, Event, InputKind, Machine, Stream, TimeSpan, TraceData,
};
use crate::missing::{BinaryKind, guest_of};
use crate::note::{Note, NoteKind};
use crate::record_counts::RecordCounts;
use crate::trace::Trace;
use ptframe_engine::{Decoding, Source};
use ptframe_images::Role;
use ptframe_inputs::Kind;
use ptframe_perf_data::{Attr, PerfData, attr_flag};
use ptframe_session::Session;
use std::collections::BTreeMap;

impl Trace {
    /// Describes the recording. This looks for each of its binaries, and decodes nothing.
    pub fn description(&self) -> Description {
        let recording = &self.recording;
        let data = recording.perf_data();
        let counts = RecordCounts::of(recording);
        let (of_plugin, error) = match self.whole().with_decoding(0, streams_of_plugin) {
            Ok(found) => (found, None),
            Err(error) => (None, Some(error)),
        };
        let options = self.inputs.plugin_options.iter();
        let binaries = binaries(&recording.session);
        // Looking for the binaries has added to these.
        let notes = recording.session.notes().into_iter();
        Description {
            kind: match self.inputs.kind {
                Kind::Perf => InputKind::Perf,
                Kind::Raw => InputKind::Raw,
                Kind::Snapshot => InputKind::Snapshot,
            },
            archive: self.is_archive,
            machine: data.map(machine).unwrap_or_default(),
            events: data.map(events).unwrap_or_default(),
            trace: TraceData {
                auxtrace_type: recording.auxtrace_type(),
                plugin: self.plugin(),
                options: options
                    .map(|(key, value)| format!("{key}={value}"))
                    .collect(),
                bytes: counts.trace_bytes,
                timed: of_plugin.as_ref().map(|found| found.are_timed),
                starts: counts.trace_starts,
                absence: counts.no_trace(recording),
                error,
            },
            streams: of_plugin.map_or_else(
                || streams_of_buffers(&recording.source),
                |found| found.streams,
            ),
            file_bytes: data.map(|data| data.file_bytes().len() as u64),
            records: recording.records().len(),
            samples: counts.samples,
            threads: recording.session.threads().len(),
            time: counts
                .span
                .map(|(first_ns, last_ns)| TimeSpan { first_ns, last_ns }),
            lost: Dropped {
                records: counts.lost_records,
                samples: counts.lost_samples,
                full_buffers: counts.full_buffers,
                partial_buffers: counts.partial_buffers,
                cut: counts.is_cut,
            },
            binaries,
            notes: notes.map(|text| Note::new(NoteKind::Code, text)).collect(),
        }
    }
}

fn machine(data: &PerfData) -> Machine {
    let features = data.features();
    Machine {
        hostname: features.hostname.clone(),
        arch: features.arch.clone(),
        os_release: features.os_release.clone(),
        cpu: features.cpu_description.clone(),
        cpuid: features.cpuid.clone(),
        cpus: features.cpus_online,
        perf_version: features.perf_version.clone(),
        command: features.cmdline.clone(),
    }
}

fn events(data: &PerfData) -> Vec<Event> {
    let event = |attr: &Attr| {
        let pmu = data.features().pmu_name(attr.kind).map(String::from);
        Event {
            name: attr.name.clone(),
            kind: attr.kind,
            config: attr.config,
            settings: settings(attr, pmu.as_deref()),
            pmu,
        }
    };
    data.attrs().iter().map(event).collect()
}

fn settings(attr: &Attr, pmu: Option<&str>) -> Vec<String> {
    // simpleperf lists no PMUs, and spells the name with a dash.
    let pmu_in_name = attr
        .name
        .split(['/', ':'])
        .next()
        .unwrap_or_default()
        .replace('-', "_");
    let mut settings = ptframe_formats::terms(pmu.unwrap_or(&pmu_in_name), attr.config);
    let flags = [
        ("user", !attr.has_flag(attr_flag::EXCLUDE_USER)),
        ("kernel", !attr.has_flag(attr_flag::EXCLUDE_KERNEL)),
        ("exclude_guest", attr.has_flag(attr_flag::EXCLUDE_GUEST)),
        ("exclude_host", attr.has_flag(attr_flag::EXCLUDE_HOST)),
        ("inherit", attr.has_flag(attr_flag::INHERIT)),
        ("mmap", attr.has_flag(attr_flag::MMAP)),
        ("context_switch", attr.has_flag(attr_flag::CONTEXT_SWITCH)),
        ("text_poke", attr.has_flag(attr_flag::TEXT_POKE)),
        ("aux_output", attr.has_flag(attr_flag::AUX_OUTPUT)),
        ("branch_stack", attr.branch_sample_type != 0),
    ];
    for (name, is_set) in flags {
        if is_set {
            settings.push(name.into());
        }
    }
    if attr.sample_period > 1 {
        let rate = if attr.has_flag(attr_flag::FREQ) {
            "freq"
        } else {
            "period"
        };
        settings.push(format!("{rate}={}", attr.sample_period));
    }
    if attr.aux_sample_size != 0 {
        settings.push(format!("aux_sample_size={}", attr.aux_sample_size));
    }
    settings
}

struct PluginStreams {
    streams: Vec<Stream>,
    are_timed: bool,
}

/// Only the plugin can tell apart the CPUs that share a buffer.
fn streams_of_plugin(decoding: &Decoding) -> Option<PluginStreams> {
    let known = |number: i32| (number >= 0).then_some(number);
    let streams = decoding.instance()?.streams().iter().map(|stream| Stream {
        id: stream.id,
        cpu: known(stream.cpu),
        tid: known(stream.tid),
        bytes: stream.length,
    });
    Some(PluginStreams {
        streams: streams.collect(),
        are_timed: decoding.timing().orders_streams,
    })
}

fn streams_of_buffers(source: &Source) -> Vec<Stream> {
    let data = match source {
        Source::Perf(data) => data,
        Source::Raw(raw) => {
            let stream = |(id, bytes): (u32, &[u8])| Stream {
                id,
                cpu: None,
                tid: None,
                bytes: bytes.len() as u64,
            };
            return (0..).zip(raw.buffers()).map(stream).collect();
        }
    };
    let mut streams = BTreeMap::new();
    for buffer in data.aux_buffers() {
        let empty = Stream {
            id: buffer.idx,
            cpu: buffer.cpu.map(|cpu| cpu as i32),
            tid: buffer.tid,
            bytes: 0,
        };
        streams.entry(buffer.idx).or_insert(empty).bytes += buffer.data.len() as u64;
    }
    streams.into_values().collect()
}

fn binaries(session: &Session) -> Vec<Binary> {
    let mut binaries: Vec<Binary> = Vec::new();
    for mapped in session.images() {
        let kind = BinaryKind::of(mapped);
        let is_plain_data =
            mapped.kind == ptframe_session::BinaryKind::Data && kind != BinaryKind::Jitdump;
        if is_plain_data || matches!(kind, BinaryKind::Jit | BinaryKind::Generated) {
            continue;
        }
        // Each section of a vmlinux is an image, and the file is listed once.
        let is_same_kernel = |last: &Binary| {
            last.kind == BinaryKind::Kernel
                && last.guest == guest_of(mapped)
                && last.path.as_deref() == mapped.image().path()
        };
        if kind != BinaryKind::Kernel || !binaries.last().is_some_and(is_same_kernel) {
            binaries.push(binary(mapped));
        }
    }
    binaries
}

fn binary(mapped: &ptframe_session::Binary) -> Binary {
    let image = mapped.image();
    let missing = mapped.bytes().err();
    let debug_files = image
        .files()
        .into_iter()
        .filter(|file| file.role == Role::Debug)
        .filter_map(|file| file.path);
    Binary {
        name: mapped.name().into(),
        kind: BinaryKind::of(mapped),
        guest: guest_of(mapped),
        build_id: image.build_id().map(|id| id.to_string()),
        found: missing.is_none(),
        path: image.path().map(Into::into),
        debug_files: debug_files
            .filter(|path| Some(path.as_path()) != image.path())
            .collect(),
        problem: missing
            .map(|missing| missing.reason.to_string().replace(char::is_control, "?"))
            .or(image.damage().map(Into::into)),
        tried: missing
            .iter()
            .flat_map(|missing| &missing.tried)
            .map(ToString::to_string)
            .collect(),
    }
}
