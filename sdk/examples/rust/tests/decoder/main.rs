//! Tests the decoder with a mock host, so they need no ptframe.

mod sample;

use ptframe_plugin_tiny_trace::TraceDecoder;
use ptframe_sdk::driver::Plugin;
use ptframe_sdk::{Buffer, Input, Slice, error, event};
use ptframe_testkit::{MockHost, Report, conformance, taken_branches};
use sample::{LEAF, MAIN, WORK};

fn decode(trace: &[u8]) -> Vec<Report> {
    let code = sample::code();
    let buffers = [Buffer::new(trace)];
    let input = Input {
        buffers: Slice::new(&buffers),
        ..Input::default()
    };
    let instance = Plugin::of::<TraceDecoder>().open(input).unwrap();
    MockHost::default()
        .with_code(MAIN, &code)
        .decode(&instance)
        .unwrap()
}

#[test]
fn a_run_gives_every_taken_branch() {
    // Each pair is a source and a target. 0 stands for untraced code.
    let in_work = [
        (WORK + 4, LEAF),
        (LEAF + 4, WORK + 8),
        (WORK + 8, LEAF),
        (LEAF + 4, WORK + 12),
    ];
    let expected = [
        &[(0, MAIN), (MAIN + 8, WORK)][..],
        &in_work,
        &[(WORK + 16, MAIN + 12), (MAIN + 24, 0)],
    ];
    assert_eq!(
        taken_branches(&decode(&sample::trace(1))),
        expected.concat()
    );
}

#[test]
fn a_bad_packet_is_reported_and_decoding_goes_on_at_the_next_sync() {
    let mut trace = sample::trace(1);
    // Overwrite the second packet.
    trace[8..16].fill(0xff);
    let reports = decode(&trace);
    assert!(matches!(
        reports[1],
        Report::Event {
            kind: event::ERROR,
            values: [error::BAD_PACKET, 8, _],
            ..
        }
    ));
    assert_eq!(taken_branches(&reports), [(0, MAIN), (MAIN + 24, 0)]);
}

#[test]
fn the_plugin_conforms() {
    let code = sample::code();
    let trace = sample::trace(20);
    let buffers = [Buffer::new(&trace)];
    let input = Input {
        buffers: Slice::new(&buffers),
        ..Input::default()
    };
    conformance::assert_conforms(
        Plugin::of::<TraceDecoder>(),
        input,
        MockHost::default().with_code(MAIN, &code),
    );
}
