//! The edge with which a trace ends.

use ptframe_fixtures::packets::{EL0, EL2};
use ptframe_sdk::branch::{CALL, FALLS_THROUGH, NO_SAMPLE, TAKEN, TRACE_END};

use crate::support::*;

#[test]
fn the_last_branch_of_a_stream_is_an_edge_but_no_sample() {
    let last_flags = |trace: &[u8]| {
        let flags = raw(&[], trace).edges().last().unwrap().flags;
        flags & (CALL | FALLS_THROUGH | NO_SAMPLE | TAKEN | TRACE_END)
    };
    let end = NO_SAMPLE | TAKEN | TRACE_END;
    assert_eq!(last_flags(&start(TOP).atoms("NE")), end | CALL);
    assert_eq!(last_flags(&start(TOP).atoms("N")), end | FALLS_THROUGH);
}

#[test]
fn an_exception_into_untraced_code_has_its_target_except_in_perfs_text() {
    let trace = start(TOP).irq(0x1008).address_in(0x8000, EL2);
    let trace = trace.trace_on().address_in(0x1008, EL0).atoms("N");
    assert_eq!(lines(&trace)[1], "end hw int 1004 => 8000");
    assert_eq!(raw(&[], &trace).edges()[1].target_level, 2);
    let recording = perf(&[cpu(0, 0)]).aux(0, UNFORMATTED, &trace);
    assert_eq!(recording.lines()[1], "end hw int 1004 => 0");
}
