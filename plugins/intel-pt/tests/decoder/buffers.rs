//! Streams that are made of several buffers, with padding, overlaps and gaps.

use crate::support::*;
use ptframe_fixtures::Tracer;
use ptframe_sdk::Buffer;

fn snapshots<'a>() -> Setup<'a> {
    Setup {
        tracer: Some(Tracer {
            snapshot: true,
            ..Tracer::pt()
        }),
        ..raw()
    }
}

/// Six intervals that all differ, so that an overlap can be found from their bytes.
fn rounds(timed: bool) -> Pt {
    let targets = [0x1008, 0x100c, TOP].into_iter().cycle();
    (0..6).zip(targets).fold(pt(), |trace, (round, target)| {
        let trace = if timed {
            header(trace, 80_000 + round, TOP)
        } else {
            trace.psb_at(TOP)
        };
        let trace = trace.ptwrite(round + 1, None).tnt("1").tip(target);
        if target == 0x1008 {
            trace.tip(TOP)
        } else {
            trace
        }
    })
}

#[test]
fn any_packet_may_straddle_two_padded_buffers() {
    let trace = rounds(true);
    let setup = timed();
    let whole = setup.decode(&trace);
    for cut in 1..trace.len() {
        let mut first = trace[..cut].to_vec();
        first.resize(cut.next_multiple_of(8), 0);
        let parts = [
            Buffer::new(&first),
            Buffer {
                offset: cut as u64,
                ..Buffer::new(&trace[cut..])
            },
        ];
        assert_same(&setup.decode_buffers(&parts), &whole);
    }
}

#[test]
fn what_two_snapshots_share_is_decoded_once() {
    for timed in [false, true] {
        let trace = rounds(timed);
        let third = trace.len() / 3;
        let mut first = trace[..2 * third + 5].to_vec();
        first.extend([0; 3]);
        let parts = [
            Buffer::new(&first),
            Buffer::new(&trace[third - 9..]),
            Buffer::new(&trace[third..]),
        ];
        assert_same(
            &snapshots().decode_buffers(&parts),
            &snapshots().decode(&trace),
        );
    }
}

#[test]
fn snapshots_with_a_gap_restart() {
    let first = header(pt(), 80_000, TOP).tnt("1");
    let second = header(pt().tnt("0"), 90_000, 0x1011).tnt("1");
    assert_eq!(
        lines(&snapshots().decode_buffers(&[Buffer::new(&first), Buffer::new(&second)])),
        [
            "jcc 1001 => 1008",
            "restart [0, 0, 0] at 0",
            "jcc 1011 => 1015"
        ]
    );
}
