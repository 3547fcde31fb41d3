//! ETMv3 and PTM.

use ptframe_sdk::{NO_LEVEL, error};

use crate::support::*;

const A_SYNC: &[u8] = &[0, 0, 0, 0, 0, 0x80];
// Both I-sync packets say that trace was enabled at `ARM`.
const PTM_I_SYNC: &[u8] = &[0x08, 0x00, 0x20, 0, 0, 0x21];
const ETM3_I_SYNC: &[u8] = &[0x08, 0x21, 0x00, 0x20, 0, 0];
/// A branch packet to 0x200c in A32.
const RETURN_TO_ARM: &[u8] = &[0x87, 0xa0, 0x80, 0x80, 0x08];
/// A branch packet to 0x2000 in A32, which exception bytes must follow.
const EXCEPTION: &[u8] = &[0x81, 0xa0, 0x80, 0x80, 0x48];

pub fn ptm_trace(packets: &[&[u8]]) -> Vec<u8> {
    [A_SYNC, PTM_I_SYNC, &packets.concat()].concat()
}

pub fn etm3_trace(packets: &[&[u8]]) -> Vec<u8> {
    [A_SYNC, ETM3_I_SYNC, &packets.concat()].concat()
}

const THERE_AND_BACK: [&str; 5] = [
    "begin 0 => 2000",
    "jcc 2004 => 2000",
    "call 2008 => 2100",
    "return 2106 => 200c",
    "jmp 2010 => 2000",
];

#[test]
fn ptm_follows_waypoints_between_instruction_sets() {
    let ene = 0b1001_0100;
    let en = 0b1000_1010;
    let recording = raw(
        &[("protocol", "ptm")],
        &ptm_trace(&[&[ene], RETURN_TO_ARM, &[en]]),
    );
    assert_eq!(recording.lines(), THERE_AND_BACK);
    assert_eq!(recording.instructions(), 2 + 2 + 1 + 3 + 2 + 2);
    assert!(
        recording.edges().iter().all(|edge| edge.level == NO_LEVEL),
        "addresses decide the level"
    );
}

#[test]
fn ptm_return_stack_restores_the_instruction_set() {
    let eneee = 0b1101_0000;
    let n = 0b1000_0110;
    assert_eq!(
        raw(
            &[("protocol", "ptm"), ("etmcr", "0x20000000")],
            &ptm_trace(&[&[eneee, n]])
        )
        .lines(),
        THERE_AND_BACK
    );
}

#[test]
fn ptm_waypoint_update_runs_up_to_an_exception() {
    let update_to_2000 = [0x72, 0x01];
    let irq = 14 << 1;
    let n = 0b1000_0110;
    let recording = raw(
        &[("protocol", "ptm")],
        &ptm_trace(&[&update_to_2000, EXCEPTION, &[irq, n]]),
    );
    assert_eq!(recording.lines()[1], "hw int 2000 => 2000");
    assert_eq!(recording.instructions(), 1 + 2);
}

#[test]
fn etm3_counts_every_instruction() {
    let eeen = 0xcc;
    let eeee = 0x90;
    let eee = 0x8c;
    let recording = raw(
        &[("protocol", "etm3")],
        &etm3_trace(&[&[eeen, eeee], RETURN_TO_ARM, &[eee]]),
    );
    assert_eq!(recording.lines(), THERE_AND_BACK);
    assert_eq!(recording.instructions(), 4 + 4 + 3);
}

#[test]
fn an_error_at_a_buffers_last_atom_costs_only_that_buffers_bytes() {
    let eeen = 0xcc;
    let eeee = 0x90;
    let e = 0x84;
    let good = etm3_trace(&[&[eeen, eeee], RETURN_TO_ARM, &[e]]);
    let without_target = etm3_trace(&[&[eeen, eeee, e]]);
    let first = [&good[..], &without_target].concat();
    let alone = || raw(&[("protocol", "etm3")], &first);
    let second = [&[0; 60][..], &good].concat();
    for recording in [alone(), alone().buffer(-1, first.len() as u64, &second)] {
        assert_eq!(
            recording.skipped(error::MISMATCH),
            without_target.len() as u64
        );
        assert!(crate::splits::splits_agree(&recording, 0) > 0);
    }
}

#[test]
fn etm3_exception_can_cancel_the_last_instruction() {
    let ee = 0x88;
    let e = 0x84;
    let cancelling_abort = 0x20 | 12 << 1;
    let recording = raw(
        &[("protocol", "etm3")],
        &etm3_trace(&[&[ee], EXCEPTION, &[cancelling_abort, e]]),
    );
    assert_eq!(recording.lines()[1], "int 2000 => 2000");
    assert_eq!(recording.instructions(), 1 + 1);
}

#[test]
fn atoms_between_an_a_sync_and_its_i_sync_count() {
    let ee = 0x88;
    let periodic_i_sync = [0x08, 0x01, 0x00, 0x20, 0, 0];
    let trace = etm3_trace(&[&[ee], A_SYNC, &[ee], &periodic_i_sync, &[ee]]);
    assert_eq!(raw(&[("protocol", "etm3")], &trace).instructions(), 6);
}
