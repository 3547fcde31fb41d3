//! Errors, and the places at which decoding resumes.

use crate::support::*;
use ptframe_testkit::Report;

fn values_of(reports: &[Report], wanted: u32) -> Vec<u64> {
    let value = |report: &Report| match report {
        Report::Event { kind, values, .. } if *kind == wanted => Some(values[1]),
        _ => None,
    };
    reports.iter().filter_map(value).collect()
}

#[test]
fn after_missing_code_decoding_resumes_at_a_full_address() {
    let trace = started()
        .tnt("1")
        .tip(0x2000)
        .tnt("1")
        .tip(0x2010)
        .tnt("1")
        .tip(KERNEL)
        .tnt("1");
    let reports = untimed().decode(&trace);
    assert_eq!(
        lines(&reports)[2..],
        [
            "error 5 at 2000",
            "begin 0 => ffffffff81000000",
            "jcc ffffffff81000000 => ffffffff81000000"
        ]
    );
    assert_eq!(values_of(&reports, event::SKIPPED), [5]);
}

#[test]
fn after_a_mismatch_decoding_resumes_at_any_address() {
    let trace = started().tip(0x100a).tnt("11").tip(0x100c).tnt("1");
    assert_eq!(
        untimed().lines(trace),
        [
            "error 6 at 1001",
            "begin 0 => 100c",
            "jmp 100c => 1000",
            "jcc 1001 => 1008"
        ]
    );
}

#[test]
fn after_a_bad_packet_decoding_resumes_at_the_next_psb() {
    let sound = started().tnt("1");
    let offset = sound.len() as u64;
    let reports = untimed().decode(&sound.raw(&[2, 0xff]).tip(0x100c).psb_at(TOP).tnt("1"));
    assert_eq!(
        lines(&reports),
        ["jcc 1001 => 1008", "error 3 at 1008", "jcc 1001 => 1008"]
    );
    assert_eq!(
        (
            values_of(&reports, event::ERROR),
            values_of(&reports, event::SKIPPED)
        ),
        (vec![offset], vec![5])
    );
}

#[test]
fn a_psb_without_its_end_is_reported() {
    let trace = pt()
        .psb_begin()
        .mode64()
        .fup(TOP)
        .tnt("1")
        .psb_at(TOP)
        .tnt("1")
        .psb_begin();
    assert_eq!(
        untimed().lines(trace)[..2],
        ["error 6 at 1000", "jcc 1001 => 1008"]
    );
    assert_eq!(untimed().lines(pt().psb_begin()), ["error 3 at 0"]);
}

#[test]
fn a_packet_cut_by_the_end_of_the_trace_or_by_a_psb_is_reported() {
    assert_eq!(
        untimed().lines(started().raw(&[0x6d, 1, 2])),
        ["error 3 at 1000"]
    );
    assert_eq!(
        untimed().lines(started().raw(&[0x6d, 1]).psb_at(TOP).tnt("1")),
        ["error 3 at 1000", "jcc 1001 => 1008"]
    );
}

#[test]
fn a_payload_that_ends_like_a_psb_does_not_move_it() {
    let trace = started()
        .ptwrite(0x8202_8202 << 32, None)
        .psb_at(TOP)
        .tnt("1");
    assert_eq!(untimed().lines(trace), ["jcc 1001 => 1008"]);
}

#[test]
fn a_psb_that_cannot_be_reached_begins_the_trace_again() {
    assert_eq!(
        untimed().lines(started().psb_at(0x100c))[..],
        ["error 6 at 1001", "begin 0 => 100c"]
    );
}

#[test]
fn an_overflow_ends_at_the_next_fup() {
    let trace = started().tnt("1").overflow().fup(0x1011).tnt("1");
    assert_eq!(
        untimed().lines(trace)[1..],
        ["error 7 at 1008", "begin 0 => 1011", "jcc 1011 => 1015"]
    );
}

#[test]
fn a_loop_of_direct_jumps_ends_in_an_error() {
    let spin = "jmp 100e => 100e";
    assert_eq!(
        untimed().lines(pt().psb_at(0x100e).tnt("1")),
        [spin, spin, "error 10 at 100e"]
    );
}

#[test]
fn a_trace_without_a_psb_says_so() {
    assert_eq!(untimed().lines(pt().tnt("1010")), ["note [0, 0, 0] at 0"]);
}

#[test]
fn a_raw_trace_resumes_at_the_first_address_that_is_sure_to_have_run() {
    let reports = raw().decode(
        &started()
            .tip(0x1008)
            .tip(0x2000)
            .fup(0x2004)
            .tip(0x1011)
            .tnt("1"),
    );
    assert_eq!(
        lines(&reports),
        [
            "error 6 at 1001",
            "begin 0 => 1008",
            "jmp 1008 => 2000",
            "error 5 at 2000",
            "begin 0 => 1011",
            "jcc 1011 => 1015"
        ]
    );
    assert_eq!(instructions(&reports), 4);
}

#[test]
fn after_missing_code_decoding_resumes_at_a_compressed_address_that_has_code() {
    let into_unknown = || started().tnt("1").tip(0x2000);
    let at_once = into_unknown().tip(0x1011).tnt("1");
    let later = into_unknown().tnt("1").tip(0x2010).tip(0x1011).tnt("1");
    for trace in [at_once, later] {
        assert_eq!(
            untimed().lines(trace)[2..],
            ["error 5 at 2000", "begin 0 => 1011", "jcc 1011 => 1015"]
        );
    }
}

#[test]
fn a_return_to_a_call_in_missing_code_is_neither_guessed_nor_a_mismatch() {
    let call_to_unknown = pt().psb_at(0x1013).tip(0x2000);
    let callback_returns = call_to_unknown.tip(0x1015).tnt("11");
    assert_eq!(
        untimed().lines(callback_returns),
        [
            "call 1013 => 2000",
            "error 5 at 2000",
            "begin 0 => 1015",
            "error 5 at 2000"
        ]
    );
}

#[test]
fn decoding_does_not_walk_on_from_an_interrupted_instruction() {
    let lost = started().tip(0x100a);
    let interrupted = lost.fup(0x100c).tip(KERNEL).tnt("1");
    assert_eq!(
        untimed().lines(interrupted),
        [
            "error 6 at 1001",
            "begin 0 => ffffffff81000000",
            "jcc ffffffff81000000 => ffffffff81000000"
        ]
    );
}

#[test]
fn the_address_after_an_overflow_is_compressed_against_zero() {
    let overflowed = pt().psb_at(KERNEL).overflow();
    let trace = overflowed.zero_last_ip().fup(0x1011).tnt("1");
    assert_eq!(
        untimed().lines(trace)[1..],
        ["begin 0 => 1011", "jcc 1011 => 1015"]
    );
}

#[test]
fn a_psb_may_come_between_an_overflow_and_its_fup() {
    let trace = started().overflow().psb_at(0x1008).fup(0x1008).tip(0x1011);
    assert_eq!(
        untimed().lines(trace),
        ["error 7 at 1000", "begin 0 => 1008", "jmp 1008 => 1011"]
    );
}
