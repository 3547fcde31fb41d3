//! Trace without thread IDs, as Linux writes it for a thread in a PID namespace.

use ptframe_fixtures::packets::{EL0, etm4};
use ptframe_sdk::AuxRecord;

use crate::support::*;

/// Adds a buffer of one branch without IDs, between a start in one thread and a stop in another.
fn with_run(recording: Recording, starts: i32, stops: i32) -> Recording {
    let mut recording = recording
        .record(AuxRecord::ITRACE_START, 0, [5, starts as u64, 0])
        .aux(0, UNFORMATTED, &start(TOP).atoms("N"));
    recording.records.last_mut().unwrap().tid = stops;
    recording
}

/// Returns the thread in which each trace begins.
fn threads(recording: &Recording) -> Vec<i32> {
    let branches = recording.branches_with(|context, _| context.tid);
    let begins = branches
        .iter()
        .filter(|(line, _)| line.starts_with("begin"));
    begins.map(|&(_, tid)| tid).collect()
}

fn has_note(recording: &Recording, words: &str) -> bool {
    recording.lines().iter().any(|line| line.contains(words))
}

#[test]
fn trace_without_ids_belongs_to_the_thread_that_started_it() {
    let recording = with_run(with_run(perf(&[cpu(0, CONTEXT_IDS)]), 5, 5), 6, 6);
    assert_eq!(threads(&recording), [5, 6]);
    assert!(has_note(&recording, "the thread that tracing started in"));
}

#[test]
fn trace_without_ids_does_not_inherit_the_thread_of_earlier_trace() {
    let with_id = etm4().sync().address_in(TOP, EL0.id(9)).atoms("N");
    let recording = perf(&[cpu(0, CONTEXT_IDS)]).aux(0, UNFORMATTED, &with_id);
    assert!(!has_note(&recording, "no thread ids"));
    let recording = with_run(recording, 5, 6);
    assert_eq!(threads(&recording), [9, -1]);
    assert!(has_note(&recording, "may be wrong"));
}

#[test]
fn system_wide_trace_without_ids_needs_switch_records_and_times() {
    const CONTEXT_SWITCH: u64 = 1 << 26;
    let mut recording = with_run(perf(&[cpu(0, CONTEXT_IDS)]), 5, 5);
    recording.is_system_wide = true;
    recording.attr.flags |= CONTEXT_SWITCH;
    assert_eq!(threads(&recording), [-1]);
    assert!(has_note(&recording, "may be wrong"));
    assert!(!has_note(&recording.timed(), "no thread ids"));
}
