//! What the outputs make of CoreSight trace that is lost, that stops and starts, or that is raw.

use crate::support::{Case, Run, ptframe};
use ptframe_fixtures::Tracer;
use ptframe_fixtures::packets::{EL0, Etm4, etm4, frames, interleaved_frames};
use ptframe_testkit::recording::{Elf, Machine, Recording, aux_flags};

const MAIN: u64 = 0x40_1000;
const TID: u32 = 7;

fn app() -> Elf {
    let code: [u32; 6] = [
        0xd503_201f, // 1000 main: nop
        0x9400_0003, // 1004 bl work
        0x54ff_ffc1, // 1008 b.ne main
        0xd400_0001, // 100c svc
        0xd503_201f, // 1010 work: nop
        0xd65f_03c0, // 1014 ret
    ];
    Elf::program(Machine::Aarch64, MAIN, &code.map(u32::to_le_bytes).concat())
        .symbol("main", MAIN, 16)
        .symbol("work", MAIN + 16, 8)
}

/// A recording of the program, to which `add_trace` adds the trace.
fn case(tracer: Tracer, add_trace: impl FnOnce(&mut Recording)) -> Case {
    let mut recording = tracer.recording();
    recording.thread(TID, TID).time(10).exec("app");
    recording.mmap2(&app().mapping("/app"));
    add_trace(&mut recording);
    Case::of_bytes(&recording.to_bytes(), &[("/app", &app().to_bytes())])
}

fn begin(trace: Etm4) -> Etm4 {
    trace.trace_on().address_in(MAIN, EL0.id(TID))
}

/// Calls `work` and returns, which is four instructions.
fn call(trace: Etm4) -> Etm4 {
    trace.atoms("EE").address(MAIN + 8)
}

fn of_trace(trace: &[u8]) -> Case {
    case(Tracer::etm4(), |recording| {
        recording.aux(&frames(Tracer::trace_id(0), trace));
    })
}

fn stats(case: &Case) -> serde_json::Value {
    serde_json::from_str(&case.output("stats --json")).unwrap()
}

#[test]
fn a_trbe_wrap_is_one_loss_whichever_flags_tell_of_it() {
    use aux_flags::{COLLISION, CORESIGHT_RAW, PARTIAL, TRUNCATED};
    let trace = call(begin(etm4().ignore(256).sync())).atoms("E");
    let with_flags = |flags| {
        case(Tracer::etm4(), |recording| {
            recording.aux_with(&trace, CORESIGHT_RAW | flags, 0);
            recording.aux_with(&trace, CORESIGHT_RAW, 0);
        })
    };
    for flags in [COLLISION, PARTIAL, COLLISION | TRUNCATED] {
        let case = with_flags(flags);
        let run = case.run("decode --itrace=be --strict");
        assert_eq!(run.status, Some(1));
        assert_eq!(run.output.matches("Lost trace data").count(), 1);
        assert_eq!(run.errors.matches("warning").count(), 1, "{}", run.errors);
        assert!(run.errors.contains("lost while recording (1 time)"));
        assert!(case.output("info").contains("trace after 1 full buffer"));
        let report = case.output("report --json");
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        assert_eq!(report["gaps"], 1);
    }
    let clean = with_flags(0).run("decode --itrace=be --strict");
    assert_eq!((clean.status, &*clean.errors), (Some(0), ""));
}

#[test]
fn a_share_of_a_shared_sink_is_of_its_real_size() {
    let mut good = begin(etm4().sync());
    while good.len() < 4190 {
        good = call(good).atoms("E");
    }
    let unmapped = etm4().sync().address_in(0x5000, EL0.id(TID));
    let unmapped = unmapped.clone().atoms(&"EEE".repeat(1400 - unmapped.len()));
    let sink = interleaved_frames(&[
        (Tracer::trace_id(0), &good),
        (Tracer::trace_id(1), &unmapped),
    ]);
    let tracer = Tracer {
        timed: false,
        ..Tracer::etm4().per_cpu(2)
    };
    let stats = stats(&case(tracer, |recording| {
        recording.aux(&sink);
    }));
    assert_eq!(stats["trace_bytes"], sink.len());
    assert_eq!(stats["undecoded_bytes"], sink.len() / 4);
}

#[test]
fn time_asleep_in_a_system_call_belongs_to_no_function() {
    let case = case(Tracer::etm4().per_cpu(2), |recording| {
        for (second, cpu) in [(1, 0), (2, 1), (3, 0)] {
            let time = second * 1_000_000_000;
            let trace = call(begin(etm4().sync()).timestamp(time)).atoms("N");
            let trace = trace.call(MAIN + 16).timestamp(time + 20);
            recording.cpu(cpu).time(time - 100).switch_in();
            recording.time(time + 100).switch_out();
            recording.aux(&frames(Tracer::trace_id(cpu), &trace));
        }
    });
    let report = case.output("report");
    assert!(report.contains("running for 60 ns"), "{report}");
}

#[test]
fn trace_without_thread_ids_takes_its_threads_from_switch_records_or_warns() {
    let case = case(Tracer::etm4().per_cpu(1), |recording| {
        recording.fork(TID, 8);
        let mut trace = etm4().sync();
        for (time, tid) in [(1000, TID), (2000, 8), (3000, TID)] {
            recording.thread(TID, tid).time(time - 100).switch_in();
            recording.time(time + 100).switch_out();
            trace = trace.trace_on().address_in(MAIN, EL0).timestamp(time);
            trace = call(trace).atoms("N").call(MAIN + 16);
        }
        recording.aux(&frames(Tracer::trace_id(0), &trace));
    });
    let run = case.run("decode --itrace=c -F tid,flags");
    let calls = run.output.lines().filter(|line| line.contains(" call"));
    let threads: Vec<_> = calls
        .flat_map(|line| line.split_whitespace().next())
        .collect();
    assert_eq!((threads, &*run.errors), (vec!["7", "8", "7"], ""));
    let untimed = case.run("decode --itrace=Zb");
    assert!(untimed.errors.contains("no thread ids"), "{untimed:?}");
}

#[test]
fn a_profile_has_the_last_branch_which_perfs_text_lacks() {
    let case = of_trace(&begin(etm4().sync()).atoms("E"));
    assert_eq!(case.lines("decode --itrace=b -F ip,addr"), ["0 => 401000"]);
    assert!(autofdo(&case).contains("1004->0:1"));
}

#[test]
fn a_branch_that_was_not_taken_at_the_end_of_a_trace_is_not_in_a_profile() {
    let window = |trace| call(begin(trace)).atoms("N");
    let profile = autofdo(&of_trace(&window(window(etm4().sync()))));
    assert!(profile.contains("1008-1008:2"), "{profile}");
    assert!(!profile.contains("1008->"), "{profile}");
}

fn autofdo(case: &Case) -> String {
    case.output("export --format autofdo -o profiles");
    let mut files = std::fs::read_dir(case.folder.path().join("profiles")).unwrap();
    std::fs::read_to_string(files.next().unwrap().unwrap().path()).unwrap()
}

#[test]
fn each_window_of_a_strobed_trace_ends_in_a_sample_with_its_own_branches() {
    let trace = (0..3).fold(etm4().sync(), |trace, _| call(begin(trace)).atoms("E"));
    let lines = of_trace(&trace).lines("decode --itrace=i1000il -F period,ip,brstack");
    let sample = "5 401008 0x401014/0x401008/P/-/-/0//- 0x401004/0x401010/P/-/-/0//-";
    assert_eq!(lines, [sample; 3]);
}

#[test]
fn a_raw_trace_prints_the_times_of_its_timestamps() {
    let trace = call(begin(etm4().sync()).timestamp(50)).atoms("N");
    let case = Case::of_bytes(&trace, &[("/app", &app().to_bytes())]);
    let image = format!("root/app:{}@{MAIN:#x}", app().code_offset());
    let line = "decode --plugin cs-etm --raw perf.data --option timestamp-frequency=50000000 \
        --itrace=b --ns -F time,ip --image";
    let mut command = ptframe();
    command.current_dir(&case.folder);
    let output = Run::of(command.args(line.split_whitespace()).arg(image)).success();
    assert_eq!(output.matches(" 0.000001000:").count(), 3, "{output}");
}
