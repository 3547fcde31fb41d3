//! The settings of Arm snapshots.

use ptframe_fixtures::packets::frames;
use ptframe_sdk::error;

use crate::framing::on_port;
use crate::support::*;

const PROPERTIES: [(&str, &str); 9] = [
    ("buffer.0.format", "coresight"),
    ("source.0.name", "ETM_3"),
    ("source.0.type", "ETM4.2"),
    ("source.0.buffer", "0"),
    ("source.0.cpu", "3"),
    ("source.0.register.TRCTRACEIDR", "0x16"),
    ("source.0.register.TRCCONFIGR", "1"),
    ("source.0.register.TRCIDR0", "0x28000EA1"),
    ("source.0.register.TRCIDR2", "0X488"),
];

fn trace() -> Vec<u8> {
    frames(0x16, &start(TOP).atoms("EN").ignore(200))
}

fn snapshot(bytes: &[u8], changes: &[(&'static str, &'static str)]) -> Recording {
    Recording {
        properties: [&PROPERTIES, changes].concat(),
        ..raw(&[], bytes)
    }
}

#[test]
fn a_source_runs_on_its_core_whether_its_frames_come_from_memory_or_a_port() {
    for bytes in [trace(), on_port(&trace())] {
        let branches =
            snapshot(&bytes, &[]).branches_with(|context, _| (context.source, context.cpu));
        assert_eq!(branches[1..], [("jcc 1008 => 1000".into(), (0x16, 3))]);
    }
}

#[test]
fn a_mismatch_that_is_walked_past_costs_the_trace_up_to_the_next_address() {
    let call_not_taken = start(0x100c).atoms("N").atoms("E").address(TOP);
    let laps = (0..100).fold(call_not_taken, |trace, _| trace.atoms("NEE").address(TOP));
    let bytes = frames(0x16, &laps);
    let skipped = |trcconfigr| {
        let changes = [("source.0.register.TRCCONFIGR", trcconfigr)];
        snapshot(&bytes, &changes).skipped(error::MISMATCH)
    };
    assert!((1..50).contains(&skipped("1")));
    // The return stack turns the fast path off.
    assert_eq!(skipped("1"), skipped("0x1001"));
}

#[test]
fn a_source_of_an_unknown_type_is_skipped_with_a_note() {
    let lines = snapshot(&trace(), &[("source.1.type", "ELA")]).lines();
    assert_eq!(
        lines[0],
        "skipped ELA: its type `ELA` is none of ETM3, PTM, ETM4 and ETE"
    );
}

#[test]
fn bad_settings_are_refused_with_their_cause() {
    let refusal = |change| snapshot(&trace(), &[change]).open(|_| ()).unwrap_err();
    assert_eq!(
        refusal(("source.0.type", "PTM1.1")),
        "the trace source ETM_3 lacks the register ETMCR"
    );
    assert!(
        refusal(("source.0.register.TRCIDR2", "x"))
            .ends_with("has `x` in TRCIDR2, which is no number")
    );
    assert!(refusal(("buffer.0.format", "tape")).ends_with("has the unknown format `tape`"));
    assert!(
        refusal(("source.0.register.TRCTRACEIDR", "1")).contains("hold no trace with the trace id")
    );
    assert!(refusal(("source.0.register.TRCCONFIGR", "7")).contains("atoms for loads and stores"));
}
