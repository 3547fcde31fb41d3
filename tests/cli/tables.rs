//! `export --format parquet`, read back by the Arrow project's reader.

use crate::support::{Case, Run, ptframe, run};
use parquet::file::reader::{FileReader, SerializedFileReader};
use ptframe_fixtures::{Format, Program, Scenario};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use tempfile::TempDir;

/// The rows of a file.
pub struct Rows(pub Vec<Value>);

impl Rows {
    pub fn read(path: &Path) -> Rows {
        let reader = SerializedFileReader::new(File::open(path).unwrap()).unwrap();
        Rows(Vec::from_iter(
            reader.into_iter().map(|row| row.unwrap().to_json_value()),
        ))
    }

    pub fn sum(&self, column: &str) -> u64 {
        self.0.iter().map(|row| row[column].as_u64().unwrap()).sum()
    }

    fn pairs(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0
            .iter()
            .map(|row| (row["ip"].as_u64().unwrap(), row["addr"].as_u64().unwrap()))
    }
}

fn table(case: &Case, options: &str) -> Rows {
    case.output(&format!("export --format parquet -o out.parquet {options}"));
    Rows::read(&case.folder.path().join("out.parquet"))
}

fn metadata(case: &Case) -> BTreeMap<String, String> {
    let file = File::open(case.folder.path().join("out.parquet")).unwrap();
    let reader = SerializedFileReader::new(file).unwrap();
    let pairs = reader.metadata().file_metadata().key_value_metadata();
    let pairs = pairs.unwrap().iter();
    pairs
        .map(|it| (it.key.clone(), it.value.clone().unwrap()))
        .collect()
}

fn demo(format: Format) -> Case {
    Case::of_program("demo", format.isa(), format)
}

#[test]
fn samples_and_edges_are_those_of_the_log() {
    for (name, format) in Format::ALL {
        let truth = Program::load("demo", format.isa()).truth();
        let case = demo(format);
        let samples = table(&case, "--columns ip,addr");
        let taken = samples.pairs().filter(|&(ip, addr)| ip != 0 && addr != 0);
        assert_eq!(Vec::from_iter(taken), truth.pairs(), "{name}");

        let edges = table(&case, "--table edges");
        let counts = edges.0.iter().map(|row| row["count"].as_u64().unwrap());
        assert_eq!(
            BTreeMap::from_iter(edges.pairs().zip(counts)),
            truth.edges(),
            "{name}"
        );
    }
}

#[test]
fn calls_and_functions_agree_with_the_report() {
    let case = demo(Format::PT_CYC);
    for options in ["", "--inline", "--function quicksort"] {
        let report = case.output(&format!("report --json --by function {options}"));
        let report: Value = serde_json::from_str(&report).unwrap();
        let expected = report["functions"].as_array().unwrap();
        let functions = table(&case, &format!("--table functions {options}")).0;
        let calls = table(&case, &format!("--table calls {options}")).0;
        assert_eq!(functions.len(), expected.len());
        for (row, expected) in functions.iter().zip(expected) {
            assert_eq!(row["function"], expected["name"]);
            assert_eq!(row["total_instructions"], expected["total_instructions"]);
            assert_eq!(row["own_time"], expected["own_time_ns"]);
            let is_its =
                |call: &&Value| call["function"] == row["function"] && call["has_start"] == true;
            assert_eq!(
                expected["calls"],
                calls.iter().filter(is_its).count(),
                "{row}"
            );
        }
    }
}

#[test]
fn an_address_has_its_build_and_offset_and_on_request_its_line() {
    let case = demo(Format::PT);
    let call = &table(&case, "--itrace=c --columns +addr_file,+addr_line,-comm").0[0];
    assert_eq!(call["addr_symbol"], "main");
    assert_eq!(call["addr_dso"], "/ptframe/demo");
    assert_eq!(
        call["addr_file_offset"],
        call["addr"].as_u64().unwrap() - 0x40_0000
    );
    assert_eq!(call["addr_file"], "/ptframe/src/demo.c");
    assert!(
        case.output("info")
            .contains(&call["build_id"].as_str().unwrap()[..8])
    );
    assert_eq!([call.get("comm"), call.get("line")], [None, None]);

    let metadata = metadata(&case);
    assert_eq!(metadata["ptframe.schema_version"], "1");
    assert_eq!(metadata["ptframe.table"], "samples");
    assert_eq!(
        metadata["ptframe.recording"],
        case.recording.to_str().unwrap()
    );
}

#[test]
fn gaps_are_rows_whatever_is_asked_for() {
    let case = demo(Format::PT_CPU);
    fs::remove_file(case.symfs.join("ptframe/demo")).unwrap();
    let stats: Value = serde_json::from_str(&case.output("stats --json")).unwrap();
    let errors = &stats["errors"];
    assert_ne!(errors, 0);
    for options in ["", "--itrace=c", "--symbols main", "--table gaps"] {
        let rows = table(&case, options).0;
        let gaps = rows
            .iter()
            .filter(|row| row["error"] == "Failed to get instruction");
        assert_eq!(errors, gaps.count(), "{options}");
    }
    table(&case, "--table functions");
    assert_ne!(metadata(&case)["ptframe.gaps"], "0");
}

#[test]
fn every_gap_of_every_scenario_has_a_row_and_no_kernel_offset_is_an_address() {
    for (name, scenario) in Scenario::all() {
        let folder = TempDir::new().unwrap();
        scenario.write(folder.path()).unwrap();
        let output = |line: &str| {
            let words = line.split(' ').chain(scenario.arguments.split_whitespace());
            Run::of(ptframe().current_dir(&folder).args(words)).success()
        };
        let report: Value = serde_json::from_str(&output("report --json")).unwrap();
        output("export --format parquet --itrace=be-o-l -o out.parquet");
        let rows = Rows::read(&folder.path().join("out.parquet")).0;
        let gaps = rows.iter().filter(|row| row["event"] == "gap").count();
        assert!(
            gaps as u64 >= report["gaps"].as_u64().unwrap(),
            "{name}: {gaps}"
        );
        assert_eq!(gaps == 0, report["gaps"] == 0, "{name}");
        let mut offsets = rows.iter().filter_map(|row| row["file_offset"].as_u64());
        assert!(offsets.all(|offset| offset >> 32 == 0), "{name}");
    }
}

#[test]
fn a_plugins_samples_have_their_own_numbers() {
    let case = demo(Format::SPE);
    let rows = table(&case, "").0;
    let text = case.output("decode --format jsonl");
    assert_eq!(rows.len(), text.lines().count());
    for (row, line) in rows.iter().zip(text.lines()) {
        let sample: Value = serde_json::from_str(line).unwrap();
        let address = row["addr"].as_u64().map(|addr| format!("{addr:#x}"));
        assert_eq!(address.as_deref(), sample["addr"]["address"].as_str());
        assert_eq!(
            [&row["event"], &row["symbol"]],
            [&sample["event"], &sample["ip"]["sym"]]
        );
        assert_eq!(
            row["weight"].as_u64().unwrap_or(0),
            sample["weight"].as_u64().unwrap_or(0)
        );
    }
}

#[test]
fn the_bytes_are_the_same_for_any_threads_and_segments() {
    let case = demo(Format {
        sync_period: 256,
        ..Format::PT_CYC
    });
    for table in ["samples", "calls", "edges", "functions"] {
        let bytes = |options: &str| {
            let line = format!("export --format parquet -o - --table {table} {options}");
            case.command(&line).output().unwrap().stdout
        };
        assert!(bytes("-j1").starts_with(b"PAR1"));
        assert!(bytes("-j1") == bytes("-j4 --segment-bytes 1"), "{table}");
    }
}

#[test]
fn what_does_not_apply_is_refused_by_name() {
    for (options, message) in [
        (
            "--format parquet --table rows",
            "there are samples, calls, edges",
        ),
        (
            "--format parquet --columns ip,nope",
            "has no column `nope`; it has recording, event",
        ),
        (
            "--format parquet --table calls --itrace=b",
            "only to the table of samples",
        ),
        ("--format parquet --inline", "only to calls and functions"),
        (
            "--format parquet --no-source",
            "--no-source applies only to --format html",
        ),
        (
            "--format parquet --table calls --plugin arm-spe",
            "and so no calls",
        ),
        ("--format folded --table calls", "only to --format parquet"),
        ("--format folded --itrace=b", "takes only T"),
    ] {
        let errors = run(format!("export --demo -o /dev/null {options}").split(' ')).refusal();
        assert!(errors.contains(message), "{options}: {errors}");
    }
}

#[test]
fn the_manual_names_every_column() {
    let page = include_str!("../../docs/tables.md");
    for table in ["samples", "calls", "edges", "functions"] {
        let line =
            format!("export --demo -o /dev/null --format parquet --columns ? --table {table}");
        let errors = run(line.split(' ')).refusal();
        for column in errors.split_once("it has ").unwrap().1.trim().split(", ") {
            let column = column
                .trim_start_matches("addr_")
                .trim_start_matches("caller_");
            assert!(page.contains(&format!("`{column}`")), "{table}: {column}");
        }
    }
}
