//! What the user adds to a recording.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use ptframe_perf_data::PerfData;

use crate::ids::MachineId;
use crate::raw_image::RawImage;

/// The files and settings that the user adds to a recording.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where binaries are looked for. The recording supplies `kernel_release` when it is not set.
    pub finder: ptframe_images::Options,
    /// The ELF file of the host's kernel.
    pub vmlinux: Option<PathBuf>,
    /// Whether a recording's own kcore gives the code even if a vmlinux is named.
    pub prefers_kcore: bool,
    /// A copy of the host's `/proc/kallsyms`.
    pub kallsyms: Option<PathBuf>,
    /// The ELF file of a guest's kernel.
    pub guest_vmlinux: Option<PathBuf>,
    /// A copy of a guest's `/proc/kallsyms`.
    pub guest_kallsyms: Option<PathBuf>,
    /// A copy of a guest's `/proc/modules`.
    pub guest_modules: Option<PathBuf>,
    /// A folder that holds each guest's root, named by the pid of the process that runs the guest.
    pub guest_mount: Option<PathBuf>,
    /// Whether a guest's code is mapped at the same address in the process that runs the guest, as
    /// in KVM's self-tests.
    pub guest_code: bool,
    /// Sideband that was recorded inside a guest.
    pub guest_data: Option<GuestData>,
    /// The Arm exception level of the host's kernel: 1 or 2.
    pub host_level: Option<u8>,
    /// Images on top of the host's mappings. An image that is only for some CPUs, levels or
    /// security states serves only code of which the recording says nothing: a hypervisor, firmware
    /// or the secure world.
    pub images: Vec<RawImage>,
    /// The files of each machine's kernel, as an archive lists them. The options above replace
    /// them.
    pub kernels: BTreeMap<MachineId, KernelFiles>,
}

/// The files of one kernel.
#[derive(Clone, Debug, Default)]
pub struct KernelFiles {
    /// The kernel's ELF file.
    pub vmlinux: Option<PathBuf>,
    /// A copy of `/proc/kallsyms`. A `kcore` beside it is used too.
    pub kallsyms: Option<PathBuf>,
    /// A copy of `/proc/modules`.
    pub modules: Option<PathBuf>,
}

impl Options {
    /// Whether any option is about a guest.
    pub fn mentions_guest(&self) -> bool {
        let paths = [
            &self.guest_vmlinux,
            &self.guest_kallsyms,
            &self.guest_modules,
            &self.guest_mount,
        ];
        paths.iter().any(|path| path.is_some())
            || self.guest_code
            || self.guest_data.is_some()
            || self.kernels.keys().any(|machine| machine.is_guest())
    }
}

/// A recording of sideband that was made inside a guest while the host traced it.
#[derive(Clone, Debug)]
pub struct GuestData {
    /// The recording.
    pub data: Arc<PerfData>,
    /// The host's process that runs the guest. By default, it is the one whose threads QEMU has
    /// named `CPU N/KVM`.
    pub pid: Option<i32>,
    /// The guest's TSC is the host's times `tsc_scale`, plus this, modulo 2^64.
    pub tsc_offset: u64,
    /// The rate of the guest's TSC, as a multiple of the host's.
    pub tsc_scale: f64,
    /// Whether the offset is unknown. The guest then has the threads and maps of the end of its
    /// recording all along, and only the trace can say which thread runs.
    pub lacks_offset: bool,
}

impl GuestData {
    /// The recording of a guest whose TSC equals the host's.
    pub fn new(data: Arc<PerfData>) -> Self {
        Self {
            data,
            pid: None,
            tsc_offset: 0,
            tsc_scale: 1.0,
            lacks_offset: false,
        }
    }
}
