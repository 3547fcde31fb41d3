//! Why a recording gives nothing.

use super::selection;
use super::words::{count, size};
use crate::internal::Findings;
use crate::{NoTrace, Selection};

/// The warning for trace in which decoding cannot start.
pub const NO_SYNC_POINT: &str = "the trace has no sync point, so there is no place to start \
    decoding it\n  \
    record with a larger buffer or snapshot; for a raw trace, check --plugin and its options";

/// Returns the warning for a recording that holds no trace.
pub fn no_trace(why: &NoTrace) -> String {
    match why {
        NoTrace::CutShort => "the recording ends before its first trace data".into(),
        NoTrace::NotSaved { bytes, .. } => format!(
            "the kernel wrote {} of trace (AUX records), but the recording holds none of it\n  \
             in snapshot mode, send perf SIGUSR2 or use --snapshot=e; `perf inject --itrace` also \
             removes the trace",
            size(*bytes)
        ),
        NoTrace::NothingWritten {
            starts,
            likely_causes,
            ..
        } => format!(
            "tracing started ({}) but wrote no AUX data\n  {likely_causes}",
            count(*starts, "ITRACE_START record")
        ),
        NoTrace::NeverStarted => "the recording is set up for trace, but tracing never started\n  \
            the program may not have run while it was recorded, or not on the CPUs that were"
            .into(),
        NoTrace::NotAskedFor { samples, .. } => {
            let samples = match samples {
                0 => "and no samples".into(),
                _ => format!("only {}", count(*samples, "ordinary sample")),
            };
            format!(
                "the recording has no hardware trace, {samples}\n  \
                 record with `ptframe record`, or with perf's event intel_pt//, intel_bts//, \
                 cs_etm// or arm_spe//"
            )
        }
        _ => "the trace is empty".into(),
    }
}

/// Returns the warning for a command that has nothing to show, though nothing was lost.
pub fn no_samples(findings: &Findings, chosen: &Selection, prints_branches: bool) -> String {
    if let Some(filters) = selection::described(findings, chosen) {
        return format!("no sample of the kinds asked for passes {filters}");
    }
    if findings.has_plugin_samples && !findings.has_edges {
        let mut text = "the trace decodes, but has no sample of the kinds asked for".to_string();
        for kinds in findings.sample_kinds.chunk_by(|one, next| one.1 == next.1) {
            let names: Vec<_> = kinds.iter().map(|(name, _)| name.as_str()).collect();
            text += &format!("\n  --itrace={} prints {}", kinds[0].1, names.join(" and "));
        }
        return text;
    }
    let message = if !findings.has_plugin {
        "none of the recording's samples was printed\n  check --graph-function and --dlfilter"
    } else if findings.has_edges && prints_branches {
        "the trace decodes, but has no sample of the kinds asked for\n  \
         check --graph-function and --dlfilter"
    } else if findings.has_edges {
        "the trace decodes, but has no sample of the kinds asked for\n  \
         --itrace=b prints every branch; check --graph-function and --dlfilter too"
    } else {
        "the trace holds no executed instruction\n  \
         it may have been recorded with branch=0, or with an address filter that matched nothing; \
         `ptframe dump` shows its packets"
    };
    message.into()
}
