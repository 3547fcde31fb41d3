//! One machine, the host or a guest: its threads and processes, and the thread on each CPU.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::history::{History, HistoryReader, SidebandPosition};
use crate::ids::{MachineId, SpaceId, ThreadId, UNKNOWN_ID};
use crate::spaces::{SpaceInfo, Spaces};

/// What perf calls the idle thread, which no record names.
const IDLE_NAME: &str = "swapper";

/// The pid and tid of the kernel's idle task.
const IDLE_ID: i32 = 0;

/// A thread and its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    /// The id of the process, or -1 if it is not known.
    pub pid: i32,
    /// The id of the thread, or -1 if it is not known.
    pub tid: i32,
    /// The name that perf prints as `comm`.
    pub comm: Arc<str>,
}

impl Thread {
    fn new(pid: i32, tid: i32, comm: Option<Arc<str>>) -> Self {
        match comm {
            Some(comm) => Self { pid, tid, comm },
            None => Self::unnamed(pid, tid),
        }
    }

    /// A thread that no record has named, called as perf calls it.
    pub(crate) fn unnamed(pid: i32, tid: i32) -> Self {
        if tid == IDLE_ID {
            return Self {
                pid: IDLE_ID,
                tid,
                comm: IDLE_NAME.into(),
            };
        }
        Self {
            pid,
            tid,
            comm: format!(":{tid}").into(),
        }
    }
}

/// What a thread id stands for at some position.
#[derive(Clone, PartialEq)]
struct Task {
    pid: i32,
    comm: Option<Arc<str>>,
    /// An index into [`MachineState::processes`]. A pid alone is not enough, because pids are used
    /// again.
    process: Option<usize>,
}

/// A thread's start on a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Switch {
    /// The time of its first record.
    pub time: u64,
    /// The time of its last record. The kernel changes thread between the two.
    pub end: u64,
    pub tid: i32,
}

impl Switch {
    /// How far `time` lies before or after the switch.
    fn distance(&self, time: u64) -> u64 {
        time.abs_diff(time.clamp(self.time, self.end))
    }
}

/// The history of one machine.
pub(crate) struct MachineState {
    pub id: MachineId,
    /// The versions of the kernel's address space.
    pub kernel: History<SpaceId>,
    /// What each tid stands for.
    tasks: FxHashMap<i32, History<Task>>,
    /// The versions of each process's address space.
    processes: Vec<History<SpaceId>>,
    /// The latest process with each pid.
    process_of_pid: FxHashMap<i32, usize>,
    /// The tid on each CPU.
    running: FxHashMap<u32, History<i32>>,
    /// Each CPU's context switches, in order of time.
    switches: FxHashMap<u32, Vec<Switch>>,
    /// The position just before each thread's first EXIT record.
    exits: FxHashMap<i32, SidebandPosition>,
}

impl MachineState {
    pub fn new(id: MachineId, spaces: &mut Spaces) -> Self {
        Self {
            id,
            kernel: History::new(spaces.create(SpaceInfo::of_kernel(id))),
            tasks: FxHashMap::default(),
            processes: Vec::new(),
            process_of_pid: FxHashMap::default(),
            running: FxHashMap::default(),
            switches: FxHashMap::default(),
            exits: FxHashMap::default(),
        }
    }

    /// The thread `tid` and its user space. `pid` is used when no record gives one.
    pub fn thread(
        &self,
        reader: &mut HistoryReader,
        pid: i32,
        tid: i32,
    ) -> (Thread, Option<SpaceId>) {
        let task = self.tasks.get(&tid).map(|history| reader.read(history));
        let (thread, process) = match task {
            Some(task) if task.pid != UNKNOWN_ID => {
                (Thread::new(task.pid, tid, task.comm.clone()), task.process)
            }
            _ => {
                let process = self.process_of_pid.get(&pid).copied();
                (Thread::unnamed(pid, tid), process)
            }
        };
        let space = process.map(|process| *reader.read(&self.processes[process]));
        (thread, space)
    }

    /// The tid on `cpu`, or [`UNKNOWN_ID`].
    pub fn running_on(&self, reader: &mut HistoryReader, cpu: u32) -> i32 {
        let Some(history) = self.running.get(&cpu) else {
            return UNKNOWN_ID;
        };
        let tid = *reader.read(history);
        if tid == UNKNOWN_ID && !self.has_switches() {
            // No other thread ran before the one with which tracing began.
            return history.values().nth(1).copied().unwrap_or(UNKNOWN_ID);
        }
        tid
    }

    /// Whether any record puts a thread on `cpu`.
    pub fn has_thread_on(&self, cpu: u32) -> bool {
        self.running.contains_key(&cpu)
    }

    /// The context switches on `cpu` after `time`.
    pub fn switches_after(&self, cpu: u32, time: u64) -> &[Switch] {
        let switches = self.switches.get(&cpu).map_or(&[][..], Vec::as_slice);
        &switches[switches.partition_point(|switch| switch.time <= time)..]
    }

    pub fn has_switches(&self) -> bool {
        !self.switches.is_empty()
    }

    /// The context switch on `cpu` that is nearest to `time`.
    pub fn switch_near(&self, cpu: u32, time: u64) -> Option<Switch> {
        let switches = self.switches.get(&cpu)?;
        let next = switches.partition_point(|switch| switch.time < time);
        // On a tie the later one wins: a trace's clock lags, and never runs ahead.
        let neighbours = switches[next.saturating_sub(1)..].iter().take(2).rev();
        neighbours
            .min_by_key(|switch| switch.distance(time))
            .copied()
    }

    pub fn before_exit(&self, tid: i32) -> Option<SidebandPosition> {
        self.exits.get(&tid).copied()
    }

    /// Each thread under its last name, ordered by pid and tid. A tid that several processes used
    /// appears once for each.
    pub fn threads(&self) -> Vec<Thread> {
        let mut names = BTreeMap::new();
        for (&tid, history) in &self.tasks {
            for task in history.values().filter(|task| task.pid != UNKNOWN_ID) {
                let name = names.entry((task.pid, tid)).or_insert(None);
                if task.comm.is_some() {
                    *name = task.comm.clone();
                }
            }
        }
        names
            .into_iter()
            .map(|((pid, tid), comm)| Thread::new(pid, tid, comm))
            .collect()
    }
}

/// The changes that building a session makes. They must come in the order of `now`.
impl MachineState {
    /// Notes that a record mentions this thread.
    pub fn note_thread(&mut self, spaces: &mut Spaces, now: SidebandPosition, thread: ThreadId) {
        let known = self.tasks.get(&thread.tid);
        if !thread.is_known() || known.is_some_and(|history| history.latest().pid == thread.pid) {
            return;
        }
        let task = Task {
            pid: thread.pid,
            comm: None,
            process: self.process(spaces, thread.pid),
        };
        // A thread that no FORK record announced was there from the start. One that turns up in
        // another process has had its id reused, and the FORK record was lost.
        self.tasks
            .entry(thread.tid)
            .or_insert_with(|| History::new(task.clone()))
            .set(now, task);
    }

    pub fn rename(&mut self, now: SidebandPosition, tid: i32, comm: Option<Arc<str>>) {
        if let Some(history) = self.tasks.get_mut(&tid) {
            let mut task = history.latest().clone();
            task.comm = comm;
            history.set(now, task);
        }
    }

    /// Starts `child`, with its parent's name. If it is a new process, it gets a copy of its
    /// parent's mappings if `inherits_mappings` is set.
    pub fn fork(
        &mut self,
        spaces: &mut Spaces,
        now: SidebandPosition,
        parent: ThreadId,
        child: ThreadId,
        inherits_mappings: bool,
    ) {
        if !child.is_known() {
            return;
        }
        self.note_thread(spaces, now, parent);
        let is_new_process = child.pid == child.tid && child.pid != parent.pid;
        if is_new_process {
            let info = SpaceInfo::of_process(self.id, child.pid);
            let space =
                if inherits_mappings && let Some(&process) = self.process_of_pid.get(&parent.pid) {
                    spaces.copy(*self.processes[process].latest(), info)
                } else {
                    spaces.create(info)
                };
            self.add_process(child.pid, space);
        }
        let parent_task = self.tasks.get(&parent.tid).map(History::latest);
        let mut comm = parent_task.and_then(|task| task.comm.clone());
        if parent.tid == IDLE_ID {
            comm.get_or_insert(IDLE_NAME.into());
        }
        let unnamed = Task {
            pid: child.pid,
            comm: None,
            process: self.process(spaces, child.pid),
        };
        let task = Task { comm, ..unnamed };
        self.tasks
            .entry(child.tid)
            .or_insert_with(|| History::new(unnamed))
            .set(now, task);
    }

    pub fn exit(&mut self, just_before: SidebandPosition, tid: i32) {
        self.exits.entry(tid).or_insert(just_before);
    }

    /// The versions of the address space of the process `pid`.
    pub fn user_space(&mut self, spaces: &mut Spaces, pid: i32) -> Option<&mut History<SpaceId>> {
        let process = self.process(spaces, pid)?;
        Some(&mut self.processes[process])
    }

    /// Puts `tid` on `cpu`. `switch_time` is there if a context switch did so, and not the start of
    /// tracing.
    pub fn put_on_cpu(
        &mut self,
        now: SidebandPosition,
        cpu: u32,
        tid: i32,
        switch_time: Option<u64>,
    ) {
        self.running
            .entry(cpu)
            .or_insert_with(|| History::new(UNKNOWN_ID))
            .set(now, tid);
        if let Some(time) = switch_time {
            let switches = self.switches.entry(cpu).or_default();
            let time = switches.last().map_or(time, |last| time.max(last.time));
            switches.push(Switch {
                time,
                end: time,
                tid,
            });
        }
    }

    /// Notes the second record of the latest context switch on `cpu`.
    pub fn end_switch(&mut self, cpu: u32, time: u64) {
        if let Some(switch) = self.switches.get_mut(&cpu).and_then(|all| all.last_mut()) {
            switch.end = switch.end.max(time);
        }
    }

    /// The thread of the latest context switch on `cpu`.
    pub fn last_switched_in(&self, cpu: u32) -> Option<i32> {
        Some(self.switches.get(&cpu)?.last()?.tid)
    }

    /// The index of the latest process with this pid. If there is none yet, it is created.
    fn process(&mut self, spaces: &mut Spaces, pid: i32) -> Option<usize> {
        if pid == UNKNOWN_ID {
            return None;
        }
        if let Some(&process) = self.process_of_pid.get(&pid) {
            return Some(process);
        }
        let space = spaces.create(SpaceInfo::of_process(self.id, pid));
        Some(self.add_process(pid, space))
    }

    fn add_process(&mut self, pid: i32, space: SpaceId) -> usize {
        let process = self.processes.len();
        self.processes.push(History::new(space));
        self.process_of_pid.insert(pid, process);
        process
    }
}
