//! Plugins that cannot be loaded, that break the contract, or that panic.

use super::building::{Bench, assert_one_line, build, in_checkout, lines, project_folder};
use std::fs;

#[test]
fn a_library_that_is_no_plugin_gets_one_line() {
    let bench = Bench::new();
    for (flag, why) in [
        ("-DNO_ENTRY", "it does not export ptframe_plugin_v1"),
        ("-DNO_TABLE", "its entry point returned no table"),
        (
            "-DABI=2",
            "it is built for plugin ABI 2, and this ptframe has ABI 1",
        ),
        ("-DSIZE=64", "its table has 64 bytes, and ABI 1 has 160"),
        ("-DNO_DECODE", "its table has no `decode`"),
        ("-DNAME=\"../Up\"", "its name \"../Up\" is not"),
        ("-DUNDEFINED", "undefined symbol: no_such_function"),
    ] {
        bench.compile_faulty("bad.so", &[flag]);
        let message = bench.run("decode --demo --plugin ./bad.so").refusal();
        assert_one_line(
            &message,
            &format!("error: ./bad.so is not a usable plugin: {why}"),
        );
    }
}

#[test]
fn a_file_that_is_no_library_gets_one_line() {
    let bench = Bench::new();
    bench.compile_faulty("good.so", &[]);
    let mut library = fs::read(bench.path("good.so")).unwrap();
    bench.write("cut.so", &library[..5000]);
    let riscv = 243;
    library[18] = riscv;
    bench.write("foreign.so", library);
    bench.write(
        "text.so",
        "This is not the library that you are looking for.",
    );
    assert!(
        std::process::Command::new("mkfifo")
            .arg(bench.path("fifo.so"))
            .status()
            .unwrap()
            .success()
    );
    for (name, why) in [
        ("cut", "it is cut short or damaged"),
        ("foreign", "it is built for Riscv64"),
        ("text", "it is not a shared library"),
        ("fifo", "it is not a regular file"),
        ("absent", "No such file"),
    ] {
        assert_one_line(
            &bench
                .run(&format!("decode --demo --plugin ./{name}.so"))
                .refusal(),
            why,
        );
        assert_one_line(
            &bench.run(&format!("plugins check ./{name}.so")).refusal(),
            why,
        );
    }
}

#[test]
fn the_host_checks_what_a_plugin_returns() {
    let bench = Bench::new();
    bench.compile_faulty("plugin.so", &[]);
    bench.write("trace", "xxxx");
    let decode = |fault: &str| {
        bench.run(&format!(
            "decode --plugin ./plugin.so --raw trace --itrace=b -F ip --segment-bytes 1 \
             --option fault={fault}"
        ))
    };
    // The plugin offers an extension that the host does not know.
    assert_eq!(
        lines(&decode("none").success()),
        ["1000", "1004", "1008", "100c"]
    );
    assert_eq!(
        decode("sync-stands-still").success(),
        decode("none").success()
    );
    assert_one_line(&decode("open-fails").refusal(), "out of luck");
    for (fault, what) in [
        ("step", "a step that it had not defined"),
        ("path", "a path through something that is not an edge"),
        ("space", "an address space that does not exist"),
        ("actor", "an actor that does not exist"),
        ("instructions", "more than 2^24 instructions"),
        ("sync-fails", "out of luck"),
    ] {
        let run = decode(fault);
        assert!(
            run.status == Some(1) && run.errors.contains(what),
            "{fault}: {run:?}"
        );
    }
}

#[test]
fn a_panic_loses_its_segment_and_is_told_once() {
    let bench = Bench::new();
    let project = project_folder("panicky");
    let source = in_checkout("tests/cli/plugins/sources/panicky.rs");
    let sdk = in_checkout("sdk/rust");
    let manifest = format!(
        "workspace = {{}}\npackage = {{ name = 'panicky', edition = '2024' }}\n\
         lib = {{ path = {source:?}, crate-type = ['cdylib'] }}\n\
         dependencies.ptframe-sdk.path = {sdk:?}\n"
    );
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    build(&project, "panicky", &bench);
    bench.write("trace", "..!...!...");
    bench.write("calm", "....");
    let decode = |more: &str| {
        bench.run(&format!(
            "decode --plugin ./plugin.so --itrace=b -F addr --segment-bytes 2 {more}"
        ))
    };

    let run = decode("--raw trace");
    assert_eq!(
        lines(&run.output),
        [
            "=> 1000", "=> 1001", "=> 1004", "=> 1005", "=> 1008", "=> 1009"
        ]
    );
    let told: Vec<_> = run
        .errors
        .lines()
        .filter(|line| line.contains("panicked"))
        .collect();
    assert_one_line(&told.join("\n"), "cannot decode byte 2 (");
    assert!(
        run.status == Some(1) && !run.errors.contains("RUST_BACKTRACE"),
        "{run:?}"
    );

    let run = decode("--raw calm --option in=next-sync");
    assert_eq!((run.status, run.output.lines().count()), (Some(1), 4));
    assert!(run.errors.contains("panicked: cannot sync"), "{run:?}");
    assert_one_line(
        &decode("--raw calm --option in=open").refusal(),
        "panicked: cannot open",
    );
}
