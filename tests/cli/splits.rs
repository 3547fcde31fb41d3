//! The output depends neither on where streams are split nor on the number of threads.

use crate::support::Case;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ptframe_fixtures::packets::pt;
use ptframe_fixtures::{Elf, Format, Machine, Program, Tracer};
use tempfile::TempDir;

const NO_SPLIT: u64 = u64::MAX;

const COMMANDS: [&str; 12] = [
    "decode --ns",
    "decode --itrace=be --ns -F +flags,+addr --show-switch-events --show-task-events",
    "decode --itrace=i1ie --ns",
    "decode --itrace=i37ib -F +ipc",
    "decode --itrace=i1usy",
    "decode --itrace=i50igl4",
    "decode --itrace=bs100",
    "decode --format ranges",
    "decode --format jsonl --itrace=cre",
    "stats --json",
    "report --json --tree",
    "export --format folded -o -",
];

/// Three programs that run at once.
fn busy_case(format: Format) -> Case {
    let programs = ["demo", "recursion", "long_jump"].map(|name| Program::load(name, format.isa()));
    let folder = TempDir::new().unwrap();
    let count = if format.tracer.cpus.is_some() {
        programs.len()
    } else {
        1
    };
    let files = Program::write_together(&programs.each_ref()[..count], format, folder.path());
    Case {
        recording: files.recording,
        symfs: files.symfs,
        folder,
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 16,
        ..Config::default()
    })]

    #[test]
    fn any_split_equals_no_split(
        format in 0..Format::ALL.len(),
        sync_period in 24usize..400,
        rich_packets: bool,
        command in 0..COMMANDS.len(),
        segment_bytes in 1u64..600,
        jobs in 1..5,
    ) {
        let format = Format {
            sync_period,
            long_tnt: rich_packets,
            deferred_tips: rich_packets,
            packed_atoms: rich_packets,
            ..Format::ALL[format].1
        };
        let case = busy_case(format);
        let command = COMMANDS[command];
        let whole = case.output(&format!("{command} -j1 --segment-bytes {NO_SPLIT}"));
        let split = case.output(&format!("{command} -j{jobs} --segment-bytes {segment_bytes}"));
        prop_assert!(!whole.is_empty());
        let difference = whole.lines().zip(split.lines()).find(|(whole, split)| whole != split);
        prop_assert_eq!(difference, None);
        prop_assert_eq!(whole.len(), split.len());
    }
}

#[test]
fn a_stream_too_long_for_memory_and_without_sync_points_decodes_whole() {
    // Forty direct jumps and a conditional one, so that a little trace makes a long tape.
    let top = 0x40_0000;
    let laps = 600_000;
    let code = [[0xeb, 0].repeat(40), vec![0x75, 0xae, 0x0f, 0x05]].concat();
    let program = Elf::program(Machine::X86_64, top, &code);
    let trace = pt()
        .psb()
        .mode64()
        .enable(top)
        .tnt(&("1".repeat(laps - 1) + "0"))
        .disable();
    let mut recording = Tracer::pt().recording();
    recording
        .exec("spin")
        .mmap2(&program.mapping("/spin"))
        .itrace_start()
        .aux(&trace)
        .exit();
    let case = Case::of_bytes(&recording.to_bytes(), &[("/spin", &program.to_bytes())]);
    assert_eq!(
        case.lines("decode --itrace=i4100000ie -F period,ip"),
        ["4100000 400050"; 6]
    );
}
