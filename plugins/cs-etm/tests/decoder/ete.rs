//! What ETE adds to ETMv4.

use ptframe_fixtures::packets::{EL0, EL1, etm4};

use crate::support::*;

// These are the headers of packets that the builder has no method for.
const INSTRUMENTATION: u8 = 0x09;
const TRANSACTION_START: u8 = 0x0a;
const TRANSACTION_COMMIT: u8 = 0x0b;
const Q_WITH_SHORT_ADDRESS: u8 = 0xa5;
const SHORT_SOURCE_ADDRESS: u8 = 0xb4;

/// An Exception packet for a failed transaction, and its unknown address.
const TRANSACTION_FAILURE: &[u8] = &[0x06, 0x18 << 1 | 1, 0x70];

fn ete(trace: &[u8]) -> Recording {
    raw(&[("protocol", "ete")], trace)
}

#[test]
fn source_address_passes_the_branches_before_it() {
    let recording = ete(&start(TOP).raw(&[SHORT_SOURCE_ADDRESS, 0x03]).atoms("E"));
    assert_eq!(recording.lines()[1], "call 100c => 1020");
    assert_eq!(recording.instructions(), 3 + 1 + 2);
}

#[test]
fn q_element_is_a_run_if_its_path_is_plain_and_otherwise_a_gap() {
    let q = |count, to: u8| {
        ete(&start(TOP)
            .raw(&[Q_WITH_SHORT_ADDRESS, to >> 2, count])
            .atoms("EN"))
        .lines()
    };
    assert_eq!(q(3, 0x00)[1..], ["jcc 1008 => 1000", "jcc 1008 => 1000"]);
    assert_eq!(q(2, 0x08)[1..], ["jcc 1008 => 1000"]);
    assert_eq!(
        q(9, 0x04)[1..],
        ["unknown at 1000", "begin 0 => 1004", "jcc 1008 => 1000"]
    );
}

#[test]
fn eret_needs_no_packet() {
    let trace = etm4()
        .sync()
        .address_in(KERNEL + 0x18, EL1)
        .atoms("E")
        .address_in(TOP, EL0)
        .atoms("N");
    assert_eq!(ete(&trace).lines()[1], "iret ffff800000001018 => 1000");
}

#[test]
fn transactions_mark_their_edges_until_they_commit_or_fail() {
    let inside = start(0x1028)
        .atoms("E")
        .raw(&[TRANSACTION_START])
        .atoms("E");
    let committed = ete(&inside.clone().raw(&[TRANSACTION_COMMIT]).atoms("EN")).lines();
    assert_eq!(
        committed[1..],
        [
            "transaction 400",
            "jmp (x) 102c => 1000",
            "transaction 0",
            "jcc 1008 => 1000"
        ]
    );
    let to_102c = [0x9a, 0x0b, 0x08, 0, 0];
    let failed = ete(&inside.raw(TRANSACTION_FAILURE).raw(&to_102c).atoms("EN")).lines();
    assert_eq!(
        failed[2..],
        [
            "jmp (x) 102c => 1000",
            "abort (x) 1000 => 102c",
            "transaction 80",
            "jmp 102c => 1000"
        ]
    );
}

#[test]
fn instrumentation_is_a_payload_after_the_branch_before_it() {
    let trace = start(TOP)
        .atoms("E")
        .raw(&[INSTRUMENTATION, 0, 0xef, 0xbe, 0, 0, 0, 0, 0, 0])
        .atoms("N");
    assert_eq!(
        ete(&trace).lines()[1..],
        ["jcc 1008 => 1000", "payload beef"]
    );
}
