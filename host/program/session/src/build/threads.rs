//! Records about threads: names, forks, exits and context switches.

use ptframe_perf_data::{Comm, SampleId, Switch, Task};

use super::builder::Builder;
use super::recording::name_to_string;
use crate::history::SidebandPosition;
use crate::ids::{MachineId, ThreadId, UNKNOWN_ID, VcpuId};

impl Builder<'_> {
    /// Applies a COMM record, which may also announce an exec.
    pub(super) fn rename(&mut self, machine: MachineId, comm: &Comm<'_>) {
        // Where ID_INDEX does not give the thread of a virtual CPU, its name does.
        if let Some(cpu) = vcpu_of_name(comm.name)
            && machine == MachineId::Host
            && self.machines.contains_key(&MachineId::Guest(comm.pid))
            && !self.vcpus.contains_key(&comm.tid)
        {
            let machine_pid = comm.pid;
            self.add_vcpu(comm.tid, VcpuId { machine_pid, cpu });
        }
        let now = self.timeline.now();
        let (machine, spaces) = self.machine_and_spaces(machine);
        machine.note_thread(spaces, now, ThreadId::new(comm.pid, comm.tid));
        machine.rename(now, comm.tid, Some(name_to_string(comm.name).into()));
        if comm.exec
            && let Some(space) = machine.user_space(spaces, comm.pid)
        {
            spaces.exec(space, now);
        }
    }

    pub(super) fn fork(&mut self, machine: MachineId, task: &Task) {
        let now = self.timeline.now();
        let parent = ThreadId::new(task.ppid, task.ptid);
        let child = ThreadId::new(task.pid, task.tid);
        // The recorder makes up a FORK for each process that was already running, and then lists
        // that process's own mappings.
        let inherits_mappings = !task.synthesized;
        let (machine, spaces) = self.machine_and_spaces(machine);
        machine.fork(spaces, now, parent, child, inherits_mappings);
    }

    /// Applies an EXIT record. The thread's mappings stay, because it runs on in the kernel and the
    /// trace's clock is not exact.
    pub(super) fn exit(&mut self, machine: MachineId, task: &Task) {
        let now = self.timeline.now();
        let keeps_name = self.keeps_exited_threads;
        let (machine, _) = self.machine_and_spaces(machine);
        let just_before = SidebandPosition(now.0 - 1);
        machine.exit(just_before, task.tid);
        if !keeps_name {
            machine.rename(now, task.tid, None);
        }
    }

    /// Applies a SWITCH or a SWITCH_CPU_WIDE record.
    ///
    /// A context switch has two records: one as the old thread goes out, and then one as the new
    /// thread comes in. Only CPU-wide records name the other thread.
    pub(super) fn switch(
        &mut self,
        machine: MachineId,
        cpu: Option<u32>,
        origin: &SampleId,
        switch: &Switch,
    ) {
        let time = self.timeline.latest_time();
        if switch.out {
            // In a guest, perf leaves the old thread on the CPU until the second record.
            if let Some((pid, tid)) = switch.other
                && !machine.is_guest()
            {
                self.put_on_cpu(machine, cpu, ThreadId::new(pid, tid), Some(time));
            }
            return;
        }
        let incoming = ThreadId {
            pid: origin.pid.unwrap_or(UNKNOWN_ID),
            tid: origin.tid.unwrap_or(UNKNOWN_ID),
        };
        let mut switch_time = Some(time);
        if switch.other.is_some()
            && let Some(cpu) = cpu
            && let Some(state) = self.machines.get_mut(&machine)
            && state.last_switched_in(cpu) == Some(incoming.tid)
        {
            // The first record has already counted this switch.
            switch_time = None;
            state.end_switch(cpu, time);
        }
        self.put_on_cpu(machine, cpu, incoming, switch_time);
    }

    /// Notes that `thread` runs on `cpu`. `switch_time` is there if this counts as a context
    /// switch.
    pub(super) fn put_on_cpu(
        &mut self,
        machine: MachineId,
        cpu: Option<u32>,
        thread: ThreadId,
        switch_time: Option<u64>,
    ) {
        let now = self.timeline.now();
        let (machine, spaces) = self.machine_and_spaces(machine);
        machine.note_thread(spaces, now, thread);
        if let Some(cpu) = cpu {
            machine.put_on_cpu(now, cpu, thread.tid, switch_time);
        }
    }
}

/// The N of `CPU N/KVM`, which is what QEMU calls the thread of each virtual CPU.
pub(super) fn vcpu_of_name(comm: &[u8]) -> Option<u32> {
    let comm = str::from_utf8(comm).ok()?;
    let number = comm.strip_prefix("CPU ")?.strip_suffix("/KVM")?;
    number.parse().ok()
}
