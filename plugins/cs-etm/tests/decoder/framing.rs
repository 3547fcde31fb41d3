//! Formatter frames, in memory and on a port.

use ptframe_fixtures::packets::{Etm4, frames};

use crate::support::*;

const FULL_SYNC: &[u8] = &[0xff, 0xff, 0xff, 0x7f];

const HALF_SYNC: &[u8] = &[0xff, 0x7f];

/// Returns a trace that runs the loop and the call after it `count` times.
fn laps(count: usize) -> Etm4 {
    (0..count).fold(start(TOP), |trace, _| trace.atoms("ENEE").address(TOP))
}

/// Returns frames as a TPIU sends them: after a few stray bytes, with syncs between and inside
/// them.
pub fn on_port(frames: &[u8]) -> Vec<u8> {
    let mut bytes = vec![1, 2, 3];
    for (index, frame) in frames.chunks(16).enumerate() {
        let (head, tail) = frame.split_at((index % 7 * 2).min(frame.len()));
        if index % 5 == 0 {
            bytes.extend(FULL_SYNC);
        }
        bytes.extend([head, HALF_SYNC, tail].concat());
    }
    bytes
}

/// Returns a port's bytes as a DSTREAM probe stores them, with 8 of its own after each block.
pub fn in_dstream_blocks(port: &[u8]) -> Vec<u8> {
    const BLOCK_DATA: usize = 504;
    let mut bytes = Vec::new();
    for block in port.chunks(BLOCK_DATA) {
        bytes.extend(block);
        if block.len() == BLOCK_DATA {
            bytes.extend([0xff; 8]);
        }
    }
    bytes
}

#[test]
fn every_framing_gives_the_same_flow() {
    let trace = laps(10_000);
    let expected = raw(&[], &trace).edges();
    let framed = frames(0x10, &trace);
    let port = on_port(&framed);
    for (framing, bytes) in [
        ("frames", &framed),
        ("tpiu", &port),
        ("DSTREAM", &in_dstream_blocks(&port)),
    ] {
        assert!(
            raw(&[("framing", framing)], bytes).edges() == expected,
            "{framing}"
        );
    }
}

#[test]
fn interleaved_ids_become_streams() {
    let first = frames(0x10, &laps(20));
    let second = frames(0x12, &start(0x102c).atoms("EN").ignore(100));
    let mixed: Vec<u8> = first
        .chunks(16)
        .zip(second.chunks(16))
        .flat_map(|(left, right)| [left, right].concat())
        .collect();
    let sources = raw(&[("framing", "frames")], &mixed).branches_with(|context, _| context.source);
    assert_eq!(sources[sources.len() - 3].1, 0x10);
    assert_eq!(
        sources[sources.len() - 2..],
        [
            ("begin 0 => 102c".into(), 0x12),
            ("jmp 102c => 1000".into(), 0x12)
        ]
    );
    assert_eq!(
        raw(&[("framing", "frames"), ("trace-id", "0x12")], &mixed)
            .lines()
            .len(),
        2
    );
}

#[test]
fn decoding_carries_on_after_corrupt_frames() {
    let after = frames(0x10, &start(0x102c).atoms("EN"));
    for corrupt in [[0xff; 16], [0xe1; 16], [0x08; 16]] {
        let lines = raw(
            &[("framing", "frames")],
            &[&frames(0x10, &laps(5))[..], &corrupt, &after].concat(),
        )
        .lines();
        assert_eq!(
            lines[lines.len() - 2..],
            ["begin 0 => 102c", "jmp 102c => 1000"]
        );
    }
}

#[test]
fn a_barrier_frame_stops_atoms_from_continuing_older_trace() {
    let before = frames(0x10, &start(TOP).atoms("E"));
    let after = frames(0x10, &[0xff; 8]);
    let lines = raw(
        &[("framing", "frames")],
        &[before, FULL_SYNC.repeat(4), after].concat(),
    )
    .lines();
    assert_eq!(lines, ["begin 0 => 1000", "end jcc 1008 => 0", "restart"]);
}

#[test]
fn bad_options_are_named() {
    let refusal = |option| raw(&[option], &[0; 16]).open(|_| ()).unwrap_err();
    assert_eq!(
        refusal(("protocol", "stm")),
        "the option `protocol` must be etm4, ete, etm3 or ptm, not `stm`"
    );
    assert_eq!(
        refusal(("trcidr8", "many")),
        "the option `trcidr8` must be a number, not `many`"
    );
    assert!(refusal(("framing", "tpiu")).starts_with("no frame has a trace id"));
}
