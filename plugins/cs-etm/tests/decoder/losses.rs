//! What is lost trace and what is not, where it is marked, and how large it is.

use ptframe_fixtures::packets::{etm4, frames, interleaved_frames};
use ptframe_sdk::{AuxRecord, error, event};
use ptframe_testkit::Report;
use ptframe_testkit::recording::aux_flags::{COLLISION, PARTIAL, TRUNCATED};

use crate::support::*;

const BEGIN: &str = "begin 0 => 1000";
const END: &str = "end jcc 1008 => 0";

#[test]
fn a_loss_after_a_trbe_buffer_is_marked_between_it_and_the_next() {
    let trace = start(TOP).atoms("E");
    for flag in [COLLISION, PARTIAL, TRUNCATED] {
        let recording = perf(&[cpu(0, 0)])
            .aux(0, UNFORMATTED | flag, &trace)
            .aux(0, UNFORMATTED, &trace)
            .aux(0, UNFORMATTED, &trace);
        assert_eq!(
            recording.lines(),
            [BEGIN, END, "restart", BEGIN, END, BEGIN]
        );
    }
}

#[test]
fn a_truncated_record_without_data_marks_a_loss() {
    let trace = start(TOP).atoms("E");
    let recording = perf(&[cpu(0, 0)])
        .aux(0, UNFORMATTED, &trace)
        .record(AuxRecord::AUX, 0, [trace.len() as u64, 0, TRUNCATED])
        .aux(0, UNFORMATTED, &trace);
    assert_eq!(recording.lines(), [BEGIN, END, "restart", BEGIN]);
}

#[test]
fn with_the_kernels_times_a_full_buffer_is_a_gap_from_the_end_of_its_trace() {
    let recording = perf(&[cpu(0, 0)])
        .timed()
        .aux(
            0,
            UNFORMATTED | COLLISION,
            &start(TOP).timestamp(100).atoms("E"),
        )
        .aux(0, UNFORMATTED, &start(TOP).timestamp(300).atoms("E"));
    assert_eq!(recording.lines(), [BEGIN, END, BEGIN]);
    let gap = |report: &Report| match report {
        Report::Event {
            kind: event::GAP,
            values,
            time,
            ..
        } => Some((values[0], *time)),
        _ => None,
    };
    let gaps: Vec<_> = recording.reports().iter().filter_map(gap).collect();
    assert_eq!(gaps, [(error::LOST_DATA, 100)]);
}

#[test]
fn a_sink_that_wrapped_has_lost_what_came_before_its_data_once() {
    let trace = frames(0x10, &start(TOP).atoms("E"));
    let barrier = [0xff, 0xff, 0xff, 0x7f].repeat(4);
    for wrapped in [trace.clone(), [barrier, trace.clone()].concat()] {
        let recording = perf(&[cpu(0, 0)])
            .aux(0, 0, &trace)
            .aux(0, TRUNCATED, &wrapped);
        assert_eq!(recording.lines(), [BEGIN, END, "restart", BEGIN]);
    }
}

#[test]
fn a_buffer_that_starts_or_ends_midway_is_one_gap_without_any_flag() {
    let whole = start(TOP).atoms("E");
    let cut_end = whole.clone().raw(&[0x9d, 1, 2]);
    let cut_start = etm4().atoms("EEE").raw(&whole);
    for [first, second] in [
        [&whole, &cut_start],
        [&cut_end, &whole],
        [&cut_end, &cut_start],
    ] {
        let recording = perf(&[cpu(0, 0)])
            .aux(0, UNFORMATTED, first)
            .aux(0, UNFORMATTED, second);
        assert_eq!(recording.lines(), [BEGIN, END, "restart", BEGIN]);
    }
}

#[test]
fn a_first_snapshot_has_lost_earlier_trace_only_if_it_starts_midway() {
    const OVERWRITE: u64 = 2;
    let lines = |trace: &[u8]| {
        let mut recording = perf(&[cpu(0, 0)]).aux(0, UNFORMATTED | OVERWRITE, trace);
        // The record of a snapshot gives the end of its data.
        recording.records[0].values[0] = trace.len() as u64;
        recording.lines()
    };
    let whole = start(TOP).atoms("E");
    assert_eq!(lines(&whole), [BEGIN]);
    assert_eq!(lines(&etm4().atoms("EEE").raw(&whole)), ["restart", BEGIN]);
}

#[test]
fn padding_before_the_first_sync_is_no_loss_but_trace_is() {
    let skipped = |prefix: &[u8]| {
        let trace = [prefix, &start(TOP).atoms("EN")].concat();
        raw(&[], &trace).skipped(error::LOST_DATA)
    };
    assert_eq!(skipped(&etm4().ignore(256)), 0);
    assert_eq!(skipped(&etm4().ignore(100_000)), 0);
    assert_eq!(skipped(&etm4().ignore(256).atoms("EEE EEE")), 2);
}

#[test]
fn a_packet_that_the_end_of_a_buffer_cuts_is_skipped_and_no_damage() {
    let recording = raw(&[], &start(TOP).atoms("EE").raw(&[0x9d, 1, 2]));
    assert_eq!(recording.lines(), [BEGIN, "jcc 1008 => 1000"]);
    assert_eq!(recording.skipped(error::LOST_DATA), 3);
}

#[test]
fn a_loss_in_a_shared_sink_costs_only_that_cpus_part_of_it() {
    let atoms = |count: usize| "EEE".repeat(count - start(TOP).len());
    let good = start(TOP).atoms(&atoms(4200));
    let without_code = start(0x5000).atoms(&atoms(1400));
    let sink = interleaved_frames(&[(0x10, &good), (0x12, &without_code)]);
    let recording = perf(&[cpu(0, 0), cpu(1, 0)]).aux(0, 0, &sink);
    assert_eq!(recording.skipped(error::NO_CODE), sink.len() as u64 / 4);
}
