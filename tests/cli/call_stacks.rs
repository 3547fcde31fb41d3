//! Call stacks are what the programs' sources say.

use crate::support::Case;
use ptframe_fixtures::packets::{EL0, Pt, etm4, frames, pt};
use ptframe_fixtures::recording::{Branch, Event, Sample, sample_type};
use ptframe_fixtures::{Elf, Format, Machine, Recording, Tracer};
use std::collections::BTreeSet;

const FORMATS: [Format; 5] = [
    Format::PT,
    Format::PT_CPU,
    Format::BTS,
    Format::ETM,
    Format::ETM_CPU,
];

/// Each sample's functions, the outermost first. Repeats are left out.
fn chains_with(case: &Case, options: &str) -> Vec<String> {
    let text = case.output(&format!("decode -F ip,sym {options}"));
    let chain = |sample: &str| {
        sample
            .lines()
            .rev()
            .filter_map(|line| line.split_whitespace().nth(1))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let mut chains: Vec<_> = text
        .split("\n\n")
        .map(chain)
        .filter(|chain| !chain.is_empty())
        .collect();
    chains.dedup();
    chains
}

fn chains(case: &Case) -> Vec<String> {
    chains_with(case, "--itrace=i1ig200")
}

/// `expected` leaves out `_start` and `main`, and `ignored` is a function whose own samples are not
/// checked.
#[track_caller]
fn assert_stacks(program: &str, ignored: &str, expected: &[&str]) {
    for format in [Format::PT, Format::PT_CPU, Format::ETM, Format::ETM_CPU] {
        let found = chains(&Case::of_program(program, format.isa(), format));
        let found = found
            .iter()
            .filter(|chain| !["_start", "_start main"].contains(&chain.as_str()));
        let found = found.filter(|chain| chain.rsplit(' ').next() != Some(ignored));
        let found: BTreeSet<_> = found
            .map(|chain| chain.trim_start_matches("_start main "))
            .collect();
        assert_eq!(found, expected.iter().copied().collect(), "{format:?}");
    }
}

#[test]
fn recursion_has_a_frame_for_each_call() {
    for format in [Format::PT, Format::PT_CPU, Format::ETM, Format::ETM_CPU] {
        let found = chains(&Case::of_program("recursion", format.isa(), format));
        let deepest = |name| {
            found
                .iter()
                .map(|chain| chain.matches(name).count())
                .max()
                .unwrap()
        };
        assert_eq!(
            [
                deepest("descend"),
                deepest("is_even"),
                deepest("is_odd"),
                deepest("fibonacci")
            ],
            [101, 6, 5, 8]
        );
        assert!(
            found
                .iter()
                .all(|chain| chain == "_start" || chain.starts_with("_start main")),
            "{format:?}"
        );
    }
}

#[test]
fn a_tail_call_replaces_its_caller() {
    assert_stacks("tail_calls", "", &["ping", "pong", "dispatch", "leaf"]);
}

#[test]
fn longjmp_leaves_all_the_frames_between() {
    let failing = "attempt outer middle inner fail";
    let mut expected: Vec<_> = failing
        .match_indices(' ')
        .map(|(end, _)| &failing[..end])
        .collect();
    expected.extend([failing, "attempt set_jump", "attempt recover"]);
    // The call of `long_jump` never returns, so its return address may lie beyond `fail`.
    assert_stacks("long_jump", "long_jump", &expected);
}

#[test]
fn a_retpoline_is_an_indirect_call() {
    let expected = [
        "apply",
        "apply indirect_thunk",
        "apply increment",
        "apply add_two",
        "apply add_two increment",
    ];
    assert_stacks("retpoline", "", &expected);
}

#[test]
fn each_coroutine_has_its_own_stack() {
    let expected = [
        "consume",
        "consume resume",
        "produce",
        "produce square",
        "produce yield",
    ];
    assert_stacks("coroutine", "switch_stack", &expected);
}

#[test]
fn a_call_trace_is_indented_by_depth() {
    for format in FORMATS {
        let case = Case::of_program("long_jump", format.isa(), format);
        let text = case.output("decode --itrace=c -F callindent");
        let indents = |name| -> BTreeSet<_> {
            text.lines()
                .filter(|line| line.trim() == name)
                .map(|line| line.find(name).unwrap() / 4)
                .collect()
        };
        assert_eq!(
            [indents("attempt"), indents("fail"), indents("recover")],
            [[2].into(), [6].into(), [3].into()]
        );
    }
}

#[test]
fn graph_function_and_stop_bt_cut_the_output() {
    let case = Case::of_program("long_jump", Format::PT.isa(), Format::PT);
    let calls = case.lines("decode --itrace=cr -F callindent --graph-function middle");
    assert_eq!(
        calls[..5],
        ["middle", "inner", "fail", "long_jump", "middle"]
    );
    assert!(
        chains_with(&case, "--itrace=i1ig --stop-bt middle")
            .contains(&"middle inner fail".to_owned())
    );
    assert!(
        chains_with(&case, "--itrace=i1ig2")
            .iter()
            .all(|chain| chain.split(' ').count() <= 2)
    );
}

#[test]
fn last_branches_are_the_branch_samples_before() {
    for format in [Format::PT, Format::PT_CPU, Format::ETM] {
        let mut before = Vec::new();
        let mut samples = 0;
        let case = Case::of_program("demo", format.isa(), format);
        let with_branches = case.lines("decode --itrace=i97ibl5 -F event,ip,addr,brstack");
        for line in &with_branches {
            let words: Vec<_> = line.split(' ').collect();
            if let [_, from, "=>", to] = words[..] {
                before.push(format!("0x{from}/0x{to}/"));
                continue;
            }
            let expected = before.iter().rev().take(5);
            assert_eq!(words[3..].len(), expected.len());
            assert!(
                words[3..]
                    .iter()
                    .zip(expected)
                    .all(|(found, expected)| found.starts_with(expected)),
                "{line}"
            );
            samples += 1;
        }
        assert!(samples > 10);
        let alone = case.lines("decode --itrace=i97il5 -F event,ip,addr,brstack");
        assert!(
            alone
                .iter()
                .eq(with_branches.iter().filter(|line| !line.contains("=>")))
        );
    }
}

const MAIN: u64 = 0x40_1000;
const OUTER: u64 = MAIN + 16;
const INNER: u64 = MAIN + 32;
const LEAF: u64 = MAIN + 48;
const HANDLER: u64 = MAIN + 64;
const RESTORER: u64 = MAIN + 80;

/// `main` calls `outer`, which calls `inner`, which calls through a register.
fn program() -> Elf {
    let functions: [(&str, &[u8]); 6] = [
        ("main", &[0xe8, 11, 0, 0, 0, 0x0f, 0x05]),
        ("outer", &[0xe8, 11, 0, 0, 0, 0xc3]),
        ("inner", &[0xff, 0xd0, 0xc3]),
        ("leaf", &[0x90, 0xc3]),
        ("handler", &[0xc3]),
        ("restorer", &[0x0f, 0x05]),
    ];
    let code: Vec<u8> = functions
        .iter()
        .flat_map(|(_, code)| code.iter().copied().chain([0x90; 16]).take(16))
        .collect();
    let starts = (MAIN..).step_by(16);
    starts.zip(functions).fold(
        Elf::program(Machine::X86_64, MAIN, &code),
        |elf, (at, (name, _))| elf.symbol(name, at, 16),
    )
}

fn case_of(recording: &Recording) -> Case {
    Case::of_bytes(&recording.to_bytes(), &[("/app", &program().to_bytes())])
}

fn traced(trace: &Pt) -> Case {
    let mut recording = Tracer {
        return_compression: false,
        ..Tracer::pt()
    }
    .recording();
    recording
        .exec("app")
        .mmap2(&program().mapping("/app"))
        .itrace_start()
        .aux(trace)
        .exit();
    case_of(&recording)
}

fn into_leaf() -> Pt {
    pt().psb().mode64().enable(MAIN).tip(LEAF)
}

#[test]
fn stacks_are_joined_across_an_overflow() {
    let trace = into_leaf()
        .overflow()
        .fup(OUTER + 5)
        .tip(MAIN + 5)
        .disable();
    let found = chains(&traced(&trace));
    assert_eq!(found[found.len() - 2..], ["main outer", "main"]);
}

#[test]
fn trace_that_starts_inside_returns_to_its_callers() {
    let trace = pt()
        .psb()
        .mode64()
        .enable(LEAF)
        .tip(INNER + 2)
        .tip(OUTER + 5)
        .tip(MAIN + 5)
        .disable();
    assert_eq!(chains(&traced(&trace)), ["leaf", "inner", "outer", "main"]);
}

#[test]
fn a_signal_handler_runs_on_top_of_what_it_interrupted() {
    let handled = into_leaf()
        .fup(LEAF + 1)
        .disable()
        .enable(HANDLER)
        .tip(RESTORER)
        .disable();
    let found = chains(&traced(
        &handled
            .enable(LEAF + 1)
            .tip(INNER + 2)
            .tip(OUTER + 5)
            .tip(MAIN + 5)
            .disable(),
    ));
    let below = "main outer inner leaf";
    assert_eq!(
        found[3..7],
        [
            below,
            &format!("{below} handler"),
            &format!("{below} restorer"),
            below
        ]
    );
    assert_eq!(found[7..], ["main outer inner", "main outer", "main"]);
}

#[test]
fn a_stack_deeper_than_the_frames_comes_back_whole() {
    const DEPTH: usize = 5000;
    let trace = (0..DEPTH)
        .fold(pt().psb().mode64().enable(MAIN), |trace, _| {
            trace.tip(INNER)
        })
        .tip(LEAF);
    let trace = (0..=DEPTH)
        .fold(trace, |trace, _| trace.tip(INNER + 2))
        .tip(OUTER + 5)
        .tip(MAIN + 5)
        .disable();
    let found = chains_with(&traced(&trace), "--itrace=i1ig4");
    assert!(found.contains(&"inner inner inner leaf".to_owned()));
    assert_eq!(
        found[found.len() - 3..],
        ["main outer inner", "main outer", "main"]
    );
}

#[test]
fn an_lbr_call_stack_is_the_user_part_of_a_chain() {
    let mut recording = Recording::per_thread();
    let event = Event::cycles().sampling(sample_type::CALLCHAIN | sample_type::BRANCH_STACK);
    let cycles = recording.add_event(event);
    let call = |from, to| Branch {
        from,
        to,
        ..Branch::default()
    };
    let callchain = vec![Sample::CONTEXT_USER, LEAF];
    let branches = vec![call(INNER, LEAF), call(OUTER, INNER)];
    recording.exec("app").mmap2(&program().mapping("/app"));
    recording.sample(
        cycles,
        Sample {
            callchain,
            branches,
            ..Sample::at(LEAF)
        },
    );
    let mut bytes = recording.to_bytes();
    assert_eq!(
        chains_with(
            &Case::of_bytes(&bytes, &[("/app", &program().to_bytes())]),
            ""
        ),
        ["leaf"]
    );
    // The header gives the attributes' offset, and `branch_sample_type` has the call stack mode in
    // bit 11.
    let attributes = u64::from_le_bytes(bytes[24..32].try_into().unwrap()) as usize;
    bytes[attributes + 73] |= 8;
    assert_eq!(
        chains_with(
            &Case::of_bytes(&bytes, &[("/app", &program().to_bytes())]),
            ""
        ),
        ["outer inner leaf"]
    );
}

#[test]
fn a_recorded_sample_gets_its_chain_and_branches_from_the_trace() {
    let mut recording = Tracer {
        return_compression: false,
        ..Tracer::pt().per_cpu(1)
    }
    .recording();
    let cycles = recording.add_event(Event::cycles());
    let before = pt()
        .timed_psb(1000)
        .mode64()
        .enable(MAIN)
        .tip(LEAF)
        .fup(LEAF + 1)
        .disable();
    let trace = before
        .tsc(3000)
        .enable(LEAF + 1)
        .tip(INNER + 2)
        .tip(OUTER + 5)
        .tip(MAIN + 5)
        .disable();
    recording
        .time(10)
        .exec("app")
        .mmap2(&program().mapping("/app"))
        .itrace_start();
    recording
        .time(2000)
        .sample(cycles, Sample::at(LEAF + 1))
        .time(4000)
        .aux(&trace)
        .exit();
    let case = case_of(&recording);
    assert_eq!(chains_with(&case, "--itrace=G"), ["main outer inner"]);
    let branches = case.lines("decode --itrace=L2 -F brstacksym");
    assert_eq!(
        branches,
        ["inner+0x0/leaf+0x0/-/-/-/0//- outer+0x0/inner+0x0/-/-/-/0//-"]
    );
}

#[test]
fn a_recorded_sample_gets_its_chain_and_branches_from_etm_too() {
    // main: bl outer; nop. outer: bl leaf; ret. leaf: nop; ret.
    let code = [
        0x9400_0002u32,
        0xd503_201f,
        0x9400_0002,
        0xd65f_03c0,
        0xd503_201f,
        0xd65f_03c0,
    ]
    .map(u32::to_le_bytes);
    let outer = MAIN + 8;
    let leaf = MAIN + 16;
    let program = Elf::program(Machine::Aarch64, MAIN, code.as_flattened());
    let program = program
        .symbol("main", MAIN, 8)
        .symbol("outer", outer, 8)
        .symbol("leaf", leaf, 8);
    let before = etm4()
        .sync()
        .trace_on()
        .address_in(MAIN, EL0.id(7))
        .atoms("EE")
        .irq(leaf + 4)
        .timestamp(1000);
    let after = before
        .trace_on()
        .address_in(leaf + 4, EL0.id(7))
        .atoms("E")
        .address(outer + 4)
        .timestamp(3000);
    let mut recording = Tracer::etm4().per_cpu(1).recording();
    let cycles = recording.add_event(Event::cycles());
    recording
        .thread(7, 7)
        .time(10)
        .exec("app")
        .mmap2(&program.mapping("/app"))
        .itrace_start();
    recording.time(2000).sample(cycles, Sample::at(leaf + 4));
    recording
        .time(4000)
        .aux(&frames(
            Tracer::trace_id(0),
            &after.atoms("E").address(MAIN + 4),
        ))
        .exit();
    let case = Case::of_bytes(&recording.to_bytes(), &[("/app", &program.to_bytes())]);
    assert_eq!(chains_with(&case, "--itrace=G"), ["main outer"]);
    let branches = case.lines("decode --itrace=L2 -F brstacksym");
    assert!(
        branches[0].starts_with("outer+0x0/leaf+0x0/")
            && branches[0].contains(" main+0x0/outer+0x0/"),
        "{branches:?}"
    );
}
