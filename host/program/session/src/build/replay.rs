//! Goes through the sideband in order, and hands each record to the code for its kind.

use ptframe_images::BuildId;
use ptframe_perf_data::{CpuMode, PerfData, Record, RecordRef, feature, kind};

use super::builder::{Builder, FileName};
use super::guest_data::GuestSideband;
use super::recording::{Recording, changes_state, name_to_string};
use crate::error::Result;
use crate::ids::{MachineId, ThreadId, UNKNOWN_ID, VcpuId};

/// How many build ids are kept for one path, which bounds the search among them.
const MAX_BUILDS_OF_PATH: usize = 64;

impl Builder<'_> {
    /// Applies the host's records. Between them go the loads of JIT code and the records of a
    /// guest's own recording, by their times.
    pub(super) fn replay(&mut self, data: &PerfData) -> Result<()> {
        self.keeps_exited_threads =
            !data.is_pipe() && data.features().raw.contains_key(&feature::AUXTRACE);
        self.add_injected_guests(data);
        let host = Recording::new(data, MachineId::Host);
        self.read_header(&host);
        let mut guest = None;
        if let Some(guest_data) = &self.options.guest_data {
            let sideband = GuestSideband::new(data, guest_data)?;
            for thread in &sideband.vcpu_threads {
                self.add_vcpu(thread.tid, thread.vcpu);
            }
            self.read_header(&sideband.recording);
            guest = Some(sideband);
        }

        for &record in data.records() {
            if record.time != 0 {
                self.apply_inserted(&mut guest, Some(record.time))?;
            } else if record.kind == kind::EXIT && !self.timeline.is_timed() {
                // Without times, all that a process did has happened when it exits.
                self.apply_inserted(&mut guest, None)?;
            }
            self.timeline.push_record(record.time);
            self.apply(&host, record)?;
        }
        self.apply_inserted(&mut guest, None)
    }

    /// Adds the guests whose sideband `perf inject` has put into the recording.
    fn add_injected_guests(&mut self, data: &PerfData) {
        for entry in data.id_entries() {
            let Some(machine_pid) = entry.machine_pid else {
                continue;
            };
            self.ensure_machine(MachineId::Guest(machine_pid));
            if let Some(tid) = entry.tid
                && let Some(cpu) = entry.vcpu
            {
                self.add_vcpu(tid, VcpuId { machine_pid, cpu });
            }
        }
    }

    /// Reads the build ids, the number of CPUs and the copies of kcore.
    fn read_header(&mut self, recording: &Recording<'_>) {
        let features = recording.data.features();
        for entry in &features.build_ids {
            let is_of_known_guest = recording.machine == MachineId::Host
                && entry.cpumode.is_guest()
                && self.machines.contains_key(&MachineId::Guest(entry.pid));
            let machine = if is_of_known_guest {
                MachineId::Guest(entry.pid)
            } else {
                self.machine_of_file(recording.machine, entry.cpumode, entry.pid)
            };
            let Some(id) = BuildId::new(&entry.id) else {
                continue;
            };
            let name = name_to_string(&entry.path);
            if matches!(entry.cpumode, CpuMode::Kernel | CpuMode::GuestKernel) {
                let kernel = self.kernels.entry(machine).or_default();
                kernel.add_listed_build_id(&name, id);
            }
            let path = entry.path.clone();
            let listed = self
                .build_ids
                .entry(FileName { machine, path })
                .or_default();
            if listed.len() < MAX_BUILDS_OF_PATH && !listed.contains(&id) {
                listed.push(id);
            }
        }
        let cpus = features.cpus_available.unwrap_or(0);
        self.cpu_counts.insert(recording.machine, cpus);
        for folder in recording.data.kcore_dirs() {
            let machine = folder
                .machine_pid
                .map_or(recording.machine, MachineId::Guest);
            self.ensure_machine(machine);
            self.kernels.entry(machine).or_default().kcore_dir = Some(folder.path.clone());
        }
    }

    /// Applies the JIT loads and a guest's records up to the time `limit`, or all that remain.
    fn apply_inserted(
        &mut self,
        guest: &mut Option<GuestSideband<'_>>,
        limit: Option<u64>,
    ) -> Result<()> {
        loop {
            let next_load = self.jit_queue.next_time();
            let next_record = guest.as_ref().and_then(GuestSideband::next_time);
            let Some(time) = next_load.into_iter().chain(next_record).min() else {
                return Ok(());
            };
            if limit.is_some_and(|limit| time > limit) {
                return Ok(());
            }
            // A recording without times stays without.
            let is_timed = limit.is_some() || self.timeline.is_timed();
            self.timeline.push_inserted(if is_timed { time } else { 0 });
            if next_load == Some(time) {
                self.load_next_jit_code();
            } else if let Some(guest) = guest
                && let Some(record) = guest.pop()
            {
                self.apply(&guest.recording, record)?;
            }
        }
    }

    fn apply(&mut self, recording: &Recording<'_>, record: RecordRef) -> Result<()> {
        let may_switch = record.kind == kind::SAMPLE && recording.sched_switch.is_some();
        if !changes_state(record) && !may_switch {
            return Ok(());
        }
        let origin = recording.data.origin(record);
        // In a guest's own recording, CPUs are the virtual ones already.
        let mut machine = recording.machine;
        let mut cpu = origin.cpu;
        if machine == MachineId::Host
            && let Some(pid) = origin.machine_pid
        {
            // The record was injected from a guest.
            machine = MachineId::Guest(pid);
            cpu = origin.vcpu;
        }
        if let Some(switch) = recording.data.switch(record) {
            self.switch(machine, cpu, &origin, &switch);
            return Ok(());
        }
        match recording.data.parse(record)? {
            Record::Mmap(mmap) => {
                let machine = self.machine_of_file(machine, mmap.cpumode, mmap.pid);
                match mmap.cpumode {
                    CpuMode::Kernel | CpuMode::GuestKernel => self.map_kernel(machine, &mmap),
                    _ => self.map_user(recording, machine, &mmap),
                }
            }
            Record::Comm(comm) => self.rename(machine, &comm),
            Record::Fork(task) => self.fork(machine, &task),
            Record::Exit(task) => self.exit(machine, &task),
            Record::ItraceStart { pid, tid } => {
                self.put_on_cpu(machine, cpu, ThreadId::new(pid, tid), None);
            }
            Record::Sample(sample) => {
                if let Some(sched_switch) = &recording.sched_switch
                    && let Some(tid) = sched_switch.next_thread(&sample)
                {
                    let next = ThreadId::new(UNKNOWN_ID, tid);
                    self.put_on_cpu(machine, cpu, next, Some(record.time));
                }
            }
            Record::Ksymbol(symbol) => self.kernel_symbol(machine, &symbol),
            Record::BpfEvent(event) => self.bpf_event(recording, machine, &event),
            Record::TextPoke(poke) => self.text_poke(machine, &poke),
            _ => {}
        }
        Ok(())
    }

    /// The machine whose file a mapping or a build id of `machine` is about. The host's records may
    /// be about a guest. As in perf, guests are told apart only if their files are mounted.
    fn machine_of_file(&mut self, machine: MachineId, mode: CpuMode, pid: i32) -> MachineId {
        if machine.is_guest() || !mode.is_guest() {
            return machine;
        }
        self.expects_guest = true;
        if self.options.guest_mount.is_some() && pid > 0 {
            MachineId::Guest(pid)
        } else {
            MachineId::DEFAULT_GUEST
        }
    }
}
