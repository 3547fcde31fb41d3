//! Manifests, and the order in which plugins are found.

use super::building::{Bench, assert_one_line, lines};
use crate::support::Run;
use ptframe_testkit::recording::{Event, Recording};
use std::fs;
use std::process::Command;

const DECODE: &str = "decode perf.data --itrace=b -F ip";

/// A bench with a recording of this type of trace.
fn bench(auxtrace_type: u32) -> Bench {
    let bench = Bench::new();
    let mut recording = Recording::per_thread();
    recording
        .trace(Event::pmu("tracer", 8).user_only(), auxtrace_type, &[])
        .exec("app")
        .aux(b"xxxxxxxx");
    bench.write("perf.data", recording.to_bytes());
    bench
}

fn manifest(name: &str, kind: u32) -> String {
    format!(
        "format = 1\nname = '{name}'\nversion = '2.0'\nabi = 1\n\
         library = 'lib{name}.so'\nauxtrace-types = [{kind}]\n"
    )
}

/// Puts a plugin in a folder. Its first branch is at `origin`, which tells that it was the one to
/// decode.
fn place(bench: &Bench, folder: &str, name: &str, kind: u32, origin: u32) {
    let flags = [
        &format!("-DNAME=\"{name}\""),
        &format!("-DTYPE={kind}"),
        &format!("-DORIGIN={origin}"),
        "-DANNOUNCE",
    ];
    bench.compile_faulty(&format!("{folder}/lib{name}.so"), &flags);
    bench.write(&format!("{folder}/{name}.toml"), manifest(name, kind));
}

fn with_path(bench: &Bench, line: &str, folder: &str) -> Run {
    Run::of(
        bench
            .command(line)
            .env("PTFRAME_PLUGIN_PATH", bench.path(folder)),
    )
}

#[test]
fn a_prefix_may_have_its_plugins_in_lib64_or_a_multiarch_folder() {
    let bench = bench(1);
    fs::create_dir_all(bench.path("prefix/bin")).unwrap();
    let program = bench.path("prefix/bin/ptframe");
    Run::of(
        Command::new("cp")
            .arg(env!("CARGO_BIN_EXE_ptframe"))
            .arg(&program),
    )
    .success();
    let run = |line: &str| {
        let mut command = Command::new(&program);
        command.env_clear().current_dir(bench.path(""));
        Run::of(command.args(line.split_whitespace())).success()
    };

    place(&bench, "prefix/lib/ptframe/plugins", "intel-pt", 1, 0x1000);
    std::os::unix::fs::symlink("lib", bench.path("prefix/lib64")).unwrap();
    assert!(
        !run("plugins").contains("lib64"),
        "a link is no second folder"
    );
    fs::remove_file(bench.path("prefix/lib64")).unwrap();

    place(
        &bench,
        "prefix/lib64/ptframe/plugins",
        "intel-pt",
        1,
        0x2000,
    );
    assert_eq!(lines(&run(DECODE))[0], "2000");
    let multiarch = format!(
        "prefix/lib/{}-linux-gnu/ptframe/plugins",
        std::env::consts::ARCH
    );
    place(&bench, &multiarch, "intel-pt", 1, 0x3000);
    assert_eq!(lines(&run(DECODE))[0], "3000");
}

#[test]
fn each_place_shadows_the_next() {
    let bench = bench(1);
    let folders = [
        "first",
        "second",
        "home/.local/share/ptframe/plugins",
        "prefix/lib/ptframe/plugins",
    ];
    for (folder, origin) in folders.into_iter().zip(1..) {
        place(&bench, folder, "intel-pt", 1, origin << 12);
    }
    fs::create_dir(bench.path("prefix/bin")).unwrap();
    // In another process: a file that this one held open for writing could not be run.
    Run::of(
        Command::new("cp")
            .arg(env!("CARGO_BIN_EXE_ptframe"))
            .arg(bench.path("prefix/bin")),
    )
    .success();
    let run = |line: &str| {
        let path = std::env::join_paths([bench.path("first"), bench.path("second")]).unwrap();
        let mut command = Command::new(bench.path("prefix/bin/ptframe"));
        command
            .env_clear()
            .env("HOME", bench.path("home"))
            .env("PTFRAME_PLUGIN_PATH", path);
        Run::of(
            command
                .current_dir(bench.path(""))
                .args(line.split_whitespace()),
        )
    };

    let list = run("plugins");
    assert_eq!(list.errors, "", "listing opens no library");
    let list = lines(&list.output.replace(bench.path("").to_str().unwrap(), ""));
    let entry = &list[list.iter().position(|line| line == "intel-pt 2.0").unwrap()..];
    assert_eq!(
        entry[1..7],
        [
            "from first/intel-pt.toml (PTFRAME_PLUGIN_PATH)",
            "library first/libintel-pt.so",
            "decodes Intel PT (AUXTRACE type 1)",
            "shadows intel-pt 2.0, second/intel-pt.toml (PTFRAME_PLUGIN_PATH)",
            "shadows intel-pt 2.0, home/.local/share/ptframe/plugins/intel-pt.toml \
             (the user's folder)",
            "shadows intel-pt 2.0, prefix/lib/ptframe/plugins/intel-pt.toml \
             (the installation's folder)",
        ]
    );
    assert!(entry[7].starts_with("shadows intel-pt") && entry[7].ends_with("built in"));
    assert!(
        list.iter()
            .any(|line| line.starts_with("option protocol: "))
    );

    assert_eq!(
        lines(&run(&format!("{DECODE} --plugin second/libintel-pt.so")).success())[0],
        "2000"
    );
    assert_eq!(
        lines(&run(&format!("{DECODE} --plugin second/intel-pt.toml")).success())[0],
        "2000"
    );
    for (folder, origin) in folders.into_iter().zip(["1000", "2000", "3000", "4000"]) {
        let decoded = run(DECODE);
        assert_eq!(
            decoded.errors.matches("opened").count(),
            1,
            "only the chosen library is opened"
        );
        assert_eq!(lines(&decoded.success())[0], origin);
        fs::remove_file(bench.path(folder).join("intel-pt.toml")).unwrap();
    }
    assert!(!run(DECODE).errors.contains("opened"));
}

#[test]
fn nothing_is_loaded_from_the_working_directory() {
    let bench = bench(77);
    for folder in [
        ".",
        "here",
        "ptframe/plugins",
        ".local/share/ptframe/plugins",
    ] {
        place(&bench, folder, "acme", 77, 0x1000);
    }
    for value in ["", ":", ".", "here", "/nowhere::./here"] {
        for line in [DECODE.into(), format!("{DECODE} --plugin acme")] {
            let variables =
                ["PTFRAME_PLUGIN_PATH", "HOME", "XDG_DATA_HOME"].map(|name| (name, value));
            assert!(
                !Run::of(bench.command(&line).envs(variables))
                    .refusal()
                    .contains("opened"),
                "{value}"
            );
        }
    }
    let warning = Run::of(bench.command("plugins").env("PTFRAME_PLUGIN_PATH", "here")).errors;
    assert_one_line(
        &warning,
        "ignored `here` in PTFRAME_PLUGIN_PATH: it is not an absolute path",
    );

    // A manifest's library is beside it, even if another of that name is nearer.
    bench.write("elsewhere/acme.toml", manifest("acme", 77));
    assert_one_line(
        &with_path(&bench, DECODE, "elsewhere").refusal(),
        "elsewhere/libacme.so is not a usable plugin",
    );
}

#[test]
fn a_broken_manifest_stops_only_its_own_plugin() {
    let bench = bench(77);
    place(&bench, "plugins", "acme", 77, 0x1000);
    bench.write(
        "plugins/acme.toml",
        format!("\u{feff}{}", manifest("acme", 77).replace('\n', "\r\n")),
    );
    bench.write("plugins/intel-pt.toml", "format = 1\nname = intel-pt");
    let why = "intel-pt.toml is not a usable plugin manifest: line 2: ";
    let other = with_path(&bench, DECODE, "plugins");
    assert_eq!(other.errors.matches(why).count(), 1);
    assert_eq!(lines(&other.success())[0], "1000");
    assert_one_line(&with_path(&bench, "plugins", "plugins").errors, why);
    assert_one_line(
        &with_path(&bench, "decode --demo --plugin intel-pt", "plugins").refusal(),
        why,
    );
    assert_one_line(
        &with_path(&bench, "decode --demo", "plugins").refusal(),
        why,
    );
}

#[test]
fn a_manifest_must_describe_its_library() {
    let bench = bench(77);
    bench.compile_faulty("plugins/libacme.so", &[]);
    bench.write("plugins/acme.toml", manifest("acme", 77));
    assert_one_line(
        &with_path(&bench, DECODE, "plugins").refusal(),
        "it names the plugin acme, but ",
    );
    bench.compile_faulty("plugins/libacme.so", &["-DNAME=\"acme\""]);
    assert_one_line(
        &with_path(&bench, DECODE, "plugins").refusal(),
        "it lists AUXTRACE type 77, which ",
    );
}

#[test]
fn an_unknown_type_of_trace_is_named() {
    for (kind, name) in [
        (5, "s390 CPUMSF"),
        (6, "HiSilicon PTT"),
        (99, "AUXTRACE type 99"),
    ] {
        assert_one_line(&bench(kind).run(DECODE).refusal(), name);
    }
}

#[test]
fn one_file_is_enough_to_install() {
    let bench = bench(0x8000_0003);
    bench.compile_faulty("download.bin", &[]);
    let run = |line: &str| Run::of(bench.command(line).env("XDG_DATA_HOME", bench.path("data")));
    run("plugins install download.bin").success();
    fs::remove_file(bench.path("download.bin")).unwrap();
    run("plugins install data/ptframe/plugins/libptframe_plugin_faulty.so").success();
    assert!(lines(&run("plugins").success()).contains(&"option fault: what to do wrong".into()));
    assert_eq!(lines(&run(DECODE).success())[0], "1000");
}

#[test]
fn a_plugins_files_are_not_replaced() {
    let bench = bench(1);
    place(&bench, "folder", "mine", 1, 0);
    for entry in std::fs::read_dir(bench.path("folder")).unwrap() {
        let line = format!(
            "export --demo --format folded -o {}",
            entry.unwrap().path().display()
        );
        assert!(
            with_path(&bench, &line, "folder")
                .refusal()
                .contains("also an input"),
            "{line}"
        );
    }
}
