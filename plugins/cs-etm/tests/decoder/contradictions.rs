//! Trace that ran through other code than the decoder has.

use ptframe_fixtures::packets::{EL0, EL1};
use ptframe_sdk::error;

use crate::support::*;

const BEGIN: &str = "begin 0 => 1000";

#[test]
fn an_n_atom_on_an_unconditional_branch_is_a_mismatch() {
    for branch in [0x100c, 0x1014, 0x1024, 0x102c] {
        let trace = start(branch).atoms("NEE").address(TOP).atoms("N");
        let begin = format!("begin 0 => {branch:x}");
        let mismatch = format!("mismatch at {branch:x}");
        assert_eq!(lines(&trace), [&begin, &mismatch, BEGIN]);
    }
}

#[test]
fn an_address_that_a_direct_branch_does_not_lead_to_is_a_mismatch() {
    let after_call = |target| lines(&start(0x100c).atoms("E").address(target).atoms("E"));
    assert_eq!(
        after_call(TOP)[1..],
        ["end call 100c => 0", "mismatch at 100c", BEGIN]
    );
    assert_eq!(after_call(0x1020)[1..], ["call 100c => 1020"]);
}

#[test]
fn a_mismatch_costs_the_trace_between_the_addresses_around_it() {
    let confirmed = (0..100).fold(start(TOP), |trace, _| trace.atoms("NEE").address(TOP));
    let trace = confirmed.atoms(&"EEE".repeat(40)).atoms("NN");
    let trace = trace.atoms(&"EEE".repeat(10)).address(TOP).atoms("EEN");
    // The return stack turns the fast path off.
    for trcconfigr in ["0", "0x1000"] {
        let recording = raw(&[("trcconfigr", trcconfigr)], &trace);
        assert_eq!(recording.skipped(error::MISMATCH), 1 + 40 + 1 + 10);
    }
}

#[test]
fn the_fast_path_finds_the_mismatches_that_single_atoms_do() {
    let lap = |trace: ptframe_fixtures::packets::Etm4, lap: usize| {
        let atoms = ["NEE", "NNE", "EE", "NE", "NEEE"][lap % 5];
        trace.atoms(atoms).address([TOP, TOP, HOLE][lap % 3])
    };
    let trace = (0..300).fold(start(TOP), lap);
    // Speculation turns the fast path off. With a depth of 1, it holds back only the last atom.
    let single = raw(&[("trcidr8", "1")], &trace).lines();
    assert!(single.iter().any(|line| line == "mismatch at 100c"));
    assert_eq!(lines(&trace)[..single.len()], single);
}

#[test]
fn no_trace_begins_with_a_mismatch_on_either_path() {
    let trace = start(TOP).atoms("N").trace_on().address_in(0x102c, EL0);
    let trace = trace.atoms("NEE").atoms(&"EEE".repeat(40));
    // The return stack turns the fast path off.
    for trcconfigr in ["0", "0x1000"] {
        assert_eq!(
            raw(&[("trcconfigr", trcconfigr)], &trace).lines(),
            [BEGIN, "end jcc 1008 => 0", "mismatch at 102c"]
        );
    }
}

#[test]
fn zeros_are_not_code() {
    let recording = raw(&[], &start(HOLE).atoms("EE").address(TOP).atoms("N"));
    assert_eq!(
        recording.lines(),
        ["begin 0 => 3000", "no code at 3004", BEGIN]
    );
    assert_eq!(recording.instructions(), 1 + 3);
}

#[test]
fn an_undefined_instruction_that_traps_is_no_error() {
    let trap = 3;
    let trace = start(HOLE).exception(trap, HOLE + 4);
    assert_eq!(
        lines(&trace.address_in(KERNEL, EL1).atoms("N"))[1..],
        ["int 3000 => ffff800000001000"]
    );
}

#[test]
fn nothing_is_taken_to_have_run_between_a_mismatch_and_an_exception() {
    let trace = start(0x1014).atoms("EE").irq(0x1030);
    let recording = raw(&[], &trace.address_in(TOP, EL0).atoms("N"));
    assert_eq!(recording.instructions(), 1 + 3);
}
