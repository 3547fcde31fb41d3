//! Says why a recording gave no profile.

use crate::addresses::gets_profile;
use ptframe_engine::{Cause, Decoding};
use ptframe_perf_data::{Attr, sample_type};
use ptframe_session::{Binary, BinaryKind};
use std::cmp::Reverse;

/// The most binaries that the explanation lists.
const MAX_BINARIES: usize = 20;

/// Explains why [`collect`](crate::collect), which must have run, has found nothing. The lines
/// after the first are indented.
pub fn why_empty(decoding: &Decoding) -> String {
    let losses = decoding.losses();
    let trace_bytes = losses.trace_bytes;
    if trace_bytes == 0 {
        return why_no_trace(decoding).into();
    }
    let percent = |bytes: u64| 100.0 * bytes.min(trace_bytes) as f64 / trace_bytes as f64;
    let decoded = 100.0 - percent(losses.lost_bytes());
    let mut text = format!("{decoded:.0}% of {trace_bytes} bytes of trace were decoded");

    let all_code = || {
        let binaries = decoding.session().images();
        binaries.filter(|binary| binary.kind != BinaryKind::Data)
    };
    let bytes_lost_in = |binary: &Binary| {
        let loss = losses.causes.get(&Cause::MissingImage(binary.id))?;
        Some(loss.bytes)
    };
    let mut binaries: Vec<_> = all_code().collect();
    binaries.retain(|binary| {
        bytes_lost_in(binary).is_some() || matches!(binary.kind, BinaryKind::File | BinaryKind::Raw)
    });
    binaries.sort_by_key(|binary| Reverse(bytes_lost_in(binary)));
    for binary in binaries.iter().take(MAX_BINARIES) {
        text += &format!("\n  {}: ", binary.name());
        if let Err(missing) = binary.bytes()
            && let Some(bytes) = bytes_lost_in(binary)
        {
            let lost = percent(bytes);
            text += &format!("0% decoded, {lost:.0}% of the trace lost: {missing}");
        } else {
            text += "0% of the decoded trace within the filters is in it";
        }
    }
    if binaries.len() > MAX_BINARIES {
        text += &format!("\n  and {} more binaries", binaries.len() - MAX_BINARIES);
    }
    if !all_code().all(gets_profile) {
        text += "\n  code without a file, such as a JIT's, gets no profile";
    }
    text
}

fn why_no_trace(decoding: &Decoding) -> &'static str {
    let has_branch_stacks = |attr: &Attr| attr.samples(sample_type::BRANCH_STACK);
    let data = decoding.recording().perf_data();
    if data.is_some_and(|data| data.attrs().iter().any(has_branch_stacks)) {
        "no branch stack within the filters lies in a known binary"
    } else if decoding.streams().is_empty() {
        "the recording has neither trace nor branch stacks"
    } else {
        "no trace lies within the filters"
    }
}
