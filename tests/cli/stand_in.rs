//! Standing in for perf, and perf's filters.

use crate::support::{Case, Run, run};
use ptframe_fixtures::packets::pt;
use ptframe_fixtures::recording::{Event, Sample};
use ptframe_fixtures::{Elf, Format, Isa, Machine, Recording, Tracer};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

const PTFRAME: &str = env!("CARGO_BIN_EXE_ptframe");
const TOP: u64 = 0x1000;

/// A case with the folders `link`, where `perf` is ptframe, and `real`, where it prints its
/// arguments.
struct Bench(Case);

impl Bench {
    fn new() -> Bench {
        let bench = Bench(Case::of_program("recursion", Isa::X86, Format::PT_CPU));
        symlink(PTFRAME, bench.perf_in("link")).unwrap();
        bench.script("real", r#"printf real; printf ' [%s]' "$@"; exit 7"#);
        bench
    }

    fn perf_in(&self, folder: &str) -> PathBuf {
        let folder = self.0.folder.path().join(folder);
        fs::create_dir_all(&folder).unwrap();
        folder.join("perf")
    }

    /// Another process writes it: a file that this one had open could still be busy in a child of
    /// another test.
    fn script(&self, folder: &str, body: &str) {
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
        assert!(
            Command::new("sh")
                .args(["-c", write])
                .arg(self.perf_in(folder))
                .arg(body)
                .status()
                .unwrap()
                .success()
        );
    }

    fn perf(&self, path: &str, line: &str) -> Command {
        let mut command = Command::new(self.perf_in("link"));
        command
            .env_clear()
            .env("PATH", path)
            .current_dir(&self.0.folder)
            .stdin(Stdio::null());
        command.args(line.split_whitespace());
        command
    }

    #[track_caller]
    fn assert_hands_over(&self, command: &mut Command) {
        let arguments: String = command
            .get_args()
            .map(|argument| format!(" [{}]", argument.display()))
            .collect();
        let result = Run::of(command);
        assert_eq!(
            (result.status, result.output, result.errors),
            (Some(7), format!("real{arguments}"), "".into())
        );
    }
}

#[test]
fn script_on_a_trace_is_answered() {
    let bench = Bench::new();
    let expected = bench.0.output("decode --ns --itrace=bep -F +flags");
    for start in [
        "script",
        "script -i perf.data -f",
        "--no-pager --buildid-dir cache script --input=perf.data",
    ] {
        let line = format!("{start} --symfs symfs --ns --itrace=bep -F +flags");
        assert_eq!(
            Run::of(&mut bench.perf("link", &line)).success(),
            expected,
            "{line}"
        );
    }
}

#[test]
fn everything_else_goes_to_the_real_perf_untouched() {
    let bench = Bench::new();
    let mut samples = Recording::per_thread();
    let cycles = samples.add_event(Event::cycles());
    samples
        .sample(cycles, Sample::at(TOP))
        .write(bench.0.folder.path().join("samples.data"))
        .unwrap();
    let mut unknown = Recording::per_thread();
    unknown
        .trace(Event::pmu("other", 9), 99, &[0])
        .write(bench.0.folder.path().join("unknown.data"))
        .unwrap();
    let lines = [
        "--version",
        "record -e intel_pt//u -- ls script",
        "--debug verbose=2 script",
        "script --help",
        "script --header",
        "script -s count.py",
        "script flamegraph",
        "script -F +metric",
        "script -F field-of-a-later-perf",
        "script --itrace=j",
        "script -S file://names",
        "script -i -",
        "script -i perf.data -i perf.data",
        "script -i samples.data",
        "script -i unknown.data",
        "script -i missing.data",
        "script -i real/perf",
    ];
    lines
        .iter()
        .for_each(|line| bench.assert_hands_over(&mut bench.perf("link:real", line)));
    bench.assert_hands_over(bench.perf("link:real", "record").args(["two words", ""]));
    bench.assert_hands_over(bench.perf("link:real", "script").stdin(Stdio::piped()));
    let explained = Run::of(
        bench
            .perf("link:real", "script -i samples.data")
            .env("PTFRAME_EXPLAIN", "1"),
    );
    assert!(
        explained.errors.contains("samples.data holds no trace"),
        "{explained:?}"
    );
}

#[test]
fn it_never_takes_itself_for_perf() {
    let bench = Bench::new();
    assert!(
        Command::new("cp")
            .arg(PTFRAME)
            .arg(bench.perf_in("copy"))
            .status()
            .unwrap()
            .success()
    );
    bench.script("wrapper", r#"link/perf "$@""#);
    fs::write(bench.perf_in("text"), "not a program").unwrap();
    bench.assert_hands_over(
        &mut bench.perf("link:copy:wrapper:text:missing:link:real", "--version"),
    );
    bench.assert_hands_over(
        bench
            .perf("link", "--version")
            .env("PTFRAME_PERF", "real/perf"),
    );

    let alone = Run::of(&mut bench.perf("link:copy:wrapper", "script --header")).refusal();
    assert!(
        alone.contains("--header") && alone.contains("the real perf was not found"),
        "{alone}"
    );
    for (named, problem) in [
        ("copy/perf", "runs ptframe"),
        ("wrapper/perf", "runs ptframe"),
        ("gone", "is not a"),
    ] {
        assert!(
            Run::of(bench.perf("real", "version").env("PTFRAME_PERF", named))
                .refusal()
                .contains(problem)
        );
    }
}

#[test]
fn a_command_that_perf_runs_can_call_perf_again() {
    let bench = Bench::new();
    bench.script(
        "nesting",
        r#"if [ "$1" = record ]; then link/perf inner; else echo "$1"; fi"#,
    );
    assert_eq!(
        Run::of(&mut bench.perf("link:nesting", "record")).success(),
        "inner\n"
    );
}

#[test]
fn as_ptframe_an_option_of_perfs_is_refused_by_name() {
    for (argument, name) in [
        ("--switch-on=x", "--switch-on"),
        ("--switch-off=x", "--switch-off"),
    ] {
        let message = run(["script", "--demo", argument]).refusal();
        assert!(
            message.starts_with(&format!("error: perf's option {name} is not supported")),
            "{message}"
        );
    }
    assert!(
        run(["decode", "--demo", "-F", "+metric"])
            .refusal()
            .contains("`metric` is not supported")
    );
    assert!(
        run(["decode", "--nonsense"])
            .refusal()
            .contains("unexpected argument '--nonsense'")
    );
}

static FILTERS: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("filters.so");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/stand_in/filters.c");
    assert!(
        crate::support::c_compiler()
            .args(["-shared", "-fPIC", "-o"])
            .arg(&library)
            .arg(source)
            .status()
            .unwrap()
            .success()
    );
    library
});

fn filtered(case: &Case, options: &str) -> Command {
    let mut command = case.command(&format!("decode {options}"));
    command.arg("--dlfilter").arg(&*FILTERS);
    command
}

/// `first` branches within itself and calls `second`, which jumps to where nothing is mapped.
fn small_case() -> Case {
    let code = [0x75, 0x00, 0xe8, 2, 0, 0, 0, 0x90, 0x90, 0xff, 0xe0];
    let program = Elf::program(Machine::X86_64, TOP, &code)
        .symbol("first", TOP, 9)
        .symbol("second", TOP + 9, 2);
    let mut recording = Tracer::pt().recording();
    recording
        .thread(7, 8)
        .exec("app")
        .mmap2(&program.mapping("/app"))
        .itrace_start();
    recording
        .aux(
            &pt()
                .psb()
                .mode64()
                .enable(TOP)
                .tnt("1")
                .tip(0x9_0000)
                .tnt("1"),
        )
        .exit();
    Case::of_bytes(&recording.to_bytes(), &[("/app", &program.to_bytes())])
}

#[test]
fn a_filter_like_magic_traces_drops_branches_within_a_function() {
    let case = Case::of_program("demo", Isa::X86, Format::PT_CYC);
    let options = "--ns --itrace=be -F time,ip,sym,addr";
    let crosses = |line: &&str| {
        let words: Vec<_> = line.split_whitespace().collect();
        matches!(words[..], [_, _, from, _, _, to] if from != to || from == "[unknown]")
    };
    let all = case.output(&format!("decode {options}"));
    let expected: Vec<&str> = all.lines().filter(crosses).collect();
    assert!((100..all.lines().count()).contains(&expected.len()));
    for threads in ["-j 1", "-j 4 --segment-bytes 1"] {
        let result = Run::of(&mut filtered(&case, &format!("{options} {threads}")));
        assert_eq!(result.errors, "");
        assert_eq!(result.success().lines().collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_filter_learns_about_a_sample_and_prints_before_its_line() {
    let output = Run::of(&mut filtered(
        &small_case(),
        "--itrace=c -F ip --dlarg describe --dlarg -x",
    ))
    .success();
    let place = |name: &str, offset: u64, start: u64, end: u64| {
        let file = |address: u64| Elf::program(Machine::X86_64, TOP, &[]).code_offset() + address;
        let at = file(start + offset);
        let start = file(start);
        let end = file(end);
        format!("{name}+{offset}@{at:x}({start:x}-{end:x},/app,binding 1,64-bit 1,kernel 0)")
    };
    let expected = format!(
        "# branches:u size=208 type=0/4 app 7/8 cpu=-1 time=0 period=1 flags=3 \
         ipc=0/0 ip={} addr={} raw= mode=2 \
         insn=e802000000 code=e802 next={}\n             1002\n",
        place("first", 2, 0, 9),
        place("second", 0, 9, 11),
        place("first", 3, 0, 9),
    );
    assert!(
        output.starts_with("argument -x\n") && output.contains(&expected),
        "{output}"
    );
}

#[test]
fn what_a_filter_prints_stays_in_order_over_a_long_trace() {
    let case = Case::of_program("demo", Isa::X86, Format::PT_CPU);
    let output = Run::of(&mut filtered(
        &case,
        "--itrace=i1i -F ip,srcline -j 4 --dlarg describe",
    ))
    .success();
    let lines: Vec<&str> = output.lines().collect();
    assert!(lines.len() > 30_000);
    for sample in lines.chunks(3) {
        let (_, path) = sample[0].split_once(" line=").unwrap_or_default();
        assert!(
            sample[0].starts_with("# instructions")
                && (path.is_empty() || path.ends_with(sample[2].trim()))
        );
    }
    assert!(output.contains("demo.c:"));
}

#[test]
fn only_the_early_function_sees_what_the_options_hide() {
    let output = Run::of(&mut filtered(
        &small_case(),
        "--itrace=b -S first --dlarg count",
    ))
    .success();
    let all = small_case().output("decode --itrace=b").lines().count();
    assert_eq!(output, format!("{all} early, {} hidden, 2 late\n", all - 2));
}

#[test]
fn a_filter_cannot_hide_an_error() {
    let output = Run::of(&mut filtered(&small_case(), "--itrace=be --dlarg drop")).success();
    assert!(
        output.lines().count() == 1 && output.contains("ip 0x90000 code 5"),
        "{output}"
    );
}

#[test]
fn a_filter_that_fails_ends_the_run() {
    let case = small_case();
    let failed = Run::of(&mut filtered(&case, "--itrace=b -F ip --dlarg fail"));
    assert_eq!(
        failed
            .output
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
        "0 1000 3 early, 0 hidden, 2 late"
    );
    assert!(
        failed
            .refusal()
            .contains("`filter_event_early` failed with -22")
    );
    assert!(
        Run::of(&mut filtered(&case, "--dlarg fail-to-start"))
            .refusal()
            .contains("`start` failed with -5")
    );
    assert!(
        case.run("decode --dlfilter perf.data")
            .refusal()
            .contains("perf.data is not a usable filter")
    );
    let full = File::options().write(true).open("/dev/full").unwrap();
    assert!(
        Run::of(filtered(&case, "--dlarg count").stdout(full))
            .refusal()
            .contains("No space left")
    );
}

#[test]
fn perfs_habits_do_what_their_users_mean() {
    let output = |line: &str| run(line.split(' ').chain(["--demo"])).success();
    assert_eq!(output("script -D"), output("dump"));
    assert_eq!(output("report --stdio"), output("report"));
    assert!(output("script --insn-trace --xed").contains("\tcallq 0x"));

    let header = output("script --header-only");
    assert!(header.lines().all(|line| line.starts_with('#')) && header.contains("# arch : x86_64"));
    assert_eq!(output("script --header"), header + &output("script"));

    let verbose = run(["script", "--demo", "-v"]);
    assert!(
        verbose.errors.contains("/ptframe/demo"),
        "{}",
        verbose.errors
    );
    assert_eq!(verbose.success(), output("script"));

    let message = run(["script", "--demo", "-sa.py"]).refusal();
    assert!(
        message.contains("ptframe inject") && message.contains("perf script"),
        "{message}"
    );
}
