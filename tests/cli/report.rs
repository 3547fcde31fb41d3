//! `ptframe report`, and the exports that are made from call stacks.

use crate::support::Case;
use ptframe_fixtures::packets::{Pt, pt};
use ptframe_fixtures::{Elf, Format, Isa, Machine, Program, Tracer};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const HOSTILE: &str = "</script>'; --\x1b[2J\nx";

fn parse(case: &Case, line: &str) -> Value {
    serde_json::from_str(&case.output(&format!("{line} --json"))).unwrap()
}

fn named<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["functions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["name"] == name)
        .unwrap()
}

fn column(rows: &Value, pointer: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

fn folded(case: &Case, options: &str) -> BTreeMap<String, u64> {
    let text = case.output(&format!("export --format folded -o - {options}"));
    let lines = text.lines().map(|line| line.rsplit_once(' ').unwrap());
    lines
        .map(|(path, count)| (path.to_owned(), count.parse().unwrap()))
        .collect()
}

fn demo(format: Format) -> Case {
    Case::of_program("demo", format.isa(), format)
}

/// `main` calls `outer`, which calls a loop named `inner`. Nothing calls the loop `stray`.
fn by_hand(inner: &str, trace: &[u8]) -> Case {
    let mut code = [0x90; 0x40];
    code[..7].copy_from_slice(&[0xe8, 0x0b, 0, 0, 0, 0x0f, 0x05]);
    code[0x10..0x16].copy_from_slice(&[0xe8, 0x0b, 0, 0, 0, 0xc3]);
    code[0x20..0x23].copy_from_slice(&[0x75, 0xfe, 0xc3]);
    code[0x30..0x34].copy_from_slice(&[0x75, 0xfe, 0x0f, 0x05]);
    let symbols = [
        ("main", 0x1000),
        ("outer", 0x1010),
        (inner, 0x1020),
        ("stray", 0x1030),
    ];
    let program = Elf::program(Machine::X86_64, 0x1000, &code);
    let program = symbols.into_iter().fold(program, |program, (name, start)| {
        program.symbol(name, start, 16)
    });
    let mut recording = Tracer::pt().recording();
    recording
        .exec("app")
        .mmap2(&program.mapping("/app"))
        .itrace_start()
        .aux(trace)
        .exit();
    Case::of_bytes(&recording.to_bytes(), &[("/app", &program.to_bytes())])
}

#[test]
fn folded_stacks_sum_to_the_execution_and_agree_between_encodings() {
    let per_thread = [Format::PT, Format::ETM].map(|format| folded(&demo(format), ""));
    // BTS does not tell what ran after its last branch.
    assert!(
        folded(&demo(Format::BTS), "")
            .keys()
            .eq(per_thread[0].keys())
    );
    for (name, format) in Format::ALL
        .into_iter()
        .filter(|&(_, format)| format != Format::BTS)
    {
        let stacks = folded(&demo(format), "");
        let isa = format.isa();
        assert_eq!(
            stacks.values().sum::<u64>(),
            Program::load("demo", isa).truth().instructions,
            "{name}"
        );
        assert_eq!(stacks, per_thread[usize::from(isa != Isa::X86)], "{name}");
    }
}

#[test]
fn filters_change_counts_as_in_stats_but_not_stacks() {
    let case = demo(Format::PT_CYC);
    let all = folded(&case, "");
    for filter in [
        "--cpu 1",
        "--cpu 0,2",
        "--time 40%-60%",
        "--time 10%/2,10%/9 --segment-bytes 1",
    ] {
        let part = folded(&case, filter);
        assert!(
            !part.is_empty() && part.iter().all(|(path, count)| count <= &all[path]),
            "{filter}"
        );
        assert_eq!(
            part.values().sum::<u64>(),
            parse(&case, &format!("stats {filter}"))["instructions"],
            "{filter}"
        );
    }
}

#[test]
fn recursion_counts_once_in_a_total() {
    let case = Case::of_program("recursion", Isa::X86, Format::PT);
    let report = parse(&case, "report");
    let fibonacci = named(&report, "fibonacci");
    assert_eq!(
        (&fibonacci["calls"], &named(&report, "descend")["calls"]),
        (&json!(67), &json!(101))
    );
    assert_eq!(
        fibonacci["total_instructions"],
        fibonacci["own_instructions"]
    );
    let callers = &parse(&case, "report --callers fibonacci --max-depth 1")["callers"];
    assert_eq!(
        column(callers, "/name"),
        json!(["fibonacci", "main", "fibonacci"])
    );
    assert_eq!(column(callers, "/calls"), json!([67, 1, 66]));
    assert_eq!(
        callers[1]["total_instructions"],
        fibonacci["total_instructions"]
    );
}

#[test]
fn a_tree_is_pruned_by_depth_and_share() {
    let case = Case::of_program("recursion", Isa::X86, Format::PT);
    let tree = &parse(&case, "report --tree --max-depth 3 --min-share 20")["tree"];
    assert_eq!(column(tree, "/depth"), json!([0, 1, 2, 3, 3]));
    assert_eq!(
        (&tree[0]["name"], &tree[2]["name"]),
        (&json!("recursion"), &json!("main"))
    );
}

#[test]
fn the_slowest_call_can_be_passed_to_time() {
    let case = demo(Format::PT_CYC);
    let report = parse(&case, "report --function is_prime");
    assert_eq!(
        (&report["calls"], &report["unit"]),
        (&json!(198), &json!("ns"))
    );
    let slowest = &report["slowest"][0];
    assert_eq!(slowest["latency_ns"], report["latency"]["max"]);
    assert_eq!(slowest["caller"]["name"], "count_primes");
    let again = parse(
        &case,
        &format!(
            "report --function is_prime --time {}",
            slowest["time"].as_str().unwrap()
        ),
    );
    assert_eq!(&again["slowest"][0], slowest);
}

#[test]
fn time_switched_out_is_in_latency_but_not_in_costs() {
    let case = demo(Format::PT_CYC);
    let costs = parse(&case, "report");
    let latency = parse(&case, "report --function main");
    let [running, whole] =
        ["running_ns", "latency_ns"].map(|key| latency["slowest"][0][key].as_u64().unwrap());
    let total = named(&costs, "main")["total_time_ns"].as_u64().unwrap();
    // Each path's time is rounded down.
    assert!(
        running < whole && running.abs_diff(total) < 200,
        "{running} {whole} {total}"
    );
    // The recording's clock runs with the instructions, and no timestamp ever falls in `swap`.
    let share = |key, whole: &str| {
        named(&costs, "swap")[key].as_f64().unwrap() / costs[whole].as_f64().unwrap()
    };
    assert!(
        (share("own_time_ns", "time_ns") / share("own_instructions", "instructions") - 1.0).abs()
            < 0.3
    );
    assert_eq!(
        folded(&case, "--weight time").values().sum::<u64>(),
        costs["time_ns"]
    );
}

#[test]
fn a_call_lasts_through_its_tail_calls() {
    let case = Case::of_program("tail_calls", Isa::X86, Format::PT);
    let costs = parse(&case, "report");
    let latency = parse(&case, "report --function ping");
    let own = |name| named(&costs, name)["own_instructions"].as_u64().unwrap();
    assert_eq!(
        (&latency["calls"], &latency["unit"]),
        (&json!(10), &json!("instructions"))
    );
    assert_eq!(
        latency["latency"]["p50"],
        ["ping", "pong", "dispatch", "leaf"]
            .map(own)
            .iter()
            .sum::<u64>()
            / 10
    );
}

#[test]
fn callers_that_show_only_by_returns_are_marked_and_get_their_callees() {
    let case = by_hand(
        "inner",
        &pt()
            .psb()
            .mode64()
            .enable(0x1020)
            .tnt("110")
            .tip(0x1015)
            .tip(0x1005)
            .disable(),
    );
    let expected = ["app;main 1", "app;main;outer 1", "app;main;outer;inner 4"];
    assert_eq!(case.lines("export --format folded -o -"), expected);
    assert_eq!(
        case.lines("export --format folded --mark-guesses -o -")[1],
        "app;main ?;outer ? 1"
    );
    assert_eq!(
        parse(&case, "report --function outer")["incomplete_calls"],
        1
    );
}

#[test]
fn many_fragments_of_one_stack_are_one_path() {
    let fragment = |trace: Pt, _| trace.enable(0x1020).tnt("0").tip(0x1015).disable();
    let case = by_hand("inner", &(0..50_000).fold(pt().psb().mode64(), fragment));
    assert_eq!(
        case.lines("export --format folded -o -"),
        ["app;outer 50000", "app;outer;inner 100000"]
    );
}

#[test]
fn a_stack_is_joined_across_an_overflow_and_the_gap_is_shown() {
    let case = by_hand(
        "inner",
        &pt()
            .psb()
            .mode64()
            .enable(0x1000)
            .tnt("11")
            .overflow()
            .fup(0x1030)
            .tnt("0")
            .disable(),
    );
    assert_eq!(folded(&case, "")["app;main;outer;inner;stray"], 2);
    let text = case.output("report");
    assert!(
        text.contains("stray ?") && text.contains("has 1 gap"),
        "{text}"
    );
    let thread = &parse(&case, "report --last 3")["threads"][0];
    assert_eq!(
        column(&thread["events"], "/cause"),
        json!(["overflow", null, null])
    );
    let timeline = case.output("export --format perfetto --min-duration 1000 --max-depth 1 -o -");
    assert!(timeline.contains("[gap: overflow]") && !timeline.contains("inner"));
}

#[test]
fn the_last_calls_lead_to_the_instruction_that_faulted() {
    let case = by_hand(
        "inner",
        &pt()
            .psb()
            .mode64()
            .enable(0x1000)
            .tnt("0")
            .interrupt(0x1022),
    );
    let thread = &parse(&case, "report --last 3")["threads"][0];
    assert_eq!(
        column(&thread["events"], "/kind"),
        json!(["call", "call", "interrupt"])
    );
    assert_eq!(
        column(&thread["stack"], "/at/symbol"),
        json!(["inner+0x2", "outer+0x0", "main+0x0"])
    );
}

#[test]
fn the_last_calls_of_a_skimmed_trace_equal_those_of_a_walk_by_edge() {
    for format in [Format::PT, Format::PT_CYC, Format::ETM_CPU] {
        for name in Program::NAMES {
            let case = Case::of_program(name, format.isa(), format);
            for count in [0, 3, 100_000] {
                let report = format!("report --last {count}");
                // This filter leaves out nothing, but it has to see every edge.
                let by_edge = parse(&case, &format!("{report} --dsos {name},[unknown]"));
                assert_eq!(parse(&case, &report), by_edge, "{name}, {count}");
            }
        }
    }
}

#[test]
fn a_name_stays_text_everywhere() {
    let case = by_hand(
        HOSTILE,
        &pt()
            .psb()
            .mode64()
            .enable(0x1000)
            .tnt("0")
            .tip(0x1015)
            .tip(0x1005)
            .disable(),
    );
    for line in ["report", "report --tree", "report --last 9"] {
        let text = case.output(line);
        assert!(
            text.contains("</script>'; --\\x1b[2J\\x0ax") && !text.contains('\x1b'),
            "{text}"
        );
    }
    assert_eq!(named(&parse(&case, "report"), HOSTILE)["calls"], 1);
    assert_eq!(
        folded(&case, "")["app;main;outer;</script>': --\\x1b[2J\\x0ax"],
        2
    );
    assert_eq!(
        case.output("export --format html -o -")
            .matches("</script>")
            .count(),
        2
    );
}

#[test]
fn output_is_the_same_for_any_threads_and_segments() {
    let case = demo(Format {
        sync_period: 256,
        ..Format::PT_CYC
    });
    let exports = ["html", "folded --weight time", "perfetto", "lcov", "pprof"]
        .map(|format| format!("export -o - --format {format}"));
    let reports = [
        "report --tree",
        "report --function swap",
        "report --last 20",
        "report --inline",
        "report --function partition --explain",
        "annotate --assembly",
    ]
    .map(String::from);
    for line in exports.iter().chain(&reports) {
        let output = |options| {
            case.command(&format!("{line} {options} --segment-bytes 1"))
                .output()
                .unwrap()
                .stdout
        };
        assert!(
            !output("-j1").is_empty() && output("-j1") == output("-j4"),
            "{line}"
        );
    }
    assert_eq!(
        case.output("report --tree --json"),
        case.output("report --tree --json --segment-bytes 1")
    );
}

#[test]
fn mistakes_get_advice() {
    let case = demo(Format::PT);
    assert!(
        case.run("report --function partion")
            .refusal()
            .contains("nearest names are\n  partition")
    );
    assert!(
        case.run("report --callers Quicksort")
            .refusal()
            .contains("\n  quicksort")
    );
    assert!(
        case.run("report --weight time")
            .refusal()
            .contains("needs timestamps")
    );
    assert!(
        case.run("export --format perfetto --min-duration 1us -o -")
            .refusal()
            .contains("clock is instructions")
    );
    assert!(
        case.run("export --format folded --max-depth 3 -o -")
            .refusal()
            .contains("only to --format perfetto")
    );
}
