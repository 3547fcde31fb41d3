//! The state of a session that is being built.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ptframe_images::{BuildId, Finder};
use rustc_hash::FxHashMap;

use super::jit_queue::JitQueue;
use super::kernel_description::KernelDescription;
use super::user_files::UserFiles;
use crate::binaries::Binaries;
use crate::history::SidebandPosition;
use crate::ids::{MachineId, ThreadId, VcpuId};
use crate::machine::MachineState;
use crate::notes::Notes;
use crate::options::Options;
use crate::spaces::Spaces;
use crate::timeline::Timeline;
use crate::vdso_probes::VdsoProbes;

/// A file of one machine, by the path that the recording gives it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct FileName {
    pub machine: MachineId,
    pub path: Vec<u8>,
}

/// The parts of a [`crate::Session`], and what is needed only while the records are replayed.
pub(super) struct Builder<'a> {
    pub options: &'a Options,
    pub finder: Finder,
    pub timeline: Timeline,
    pub machines: BTreeMap<MachineId, MachineState>,
    pub kernels: BTreeMap<MachineId, KernelDescription>,
    pub cpu_counts: FxHashMap<MachineId, u32>,
    pub spaces: Spaces,
    pub binaries: Binaries,
    /// The build ids that the recording's header lists. A path may have several.
    pub build_ids: FxHashMap<FileName, Vec<BuildId>>,
    pub user_files: UserFiles,
    pub jit_queue: JitQueue,
    pub vcpus: FxHashMap<i32, VcpuId>,
    /// Whether a thread keeps its name after it exits. perf remembers the name only in files that
    /// say that they hold a trace.
    pub keeps_exited_threads: bool,
    pub expects_guest: bool,
    pub vdso_probes: VdsoProbes,
    pub notes: Notes,
}

impl<'a> Builder<'a> {
    pub fn new(options: &'a Options) -> Self {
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
            user_files: UserFiles::default(),
            jit_queue: JitQueue::default(),
            vcpus: FxHashMap::default(),
            keeps_exited_threads: true,
            expects_guest: options.mentions_guest(),
            vdso_probes: VdsoProbes::default(),
            notes: Notes::default(),
        };
        builder.ensure_machine(MachineId::Host);
        builder.ensure_machine(MachineId::DEFAULT_GUEST);
        builder
    }

    /// Adds a machine, unless it is known.
    pub fn ensure_machine(&mut self, id: MachineId) {
        self.machine_and_spaces(id);
    }

    /// A machine, which is added if it is new, and the spaces that most changes to it need.
    pub fn machine_and_spaces(&mut self, id: MachineId) -> (&mut MachineState, &mut Spaces) {
        let machine = self
            .machines
            .entry(id)
            .or_insert_with(|| MachineState::new(id, &mut self.spaces));
        (machine, &mut self.spaces)
    }

    /// Notes that the host's thread `tid` runs a virtual CPU.
    pub fn add_vcpu(&mut self, tid: i32, vcpu: VcpuId) {
        self.expects_guest = true;
        self.vcpus.insert(tid, vcpu);
        self.ensure_machine(MachineId::Guest(vcpu.machine_pid));
        let thread = ThreadId::new(vcpu.machine_pid, tid);
        let (host, spaces) = self.machine_and_spaces(MachineId::Host);
        host.note_thread(spaces, SidebandPosition::START, thread);
    }

    /// The build ids that a mapped file may have: the one in its MMAP2 record, or else those in the
    /// header.
    pub fn build_ids_of(&self, file: &FileName, in_record: Option<&[u8]>) -> Vec<BuildId> {
        match in_record.and_then(BuildId::new) {
            Some(own) => vec![own],
            None => self.build_ids.get(file).cloned().unwrap_or_default(),
        }
    }

    /// The folder where a guest's files are mounted.
    pub fn guest_root(&self, machine: MachineId) -> Option<PathBuf> {
        let MachineId::Guest(pid @ 1..) = machine else {
            return None;
        };
        let root = self.options.guest_mount.as_ref()?.join(pid.to_string());
        root.is_dir().then_some(root)
    }

    /// The finder for a machine's files.
    pub fn finder_for(&self, machine: MachineId) -> Finder {
        let MachineId::Guest(pid) = machine else {
            return self.finder.clone();
        };
        let finder = match self.guest_root(machine) {
            Some(root) => self.finder.for_guest(root),
            None => self.finder.clone(),
        };
        finder.with_copies_of_guest(pid)
    }
}
