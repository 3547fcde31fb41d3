//! `ptframe plugins check`.

use super::building::{Bench, assert_one_line};
use crate::support::run;

#[test]
fn the_built_in_plugins_conform() {
    for plugin in ["intel-pt", "intel-bts", "cs-etm"] {
        let run = run(["plugins", "check", plugin, "--demo"]);
        assert_eq!(
            (run.status, run.output.matches("ok  ").count()),
            (Some(0), 12),
            "{plugin}: {run:#?}"
        );
    }
}

#[test]
fn each_fault_fails_its_own_check() {
    let bench = Bench::new();
    bench.compile_faulty("plugin.so", &[]);
    bench.write("trace", "x".repeat(50));
    let check = |more: &str| bench.run(&format!("plugins check ./plugin.so --raw trace {more}"));
    assert!(
        check("")
            .success()
            .contains("any split equals no split: at all 49 sync points")
    );
    for (fault, expected) in [
        (
            "open-fails",
            "decoding: the faulty plugin cannot decode this recording: out of luck",
        ),
        (
            "step",
            "decoding: stream 0, bytes 0..50: it reports a step that it has not defined",
        ),
        (
            "instructions",
            "decoding: stream 0, bytes 0..50: an edge has more than 2^24 instructions",
        ),
        ("never-repeats", "results repeat: stream 0"),
        (
            "shares-against-promise",
            "it reports a step that it has not defined",
        ),
        (
            "forgets-at-seams",
            "any split equals no split: stream 0, split at every sync point, has the edge 0x1000..",
        ),
        ("fails-when-corrupt", "corrupt input: with "),
        (
            "crashes-when-cut",
            "buffer 0 cut to 1 bytes: the plugin ended the process (signal: 9",
        ),
        (
            "exits-when-cut",
            "buffer 0 cut to 1 bytes: the plugin ended the process (exit status: 0)",
        ),
        (
            "hangs-when-cut --timeout 2",
            "the plugin did not finish in 2 s",
        ),
    ] {
        let run = check(&format!("--option fault={fault}"));
        let first = run.output.lines().find(|line| line.starts_with("FAILED"));
        assert!(
            run.status == Some(1) && first.is_some_and(|line| line.contains(expected)),
            "{fault}: {run:#?}"
        );
    }
}

#[test]
fn workers_may_share_steps_unless_the_plugin_promises_not_to() {
    let bench = Bench::new();
    bench.compile_faulty("plugin.so", &[]);
    bench.write("short", "x".repeat(50));
    bench
        .run("plugins check ./plugin.so --raw short --option fault=shares")
        .success();
    bench.write("long", "x".repeat(200_000));
    let stats =
        "stats --plugin ./plugin.so --raw long --option fault=shares --segment-bytes 100 -j4";
    assert!(
        bench
            .run(stats)
            .success()
            .contains(" 200000 instructions\n")
    );
}

#[test]
fn the_table_is_checked_without_a_recording() {
    let bench = Bench::new();
    bench.compile_faulty("good.so", &[]);
    let checks = bench.run("plugins check good.so").success();
    assert_eq!(checks.matches("ok  ").count(), 4);
    assert!(checks.contains("skipped instructions: "), "{checks}");
    bench.compile_faulty("bad.so", &["-DANSWERS_EVERY_ID"]);
    let run = bench.run("plugins check bad.so");
    assert!(
        run.status == Some(1) && run.output.contains("FAILED  extensions: "),
        "{run:?}"
    );
    // The host must not take its answer for the table of a later extension.
    assert!(run.output.contains("ok      table: "), "{run:?}");
    assert_one_line(
        &bench.run("plugins check good.so absent.data").refusal(),
        "absent.data",
    );
}
