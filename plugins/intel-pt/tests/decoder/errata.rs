//! The faults of particular CPUs. Each test is named for its erratum.

use crate::support::*;

fn on(cpu: &str, trace: Pt) -> Vec<String> {
    raw().options(&[("cpu", cpu)]).lines(trace)
}

#[test]
fn bdm70_a_fup_in_a_psb_before_tracing_begins() {
    let trace = started().tnt("1").disable().psb_at(0x1010).enable(0x1010);
    assert_eq!(on("6/61", trace)[2..], ["begin 0 => 1010"]);
}

#[test]
fn bdm64_a_wrong_target_before_an_abort() {
    let trace = || {
        started()
            .tnt("1")
            .tip(0x100a)
            .tsx(false, true)
            .fup(0x1010)
            .tip(TOP)
    };
    assert_eq!(on("6/61", trace())[2..], ["abort 1010 => 1000"]);
    assert_eq!(on("6/94", trace())[2], "error 6 at 100a");
}

#[test]
fn skd007_an_overflow_inside_a_cyc() {
    for before in [started(), pt().psb_begin().fup(TOP)] {
        let trace = before.raw(&[0xff]).overflow().fup(0x1010).pad(9);
        assert_eq!(on("6/94", trace), ["error 7 at 1000", "begin 0 => 1010"]);
    }
}

#[test]
fn skd010_no_fup_after_an_overflow() {
    assert_eq!(
        on("6/94", started().overflow().tnt("11").tip(0x1010)),
        ["error 7 at 1000", "begin 0 => 1010"]
    );
}

#[test]
fn skd022_a_fup_at_a_vm_entry() {
    assert_eq!(
        on("6/94", pt().psb_at(KERNEL + 8).interrupt(KERNEL + 8)),
        ["call+end+vmentry ffffffff81000008 => 0"]
    );
}

#[test]
fn apl11_and_apl12_stray_packets_after_an_overflow() {
    for trace in [
        started().overflow().disable(),
        started().overflow().fup(0x1008),
    ] {
        assert_eq!(
            on("6/92", trace.enable(0x1010)),
            ["error 7 at 1000", "begin 0 => 1010"]
        );
    }
}

#[test]
fn skz84_a_corrupt_tma_has_one_more_byte() {
    let trace = started().raw(&[2, 0x73, 1, 2, 3, 4, 5, 0xad]).tnt("1");
    assert_eq!(on("6/85", trace), ["jcc 1001 => 1008"]);
}
