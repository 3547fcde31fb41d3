//! Builds a session by playing a recording's sideband from start to end.

mod bpf;
mod clock;
mod guest_data;
mod jit;
mod kernels;
mod raw_images;
mod sched_switch;
mod threads;
mod user_maps;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;

use ptframe_images::{BuildId, Finder};
use ptframe_perf_data::{CpuMode, PerfData, Record, RecordRef, feature, kind};
use rustc_hash::FxHashMap;

use crate::binaries::{Binaries, ImageId};
use crate::machine::{Machine, MachineId};
use crate::notes::Notes;
use crate::raw_image::RawSpaces;
use crate::spaces::{Role, SpaceId, SpaceInfo, Spaces};
use crate::timeline::Timeline;
use crate::{Error, Options, RawImage, Result, Session};
use guest_data::GuestSideband;
use sched_switch::SchedSwitch;

/// Moments are 32 bits wide, and a recording shares them with a guest's recording and with JIT loads.
pub(crate) const MAX_RECORDS: usize = 1 << 30;

impl Session {
    /// Reads all sideband of a recording. Of other files it opens only jitdump files and `options.images`.
    pub fn from_perf_data(data: &PerfData, mut options: Options) -> Result<Self> {
        if let Some(level) = options.host_level.filter(|level| !(1..=2).contains(level)) {
            return Err(Error::HostLevel(level));
        }
        let guest_records = options
            .guest_data
            .as_ref()
            .map_or(0, |guest| guest.data.records().len());
        if data.records().len().max(guest_records) > MAX_RECORDS {
            return Err(Error::TooManyRecords);
        }
        options.finder.kernel_release = options
            .finder
            .kernel_release
            .or_else(|| data.features().os_release.clone());
        let mut builder = Builder::new(&options);
        builder.play(data)?;
        let session = builder.finish(&options.images, true);
        // Kernels are opened when an address leads there, which may be never. A copy of `/proc/kallsyms` easily
        // comes out empty, and the user should hear of that in any case.
        if [&options.kallsyms, &options.guest_kallsyms]
            .into_iter()
            .flatten()
            .any(|path| is_empty_file(path))
        {
            session.open_kernels();
        }
        Ok(session)
    }

    /// A session without a recording, for raw traces and snapshots. `options.images` come after `images`. An image
    /// whose file is missing is no error: its code is missing.
    pub fn from_images(mut images: Vec<RawImage>, options: Options) -> Self {
        images.extend_from_slice(&options.images);
        Builder::new(&options).finish(&images, false)
    }
}

/// A recording that is being played: the host's, or one made inside a guest.
struct Source<'a> {
    data: &'a PerfData,
    /// The machine that made the recording.
    machine: MachineId,
    sched_switch: Option<SchedSwitch>,
    bpf_programs: bpf::Programs<'a>,
}

impl<'a> Source<'a> {
    fn new(data: &'a PerfData, machine: MachineId) -> Self {
        Self {
            data,
            machine,
            sched_switch: SchedSwitch::find(data),
            bpf_programs: bpf::programs(data),
        }
    }
}

struct Builder<'a> {
    options: &'a Options,
    finder: Finder,
    timeline: Timeline,
    machines: BTreeMap<MachineId, Machine>,
    kernels: BTreeMap<MachineId, kernels::Description>,
    cpu_counts: FxHashMap<MachineId, u32>,
    spaces: Spaces,
    binaries: Binaries,
    /// The build ids that the recording lists by name.
    build_ids: FxHashMap<(MachineId, String), BuildId>,
    known_images: FxHashMap<(MachineId, String, Option<BuildId>), ImageId>,
    jit: jit::Pending,
    vcpus: FxHashMap<i32, (i32, u32)>,
    /// perf remembers the names of exited threads only in files that say that they hold a trace.
    keeps_exited_threads: bool,
    expects_guest: bool,
    probes: crate::vdso_probes::VdsoProbes,
    notes: Notes,
}

impl<'a> Builder<'a> {
    fn new(options: &'a Options) -> Self {
        let mut builder = Self {
            options,
            finder: Finder::new(options.finder.clone()),
            timeline: Timeline::default(),
            machines: BTreeMap::new(),
            kernels: BTreeMap::new(),
            cpu_counts: FxHashMap::default(),
            spaces: Spaces::default(),
            binaries: Binaries::default(),
            build_ids: FxHashMap::default(),
            known_images: FxHashMap::default(),
            jit: jit::Pending::default(),
            vcpus: FxHashMap::default(),
            keeps_exited_threads: true,
            expects_guest: options.mentions_guest(),
            probes: Default::default(),
            notes: Notes::default(),
        };
        builder.machine(MachineId::Host);
        builder.machine(MachineId::DEFAULT_GUEST);
        builder
    }

    fn play(&mut self, data: &PerfData) -> Result<()> {
        self.keeps_exited_threads =
            !data.is_pipe() && data.features().raw.contains_key(&feature::AUXTRACE);
        for entry in data.id_entries() {
            let Some(machine_pid) = entry.machine_pid else {
                continue;
            };
            self.machine(MachineId::Guest(machine_pid));
            if let Some((tid, vcpu)) = entry.tid.zip(entry.vcpu) {
                self.add_vcpu(machine_pid, tid, vcpu);
            }
        }
        let host = Source::new(data, MachineId::Host);
        self.read_header(&host);
        let mut guest = self
            .options
            .guest_data
            .as_ref()
            .map(|guest| self.open_guest_data(data, guest))
            .transpose()?;
        for &record in data.records() {
            // Without times, all that a process did has happened when it exits.
            let ends_untimed = record.kind == kind::EXIT && self.timeline.latest_time() == 0;
            match record.time {
                0 if !ends_untimed => {}
                0 => self.catch_up(&mut guest, None)?,
                time => self.catch_up(&mut guest, Some(time))?,
            }
            self.timeline.push_record(record.time);
            self.apply(&host, record)?;
        }
        self.catch_up(&mut guest, None)
    }

    /// Applies the JIT loads and a guest's records up to `limit`, or all that remain.
    fn catch_up(
        &mut self,
        guest: &mut Option<GuestSideband<'_>>,
        limit: Option<u64>,
    ) -> Result<()> {
        let is_due = |time: &u64| limit.is_none_or(|limit| *time <= limit);
        loop {
            let load = self.jit.next_time().filter(is_due);
            let record = guest
                .as_ref()
                .and_then(GuestSideband::next_time)
                .filter(is_due);
            let Some(time) = load.into_iter().chain(record).min() else {
                return Ok(());
            };
            // A recording without times stays without.
            self.timeline
                .insert(if limit.is_none() && self.timeline.latest_time() == 0 {
                    0
                } else {
                    time
                });
            if load == Some(time) {
                self.load_next_jit_code();
            } else if let Some(guest) = guest
                && let Some(record) = guest.take()
            {
                self.apply(&guest.source, record)?;
            }
        }
    }

    fn apply(&mut self, source: &Source<'_>, record: RecordRef) -> Result<()> {
        let may_switch = record.kind == kind::SAMPLE && source.sched_switch.is_some();
        if !changes_state(record) && !may_switch {
            return Ok(());
        }
        let origin = source.data.origin(record);
        let machine = match (source.machine, origin.machine_pid) {
            (MachineId::Host, Some(pid)) => MachineId::Guest(pid),
            (machine, _) => machine,
        };
        // In a guest's own recording, CPUs are the virtual ones.
        let cpu = if machine == source.machine {
            origin.cpu
        } else {
            origin.vcpu
        };
        match source.data.parse(record)? {
            Record::Mmap(mmap) => {
                let machine = self.owner(machine, mmap.cpumode, mmap.pid);
                match mmap.cpumode {
                    CpuMode::Kernel | CpuMode::GuestKernel => self.map_kernel(machine, &mmap),
                    _ => self.map_user(source, machine, &mmap),
                }
            }
            Record::Comm(comm) => self.rename(machine, &comm),
            Record::Fork(task) => self.fork(machine, &task),
            Record::Exit(task) => self.exit(machine, &task),
            Record::Switch(switch) => self.switch(machine, cpu, &origin, &switch),
            Record::ItraceStart { pid, tid } => self.run(machine, cpu, (pid, tid), None),
            Record::Sample(sample) => {
                if let Some(tid) = source
                    .sched_switch
                    .as_ref()
                    .and_then(|event| event.next_thread(&sample))
                {
                    self.run(machine, cpu, (-1, tid), Some(record.time));
                }
            }
            Record::Ksymbol(symbol) => self.kernel_symbol(machine, &symbol),
            Record::BpfEvent(event) => self.bpf_event(source, machine, &event),
            Record::TextPoke(poke) => self.text_poke(machine, &poke),
            _ => {}
        }
        Ok(())
    }

    fn read_header(&mut self, source: &Source<'_>) {
        for entry in &source.data.features().build_ids {
            let machine = match source.machine {
                MachineId::Host
                    if entry.cpumode.is_guest()
                        && self.machines.contains_key(&MachineId::Guest(entry.pid)) =>
                {
                    MachineId::Guest(entry.pid)
                }
                machine => self.owner(machine, entry.cpumode, entry.pid),
            };
            let name = text(&entry.path);
            if let Some(id) = BuildId::new(&entry.id) {
                if matches!(entry.cpumode, CpuMode::Kernel | CpuMode::GuestKernel) {
                    self.kernels
                        .entry(machine)
                        .or_default()
                        .listed_build_id(&name, id);
                }
                self.build_ids.insert((machine, name), id);
            }
        }
        self.cpu_counts.insert(
            source.machine,
            source.data.features().cpus_available.unwrap_or(0),
        );
        for folder in source.data.kcore_dirs() {
            let machine = folder.machine_pid.map_or(source.machine, MachineId::Guest);
            self.machine(machine);
            self.kernels.entry(machine).or_default().kcore_dir = Some(folder.path.clone());
        }
    }

    /// The machine that a mapping or a build id is about. As in perf, guests are told apart only under a mount.
    fn owner(&mut self, machine: MachineId, mode: CpuMode, pid: i32) -> MachineId {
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

    fn machine(&mut self, id: MachineId) -> (&mut Machine, &mut Spaces) {
        (
            self.machines
                .entry(id)
                .or_insert_with(|| Machine::new(id, &mut self.spaces)),
            &mut self.spaces,
        )
    }

    fn add_vcpu(&mut self, machine_pid: i32, tid: i32, vcpu: u32) {
        self.expects_guest = true;
        self.vcpus.insert(tid, (machine_pid, vcpu));
        self.machine(MachineId::Guest(machine_pid));
        let (host, spaces) = self.machine(MachineId::Host);
        host.see_thread(spaces, crate::SidebandPosition::START, machine_pid, tid);
    }

    /// The folder where a guest's files are mounted.
    fn guest_root(&self, machine: MachineId) -> Option<std::path::PathBuf> {
        let MachineId::Guest(pid @ 1..) = machine else {
            return None;
        };
        Some(self.options.guest_mount.as_ref()?.join(pid.to_string())).filter(|root| root.is_dir())
    }

    fn finder_for(&self, machine: MachineId) -> Finder {
        let MachineId::Guest(pid) = machine else {
            return self.finder.clone();
        };
        let finder = self
            .guest_root(machine)
            .map_or_else(|| self.finder.clone(), |root| self.finder.for_guest(root));
        finder.with_copies_of_guest(pid)
    }

    /// Gives each of the host's user spaces a twin that belongs to the guest that the process runs.
    fn guest_code_spaces(&mut self) -> FxHashMap<SpaceId, SpaceId> {
        let mut twins = FxHashMap::default();
        for space in (0..self.spaces.versions.len() as u32).map(SpaceId) {
            let info = self.spaces.get(space).info;
            if info.machine == MachineId::Host && info.pid != -1 {
                let own = Some(MachineId::Guest(info.pid))
                    .filter(|guest| self.machines.contains_key(guest));
                let machine = own.unwrap_or(MachineId::DEFAULT_GUEST);
                twins.insert(
                    space,
                    self.spaces.copy(space, SpaceInfo { machine, ..info }),
                );
            }
        }
        twins
    }

    fn finish(mut self, images: &[RawImage], has_recording: bool) -> Session {
        let kernels = if has_recording {
            self.describe_kernels()
        } else {
            BTreeMap::new()
        };
        let placed = self.place_raw_images(images);
        let raw = RawSpaces::new(
            &placed,
            if has_recording {
                Role::Foreign
            } else {
                Role::Raw
            },
            &mut self.spaces,
        );
        let guest_code_spaces = if self.options.guest_code {
            self.guest_code_spaces()
        } else {
            FxHashMap::default()
        };
        let unknown = SpaceInfo {
            machine: MachineId::DEFAULT_GUEST,
            is_kernel: false,
            pid: -1,
        };
        Session {
            has_recording,
            unknown_guest_process: self.spaces.create_for(Role::UnknownGuestProcess, unknown),
            timeline: self.timeline,
            machines: self.machines,
            kernels,
            open_kernels: OnceLock::new(),
            switch_address: OnceLock::new(),
            spaces: self.spaces,
            binaries: self.binaries,
            raw,
            vcpus: self.vcpus,
            guest_code: self.options.guest_code,
            guest_code_spaces,
            expects_guest: self.expects_guest,
            host_level: self.options.host_level,
            probes: self.probes,
            seams: Default::default(),
            notes: self.notes,
        }
    }
}

fn changes_state(record: RecordRef) -> bool {
    use kind::*;
    matches!(
        record.kind,
        MMAP | MMAP2
            | COMM
            | FORK
            | EXIT
            | SWITCH
            | SWITCH_CPU_WIDE
            | ITRACE_START
            | KSYMBOL
            | BPF_EVENT
            | TEXT_POKE
    )
}

/// The size does not tell: in `/proc` it is always 0.
fn is_empty_file(path: &Path) -> bool {
    path.is_file()
        && File::open(path)
            .and_then(|mut file| file.read(&mut [0]))
            .is_ok_and(|length| length == 0)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
