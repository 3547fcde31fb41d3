//! Decides which thread runs, on which machine and in which address spaces.

use ptframe_perf_data::{CpuMode, Sample};

use crate::guests::is_vcpu_name;
use crate::history::{HistoryReader, SidebandPosition};
use crate::ids::{MachineId, SpaceId, UNKNOWN_ID};
use crate::machine::{MachineState, Thread};
use crate::notes::Topic;
use crate::query::{Placement, Query};
use crate::session::Session;

const EL0: u8 = 0;
const EL1: u8 = 1;
const EL2: u8 = 2;
const NON_SECURE: u8 = 0;

const HOST_LEVEL_ASSUMED: &str = "the recording does not say at which level the host's kernel \
    runs; EL1 was taken for a guest's kernel, so pass --host-level 1 if it is the host's";

/// Whose code runs at an Arm exception level.
enum Owner {
    HostUser,
    HostKernel,
    GuestUser,
    GuestKernel,
    /// A hypervisor, firmware or another security state.
    Foreign,
}

impl Session {
    /// Places a point of a trace, in O(log n).
    pub fn resolve(&self, query: &Query) -> Placement {
        let mut reader = HistoryReader::at(query.position);
        let query = &self.as_guest_user(&mut reader, query).unwrap_or(*query);
        let mut tid = query.tid.unwrap_or(UNKNOWN_ID);
        if tid == UNKNOWN_ID
            && let Some(cpu) = query.cpu
        {
            tid = self.host().running_on(&mut reader, cpu);
        }
        let (thread, user) = self.host().thread(&mut reader, UNKNOWN_ID, tid);
        let mut placement = if !self.has_recording {
            let space = self.raw_spaces.space_for(query);
            self.place(thread, MachineId::Host, space, space)
        } else if let Some(level) = query.level {
            self.place_by_level(&mut reader, query, level, thread, user)
        } else if query.guest {
            self.place_by_guest_sideband(&mut reader, &thread, query.guest_tid)
                .unwrap_or_else(|| self.place_without_guest_sideband(&mut reader, thread, user))
        } else {
            self.place_on_host(&mut reader, thread, user)
        };
        placement.until = reader.until;
        placement
    }

    /// Places the sample that is the record at `index`.
    pub fn place_recorded(&self, index: usize, sample: &Sample) -> Placement {
        self.place_sample(
            self.position_after(index),
            sample.origin.pid.unwrap_or(UNKNOWN_ID),
            sample.origin.tid.unwrap_or(UNKNOWN_ID),
            CpuMode::from_misc(sample.misc),
            sample.origin.machine_pid,
        )
    }

    /// Places an ordinary sample or a sideband record. `machine_pid` is there for records that were
    /// injected from a guest.
    ///
    /// The result splits addresses between user space and kernel whatever the mode, as a call chain
    /// needs.
    pub fn place_sample(
        &self,
        position: SidebandPosition,
        pid: i32,
        tid: i32,
        cpumode: CpuMode,
        machine_pid: Option<i32>,
    ) -> Placement {
        let mut reader = HistoryReader::at(position);
        let (thread, user) = self.host().thread(&mut reader, pid, tid);
        let mut placement = if let Some(machine_pid @ 1..) = machine_pid {
            let guest = self.guest_of(machine_pid);
            let (thread, user) = guest.thread(&mut reader, pid, tid);
            Placement {
                machine_pid: Some(machine_pid),
                ..self.place_in_guest(guest, &mut reader, thread, user)
            }
        } else {
            match cpumode {
                CpuMode::GuestKernel | CpuMode::GuestUser => {
                    self.place_without_guest_sideband(&mut reader, thread, user)
                }
                CpuMode::Hypervisor => {
                    self.place(thread, MachineId::Host, SpaceId::EMPTY, SpaceId::EMPTY)
                }
                _ => self.place_on_host(&mut reader, thread, user),
            }
        };
        placement.until = reader.until;
        placement
    }

    /// The time and the incoming thread of the context switch on `cpu` that is nearest in time.
    /// A switch lasts from the record of the outgoing thread to that of the incoming one.
    pub fn switch_near(&self, cpu: u32, nanoseconds: u64) -> Option<(u64, i32)> {
        let switch = self.host().switch_near(cpu, nanoseconds)?;
        Some((switch.time, switch.tid))
    }

    /// The time and the incoming thread of each context switch on `cpu` after a time.
    pub fn switches_after(&self, cpu: u32, nanoseconds: u64) -> impl Iterator<Item = (u64, i32)> {
        let switches = self.host().switches_after(cpu, nanoseconds);
        switches.iter().map(|switch| (switch.time, switch.tid))
    }

    /// Whether a context switch or the start of tracing puts any thread on `cpu`.
    pub fn has_thread_on(&self, cpu: u32) -> bool {
        self.host().has_thread_on(cpu)
    }

    /// Whether the recording has context switches. If so, perf ignores the tid in the header of a
    /// per-CPU buffer.
    pub fn has_switches(&self) -> bool {
        self.host().has_switches()
    }

    fn place(&self, thread: Thread, machine: MachineId, low: SpaceId, high: SpaceId) -> Placement {
        Placement {
            thread,
            machine,
            machine_pid: None,
            vcpu: None,
            low,
            high,
            split: self.lowest_kernel_address(machine),
            until: None,
        }
    }

    fn place_on_host(
        &self,
        reader: &mut HistoryReader,
        thread: Thread,
        user: Option<SpaceId>,
    ) -> Placement {
        let user = user.unwrap_or(self.raw_spaces.unrestricted);
        let kernel = *reader.read(&self.host().kernel);
        self.place(thread, MachineId::Host, user, kernel)
    }

    fn place_in_guest(
        &self,
        guest: &MachineState,
        reader: &mut HistoryReader,
        thread: Thread,
        user: Option<SpaceId>,
    ) -> Placement {
        let user = user.unwrap_or(self.unknown_guest_process);
        let kernel = *reader.read(&guest.kernel);
        self.place(thread, guest.id, user, kernel)
    }

    /// Restates a query that is about a guest's user space under a host at EL1, where the trace
    /// has no kernel to show that. The context id is then the guest's, while by the host's context
    /// switches the thread of a virtual CPU runs.
    fn as_guest_user(&self, reader: &mut HistoryReader, query: &Query) -> Option<Query> {
        let host_level = self.host_level.or(query.host_level);
        if query.level != Some(EL0) || host_level != Some(EL1) || query.guest || query.is_untimed {
            return None;
        }
        // Without a guest, the answer does not end at the next switch.
        let mut trial = HistoryReader::at(query.position);
        let running = self.host().running_on(&mut trial, query.cpu?);
        if running == query.tid? || !self.has_switches() {
            return None;
        }
        let (thread, _) = self.host().thread(&mut trial, UNKNOWN_ID, running);
        if !is_vcpu_name(&thread.comm) {
            return None;
        }
        reader.until = trial.until;
        Some(Query {
            tid: Some(running),
            guest: true,
            // The idle thread has no user space, so 0 is from a guest that writes no ids.
            guest_tid: query.tid.filter(|&tid| tid != 0),
            ..*query
        })
    }

    /// Places the guest's own thread, if the guest has sideband, and that or the trace says which
    /// one is on the virtual CPU that `host_thread` runs.
    fn place_by_guest_sideband(
        &self,
        reader: &mut HistoryReader,
        host_thread: &Thread,
        traced_tid: Option<i32>,
    ) -> Option<Placement> {
        let vcpu = self.vcpus.get(&host_thread.tid)?;
        let guest = self.guest_of(vcpu.machine_pid);
        let tid = traced_tid.unwrap_or_else(|| guest.running_on(reader, vcpu.cpu));
        let (thread, user) = guest.thread(reader, UNKNOWN_ID, tid);
        let placement = self.place_in_guest(guest, reader, thread, user);
        if tid == UNKNOWN_ID {
            return None;
        }
        Some(Placement {
            machine_pid: Some(vcpu.machine_pid),
            vcpu: Some(vcpu.cpu),
            ..placement
        })
    }

    /// Places a guest's code whose thread is not known. perf gives it the ids of the host's thread,
    /// but not its name.
    fn place_without_guest_sideband(
        &self,
        reader: &mut HistoryReader,
        host_thread: Thread,
        host_user: Option<SpaceId>,
    ) -> Placement {
        let Thread { pid, tid, .. } = host_thread;
        let guest = self.guest_of(pid);
        let mut thread = Thread::unnamed(pid, tid);
        let runs_guest_code = self.guest_code && pid != UNKNOWN_ID;
        let is_main_thread_of_guest = pid > 0 && guest.id == MachineId::Guest(tid);
        // perf makes up a name for these.
        if runs_guest_code || is_main_thread_of_guest {
            thread.comm = format!("[guest/{pid}]").into();
        }
        let user = host_user.and_then(|space| self.guest_code_spaces.get(&space).copied());
        self.place_in_guest(guest, reader, thread, user)
    }

    /// Places code by its Arm exception level, which chooses one space for all addresses.
    fn place_by_level(
        &self,
        reader: &mut HistoryReader,
        query: &Query,
        level: u8,
        thread: Thread,
        user: Option<SpaceId>,
    ) -> Placement {
        let space = match self.owner(query, level) {
            Owner::HostUser => user.unwrap_or(self.raw_spaces.unrestricted),
            Owner::HostKernel => *reader.read(&self.host().kernel),
            Owner::Foreign => self.raw_spaces.space_for(query),
            Owner::GuestUser => {
                let mut placement = self.place_in_arm_guest(reader, query, thread, user);
                placement.high = placement.low;
                return placement;
            }
            Owner::GuestKernel => {
                let mut placement = self.place_in_arm_guest(reader, query, thread, user);
                // Code that lives in the hypervisor's process runs at the guest's EL1 too.
                if !self.guest_code {
                    placement.low = placement.high;
                }
                return placement;
            }
        };
        self.place(thread, MachineId::Host, space, space)
    }

    /// Without the guest's sideband, the thread is the host's, and keeps its name.
    fn place_in_arm_guest(
        &self,
        reader: &mut HistoryReader,
        query: &Query,
        host_thread: Thread,
        host_user: Option<SpaceId>,
    ) -> Placement {
        let can_tell_thread = query.guest_tid.is_some() || !query.is_untimed;
        if can_tell_thread
            && let Some(placement) =
                self.place_by_guest_sideband(reader, &host_thread, query.guest_tid)
        {
            return placement;
        }
        Placement {
            thread: host_thread.clone(),
            ..self.place_without_guest_sideband(reader, host_thread, host_user)
        }
    }

    fn owner(&self, query: &Query, level: u8) -> Owner {
        if query.security.is_some_and(|state| state != NON_SECURE) || level > EL2 {
            return Owner::Foreign;
        }
        let host_level = self
            .host_level
            .or(query.host_level)
            .or_else(|| self.assumed_host_level(query, level));
        match (level, host_level) {
            (EL0, _) if query.guest => Owner::GuestUser,
            (EL1, _) if query.guest => Owner::GuestKernel,
            (EL0, Some(EL2)) if query.outer_level == Some(EL1) => Owner::GuestUser,
            (EL0, _) => Owner::HostUser,
            (EL1, Some(EL2)) => Owner::GuestKernel,
            (EL2, Some(EL1)) => Owner::Foreign,
            _ => Owner::HostKernel,
        }
    }

    /// The level of the host's kernel, when neither the user nor the trace gives it.
    ///
    /// With no sign of a guest, the one kernel in the trace is the host's, at whichever level it
    /// runs. A hypervisor under a kernel at EL1 is still not read from that kernel's image, because
    /// its addresses are in the lower half.
    fn assumed_host_level(&self, query: &Query, level: u8) -> Option<u8> {
        if !self.expects_guest {
            return None;
        }
        if level == EL1 || query.outer_level == Some(EL1) {
            self.notes.add(Topic::HostLevel, HOST_LEVEL_ASSUMED);
        }
        Some(EL2)
    }

    /// The guest that the host's process `pid` runs.
    fn guest_of(&self, pid: i32) -> &MachineState {
        self.machines
            .get(&MachineId::Guest(pid))
            .unwrap_or_else(|| &self.machines[&MachineId::DEFAULT_GUEST])
    }
}
