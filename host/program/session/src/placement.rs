//! Decides which thread runs, on which machine and in which address spaces.

use ptframe_perf_data::{CpuMode, Sample};

use crate::Session;
use crate::history::{Reader, SidebandPosition};
use crate::machine::{Machine, MachineId, Thread};
use crate::notes::Topic;
use crate::spaces::SpaceId;

/// The lowest kernel address of a 64-bit machine.
pub(crate) const UPPER_HALF: u64 = 1 << 63;

const HOST_LEVEL_ASSUMED: &str = "the recording does not say at which level the host's kernel runs; EL1 was taken \
    for a guest's kernel, so pass --host-level 1 if it is the host's";

/// What a trace says about where it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Query {
    pub position: SidebandPosition,
    pub cpu: Option<u32>,
    /// The stream's own thread, or the trace's context id. Without it, the thread is the one on `cpu`.
    pub tid: Option<i32>,
    /// The Arm exception level.
    pub level: Option<u8>,
    /// The last level above EL0 that the stream has shown.
    pub outer_level: Option<u8>,
    /// The Arm security state: 0 non-secure, 1 secure, 2 realm, 3 root.
    pub security: Option<u8>,
    /// Whether an x86 CPU is in VMX non-root operation.
    pub guest: bool,
    /// The level at which the trace says that the host's kernel runs. [`crate::Options::host_level`] overrides it.
    pub host_level: Option<u8>,
}

/// The answer to a [`Query`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub thread: Thread,
    /// The machine that runs the code.
    pub machine: MachineId,
    /// The host's process that runs the guest, when `thread` comes from the guest's own sideband.
    pub machine_pid: Option<i32>,
    /// The guest's CPU, when `thread` comes from the guest's own sideband.
    pub vcpu: Option<u32>,
    /// The space of addresses below `split`.
    pub low: SpaceId,
    /// The space of the other addresses: the kernel. Where the level decides, it is the same as `low`.
    pub high: SpaceId,
    pub split: u64,
    /// The next position at which the answer may differ.
    pub until: Option<SidebandPosition>,
}

impl Placement {
    pub fn space_of(&self, address: u64) -> SpaceId {
        if address >= self.split {
            self.high
        } else {
            self.low
        }
    }

    /// Where perf looks up a sample's own address: it goes by the mode, whatever the address.
    pub fn space_in(&self, mode: CpuMode) -> SpaceId {
        if matches!(mode, CpuMode::Kernel | CpuMode::GuestKernel) {
            self.high
        } else {
            self.low
        }
    }
}

/// Whose code runs at an Arm exception level.
enum Owner {
    HostUser,
    HostKernel,
    GuestUser,
    GuestKernel,
    Foreign,
}

impl Session {
    /// Places a point of a trace, in O(log n).
    pub fn resolve(&self, query: &Query) -> Placement {
        let mut reader = Reader::at(query.position);
        let tid = query.tid.filter(|&tid| tid != -1);
        let tid = tid
            .or_else(|| Some(self.host().running_on(&mut reader, query.cpu?)))
            .unwrap_or(-1);
        let (thread, user) = self.host().thread(&mut reader, -1, tid);
        let mut placement = if !self.has_recording {
            let space = self.raw.space_for(query);
            self.place(thread, MachineId::Host, space, space)
        } else if query.guest {
            self.place_in_x86_guest(&mut reader, thread, user)
        } else if let Some(level) = query.level {
            self.place_by_level(&mut reader, query, level, thread, user)
        } else {
            self.place_on_host(&mut reader, thread, user)
        };
        placement.until = reader.until;
        placement
    }

    /// Places the sample that is the record at `index`.
    pub fn place_recorded(&self, index: usize, sample: &Sample) -> Placement {
        let (origin, mode) = (&sample.origin, CpuMode::from_misc(sample.misc));
        let (pid, tid) = (origin.pid.unwrap_or(-1), origin.tid.unwrap_or(-1));
        self.place_sample(
            self.position_after(index),
            pid,
            tid,
            mode,
            origin.machine_pid,
        )
    }

    /// Places an ordinary sample or a sideband record. `machine_pid` is there for records injected from a guest.
    ///
    /// The result splits addresses between user space and kernel whatever the mode, as a call chain needs.
    pub fn place_sample(
        &self,
        position: SidebandPosition,
        pid: i32,
        tid: i32,
        cpumode: CpuMode,
        machine_pid: Option<i32>,
    ) -> Placement {
        let mut reader = Reader::at(position);
        let machine_pid = machine_pid.filter(|&pid| pid > 0);
        let (thread, user) = self.host().thread(&mut reader, pid, tid);
        let mut placement = match (machine_pid, cpumode) {
            (Some(machine_pid), _) => {
                let guest = self.guest_of(machine_pid);
                let (thread, user) = guest.thread(&mut reader, pid, tid);
                Placement {
                    machine_pid: Some(machine_pid),
                    ..self.place_in(guest, &mut reader, thread, user)
                }
            }
            (None, CpuMode::GuestKernel | CpuMode::GuestUser) => {
                self.place_without_sideband(&mut reader, thread, user)
            }
            (None, CpuMode::Hypervisor) => {
                self.place(thread, MachineId::Host, SpaceId::EMPTY, SpaceId::EMPTY)
            }
            (None, _) => self.place_on_host(&mut reader, thread, user),
        };
        placement.until = reader.until;
        placement
    }

    /// The context switch on `cpu` that is nearest in time: its time and the incoming thread.
    pub fn switch_near(&self, cpu: u32, nanoseconds: u64) -> Option<(u64, i32)> {
        self.host()
            .switch_near(cpu, nanoseconds)
            .map(|switch| (switch.time, switch.tid))
    }

    /// Whether the recording has context switches. If so, perf ignores the tid in the header of a per-CPU buffer.
    pub fn has_switches(&self) -> bool {
        self.host().has_switches()
    }

    fn place(&self, thread: Thread, machine: MachineId, low: SpaceId, high: SpaceId) -> Placement {
        let split = self
            .kernels
            .get(&machine)
            .map_or(UPPER_HALF, |kernel| kernel.lowest_address);
        Placement {
            thread,
            machine,
            machine_pid: None,
            vcpu: None,
            low,
            high,
            split,
            until: None,
        }
    }

    fn place_on_host(
        &self,
        reader: &mut Reader,
        thread: Thread,
        user: Option<SpaceId>,
    ) -> Placement {
        let kernel = *reader.read(&self.host().kernel);
        self.place(
            thread,
            MachineId::Host,
            user.unwrap_or(self.raw.everywhere),
            kernel,
        )
    }

    fn place_in(
        &self,
        guest: &Machine,
        reader: &mut Reader,
        thread: Thread,
        user: Option<SpaceId>,
    ) -> Placement {
        let kernel = *reader.read(&guest.kernel);
        self.place(
            thread,
            guest.id,
            user.unwrap_or(self.unknown_guest_process),
            kernel,
        )
    }

    fn place_in_x86_guest(
        &self,
        reader: &mut Reader,
        vcpu_thread: Thread,
        user: Option<SpaceId>,
    ) -> Placement {
        self.place_by_sideband(reader, &vcpu_thread)
            .unwrap_or_else(|| self.place_without_sideband(reader, vcpu_thread, user))
    }

    /// The guest's own thread, if its sideband says which one is on the virtual CPU that `vcpu_thread` runs.
    fn place_by_sideband(&self, reader: &mut Reader, vcpu_thread: &Thread) -> Option<Placement> {
        let &(machine_pid, vcpu) = self.vcpus.get(&vcpu_thread.tid)?;
        let guest = self.guest_of(machine_pid);
        let tid = guest.running_on(reader, vcpu);
        let (thread, user) = guest.thread(reader, -1, tid);
        let placement = self.place_in(guest, reader, thread, user);
        (tid != -1).then_some(Placement {
            machine_pid: Some(machine_pid),
            vcpu: Some(vcpu),
            ..placement
        })
    }

    /// perf gives such code the ids of the host's thread, but not its name. It names a known guest's main thread itself.
    fn place_without_sideband(
        &self,
        reader: &mut Reader,
        host_thread: Thread,
        user: Option<SpaceId>,
    ) -> Placement {
        let Thread { pid, tid, .. } = host_thread;
        let guest = self.guest_of(pid);
        let mut thread = Thread::unnamed(pid, tid);
        if self.guest_code && pid != -1 || pid > 0 && guest.id == MachineId::Guest(tid) {
            thread.comm = format!("[guest/{pid}]").into();
        }
        let user = user.and_then(|space| self.guest_code_spaces.get(&space).copied());
        self.place_in(guest, reader, thread, user)
    }

    fn place_by_level(
        &self,
        reader: &mut Reader,
        query: &Query,
        level: u8,
        thread: Thread,
        user: Option<SpaceId>,
    ) -> Placement {
        let (machine, space) = match self.owner(query, level) {
            Owner::HostUser => (MachineId::Host, user.unwrap_or(self.raw.everywhere)),
            Owner::HostKernel => (MachineId::Host, *reader.read(&self.host().kernel)),
            Owner::Foreign => (MachineId::Host, self.raw.space_for(query)),
            owner @ (Owner::GuestUser | Owner::GuestKernel) => {
                let placement =
                    self.place_by_sideband(reader, &thread)
                        .unwrap_or_else(|| Placement {
                            thread: thread.clone(),
                            ..self.place_without_sideband(reader, thread, user)
                        });
                let space = match owner {
                    // Code that lives in the hypervisor's process runs at the guest's EL1 too.
                    Owner::GuestKernel if self.guest_code => return placement,
                    Owner::GuestKernel => placement.high,
                    _ => placement.low,
                };
                return Placement {
                    low: space,
                    high: space,
                    ..placement
                };
            }
        };
        self.place(thread, machine, space, space)
    }

    fn owner(&self, query: &Query, level: u8) -> Owner {
        if query.security.is_some_and(|state| state != 0) || level > 2 {
            return Owner::Foreign;
        }
        let host_level = self
            .host_level
            .or(query.host_level)
            .or_else(|| self.assumed_host_level(query, level));
        match (level, host_level) {
            (0, Some(2)) if query.outer_level == Some(1) => Owner::GuestUser,
            (0, _) => Owner::HostUser,
            (1, Some(2)) => Owner::GuestKernel,
            (2, Some(1)) => Owner::Foreign,
            _ => Owner::HostKernel,
        }
    }

    /// With no sign of a guest, the one kernel in the trace is the host's, at whichever level it runs. A hypervisor
    /// under a kernel at EL1 is still not read from that kernel's image, because its addresses are in the lower half.
    fn assumed_host_level(&self, query: &Query, level: u8) -> Option<u8> {
        if self.expects_guest && (level == 1 || query.outer_level == Some(1)) {
            self.notes.add(Topic::HostLevel, HOST_LEVEL_ASSUMED);
        }
        self.expects_guest.then_some(2)
    }

    /// The guest that the host's process `pid` runs.
    fn guest_of(&self, pid: i32) -> &Machine {
        self.machines
            .get(&MachineId::Guest(pid))
            .unwrap_or_else(|| &self.machines[&MachineId::DEFAULT_GUEST])
    }
}
