//! The summary of what a decode has lost, the largest loss first.

use super::words::{MAX_LISTED, count, first_few, one_line, share, size};
use super::{advice, files};
use crate::internal::{Findings, Setup};
use crate::{Cause, Loss, Losses};

/// One cause in the summary.
struct Entry {
    bytes: u64,
    /// A clause, and perhaps a second line of detail.
    what: String,
    hint: Option<String>,
}

/// Returns one warning for all the trace that was not decoded: its share, the causes and hints.
pub fn summary(findings: &Findings, setup: &Setup) -> Option<String> {
    let losses = &findings.losses;
    // Only files can be many, and they must not crowd out the other causes.
    let mut listed = Vec::new();
    let mut listed_files = 0;
    let mut other_files = Vec::new();
    for loss in losses {
        if matches!(loss.cause, Cause::MissingCode(_)) {
            if listed_files == MAX_LISTED {
                other_files.push(loss.bytes);
                continue;
            }
            listed_files += 1;
        }
        listed.extend(entry(loss, findings, setup));
    }

    // Without any code, the packets that a decoder could still read have given nothing.
    let lacks_all_code = !findings.has_instructions && losses.iter().any(is_lack_of_code);
    let lost = losses.undecoded_bytes;
    let whole = if lacks_all_code {
        lost
    } else {
        losses.trace_bytes
    };
    let mut text = match lost {
        0 if lacks_all_code => "100% of the trace was not decoded".to_owned(),
        0 => "part of the trace is missing".to_owned(),
        _ => format!("{} of the trace was not decoded", share(lost, whole)),
    };
    match &listed[..] {
        [] => return None,
        [only] => text += &format!(": {}", only.what),
        several => {
            if lost != 0 && !lacks_all_code {
                text += &format!(" ({} of {})", size(lost), size(whole));
            }
            for entry in several {
                let cost = if entry.bytes == 0 {
                    String::new()
                } else {
                    share(entry.bytes, whole)
                };
                text += &format!("\n  {cost:>4} {}", entry.what.replace('\n', "\n       "));
            }
        }
    }
    if !other_files.is_empty() {
        let files = count(other_files.len() as u64, "more file");
        let cost = share(other_files.into_iter().fold(0, u64::saturating_add), whole);
        text += &format!("\n  {cost:>4} in {files}, which `ptframe info` lists");
    }
    let mut told = Vec::new();
    for hint in listed.iter().filter_map(|entry| entry.hint.as_ref()) {
        if !told.contains(&hint) {
            text += &format!("\n  {hint}");
            told.push(hint);
        }
    }
    Some(text)
}

fn is_lack_of_code(loss: &Loss) -> bool {
    matches!(
        loss.cause,
        Cause::MissingCode(_)
            | Cause::PastEndOfFile(_)
            | Cause::Unmapped { .. }
            | Cause::LevelConflict
            | Cause::UnknownGuestProcess
            | Cause::UnknownGuestKernel
            | Cause::ForeignLevel
    )
}

/// Returns `None` for a loss that happened before the decoder saw the trace.
fn entry(loss: &Loss, findings: &Findings, setup: &Setup) -> Option<Entry> {
    Some(Entry {
        bytes: loss.bytes,
        what: what_happened(loss, findings, setup)?,
        hint: hint(&loss.cause, findings, setup),
    })
}

fn what_happened(loss: &Loss, findings: &Findings, setup: &Setup) -> Option<String> {
    let place = match loss.lowest_address {
        Some(address) => format!(", lowest at {address:#x}"),
        None => String::new(),
    };
    let how_often = |place: &str| match loss.count {
        0 => String::new(),
        times => format!(" ({}{place})", count(times, "time")),
    };
    let plugin = one_line(setup.plugin.as_deref().unwrap_or_default());
    Some(match &loss.cause {
        Cause::MissingCode(missing) => files::missing_file(missing),
        Cause::PastEndOfFile(name) => format!(
            "there is no code{place}: {} ends before that address",
            one_line(name)
        ),
        Cause::Unmapped { .. } => format!("the trace runs where no code is mapped{place}"),
        Cause::LevelConflict => {
            format!("there is no code{place}: the address does not fit the exception level")
        }
        Cause::UnknownGuestProcess => {
            "the trace enters a guest's user space, whose processes are not known".into()
        }
        Cause::UnknownGuestKernel => "the trace enters a guest whose kernel code is missing".into(),
        Cause::ForeignLevel => {
            "the trace enters a hypervisor, firmware or the secure world, whose code \
            is not in the host's kernel"
                .into()
        }
        Cause::OutOfSync => {
            "it comes before the first sync point of a buffer, or is cut off at its end".into()
        }
        Cause::Overflow => format!("the CPU's trace buffer overflowed{}", how_often("")),
        Cause::LostData => format!("trace data was lost while recording{}", how_often("")),
        Cause::BadPacket => format!("the trace has damaged or unknown packets{}", how_often("")),
        Cause::Mismatch => format!("the trace does not match the code{}", how_often(&place)),
        Cause::NotAnInstruction => format!("the code is not an instruction{}", how_often(&place)),
        Cause::EndlessLoop => format!("the code loops without end{}", how_often(&place)),
        Cause::DecoderError(code) => {
            let what = match findings.error_messages.get(code) {
                Some(message) => format!("the plugin {plugin} reports: {}", one_line(message)),
                None => format!("the plugin {plugin} met an error that it only numbers as {code}"),
            };
            what + &how_often(&place)
        }
        Cause::PluginFailed(reasons) => {
            format!("the plugin {plugin} gave up: {}", first_few(reasons))
        }
        _ => return None,
    })
}

fn hint(cause: &Cause, findings: &Findings, setup: &Setup) -> Option<String> {
    Some(match cause {
        Cause::MissingCode(missing) => files::hint(missing, setup),
        Cause::Unmapped {
            kernel_is_missing: true,
            ..
        } => advice::kernel(setup),
        Cause::Unmapped { .. } => advice::unmapped_code(setup),
        Cause::UnknownGuestProcess => advice::guest_processes(setup),
        Cause::UnknownGuestKernel => advice::guest_kernel(setup),
        Cause::ForeignLevel => advice::foreign_level(setup),
        Cause::Overflow => advice::overflows(setup),
        Cause::LostData => format!(
            "against lost data, record with larger buffers, as in perf's -m {}",
            advice::larger_trace_buffer(setup)
        ),
        Cause::BadPacket => "`ptframe dump` shows the packets".into(),
        Cause::Mismatch | Cause::NotAnInstruction | Cause::EndlessLoop => {
            wrong_code_hint(&findings.losses, setup)
        }
        _ => return None,
    })
}

fn wrong_code_hint(losses: &Losses, setup: &Setup) -> String {
    if losses.unverified_files.is_empty() {
        return advice::changed_code(setup);
    }
    format!(
        "check that these are the traced files, as no build id was recorded for them: {}",
        first_few(&losses.unverified_files)
    )
}

/// The warning for something that the kernel dropped, other than a full buffer of trace.
pub fn while_recording(loss: &Loss, setup: &Setup) -> Option<String> {
    match loss.cause {
        Cause::DroppedRecords => Some(dropped_records(loss.count, setup)),
        Cause::DroppedSamples => Some(dropped_samples(loss.count)),
        Cause::PartialBuffers => Some(partial_buffers(loss.count)),
        _ => None,
    }
}

/// Returns the warning for records that did not fit in their buffer.
pub fn dropped_records(records: u64, setup: &Setup) -> String {
    format!(
        "the kernel dropped {} while recording, so threads, mappings and samples may be missing or \
         wrong\n  record with a larger first size in perf's -m, as in -m {}",
        count(records, "record"),
        advice::larger_record_buffer(setup)
    )
}

/// Returns the warning for samples that the kernel dropped.
pub fn dropped_samples(samples: u64) -> String {
    format!(
        "the kernel dropped {} while recording\n  sample less often, or give perf a larger -m",
        count(samples, "sample")
    )
}

/// Returns the warning for buffers with the kernel's flag PERF_AUX_FLAG_PARTIAL.
pub fn partial_buffers(buffers: u64) -> String {
    format!(
        "the kernel says that the trace has holes, in {}\n  \
         some Intel CPUs stop tracing while a KVM guest runs; stop the guests and record again",
        count(buffers, "buffer")
    )
}
