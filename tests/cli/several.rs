//! Several recordings in one command.

use crate::support::{Run, ptframe};
use ptframe_fixtures::{Format, Program};
use serde_json::Value;
use std::fs;
use tempfile::TempDir;

const SOURCES: &str = concat!(
    "/ptframe/src=",
    env!("CARGO_MANIFEST_DIR"),
    "/fixtures/programs"
);

/// Archives: `a` and `b` of one build of `slow_path`, `arm` of another, and `demo`. `bad` is no
/// recording.
struct Fleet(TempDir);

impl Fleet {
    fn new() -> Fleet {
        let fleet = Fleet(TempDir::new().unwrap());
        let unswitched = Format {
            slice_blocks: Some(usize::MAX),
            ..Format::PT_CYC
        };
        for (name, program, format) in [
            ("a", "slow_path", unswitched),
            ("b", "slow_path", Format::PT_CPU),
            ("arm", "slow_path", Format::ETM),
            ("demo", "demo", unswitched),
        ] {
            let folder = fleet.0.path().join(format!("{name}.files"));
            Program::load(program, format.isa()).write(format, &folder);
            fleet.output(&format!(
                "archive {name}.files/perf.data --symfs {name}.files/symfs -o {name}"
            ));
        }
        fs::write(fleet.0.path().join("bad"), [7; 500]).unwrap();
        fleet
    }

    fn run(&self, line: &str) -> Run {
        let mut command = ptframe();
        command.current_dir(&self.0).args(line.split(' '));
        Run::of(command.args(["--source-map", SOURCES]))
    }

    #[track_caller]
    fn output(&self, line: &str) -> String {
        self.run(line).success()
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.output(&format!("{line} --json"))).unwrap()
    }

    fn number(&self, line: &str, pointer: &str) -> u64 {
        self.json(line).pointer(pointer).unwrap().as_u64().unwrap()
    }
}

#[test]
fn every_total_is_the_sum_of_the_recordings() {
    let fleet = Fleet::new();
    let each =
        ["a", "b", "arm", "demo"].map(|it| fleet.number(&format!("stats {it}"), "/instructions"));
    let sum: u64 = each.iter().sum();
    for command in [
        "stats",
        "report",
        "report --tree",
        "report --callers compact",
        "report --by line",
        "annotate",
    ] {
        let line = format!("{command} a b arm demo");
        assert_eq!(fleet.number(&line, "/instructions"), sum, "{command}");
    }
    let stacks = fleet.output("export --format folded -o - a b arm demo");
    let counts = stacks
        .lines()
        .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
    assert_eq!(counts.sum::<u64>(), sum);
    let difference = fleet.json("diff --old a --new a b");
    assert_eq!(difference["new"]["instructions"], each[0] + each[1]);
    assert_eq!(difference["rows"][0]["new"]["runs"], 200);
    let page = fleet.output("export --format html -o - a demo");
    assert!(page.contains("used == size") && page.contains("divisor * divisor"));
}

#[test]
fn one_build_is_one_binary_and_another_at_its_path_is_not() {
    let fleet = Fleet::new();
    let stats = fleet.json("stats a b arm");
    let binaries = stats["binaries"].as_array().unwrap();
    assert_eq!(binaries.len(), 2);
    assert_eq!(binaries[0]["name"], "/ptframe/slow_path");
    assert!(
        binaries[1]["name"]
            .as_str()
            .unwrap()
            .starts_with("/ptframe/slow_path [")
    );

    assert_eq!(
        fleet.json("diff --old a arm --new arm a")["rows"],
        serde_json::json!([])
    );
    let stacks = fleet.output("diff --format folded -o - --old a arm --new arm a");
    for line in stacks.lines() {
        let counts: Vec<&str> = line.rsplit(' ').take(2).collect();
        assert_eq!(counts[0], counts[1], "{line}");
    }

    // Each is disassembled by its own plugin, and coverage is by source line.
    let text = fleet.output("annotate a b arm --function handle --assembly");
    assert!(
        text.contains("200 calls") && text.contains("callq") && text.contains("blr x"),
        "{text}"
    );
    let info = fleet.output("export --format lcov -o - a b arm");
    assert!(
        info.contains("\nDA:31,2499\n") && info.contains("\nDA:19,0\n"),
        "{info}"
    );
}

#[test]
fn percentiles_are_over_all_calls_and_slow_calls_name_their_recordings() {
    let fleet = Fleet::new();
    let latency =
        fleet.json("report --function handle --weight instructions --limit 3 b demo a arm");
    assert_eq!(latency["calls"], 300);
    let slowest = latency["slowest"].as_array().unwrap();
    let mut recordings = Vec::from_iter(
        slowest
            .iter()
            .map(|call| call["recording"].as_str().unwrap()),
    );
    recordings.sort();
    assert_eq!(recordings, ["a", "arm", "b"]);
    assert_eq!(latency["latency"]["max"], slowest[0]["instructions"]);
    assert!(latency["latency"]["p99"].as_u64().unwrap() < 100);

    assert!(
        fleet
            .run("report --function nothing a b")
            .refusal()
            .contains("no function named")
    );
    assert!(
        fleet
            .run("report --function handle --call 1 a b")
            .refusal()
            .contains("one recording")
    );
}

#[test]
fn a_bad_file_is_named_and_skipped_and_fails_only_when_strict() {
    let fleet = Fleet::new();
    for command in [
        "stats",
        "report",
        "annotate",
        "export --format lcov -o out",
        "diff --old a --new",
    ] {
        let run = fleet.run(&format!("{command} bad a missing"));
        assert!(
            run.errors.contains("skipped bad: not a perf.data file"),
            "{run:?}"
        );
        assert!(
            run.errors.contains("skipped missing: cannot open"),
            "{run:?}"
        );
        assert_eq!(run.status, Some(0));
        _ = fs::remove_file(fleet.0.path().join("out"));
        assert_eq!(
            fleet.run(&format!("{command} bad a --strict")).status,
            Some(1)
        );
        assert!(!fleet.0.path().join("out").exists());
        assert!(
            fleet
                .run(&format!("{command} bad missing"))
                .refusal()
                .contains("none of the 2")
        );
    }
    assert_eq!(fleet.json("stats a bad")["skipped"][0]["recording"], "bad");
    let errors = fleet.run("export --format folded -o bad a bad").refusal();
    assert!(errors.contains("it is also an input"), "{errors}");
}

#[test]
fn a_warning_that_recordings_share_is_given_once() {
    let fleet = Fleet::new();
    let recordings = ["a.files/perf.data"; 5].join(" ");
    let errors = fleet
        .run(&format!("stats {recordings} --symfs demo.files/symfs"))
        .errors;
    assert_eq!(errors.matches("was not decoded").count(), 1, "{errors}");
    assert!(errors.contains("and 2 more: "), "{errors}");
}
