//! Code is learned once, however many processes run it and whatever else changes in them.
//!
//! The measure is how often the plugin describes an edge, which does not depend on the machine.

use crate::support::Case;
use ptframe::{Options, Selection, Trace, internal};
use ptframe_engine::{WANTS_FAMILIES, WANTS_NO_ADDRESSES};
use ptframe_fixtures::packets::{Pt, pt};
use ptframe_fixtures::{Elf, Format, Machine, Mapping, Program, Recording, Tracer};
use tempfile::TempDir;

const BRANCHES: u64 = 240;
const PLUGIN: u64 = 0x7f00_0000_0000;
/// A run starts and ends with edges that are described anew each time.
const EDGES_OF_EACH_RUN: u64 = 2;

/// Many times a `jne` that skips a `nop`, and then a `syscall`.
fn program() -> Elf {
    let mut code = [0x75, 0x01, 0x90].repeat(BRANCHES as usize);
    code.extend([0x0f, 0x05]);
    Elf::program(Machine::X86_64, 0x1000, &code).symbol("main", 0x1000, code.len() as u64)
}

/// Where ASLR has put the program for this process.
fn base(process: u32) -> u64 {
    0x5500_0000_0000 + 0x1_2345_6000 * u64::from(process)
}

/// A recording on one CPU, in which each turn takes every branch of the program.
struct Turns {
    recording: Recording,
    trace: Pt,
    time: u64,
}

impl Turns {
    fn new() -> Turns {
        let mut recording = Tracer::pt().per_cpu(1).recording();
        recording.time(1).itrace_start();
        let mut turns = Turns {
            recording,
            trace: pt(),
            time: 1000,
        };
        turns.exec(base(0));
        turns
    }

    fn fork(&mut self, pid: u32) -> &mut Self {
        let recording = self.recording.time(self.time).thread(1000, 1000);
        recording.fork(pid, pid).thread(pid, pid).switch_in();
        self
    }

    fn exec(&mut self, start: u64) -> &mut Self {
        self.recording.exec("app");
        self.map("/app", start)
    }

    fn map(&mut self, path: &str, start: u64) -> &mut Self {
        let mapping = program().mapping(path);
        let recording = self.recording.time(self.time);
        recording.mmap2(&Mapping { start, ..mapping });
        self
    }

    fn run(&mut self, start: u64) {
        let trace = std::mem::replace(&mut self.trace, pt());
        let trace = trace.timed_psb(self.time + 5000).mode64().enable(start);
        self.trace = trace.tnt(&"1".repeat(BRANCHES as usize)).disable();
        self.time += 100_000;
    }

    fn into_case(mut self) -> Case {
        let recording = self.recording.aux_with(&self.trace, 0, 1 << 30);
        let program = program().to_bytes();
        let files = ["/app", "/plugin0", "/plugin1"].map(|name| (name, &program[..]));
        Case::of_bytes(&recording.to_bytes(), &files)
    }
}

fn programs(count: u32) -> Case {
    let mut turns = Turns::new();
    for process in 1..=count {
        let start = base(process);
        turns.fork(2000 + process).exec(start).run(start);
    }
    turns.into_case()
}

fn forks(count: u32) -> Case {
    let mut turns = Turns::new();
    for process in 1..=count {
        turns.fork(2000 + process).run(base(0));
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

/// How many edges are described in the settings of `stats`, and in those of text.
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
    for make in [programs, forks, replacements] {
        let few = definitions(&make(20));
        let many = definitions(&make(200));
        for (few, many) in few.into_iter().zip(many) {
            assert!(few >= BRANCHES, "{few}");
            assert!(many <= few + 180 * EDGES_OF_EACH_RUN, "{few}, then {many}");
        }
    }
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

#[test]
fn each_process_shows_its_own_addresses() {
    let mut expected = Vec::new();
    for process in 1..=20 {
        for offset in (0..BRANCHES).map(|branch| 3 * branch) {
            let from = base(process) + offset;
            let to = from + 3;
            let tid = 2000 + process;
            let next = offset + 3;
            expected.push(format!(
                "{tid} {from:x} main+{offset:#x} => {to:x} main+{next:#x}"
            ));
        }
    }
    let case = programs(20);
    for options in ["-j1", "-j2 --segment-bytes 1"] {
        let fields = "-F tid,ip,addr,sym,symoff";
        let mut lines = case.lines(&format!("decode --strict --itrace=b {fields} {options}"));
        lines.retain(|line| !line.contains("[unknown]"));
        assert_eq!(lines, expected);
    }
}

/// The records put a switch between two branches of one stretch of trace. The branch that leads
/// across it starts in the old process's code.
#[test]
fn a_switch_inside_shared_code_leaves_every_address_real() {
    let mut turns = Turns::new();
    for process in 1..=8 {
        let start = base(process);
        turns.fork(2000 + process).exec(start);
        let switch_time = turns.time + 50_000;
        let trace = std::mem::replace(&mut turns.trace, pt());
        let trace = trace.timed_psb(turns.time + 5000).mode64().enable(start);
        turns.trace = trace.tnt("111").tsc(switch_time + 1000).tnt("1").disable();
        let recording = turns.recording.time(switch_time);
        recording.switch_out().thread(1000, 1000).switch_in();
        turns.time += 100_000;
    }
    let case = turns.into_case();
    let addresses = |options: &str| {
        let lines = case.lines(&format!("decode --itrace=b -F tid,ip,addr{options}"));
        let ends = |line: &String| line.split(' ').take(4).collect::<Vec<_>>().join(" ");
        lines.iter().map(ends).collect::<Vec<_>>()
    };
    let shared = addresses("");
    let crossing = format!("1000 {:x} => {:x}", base(8) + 9, base(8) + 12);
    assert!(shared.contains(&crossing), "{shared:#?}");
    // Disassembly needs real addresses, so nothing is relocated for it.
    assert_eq!(shared, addresses(",disasm"));
}

#[test]
fn a_symbol_is_selected_by_its_real_address() {
    let case = programs(20);
    let filter = format!("--symbols {:#x}", base(7));
    let mut tids = case.lines(&format!("decode --itrace=b -F tid {filter}"));
    tids.dedup();
    assert_eq!(tids, ["2007"]);
    let stats = case.lines(&format!("stats {filter}"));
    assert_eq!(stats[0], format!("{} instructions", BRANCHES + 1));
}

/// As the workers of a server do that load different modules. The last one has no code there.
#[test]
fn forks_that_fill_one_hole_each_run_their_own_code() {
    const CALLS: u64 = 300;
    let elf = |code: &[u8]| Elf::program(Machine::X86_64, 0x1000, code);
    // `call *%rax`, a `jne` back to that, and a `jmp` to the next page.
    let server = elf(&[0xff, 0xd0, 0x75, 0xfc, 0xe9, 0xf7, 0x0f, 0, 0]);
    let modules = [
        ("/short", elf(&[0xc3])),
        ("/long", elf(&[0x90, 0x90, 0xc3])),
    ];
    let top = base(0);
    let hole = top + 0x1000;
    let at = |start, mapping| Mapping { start, ..mapping };

    let mut turns = Turns::new();
    turns.recording.exec("server");
    turns.recording.mmap2(&at(top, server.mapping("/server")));
    for worker in 0..3 {
        turns.fork(2000 + worker as u32);
        let mut trace = std::mem::replace(&mut turns.trace, pt());
        trace = trace.timed_psb(turns.time + 5000).mode64().enable(top);
        if let Some((path, module)) = modules.get(worker) {
            turns.recording.mmap2(&at(hole, module.mapping(path)));
            for _ in 0..CALLS {
                trace = trace.tip(hole).tip(top + 2).tnt("1");
            }
            turns.trace = trace.disable();
        } else {
            turns.trace = trace.tip(top + 2).tnt("0").disable();
        }
        turns.time += 100_000;
    }
    let recording = turns.recording.aux_with(&turns.trace, 0, 1 << 30);
    let [short, long] = modules.map(|(_, module)| module.to_bytes());
    let server = server.to_bytes();
    let files = [
        ("/server", &server[..]),
        ("/short", &short),
        ("/long", &long),
    ];
    let case = Case::of_bytes(&recording.to_bytes(), &files);

    let stats: serde_json::Value = serde_json::from_str(&case.output("stats --json -j1")).unwrap();
    let binaries = stats["binaries"].as_array().unwrap();
    let instructions = |path| {
        let binary = binaries.iter().find(|binary| binary["name"] == path);
        binary.unwrap()["instructions"].as_u64().unwrap()
    };
    assert_eq!(instructions("/short"), CALLS);
    assert_eq!(instructions("/long"), 3 * CALLS);
    assert_eq!(stats["errors"], 1);
}
