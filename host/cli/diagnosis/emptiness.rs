//! Why a recording gives nothing.

use super::words::{count, size};
use super::{RecordCounts, filters};
use ptframe_engine::{Decoding, Losses, Recording};

const INTEL_PT: u32 = 1;
const CORESIGHT: u32 = 3;

/// `None` if there is trace.
pub fn without_trace(recording: &Recording, census: &RecordCounts) -> Option<String> {
    if census.trace_bytes != 0 {
        return None;
    }
    let Some(data) = recording.perf_data() else {
        return Some("the trace is empty".into());
    };
    Some(
        if data.warnings().iter().any(|warning| warning.data_lost) && census.trace_type.is_some() {
            "the recording ends before its first trace data".into()
        } else if census.announced_bytes != 0 {
            format!(
                "the kernel wrote {} of trace (AUX records), but the recording holds none of it\n  \
             in snapshot mode, send perf SIGUSR2 or use --snapshot=e; `perf inject --itrace` also removes the trace",
                size(census.announced_bytes)
            )
        } else if census.trace_starts != 0 {
            let causes = likely_causes(census.trace_type, data.features().cpuid.as_deref());
            format!(
                "tracing started ({}) but wrote no AUX data\n  {causes}",
                count(census.trace_starts, "ITRACE_START record")
            )
        } else if census.trace_type.is_some() {
            "the recording is set up for trace, but tracing never started\n  \
         the program may not have run while it was recorded, or not on the CPUs that were"
                .into()
        } else {
            let samples = match census.samples {
                0 => "and no samples".into(),
                samples => format!("only {}", count(samples, "ordinary sample")),
            };
            format!(
                "the recording has no hardware trace, {samples}\n  record with `ptframe record`, or with perf's event intel_pt//, intel_bts// or cs_etm//"
            )
        },
    )
}

fn likely_causes(trace_type: Option<u32>, cpu_id: Option<&str>) -> String {
    const GENERAL: &str = "an address filter may have matched nothing, or no snapshot was taken";
    match (trace_type, cpu_id.and_then(ptframe_recorder::is_broadwell)) {
        (Some(INTEL_PT) | None, Some(true)) => {
            "the CPU is a Broadwell, which writes no trace while a KVM guest runs; stop the guests and record again"
                .into()
        }
        (Some(INTEL_PT), Some(false)) => {
            format!("{GENERAL}; the CPU is not a Broadwell, so KVM guests are not the cause")
        }
        (Some(INTEL_PT), None) => format!("{GENERAL}; a Broadwell CPU also writes no trace while a KVM guest runs"),
        (Some(CORESIGHT), _) => format!("{GENERAL}; the sink may be in use, or the firmware may not allow tracing"),
        _ => GENERAL.into(),
    }
}

/// For trace in which decoding could not start.
pub fn without_sync_point(decoding: &Decoding, losses: &Losses) -> Option<String> {
    let instance = decoding.instance()?;
    let is_filtered = losses.trace_bytes == 0 && !decoding.streams().is_empty();
    if is_filtered || decoding.seen().edges {
        return None;
    }
    let has_sync_point =
        (0..decoding.streams().len() as u32).any(|stream| instance.next_sync(stream, 0).is_some());
    (!has_sync_point).then(|| {
        "the trace has no sync point, so there is no place to start decoding it\n  \
         record with a larger buffer or snapshot; for a raw trace, check --plugin and its options"
            .into()
    })
}

/// For a command that has nothing to show, though nothing was lost.
pub fn without_samples(decoding: &Decoding, census: &RecordCounts) -> String {
    let filters = filters::described(decoding, census);
    let has_branches = decoding.seen().edges;
    match (filters, decoding.instance()) {
        (Some(filters), _) => format!("no sample of the kinds asked for passes {filters}"),
        (None, None) => "none of the recording's samples was printed\n  check --dsos, --symbols and --dlfilter".into(),
        (None, Some(_)) if has_branches => "the trace decodes, but has no sample of the kinds asked for\n  \
            --itrace=b prints every branch; check --dsos, --symbols and --dlfilter too"
            .into(),
        (None, Some(_)) => "the trace holds no executed instruction\n  \
            it may have been recorded with branch=0, or with an address filter that matched nothing; `ptframe dump` shows its packets"
            .into(),
    }
}
