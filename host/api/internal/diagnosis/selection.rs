//! Filters that let nothing through, or that cannot work on this recording.

use super::words::{first_few, seconds};
use crate::Selection;
use crate::internal::{Findings, Unmatched};

/// Returns the warning for a filter that by itself matches nothing, with what it could match.
pub fn matching_nothing(unmatched: &Unmatched, chosen: &Selection) -> String {
    let (option, present) = match unmatched {
        Unmatched::Times { first, last } => {
            return format!("--time matches nothing: {}", runs_from(*first, *last));
        }
        Unmatched::Levels(levels) if levels.is_empty() => {
            return "--el matches nothing: the trace has no exception levels".into();
        }
        Unmatched::BinariesAndSymbols => {
            return format!(
                "no decoded code passes {}\n  \
                 `ptframe report` lists the binaries and functions that ran",
                options_in_use(chosen)
            );
        }
        Unmatched::Cpus(cpus) => ("--cpu", format!("CPUs {}", first_few(cpus))),
        Unmatched::Pids(pids) => ("--pid", format!("processes {}", first_few(pids))),
        Unmatched::Tids(tids) => ("--tid", format!("threads {}", first_few(tids))),
        Unmatched::Comms(comms) => ("--comms", format!("threads named {}", first_few(comms))),
        Unmatched::Levels(levels) => ("--el", format!("levels {}", first_few(levels))),
    };
    format!("{option} matches nothing: the recording has {present}")
}

/// Returns a warning for each filter that has no effect. As in perf, trace without times passes
/// `--time`, and trace without CPUs passes `--cpu`.
pub fn without_effect(findings: &Findings) -> Vec<String> {
    let mut messages = Vec::new();
    if findings.ignores_times {
        messages.push(
            "the trace has no time, so --time does not narrow it\n  \
             record per CPU with timestamps, as `ptframe record` does"
                .into(),
        );
    }
    if findings.ignores_cpus {
        messages
            .push("the trace does not say on which CPU it ran, so --cpu does not narrow it".into());
    }
    messages
}

/// The filters in use, if there are any, and the times that `--time` can match.
pub fn described(findings: &Findings, chosen: &Selection) -> Option<String> {
    let options = options_in_use(chosen);
    match findings.span {
        _ if options.is_empty() => None,
        Some((first, last)) => Some(format!("{options}\n  {}", runs_from(first, last))),
        None => Some(options),
    }
}

fn options_in_use(chosen: &Selection) -> String {
    let lengths = [
        ("--time", chosen.times.len()),
        ("--cpu", chosen.cpus.len()),
        ("--pid", chosen.pids.len()),
        ("--tid", chosen.tids.len()),
        ("--comms", chosen.comms.len()),
        ("--el", chosen.levels.len()),
        ("--dsos", chosen.binaries.len()),
        ("--symbols", chosen.symbols.len()),
    ];
    let used = lengths.into_iter().filter(|&(_, length)| length != 0);
    used.map(|(option, _)| option)
        .collect::<Vec<_>>()
        .join(" and ")
}

fn runs_from(first: u64, last: u64) -> String {
    format!(
        "the recording runs from {} to {}",
        seconds(first),
        seconds(last)
    )
}
