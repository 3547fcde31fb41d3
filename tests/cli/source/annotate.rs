//! `annotate`, `report --by`, `--explain` and coverage.

use super::{SOURCE_MAP, all_formats, json, row, slow_path, timed_slow_path};
use crate::support::run;
use ptframe_fixtures::{Format, Program};
use serde_json::{Value, json};

/// Both ways of a line's only branch. Which one is "taken" is the compiler's choice.
fn ways(line: &Value) -> [u64; 2] {
    let mut ways = ["taken", "not_taken"].map(|key| line["branches"][0][key].as_u64().unwrap());
    ways.sort();
    ways
}

#[test]
fn lines_branches_loops_and_targets_are_exact_for_every_decoder() {
    for (name, format) in all_formats() {
        // Short time slices put interrupts after all kinds of instruction.
        let case = slow_path(Format {
            slice_blocks: Some(7),
            ..format
        });
        let annotation = json(&case, "annotate --function handle");
        let listings = &annotation["functions"][0]["listings"];
        let listing = |function| row(listings, "name", function);
        let line = |function, text| row(&listing(function)["lines"], "source", text);

        let calls = ["handle", "push", "compact"].map(|function| &listing(function)["calls"]);
        assert_eq!(calls, [100, 100, 1], "{name}");
        assert_eq!(ways(line("push", "used == size")), [1, 99], "{name}");
        assert_eq!(line("compact", "= slots[j - 1]")["runs"], 833, "{name}");
        assert_eq!(
            line("compact", "int i = 1")["loops"],
            json!([{"entries": 1, "trips": 59}]),
            "{name}"
        );
        let targets = &line("handle", "encode")["branches"][0]["targets"];
        let counts = ["Json", "Proto"].map(|codec| &row(targets, "function", codec)["count"]);
        assert_eq!(counts, [75, 25], "{name}");
    }
}

#[test]
fn each_branch_is_taken_as_often_as_in_the_log() {
    for (name, format) in all_formats() {
        let edges = Program::load("slow_path", format.isa()).truth().edges();
        let table = json(&slow_path(format), "report --by branch");
        let rows = table["rows"].as_array().unwrap();
        assert!(rows.len() >= 5, "{name}");
        for branch in rows.iter().map(|row| &row["branch"]) {
            let from_here = edges
                .iter()
                .filter(|((from, _), _)| branch["address"] == format!("{from:#x}"));
            let taken: u64 = from_here.map(|(_, count)| count).sum();
            assert_eq!(branch["taken"], taken, "{name}: {branch}");
        }
    }
}

#[test]
fn every_flat_table_sums_to_the_execution() {
    for (name, format) in all_formats() {
        let case = slow_path(format);
        let instructions = &json(&case, "stats")["instructions"];
        for by in ["line", "file", "binary"] {
            let table = json(&case, &format!("report --by {by}"));
            let rows = table["rows"].as_array().unwrap().iter();
            let sum: u64 = rows.map(|row| row["instructions"].as_u64().unwrap()).sum();
            assert_eq!(instructions, sum, "{name} by {by}");
        }
    }
}

#[test]
fn the_explanation_names_the_condition_and_where_it_leads() {
    for (name, format) in all_formats() {
        // By time, a switch may make any call the slowest.
        let line = "report --function handle --explain --weight instructions";
        let why = json(&slow_path(format), line);
        let cause = &why["cause"];
        assert_eq!(
            cause["source"].as_str().unwrap().trim(),
            "if (used == size)",
            "{name}"
        );
        assert_eq!(cause["leads_to"], "app::Ring<60>::compact()", "{name}");
    }
}

#[test]
fn the_guide_and_the_readme_show_real_output() {
    let case = timed_slow_path();
    for page in [
        include_str!("../../../README.md"),
        include_str!("../../../docs/guide.md"),
        include_str!("../../../docs/source.md"),
    ] {
        let examples = page.split("$ ptframe ").skip(1);
        let examples: Vec<&str> = examples
            .filter(|it| it.contains(" slow_path.data"))
            .collect();
        assert!(!examples.is_empty());
        for example in examples {
            let (example, _) = example.split_once("```").unwrap_or((example, ""));
            let (command, shown) = example.split_once('\n').unwrap();
            let command = command.replace(" slow_path.data", "");
            let output = case.output(&format!("{command} {SOURCE_MAP}"));
            for line in shown.lines().filter(|line| line.trim() != "...") {
                assert!(output.lines().any(|it| it == line), "{line}\n{output}");
            }
        }
    }
}

#[test]
fn coverage_has_zeros_for_what_never_ran() {
    let info = slow_path(Format::ETM).output(&format!("export --format lcov -o - {SOURCE_MAP}"));
    for line in [
        "FNDA:75,_ZNK3app4Json6encodeEj",
        "FNDA:0,_ZNK3app4Yaml6encodeEj",
        "FNDA:1,_ZN3app4RingILi60EE7compactEv",
        "DA:19,0",
        "DA:31,833",
    ] {
        assert!(info.lines().any(|it| it == line), "{line}\n{info}");
    }
    assert!(!info.contains("lower bounds"));
}

#[test]
fn coverage_says_when_gaps_make_it_a_lower_bound() {
    let case = slow_path(Format {
        sync_period: 64,
        ..Format::PT
    });
    // An undefined packet before a PSB loses the trace up to there.
    let mut bytes = std::fs::read(&case.recording).unwrap();
    let psb = [0x02, 0x82].repeat(8);
    let last_psb = bytes.windows(16).rposition(|it| it == psb).unwrap();
    bytes[last_psb - 20..last_psb].copy_from_slice(&[0x02, 0xff].repeat(10));
    std::fs::write(&case.recording, bytes).unwrap();
    let run = case.run(&format!("export --format lcov -o - {SOURCE_MAP}"));
    assert!(run.errors.contains("lower bound"), "{run:?}");
    assert!(run.success().starts_with("# Gaps in the trace: 1."));
}

#[test]
fn a_function_that_never_ran_is_listed_with_zeros() {
    let run = slow_path(Format::PT).run(&format!("annotate --function Yaml::encode {SOURCE_MAP}"));
    assert_eq!(run.errors, "");
    assert!(run.success().contains("0 calls, 0 instructions"));
}

#[test]
fn samples_are_annotated_too() {
    let case = slow_path(Format::SPE);
    let table = json(&case, "report --by line");
    assert_eq!(table["sampled"], true);
    assert_eq!(table["rows"][0]["function"], "app::Ring<60>::compact()");
    assert!(case.output("annotate").contains("samples"));
}

#[test]
fn without_a_name_the_hottest_functions_are_annotated() {
    let text = run(["annotate", "--demo", "--limit", "2"]).success();
    let names = text.lines().filter(|it| it.ends_with("(/ptframe/demo)"));
    assert_eq!(
        Vec::from_iter(names),
        ["partition (/ptframe/demo)", "is_prime (/ptframe/demo)"]
    );
}
