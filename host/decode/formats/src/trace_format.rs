//! The kinds of trace that perf records, and what perf's decoder for each does its own way.

use crate::cpu::is_broadwell;

/// A kind of trace that perf records.
#[derive(Debug)]
pub struct TraceFormat {
    /// The type in perf's AUXTRACE_INFO record.
    pub auxtrace_type: u32,
    /// Empty for a type that is not known.
    pub name: &'static str,
    /// ptframe's own plugin for it.
    pub plugin: Option<&'static str>,
    /// The machines, as `uname -m` names them, whose code that plugin disassembles in recordings
    /// without trace.
    pub disassembles: &'static [&'static str],
    /// What is known to make it start and then write nothing.
    obstacle: Option<Obstacle>,
    /// Whether the AUX flags COLLISION and PARTIAL say that a buffer was full. Arm's TRBE driver
    /// uses them at a wrap, because TRUNCATED would stop the event (`coresight-trbe.c`).
    pub marks_wraps_as_collisions: bool,
    pub quirks: Quirks,
}

/// A reason for which hardware writes no trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Obstacle {
    /// A Broadwell CPU does not trace while a KVM guest runs.
    GuestOnBroadwell,
    /// The sink is in use, or the firmware does not allow tracing.
    SinkOrFirmware,
}

/// What perf's decoder for one kind of trace does unlike the others.
#[derive(Clone, Copy, Debug)]
pub struct Quirks {
    /// The sample for a start of trace shows the instruction that ended the trace before.
    pub trace_start_repeats_instruction: bool,
    /// Every entry of a synthesized branch stack is marked as predicted.
    pub last_branches_are_predicted: bool,
    /// A synthesized branch stack never reaches back past the start of a trace, and the end of each
    /// trace gives a sample with what is left (`cs_etm__flush`).
    pub last_branches_end_with_trace: bool,
    /// The code in error lines about lost data, if it is not the usual one.
    pub lost_data_code: Option<u32>,
    /// The text has no error lines.
    pub prints_no_errors: bool,
    /// Untimed trace comes after all records, and not where its thread exits.
    pub untimed_trace_comes_last: bool,
    /// The first sampling period of an untimed stream is one short, as perf counts an empty record.
    pub first_untimed_period_is_short: bool,
}

const NO_QUIRKS: Quirks = Quirks {
    trace_start_repeats_instruction: false,
    last_branches_are_predicted: false,
    last_branches_end_with_trace: false,
    lost_data_code: None,
    prints_no_errors: false,
    untimed_trace_comes_last: false,
    first_untimed_period_is_short: false,
};

const UNKNOWN: TraceFormat = TraceFormat {
    auxtrace_type: 0,
    name: "",
    plugin: None,
    disassembles: &[],
    obstacle: None,
    marks_wraps_as_collisions: false,
    quirks: NO_QUIRKS,
};

/// The plugin that decodes Arm snapshot folders.
pub const SNAPSHOT_PLUGIN: &str = "cs-etm";

/// The kinds of trace that perf 6.12 knows.
pub static FORMATS: [TraceFormat; 6] = [
    TraceFormat {
        auxtrace_type: 1,
        name: "Intel PT",
        plugin: Some("intel-pt"),
        disassembles: &["x86_64"],
        obstacle: Some(Obstacle::GuestOnBroadwell),
        marks_wraps_as_collisions: false,
        quirks: Quirks {
            trace_start_repeats_instruction: true,
            ..NO_QUIRKS
        },
    },
    TraceFormat {
        auxtrace_type: 2,
        name: "Intel BTS",
        plugin: Some("intel-bts"),
        quirks: Quirks {
            lost_data_code: Some(9),
            ..NO_QUIRKS
        },
        ..UNKNOWN
    },
    TraceFormat {
        auxtrace_type: 3,
        name: "Arm CoreSight ETM",
        plugin: Some(SNAPSHOT_PLUGIN),
        disassembles: &["aarch64", "arm64"],
        obstacle: Some(Obstacle::SinkOrFirmware),
        marks_wraps_as_collisions: true,
        quirks: Quirks {
            last_branches_are_predicted: true,
            last_branches_end_with_trace: true,
            ..NO_QUIRKS
        },
    },
    TraceFormat {
        auxtrace_type: 4,
        name: "Arm SPE",
        plugin: Some("arm-spe"),
        quirks: Quirks {
            prints_no_errors: true,
            untimed_trace_comes_last: true,
            first_untimed_period_is_short: true,
            ..NO_QUIRKS
        },
        ..UNKNOWN
    },
    TraceFormat {
        auxtrace_type: 5,
        name: "s390 CPUMSF",
        ..UNKNOWN
    },
    TraceFormat {
        auxtrace_type: 6,
        name: "HiSilicon PTT",
        ..UNKNOWN
    },
];

impl TraceFormat {
    /// The format with an AUXTRACE type. Any other, and raw trace, has no name and no quirks.
    pub fn of(auxtrace_type: Option<u32>) -> &'static TraceFormat {
        let mut formats = FORMATS.iter();
        formats
            .find(|format| Some(format.auxtrace_type) == auxtrace_type)
            .unwrap_or(&UNKNOWN)
    }

    /// The likely causes when tracing has started and written nothing. `cpuid` is perf's.
    pub fn why_nothing_was_written(&self, cpuid: Option<&str>) -> String {
        const ANY: &str = "an address filter may have matched nothing, or no snapshot was taken";
        const BROADWELL: &str = "the CPU is a Broadwell, which writes no trace while a KVM guest \
            runs; stop the guests and record again, and from Linux 6.12 on unload kvm_intel too";
        let is_broadwell = cpuid.and_then(is_broadwell);
        let more = match (self.obstacle, is_broadwell) {
            (Some(Obstacle::GuestOnBroadwell), Some(true)) => return BROADWELL.into(),
            (None, Some(true)) if self.name.is_empty() => return BROADWELL.into(),
            (None, _) => return ANY.into(),
            (Some(Obstacle::GuestOnBroadwell), Some(false)) => {
                "the CPU is not a Broadwell, so KVM guests are not the cause"
            }
            (Some(Obstacle::GuestOnBroadwell), None) => {
                "a Broadwell CPU also writes no trace while a KVM guest runs"
            }
            (Some(Obstacle::SinkOrFirmware), _) => {
                "the sink may be in use, or the firmware may not allow tracing"
            }
        };
        format!("{ANY}; {more}")
    }
}

/// An AUXTRACE type as messages give it, such as `Arm SPE (AUXTRACE type 4)`.
pub fn trace_type_name(auxtrace_type: u32) -> String {
    match TraceFormat::of(Some(auxtrace_type)).name {
        "" if auxtrace_type > 0xffff => format!("AUXTRACE type {auxtrace_type:#x}"),
        "" => format!("AUXTRACE type {auxtrace_type}"),
        name => format!("{name} (AUXTRACE type {auxtrace_type})"),
    }
}

/// The plugin that disassembles the code of a machine, for a recording without trace.
pub fn disassembler_for(arch: &str) -> Option<&'static str> {
    FORMATS
        .iter()
        .find(|format| format.disassembles.contains(&arch))?
        .plugin
}
