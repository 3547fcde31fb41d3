//! Runs that cannot go on say why, fail, and leave nothing behind.

use crate::plugins::building::{Bench, assert_one_line};
use crate::support::Run;
use std::fs;
use std::process::Command;

/// Exports with a plugin that has a fault, and checks that no file is left.
fn export_with(fault: &str) -> Run {
    let bench = Bench::new();
    bench.compile_faulty("plugin.so", &[]);
    bench.write("trace", "xxxx");
    let run = bench.run(&format!(
        "export --format folded -o out --plugin ./plugin.so --raw trace --option fault={fault}"
    ));
    assert_eq!(fs::read_dir(bench.path("")).unwrap().count(), 2, "{run:?}");
    run
}

#[test]
fn a_plugin_that_crashes_is_named() {
    let run = export_with("segfaults");
    assert_eq!(run.status, None);
    // Under emulation, QEMU has the last word.
    let ours = run.errors.split("qemu: uncaught").next().unwrap();
    assert_one_line(ours, "SIGSEGV, most likely in the plugin faulty (/");
}

#[test]
fn a_plugin_that_exits_with_success_fails_the_run() {
    let run = export_with("exits");
    assert_eq!(run.status, Some(1));
    assert_one_line(&run.errors, "/plugin.so) called exit() before");
}

#[test]
fn a_plugin_that_breaks_the_contract_is_named() {
    let run = export_with("step");
    assert_eq!(run.status, Some(1));
    assert!(run.errors.contains("the plugin faulty gave up"), "{run:?}");
}

#[test]
fn an_input_that_shrinks_is_named() {
    for fault in ["empties-trace", "shortens-trace"] {
        assert_one_line(&export_with(fault).refusal(), "trace was cut short");
    }
}

#[test]
fn threads_are_fewer_under_a_limit_on_memory() {
    let script = "ulimit -v 4194304; exec \"$0\" stats --demo -j64 --segment-bytes 1";
    let program = env!("CARGO_BIN_EXE_ptframe");
    let run = Run::of(Command::new("/bin/sh").args(["-c", script, program]));
    assert_one_line(&run.errors, "decoding on 20 threads, not 64");
    assert_eq!(
        run.success(),
        crate::support::run(["stats", "--demo"]).success()
    );
}
