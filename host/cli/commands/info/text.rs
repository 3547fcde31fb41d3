//! `info`'s facts, for people.

use super::facts::Facts;
use crate::diagnosis::words::{count, seconds, size};
use ptframe::{Binary, BinaryKind, Dropped, InputKind, Stream, TraceData};

use ptframe_text::escape;

pub fn of(facts: &Facts) -> Vec<u8> {
    let mut out = Vec::new();
    let mut section = |title: &str, lines: Vec<String>| {
        for (index, line) in lines.iter().filter(|line| !line.is_empty()).enumerate() {
            out.extend(format!("{:<10}", if index == 0 { title } else { "" }).bytes());
            escape(&mut out, line.as_bytes());
            out.push(b'\n');
        }
    };
    let machine = &facts.description.machine;
    let cpus = machine.cpus.map(|cpus| count(cpus.into(), "CPU"));
    section("recording", vec![recording(facts)]);
    section(
        "machine",
        vec![
            commas([
                machine.hostname.clone(),
                machine.arch.clone(),
                machine.os_release.clone(),
            ]),
            commas([
                cpus,
                machine.cpu.clone(),
                machine.cpuid.as_ref().map(|id| format!("id {id}")),
            ]),
        ],
    );
    let version = machine
        .perf_version
        .iter()
        .filter(|version| !version.is_empty())
        .map(|version| format!("version {version}"));
    section(
        "recorder",
        version.chain([machine.command.join(" ")]).collect(),
    );
    let events = facts.description.events.iter().map(|event| {
        format!(
            "{} (config {:#x}): {}",
            event.name,
            event.config,
            event.settings.join(", ")
        )
    });
    section("events", events.collect());
    section("trace", vec![trace(&facts.description.trace)]);
    section(
        "streams",
        facts.description.streams.iter().map(stream).collect(),
    );
    let span = facts.description.time.as_ref().map(|span| {
        format!(
            "{} to {} ({} seconds)",
            seconds(span.first_ns),
            seconds(span.last_ns),
            seconds(span.last_ns.saturating_sub(span.first_ns))
        )
    });
    section("time", vec![span.unwrap_or("not recorded".into())]);
    section("lost", vec![lost(&facts.description.lost)]);
    let found = facts
        .description
        .binaries
        .iter()
        .filter(|binary| binary.found)
        .count();
    let total = format!("{found} of {} found", facts.description.binaries.len());
    section(
        "binaries",
        [total]
            .into_iter()
            .chain(facts.description.binaries.iter().flat_map(binary))
            .collect(),
    );
    facts
        .warnings
        .iter()
        .for_each(|warning| section("warning", warning.lines().map(String::from).collect()));
    out
}

fn commas(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(", ")
}

fn recording(facts: &Facts) -> String {
    let kind = match facts.description.kind {
        InputKind::Perf => "perf.data",
        InputKind::Raw => "raw trace",
        InputKind::Snapshot => "Arm snapshot",
        _ => "recording",
    };
    let counts = [
        (facts.description.records as u64, "record"),
        (facts.description.samples, "sample"),
        (facts.description.threads as u64, "thread"),
    ];
    let counts = counts.map(|(number, thing)| {
        (facts.description.kind == InputKind::Perf).then(|| count(number, thing))
    });
    let parts = [
        Some(kind.into()),
        facts.description.archive.then(|| "in an archive".into()),
        facts.description.file_bytes.map(size),
    ];
    format!(
        "{}: {}",
        facts.path,
        commas(parts.into_iter().chain(counts))
    )
}

fn trace(trace: &TraceData) -> String {
    let kind = trace.plugin.clone().or(trace
        .auxtrace_type
        .map(|kind| format!("AUXTRACE type {kind}")));
    if kind.is_none() && trace.bytes == 0 {
        return "none".into();
    }
    let timed = trace
        .timed
        .map(|timed| if timed { "with times" } else { "without times" }.into());
    commas([
        kind,
        Some(size(trace.bytes)),
        timed,
        Some(trace.options.join(" ")),
    ])
}

fn stream(stream: &Stream) -> String {
    let (cpu, tid) = (
        stream.cpu.map(|cpu| format!("CPU {cpu}")),
        stream.tid.map(|tid| format!("thread {tid}")),
    );
    format!(
        "{}: {}",
        stream.id,
        commas([cpu, tid, Some(size(stream.bytes))])
    )
}

fn lost(lost: &Dropped) -> String {
    let some = |number: u64, before: &str, thing: &str| {
        (number != 0).then(|| format!("{before}{}", count(number, thing)))
    };
    let text = commas([
        some(lost.full_buffers, "trace after ", "full buffer"),
        some(lost.partial_buffers, "trace inside ", "buffer"),
        some(lost.records, "", "record"),
        some(lost.samples, "", "sample"),
        lost.cut.then(|| "part of the file".into()),
    ]);
    if text.is_empty() {
        "nothing".into()
    } else {
        text
    }
}

fn binary(binary: &Binary) -> Vec<String> {
    let id = binary
        .build_id
        .as_ref()
        .map(|id| format!(" (build id {id})"))
        .unwrap_or_default();
    let guest = binary
        .guest
        .map(|pid| format!(" in guest {pid}"))
        .unwrap_or_default();
    let mut lines = vec![format!(
        "{:<8}{}{guest}{id}",
        if binary.found { "found" } else { "missing" },
        binary.name
    )];
    lines.extend(
        binary
            .path
            .iter()
            .filter(|path| path.as_os_str() != binary.name.as_str())
            .map(|path| format!("          at: {}", path.display())),
    );
    lines.extend(
        binary
            .debug_files
            .iter()
            .map(|path| format!("          debug file: {}", path.display())),
    );
    lines.extend(
        match binary.tried.is_empty() || binary.kind == BinaryKind::Anonymous {
            true => binary
                .problem
                .as_ref()
                .map(|problem| format!("          {problem}")),
            false => Some(format!("          looked in: {}", binary.tried.join(", "))),
        },
    );
    lines
}
