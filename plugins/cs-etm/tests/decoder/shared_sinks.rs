//! Many trace units in one buffer, whose readers jump over each other's frames.

use proptest::collection::vec;
use proptest::prelude::*;
use ptframe_fixtures::packets::{EL0, Etm4, frames, interleaved_frames};

use crate::framing::on_port;
use crate::splits::{config, splits_agree};
use crate::support::*;

const FIRST_ID: u8 = 0x10;
const BARRIER: [u8; 16] = [
    0xff, 0xff, 0xff, 0x7f, 0xff, 0xff, 0xff, 0x7f, 0xff, 0xff, 0xff, 0x7f, 0xff, 0xff, 0xff, 0x7f,
];

/// Returns `count` laps of the code at `TOP`, with a sync point after every `period`.
fn laps(count: usize, period: usize) -> Etm4 {
    (1..=count).fold(start(TOP), |trace, lap| {
        let trace = trace.atoms("ENEE").address(TOP);
        if lap % period == 0 {
            trace.sync().address_in(TOP, EL0)
        } else {
            trace
        }
    })
}

/// Formats bytes as a formatter does, which changes the ID anywhere in a frame and never repeats
/// it. Each byte comes with its ID. Those that do not fill a frame are dropped.
fn format(mut bytes: &[(u8, u8)]) -> Vec<u8> {
    let mut out = Vec::new();
    let mut current_id = 0;
    while bytes.len() >= 16 {
        let mut frame = [0; 16];
        for pair in 0..8 {
            let (id, data) = bytes[0];
            let (next_id, next_data) = bytes[1];
            let has_odd_byte = pair < 7;
            // The even byte, the odd byte and the flag, and how many bytes of data they hold.
            let (even, odd, flag, used) = if id != current_id {
                current_id = id;
                (id << 1 | 1, data, 0, usize::from(has_odd_byte))
            } else if has_odd_byte && next_id != id {
                current_id = next_id;
                (next_id << 1 | 1, data, 1, 1)
            } else {
                (
                    data & !1,
                    next_data,
                    data & 1,
                    1 + usize::from(has_odd_byte),
                )
            };
            frame[2 * pair] = even;
            frame[15] |= flag << pair;
            if has_odd_byte {
                frame[2 * pair + 1] = odd;
            }
            bytes = &bytes[used..];
        }
        out.extend(frame);
    }
    out
}

#[test]
fn each_of_64_units_runs_as_if_it_were_alone() {
    let traces: Vec<Etm4> = (0..64).map(|unit| laps(200 + 7 * unit, 90)).collect();
    let sources: Vec<(u8, &[u8])> = (FIRST_ID..)
        .zip(&traces)
        .map(|(id, trace)| (id, &trace[..]))
        .collect();
    let shared = raw(&[("framing", "frames")], &interleaved_frames(&sources));
    let alone = |&(id, trace): &(u8, &[u8])| raw(&[("framing", "frames")], &frames(id, trace));
    let expected: Vec<_> = sources.iter().flat_map(|it| alone(it).edges()).collect();
    assert!(shared.edges() == expected);
    // A lap has two rounds of the loop, the call, and the function.
    let lap_count: u32 = (0..64).map(|unit| 200 + 7 * unit).sum();
    assert_eq!(shared.instructions(), lap_count * (3 + 3 + 1 + 2));
    assert!(splits_agree(&shared, 0x5a5a_5a5a) > 3 * 64);
}

proptest! {
    #![proptest_config(config())]

    /// Frames from a port have no index, so their readers see every frame.
    #[test]
    fn jumps_miss_no_data_wherever_the_id_changes(
        turns in vec((0..5usize, 1..70usize), 40..200),
        cuts: u64,
    ) {
        let trace = laps(2500, 20);
        let mut rests = [&trace[..]; 5];
        let mut bytes = Vec::new();
        for (unit, length) in turns {
            let part = rests[unit].split_off(..length).unwrap_or_default();
            bytes.extend(part.iter().map(|&byte| (FIRST_ID + unit as u8, byte)));
        }
        let buffer = format(&bytes);
        let indexed = raw(&[("framing", "frames"), ("first-frame", "0")], &buffer);
        let edges = indexed.edges();
        prop_assert!(edges.len() > bytes.len() / 2);
        prop_assert_eq!(edges, raw(&[("framing", "tpiu")], &on_port(&buffer)).edges());
        splits_agree(&indexed, cuts);
    }
}

#[test]
fn a_barrier_among_other_units_frames_restarts_every_unit() {
    let short = frames(FIRST_ID, &start(TOP).atoms("E"));
    let long = frames(FIRST_ID + 2, &laps(300, 1000));
    let buffer = [&short[..], &long, &BARRIER, &long, &short].concat();
    let lines = raw(&[("framing", "frames"), ("trace-id", "0x10")], &buffer).lines();
    let begin = "begin 0 => 1000";
    assert_eq!(lines, [begin, "end jcc 1008 => 0", "restart", begin]);
}
