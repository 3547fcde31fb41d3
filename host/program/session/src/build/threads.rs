//! Records about threads: names, forks, exits and context switches.

use ptframe_perf_data::{Comm, SampleId, Switch, Task};

use super::{Builder, text};
use crate::history::SidebandPosition;
use crate::machine::MachineId;

impl Builder<'_> {
    pub(super) fn rename(&mut self, machine: MachineId, comm: &Comm<'_>) {
        // Where ID_INDEX does not give the thread of a virtual CPU, its name does.
        if let Some(vcpu) = vcpu_of_name(comm.name)
            && machine == MachineId::Host
            && self.machines.contains_key(&MachineId::Guest(comm.pid))
            && !self.vcpus.contains_key(&comm.tid)
        {
            self.add_vcpu(comm.pid, comm.tid, vcpu);
        }
        let now = self.timeline.now();
        let (machine, spaces) = self.machine(machine);
        machine.see_thread(spaces, now, comm.pid, comm.tid);
        machine.rename(now, comm.tid, Some(text(comm.name).into()));
        if comm.exec
            && let Some(space) = machine.user_space(spaces, comm.pid)
        {
            spaces.exec(space, now);
        }
    }

    pub(super) fn fork(&mut self, machine: MachineId, task: &Task) {
        let now = self.timeline.now();
        let (machine, spaces) = self.machine(machine);
        machine.fork(
            spaces,
            now,
            (task.ppid, task.ptid),
            (task.pid, task.tid),
            !task.synthesized,
        );
    }

    /// The thread's mappings stay, for it runs on in the kernel and the trace's clock is not exact.
    pub(super) fn exit(&mut self, machine: MachineId, task: &Task) {
        let (now, keeps_name) = (self.timeline.now(), self.keeps_exited_threads);
        let (machine, _) = self.machine(machine);
        machine.exit(SidebandPosition(now.0 - 1), task.tid);
        if !keeps_name {
            machine.rename(now, task.tid, None);
        }
    }

    pub(super) fn switch(
        &mut self,
        machine: MachineId,
        cpu: Option<u32>,
        origin: &SampleId,
        switch: &Switch,
    ) {
        let time = self.timeline.latest_time();
        let own = (origin.pid.unwrap_or(-1), origin.tid.unwrap_or(-1));
        match (switch.out, switch.other) {
            // The record on the way out is the earlier of the two. perf leaves a guest's thread until the second.
            (true, Some(next)) if !machine.is_guest() => self.run(machine, cpu, next, Some(time)),
            (true, _) => {}
            (false, Some(_)) => {
                let is_announced = cpu
                    .and_then(|cpu| self.machine(machine).0.last_switched_in(cpu))
                    == Some(own.1);
                self.run(machine, cpu, own, (!is_announced).then_some(time));
            }
            (false, None) => self.run(machine, cpu, own, Some(time)),
        }
    }

    pub(super) fn run(
        &mut self,
        machine: MachineId,
        cpu: Option<u32>,
        thread: (i32, i32),
        switch_time: Option<u64>,
    ) {
        let now = self.timeline.now();
        let (machine, spaces) = self.machine(machine);
        machine.see_thread(spaces, now, thread.0, thread.1);
        if let Some(cpu) = cpu {
            machine.run(now, cpu, thread.1, switch_time);
        }
    }
}

/// QEMU names the thread of each virtual CPU `CPU N/KVM`.
pub(super) fn vcpu_of_name(comm: &[u8]) -> Option<u32> {
    str::from_utf8(comm)
        .ok()?
        .strip_prefix("CPU ")?
        .strip_suffix("/KVM")?
        .parse()
        .ok()
}
