//! Streams that are made of several buffers, with padding, overlaps and gaps.

use crate::support::*;
use ptframe_fixtures::Tracer;
use ptframe_sdk::{AuxRecord, Buffer};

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

#[test]
fn a_ring_that_has_wrapped_starts_with_a_restart() {
    let trace = header(pt().tnt("0"), 90_000, 0x1011).tnt("1");
    assert_eq!(
        snapshots().lines(trace),
        ["restart [0, 0, 0] at 0", "jcc 1011 => 1015"]
    );
}

/// Decodes `parts` with a full buffer after each but the last. The result must be the same whether
/// perf has copied them one by one or all at once.
fn with_full_buffers(setup: Setup, parts: &[&[u8]]) -> Vec<String> {
    let mut buffers = Vec::new();
    let mut records = Vec::new();
    let mut offset = 0;
    for part in parts {
        buffers.push(Buffer {
            offset,
            ..Buffer::new(part)
        });
        records.push(AuxRecord {
            kind: AuxRecord::AUX,
            values: [offset, part.len() as u64, 1],
            ..AuxRecord::default()
        });
        offset += part.len() as u64;
    }
    records.pop();
    let setup = Setup {
        records: &records,
        ..setup
    };
    let reports = setup.decode_buffers(&buffers);
    assert_same(&setup.decode(&parts.concat()), &reports);
    lines(&reports)
}

#[test]
fn a_full_buffer_may_cut_any_packet_and_tracing_may_go_on_without_a_psb() {
    let before = started().tnt("1");
    let cut_off = [pt().tip(0x100c), header(pt(), 80_000, 0x1008)];
    let resumed = [pt().mode64(), pt().psb().mode64()];
    for rest in &cut_off {
        for cut in 0..rest.len() {
            for start in &resumed {
                let first = before.clone().raw(&rest[..cut]);
                let second = start.clone().enable(0x1011).tnt("1").psb_at(0x1015);
                assert_eq!(
                    with_full_buffers(untimed(), &[&first, &second]),
                    [
                        "jcc 1001 => 1008",
                        "gap 8",
                        "begin 0 => 1011",
                        "jcc 1011 => 1015"
                    ],
                    "cut after {cut} bytes"
                );
            }
        }
    }
}

#[test]
fn each_full_buffer_is_a_gap_at_the_last_time_before_it() {
    let first = header(pt(), 80_000, TOP).mtc(101).tnt("1");
    let second = pt().tsc(90_000).enable(0x1011).tnt("1");
    let third = header(pt(), 95_000, TOP).tnt("1");
    assert_eq!(
        with_full_buffers(timed(), &[&first, &second, &third, &[]]),
        [
            "jcc 1001 => 1008 @80800",
            "gap 8 @80800",
            "begin 0 => 1011 @90000",
            "jcc 1011 => 1015 @90000",
            "gap 8 @90000",
            "begin 0 => 1000 @95000",
            "jcc 1001 => 1008 @95000",
            "gap 8 @95000"
        ]
    );
}

#[test]
fn nothing_is_compressed_against_what_came_before_a_full_buffer() {
    let inside_call = started().tnt("0");
    let compressed = pt().zero_last_ip().enable(0x100c).tnt("1");
    let second = compressed.raw(&pt().tip(0x1011)).tnt("11");
    assert_eq!(
        with_full_buffers(untimed(), &[&inside_call.tnt("1"), &second])[2..],
        ["gap 8", "begin 0 => 1011", "jcc 1011 => 1015", "gap 8"]
    );
}
