//! Branches of all kinds, and tracing that turns on and off.

use crate::support::*;
use ptframe_fixtures::Tracer;

#[test]
fn a_compressed_return_goes_to_the_instruction_after_its_call() {
    let trace = pt()
        .psb()
        .mode64()
        .enable(TOP)
        .tnt("011")
        .tip(0x100a)
        .disable();
    let reports = untimed().decode(&trace);
    assert_eq!(
        lines(&reports),
        [
            "begin 0 => 1000",
            "call 1003 => 1010",
            "jcc 1011 => 1015",
            "ret 1015 => 1008",
            "jmp 1008 => 100a",
            "call+sys+end 100a => 0"
        ]
    );
    assert_eq!(instructions(&reports), 8);
}

#[test]
fn without_compression_a_return_has_a_tip() {
    let setup = Setup {
        tracer: Some(Tracer {
            return_compression: false,
            ..Tracer::pt()
        }),
        ..raw()
    };
    assert_eq!(
        setup.lines(started().tnt("01").tip(0x1008))[2],
        "ret 1015 => 1008"
    );
    assert_eq!(setup.lines(started().tnt("011"))[2], "error 6 at 1015");
}

#[test]
fn a_call_to_the_next_instruction_is_not_returned_to() {
    // call 1007; jmp *%rax; call 100c; ret
    let code = [0xe8, 2, 0, 0, 0, 0xff, 0xe0, 0xe8, 0, 0, 0, 0, 0xc3];
    assert_eq!(
        untimed().code(&code).lines(started().tnt("1"))[2],
        "ret 100c => 1005"
    );
}

#[test]
fn deferred_tips_and_long_tnts_say_the_same_as_short_ones() {
    let plain = (0..40)
        .fold(started(), |trace, _| trace.tnt("011").tip(TOP))
        .tnt("1");
    let tips = |trace: Pt| (0..10).fold(trace, |trace, _| trace.cyc(3).tip(TOP));
    let first = tips(started().long_tnt(&format!("{}0", "011".repeat(10))));
    let deferred = (0..3).fold(first, |trace, round| {
        tips(trace.long_tnt(&format!(
            "11{}{}",
            "011".repeat(9),
            if round == 2 { "1" } else { "0" }
        )))
    });
    assert_eq!(untimed().lines(deferred), untimed().lines(plain));
}

#[test]
fn an_interrupt_comes_from_the_instruction_that_would_have_run() {
    let trace = started()
        .fup(0x1001)
        .tip(KERNEL + 6)
        .tip(0x1001)
        .tnt("1")
        .interrupt(0x1008);
    assert_eq!(
        untimed().lines(trace),
        [
            "call+async+int 1001 => ffffffff81000006",
            "ret+int ffffffff81000006 => 1001",
            "jcc 1001 => 1008",
            "async+end 1008 => 0"
        ]
    );
}

#[test]
fn the_last_ip_is_zero_after_a_psb() {
    let trace = pt()
        .psb_at(KERNEL)
        .tnt("0")
        .psb_at(KERNEL + 2)
        .tnt("0")
        .disable()
        .psb()
        .zero_last_ip()
        .enable(TOP);
    assert_eq!(untimed().lines(trace).last().unwrap(), "begin 0 => 1000");
}

#[test]
fn a_psb_cuts_a_run_and_is_no_branch() {
    let reports = untimed().decode(&started().psb_at(0x1001).tnt("1"));
    assert_eq!(
        (lines(&reports), instructions(&reports)),
        (vec!["jcc 1001 => 1008".into()], 2)
    );
}

#[test]
fn the_width_of_the_code_changes_at_the_next_far_branch() {
    // A jump with a 16 or 32-bit displacement, then far returns.
    let code = [0xe9, 2, 0, 0, 0, 0xcb, 0, 0xcb];
    let trace = pt().psb().mode16().enable(TOP).mode32().tip(TOP).disable();
    assert_eq!(
        raw().code(&code).lines(trace)[1..],
        [
            "jmp 1000 => 1005",
            "ret 1005 => 1000",
            "jmp 1000 => 1007",
            "ret+end 1007 => 0"
        ]
    );
}

#[test]
fn a_conditional_branch_that_leaves_a_filter_keeps_its_source() {
    let setup = untimed().options(&[("filter", "filter 0x1000/8")]);
    assert_eq!(
        setup.lines(started().disable_at(0x1008)),
        ["jcc+end 1001 => 1008"]
    );
}

#[test]
fn a_filter_tells_which_direct_branch_ended_tracing() {
    let setup = untimed().options(&[("filter", "tracestop 0x1010/6")]);
    assert_eq!(
        setup.lines(started().tnt("0").disable().stop()),
        ["call+end 1003 => 1010"]
    );
}

#[test]
fn a_write_to_cr3_can_end_a_raw_trace() {
    // mov %rax,%cr3; nop; sysret
    let setup = raw().code(&[0x0f, 0x22, 0xd8, 0x90, 0x0f, 0x07]);
    assert_eq!(setup.lines(started().disable()), ["end 1003 => 0"]);
    assert_eq!(
        setup.lines(started().pip(0x8000, false).disable()),
        ["ret+sys+end 1004 => 0"]
    );
}

#[test]
fn quick_modes_report_only_addresses_in_the_trace() {
    let trace = || {
        started()
            .tnt("1")
            .tip(0x100c)
            .tnt("1")
            .interrupt(0x1008)
            .psb_at(0x1010)
    };
    let at = |address: u64| format!("instruction [40, 0, 0] at {address:x}");
    let interrupted = "instruction async+end [40, 0, 0] at 1008".to_owned();
    let quick = [
        at(TOP),
        at(0x100c),
        interrupted,
        "async+end 1008 => 0".into(),
        at(0x1010),
    ];
    assert_eq!(untimed().wanting(wants::QUICK).lines(trace()), quick);
    assert_eq!(raw().options(&[("tnt", "Off")]).lines(trace()), quick);
    assert_eq!(
        untimed().wanting(wants::QUICKER).lines(trace()),
        [at(TOP), at(0x1010)]
    );
}

#[test]
fn a_wrong_option_is_named() {
    let failure = raw()
        .options(&[("mtc-period", "16")])
        .try_open(&[], |_| ())
        .unwrap_err();
    assert_eq!(
        failure,
        "option `mtc-period` is `16`, and must be a number from 0 to 15"
    );
}
