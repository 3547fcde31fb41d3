//! Time: the order of streams and records, and the filters that depend on it.

use crate::support::Case;
use ptframe_fixtures::packets::{Pt, pt};
use ptframe_fixtures::{Elf, Format, Isa, Machine, Program, Recording, Tracer};
use std::collections::BTreeMap;
use tempfile::TempDir;

pub const TOP: u64 = 0x40_0000;

/// `jne top; syscall`
pub fn spin() -> Elf {
    Elf::program(Machine::X86_64, TOP, &[0x75, 0xfe, 0x0f, 0x05]).symbol("spin", TOP, 4)
}

pub fn case_of(recording: &Recording) -> Case {
    Case::of_bytes(&recording.to_bytes(), &[("/spin", &spin().to_bytes())])
}

fn lap(trace: Pt, time: u64) -> Pt {
    trace
        .timed_psb(time)
        .mode64()
        .enable(TOP)
        .tnt("0")
        .disable()
}

fn three_programs() -> Case {
    let programs = ["demo", "recursion", "shapes"].map(|name| Program::load(name, Isa::X86));
    let folder = TempDir::new().unwrap();
    let files = Program::write_together(
        &programs.each_ref(),
        Format {
            sync_period: 64,
            ..Format::PT_CYC
        },
        folder.path(),
    );
    Case {
        recording: files.recording,
        symfs: files.symfs,
        folder,
    }
}

/// The time of a line that starts with one, in nanoseconds.
fn time_of(line: &str) -> u64 {
    line.split(':')
        .next()
        .unwrap()
        .split(' ')
        .next_back()
        .unwrap()
        .replace('.', "")
        .parse()
        .unwrap()
}

#[test]
fn sideband_with_time_zero_comes_before_everything() {
    let mut recording = Tracer::pt().per_cpu(1).recording();
    recording
        .time(500)
        .itrace_start()
        .switch_in()
        .time(4000)
        .aux_with(&lap(pt(), 1000), 0, 4000)
        .finished_round();
    recording
        .time(0)
        .comm("early")
        .mmap2(&spin().mapping("/spin"));
    assert_eq!(
        case_of(&recording).lines("decode --itrace=be -F comm,ip,sym"),
        ["early 0 [unknown]", "early 400002 spin"]
    );
}

#[test]
fn time_never_decreases_on_a_cpu() {
    let mut recording = Tracer::pt().per_cpu(1).recording();
    recording
        .time(1)
        .exec("spin")
        .mmap2(&spin().mapping("/spin"))
        .itrace_start()
        .switch_in();
    recording.time(900_000).aux_with(
        &[500_000, 499_000, 100_000, 600_000]
            .into_iter()
            .fold(pt(), lap),
        0,
        900_000,
    );
    for split in [1, 1 << 20] {
        let lines = case_of(&recording).lines(&format!(
            "decode --itrace=b --ns -F time --segment-bytes {split}"
        ));
        let times: Vec<u64> = lines.iter().map(|line| time_of(line)).collect();
        assert!(
            times.len() == 8 && times.is_sorted() && times[0] < times[7],
            "{times:?}"
        );
    }
}

#[test]
fn processes_that_take_turns_in_one_segment_are_counted_exactly() {
    let mut recording = Tracer::pt().per_cpu(1).recording();
    let mut trace = pt();
    recording
        .time(1)
        .exec("spin")
        .mmap2(&spin().mapping("/spin"))
        .itrace_start()
        .fork(2000, 2000)
        .fork(3000, 3000);
    // Some turns are long enough to be cut out, and some are not.
    let turns = [
        (3000, 400),
        (2000, 3),
        (1000, 250),
        (3000, 1),
        (2000, 900),
        (1000, 200),
        (2000, 2),
    ];
    let mut time = 1000;
    for (pid, laps) in turns {
        recording.time(time).thread(pid, pid).switch_in();
        trace = (1..=laps).fold(trace, |trace, count| lap(trace, time + 100 * count));
        time += 100 * (laps + 2);
        recording.time(time - 50).switch_out();
    }
    let case = case_of(recording.time(time).aux_with(&trace, 0, time));
    for jobs in [1, 3] {
        let stats: serde_json::Value =
            serde_json::from_str(&case.output(&format!("stats --json -j{jobs}"))).unwrap();
        let counted = |thread: &serde_json::Value| {
            ["pid", "instructions"].map(|key| thread[key].as_u64().unwrap())
        };
        let threads: Vec<_> = stats["threads"]
            .as_array()
            .unwrap()
            .iter()
            .map(counted)
            .collect();
        assert_eq!(threads, [[2000, 2 * 905], [1000, 2 * 450], [3000, 2 * 401]]);
    }
}

#[test]
fn cpus_are_merged_by_time() {
    let lines = three_programs().lines("decode --itrace=b --ns -F cpu,time");
    assert!(lines.iter().map(|line| time_of(line)).is_sorted());
    assert!(
        lines
            .windows(2)
            .filter(|pair| pair[0][..5] != pair[1][..5])
            .count()
            > 20
    );
}

#[test]
fn a_filter_selects_exactly_its_lines() {
    let case = three_programs();
    let decode = "decode --itrace=be --ns -F pid,cpu,time,ip,addr --segment-bytes 1";
    let all = case.lines(decode);
    let from = time_of(&all[all.len() / 3]);
    let to = time_of(&all[all.len() / 2]);
    let seconds = |time: u64| format!("{}.{:09}", time / 1_000_000_000, time % 1_000_000_000);
    type Selects<'a> = &'a dyn Fn(&str) -> bool;
    let filters: [(String, Selects); 4] = [
        (
            format!("--time {},{}", seconds(from), seconds(to)),
            &|line| (from..=to).contains(&time_of(line)),
        ),
        ("--cpu 1,3".into(), &|line| {
            line.contains("[001]") || line.contains("[003]")
        }),
        ("--pid 4002".into(), &|line| line.starts_with("4002 ")),
        ("--tid 4001,4003".into(), &|line| !line.starts_with("4002 ")),
    ];
    for (filter, selects) in filters {
        let expected: Vec<_> = all.iter().filter(|line| selects(line)).cloned().collect();
        assert!(
            !expected.is_empty() && expected.len() < all.len(),
            "{filter}"
        );
        assert!(
            case.lines(&format!("{decode} {filter}")) == expected,
            "{filter}"
        );
        let is_whole = |line: &&String| !line.contains(": 0 =>") && !line.ends_with("=> 0");
        let stats: BTreeMap<String, serde_json::Value> =
            serde_json::from_str(&case.output(&format!("stats --json {filter}"))).unwrap();
        assert_eq!(
            stats["taken_branches"],
            expected.iter().filter(is_whole).count(),
            "{filter}"
        );
    }
}
