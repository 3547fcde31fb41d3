//! When a trace has times, and the time at which it ends.

use ptframe_fixtures::packets::{EL0, Etm4};
use ptframe_sdk::{Description, event, wants};
use ptframe_testkit::Report;

use crate::support::*;

fn is_timed(recording: &Recording) -> bool {
    let flags = recording.open(|instance| instance.description().flags);
    flags.unwrap() & Description::TIMED != 0
}

/// Returns the time at which a trace ends, if another begins at the time 9000.
fn end_time(trace: Etm4) -> u64 {
    let trace = trace.trace_on().address_in(TOP, EL0).timestamp(9000);
    let recording = perf(&[cpu(0, 0)]).timed();
    let branches = recording
        .aux(-1, UNFORMATTED, &trace.atoms("N"))
        .branches_with(|_, time| time);
    let end = branches.iter().find(|(line, _)| line.starts_with("end"));
    end.unwrap().1
}

#[test]
fn timestamps_are_turned_on_by_the_old_bit_the_new_field_or_the_register() {
    const TRCCONFIGR_TS: u64 = 1 << 11;
    let with = |config, trcconfigr| {
        let mut recording = perf(&[cpu(0, trcconfigr)]);
        recording.attr.config[0] = config;
        is_timed(&recording)
    };
    assert!(with(1 << 28, 0) && with(0x10, 0) && with(0x80, 0) && with(0, TRCCONFIGR_TS));
    assert!(!with(0x800f, 0));
}

#[test]
fn a_trace_ends_at_its_own_time_and_not_when_the_next_begins() {
    let system_call = start(0x1010).timestamp(1000).call(0x1014);
    assert_eq!(end_time(system_call.clone()), 1000);
    assert_eq!(end_time(system_call.timestamp(1010)), 1010);
}

#[test]
fn timestamps_while_untraced_code_runs_do_not_move_the_end_of_a_trace() {
    let system_call = start(0x1010).timestamp(1000).call(0x1014);
    let idle = system_call.clone().timestamp(1010).timestamp(5000);
    assert_eq!(end_time(idle.timestamp(6000)), 1010);
    assert_eq!(end_time(system_call.sync().timestamp(5000)), 1000);
}

#[test]
fn a_gap_begins_when_the_trace_before_it_ends() {
    let before = start(TOP).timestamp(1000).atoms("E").overflow();
    let trace = before.raw(&start(TOP).timestamp(9000).atoms("N"));
    let reports = perf(&[cpu(0, 0)])
        .timed()
        .aux(-1, UNFORMATTED, &trace)
        .reports();
    let error_time = reports.iter().find_map(|report| match report {
        Report::Event {
            kind: event::ERROR,
            time,
            ..
        } => Some(*time),
        _ => None,
    });
    assert_eq!(error_time, Some(1000));
}

#[test]
fn a_raw_trace_has_times_if_it_has_timestamps() {
    assert!(!is_timed(&raw(&[], &start(TOP).atoms("EN"))));
    let trace = start(TOP).timestamp(100).atoms("EN");
    let time = |options: &[_]| {
        let mut recording = raw(options, &trace);
        recording.wants |= wants::TIME;
        recording.branches_with(|_, time| time)[1].1
    };
    assert_eq!(time(&[]), 100);
    assert_eq!(time(&[("timestamp-frequency", "25000000")]), 4000);
}
