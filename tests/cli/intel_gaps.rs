//! Trace that Intel PT and BTS have lost: each loss is one gap, at its place, for every thread and
//! every range of time that it hits.

use crate::support::Case;
use ptframe_fixtures::packets::{Pt, bts, pt};
use ptframe_fixtures::recording::aux_flags::TRUNCATED;
use ptframe_fixtures::{Elf, Machine, Recording, Tracer};
use serde_json::Value;

const MAIN: u64 = 0x40_0000;
const WORK: u64 = MAIN + 0x10;
const LIBRARY: u64 = 0x7f00_0000_0000;

fn app() -> Elf {
    #[rustfmt::skip]
    let code = [
        0xe8, 0x0b, 0, 0, 0, // 00 call work
        0x75, 0xf9,          // 05 jne main
        0x0f, 0x05,          // 07 syscall
        0xff, 0xd0,          // 09 call *%rax
        0xeb, 0xfc,          // 0b jmp 09
        0x90, 0x90, 0x90,
        0x75, 0xfe,          // 10 work: jne work
        0xc3,                // 12 ret
    ];
    Elf::program(Machine::X86_64, MAIN, &code)
        .symbol("main", MAIN, 0x10)
        .symbol("work", WORK, 3)
}

fn started(tracer: Tracer) -> Recording {
    let mut recording = tracer.recording();
    recording.time(1).exec("app").mmap2(&app().mapping("/app"));
    recording
}

fn case_of(recording: &Recording) -> Case {
    Case::of_bytes(&recording.to_bytes(), &[("/app", &app().to_bytes())])
}

fn json(case: &Case, line: &str) -> Value {
    serde_json::from_str(&case.output(&format!("{line} --json"))).unwrap()
}

/// The number of gaps in the call stacks that `options` select.
fn marked_gaps(case: &Case, options: &str) -> usize {
    let text = case.output(&format!("report --last 1000 {options}"));
    text.matches("[gap: ").count()
}

/// Tracing begins in `main`, which calls `work`.
fn enter_work(trace: Pt, time: u64) -> Pt {
    trace.timed_psb(time).mode64().enable(MAIN).tnt("1")
}

/// Tracing begins in `work`, which returns, and `main` ends.
fn leave_work(trace: Pt) -> Pt {
    let returned = trace.mode64().enable(WORK).tnt("0").tip(MAIN + 5);
    returned.tnt("0").disable()
}

/// A call of `work` that loses the 5 ms from 1 ms on.
fn call_across_full_buffer() -> Case {
    let mut recording = started(Tracer::pt().per_cpu(1));
    recording.itrace_start().switch_in();
    let before = enter_work(pt(), 1_000_000);
    recording.time(1_001_000).aux_with(&before, TRUNCATED, 0);
    recording
        .time(7_000_000)
        .aux(&leave_work(pt().tsc(6_000_000)));
    case_of(&recording)
}

#[test]
fn a_full_buffer_is_printed_counted_and_marked_once() {
    let case = call_across_full_buffer();
    let errors = case.lines("decode --itrace=e");
    assert_eq!(errors.len(), 1, "{errors:?}");
    assert!(errors[0].contains("time 0.001001000"), "{errors:?}");
    assert!(errors[0].ends_with("Lost trace data"), "{errors:?}");
    assert_eq!(json(&case, "stats")["errors"], 1);
    assert_eq!(marked_gaps(&case, ""), 1);
    let slowest = &json(&case, "report --function work")["slowest"][0];
    assert_eq!(slowest["has_gap"], true);
    assert!(slowest["running_ns"].as_u64().unwrap() < 1000, "{slowest}");
}

#[test]
fn a_range_of_time_inside_a_full_buffers_gap_has_that_loss() {
    let case = call_across_full_buffer();
    for range in ["0.003,0.004", "0.0005,0.0065"] {
        assert_eq!(json(&case, &format!("stats --time {range}"))["errors"], 1);
        assert_eq!(json(&case, &format!("report --time {range}"))["gaps"], 1);
    }
    assert_eq!(json(&case, "stats --time 0.006,0.007")["errors"], 0);
}

#[test]
fn a_thread_that_ran_while_the_buffer_was_full_has_a_gap_too() {
    let mut recording = started(Tracer::pt().per_cpu(1));
    recording
        .thread(7, 7)
        .exec("app")
        .mmap2(&app().mapping("/app"));
    recording.thread(7, 8).time(500).switch_in();
    recording.thread(7, 7).time(1500).switch_in();
    let preempted = enter_work(pt(), 1000).interrupt(WORK);
    let before = enter_work(preempted, 2000);
    recording.time(2500).aux_with(&before, TRUNCATED, 0);
    recording.thread(7, 8).time(3000).switch_in();
    recording.thread(7, 7).time(4000).switch_in();
    recording.time(9000).aux(&leave_work(pt().timed_psb(5000)));
    assert_eq!(marked_gaps(&case_of(&recording), "--tid 8"), 1);
}

#[test]
fn a_full_bts_buffer_is_one_gap() {
    let mut recording = started(Tracer::bts());
    recording.aux_with(&bts().branch(MAIN, WORK), TRUNCATED, 0);
    recording.aux(&bts().branch(WORK + 2, MAIN + 5));
    let case = case_of(&recording);
    assert_eq!(case.lines("decode --itrace=e").len(), 1);
    assert_eq!(json(&case, "stats")["errors"], 1);
    assert_eq!(marked_gaps(&case, ""), 1);
}

/// The thread enters `work` on CPU 1, and then runs on CPU 0, whose ring has overwritten that. It
/// leaves `work` on `last_cpu`.
fn snapshots_after_migration(last_cpu: u32) -> Case {
    let mut recording = started(Tracer {
        snapshot: true,
        ..Tracer::pt().per_cpu(2)
    });
    recording.cpu(1).time(500).switch_in();
    recording.cpu(0).time(2000).switch_in();
    recording.cpu(last_cpu).time(8000).switch_in();
    let mut rings = [pt().tnt("1"), enter_work(pt(), 1000).interrupt(WORK)];
    let last = &mut rings[last_cpu as usize];
    *last = leave_work(last.clone().timed_psb(9000));
    recording.cpu(0).time(20_000);
    recording.snapshot(1 << 20, &rings[0].clone().timed_psb(10_000));
    recording.cpu(1).snapshot(0, &rings[1]);
    case_of(&recording)
}

#[test]
fn no_call_is_carried_across_trace_that_a_ring_has_overwritten() {
    for last_cpu in [0, 1] {
        let case = snapshots_after_migration(last_cpu);
        for split in [1, 1 << 20] {
            let report = json(
                &case,
                &format!("report --function work --segment-bytes {split}"),
            );
            assert_eq!(report["calls"], 0, "{report}");
            assert_eq!(report["incomplete_calls"], 2, "{report}");
            assert_eq!(report["gaps"], 1, "{report}");
        }
    }
}

/// Five calls into a library that is missing, each of which lasts from N ms to N.9 ms.
fn calls_to_missing_library() -> Case {
    let mut recording = started(Tracer::pt().per_cpu(1));
    let library = Elf::program(Machine::X86_64, LIBRARY, &[0xc3]);
    recording.mmap2(&library.mapping("/libgone.so")).switch_in();
    let mut trace = pt().timed_psb(500_000).mode64().enable(MAIN + 9);
    for call in 1..=5 {
        let time = call * 1_000_000;
        let inside = trace.tsc(time).tip(LIBRARY).tnt("1");
        trace = inside.tsc(time + 900_000).tnt("1").tip(MAIN + 11);
    }
    recording.time(9_000_000).aux(&trace);
    case_of(&recording)
}

#[test]
fn a_range_of_time_inside_a_missing_library_names_it() {
    let case = calls_to_missing_library();
    for command in ["stats", "report", "decode"] {
        let run = case.run(&format!("{command} --strict --time 0.0042,0.0043"));
        assert_eq!(run.status, Some(1), "{run:?}");
        assert!(run.errors.contains("/libgone.so"), "{run:?}");
    }
    assert_eq!(json(&case, "report --time 0.0042,0.0043")["gaps"], 1);
    assert_eq!(json(&case, "stats --time 0.00492,0.00499")["errors"], 0);
}

#[test]
fn each_visit_to_a_missing_library_is_a_gap_though_only_two_are_printed() {
    let case = calls_to_missing_library();
    assert_eq!(case.lines("decode --itrace=e").len(), 2);
    assert_eq!(marked_gaps(&case, ""), 5);
}
