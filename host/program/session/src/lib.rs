//! The machines, threads and address spaces of a recording, over time.
//!
//! A [`Session`] reads all sideband before any trace is decoded, and never changes afterwards, so any number of
//! threads can ask it about any point of the recording:
//!
//! 1. [`Session::position_at`] turns a time into a [`SidebandPosition`].
//! 2. [`Session::resolve`] says which thread runs then, in which address spaces, and until when.
//! 3. [`Session::code`], [`Session::locate`] and [`Session::symbol`] say what is at an address of such a space. Their
//!    answers never change, so they can be cached by [`SpaceId`] and address.

mod binaries;
mod build;
mod code;
mod error;
mod history;
mod kernels;
mod location;
mod machine;
mod notes;
mod options;
mod placement;
mod ranges;
mod raw_image;
mod spaces;
mod timeline;
mod vdso_probes;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

pub use binaries::{Binary, BinaryKind, ImageId};
pub use code::{Code, MissingCode};
pub use error::{Error, Result};
pub use history::SidebandPosition;
pub use location::{Location, Symbol};
pub use machine::{MachineId, Thread};
pub use options::{GuestData, KernelFiles, Options};
pub use placement::{Placement, Query};
pub use raw_image::RawImage;
pub use spaces::{Mapping, SpaceId, SpaceInfo};

pub struct Session {
    /// False for raw traces and snapshots, whose code is only what `raw` holds.
    has_recording: bool,
    timeline: timeline::Timeline,
    /// Always holds the host and the default guest.
    machines: BTreeMap<MachineId, machine::Machine>,
    kernels: BTreeMap<MachineId, kernels::Kernel>,
    open_kernels: OnceLock<kernels::OpenKernels>,
    switch_address: OnceLock<Option<u64>>,
    spaces: spaces::Spaces,
    binaries: binaries::Binaries,
    raw: raw_image::RawSpaces,
    /// The guest and the virtual CPU that each of the host's vCPU threads runs, by tid.
    vcpus: FxHashMap<i32, (i32, u32)>,
    unknown_guest_process: SpaceId,
    guest_code: bool,
    /// With `guest_code`, each user space of the host as a guest sees it.
    guest_code_spaces: FxHashMap<SpaceId, SpaceId>,
    /// Whether the recording or the options speak of a guest.
    expects_guest: bool,
    host_level: Option<u8>,
    probes: vdso_probes::VdsoProbes,
    seams: code::Seams,
    notes: notes::Notes,
}

impl Session {
    /// Every binary of the recording, in the order of their ids. The kernels' come last, and listing those opens them.
    pub fn images(&self) -> impl Iterator<Item = &Binary> {
        (0..).map_while(|id| self.image(ImageId(id)))
    }

    pub fn image(&self, id: ImageId) -> Option<&Binary> {
        let (index, others) = (id.0 as usize, &self.binaries.0);
        others
            .get(index)
            .or_else(|| self.open_kernels().binaries.get(index - others.len()))
    }

    /// Every thread under its last name, the host's first, and then by pid and tid.
    pub fn threads(&self) -> Vec<(MachineId, Thread)> {
        let machines = self.machines.values();
        machines
            .flat_map(|machine| {
                machine
                    .threads()
                    .into_iter()
                    .map(|thread| (machine.id, thread))
            })
            .collect()
    }

    pub fn space(&self, space: SpaceId) -> SpaceInfo {
        self.spaces.get(space).info
    }

    /// One more than the highest [`SpaceId`].
    pub fn space_count(&self) -> usize {
        self.spaces.versions.len()
    }

    /// One-line messages for the user, from building the session and from the questions answered so far.
    pub fn notes(&self) -> Vec<String> {
        self.notes.all()
    }

    fn host(&self) -> &machine::Machine {
        &self.machines[&MachineId::Host]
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
