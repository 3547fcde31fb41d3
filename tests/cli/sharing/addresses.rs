//! Sharing code changes no output: each process has its own addresses, and its own code.

use super::{BRANCHES, Turns, base, program, programs};
use crate::support::Case;
use ptframe_fixtures::packets::{Pt, pt};
use ptframe_fixtures::{Elf, Machine, Mapping};

const JIT: u64 = 0x5500_0002_0010;

/// One thread execs a program eight times, at addresses of several lengths. The program calls a
/// function without a symbol, which makes a system call.
fn execs(machine: Machine) -> Case {
    // main: `call` +3; `jne` main; `nop`. Then: `jne` +1; `nop`; `syscall`; `ret`.
    let code = [
        0xe8, 3, 0, 0, 0, 0x75, 0xf9, 0x90, 0x75, 1, 0x90, 0x0f, 0x05, 0xc3,
    ];
    let program = Elf::program(machine, 0x1000, &code).symbol("main", 0x1000, 8);
    let mut turns = Turns::new();
    turns.recording.switch_in();
    for run in 1..=8 {
        let start = match machine {
            Machine::X86_64 if run % 2 == 0 => base(run),
            _ => 0x40_0000 * u64::from(run),
        };
        let mapping = Mapping {
            start,
            ..program.mapping("/calls")
        };
        turns
            .recording
            .time(turns.time)
            .exec("calls")
            .mmap2(&mapping);
        let mut trace = std::mem::replace(&mut turns.trace, pt()).timed_psb(turns.time + 5000);
        trace = if machine == Machine::I386 {
            trace.mode32()
        } else {
            trace.mode64()
        };
        trace = trace.enable(start).tnt("1").disable();
        for _ in 0..3 {
            trace = trace.enable(start + 13).tnt("111").disable();
        }
        turns.trace = trace;
        turns.time += 100_000;
    }
    let recording = turns.recording.aux_with(&turns.trace, 0, 1 << 30);
    Case::of_bytes(&recording.to_bytes(), &[("/calls", &program.to_bytes())])
}

#[test]
fn every_output_is_the_same_with_and_without_relocation() {
    for machine in [Machine::X86_64, Machine::I386] {
        let case = execs(machine);
        // An image that the user has placed turns relocation off.
        let image = format!("--image {}@0x1000", case.symfs.join("calls").display());
        for command in [
            "decode --itrace=b",
            "decode --itrace=i2igl",
            "decode --itrace=i2il -F +brstackinsn",
            "decode --call-ret-trace -F +ip,+addr",
            "decode --itrace=b --format jsonl",
            "decode --itrace=i2igl --format jsonl",
            "decode --format ranges",
            "report --last 1000 --json",
            "export --format postgres -o -",
        ] {
            let shared = case.output(&format!("{command} --strict"));
            assert!(shared.lines().count() > 8, "{command}: {shared}");
            assert_eq!(
                shared,
                case.output(&format!("{command} {image}")),
                "{command}"
            );
        }
    }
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

/// A process with four versions, in which `/first` and `/second` are a JIT's adjacent functions.
/// `trace` runs in it from the start of the first. Thread 2001 has none of its code.
fn jit_functions(first: &[u8], trace: impl Fn(Pt, u64) -> Pt) -> Case {
    let elf = |name, code: &[u8]| {
        Elf::program(Machine::X86_64, 0x1000, code).symbol(name, 0x1000, code.len() as u64)
    };
    let files = [
        ("/first", elf("first", first)),
        ("/second", elf("second", &[0x90; 16])),
    ];
    let mut turns = Turns::new();
    turns.fork(2001).exec(base(1));
    turns.recording.thread(1000, 1000).switch_in();
    let second = JIT + first.len() as u64;
    for (file, start, size) in [(1, JIT, 1), (0, JIT, 1)]
        .repeat(2)
        .into_iter()
        .chain([(0, JIT, second - JIT), (1, second, 16)])
    {
        let (path, elf) = &files[file];
        turns
            .recording
            .mmap2(&Mapping::user(path, start, size, elf.mapping(path).offset));
    }
    turns
        .recording
        .time(50_000)
        .switch_out()
        .thread(2001, 2001)
        .switch_in();
    let trace = trace(pt().timed_psb(5000).mode64().enable(JIT), 60_000);
    let recording = turns.recording.aux_with(&trace, 0, 1 << 30).to_bytes();
    let [first, second] = files.map(|(_, elf)| elf.to_bytes());
    let app = program().to_bytes();
    Case::of_bytes(
        &recording,
        &[("/first", &first), ("/second", &second), ("/app", &app)],
    )
}

/// `opcode` with the distance from its end, at [`JIT`], to the program's start.
fn branch_to_program(opcode: &[u8]) -> Vec<u8> {
    let distance = base(0).wrapping_sub(JIT + opcode.len() as u64 + 4) as u32;
    [opcode, &distance.to_le_bytes()].concat()
}

#[test]
fn a_branch_from_a_jits_function_to_a_file_is_real_at_a_context_switch() {
    let jne = branch_to_program(&[0x0f, 0x85]);
    let case = jit_functions(&jne, |trace, after_switch| trace.tsc(after_switch).tnt("1"));
    let lines = case.lines("decode --itrace=b -F ip,addr");
    assert_eq!(lines[1], format!("{JIT:x} => {:x}", base(0)));
}

#[test]
fn a_call_that_ends_a_jits_function_returns_to_the_next_one() {
    let case = jit_functions(&branch_to_program(&[0xe8]), |trace, _| trace.tnt("1"));
    let lines = case.lines("decode --itrace=i1ig -F ip,sym");
    assert!(
        lines.contains(&format!("{:x} second", JIT + 5)),
        "{lines:#?}"
    );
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
