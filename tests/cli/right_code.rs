//! The command decodes with the code that ran, or says that it may not.

use crate::support::{Case, Run, ptframe};
use ptframe_testkit::recording::{Elf, Event, Fields, Machine, Mapping, Recording, Sample};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const TEXT: u64 = 0x40_1000;
const MMAP2: u32 = 10;
const USER: u16 = 2;

/// A function that only jumps over a byte, and returns.
fn program(function: &str) -> Elf {
    Elf::program(Machine::X86_64, TEXT, &[0xeb, 0x01, 0xcc, 0xc3]).symbol(function, TEXT, 4)
}

/// The command's words, run in `folder`.
fn run_in(folder: &Path, line: &str) -> Run {
    Run::of(ptframe().current_dir(folder).args(line.split_whitespace()))
}

/// One record of BTS for the jump of [`program`].
fn raw_trace() -> Vec<u8> {
    [TEXT, TEXT + 3, 0].map(u64::to_le_bytes).concat()
}

#[test]
fn an_elf_file_alone_is_placed_by_its_segments_and_stays_so_in_an_archive() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    program("main").write(folder.join("fw@home")).unwrap();
    fs::write(folder.join("trace"), raw_trace()).unwrap();
    let input = "--plugin intel-bts --raw trace --image fw@home";
    let decode = |input: &str| {
        let run = run_in(folder, &format!("decode {input} --itrace=b -F ip,sym,addr"));
        assert_eq!(run.errors, "");
        run.success()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    let jump = "401000 main => 401003 main";
    assert_eq!(decode(input), jump);
    run_in(folder, &format!("archive {input} -o kept")).success();
    assert_eq!(decode("kept"), jump);

    // A manifest may leave the address out too.
    let manifest = fs::read_to_string(folder.join("kept/ptframe.toml")).unwrap();
    let is_place = |line: &&str| {
        ["address", "offset", "size"]
            .iter()
            .any(|key| line.starts_with(key))
    };
    let kept: Vec<_> = manifest.lines().filter(|line| !is_place(line)).collect();
    fs::write(folder.join("kept/ptframe.toml"), kept.join("\n")).unwrap();
    assert_eq!(decode("kept"), jump);

    let refusal = run_in(
        folder,
        "decode --plugin intel-bts --raw trace --image trace",
    )
    .refusal();
    assert!(
        refusal.contains("trace needs an @ADDRESS: it is not an ELF file"),
        "{refusal}"
    );
}

#[test]
fn a_binary_that_is_cut_short_is_told_by_every_command() {
    let mut recording = Recording::per_thread();
    let event = recording.add_event(Event::cycles());
    recording.mmap(&program("main").mapping("/app"));
    recording.sample(event, Sample::at(TEXT));
    let case = Case::of_bytes(
        &recording.to_bytes(),
        &[("/app", &program("main").to_bytes()[..0x1004])],
    );
    let decode = case.run("decode -F ip,sym");
    assert!(
        decode.errors.contains("app is cut short, at 4100 of"),
        "{decode:?}"
    );
    assert!(case.output("info").contains("cut short, at 4100 of"));
    let archive = case.run("archive --strict -o kept");
    assert_eq!(archive.status, Some(1), "{archive:?}");
    assert!(archive.errors.contains("app is cut short"), "{archive:?}");
}

#[test]
fn an_archive_remembers_which_of_a_paths_files_the_inode_chose() {
    const HOSTNAME: u8 = 3;
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let library = folder.join("lib");
    let name = library.to_str().unwrap();
    program("on_host")
        .build_id(&[1; 20])
        .write(&library)
        .unwrap();
    let inode = library.metadata().unwrap().ino();

    let hostname = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let hostname = Fields::new().text(hostname.trim()).resize(128);
    let mut recording = Recording::per_thread();
    recording.feature(HOSTNAME, Fields::new().u32(128).append(hostname));
    recording.build_id(name, &[1; 20]).build_id(name, &[2; 20]);
    let event = recording.add_event(Event::cycles());
    // No process has such pids, so none leads to a container.
    for (pid, inode) in [(5_000_001, inode), (5_000_002, inode + 1)] {
        let Mapping {
            start,
            length,
            offset,
            ..
        } = program("").mapping(name);
        let range = Fields::new()
            .u32(pid)
            .u32(pid)
            .words(&[start, length, offset]);
        let body = range.words(&[0, inode, 0]).u32(5).u32(0).text(name);
        recording.thread(pid, pid).kernel_record(MMAP2, USER, body);
        recording.sample(event, Sample::at(TEXT));
    }
    recording.write(folder.join("perf.data")).unwrap();

    run_in(folder, "archive perf.data -o kept").success();
    for input in ["perf.data", "kept"] {
        let output = run_in(folder, &format!("decode {input} -F ip,sym")).success();
        let words: Vec<_> = output.split_whitespace().collect();
        assert_eq!(
            words,
            ["401000", "on_host", "401000", "[unknown]"],
            "{input}"
        );
    }
}
