//! Profiles for compilers, `merge`, and how `export` treats OUT.

use crate::support::{Case, Run, ptframe};
use ptframe_fixtures::packets::pt;
use ptframe_fixtures::{Format, Isa, Program, Tracer};
use ptframe_testkit::recording::{
    Branch, Elf, Event, Machine, Mapping, Recording, Sample, sample_type,
};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

pub const TOP: u64 = 0x40_1000;
/// `top: nop; nop; jne top; syscall; nop; jmp rax`
pub const LOOP: &[u8] = &[0x90, 0x90, 0x75, 0xfc, 0x0f, 0x05, 0x90, 0xff, 0xe0];

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn export(case: &Case, options: &str, binary: &str) -> String {
    case.output(&format!("export -o out {options}"));
    fs::read_to_string(case.folder.path().join("out").join(binary)).unwrap()
}

fn bolt_lines(text: &str, kind: &str) -> BTreeMap<(u64, u64), u64> {
    let lines = text
        .lines()
        .map(|line| line.split(' ').collect::<Vec<_>>())
        .filter(|words| words[0] == kind);
    let hex = |word| u64::from_str_radix(word, 16).unwrap();
    lines
        .map(|words| ((hex(words[1]), hex(words[2])), words[3].parse().unwrap()))
        .collect()
}

/// How often each byte lies within a range, as the changes of that number.
fn coverage(ranges: impl Iterator<Item = ((u64, u64), u64)>) -> BTreeMap<u64, i64> {
    let mut changes = BTreeMap::new();
    for ((first, last), count) in ranges {
        *changes.entry(first).or_default() += count as i64;
        *changes.entry(last + 1).or_default() -= count as i64;
    }
    changes
}

/// Three turns of the loop with an interrupt in the second, the system call, and a jump to a
/// library.
fn hand_made() -> Case {
    let program = Elf::program(Machine::X86_64, TOP, LOOP);
    let library = Elf::program(Machine::X86_64, 0x50_1000, LOOP);
    let trace = pt()
        .psb()
        .mode64()
        .enable(TOP)
        .tnt("1")
        .interrupt(TOP + 1)
        .enable(TOP + 1)
        .tnt("10")
        .disable();
    let mut recording = Tracer::pt().recording();
    recording
        .exec("app")
        .mmap2(&program.mapping("/app"))
        .mmap2(&library.mapping("/lib/libx.so"))
        .itrace_start();
    recording
        .aux(&trace.enable(TOP + 6).tip(0x50_1004).disable())
        .exit();
    Case::of_bytes(
        &recording.to_bytes(),
        &[
            ("/app", &program.to_bytes()),
            ("/lib/libx.so", &library.to_bytes()),
        ],
    )
}

#[test]
fn counts_equal_the_execution_logs() {
    for (format_name, format) in Format::ALL {
        for name in ["demo", "long_jump", "retpoline"] {
            let truth = Program::load(name, format.isa()).truth();
            let text = export(
                &Case::of_program(name, format.isa(), format),
                "--format bolt",
                name,
            );
            assert_eq!(
                bolt_lines(&text, "B"),
                truth.edges(),
                "{name} as {format_name}"
            );
            // The log's branches leave out the range before the first and the one after the last.
            let between = coverage(
                truth
                    .branches
                    .windows(2)
                    .map(|pair| ((pair[0].to, pair[1].from), 1)),
            );
            let mut ours = coverage(bolt_lines(&text, "F").into_iter());
            between
                .iter()
                .for_each(|(address, change)| *ours.entry(*address).or_default() -= change);
            assert!(
                ours.values().map(|change| change.abs()).sum::<i64>() <= 4,
                "{name} as {format_name}: {ours:x?}"
            );
        }
    }
}

#[test]
fn sync_points_interrupts_and_threads_leave_no_mark() {
    for (plain, per_cpu) in [(Format::PT, Format::PT_CYC), (Format::ETM, Format::ETM_CPU)] {
        let chopped = Format {
            sync_period: 64,
            slice_blocks: Some(37),
            ..per_cpu
        };
        let [plain, chopped] =
            [plain, chopped].map(|format| Case::of_program("demo", format.isa(), format));
        for format in ["bolt", "autofdo", "llvm"] {
            let expected = export(&plain, &format!("--format {format} -j1"), "demo");
            assert_eq!(
                export(
                    &chopped,
                    &format!("--format {format} -j3 --segment-bytes 1"),
                    "demo"
                ),
                expected
            );
        }
    }
}

#[test]
fn each_format_has_its_own_addresses_and_its_own_sign_for_other_binaries() {
    let case = hand_made();
    let bolt = "B 401002 401000 2 0\nB 401007 X:0 1 0\nF 401000 401002 2\nF 401000 401007 1\n";
    assert_eq!(export(&case, "--format bolt", "app"), bolt);
    assert_eq!(
        export(&case, "--format bolt", "libx.so"),
        "B X:0 501004 1 0\nF 501004 501004 1\n"
    );
    assert_eq!(
        export(&case, "--format llvm", "app"),
        "2\n0-2:2\n0-7:1\n1\n2->0:2\n"
    );
    assert_eq!(
        export(&case, "--format llvm", "libx.so"),
        "1\n4-4:1\n1\nffffffffffaff001->4:1\n"
    );
    let at = |distance| Elf::program(Machine::X86_64, TOP, LOOP).code_offset() + distance;
    let autofdo = format!(
        "2\n{0:x}-{1:x}:3\n{2:x}-{3:x}:1\n0\n2\n{1:x}->{0:x}:2\n{3:x}->0:1\n",
        at(0),
        at(2),
        at(4),
        at(7)
    );
    assert!(export(&case, "--format autofdo", "app").starts_with(&autofdo));
}

#[test]
fn recorded_branch_stacks_need_no_binary() {
    let mut recording = Recording::per_thread();
    let cycles = recording.add_event(Event::cycles().sampling(sample_type::BRANCH_STACK));
    let branch = |from: u64, to: u64, mispredicted| Branch {
        from: 0x7000 + from,
        to: 0x7000 + to,
        mispredicted,
        cycles: 0,
    };
    let branches = vec![
        branch(0x48, 0x10, true),
        branch(0x20, 0x40, false),
        branch(0x48, 0x10, false),
    ];
    recording
        .exec("app")
        .mmap2(&Mapping::user("/app", 0x7000, 0x1000, 0x2000));
    recording.sample(
        cycles,
        Sample {
            branches,
            ..Sample::at(0x7010)
        },
    );
    let case = Case::of_bytes(&recording.to_bytes(), &[]);
    assert_eq!(
        export(&case, "--format bolt", "app"),
        "B 2020 2040 1 0\nB 2048 2010 2 1\nF 2010 2020 1\nF 2040 2048 1\n"
    );
    assert_eq!(
        export(&case, "--format llvm", "app"),
        "2\n10-20:1\n40-48:1\n2\n20->40:1\n48->10:2\n"
    );
}

#[test]
fn an_empty_profile_fails_with_each_binarys_share() {
    let case = Case::of_program("demo", Isa::X86, Format::PT);
    let good = export(&case, "--format llvm", "demo");
    assert!(
        case.run("export --format llvm -o out --pid 1")
            .refusal()
            .contains("gives an empty profile")
    );
    let without_code = Case::of_bytes(&fs::read(&case.recording).unwrap(), &[]);
    let message = without_code.run("export --format llvm -o out").refusal();
    assert!(
        message.contains("/ptframe/demo: 0% decoded, ")
            && message.contains("% of the trace lost: not found"),
        "{message}"
    );
    assert_eq!(names(without_code.folder.path()), ["perf.data", "root"]);
    assert_eq!(
        fs::read_to_string(case.folder.path().join("out/demo")).unwrap(),
        good
    );
}

fn merge(case: &Case, line: &str) -> Run {
    Run::of(
        ptframe()
            .current_dir(&case.folder)
            .arg("merge")
            .args(line.split(' ')),
    )
}

#[test]
fn merging_equals_exporting_together() {
    let case = hand_made();
    let read = |path: &str| fs::read_to_string(case.folder.path().join(path)).unwrap();
    for format in ["bolt", "autofdo", "llvm"] {
        let twice = export(&case, &format!("--format {format} -i perf.data"), "app");
        ["a", "b"]
            .iter()
            .for_each(|out| _ = case.output(&format!("export --format {format} -o {out}")));
        merge(&case, "-o sum a b").success();
        assert_ne!(read("a/app"), twice);
        assert_eq!(
            (read("sum/app"), read("sum/libx.so")),
            (twice.clone(), read("out/libx.so"))
        );
        assert_eq!(merge(&case, "-o - a/app b/app").success(), twice);
    }
    case.output("export --format bolt -o b");
    assert!(
        merge(&case, "-o sum a b")
            .refusal()
            .contains("b/app has the format bolt, not llvm")
    );
    assert!(merge(&case, "-o a a b").refusal().contains("also an input"));
    assert!(
        merge(&case, "-o x root/app")
            .refusal()
            .contains("not a profile")
    );
}

#[test]
fn a_folder_loses_only_profiles_of_the_same_names() {
    let case = hand_made();
    let out = case.folder.path().join("out");
    export(&case, "--format bolt", "app");
    fs::write(out.join("other"), "F 1 2 3\n").unwrap();
    export(&case, "--format llvm", "app");
    assert_eq!(names(&out), ["app", "libx.so", "other"]);
    fs::write(out.join("notes"), "Friday").unwrap();
    export(&case, "--format bolt", "app");
    assert_eq!(names(&out), ["app", "libx.so", "notes", "other"]);
    assert!(
        case.run("export --format bolt -o root")
            .refusal()
            .contains("app is in the way")
    );
    assert_eq!(names(&case.symfs), ["app", "lib"]);
}

/// Runs the command after a line of shell that sets limits.
fn limited(case: &Case, limits: &str, line: &str) -> Run {
    let command = case.command(line);
    let mut shell = Command::new("/bin/sh");
    shell
        .current_dir(&case.folder)
        .args(["-c", &format!("{limits}; exec \"$@\""), "sh"]);
    Run::of(shell.arg(command.get_program()).args(command.get_args()))
}

#[test]
fn a_failed_write_leaves_the_old_output_and_nothing_else() {
    let case = Case::of_program("demo", Isa::X86, Format::PT);
    fs::write(case.folder.path().join("old"), "precious").unwrap();
    let before = names(case.folder.path());
    for line in [
        "export --format sqlite -o old",
        "export --format postgres -o old",
        "inject --itrace=b -o old",
        "export --format bolt -o new",
    ] {
        assert!(
            limited(&case, "ulimit -f 1", line)
                .refusal()
                .contains("cannot write"),
            "{line}"
        );
        assert_eq!(
            fs::read(case.folder.path().join("old")).unwrap(),
            b"precious"
        );
        assert_eq!(names(case.folder.path()), before);
    }
}

#[test]
fn a_signal_leaves_no_temporary_file() {
    for (name, number) in [("HUP", 1), ("TERM", 15)] {
        let folder = tempfile::tempdir().unwrap();
        // The command stages its output, and then waits for its input.
        let mut command = ptframe();
        command
            .current_dir(&folder)
            .args(["export", "--format=sqlite", "-o", "db", "-"])
            .stdin(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let input = child.stdin.take();
        while names(folder.path()).is_empty() {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::yield_now();
        }
        // Under nohup the first is ignored, as it should be.
        Command::new("/bin/sh")
            .args([
                "-c",
                &format!("kill -{name} {0}; kill -TERM {0}", child.id()),
            ])
            .output()
            .unwrap();
        assert!([Some(number), Some(15)].contains(&child.wait().unwrap().signal()));
        drop(input);
        assert_eq!(names(folder.path()), [""; 0]);
    }
}

#[test]
fn streams_links_and_inputs_are_not_replaced() {
    let case = hand_made();
    let path = |name: &str| case.folder.path().join(name);
    let script = case.output("export --format postgres -o -");
    assert!(
        Command::new("mkfifo")
            .arg(path("fifo"))
            .status()
            .unwrap()
            .success()
    );
    let mut writer = case
        .command("export --format postgres -o fifo")
        .spawn()
        .unwrap();
    assert_eq!(fs::read_to_string(path("fifo")).unwrap(), script);
    assert!(
        writer.wait().unwrap().success() && path("fifo").metadata().unwrap().file_type().is_fifo()
    );
    assert!(
        case.output("export --format sqlite -o -")
            .starts_with("SQLite format 3")
    );

    std::os::unix::fs::symlink("target", path("link")).unwrap();
    limited(&case, "umask 027", "export --format postgres -o link").success();
    assert!(path("link").is_symlink());
    assert_eq!(
        path("target").metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );

    fs::hard_link(&case.recording, path("alias")).unwrap();
    assert!(
        case.run("export --format sqlite -o alias")
            .refusal()
            .contains("also an input")
    );
    assert!(
        case.run("inject --itrace=b -o perf.data")
            .refusal()
            .contains("also an input")
    );
}
