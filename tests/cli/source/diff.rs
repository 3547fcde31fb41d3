//! `ptframe diff`.

use super::{SOURCE_MAP, row, slow_path};
use crate::support::{Case, Run, ptframe};
use ptframe_fixtures::{Format, Program};
use serde_json::Value;

/// Compares a recording of one run with one of two runs at once.
fn diff(options: &str) -> String {
    let old = slow_path(Format::PT_CPU);
    let folder = old.folder.path().join("new");
    let program = Program::load("slow_path", Format::PT_CPU.isa());
    Program::write_together(&[&program, &program], Format::PT_CPU, &folder);
    run_diff(&old, &format!("new/perf.data {options}")).success()
}

fn run_diff(old: &Case, rest: &str) -> Run {
    let line = format!("diff perf.data {rest} --symfs symfs {SOURCE_MAP}");
    Run::of(
        ptframe()
            .current_dir(&old.folder)
            .args(line.split_whitespace()),
    )
}

#[test]
fn twice_the_work_doubles_each_function_and_line() {
    for (options, key, first) in [
        ("", "function", "handle"),
        ("--inline", "function", "compact"),
        ("--by line", "source", "slots[j - 1] > value"),
    ] {
        let difference: Value = serde_json::from_str(&diff(&format!("--json {options}"))).unwrap();
        let rows = &difference["rows"];
        assert_eq!(row(rows, key, first), &rows[0], "{options}");
        for row in rows.as_array().unwrap() {
            let old = row["old"]["instructions"].as_u64().unwrap();
            assert_eq!(row["new"]["instructions"], 2 * old, "{row}");
            assert_eq!(row["change"], old, "{row}");
        }
    }
}

#[test]
fn a_limit_says_what_it_left_out() {
    let text = diff("--limit 1");
    assert!(
        text.starts_with("instructions: 10,279 -> 20,558, +10,279 (+100.00%)"),
        "{text}"
    );
    assert!(text.contains("and 4 more"), "{text}");
}

#[test]
fn folded_stacks_have_both_counts() {
    let stacks = diff("--format folded -o -");
    assert!(stacks.contains("Codec const&) 9017 18034\n"), "{stacks}");
}

#[test]
fn a_recording_does_not_differ_from_itself() {
    let case = slow_path(Format::ETM);
    let text = run_diff(&case, "perf.data --by line --json").success();
    let difference: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(difference["rows"].as_array().unwrap().len(), 0);
}
