//! What the user adds to a recording.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use ptframe_perf_data::PerfData;

use crate::{MachineId, RawImage};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where binaries are looked for. The recording supplies `kernel_release` when it is not set.
    pub finder: ptframe_images::Options,
    pub vmlinux: Option<PathBuf>,
    pub kallsyms: Option<PathBuf>,
    pub guest_vmlinux: Option<PathBuf>,
    pub guest_kallsyms: Option<PathBuf>,
    /// A copy of a guest's `/proc/modules`.
    pub guest_modules: Option<PathBuf>,
    /// A folder that holds each guest's root, named by the pid of the process that runs the guest.
    pub guest_mount: Option<PathBuf>,
    /// Guests run code that is mapped at the same address in the process that runs them, as KVM's self-tests do.
    pub guest_code: bool,
    pub guest_data: Option<GuestData>,
    /// The Arm exception level of the host's kernel: 1 or 2.
    pub host_level: Option<u8>,
    /// Images on top of the host's mappings. Those for some CPUs, levels or security states only serve code of which
    /// the recording says nothing: a hypervisor, firmware or the secure world.
    pub images: Vec<RawImage>,
    /// The files of each machine's kernel, as an archive lists them. The options above replace them.
    pub kernels: BTreeMap<MachineId, KernelFiles>,
}

#[derive(Clone, Debug, Default)]
pub struct KernelFiles {
    pub vmlinux: Option<PathBuf>,
    /// A `kcore` beside it is used too.
    pub kallsyms: Option<PathBuf>,
    pub modules: Option<PathBuf>,
}

impl Options {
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
    pub data: Arc<PerfData>,
    /// The host's process that runs the guest. By default, the one whose threads QEMU has named `CPU N/KVM`.
    pub pid: Option<i32>,
    /// The guest's TSC is the host's times `tsc_scale`, plus this, modulo 2^64.
    pub tsc_offset: u64,
    pub tsc_scale: f64,
}

impl GuestData {
    /// For a guest whose TSC equals the host's.
    pub fn new(data: Arc<PerfData>) -> Self {
        Self {
            data,
            pid: None,
            tsc_offset: 0,
            tsc_scale: 1.0,
        }
    }
}
