//! The text of `info`: a section for each topic, with its title in the margin.

use super::facts::Facts;
use ptframe::internal::diagnosis::words::{count, seconds, size};
use ptframe::{Binary, BinaryKind, Description, Dropped, InputKind, Stream, TraceData};
use ptframe_text::escape;

/// A longer list of the paths that were tried has a line for each.
const MAX_PATHS_ON_A_LINE: usize = 3;

/// Returns the whole text.
pub fn of(facts: &Facts) -> Vec<u8> {
    let description = &facts.description;
    let mut sections = vec![
        ("recording", vec![recording(facts)]),
        ("machine", machine(description)),
        ("recorder", recorder(description)),
        ("events", events(description)),
        ("trace", vec![trace(&description.trace)]),
        ("streams", description.streams.iter().map(stream).collect()),
        ("time", vec![time(description)]),
        ("lost", vec![lost(&description.lost)]),
        ("binaries", binaries(&description.binaries)),
    ];
    for warning in &facts.warnings {
        sections.push(("warning", warning.lines().map(String::from).collect()));
    }
    let mut out = Vec::new();
    for (title, lines) in sections {
        let mut margin = title;
        for line in lines.iter().filter(|line| !line.is_empty()) {
            out.extend(format!("{margin:<10}").bytes());
            escape(&mut out, line.as_bytes());
            out.push(b'\n');
            margin = "";
        }
    }
    out
}

/// Joins the parts that are known and not empty.
fn commas(parts: impl IntoIterator<Item = Option<String>>) -> String {
    let mut parts: Vec<String> = parts.into_iter().flatten().collect();
    parts.retain(|part| !part.is_empty());
    parts.join(", ")
}

fn recording(facts: &Facts) -> String {
    let description = &facts.description;
    let kind = match description.kind {
        InputKind::Perf => "perf.data",
        InputKind::Raw => "raw trace",
        InputKind::Snapshot => "Arm snapshot",
        _ => "recording",
    };
    let mut parts = vec![kind.to_owned()];
    if description.archive {
        parts.push("in an archive".into());
    }
    parts.extend(description.file_bytes.map(size));
    if description.kind == InputKind::Perf {
        parts.push(count(description.records as u64, "record"));
        parts.push(count(description.samples, "sample"));
        parts.push(count(description.threads as u64, "thread"));
    }
    format!("{}: {}", facts.path, parts.join(", "))
}

fn machine(description: &Description) -> Vec<String> {
    let machine = &description.machine;
    let system = commas([
        machine.hostname.clone(),
        machine.arch.clone(),
        machine.os_release.clone(),
    ]);
    let hardware = commas([
        machine.cpus.map(|cpus| count(cpus.into(), "CPU")),
        machine.cpu.clone(),
        machine.cpuid.as_ref().map(|id| format!("id {id}")),
    ]);
    vec![system, hardware]
}

fn recorder(description: &Description) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(version) = &description.machine.perf_version
        && !version.is_empty()
    {
        lines.push(format!("version {version}"));
    }
    lines.push(description.machine.command.join(" "));
    lines
}

fn events(description: &Description) -> Vec<String> {
    let mut lines = Vec::new();
    for event in &description.events {
        let settings = event.settings.join(", ");
        lines.push(format!(
            "{} (config {:#x}): {settings}",
            event.name, event.config
        ));
    }
    lines
}

fn trace(trace: &TraceData) -> String {
    let kind = match (&trace.plugin, trace.auxtrace_type) {
        (Some(plugin), _) => Some(plugin.clone()),
        (None, Some(number)) => Some(format!("AUXTRACE type {number}")),
        (None, None) if trace.bytes == 0 => return "none".into(),
        (None, None) => None,
    };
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
    let cpu = stream.cpu.map(|cpu| format!("CPU {cpu}"));
    let thread = stream.tid.map(|tid| format!("thread {tid}"));
    let details = commas([cpu, thread, Some(size(stream.bytes))]);
    format!("{}: {details}", stream.id)
}

fn time(description: &Description) -> String {
    let Some(span) = &description.time else {
        return "not recorded".into();
    };
    format!(
        "{} to {} ({} seconds)",
        seconds(span.first_ns),
        seconds(span.last_ns),
        seconds(span.last_ns.saturating_sub(span.first_ns))
    )
}

fn lost(lost: &Dropped) -> String {
    let mut parts = Vec::new();
    if lost.full_buffers != 0 {
        let buffers = count(lost.full_buffers, "full buffer");
        parts.push(format!("trace after {buffers}"));
    }
    if lost.partial_buffers != 0 {
        let buffers = count(lost.partial_buffers, "buffer");
        parts.push(format!("trace inside {buffers}"));
    }
    if lost.records != 0 {
        parts.push(count(lost.records, "record"));
    }
    if lost.samples != 0 {
        parts.push(count(lost.samples, "sample"));
    }
    if lost.cut {
        parts.push("part of the file".into());
    }
    if parts.is_empty() {
        return "nothing".into();
    }
    parts.join(", ")
}

fn binaries(binaries: &[Binary]) -> Vec<String> {
    let found = binaries.iter().filter(|binary| binary.found).count();
    let mut lines = vec![format!("{found} of {} found", binaries.len())];
    for binary in binaries {
        lines.push(binary_heading(binary));
        for detail in binary_details(binary) {
            lines.push(format!("          {detail}"));
        }
    }
    lines
}

fn binary_heading(binary: &Binary) -> String {
    let state = if binary.found { "found" } else { "missing" };
    let mut line = format!("{state:<8}{}", binary.name);
    if let Some(pid) = binary.guest {
        line += &format!(" in guest {pid}");
    }
    if let Some(id) = &binary.build_id {
        line += &format!(" (build id {id})");
    }
    line
}

/// Where a binary was found, or why it was not.
fn binary_details(binary: &Binary) -> Vec<String> {
    let mut details = Vec::new();
    if let Some(path) = &binary.path
        && path.as_os_str() != binary.name.as_str()
    {
        details.push(format!("at: {}", path.display()));
    }
    for path in &binary.debug_files {
        details.push(format!("debug file: {}", path.display()));
    }
    if binary.tried.is_empty() || binary.kind == BinaryKind::Anonymous {
        details.extend(binary.problem.clone());
    } else if binary.tried.len() <= MAX_PATHS_ON_A_LINE {
        details.push(format!("looked in: {}", binary.tried.join(", ")));
    } else {
        details.push("looked in:".into());
        details.extend(binary.tried.iter().map(|path| format!("  {path}")));
    }
    details
}
