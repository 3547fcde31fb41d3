//! The two ways to make a session.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use ptframe_isa::Machine;
use ptframe_perf_data::{PerfData, attr_flag};
use rustc_hash::FxHashMap;

use super::builder::Builder;
use crate::error::{Error, MAX_RECORDS, Result};
use crate::ids::{MachineId, SpaceId, UNKNOWN_ID};
use crate::options::Options;
use crate::raw_image::RawImage;
use crate::raw_spaces::RawSpaces;
use crate::session::Session;
use crate::sharing::Sharing;
use crate::spaces::{SpaceInfo, SpaceKind};

impl Session {
    /// Reads all sideband of a recording. Of other files it reads only jitdump files and
    /// `options.images`; the rest wait until they are needed.
    pub fn from_perf_data(data: &PerfData, mut options: Options) -> Result<Self> {
        if let Some(level) = options.host_level
            && !matches!(level, 1 | 2)
        {
            return Err(Error::HostLevel(level));
        }
        let guest_records = options
            .guest_data
            .as_ref()
            .map_or(0, |guest| guest.data.records().len());
        if data.records().len().max(guest_records) > MAX_RECORDS {
            return Err(Error::TooManyRecords);
        }
        if options.finder.kernel_release.is_none() {
            options.finder.kernel_release = data.features().os_release.clone();
        }
        options.finder.hostname = data.features().hostname.clone();
        options.finder.machine = traced_machine(data);
        options.finder.asked_for_build_ids = data
            .attrs()
            .iter()
            .any(|attr| attr.has_flag(attr_flag::BUILD_ID));
        let mut builder = Builder::new(&options);
        builder.replay(data)?;
        let session = builder.finish(&options.images, true);

        // Kernels are opened when an address leads there, which may be never. A copy of
        // `/proc/kallsyms` easily comes out empty, and the user should hear of that in any case.
        let mut kallsyms = options.kallsyms.iter().chain(&options.guest_kallsyms);
        if kallsyms.any(|path| session.finder.is_empty_file(path)) {
            session.open_kernels();
        }
        Ok(session)
    }

    /// A session without a recording, for raw traces and snapshots. `options.images` come after
    /// `images`. An image whose file is missing is no error: its code is missing.
    pub fn from_images(mut images: Vec<RawImage>, options: Options) -> Self {
        images.extend_from_slice(&options.images);
        Builder::new(&options).finish(&images, false)
    }
}

impl Builder<'_> {
    /// Adds what does not come from records: the kernels' files, raw images, and the spaces for
    /// guests without sideband.
    fn finish(mut self, images: &[RawImage], has_recording: bool) -> Session {
        let kernels = if has_recording {
            self.kernels_with_files()
        } else {
            BTreeMap::new()
        };
        let placed = self.place_raw_images(images);
        let raw_kind = if has_recording {
            SpaceKind::Foreign
        } else {
            SpaceKind::Raw
        };
        let raw_spaces = RawSpaces::new(&placed, raw_kind, &mut self.spaces);
        let guest_code_spaces = if self.options.guest_code {
            self.guest_code_spaces()
        } else {
            FxHashMap::default()
        };
        let unknown_guest_process = self.spaces.create_of_kind(
            SpaceKind::UnknownGuestProcess,
            SpaceInfo::without_process(MachineId::DEFAULT_GUEST),
        );
        let sharing = Sharing::new(&mut self.spaces, images.is_empty());
        Session {
            has_recording,
            finder: self.finder,
            timeline: self.timeline,
            machines: self.machines,
            kernels,
            open_kernels: OnceLock::new(),
            switch_address: OnceLock::new(),
            spaces: self.spaces,
            sharing,
            binaries: self.binaries,
            raw_spaces,
            vcpus: self.vcpus,
            unknown_guest_process,
            guest_code: self.options.guest_code,
            guest_code_spaces,
            expects_guest: self.expects_guest,
            host_level: self.options.host_level,
            guest_properties: OnceLock::new(),
            vdso_probes: self.vdso_probes,
            joined_code: Default::default(),
            notes: self.notes,
            unmapped_notes: Default::default(),
        }
    }

    /// Gives each of the host's user spaces a copy that belongs to the guest that the process runs.
    fn guest_code_spaces(&mut self) -> FxHashMap<SpaceId, SpaceId> {
        let mut copies = FxHashMap::default();
        for space in (0..self.spaces.versions.len() as u32).map(SpaceId) {
            let info = self.spaces.get(space).info;
            if info.machine != MachineId::Host || info.pid == UNKNOWN_ID {
                continue;
            }
            let mut machine = MachineId::Guest(info.pid);
            if !self.machines.contains_key(&machine) {
                machine = MachineId::DEFAULT_GUEST;
            }
            let copy = self.spaces.copy_apart(space, SpaceInfo { machine, ..info });
            copies.insert(space, copy);
        }
        copies
    }
}

/// The kind of CPU that ran the recorded code. The type of a trace tells it even if the file has
/// lost its header. Nothing is assumed of the traces of other plugins.
fn traced_machine(data: &PerfData) -> Option<Machine> {
    const INTEL_PT: u32 = 1;
    const INTEL_BTS: u32 = 2;
    const CS_ETM: u32 = 3;
    const ARM_SPE: u32 = 4;
    let named = data
        .features()
        .arch
        .as_deref()
        .and_then(Machine::from_uname);
    let of_trace = match data.auxtrace_info().map(|info| info.kind) {
        None => return named,
        Some(INTEL_PT | INTEL_BTS) => Machine::X86_64,
        Some(CS_ETM | ARM_SPE) => Machine::Arm64,
        Some(_) => return None,
    };
    Some(
        named
            .filter(|named| named.is_related_to(of_trace))
            .unwrap_or(of_trace),
    )
}
