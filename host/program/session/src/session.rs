//! The state of a session, and the questions that only list a part of it.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use ptframe_images::{Finder, KernelMap, Missing, UsedFile};
use rustc_hash::FxHashMap;

use crate::binaries::{Binaries, Binary, BinaryKind};
use crate::ids::{ImageId, MachineId, SpaceId, VcpuId};
use crate::kernels::{Kernel, OpenKernels, UPPER_HALF, kind_of};
use crate::machine::{MachineState, Thread};
use crate::notes::{Notes, Topic};
use crate::raw_spaces::RawSpaces;
use crate::sharing::Sharing;
use crate::spaces::{SpaceInfo, Spaces};
use crate::timeline::Timeline;
use crate::vdso_probes::VdsoProbes;

/// A machine with containers has a warning for each library that they have too.
const MAX_FILE_WARNINGS: usize = 5;

/// Who ran where and when in a recording, and what was mapped.
pub struct Session {
    /// It is false for raw traces and snapshots, whose code is only what `raw_spaces` holds.
    pub(crate) has_recording: bool,
    /// The finder that all images and kernels come from, those of guests too.
    pub(crate) finder: Finder,
    pub(crate) timeline: Timeline,
    /// The host and the default guest are always among them.
    pub(crate) machines: BTreeMap<MachineId, MachineState>,
    pub(crate) kernels: BTreeMap<MachineId, Kernel>,
    pub(crate) open_kernels: OnceLock<OpenKernels>,
    pub(crate) switch_address: OnceLock<Option<u64>>,
    pub(crate) spaces: Spaces,
    pub(crate) sharing: Sharing,
    pub(crate) binaries: Binaries,
    pub(crate) raw_spaces: RawSpaces,
    /// The virtual CPU that each of the host's vCPU threads runs, by tid.
    pub(crate) vcpus: FxHashMap<i32, VcpuId>,
    /// The empty user space of a guest's process that is not known.
    pub(crate) unknown_guest_process: SpaceId,
    pub(crate) guest_code: bool,
    /// With `guest_code`, this has each user space of the host as a guest sees it.
    pub(crate) guest_code_spaces: FxHashMap<SpaceId, SpaceId>,
    /// Whether the recording or the options mention a guest.
    pub(crate) expects_guest: bool,
    pub(crate) host_level: Option<u8>,
    pub(crate) guest_properties: OnceLock<Vec<(String, String)>>,
    pub(crate) vdso_probes: VdsoProbes,
    /// Copies of the code where two regions meet. They are keyed by content, so that the versions
    /// of a space share them.
    pub(crate) joined_code: elsa::sync::FrozenMap<Box<[u8]>, Box<[u8]>>,
    pub(crate) notes: Notes,
    /// The result of [`Session::reasons_for_unmapped_code`].
    pub(crate) unmapped_notes: Notes,
}

impl Session {
    /// Every binary of the recording, in the order of their ids. Those of the kernels come last,
    /// and listing them opens the kernels.
    pub fn images(&self) -> impl Iterator<Item = &Binary> {
        (0..).map_while(|id| self.image(ImageId(id)))
    }

    /// Those of [`Self::images`] that can be listed without opening a kernel.
    pub fn images_outside_kernels(&self) -> impl Iterator<Item = &Binary> {
        self.images().take(self.binaries.len())
    }

    /// The binary with this id.
    pub fn image(&self, id: ImageId) -> Option<&Binary> {
        if (id.0 as usize) < self.binaries.len() {
            return Some(self.binaries.get(id));
        }
        self.open_kernels().binary(id)
    }

    /// Every thread under its last name. The host's come first, and each machine's are in the order
    /// of pid and tid.
    pub fn threads(&self) -> Vec<(MachineId, Thread)> {
        let mut threads = Vec::new();
        for machine in self.machines.values() {
            for thread in machine.threads() {
                threads.push((machine.id, thread));
            }
        }
        threads
    }

    /// Whose a space is.
    pub fn space(&self, space: SpaceId) -> SpaceInfo {
        self.spaces.get(space).info
    }

    /// Whether there is a space with this id.
    pub fn has_space(&self, space: SpaceId) -> bool {
        self.spaces.try_get(space).is_some()
    }

    /// The number of spaces that are not shared, which is one more than their highest [`SpaceId`].
    pub fn space_count(&self) -> usize {
        self.spaces.versions.len()
    }

    /// One-line messages for the user, from building the session and from the questions answered so
    /// far.
    pub fn notes(&self) -> Vec<String> {
        self.with_file_warnings(self.notes.apart_from(None))
    }

    /// [`Session::notes`], for a caller who has told these reasons for missing code already.
    pub fn notes_apart_from(&self, told: &[&Missing]) -> Vec<String> {
        let is_told = |problem: &Missing| told.contains(&problem) && !problem.tried.is_empty();
        let repeats =
            self.open_kernels.get().is_some() && self.first_kernel_problem().is_some_and(is_told);
        let notes = self.notes.apart_from(repeats.then_some(Topic::KernelImage));
        self.with_file_warnings(notes)
    }

    /// The likely reasons, with their cures, for the answers [`crate::MissingCode::Unmapped`] so
    /// far. They matter only if trace was lost there, because a decoder may also look ahead.
    pub fn reasons_for_unmapped_code(&self) -> Vec<String> {
        self.unmapped_notes.apart_from(None)
    }

    /// Adds the first few warnings about single files to `notes`.
    fn with_file_warnings(&self, mut notes: Vec<String>) -> Vec<String> {
        let warnings = self.finder.warnings();
        let shown = warnings.iter().take(MAX_FILE_WARNINGS);
        notes.extend(shown.map(|text| text.replace(char::is_control, "?")));
        if warnings.len() > MAX_FILE_WARNINGS {
            let others = warnings.len() - MAX_FILE_WARNINGS;
            notes.push(format!("further files with such warnings: {others}"));
        }
        notes
    }

    fn first_kernel_problem(&self) -> Option<&Missing> {
        let kernels = self.kernels.values();
        kernels
            .flat_map(|kernel| kernel.address_space.problems())
            .next()
    }

    /// The device and the inode of each file that this session has opened: binaries, debug files,
    /// the files of kernels and JITs, and raw images, for the host and for guests.
    ///
    /// Most files are opened only when they are first needed, so the list grows.
    /// The recordings themselves do not count, because the caller opens them.
    pub fn opened_files(&self) -> Vec<(u64, u64)> {
        self.finder.opened_files()
    }

    /// Whether perf has already failed to open this missing file when a trace first needs it.
    pub fn is_known_missing(&self, image: ImageId) -> bool {
        self.vdso_probes.reach(image, &self.binaries)
    }

    /// The address of `__switch_to`, where the host's kernel changes thread. The first call reads
    /// the kernel's symbols.
    pub fn switch_address(&self) -> Option<u64> {
        let find = || self.open_kernels().host_address_of("__switch_to");
        *self.switch_address.get_or_init(find)
    }

    /// The mapping of the file that a kernel's code at `address` was built as, and whether that is
    /// the kernel or a module. See [`ptframe_images::Kernel::find_built_file`].
    pub fn built_kernel_file(
        &self,
        machine: MachineId,
        address: u64,
    ) -> Option<(&KernelMap, BinaryKind)> {
        let kernel = &self.kernels.get(&machine)?.address_space;
        let map = kernel.find_built_file(address)?;
        Some((map, kind_of(&map.image)))
    }

    /// Each kernel's vmlinux, kallsyms, kcore and list of modules, as far as they are used. This
    /// opens the kernels.
    pub fn kernel_files(&self) -> impl Iterator<Item = (MachineId, &UsedFile)> {
        self.kernels.iter().flat_map(|(&machine, kernel)| {
            let files = kernel.address_space.files();
            files.iter().map(move |file| (machine, file))
        })
    }

    pub(crate) fn host(&self) -> &MachineState {
        &self.machines[&MachineId::Host]
    }

    /// The address at which a machine's user space ends.
    pub(crate) fn lowest_kernel_address(&self, machine: MachineId) -> u64 {
        let kernel = self.kernels.get(&machine);
        kernel.map_or(UPPER_HALF, |kernel| kernel.lowest_address)
    }

    pub(crate) fn open_kernels(&self) -> &OpenKernels {
        self.open_kernels.get_or_init(|| {
            let open = OpenKernels::new(&self.kernels, self.binaries.len());
            if let Some(problem) = self.first_kernel_problem() {
                let text = format!("a kernel's file cannot be used: {problem}");
                self.notes.add(Topic::KernelImage, &text);
            }
            open
        })
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Session")
            .field("spaces", &self.space_count())
            .finish_non_exhaustive()
    }
}
