//! The M profile, and captures from its SWO pin.

use ptframe_fixtures::packets::{Etm4, etm4, frames};
use ptframe_sdk::error;

use crate::support::*;

/// The `bx lr` in the T32 code.
const RETURN: u64 = THUMB + 6;
const SWO: [(&str, &str); 3] = [
    ("protocol", "etm3"),
    ("profile", "m"),
    ("framing", "frames"),
];

/// Returns a 32-bit Address packet for T32.
fn address(address: u64) -> [u8; 5] {
    let [_, high, upper, top] = (address as u32).to_le_bytes();
    [0x9b, (address >> 1) as u8 & 0x7f, high, upper, top]
}

/// Returns a trace in which a call from A32 code fills the return stack, and an interrupt's handler
/// then returns.
fn handler_returns() -> Etm4 {
    let at_call = etm4().sync().raw(&[0x82, 0x02, 0x10, 0, 0, 0x20]);
    let interrupted = interrupt(at_call.atoms("E"), THUMB + 2);
    interrupted
        .raw(&address(RETURN))
        .atoms("E")
        .exception_return()
}

fn interrupt(trace: Etm4, return_address: u64) -> Etm4 {
    let irq_0 = 0x10;
    trace
        .raw(&[0x06, irq_0 << 1 | 1])
        .raw(&address(return_address))
}

/// Returns ETMv3 trace of a Cortex-M3 that runs the T32 code 200 times. As on that core,
/// A-syncs and I-syncs come apart.
fn etm3_laps() -> Vec<u8> {
    let a_sync = [0, 0, 0, 0, 0, 0x80];
    let i_sync = [0x08, 0x01, 0x01, 0x21, 0, 0];
    let eee = 0x8c;
    let back_to_start = [0x81, 0x02];
    let lap = [&[eee][..], &back_to_start].concat();
    let period = [&a_sync[..], &i_sync, &lap.repeat(9), &a_sync, &lap].concat();
    // `frames` pads with a byte that only ETMv4 ignores, so this fills its last frame.
    let mut trace = period.repeat(20);
    trace.resize(trace.len().next_multiple_of(14), 0x66);
    trace
}

#[test]
fn a_tail_chain_is_one_jump_and_leaves_the_return_stack_alone() {
    let trace = interrupt(handler_returns(), 0xffff_fffe).raw(&address(THUMB));
    let trace = trace.atoms("E").exception_return().raw(&address(THUMB + 2));
    let options = [("profile", "m"), ("trcconfigr", "0x1000")];
    assert_eq!(
        raw(&options, &trace.atoms("EE")).lines()[2..],
        [
            "hw int 2100 => 2106",
            "tail chain 2106 => 2100",
            "iret 2106 => 2102",
            "return 2106 => 200c"
        ]
    );
}

#[test]
fn an_interrupt_at_the_target_of_an_exception_return_gives_that_target() {
    let trace = interrupt(handler_returns(), THUMB + 2).raw(&address(THUMB));
    assert_eq!(
        raw(&[("profile", "m")], &trace.atoms("E")).lines()[3..],
        ["iret 2106 => 2102", "hw int 2102 => 2100"]
    );
}

#[test]
fn etm3_has_tail_chains_too() {
    let sync = [0, 0, 0, 0, 0, 0x80, 0x08, 0x21, 0x01, 0x21, 0, 0];
    let eee = 0x8c;
    let exception_exit = 0x76;
    let irq_1_at_2100 = [0x81, 0x02 | 0x40, 1 << 1];
    let trace = [&sync[..], &[eee, exception_exit], &irq_1_at_2100, &[eee]].concat();
    assert_eq!(
        raw(&SWO[..2], &trace).lines(),
        ["begin 0 => 2100", "tail chain 2106 => 2100"]
    );
}

#[test]
fn frames_are_found_wherever_a_capture_starts() {
    let framed = frames(2, &etm3_laps());
    for stray_bytes in 0..16 {
        let capture = [&framed[48 - stray_bytes..48], &framed].concat();
        let recording = raw(&SWO, &capture);
        assert_eq!(recording.instructions(), 600, "{stray_bytes}");
    }
    let capture = [&[0; 5][..], &framed].concat();
    let with_offset = |offset| raw(&[&SWO[..], &[("first-frame", offset)]].concat(), &capture);
    assert_eq!(with_offset("5").instructions(), 600);
    assert_ne!(with_offset("3").instructions(), 600);
}

#[test]
fn an_itm_in_the_same_frames_is_skipped_with_a_note() {
    let itm_sync = [0, 0, 0, 0, 0, 0x80];
    let itm_packets = [0x17, 0x18, 0x02, 0x00, 0x08, 0x0e, 0x10, 0x10];
    let itm = [&itm_sync[..], &itm_packets].concat().repeat(30);
    let recording = raw(&SWO, &[frames(1, &itm), frames(2, &etm3_laps())].concat());
    assert_eq!(
        recording.lines()[0],
        "skipped what is not etm3 trace, such as an ITM's: trace id 0x1"
    );
    assert_eq!(recording.instructions(), 600);
    assert_eq!(recording.skipped(error::LOST_DATA), 0);
}

#[test]
fn the_wrong_protocol_is_named() {
    let lines = raw(&SWO[1..], &frames(2, &etm3_laps())).lines();
    assert!(lines[0].starts_with("the trace has no A-sync packet of etm4"));
}
