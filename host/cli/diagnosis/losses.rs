//! The summary of what a decode has lost, the largest loss first.

use super::files;
use super::words::{MAX_LISTED, count, first_few, one_line, share, size};
use ptframe::internal::Findings;
use ptframe::{Cause, Loss, Losses};

/// One cause in the summary.
struct Entry {
    bytes: u64,
    /// A clause, and perhaps a second line of detail.
    what: String,
    hint: Option<String>,
}

/// Returns one warning for all the trace that was not decoded: its share, the causes and hints.
pub fn summary(findings: &Findings) -> Option<String> {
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
        listed.extend(entry(loss, losses));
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
fn entry(loss: &Loss, losses: &Losses) -> Option<Entry> {
    Some(Entry {
        bytes: loss.bytes,
        what: what_happened(loss)?,
        hint: hint(&loss.cause, losses),
    })
}

fn what_happened(loss: &Loss) -> Option<String> {
    let place = match loss.lowest_address {
        Some(address) => format!(", lowest at {address:#x}"),
        None => String::new(),
    };
    let how_often = |place: &str| match loss.count {
        0 => String::new(),
        times => format!(" ({}{place})", count(times, "time")),
    };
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
        Cause::DecoderError(code) => format!("the decoder met error {code}{}", how_often(&place)),
        Cause::PluginFailed(reasons) => format!("the plugin gave up: {}", first_few(reasons)),
        _ => return None,
    })
}

fn hint(cause: &Cause, losses: &Losses) -> Option<String> {
    let hint = match cause {
        Cause::MissingCode(missing) => files::hint(missing),
        Cause::Unmapped {
            kernel_is_missing: true,
            ..
        } => files::KERNEL_HINT,
        Cause::Unmapped { .. } => {
            "for code that the recording does not map, pass --image FILE@ADDRESS"
        }
        Cause::UnknownGuestProcess => {
            "record sideband in the guest and pass it as --guest-data, or pass --guest-code if the \
             code is in the hypervisor's process"
        }
        Cause::UnknownGuestKernel => files::GUEST_KERNEL_HINT,
        Cause::ForeignLevel => {
            "pass it with --image, or pass --host-level if the host's kernel runs at that level"
        }
        Cause::Overflow => {
            "against overflows, trace less: only user space, an address filter, or fewer timing \
             packets"
        }
        Cause::LostData => "against lost data, record with larger buffers, as in perf's -m ,64M",
        Cause::BadPacket => "`ptframe dump` shows the packets",
        Cause::DecoderError(_) => "`ptframe decode --itrace=e` prints each error",
        Cause::Mismatch | Cause::NotAnInstruction | Cause::EndlessLoop => {
            return Some(wrong_code_hint(losses));
        }
        _ => return None,
    };
    Some(hint.into())
}

fn wrong_code_hint(losses: &Losses) -> String {
    if losses.unverified_files.is_empty() {
        return "code may have changed while it ran; for a kernel, record with --kcore".into();
    }
    format!(
        "check that these are the traced files, as no build id was recorded for them: {}",
        first_few(&losses.unverified_files)
    )
}

/// The warning for something that the kernel dropped, other than a full buffer of trace.
pub fn while_recording(loss: &Loss) -> Option<String> {
    match loss.cause {
        Cause::DroppedRecords => Some(dropped_records(loss.count)),
        Cause::DroppedSamples => Some(dropped_samples(loss.count)),
        Cause::PartialBuffers => Some(partial_buffers(loss.count)),
        _ => None,
    }
}

/// Returns the warning for records that did not fit in their buffer.
pub fn dropped_records(records: u64) -> String {
    format!(
        "the kernel dropped {} while recording, so threads, mappings and samples may be missing or \
         wrong\n  record with a larger first size in perf's -m, as in -m 4M,64M",
        count(records, "record")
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
