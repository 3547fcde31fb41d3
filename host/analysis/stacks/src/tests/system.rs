//! A small machine whose branches a test spells out by the names of functions.

use crate::{Change, Entry, Exit, Frame, FunctionId, Observer, Stacks};
use ptframe_engine::{At, Gap, GapSource, ThreadContext, ThreadContextId};
use ptframe_perf_data::PerfData;
use ptframe_sdk::{Edge, NO_LEVEL, branch, error};
use ptframe_session::{Options, Query, Session, SpaceId};
use ptframe_testkit::recording::{Elf, Event, Machine, Mapping, Recording};
use std::collections::BTreeMap;
use tempfile::TempDir;

/// The size of every function.
const SIZE: u64 = 0x100;
/// The length of every instruction.
const LENGTH: u64 = 4;
/// How many ticks every edge takes.
pub const TICKS: u64 = 10;
pub const PID: i32 = 1000;

/// A binary of the machine.
struct Binary {
    path: &'static str,
    base: u64,
    functions: &'static [&'static str],
}

const APP: Binary = Binary {
    path: "/app",
    base: 0x40_0000,
    functions: &[
        "_start",
        "main",
        "parse",
        "lex",
        "report",
        "longjmp",
        "handler",
        "restorer",
        "producer",
        "consumer",
        "swapcontext",
        "__x86_indirect_thunk_rax",
        "runtime.gopark",
        "runtime.mcall",
        "runtime.morestack.abi0",
        "runtime.schedule",
        "runtime.goexit1",
        "gogo",
    ],
};
const KERNEL: Binary = Binary {
    path: "/vmlinux",
    base: 0xffff_ffff_8100_0000,
    functions: &[
        "head",
        "entry",
        "sys_read",
        "irq",
        "vcpu_run",
        "handle_exit",
        "__schedule",
        "sched_out",
        "sched_in",
        "write_msr",
        "ret_from_fork",
    ],
};
const GUEST: Binary = Binary {
    path: "/guest",
    base: 0xffff_ffff_9100_0000,
    functions: &["guest_head", "guest_idle", "guest_work"],
};

/// Its functions have no symbols, and it has no `.eh_frame`.
const STRIPPED: Binary = Binary {
    path: "/stripped",
    base: 0x50_0000,
    functions: &["outer", "callback"],
};

impl Binary {
    fn elf(&self, make: fn(Machine, u64, &[u8]) -> Elf) -> Elf {
        const NOP: u8 = 0x90;
        const INT3: u8 = 0xcc;
        let mut code = vec![NOP; self.size() as usize];
        // This is the speculation trap that a retpoline's call skips.
        if let Some(thunk) = self.address_of("__x86_indirect_thunk_rax") {
            code[(thunk - self.base + LENGTH) as usize] = INT3;
        }
        let mut elf = make(Machine::X86_64, self.base, &code);
        for (name, start) in self
            .functions
            .iter()
            .zip((self.base..).step_by(SIZE as usize))
        {
            elf = elf.symbol(name, start, SIZE);
        }
        elf
    }

    fn size(&self) -> u64 {
        SIZE * self.functions.len() as u64
    }

    fn address_of(&self, name: &str) -> Option<u64> {
        let index = self.functions.iter().position(|&known| known == name)?;
        Some(self.base + SIZE * index as u64)
    }
}

/// The files and the sideband of the machine.
pub struct System {
    session: Session,
    _root: TempDir,
}

impl System {
    pub fn new() -> System {
        let root = TempDir::new().unwrap();
        let write = |binary: &Binary, elf: &Elf| {
            let path = root.path().join(&binary.path[1..]);
            elf.write(&path).unwrap();
            path
        };
        let app = APP.elf(Elf::program);
        write(&APP, &app);
        let stripped = Elf::program(
            Machine::X86_64,
            STRIPPED.base,
            &vec![0x90; STRIPPED.size() as usize],
        );
        write(&STRIPPED, &stripped);
        let mut options = Options {
            vmlinux: Some(write(&KERNEL, &KERNEL.elf(Elf::vmlinux))),
            guest_vmlinux: Some(write(&GUEST, &GUEST.elf(Elf::vmlinux))),
            ..Options::default()
        };
        options.finder.symfs = Some(root.path().into());
        let mut recording = Recording::per_cpu(2);
        recording
            .trace(Event::pmu("tracer", 8), 1, &[])
            .aux(b"trace")
            .comm("app")
            .mmap2(&app.mapping(APP.path))
            .mmap2(&stripped.mapping(STRIPPED.path))
            .mmap(&Mapping::kernel(KERNEL.base, KERNEL.size()))
            .mmap(&Mapping::guest_kernel(GUEST.base, GUEST.size()));
        let data = PerfData::from_reader(&recording.to_bytes()[..]).unwrap();
        System {
            session: Session::from_perf_data(&data, options).unwrap(),
            _root: root,
        }
    }

    /// Starts a trace in which the process runs on CPU 0.
    pub fn trace(&self) -> Trace<'_> {
        let mut trace = Trace {
            session: &self.session,
            stacks: Stacks::new(&self.session),
            log: Log::default(),
            contexts: Vec::new(),
            context: ThreadContextId(0),
            positions: BTreeMap::new(),
            time: 1000,
        };
        trace.switch(PID, 0);
        trace
    }
}

/// Writes down each change to a stack, as in `+Call parse` or `-Return parse`.
#[derive(Default)]
struct Log(Vec<String>);

impl Observer for Log {
    type Data = ();

    fn enter(&mut self, change: Change<()>, function: FunctionId, entry: Entry) {
        let name = change.functions.get(function).name();
        self.0.push(format!("+{entry:?} {name}"));
    }

    fn leave(&mut self, change: Change<()>, frame: Frame<()>, exit: Exit) {
        let name = change.functions.get(frame.function).name();
        self.0.push(format!("-{exit:?} {name}"));
    }
}

/// Feeds edges to the stacks. Each edge is one instruction, at the address to which the thread's
/// last edge led. So a call at `main+8` returns to `main+12`.
pub struct Trace<'a> {
    session: &'a Session,
    pub stacks: Stacks<'a>,
    log: Log,
    contexts: Vec<ThreadContext>,
    context: ThreadContextId,
    /// The address of each thread's next instruction, by its tid.
    positions: BTreeMap<i32, u64>,
    time: u64,
}

impl Trace<'_> {
    /// What follows runs in this thread, on this CPU. Each CPU has its own stream.
    pub fn switch(&mut self, tid: i32, cpu: i32) -> &mut Self {
        self.switch_to_context(ThreadContext::new(PID, tid, "app".into(), cpu))
    }

    pub fn switch_to_context(&mut self, context: ThreadContext) -> &mut Self {
        if !self.contexts.contains(&context) {
            self.contexts.push(context.clone());
        }
        let index = self.contexts.iter().position(|known| *known == context);
        self.context = ThreadContextId(index.unwrap() as u32);
        self
    }

    /// Moves the thread to `place` without an edge.
    pub fn at(&mut self, place: &str) -> &mut Self {
        self.positions.insert(self.thread().tid, address_of(place));
        self
    }

    pub fn begin(&mut self, target: &str) -> &mut Self {
        self.at("0").branch(branch::TRACE_BEGIN, target)
    }

    pub fn call(&mut self, target: &str) -> &mut Self {
        self.branch(branch::CALL, target)
    }

    pub fn ret(&mut self, target: &str) -> &mut Self {
        self.branch(branch::RETURN, target)
    }

    pub fn jump(&mut self, target: &str) -> &mut Self {
        self.branch(0, target)
    }

    pub fn indirect_jump(&mut self, target: &str) -> &mut Self {
        self.branch(branch::INDIRECT_JUMP, target)
    }

    pub fn syscall(&mut self, target: &str) -> &mut Self {
        self.branch(branch::CALL | branch::SYSCALL, target)
    }

    /// A system call in a trace of user space alone.
    pub fn untraced_syscall(&mut self) -> &mut Self {
        self.branch(branch::CALL | branch::SYSCALL | branch::TRACE_END, "0")
    }

    pub fn interrupt(&mut self, target: &str) -> &mut Self {
        self.branch(branch::CALL | branch::ASYNC | branch::INTERRUPT, target)
    }

    pub fn iret(&mut self, target: &str) -> &mut Self {
        self.branch(branch::RETURN | branch::INTERRUPT, target)
    }

    pub fn branch(&mut self, flags: u32, target: &str) -> &mut Self {
        let edge = self.edge(flags, target);
        self.run(&edge)
    }

    /// The edge of a taken branch at the thread's position.
    pub fn edge(&self, flags: u32, target: &str) -> Edge {
        let start = self.positions[&self.thread().tid];
        let target = address_of(target);
        let instructions = u32::from(start != 0);
        let length = LENGTH * u64::from(instructions);
        Edge {
            start,
            end: start + length,
            target,
            instructions,
            flags: flags | branch::TAKEN,
            space: self.space_of(start).0,
            target_space: self.space_of(target).0,
            last_length: length as u8,
            level: NO_LEVEL,
            target_level: NO_LEVEL,
            ..Edge::default()
        }
    }

    pub fn run(&mut self, edge: &Edge) -> &mut Self {
        let context = self.thread().clone();
        let at = At {
            stream: context.cpu as u32,
            thread: self.context,
            time: self.time + TICKS,
            since: self.time,
            thread_is_selected: true,
            time_is_selected: true,
            since_is_selected: true,
        };
        self.stacks
            .edge_without_table(&at, &context, edge, &mut self.log);
        self.positions.insert(context.tid, edge.target);
        self.time = at.time;
        self
    }

    /// The running thread forks.
    pub fn fork(&mut self, child: i32) -> &mut Self {
        self.stacks.fork(self.thread().tid, child, &mut self.log);
        self
    }

    /// The decoder reports an overflow in the running thread.
    pub fn overflow(&mut self) -> &mut Self {
        self.stacks.gap(&Gap {
            source: GapSource::Decoder,
            code: error::OVERFLOW,
            thread: self.thread().clone(),
            address: 0,
            ticks: self.time,
            time: self.time,
            message: &[],
            thread_is_selected: true,
            time_is_selected: true,
        });
        self
    }

    /// The trace of a CPU starts afresh, as in a new snapshot.
    pub fn restart(&mut self, cpu: u32) -> &mut Self {
        self.stacks.restart(cpu, &mut self.log);
        self
    }

    /// The running thread's frames, the outermost first. Guessed ones end in `?`.
    pub fn stack(&self) -> String {
        let thread = self.stacks.thread_of(self.thread()).unwrap();
        let name = |frame: &Frame<()>| {
            let mark = if frame.entry.is_guessed() { "?" } else { "" };
            format!(
                "{}{mark}",
                self.stacks.functions().get(frame.function).name()
            )
        };
        let names: Vec<String> = self
            .stacks
            .stack(thread)
            .frames()
            .iter()
            .map(name)
            .collect();
        names.join(" ")
    }

    /// The changes since the last call.
    pub fn changes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.log.0)
    }

    fn thread(&self) -> &ThreadContext {
        &self.contexts[self.context.0 as usize]
    }

    fn space_of(&self, address: u64) -> SpaceId {
        let query = Query {
            position: self.session.end(),
            tid: Some(PID),
            guest: address >= GUEST.base,
            ..Query::default()
        };
        self.session.resolve(&query).space_of(address)
    }
}

/// The address of `parse`, `parse+8` or `0`.
fn address_of(place: &str) -> u64 {
    if place == "0" {
        return 0;
    }
    let (name, offset) = place.split_once('+').unwrap_or((place, "0"));
    let start = [APP, STRIPPED, KERNEL, GUEST]
        .iter()
        .find_map(|binary| binary.address_of(name));
    start.expect(place) + offset.parse::<u64>().unwrap()
}
