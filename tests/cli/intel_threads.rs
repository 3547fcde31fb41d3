//! The thread and the time of Intel PT's branches, where the records or the packets say little.

use crate::support::{Case, Run, ptframe};
use crate::time_order::{TOP, case_of, spin};
use ptframe_fixtures::Tracer;
use ptframe_fixtures::packets::pt;

#[test]
fn threads_that_never_switch_are_those_with_which_tracing_began() {
    let mut recording = Tracer::pt().per_cpu(2).recording();
    recording.thread(100, 100).time(1).exec("main");
    recording.mmap2(&spin().mapping("/spin"));
    recording.cpu(0).thread(100, 101).time(10).itrace_start();
    recording.cpu(1).thread(100, 102).time(20).itrace_start();
    for (cpu, time) in [(0, 1000), (1, 2000)] {
        let trace = pt().timed_psb(time).mode64().enable(TOP).tnt("0").disable();
        recording.cpu(cpu).thread(100, 100).time(9000).aux(&trace);
    }
    assert_eq!(
        case_of(&recording).lines("decode --itrace=b -F tid,cpu"),
        ["101 [000]", "101 [000]", "102 [001]", "102 [001]"]
    );
}

#[test]
fn a_raw_trace_has_times_if_the_clocks_ratio_is_given() {
    let first = pt().timed_psb(100_000).mode64().enable(TOP).tnt("1");
    let trace = first.tsc(200_000).tnt("1");
    let case = Case::of_bytes(&trace, &[("code", &[0x75, 0xfe])]);
    let line = "decode --plugin intel-pt --raw perf.data --image root/code@0x400000 \
        --option nominal-ratio=20 --itrace=b --ns -F time";
    let mut command = ptframe();
    command
        .current_dir(&case.folder)
        .args(line.split_whitespace());
    let output = Run::of(&mut command).success();
    assert_eq!(
        output.split_whitespace().collect::<Vec<_>>(),
        ["0.000050000:", "0.000050000:", "0.000100000:"]
    );
}
