//! Code that many processes run, or that stays while other code around it changes.

mod addresses;
mod learning;

use crate::support::Case;
use ptframe_fixtures::packets::{Pt, pt};
use ptframe_fixtures::{Elf, Machine, Mapping, Recording, Tracer};

const BRANCHES: u64 = 240;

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
