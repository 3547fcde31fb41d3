//! Virtual machines, and the offsets of their TSCs.

use crate::support::*;
use ptframe_sdk::Context;
use ptframe_testkit::Report;

fn entered() -> Pt {
    header(pt(), 80_000, KERNEL + 8)
        .vmcs(0x7000)
        .pip(0x8000, true)
        .tip(TOP)
}

fn guest_header(trace: Pt, tsc: u64, offset: u64) -> Pt {
    trace
        .psb_begin()
        .tsc(tsc + offset)
        .tma_at(tsc)
        .pip(0x8000, true)
        .vmcs(0x7000)
        .mode64()
        .fup(TOP)
        .psb_end()
}

#[test]
fn entry_and_exit_are_the_hosts_branches_between_two_spaces() {
    let trace = entered()
        .tnt("1")
        .fup(0x1008)
        .pip(0x9000, false)
        .tip(KERNEL)
        .tnt("1");
    let reports = untimed().decode(&trace);
    assert_eq!(lines(&reports)[0], "call+vmentry ffffffff81000008 => 1000");
    assert_eq!(lines(&reports)[2], "call+vmexit 1008 => ffffffff81000000");
    let sides = reports.iter().filter_map(|report| match report {
        Report::Edge { edge, context, .. } => Some((
            edge.space,
            edge.target_space,
            context.flags == Context::GUEST,
        )),
        _ => None,
    });
    assert_eq!(
        sides.collect::<Vec<_>>(),
        [(0, 1, false), (1, 1, true), (1, 0, false), (0, 0, false)]
    );
}

#[test]
fn the_crystal_clock_tells_a_guests_tsc_offset() {
    let trace = guest_header(entered().mtc(101).mtc(102), 81_750, 5 << 40).tnt("1");
    assert_eq!(timed().lines(trace)[1], "jcc 1001 => 1008 @81750");
}

#[test]
fn a_trace_that_starts_in_a_guest_takes_the_offset_from_later() {
    let exited = guest_header(pt(), 70_000, 5 << 40)
        .tnt("1")
        .fup(0x1008)
        .pip(0x9000, false)
        .tip(KERNEL + 8);
    let again = header(exited, 80_000, KERNEL + 8)
        .pip(0x8000, true)
        .tip(TOP)
        .mtc(101);
    assert_eq!(
        timed().lines(guest_header(again, 80_900, 5 << 40))[0],
        "jcc 1001 => 1008 @70000"
    );
}

#[test]
fn an_offset_that_the_trace_does_not_tell_is_asked_for() {
    let trace = || guest_header(pt(), 70_000, 9_000).tnt("1");
    assert_eq!(
        timed().lines(trace()),
        ["note [0, 0, 0] at 0 @79000", "jcc 1001 => 1008 @79000"]
    );
    assert_eq!(
        timed()
            .options(&[("tsc-offset", "9000:0x7")])
            .lines(trace()),
        ["jcc 1001 => 1008 @70000"]
    );
}
