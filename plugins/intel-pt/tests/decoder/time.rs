//! Times and cycles.

use crate::support::*;

#[test]
fn direct_branches_before_a_packet_keep_the_old_time() {
    let trace = header(pt(), 80_010, 0x100c).mtc(101).tnt("01");
    assert_eq!(
        timed().lines(trace),
        [
            "jmp 100c => 1000 @80010",
            "call 1003 => 1010 @80800",
            "jcc 1011 => 1015 @80800"
        ]
    );
}

#[test]
fn cycles_divide_the_time_between_two_mtcs() {
    let trace = header(pt(), 80_000, TOP)
        .cyc(800)
        .mtc(101)
        .cyc(400)
        .tnt("1")
        .cyc(400)
        .tip(TOP)
        .cyc(800)
        .mtc(102);
    assert_eq!(
        with_cyc().lines(trace),
        ["jcc 1001 => 1008 @81000", "jmp 1008 => 1000 @81200"]
    );
}

#[test]
fn cycles_are_counted_across_a_psb_that_has_none() {
    let before = header(pt(), 80_000, TOP)
        .cyc(800)
        .mtc(101)
        .cyc(100)
        .tnt("1");
    let trace = header(before, 80_950, 0x1008).cyc(200).tip(TOP);
    assert_eq!(with_cyc().lines(trace)[1], "jmp 1008 => 1000 @81100");
}

#[test]
fn a_return_to_the_program_is_timed_by_the_instructions_before_it() {
    let trace = header(pt(), 80_000, KERNEL).tnt("1100").tip(TOP);
    assert_eq!(
        timed().lines(trace).last().unwrap(),
        "ret+int ffffffff81000006 => 1000 @80012"
    );
}

#[test]
fn time_never_goes_back_within_an_interval() {
    let trace = header(pt(), 80_000, TOP).mtc(101).tsc(80_790).tnt("1");
    assert_eq!(timed().lines(trace), ["jcc 1001 => 1008 @80800"]);
}

#[test]
fn cycles_count_only_while_tracing_is_on() {
    let trace = header(pt(), 80_000, 0x100a)
        .cyc(5)
        .disable()
        .cyc(90)
        .enable(TOP)
        .cyc(7)
        .tnt("1");
    let counts = with_cyc()
        .wanting(wants::CYCLES)
        .lines(trace)
        .into_iter()
        .filter(|line| line.ends_with("cycles"));
    assert_eq!(
        counts.collect::<Vec<_>>(),
        ["5 cycles", "0 cycles", "7 cycles"]
    );
}

#[test]
fn without_cyc_packets_cycles_are_estimated_from_mtcs() {
    let trace = header(pt(), 80_000, TOP).cbr(36).mtc(101).tnt("1");
    assert_eq!(
        timed().wanting(wants::CYCLES | wants::CLOCK).lines(trace)[..3],
        ["clock @80000", "clock @80800", "1200 cycles"]
    );
}

#[test]
fn a_raw_trace_has_times_once_its_rates_are_given() {
    let options = [
        ("nominal-ratio", "24"),
        ("tsc-ctc-ratio", "200/2"),
        ("mtc-period", "3"),
    ];
    let trace = || header(pt(), 80_000, TOP).mtc(101).tnt("1");
    assert_eq!(
        raw().wanting(wants::TIME).options(&options).lines(trace()),
        ["jcc 1001 => 1008 @80800"]
    );
    assert_eq!(
        raw().wanting(wants::TIME).lines(trace()),
        ["jcc 1001 => 1008"]
    );
}

#[test]
fn the_tsc_of_a_psb_may_slip_behind_the_mtc_before_it() {
    let first = || header(pt(), 80_000, TOP);
    for before in [first().mtc(101).psb_begin(), first().psb_begin().mtc(101)] {
        let trace = before
            .tsc(80_790)
            .tma_at(80_790)
            .fup(TOP)
            .psb_end()
            .tnt("1");
        assert_eq!(timed().lines(trace), ["jcc 1001 => 1008 @80800"]);
    }
}
