//! What `info` finds out. The field names are those of its JSON.

use crate::arguments::{Opened, SourceArguments};
use crate::diagnosis::{self, RecordCounts, words};
use ptframe_archive::Kind;
use ptframe_engine::Source;
use ptframe_images::Role;
use ptframe_perf_data::{Attr, PerfData, attr_flag};
use ptframe_sdk::Description;
use ptframe_session::{BinaryKind, MachineId};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Facts {
    pub path: String,
    pub kind: Kind,
    pub archive: bool,
    pub machine: Machine,
    pub events: Vec<Event>,
    pub trace: Trace,
    pub streams: Vec<Stream>,
    pub file_bytes: Option<u64>,
    pub records: usize,
    pub samples: u64,
    pub threads: usize,
    pub time: Option<Span>,
    pub lost: Lost,
    pub binaries: Vec<Binary>,
    /// Why the trace is empty, and whatever else is wrong.
    pub warnings: Vec<String>,
}

#[derive(Serialize, Default)]
pub struct Machine {
    pub hostname: Option<String>,
    pub arch: Option<String>,
    pub os_release: Option<String>,
    pub cpu: Option<String>,
    pub cpuid: Option<String>,
    pub cpus: Option<u32>,
    pub perf_version: Option<String>,
    pub command: Vec<String>,
}

#[derive(Serialize)]
pub struct Event {
    pub name: String,
    pub pmu: Option<String>,
    #[serde(rename = "type")]
    pub kind: u32,
    pub config: String,
    pub settings: Vec<String>,
}

#[derive(Serialize)]
pub struct Trace {
    pub auxtrace_type: Option<u32>,
    pub plugin: Option<String>,
    pub options: Vec<String>,
    pub bytes: u64,
    /// `None` without a plugin to ask.
    pub timed: Option<bool>,
    pub starts: u64,
}

#[derive(Serialize)]
pub struct Stream {
    pub id: u32,
    pub cpu: Option<i32>,
    pub tid: Option<i32>,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct Span {
    pub first_ns: u64,
    pub last_ns: u64,
}

#[derive(Serialize)]
pub struct Lost {
    pub records: u64,
    pub samples: u64,
    pub full_buffers: u64,
    pub partial_buffers: u64,
    pub cut: bool,
}

#[derive(Serialize)]
pub struct Binary {
    pub name: String,
    pub kind: &'static str,
    pub guest: Option<i32>,
    pub build_id: Option<String>,
    pub found: bool,
    pub path: Option<String>,
    pub debug_files: Vec<String>,
    pub problem: Option<String>,
    pub tried: Vec<String>,
}

impl Facts {
    pub fn of(opened: &Opened, source: &SourceArguments) -> Facts {
        let (recording, census) = (&opened.recording, RecordCounts::of(&opened.recording));
        let data = recording.perf_data();
        let damage = data.map_or(&[][..], PerfData::warnings);
        let mut warnings: Vec<_> = damage.iter().map(ToString::to_string).collect();
        warnings.extend(diagnosis::without_trace(recording, &census));
        let (streams, timed) = match streams_of_plugin(opened) {
            Ok(Some((streams, timed))) => (streams, Some(timed)),
            other => {
                warnings.extend(other.err().map(|error| format!("{error:#}")));
                (streams_of_buffers(&recording.source), None)
            }
        };
        let binaries = binaries(opened);
        warnings.extend(
            census
                .dropped()
                .into_iter()
                .chain(recording.session.notes()),
        );
        Facts {
            path: if source.demo {
                "the demo".into()
            } else {
                source.path().display().to_string()
            },
            kind: opened.inputs.kind,
            archive: !source.demo && opened.inputs.path != source.path(),
            machine: data.map(machine).unwrap_or_default(),
            events: data
                .iter()
                .flat_map(|data| data.attrs().iter().map(|attr| event(data, attr)))
                .collect(),
            trace: Trace {
                auxtrace_type: census.trace_type,
                plugin: opened
                    .plugin
                    .map(|plugin| plugin.info().name.to_text().into()),
                options: opened
                    .inputs
                    .plugin_options
                    .iter()
                    .map(|(key, value)| format!("{key}={value}"))
                    .collect(),
                bytes: census.trace_bytes,
                timed,
                starts: census.trace_starts,
            },
            streams,
            file_bytes: data.map(|data| data.file_bytes().len() as u64),
            records: recording.records().len(),
            samples: census.samples,
            threads: recording.session.threads().len(),
            time: census
                .span
                .map(|(first_ns, last_ns)| Span { first_ns, last_ns }),
            lost: Lost {
                records: census.lost_records,
                samples: census.lost_samples,
                full_buffers: census.full_buffers,
                partial_buffers: census.partial_buffers,
                cut: damage.iter().any(|warning| warning.data_lost),
            },
            binaries,
            warnings,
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

fn event(data: &PerfData, attr: &Attr) -> Event {
    let pmu = data.features().pmu_name(attr.kind).map(String::from);
    // simpleperf lists no PMUs, and spells the name with a dash.
    let by_name = attr
        .name
        .split(['/', ':'])
        .next()
        .unwrap_or_default()
        .replace('-', "_");
    let mut settings = ptframe_recorder::terms(pmu.as_ref().unwrap_or(&by_name), attr.config);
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
    settings.extend(
        flags
            .into_iter()
            .filter(|flag| flag.1)
            .map(|flag| flag.0.into()),
    );
    let rate = if attr.has_flag(attr_flag::FREQ) {
        "freq"
    } else {
        "period"
    };
    settings.extend((attr.sample_period > 1).then(|| format!("{rate}={}", attr.sample_period)));
    settings.extend(
        (attr.aux_sample_size != 0).then(|| format!("aux_sample_size={}", attr.aux_sample_size)),
    );
    Event {
        name: attr.name.clone(),
        pmu,
        kind: attr.kind,
        config: format!("{:#x}", attr.config),
        settings,
    }
}

/// The streams, and whether they have times. Only the plugin can tell apart the CPUs that share a buffer.
fn streams_of_plugin(opened: &Opened) -> anyhow::Result<Option<(Vec<Stream>, bool)>> {
    let Some(plugin) = opened.choose_plugin(opened.plugin)? else {
        return Ok(None);
    };
    let input = opened.plugin_input();
    let instance = plugin.open(input.get(0)).map_err(|failure| {
        anyhow::anyhow!(
            "the {} plugin cannot decode this recording: {failure}",
            plugin.info().name.to_text()
        )
    })?;
    let known = |number: i32| (number >= 0).then_some(number);
    let streams = instance.streams().iter();
    let streams = streams.map(|stream| Stream {
        id: stream.id,
        cpu: known(stream.cpu),
        tid: known(stream.tid),
        bytes: stream.length,
    });
    Ok(Some((
        streams.collect(),
        instance.description().flags & Description::TIMED != 0,
    )))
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

fn binaries(opened: &Opened) -> Vec<Binary> {
    let mut binaries: Vec<Binary> = Vec::new();
    for binary in opened.recording.session.images() {
        let kind = match binary.kind {
            BinaryKind::Data if ptframe_images::is_jitdump(binary.name()) => "jitdump",
            BinaryKind::Data | BinaryKind::Jit | BinaryKind::KernelGenerated => continue,
            BinaryKind::File => "file",
            BinaryKind::Anonymous => "anonymous",
            BinaryKind::Kernel => "kernel",
            BinaryKind::Module => "module",
            BinaryKind::Raw => "raw",
        };
        let (image, missing) = (binary.image(), binary.bytes().err());
        let guest = if let MachineId::Guest(pid) = binary.machine {
            Some(pid)
        } else {
            None
        };
        let path = image.path().map(|path| path.display().to_string());
        // Each section of a vmlinux is an image.
        if kind == "kernel"
            && binaries
                .last()
                .is_some_and(|last| (last.kind, last.guest, &last.path) == (kind, guest, &path))
        {
            continue;
        }
        let debug_files = image
            .files()
            .into_iter()
            .filter(|file| file.role == Role::Debug && file.path.as_deref() != image.path());
        binaries.push(Binary {
            name: binary.name().into(),
            kind,
            guest,
            build_id: image.build_id().map(|id| id.to_string()),
            found: missing.is_none(),
            path,
            debug_files: debug_files
                .filter_map(|file| Some(file.path?.display().to_string()))
                .collect(),
            problem: missing.map(|missing| words::one_line(&missing.reason.to_string())),
            tried: missing
                .iter()
                .flat_map(|missing| &missing.tried)
                .map(ToString::to_string)
                .collect(),
        });
    }
    binaries
}
