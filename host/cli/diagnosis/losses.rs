//! The summary of what a decoding lost, largest loss first.

use super::files;
use super::words::{self, MOST_LISTED, count, one_line, share, size};
use ptframe_engine::{Cause, Decoding, Loss, Losses};
use ptframe_sdk::error;
use ptframe_session::{Binary, BinaryKind, MissingCode, Session};
use std::cmp::Reverse;

struct Entry {
    loss: Loss,
    /// A clause, and perhaps a second line of detail.
    what: String,
    hint: Option<String>,
    is_file: bool,
}

/// Takes out of `notes` those that the summary makes needless.
pub fn summary(decoding: &Decoding, losses: &Losses, notes: &mut Vec<String>) -> Option<String> {
    let session = decoding.session();
    let causes = losses
        .causes
        .iter()
        .filter(|(_, loss)| loss.bytes != 0 || loss.errors != 0);
    let mut entries: Vec<_> = causes
        .map(|(cause, &loss)| entry(session, losses, cause, loss, notes))
        .collect();
    entries.sort_by_key(|entry| Reverse((entry.loss.bytes, entry.loss.errors)));
    // Without any code, the packets that a decoder could still read have given nothing.
    let lacks_all_code = losses
        .causes
        .keys()
        .any(|cause| matches!(cause, Cause::MissingImage(_) | Cause::NoCode(_)))
        && !decoding.seen().instructions;
    let lost = losses.lost_bytes();
    let whole = if lacks_all_code {
        lost
    } else {
        losses.trace_bytes
    };
    let heading = match lost {
        0 if lacks_all_code => "100% of the trace was not decoded".to_owned(),
        0 => "part of the trace is missing".to_owned(),
        _ => format!("{} of the trace was not decoded", share(lost, whole)),
    };
    // Only files can be many, and they must not crowd out the other causes.
    let mut files = 0;
    let (listed, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| {
        files += usize::from(entry.is_file);
        !entry.is_file || files <= MOST_LISTED
    });
    let mut text = match &listed[..] {
        [] => return None,
        [only] => format!("{heading}: {}", only.what),
        _ if lost == 0 || lacks_all_code => heading,
        _ => format!("{heading} ({} of {})", size(lost), size(whole)),
    };
    for entry in listed.iter().filter(|_| listed.len() > 1) {
        let cost = if entry.loss.bytes == 0 {
            String::new()
        } else {
            share(entry.loss.bytes, whole)
        };
        text += &format!("\n  {cost:>4} {}", entry.what.replace('\n', "\n       "));
    }
    if !others.is_empty() {
        let bytes = others
            .iter()
            .fold(0u64, |sum, entry| sum.saturating_add(entry.loss.bytes));
        let files = count(others.len() as u64, "more file");
        text += &format!(
            "\n  {:>4} in {files}, which `ptframe info` lists",
            share(bytes, whole)
        );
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

fn entry(
    session: &Session,
    losses: &Losses,
    cause: &Cause,
    loss: Loss,
    notes: &mut Vec<String>,
) -> Entry {
    // The session's advice has the form `what happened; what to do`.
    let mut take_advice = |missing: MissingCode| {
        let advice = missing.advice()?;
        notes.retain(|note| note != advice);
        advice.split_once("; ")
    };
    let place = if loss.address == 0 {
        String::new()
    } else {
        format!(", lowest at {:#x}", loss.address)
    };
    let (what, hint) = match cause {
        Cause::MissingImage(id) => match session
            .image(*id)
            .and_then(|binary| Some((binary, binary.bytes().err()?)))
        {
            Some((binary, why)) => {
                let advice = take_advice(MissingCode::Image { binary, why });
                let told = one_line(&why.to_string());
                notes.retain(|note| !note.ends_with(&told) || why.tried.is_empty());
                let what = match advice {
                    Some((what, _)) if binary.kind == BinaryKind::Anonymous => {
                        format!("{}: {what}", one_line(binary.name()))
                    }
                    _ => files::missing_file(binary, why),
                };
                (
                    what,
                    Some(advice.map_or(files::hint(binary), |advice| advice.1).into()),
                )
            }
            None => ("a binary is missing".into(), None),
        },
        Cause::NoCode(clause) => {
            let advised = [
                MissingCode::NoGuestImage,
                MissingCode::NoGuestProcess,
                MissingCode::ForeignLevel,
            ];
            match advised
                .into_iter()
                .find(|missing| missing.to_string() == *clause)
                .and_then(take_advice)
            {
                Some((what, hint)) => (what.into(), Some(hint.into())),
                None if *clause == MissingCode::Unmapped.to_string() => {
                    // Without its files, the kernel's trampolines and modules have no known place either.
                    let is_absent_kernel = |binary: &&Binary| {
                        binary.kind == BinaryKind::Kernel
                            && !binary.machine.is_guest()
                            && binary.bytes().is_err()
                    };
                    let kernel = (loss.address >> 63 != 0)
                        .then(|| session.images().find(is_absent_kernel))
                        .flatten();
                    (
                        format!("the trace runs where no code is mapped{place}"),
                        Some(kernel.map_or(UNMAPPED, files::hint).into()),
                    )
                }
                None => (
                    format!("there is no code{place}: {}", one_line(clause)),
                    None,
                ),
            }
        }
        Cause::Error(kind) => of_error(session, *kind, loss, &place),
        Cause::Plugin => (
            format!("the plugin gave up: {}", words::some(&losses.failures)),
            None,
        ),
    };
    Entry {
        loss,
        what,
        hint,
        is_file: matches!(cause, Cause::MissingImage(_)),
    }
}

const UNMAPPED: &str = "for code that the recording does not map, pass --image FILE@ADDRESS";

fn of_error(session: &Session, kind: u64, loss: Loss, place: &str) -> (String, Option<String>) {
    let times = if loss.errors == 0 {
        String::new()
    } else {
        format!(" ({})", count(loss.errors, "time"))
    };
    let times_and_place = if loss.errors == 0 {
        times.clone()
    } else {
        format!(" ({}{place})", count(loss.errors, "time"))
    };
    let (what, hint) = match kind {
        error::LOST_DATA | error::BAD_PACKET if loss.errors == 0 => {
            return (
                "it comes before the first sync point of a buffer, or is cut off at its end".into(),
                None,
            );
        }
        error::OVERFLOW => (
            format!("the CPU's trace buffer overflowed{times}"),
            "against overflows, trace less: only user space, an address filter, or fewer timing packets",
        ),
        error::LOST_DATA => (
            format!("trace data was lost while recording{times}"),
            "against lost data, record with larger buffers, as in perf's -m ,64M",
        ),
        error::MISMATCH => {
            return (
                format!("the trace does not match the code{times_and_place}"),
                Some(wrong_code(session)),
            );
        }
        error::NO_CODE => {
            return (
                format!("the code is not an instruction{times_and_place}"),
                Some(wrong_code(session)),
            );
        }
        error::ENDLESS_LOOP => {
            return (
                format!("the code loops without end{times_and_place}"),
                Some(wrong_code(session)),
            );
        }
        error::BAD_PACKET | error::BROKEN_PAYLOAD => (
            format!("the trace has damaged or unknown packets{times}"),
            "`ptframe dump` shows the packets",
        ),
        _ => (
            format!("the decoder met error {kind}{times_and_place}"),
            "`ptframe decode --itrace=e` prints each error",
        ),
    };
    (what, Some(hint.into()))
}

/// Without a build id in the recording, nothing shows that a file is not the traced one.
fn wrong_code(session: &Session) -> String {
    let is_unchecked = |binary: &&Binary| {
        matches!(binary.kind, BinaryKind::File | BinaryKind::Raw)
            && binary.image().expected_build_id().is_none()
            && binary.bytes().is_ok()
    };
    let unchecked = words::some(
        session
            .images()
            .filter(is_unchecked)
            .map(|binary| binary.name()),
    );
    match unchecked.is_empty() {
        true => "code may have changed while it ran; for a kernel, record with --kcore".into(),
        false => format!(
            "check that these are the traced files, as no build id was recorded for them: {unchecked}"
        ),
    }
}
