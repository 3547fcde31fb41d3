//! Code is learned once, however many processes run it and whatever else changes in them.
//!
//! The measure is how often the plugin describes an edge, which does not depend on the machine.

use super::{BRANCHES, Turns, base, programs};
use crate::support::Case;
use ptframe::{Options, Selection, Trace, internal};
use ptframe_engine::{WANTS_FAMILIES, WANTS_NO_ADDRESSES};
use ptframe_fixtures::packets::pt;
use ptframe_fixtures::{Elf, Format, Machine, Mapping, Program};
use tempfile::TempDir;

const PLUGIN: u64 = 0x7f00_0000_0000;
/// A run starts and ends with edges that are described anew each time.
const EDGES_OF_EACH_RUN: u64 = 2;

fn forks(count: u32) -> Case {
    let mut turns = Turns::new();
    for process in 1..=count {
        turns.fork(2000 + process).run(base(0));
    }
    turns.into_case()
}

/// The parent has forked once before it loads the code that its other children run.
fn forks_with_a_late_library(count: u32) -> Case {
    let mut turns = Turns::new();
    turns.fork(2000);
    turns.recording.thread(1000, 1000);
    turns.map("/plugin0", PLUGIN);
    for process in 1..=count {
        turns.fork(2000 + process).run(PLUGIN);
    }
    turns.into_case()
}

fn replacements(count: u32) -> Case {
    let mut turns = Turns::new();
    turns.recording.switch_in();
    for round in 0..count {
        let plugin = format!("/plugin{}", round % 2);
        turns.map(&plugin, PLUGIN).run(base(0));
    }
    turns.into_case()
}

/// How many edges are described in the settings of `stats`, and in those of text and most others.
fn definitions(case: &Case) -> [u64; 2] {
    let mut options = Options::default();
    options.symfs = Some(case.symfs.clone());
    options.jobs = 1.try_into().ok();
    let trace = Trace::open(&case.recording, &options).unwrap();
    [WANTS_NO_ADDRESSES, WANTS_FAMILIES].map(|wants| {
        let view = trace.select(&Selection::default());
        let ran = internal::run(view, wants, None, |job| {
            job.counts().unwrap();
            job.definitions()
        });
        ran.unwrap().0
    })
}

#[test]
fn ten_times_the_processes_or_changes_teach_no_new_code() {
    for make in [programs, forks, forks_with_a_late_library, replacements] {
        let few = definitions(&make(20));
        let many = definitions(&make(200));
        for (few, many) in few.into_iter().zip(many) {
            assert!(few >= BRANCHES, "{few}");
            assert!(many <= few + 180 * EDGES_OF_EACH_RUN, "{few}, then {many}");
        }
    }
}

/// A JIT as `perf inject --jit` leaves it, with a file for each function. In each round a caller
/// takes every branch of a long function, which then jumps to a short one that is new.
fn jit_rounds(count: u32) -> Case {
    const LONG: u64 = PLUGIN + 0x10;
    const SHORT: u64 = PLUGIN + 0x810;
    let mut long = [0x75, 0x01, 0x90].repeat(BRANCHES as usize);
    let distance = (SHORT - LONG) as u32 - long.len() as u32 - 5;
    long.push(0xe9);
    long.extend(distance.to_le_bytes());
    let elf = |code: &[u8]| Elf::program(Machine::X86_64, 0x1000, code);
    let files = [
        ("/long", elf(&long)),
        ("/short0", elf(&[0x0f, 0x05])),
        ("/short1", elf(&[0x90, 0x0f, 0x05])),
    ];
    let mut turns = Turns::new();
    turns.recording.switch_in();
    let map = |turns: &mut Turns, file: usize, start, length| {
        let mapping = Mapping::user(
            files[file].0,
            start,
            length,
            files[file].1.mapping("").offset,
        );
        turns.recording.time(turns.time).mmap2(&mapping);
    };
    // The long function comes after the first replacement, so no version has it from the start.
    map(&mut turns, 1, SHORT, 3);
    map(&mut turns, 2, SHORT, 3);
    map(&mut turns, 0, LONG, long.len() as u64);
    for round in 0..count as usize {
        map(&mut turns, 1 + round % 2, SHORT, 3);
        turns.run(LONG);
    }
    let trace = std::mem::replace(&mut turns.trace, pt());
    let recording = turns.recording.aux_with(&trace, 0, 1 << 30).to_bytes();
    let files = files.map(|(name, elf)| (name, elf.to_bytes()));
    Case::of_bytes(
        &recording,
        &files.each_ref().map(|(name, bytes)| (*name, &bytes[..])),
    )
}

#[test]
fn a_jit_that_reuses_an_address_teaches_only_its_new_code() {
    let [few, many] = [20, 200].map(jit_rounds);
    for (few, many) in definitions(&few).into_iter().zip(definitions(&many)) {
        // Each round also has the jump to its own short function.
        assert!(
            many <= few + 180 * (EDGES_OF_EACH_RUN + 1),
            "{few}, then {many}"
        );
    }
    let instructions = 20 * (BRANCHES + 1) + 10 + 10 * 2;
    assert_eq!(
        few.lines("stats --strict")[0],
        format!("{instructions} instructions")
    );
}

/// Copies of a real run, each in a process of its own.
fn copies(count: usize, format: Format) -> Case {
    let program = Program::load("demo", format.isa());
    let folder = TempDir::new().unwrap();
    let files = Program::write_together(&vec![&program; count], format, folder.path());
    Case {
        recording: files.recording,
        symfs: files.symfs,
        folder,
    }
}

#[test]
fn coresight_learns_little_from_a_further_process_and_prints_its_real_addresses() {
    let format = Format {
        slice_blocks: Some(usize::MAX),
        ..Format::ETM_CPU
    };
    let [one, few, many] = [1, 8, 16].map(|count| copies(count, format));
    let [one_count, few_count, many_count] = [&one, &few, &many].map(definitions);
    for output in 0..2 {
        let for_each_process = (many_count[output] - few_count[output]) / 8;
        assert!(
            for_each_process < one_count[output] / 4,
            "{one_count:?} {few_count:?} {many_count:?}"
        );
    }
    let last_process = format!("--tid {}", 4001 + 7);
    let branches = "decode --itrace=b -F ip,addr,sym,flags";
    assert_eq!(
        few.lines(&format!("{branches} {last_process}")),
        one.lines(branches)
    );
}
