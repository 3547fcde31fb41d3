//! Says why a recording gave no profile.

use crate::collector::gets_profile;
use ptframe_engine::{Cause, Decoding};
use ptframe_perf_data::sample_type;
use ptframe_session::BinaryKind;
use std::cmp::Reverse;

const MAX_BINARIES: usize = 20;

/// To be called after [`collect`](crate::collect). The lines after the first are indented.
pub fn why_empty(decoding: &Decoding) -> String {
    let losses = decoding.losses();
    let attrs = decoding
        .recording()
        .perf_data()
        .map_or(&[][..], |data| data.attrs());
    if losses.trace_bytes == 0 {
        return if attrs
            .iter()
            .any(|attr| attr.samples(sample_type::BRANCH_STACK))
        {
            "no branch stack within the filters lies in a known binary"
        } else if decoding.streams().is_empty() {
            "the recording has neither trace nor branch stacks"
        } else {
            "no trace lies within the filters"
        }
        .into();
    }
    let share =
        |bytes: u64| 100.0 * bytes.min(losses.trace_bytes) as f64 / losses.trace_bytes as f64;
    let mut text = format!(
        "{:.0}% of {} bytes of trace were decoded",
        100.0 - share(losses.lost_bytes()),
        losses.trace_bytes
    );
    let mut binaries: Vec<_> = decoding
        .session()
        .images()
        .filter(|binary| binary.kind != BinaryKind::Data)
        .collect();
    let loss_in = |id| losses.causes.get(&Cause::MissingImage(id));
    binaries.retain(|binary| {
        loss_in(binary.id).is_some() || matches!(binary.kind, BinaryKind::File | BinaryKind::Raw)
    });
    binaries.sort_by_key(|binary| Reverse(loss_in(binary.id).map(|loss| loss.bytes)));
    for binary in binaries.iter().take(MAX_BINARIES) {
        text += &match (loss_in(binary.id), binary.bytes()) {
            (Some(loss), Err(missing)) => {
                format!(
                    "\n  {}: 0% decoded, {:.0}% of the trace lost: {missing}",
                    binary.name(),
                    share(loss.bytes)
                )
            }
            _ => format!(
                "\n  {}: 0% of the decoded trace within the filters is in it",
                binary.name()
            ),
        };
    }
    if binaries.len() > MAX_BINARIES {
        text += &format!("\n  and {} more binaries", binaries.len() - MAX_BINARIES);
    }
    if decoding
        .session()
        .images()
        .any(|binary| binary.kind != BinaryKind::Data && !gets_profile(binary))
    {
        text += "\n  code without a file, such as a JIT's, gets no profile";
    }
    text
}
