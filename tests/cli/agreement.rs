//! All outputs count the same instructions and branches, on every scenario and with every filter.

use crate::support::{Case, Run, ptframe};
use crate::tables::Rows;
use ptframe_fixtures::packets::{EL0, EL1, etm4, frames, pt};
use ptframe_fixtures::{Elf, Format, Machine, Program, Scenario, Tracer};
use rusqlite::Connection;
use serde_json::Value;
use std::fs;
use std::path::Path;
use tempfile::TempDir;

/// A recording with the options that every command gets.
#[derive(Clone)]
struct Subject<'a> {
    folder: &'a Path,
    options: String,
}

impl<'a> Subject<'a> {
    fn of(case: &'a Case) -> Subject<'a> {
        let options = format!(
            "-i {} --symfs {}",
            case.recording.display(),
            case.symfs.display()
        );
        Subject {
            folder: case.folder.path(),
            options,
        }
    }

    fn with(&self, filter: &str) -> Subject<'a> {
        Subject {
            folder: self.folder,
            options: format!("{} {filter}", self.options),
        }
    }

    fn run(&self, line: &str) -> Run {
        let words = line
            .split_whitespace()
            .chain(self.options.split_whitespace());
        Run::of(
            ptframe()
                .current_dir(self.folder)
                .env("HOME", self.folder)
                .args(words),
        )
    }

    fn output(&self, line: &str) -> String {
        self.run(line).success()
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.output(line)).unwrap()
    }

    /// The samples that `decode` makes of the trace, as JSON.
    fn samples(&self, letters: &str, event: &str) -> Vec<Value> {
        let text = self.output(&format!("decode --format jsonl --itrace={letters}"));
        let samples = text
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        samples
            .filter(|sample| {
                sample["event"]
                    .as_str()
                    .is_some_and(|name| name.starts_with(event))
            })
            .collect()
    }

    fn count_lines(&self, line: &str, word: &str) -> u64 {
        self.output(line)
            .lines()
            .filter(|line| line.contains(word))
            .count() as u64
    }

    fn sum_column(&self, line: &str, from_end: usize) -> u64 {
        let number = |line: &str| {
            line.split(' ')
                .rev()
                .nth(from_end)
                .unwrap()
                .parse::<u64>()
                .unwrap()
        };
        self.output(line).lines().map(number).sum()
    }

    fn sum_rows(&self, line: &str) -> u64 {
        let table = self.json(line);
        let rows = table["rows"].as_array().unwrap().iter();
        rows.map(|row| row["instructions"].as_u64().unwrap()).sum()
    }

    fn table(&self, options: &str) -> Rows {
        self.output(&format!("export --format parquet -o out.parquet {options}"));
        Rows::read(&self.folder.join("out.parquet"))
    }

    fn sum_table(&self, table: &str, column: &str) -> u64 {
        self.table(&format!("--table {table}")).sum(column)
    }

    fn callgrind_instructions(&self) -> u64 {
        let text = self.output("export --format callgrind -o -");
        let totals = text.split_once("\ntotals: ").unwrap().1;
        totals.split_whitespace().next().unwrap().parse().unwrap()
    }

    /// The bytes of an export, or of all files in its folder.
    fn exported(&self, format: &str) -> Vec<u8> {
        let out = self.folder.join(format!("out.{format}"));
        _ = fs::remove_dir_all(&out);
        self.output(&format!("export --format {format} -o out.{format}"));
        let Ok(entries) = fs::read_dir(&out) else {
            return fs::read(&out).unwrap();
        };
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
            .iter()
            .flat_map(|path| fs::read(path).unwrap())
            .collect()
    }

    /// Checks that all outputs agree, and returns the number of instructions.
    fn agreed_instructions(&self) -> u64 {
        let what = &self.options;
        let stats = self.json("stats --json");
        let instructions = stats["instructions"].as_u64().unwrap();
        let sum = |key: &str| {
            stats[key]
                .as_array()
                .unwrap()
                .iter()
                .map(|row| row["instructions"].as_u64().unwrap())
                .sum()
        };
        for (output, count) in [
            ("binaries", sum("binaries")),
            ("threads", sum("threads")),
            (
                "text",
                self.count_lines("decode --itrace=i1i -F event", "instructions"),
            ),
            ("jsonl", self.samples("i1i", "instructions").len() as u64),
            ("ranges", self.sum_column("decode --format ranges", 1)),
            (
                "report",
                self.json("report --json")["instructions"].as_u64().unwrap(),
            ),
            ("folded", self.sum_column("export --format folded -o -", 0)),
            (
                "inlined",
                self.sum_column("export --format folded --inline -o -", 0),
            ),
            ("lines", self.sum_rows("report --by line --json")),
            ("parquet", self.sum_table("functions", "own_instructions")),
            ("callgrind", self.callgrind_instructions()),
        ] {
            assert_eq!(count, instructions, "instructions of {output}, {what}");
        }
        self.check_branches(stats["taken_branches"].as_u64().unwrap());
        self.check_database();
        instructions
    }

    fn check_branches(&self, taken_branches: u64) {
        let what = &self.options;
        let branches = self.samples("b", "branches");
        // A branch between two machines has a sample for each end, and counts by its source's.
        let is_taken = |branch: &&Value| {
            let flags = branch["flags"].as_str().unwrap();
            let crosses_machines = flags.starts_with("vm");
            let has_target = branch["addr"]["address"] != "0x0" || crosses_machines;
            !flags.contains("tr ") && branch["ip"]["address"] != "0x0" && has_target
        };
        assert_eq!(
            branches.iter().filter(is_taken).count() as u64,
            taken_branches,
            "taken branches, {what}"
        );
        assert_eq!(
            self.sum_table("edges", "count"),
            taken_branches,
            "edges, {what}"
        );
        let rows = self.table("--itrace=b");
        let in_table = rows
            .0
            .iter()
            .filter(|row| row["event"].as_str().unwrap().starts_with("branches"));
        let in_table = in_table.map(|row| {
            format!(
                "{} {:#x} {:#x}",
                row["flags"],
                row["ip"].as_u64().unwrap(),
                row["addr"].as_u64().unwrap()
            )
        });
        let in_text = branches.iter().map(|it| {
            format!(
                "{} {} {}",
                it["flags"],
                it["ip"]["address"].as_str().unwrap(),
                it["addr"]["address"].as_str().unwrap()
            )
        });
        assert_eq!(
            Vec::from_iter(in_table),
            Vec::from_iter(in_text),
            "parquet, {what}"
        );
        let count = branches.len() as u64;
        assert_eq!(
            self.count_lines("decode --itrace=b -F event", "branches"),
            count,
            "text, {what}"
        );

        self.output("inject --itrace=b -o injected.data");
        let injected = Subject {
            folder: self.folder,
            options: "-i injected.data".into(),
        };
        assert_eq!(
            injected.count_lines("decode -F event", "branches"),
            count,
            "inject, {what}"
        );
    }

    fn check_database(&self) {
        let what = &self.options;
        let describe = |sample: &Value| {
            let ip = sample["ip"]["address"].as_str().unwrap();
            format!(
                "{} {} {ip}",
                sample["event"].as_str().unwrap(),
                sample["tid"]
            )
        };
        let samples: Vec<String> = self.samples("bwpo", "").iter().map(describe).collect();
        self.exported("sqlite");
        let database = Connection::open(self.folder.join("out.sqlite")).unwrap();
        let query = "SELECT printf('%s %d 0x%x', name, tid, ip) FROM samples \
            JOIN selected_events ON evsel_id = selected_events.id \
            JOIN threads ON thread_id = threads.id WHERE samples.id > 0 ORDER BY samples.id";
        let mut statement = database.prepare(query).unwrap();
        let rows: Vec<String> = statement
            .query_map([], |row| row.get(0))
            .unwrap()
            .map(Result::unwrap)
            .collect();
        assert_eq!(rows, samples, "sqlite, {what}");
    }
}

#[test]
fn the_counts_of_all_outputs_agree_on_every_scenario() {
    let mut with_instructions = 0;
    for (name, scenario) in Scenario::all() {
        let folder = TempDir::with_prefix(name).unwrap();
        scenario.write(folder.path()).unwrap();
        // The recording's own name tells a failure's scenario.
        let options = format!(
            "{} -i {}",
            scenario.arguments,
            folder.path().join("perf.data").display()
        );
        with_instructions += u32::from(
            Subject {
                folder: folder.path(),
                options,
            }
            .agreed_instructions()
                != 0,
        );
    }
    assert!(with_instructions > 20, "{with_instructions}");
}

/// Three programs that migrate over four CPUs.
fn busy_case() -> Case {
    let programs =
        ["demo", "recursion", "long_jump"].map(|name| Program::load(name, Format::PT_CPU.isa()));
    let folder = TempDir::new().unwrap();
    let files = Program::write_together(&programs.each_ref(), Format::PT_CPU, folder.path());
    Case {
        recording: files.recording,
        symfs: files.symfs,
        folder,
    }
}

/// A loop that runs at EL0 and then, from a second file, at EL1.
fn case_with_levels() -> Case {
    const USER: u64 = 0x40_0000;
    const KERNEL: u64 = 0xffff_8000_1000_0000;
    // nop; b.ne .-4; ret
    let code = [0xd503_201f_u32, 0x54ff_ffe1, 0xd65f_03c0]
        .map(u32::to_le_bytes)
        .concat();
    let program = Elf::program(Machine::Aarch64, USER, &code).symbol("spin", USER, 12);
    let in_user = etm4()
        .sync()
        .trace_on()
        .context(EL0)
        .address(USER)
        .atoms("EEN");
    let trace = in_user
        .trace_on()
        .context(EL1)
        .address(KERNEL)
        .atoms("EEEEN");
    let mut recording = Tracer::etm4().recording();
    recording
        .exec("app")
        .mmap2(&program.mapping("/app"))
        .itrace_start();
    recording.aux(&frames(Tracer::trace_id(0), &trace)).exit();
    Case::of_bytes(
        &recording.to_bytes(),
        &[("/app", &program.to_bytes()), ("/kernel", &code)],
    )
}

/// Checks that a filter leaves a part, that all counts of it agree, and that it narrows the formats
/// which have no such count.
fn check_filter(whole: &Subject, filter: &str) {
    let part = whole.with(filter);
    let all = whole.json("stats --json")["instructions"].as_u64().unwrap();
    let selected = part.agreed_instructions();
    assert!(
        0 < selected && selected < all,
        "{filter} leaves {selected} of {all}"
    );
    for format in ["html", "perfetto", "postgres", "bolt", "autofdo", "llvm"] {
        assert!(
            part.exported(format) != whole.exported(format),
            "{filter} with {format}"
        );
    }
    for view in ["--tree --min-share 0", "--last 100000"] {
        let report = format!("report {view}");
        assert!(
            part.output(&report) != whole.output(&report),
            "{filter} with {view}"
        );
    }
}

#[test]
fn every_filter_works_with_every_format() {
    let case = busy_case();
    let whole = Subject::of(&case);
    let branches = whole.samples("b", "branches");
    let seconds = |index: usize| {
        let time = branches[index]["time"].as_u64().unwrap();
        format!("{}.{:09}", time / 1_000_000_000, time % 1_000_000_000)
    };
    let pid = &branches[0]["pid"];
    for filter in [
        format!(
            "--time {},{}",
            seconds(branches.len() / 3),
            seconds(branches.len() / 2)
        ),
        "--cpu 1".into(),
        format!("--pid {pid}"),
        format!("--tid {pid}"),
        "--comms recursion".into(),
        "--dsos long_jump".into(),
        "--symbols partition,descend".into(),
    ] {
        check_filter(&whole, &filter);
    }
    let case = case_with_levels();
    check_filter(
        &Subject::of(&case).with("--image root/kernel@0xffff800010000000"),
        "--el 1",
    );
}

#[test]
fn a_filter_of_samples_works_with_both_their_formats_and_is_refused_by_name_elsewhere() {
    let case = busy_case();
    let whole = Subject::of(&case);
    let within = whole.with("--graph-function partition");
    let lines = within.count_lines("decode --itrace=b -F event", "branches");
    assert!(0 < lines && lines < whole.count_lines("decode --itrace=b -F event", "branches"));
    assert_eq!(within.samples("b", "branches").len() as u64, lines);

    let mut others = [
        "decode --format ranges",
        "stats",
        "report",
        "inject --itrace=b -o out",
    ]
    .map(String::from)
    .to_vec();
    for format in [
        "html", "folded", "perfetto", "sqlite", "postgres", "bolt", "autofdo", "llvm",
    ] {
        others.push(format!("export --format {format} -o out"));
    }
    for line in &others {
        for option in ["--graph-function", "--dlfilter"] {
            let message = whole.with(&format!("{option} x")).run(line).refusal();
            assert!(message.contains(option), "{line}: {message}");
        }
    }
}

#[test]
fn time_is_cut_at_the_same_place_where_estimates_run_past_the_next_timestamp() {
    const TOP: u64 = 0x40_0000;
    // 98 nops, a jne back to the start, and a syscall.
    let code = [vec![0x90; 98], vec![0x75, 0x9c, 0x0f, 0x05]].concat();
    let program = Elf::program(Machine::X86_64, TOP, &code).symbol("spin", TOP, 102);
    let mut recording = Tracer::pt().per_cpu(1).recording();
    recording
        .time(1)
        .exec("spin")
        .mmap2(&program.mapping("/spin"))
        .itrace_start()
        .switch_in();
    // Without MTC packets, each start of trace is dated by the instructions since the last TSC.

    let mut trace = pt();
    for sync_point in 1..=10 {
        trace = trace.timed_psb(10_000 * sync_point).mode64();
        for _ in 0..10 {
            trace = trace.enable(TOP).tnt("1111111110").disable();
        }
    }
    recording.time(900_000).aux_with(&trace, 0, 900_000);
    let case = Case::of_bytes(&recording.to_bytes(), &[("/spin", &program.to_bytes())]);
    let whole = Subject::of(&case);
    let mut times = case.lines("decode --itrace=b --ns -F time");
    times.dedup();
    assert!(times.len() > 20, "{times:?}");
    for range in times.windows(3).step_by(7) {
        let filter = format!("--time {},{}", range[1], range[2]).replace(':', "");
        let unsplit = whole.with(&filter).agreed_instructions();
        assert!(unsplit != 0);
        assert_eq!(
            whole
                .with(&filter)
                .with("--segment-bytes 1")
                .agreed_instructions(),
            unsplit
        );
    }
}

#[test]
fn every_export_is_the_same_for_any_split_and_any_number_of_threads() {
    let case = busy_case();
    let serial = Subject::of(&case).with("-j1");
    for format in [
        "html", "folded", "perfetto", "sqlite", "postgres", "bolt", "autofdo", "llvm",
    ] {
        let expected = serial.exported(format);
        for options in ["-j2", "-j3 --segment-bytes 50", "-j8 --segment-bytes 300"] {
            assert!(
                Subject::of(&case).with(options).exported(format) == expected,
                "{format} {options}"
            );
        }
    }
}
