//! The two examples, and the project of `plugins new`.

use super::building::{
    Bench, assert_one_line, build, cargo, copy_sources, in_checkout, lines, project_folder,
};
use crate::support::Run;
use ptframe_testkit::recording::{Elf, Event, Machine, Recording};
use std::path::Path;

const SAMPLE: &str = "sample/perf.data --symfs sample";

/// Builds the Rust example, or a project made from it, and has it write its recording.
fn built(project: &Path, library: &str) -> Bench {
    let bench = Bench::new();
    build(project, library, &bench);
    cargo(
        project,
        &[
            "run",
            "--example",
            "record",
            "--",
            bench.path("sample").to_str().unwrap(),
        ],
    );
    let checks = bench
        .run(&format!("plugins check ./plugin.so {SAMPLE}"))
        .success();
    assert!(
        checks.contains("every type matches") && checks.contains("at all 100 sync points"),
        "{checks}"
    );
    bench
}

#[test]
fn the_rust_example_gets_symbols_call_stacks_and_a_flame_graph() {
    let project = project_folder("example");
    let sdk = in_checkout("sdk");
    let moved =
        |text: String| text.replace("path = \"../..", &format!("path = \"{}", sdk.display()));
    copy_sources(&sdk.join("examples/rust"), &project, &moved);
    let bench = built(&project, "ptframe_plugin_tiny_trace");
    let output = |command: &str| {
        bench
            .run(&format!("{command} {SAMPLE} --plugin ./plugin.so"))
            .success()
    };

    let branches = lines(&output("decode --itrace=b -F flags,ip,sym,addr"));
    assert_eq!(
        branches[1..3],
        [
            "call 401008 main => 40101c work",
            "call 401020 work => 401030 leaf"
        ]
    );
    let stacks = lines(&output("decode --itrace=i1ig -F ip,sym")).join(" ");
    assert!(
        stacks.contains("401030 leaf 401024 work 40100c main"),
        "{}",
        &stacks[..600]
    );
    // In each of 100 rounds main runs 3 instructions, work 5 and leaf twice 2; main has 4 more
    // outside its loop.
    assert_eq!(
        lines(&output("export --format folded -o -")),
        [
            "app;main 304",
            "app;main;work 500",
            "app;main;work;leaf 400"
        ]
    );
    output("export --format html -o flame.html");
    assert!(
        std::fs::read_to_string(bench.path("flame.html"))
            .unwrap()
            .contains("leaf")
    );
}

#[test]
fn a_new_project_builds_and_conforms() {
    let parent = project_folder("new");
    let new = |line: &str| Run::of(Bench::new().command(line).current_dir(&parent));
    new("plugins new Acme_Trace2").success();
    let project = parent.join("Acme_Trace2");
    let manifest = std::fs::read_to_string(project.join("Cargo.toml")).unwrap();
    assert!(
        manifest.contains("path = \"sdk/rust\""),
        "it needs no checkout:\n{manifest}"
    );
    assert!(cargo(&project, &["test", "--tests"]).contains("3 passed"));
    let bench = built(&project, "ptframe_plugin_acme_trace2");
    assert!(
        bench
            .run("plugins check ./plugin.so")
            .success()
            .contains("acme-trace2 0.1.0")
    );

    assert_one_line(
        &new("plugins new Acme_Trace2").refusal(),
        "is there already",
    );
    assert_one_line(&new("plugins new 2fast").refusal(), "cannot name a plugin");
    assert_one_line(
        &new("plugins new other --sdk .").refusal(),
        "is not the `sdk` folder",
    );
    let mut command = Bench::new().command("plugins new other --sdk");
    Run::of(command.arg(in_checkout("sdk")).current_dir(&parent)).success();
    assert!(!parent.join("other/sdk").exists());
    cargo(&parent.join("other"), &["build"]);
}

#[test]
fn the_c_example_decodes() {
    assert_branch_log_decodes("sdk/examples/c/branch_log.c", "sdk/abi/include");
}

#[test]
fn the_c_example_has_a_sample_that_the_host_has_never_heard_of() {
    let bench = Bench::new();
    bench.compile(
        "plugin.so",
        "sdk/examples/c/branch_log.c",
        "sdk/abi/include",
        &[],
    );
    let program = Elf::program(Machine::Aarch64, 0x1000, &[0; 0x10]).symbol("main", 0x1000, 0x10);
    program.write(bench.path("app")).unwrap();
    let stall = |cycles: u64| cycles << 2 | 3;
    let log = [0, 0x1000, 0x1004, stall(40), 0x1004, stall(20), 0x100c, 0];
    bench.write("log", log.map(u64::to_le_bytes).as_flattened());
    let input = "--raw log --image app";
    let output = |command: &str| {
        lines(
            &bench
                .run(&format!("{command} {input} --plugin ./plugin.so"))
                .success(),
        )
    };

    assert_eq!(
        output("decode --itrace=M -F event,synth,ip,sym"),
        ["stall: cycles: 40 1004 main", "stall: cycles: 20 1004 main"]
    );
    let report = output("report");
    assert!(
        report
            .iter()
            .any(|line| line.contains("stall") && line.contains("instruction")),
        "{report:#?}"
    );
    assert!(
        report.contains(&"100.00% 2 2 30.0 main+0x4 app".into()),
        "{report:#?}"
    );
    let checks = bench
        .run(&format!("plugins check ./plugin.so {input}"))
        .success();
    assert!(
        checks.contains("samples: 2") && checks.contains("older host: it decodes"),
        "{checks}"
    );
}

pub fn assert_branch_log_decodes(source: &str, include: &str) {
    let bench = Bench::new();
    bench.compile("plugin.so", source, include, &["-Wextra", "-pedantic"]);
    let program = Elf::program(Machine::Aarch64, 0x1000, &[0; 0x20])
        .symbol("main", 0x1000, 0x10)
        .symbol("f", 0x1010, 8);
    program.write(bench.path("sample/app")).unwrap();
    let call = 1;
    let ret = 2;
    let log = [
        0,
        0x1000,
        0x1008,
        0x1010 | call,
        0x1014,
        0x100c | ret,
        0x100c,
        ret,
    ]
    .map(u64::to_le_bytes);
    let mut recording = Recording::per_thread();
    recording.trace(Event::pmu("branch_log", 8).user_only(), 0x8000_0002, &[]);
    recording
        .exec("app")
        .mmap2(&program.mapping("/app"))
        .aux(log.as_flattened());
    bench.write("sample/perf.data", recording.to_bytes());

    let decode = |options| {
        lines(
            &bench
                .run(&format!("decode {SAMPLE} --plugin ./plugin.so {options}"))
                .success(),
        )
    };
    assert_eq!(
        decode("--itrace=b -F flags,ip,sym,addr"),
        [
            "tr strt 0 [unknown] => 1000 main",
            "call 1008 main => 1010 f",
            "return 1014 f => 100c main",
            "tr end return 100c main => 0 [unknown]"
        ]
    );
    assert_eq!(
        decode("--itrace=i1i -F ip"),
        ["1000", "1004", "1008", "1010", "1014", "100c"]
    );
    assert!(
        bench
            .run(&format!("plugins check ./plugin.so {SAMPLE}"))
            .success()
            .contains("at all 3 sync points")
    );
}
