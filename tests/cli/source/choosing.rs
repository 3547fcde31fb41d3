//! Names, inlined frames, and choosing a call or a range.

use super::{SOURCE_MAP, all_formats, json, row, slow_path, timed_slow_path};
use crate::support::Case;
use ptframe_fixtures::Format;
use serde_json::Value;

#[test]
fn one_rule_finds_a_name_in_every_command() {
    let case = slow_path(Format::PT);
    for command in [
        "report --function",
        "report --callers",
        "report --symbols",
        "annotate --function",
        "export --format folded -o - --function",
    ] {
        let whole = case.output(&format!("{command} app::Server::handle"));
        for name in ["handle", "Server::handle"] {
            assert_eq!(case.output(&format!("{command} {name}")), whole);
        }
    }
    let compact = case.output("report --function compact");
    assert_eq!(case.output("report --function Ring<60>::compact"), compact);
    assert!(compact.contains("[inlined]") && compact.contains("1 complete call"));
}

#[test]
fn an_ambiguous_name_lists_the_choices() {
    let message = slow_path(Format::PT)
        .run("annotate --function encode")
        .refusal();
    assert!(message.contains("\n  app::Json::encode("), "{message}");
    assert!(message.contains("\n  app::Proto::encode("), "{message}");
}

#[test]
fn inlined_frames_divide_a_functions_own_cost() {
    for (name, format) in all_formats() {
        let case = slow_path(format);
        let plain = json(&case, "report");
        let inlined = json(&case, "report --inline");
        let rows = ["handle", "push", "compact"].map(|it| row(&inlined["functions"], "name", it));
        let own = rows.map(|row| row["own_instructions"].as_u64().unwrap());
        let handle = row(&plain["functions"], "name", "handle");
        assert_eq!(
            handle["own_instructions"],
            own.iter().sum::<u64>(),
            "{name}"
        );
        assert_eq!(
            handle["total_instructions"], rows[0]["total_instructions"],
            "{name}"
        );
        assert_eq!(rows.map(|row| &row["calls"]), [100, 100, 1], "{name}");
    }
}

#[test]
fn a_call_is_chosen_by_number_by_latency_or_by_instructions() {
    let case = timed_slow_path();
    let slowest = &json(&case, "report --function handle")["slowest"][0];
    let stacks = |options: &str| case.output(&format!("export --format folded -o - {options}"));
    let of_call = stacks("--function handle --call slowest");
    assert_eq!(stacks("--function handle --call 61"), of_call);
    assert_ne!(stacks("--function handle --call 60"), of_call);

    let start = &slowest["after_instruction"];
    let count = &slowest["instructions"];
    let of_range = stacks(&format!("--instructions {start}+{count}"));
    assert_eq!(of_range.replace("_start;main;", ""), of_call);
    let lines = json(&case, "report --by line --function handle --call 61");
    assert_eq!(&lines["instructions"], count);

    let message = case.run("report --function handle --call 101").refusal();
    assert!(message.contains("100"), "{message}");
}

#[test]
fn nested_calls_are_numbered_as_they_began() {
    // Without CYC packets, many begin at one time.
    let case = Case::of_program("demo", Format::PT_CPU.isa(), Format::PT_CPU);
    let start = |number: u32| {
        let line = format!("report --function fibonacci --explain --call {number} --json");
        let why: Value = serde_json::from_str(&case.output(&line)).unwrap();
        why["slow"]["after_instruction"].as_u64().unwrap()
    };
    assert!((1..8).map(start).is_sorted());
}

#[test]
fn a_chosen_call_is_weighed_as_asked_and_keeps_its_time() {
    let case = timed_slow_path();
    let by_line = "report --by line --function handle --call 61";
    assert_eq!(json(&case, by_line)["time_ns"], Value::Null);
    let running = &json(&case, "report --function handle")["slowest"][0]["running_ns"];
    let time = json(&case, &format!("{by_line} --weight time"))["time_ns"].as_u64();
    assert!(time.unwrap().abs_diff(running.as_u64().unwrap()) <= 1);
}

#[test]
fn the_end_is_shown_by_lines_or_by_branches() {
    let case = slow_path(Format::PT);
    let start = &json(&case, "report --function compact")["slowest"][0]["after_instruction"];
    let end = start.as_u64().unwrap() + 30;
    let last = |options: &str| {
        let line = format!("report --last 20 --instructions ,{end} {options} {SOURCE_MAP}");
        case.lines(&line).join("\n")
    };
    assert!(last("--by line").contains("slow_path.cpp:38"));
    assert!(last("--by branch").contains("taken in app::Server::handle"));
    // Each inlined frame has its own line.
    let stack = last("--inline");
    let frame = |number: &str| stack.lines().find(|it| it.starts_with(number)).unwrap();
    assert!(frame("#0").contains("compact"), "{stack}");
    assert!(frame("#1").contains("slow_path.cpp:39"), "{stack}");
    assert!(frame("#2").contains("slow_path.cpp:49"), "{stack}");
}
