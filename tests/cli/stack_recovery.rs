//! Call stacks where the flow is not what the code suggests: crashes, retpolines, forks and gaps.

use crate::support::Case;
use ptframe_fixtures::packets::{Pt, pt};
use ptframe_fixtures::{Elf, Machine, Recording, Tracer};
use serde_json::{Value, json};

const MAIN: u64 = 0x40_0000;
const WORK: u64 = MAIN + 0x10;
const THUNK: u64 = MAIN + 0x20;
const SPAWN: u64 = MAIN + 0x30;

fn app() -> Elf {
    let functions: [(&str, &[u8]); 4] = [
        // call *%rax; syscall
        ("main", &[0xff, 0xd0, 0x0f, 0x05]),
        // jne work; ret
        ("work", &[0x75, 0xfe, 0xc3]),
        // call 1f; int3; 1: ret
        ("__x86_indirect_thunk_rax", &[0xe8, 1, 0, 0, 0, 0xcc, 0xc3]),
        // syscall; ret
        ("spawn", &[0x0f, 0x05, 0xc3]),
    ];
    let mut code = Vec::new();
    for (_, bytes) in functions {
        code.extend(bytes);
        code.resize(code.len().next_multiple_of(16), 0x90);
    }
    let mut elf = Elf::program(Machine::X86_64, MAIN, &code).symbol("__work", WORK, 16);
    for ((name, _), start) in functions.into_iter().zip((MAIN..).step_by(16)) {
        elf = elf.symbol(name, start, 16);
    }
    elf
}

fn started(tracer: Tracer) -> Recording {
    let tracer = Tracer {
        return_compression: false,
        ..tracer
    };
    let mut recording = tracer.recording();
    recording
        .time(1)
        .thread(7, 7)
        .exec("app")
        .mmap2(&app().mapping("/app"));
    recording
}

fn case_of(recording: &Recording) -> Case {
    Case::of_bytes(&recording.to_bytes(), &[("/app", &app().to_bytes())])
}

fn traced(trace: &Pt) -> Case {
    case_of(started(Tracer::pt()).itrace_start().aux(trace))
}

/// Tracing begins in `main`, which calls `target`.
fn call(target: u64) -> Pt {
    pt().psb().mode64().enable(MAIN).tip(target)
}

fn report(case: &Case, options: &str) -> Value {
    serde_json::from_str(&case.output(&format!("report {options} --json"))).unwrap()
}

#[test]
fn a_call_through_null_ends_at_address_0() {
    let report = report(&traced(&call(0).fup(0).disable()), "--last 2");
    let thread = &report["threads"][0];
    assert_eq!(thread["events"][0]["kind"], "call", "{thread:#}");
    assert_eq!(thread["events"][1]["kind"], "interrupt");
    assert_eq!(thread["events"][1]["at"]["address"], "0x0");
    assert_eq!(thread["stack"][0]["at"]["address"], "0x0");
    assert_eq!(thread["stack"][1]["at"]["symbol"], "main+0x0");
}

#[test]
fn a_call_trace_names_the_callee_of_a_retpoline() {
    let case = traced(&call(THUNK).tip(WORK).tnt("0").tip(MAIN + 2).disable());
    let names = |option: &str| -> Vec<String> {
        let lines = case.lines(&format!("decode {option}"));
        let last_words = lines
            .iter()
            .filter_map(|line| line.split_whitespace().last());
        last_words
            .filter(|word| word.contains("work"))
            .map(String::from)
            .collect()
    };
    assert_eq!(names("--call-trace"), ["work"]);
    assert_eq!(names("--call-ret-trace"), ["work", "work"]);
    assert_eq!(names("--call-trace --graph-function work"), ["work"]);
}

#[test]
fn a_function_is_found_by_any_of_its_symbols() {
    let case = traced(&call(WORK).tnt("0").tip(MAIN + 2).disable());
    for name in ["work", "__work"] {
        assert_eq!(report(&case, &format!("--function {name}"))["calls"], 1);
        assert_eq!(
            report(&case, &format!("--callers {name}"))["callers"][1]["name"],
            "main"
        );
    }
}

#[test]
fn a_final_stack_marks_the_frames_that_are_older_than_a_gap() {
    let marks = |trace: Pt| {
        let report = report(&traced(&trace.tnt("1").fup(WORK).disable()), "--last 1");
        let top = &report["threads"][0]["stack"][0];
        json!([top["function"]["name"], top["guessed"]])
    };
    assert_eq!(marks(call(WORK)), json!(["work", false]));
    assert_eq!(
        marks(call(WORK).overflow().fup(WORK)),
        json!(["work", true])
    );
}

#[test]
fn a_forked_child_on_another_cpu_inherits_its_parents_stack() {
    let begin = |trace: Pt, time: u64, at: u64| trace.timed_psb(time).mode64().enable(at);
    let mut recording = started(Tracer::pt().per_cpu(2));
    recording.cpu(1).time(500).itrace_start().switch_in();
    recording.time(2000).fork(8, 8);
    recording
        .thread(8, 8)
        .cpu(0)
        .time(3500)
        .itrace_start()
        .switch_in();
    let forked = begin(pt(), 1000, MAIN).tip(SPAWN).disable();
    let parent = begin(forked, 3000, SPAWN + 2).tip(MAIN + 2).disable();
    let child = begin(pt(), 4000, SPAWN + 2).tip(MAIN + 2).disable();
    recording
        .time(9000)
        .aux(&child)
        .thread(7, 7)
        .cpu(1)
        .aux(&parent);
    let case = case_of(&recording);
    let folded = case.lines("export --tid 8 --format folded --mark-guesses -o -");
    assert_eq!(folded, ["app;main 1", "app;main;spawn 1"]);
    let chains = case.output("decode --tid 8 --itrace=i1ig -F ip,sym");
    assert_eq!(chains.matches("main").count(), 2, "{chains}");
}
