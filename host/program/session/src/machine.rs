//! One machine, the host or a guest: its threads and processes, and the thread on each CPU.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::history::{History, Reader, SidebandPosition};
use crate::spaces::{SpaceId, SpaceInfo, Spaces};

/// The host, or one of its guests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MachineId {
    #[default]
    Host,
    /// The guest that the host's process with this pid runs.
    Guest(i32),
}

impl MachineId {
    /// Stands for every guest that the recording does not describe by its pid.
    pub const DEFAULT_GUEST: Self = Self::Guest(0);

    pub fn is_guest(self) -> bool {
        self != Self::Host
    }
}

/// A thread and its name. An id that is not known is -1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub pid: i32,
    pub tid: i32,
    pub comm: Arc<str>,
}

impl Thread {
    /// A thread that no record has named, called as perf calls it.
    pub(crate) fn unnamed(pid: i32, tid: i32) -> Self {
        match tid {
            0 => Self {
                pid: 0,
                tid,
                comm: "swapper".into(),
            },
            _ => Self {
                pid,
                tid,
                comm: format!(":{tid}").into(),
            },
        }
    }
}

/// What a thread id stands for at some position.
#[derive(Clone, PartialEq)]
struct Task {
    pid: i32,
    comm: Option<Arc<str>>,
    /// An index into [`Machine::processes`]. A pid alone is not enough, because pids are used again.
    process: Option<usize>,
}

/// A thread's start on a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Switch {
    pub time: u64,
    pub tid: i32,
}

pub(crate) struct Machine {
    pub id: MachineId,
    pub kernel: History<SpaceId>,
    tasks: FxHashMap<i32, History<Task>>,
    processes: Vec<History<SpaceId>>,
    /// The latest process with each pid.
    process_of_pid: FxHashMap<i32, usize>,
    running: FxHashMap<u32, History<i32>>,
    /// By CPU, in order of time.
    switches: FxHashMap<u32, Vec<Switch>>,
    /// The position just before each thread's first EXIT record.
    exits: FxHashMap<i32, SidebandPosition>,
}

impl Machine {
    pub fn new(id: MachineId, spaces: &mut Spaces) -> Self {
        Self {
            id,
            kernel: History::new(spaces.create(SpaceInfo {
                machine: id,
                is_kernel: true,
                pid: -1,
            })),
            tasks: FxHashMap::default(),
            processes: Vec::new(),
            process_of_pid: FxHashMap::default(),
            running: FxHashMap::default(),
            switches: FxHashMap::default(),
            exits: FxHashMap::default(),
        }
    }

    /// The thread `tid` and its user space. `pid` is used when no record gives one.
    pub fn thread(&self, reader: &mut Reader, pid: i32, tid: i32) -> (Thread, Option<SpaceId>) {
        let task = self
            .tasks
            .get(&tid)
            .map(|history| reader.read(history))
            .filter(|task| task.pid != -1);
        let pid = task.map_or(pid, |task| task.pid);
        let process = task.map_or_else(
            || self.process_of_pid.get(&pid).copied(),
            |task| task.process,
        );
        let thread = match task.and_then(|task| task.comm.clone()) {
            Some(comm) => Thread { pid, tid, comm },
            None => Thread::unnamed(pid, tid),
        };
        (
            thread,
            process.map(|process| *reader.read(&self.processes[process])),
        )
    }

    /// The thread on `cpu`, or -1.
    pub fn running_on(&self, reader: &mut Reader, cpu: u32) -> i32 {
        self.running
            .get(&cpu)
            .map_or(-1, |history| *reader.read(history))
    }

    pub fn has_switches(&self) -> bool {
        !self.switches.is_empty()
    }

    pub fn switch_near(&self, cpu: u32, time: u64) -> Option<Switch> {
        let switches = self.switches.get(&cpu)?;
        let next = switches.partition_point(|switch| switch.time < time);
        // On a tie the later one wins: a trace's clock lags, and never runs ahead.
        let neighbours = switches[next.saturating_sub(1)..].iter().take(2).rev();
        neighbours
            .min_by_key(|switch| switch.time.abs_diff(time))
            .copied()
    }

    pub fn before_exit(&self, tid: i32) -> Option<SidebandPosition> {
        self.exits.get(&tid).copied()
    }

    /// Each thread under its last name, ordered by pid and tid. A tid that several processes used appears for each.
    pub fn threads(&self) -> Vec<Thread> {
        let mut names = std::collections::BTreeMap::new();
        for (&tid, history) in &self.tasks {
            for task in history.values().filter(|task| task.pid != -1) {
                let name = names.entry((task.pid, tid)).or_insert(None);
                *name = task.comm.clone().or(name.take());
            }
        }
        let thread = |((pid, tid), comm)| match comm {
            Some(comm) => Thread { pid, tid, comm },
            None => Thread::unnamed(pid, tid),
        };
        names.into_iter().map(thread).collect()
    }
}

/// Changes, made in order of `now` while the session is built.
impl Machine {
    /// Notes that a record mentions this thread.
    pub fn see_thread(&mut self, spaces: &mut Spaces, now: SidebandPosition, pid: i32, tid: i32) {
        let known = self.tasks.get(&tid).map(|history| history.latest().pid);
        if tid == -1 || pid == -1 || known == Some(pid) {
            return;
        }
        let task = Task {
            pid,
            comm: None,
            process: self.process(spaces, pid),
        };
        // A thread that no FORK record announced was there from the start. One that turns up in another process has
        // had its id reused, and the FORK record was lost.
        self.tasks
            .entry(tid)
            .or_insert_with(|| History::new(task.clone()))
            .set(now, task);
    }

    pub fn rename(&mut self, now: SidebandPosition, tid: i32, comm: Option<Arc<str>>) {
        if let Some(history) = self.tasks.get_mut(&tid) {
            history.set(
                now,
                Task {
                    comm,
                    ..history.latest().clone()
                },
            );
        }
    }

    /// Starts `child`, a (pid, tid) pair. A new process gets a copy of its parent's mappings if `inherit` is set.
    pub fn fork(
        &mut self,
        spaces: &mut Spaces,
        now: SidebandPosition,
        parent: (i32, i32),
        child: (i32, i32),
        inherit: bool,
    ) {
        let (pid, tid) = child;
        if pid == -1 || tid == -1 {
            return;
        }
        self.see_thread(spaces, now, parent.0, parent.1);
        let comm = self
            .tasks
            .get(&parent.1)
            .and_then(|history| history.latest().comm.clone());
        if pid == tid && pid != parent.0 {
            let info = SpaceInfo {
                machine: self.id,
                is_kernel: false,
                pid,
            };
            let space = match self.process_of_pid.get(&parent.0).filter(|_| inherit) {
                Some(&process) => spaces.copy(*self.processes[process].latest(), info),
                None => spaces.create(info),
            };
            self.process_of_pid.insert(pid, self.processes.len());
            self.processes.push(History::new(space));
        }
        let task = Task {
            pid,
            comm,
            process: self.process(spaces, pid),
        };
        self.tasks
            .entry(tid)
            .or_insert_with(|| {
                History::new(Task {
                    comm: None,
                    ..task.clone()
                })
            })
            .set(now, task);
    }

    pub fn exit(&mut self, just_before: SidebandPosition, tid: i32) {
        self.exits.entry(tid).or_insert(just_before);
    }

    /// The versions of the address space of the process `pid`.
    pub fn user_space(&mut self, spaces: &mut Spaces, pid: i32) -> Option<&mut History<SpaceId>> {
        self.process(spaces, pid)
            .map(|process| &mut self.processes[process])
    }

    /// Puts `tid` on `cpu`. `switch_time` is there when a context switch did so, and not the start of tracing.
    pub fn run(&mut self, now: SidebandPosition, cpu: u32, tid: i32, switch_time: Option<u64>) {
        self.running
            .entry(cpu)
            .or_insert_with(|| History::new(-1))
            .set(now, tid);
        if let Some(time) = switch_time {
            let switches = self.switches.entry(cpu).or_default();
            let time = switches.last().map_or(time, |last| time.max(last.time));
            switches.push(Switch { time, tid });
        }
    }

    /// The thread of the latest context switch on `cpu`.
    pub fn last_switched_in(&self, cpu: u32) -> Option<i32> {
        Some(self.switches.get(&cpu)?.last()?.tid)
    }

    fn process(&mut self, spaces: &mut Spaces, pid: i32) -> Option<usize> {
        (pid != -1).then(|| {
            *self.process_of_pid.entry(pid).or_insert_with(|| {
                self.processes.push(History::new(spaces.create(SpaceInfo {
                    machine: self.id,
                    is_kernel: false,
                    pid,
                })));
                self.processes.len() - 1
            })
        })
    }
}
