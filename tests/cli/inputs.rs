//! The forms of perf.data, and where the traced code is found.

use crate::support::{Case, Run, ptframe};
use ptframe_fixtures::packets::pt;
use ptframe_fixtures::recording::{Event, Sample, TraceError};
use ptframe_fixtures::{Elf, Format, Isa, Machine, Output, Program, Recording, Tracer};
use std::fs::{self, File};
use std::io::Read;
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::Stdio;

const TOP: u64 = 0x40_0000;
const BUILD_ID: [u8; 20] = [0xab; 20];
const FIELDS: &str = "-F comm,tid,cpu,time,ip,sym,addr,flags --ns --itrace=be";

/// `jne top; syscall`
fn spin() -> Elf {
    Elf::program(Machine::X86_64, TOP, &[0x75, 0xfe, 0x0f, 0x05])
        .symbol("spin", TOP, 4)
        .build_id(&BUILD_ID)
}

fn spin_recording() -> Recording {
    let mut recording = Tracer::pt().recording();
    recording
        .build_id("/bin/spin", &BUILD_ID)
        .exec("spin")
        .mmap2(&spin().mapping("/bin/spin"))
        .itrace_start();
    recording
        .aux(&pt().psb().mode64().enable(TOP).tnt("10").disable())
        .exit();
    recording
}

const SPIN_BRANCHES: [&str; 3] = [
    "0 [unknown] => 400000 spin",
    "400000 spin => 400000 spin",
    "400002 spin => 0 [unknown]",
];

#[test]
fn every_form_of_a_recording_gives_the_same_text() {
    let case = Case::of_program("demo", Isa::X86, Format::PT_CYC);
    let expected = case.output(&format!("decode {FIELDS}"));
    let recording = Program::load("demo", Isa::X86).recording(Format::PT_CYC);
    let forms = [
        Output::PIPE,
        Output::KILLED,
        Output::FILE.big_endian(),
        Output::PIPE.big_endian(),
        Output::FILE.attr_size(200),
    ];
    for (number, form) in forms.into_iter().enumerate() {
        fs::write(&case.recording, recording.encode(form)).unwrap();
        assert!(
            case.output(&format!("decode {FIELDS}")) == expected,
            "form {number}"
        );
    }
}

#[test]
fn the_input_is_a_path_a_folder_standard_input_or_perf_data() {
    let case = Case::of_bytes(
        &spin_recording().encode(Output::PIPE),
        &[("/bin/spin", &spin().to_bytes())],
    );
    let expected = case.output("decode --itrace=b");
    fs::create_dir(case.folder.path().join("folder")).unwrap();
    spin_recording()
        .write(case.folder.path().join("folder/data"))
        .unwrap();
    for input in [
        &["decode"][..],
        &["script", "perf.data"],
        &["decode", "folder"],
        &["decode", "-f", "-i", "-"],
    ] {
        let mut command = ptframe();
        command
            .current_dir(&case.folder)
            .args(input)
            .args(["--itrace=b", "--symfs", "root"]);
        assert_eq!(
            Run::of(command.stdin(File::open(&case.recording).unwrap())).success(),
            expected,
            "{input:?}"
        );
    }
}

#[test]
fn a_binary_that_is_not_the_traced_one_is_not_decoded() {
    let other = spin().build_id(&[0xcd; 20]);
    let run = Case::of_bytes(
        &spin_recording().to_bytes(),
        &[("/bin/spin", &other.to_bytes())],
    )
    .run("decode --itrace=be");
    assert!(
        run.output
            .contains("ip 0x400000 code 5: Failed to get instruction")
            && !run.output.contains("400002")
    );
    assert!(
        run.errors.contains("/bin/spin") && run.errors.contains("cdcdcd"),
        "{}",
        run.errors
    );
}

#[test]
fn the_build_id_cache_is_searched_but_not_with_symfs() {
    let case = Case::of_bytes(&spin_recording().to_bytes(), &[]);
    let home = case.folder.path().join("home");
    spin()
        .write(home.join(format!(".debug/.build-id/ab/{}/elf", "ab".repeat(19))))
        .unwrap();
    let mut command = ptframe();
    command.current_dir(&case.folder).env("HOME", &home).args([
        "decode",
        "--itrace=be",
        "-F",
        "ip,sym,addr",
    ]);
    let output = Run::of(&mut command).success();
    assert!(
        output
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .eq(SPIN_BRANCHES),
        "{output}"
    );
    assert!(
        Run::of(command.args(["--symfs", "root"]))
            .success()
            .contains("Failed to get instruction")
    );
}

#[test]
fn code_comes_from_the_binary_and_names_from_its_debug_file() {
    let stripped =
        Elf::program(Machine::X86_64, TOP, &[0x75, 0xfe, 0x0f, 0x05]).build_id(&BUILD_ID);
    let debug_file = Elf::program(Machine::X86_64, TOP, &[0; 4])
        .symbol("spin", TOP, 4)
        .build_id(&BUILD_ID);
    let debug_path = format!("/usr/lib/debug/.build-id/ab/{}.debug", "ab".repeat(19));
    let files = [
        ("/bin/spin", &stripped.to_bytes()[..]),
        (&debug_path, &debug_file.to_bytes()),
    ];
    assert_eq!(
        Case::of_bytes(&spin_recording().to_bytes(), &files)
            .lines("decode --itrace=be -F ip,sym,addr"),
        SPIN_BRANCHES
    );
}

#[test]
fn recorded_samples_and_errors_are_printed_in_order() {
    let mut recording = Tracer::pt().per_cpu(1).recording();
    let cycles = recording.add_event(Event::cycles());
    recording
        .time(100)
        .exec("spin")
        .mmap2(&spin().mapping("/bin/spin"))
        .itrace_start()
        .switch_in();
    recording.time(2000).sample(cycles, Sample::at(TOP + 2));
    let lap = |time| pt().timed_psb(time).mode64().enable(TOP).tnt("0").disable();
    recording
        .time(4000)
        .aux_with(&[&lap(1000)[..], &lap(3000)].concat(), 0, 4000)
        .finished_round();
    let case = Case::of_bytes(&recording.to_bytes(), &[("/bin/spin", &spin().to_bytes())]);
    let events: Vec<_> = case.lines("decode --itrace=b -F event");
    assert_eq!(
        events,
        [
            "branches:u:",
            "branches:u:",
            "cycles:",
            "branches:u:",
            "branches:u:"
        ]
    );
    recording.auxtrace_error(TraceError {
        code: 6,
        ip: TOP,
        message: "Recorded earlier",
    });
    let case = Case::of_bytes(&recording.to_bytes(), &[]);
    assert!(
        case.output("decode --itrace=b")
            .contains("ip 0x400000 code 6: Recorded earlier")
    );
}

#[test]
fn a_progress_bar_shows_on_a_terminal_only() {
    let case = Case::of_program("demo", Isa::X86, Format::PT);
    assert_eq!(case.run("stats").errors, "");
    let mut controller = 0;
    let mut terminal = 0;
    let none = std::ptr::null_mut();
    let size = libc::winsize {
        ws_row: 24,
        ws_col: 80,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: the pointers are valid or null as openpty allows, and each descriptor gets one owner.
    let (mut controller, terminal) = unsafe {
        assert_eq!(
            libc::openpty(
                &mut controller,
                &mut terminal,
                none,
                std::ptr::null(),
                &size
            ),
            0
        );
        (
            File::from_raw_fd(controller),
            OwnedFd::from_raw_fd(terminal),
        )
    };
    assert!(
        case.command("stats")
            .env("TERM", "xterm")
            .stdout(Stdio::null())
            .stderr(terminal)
            .status()
            .unwrap()
            .success()
    );
    let mut shown = [0; 4096];
    let length = controller.read(&mut shown).unwrap();
    assert!(String::from_utf8_lossy(&shown[..length]).contains("decoding"));
}
