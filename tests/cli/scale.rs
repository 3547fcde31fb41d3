//! Recordings with thousands of threads, a hundred thousand mappings, and more paths than are
//! remembered.

use crate::support::Case;
use crate::time_order::{TOP, case_of, spin};
use ptframe_fixtures::packets::{Pt, pt};
use ptframe_fixtures::{Elf, Machine, Mapping, Tracer};

const THREADS: u32 = 4000;
const FIRST_TID: u32 = 2000;

/// Three instructions.
fn lap(trace: Pt, time: u64, top: u64) -> Pt {
    trace
        .timed_psb(time)
        .mode64()
        .enable(top)
        .tnt("10")
        .disable()
}

#[test]
fn more_files_run_than_a_process_can_map() {
    const FILES_OF_A_THREAD: u32 = 25;
    let mut recording = Tracer::pt().per_cpu(1).recording();
    let mut trace = pt();
    recording.time(1).exec("app").itrace_start();
    for file in 0..THREADS * FILES_OF_A_THREAD {
        let time = 1000 * u64::from(1 + file);
        let start = TOP + 0x1000 * u64::from(file);
        if file % FILES_OF_A_THREAD == 0 {
            let tid = FIRST_TID + file / FILES_OF_A_THREAD;
            recording
                .time(time)
                .fork(1000, tid)
                .thread(1000, tid)
                .comm(&format!("t{tid}"))
                .switch_in();
        }
        // Each name counts as another file, and is opened by itself.
        recording.time(time).mmap2(&Mapping {
            start,
            ..spin().mapping(&format!("/{file}/../spin"))
        });
        trace = lap(trace, time + 500, start);
    }
    let lines = case_of(recording.aux_with(&trace, 0, 1 << 30))
        .lines("export --strict --format folded -o -");
    let mut instructions = vec![0; THREADS as usize];
    for line in &lines {
        let (tid, rest) = line[1..].split_once(';').unwrap();
        let count: u32 = rest.rsplit_once("spin ").unwrap().1.parse().unwrap();
        instructions[tid.parse::<usize>().unwrap() - FIRST_TID as usize] += count;
    }
    assert!(
        instructions
            .iter()
            .all(|&count| count == 3 * FILES_OF_A_THREAD),
        "{:?}",
        &lines[..3]
    );
}

#[test]
fn streams_of_threads_that_take_turns_are_merged_by_time() {
    const ROUNDS: u32 = 3;
    let mut recording = Tracer {
        timed: true,
        ..Tracer::pt()
    }
    .recording();
    recording
        .time(1)
        .exec("app")
        .mmap2(&spin().mapping("/spin"));
    for thread in 0..THREADS {
        let times = (0..ROUNDS).map(|round| 1000 * u64::from(1 + round * THREADS + thread));
        let trace = times.fold(pt(), |trace, time| lap(trace, time, TOP));
        let tid = FIRST_TID + thread;
        recording
            .time(2)
            .fork(1000, tid)
            .thread(1000, tid)
            .itrace_start()
            .time(1 << 30)
            .aux_with(&trace, 0, 1 << 30);
    }
    let expected: Vec<_> = (0..ROUNDS * THREADS)
        .map(|turn| (FIRST_TID + turn % THREADS).to_string())
        .collect();
    for split in [1, 1 << 20] {
        let mut tids =
            case_of(&recording).lines(&format!("decode --itrace=b -F tid --segment-bytes {split}"));
        tids.dedup();
        assert!(tids == expected, "{:?}", &tids[..10]);
    }
}

#[test]
fn code_that_branches_at_random_is_counted_exactly() {
    const BRANCHES: u64 = 601;
    const LAPS: u64 = 9000;
    // Each `jne` skips a `nop`, and a `jmp` leads back to the first.
    let back = (-3 * BRANCHES as i32 - 5).to_le_bytes();
    let code = [
        &[0x75, 0x01, 0x90].repeat(BRANCHES as usize)[..],
        &[0xe9],
        &back,
    ]
    .concat();
    let program = Elf::program(Machine::X86_64, TOP, &code);
    let seeds = std::iter::successors(Some(1_u64), |x| {
        Some(x.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
    });
    let tnts: Vec<u8> = seeds
        .take((BRANCHES * LAPS / 6) as usize)
        .map(|x| 0x80 | ((x >> 58) as u8) << 1)
        .collect();
    let taken: u64 = tnts.iter().map(|tnt| u64::from(tnt.count_ones()) - 1).sum();

    let mut recording = Tracer::pt().recording();
    let trace = pt().psb().mode64().enable(TOP).raw(&tnts).interrupt(TOP);
    recording
        .exec("app")
        .mmap2(&program.mapping("/app"))
        .itrace_start()
        .aux(&trace)
        .exit();
    let case = Case::of_bytes(&recording.to_bytes(), &[("/app", &program.to_bytes())]);
    let stats: serde_json::Value =
        serde_json::from_str(&case.output("stats --json --strict")).unwrap();
    assert_eq!(stats["taken_branches"], taken + LAPS);
    assert_eq!(stats["instructions"], (2 * BRANCHES + 1) * LAPS - taken);
}
