//! Joins what the recording says about each kernel with the files that the user has named.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use ptframe_images::KernelOptions;

use super::builder::Builder;
use super::kernel_description::KernelDescription;
use crate::ids::MachineId;
use crate::kernels::Kernel;
use crate::options::{KernelFiles, Options};

impl Builder<'_> {
    /// The kernel of each machine, if the recording or the options mention it.
    pub(super) fn kernels_with_files(&mut self) -> BTreeMap<MachineId, Kernel> {
        let options = self.options;
        if let Some(mount) = &options.guest_mount {
            for pid in mounted_guests(mount) {
                self.ensure_machine(MachineId::Guest(pid));
            }
        }
        for &machine in options.kernels.keys() {
            self.ensure_machine(machine);
        }
        let machines: Vec<_> = self.machines.keys().copied().collect();
        let mut kernels = BTreeMap::new();
        for machine in machines {
            if let Some(kernel) = self.kernel_with_files(machine) {
                kernels.insert(machine, kernel);
            }
        }
        kernels
    }

    fn kernel_with_files(&mut self, machine: MachineId) -> Option<Kernel> {
        let recorded = self.kernels.remove(&machine);
        let has_kcore = recorded
            .as_ref()
            .is_some_and(|kernel| kernel.kcore_dir.is_some());
        let has_mounted_proc = self
            .guest_root(machine)
            .is_some_and(|root| root.join("proc/kallsyms").exists());

        let mut files = named_files(self.options, machine, has_kcore || has_mounted_proc);
        let has_files = |files: &KernelFiles| {
            files.vmlinux.is_some() || files.kallsyms.is_some() || has_mounted_proc
        };
        if !has_files(&files)
            && let Some(archived) = self.options.kernels.get(&machine).cloned()
        {
            files.vmlinux = archived.vmlinux;
            files.kallsyms = archived.kallsyms;
            files.modules = files.modules.or(archived.modules);
        }
        let kernel = match recorded {
            Some(kernel) => kernel,
            None if has_files(&files) => KernelDescription::default(),
            None => return None,
        };

        let lowest_address = kernel.lowest_address();
        let address_space = self.finder_for(machine).kernel(KernelOptions {
            name: kernel.listed_path.unwrap_or_else(|| usual_name(machine)),
            guest: machine.is_guest(),
            build_id: kernel.build_id,
            reference: kernel.reference,
            extent: kernel.extent,
            modules: kernel.modules,
            trampolines: kernel.trampolines,
            cpus: self.cpu_counts.get(&machine).copied().unwrap_or(0),
            vmlinux: files.vmlinux,
            kallsyms: files.kallsyms,
            module_list: files.modules,
            kcore_dir: kernel.kcore_dir,
            prefers_kcore: self.options.prefers_kcore,
        });
        Some(Kernel {
            address_space,
            lowest_address,
        })
    }
}

/// The pids that the folders in `--guestmount` are named after.
fn mounted_guests(mount: &Path) -> BTreeSet<i32> {
    let Ok(entries) = fs::read_dir(mount) else {
        return BTreeSet::new();
    };
    entries
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// The files that the options name for a machine's kernel. Those for guests do not apply to a guest
/// that is known by its pid and brings files of its own.
fn named_files(options: &Options, machine: MachineId, brings_files: bool) -> KernelFiles {
    match machine {
        MachineId::Host => KernelFiles {
            vmlinux: options.vmlinux.clone(),
            kallsyms: options.kallsyms.clone(),
            modules: None,
        },
        MachineId::Guest(1..) if brings_files => KernelFiles::default(),
        MachineId::Guest(_) => KernelFiles {
            vmlinux: options.guest_vmlinux.clone(),
            kallsyms: options.guest_kallsyms.clone(),
            modules: options.guest_modules.clone(),
        },
    }
}

/// What perf calls a machine's kernel, unless the recorder found its vmlinux.
fn usual_name(machine: MachineId) -> String {
    match machine {
        MachineId::Host => "[kernel.kallsyms]".into(),
        MachineId::DEFAULT_GUEST => "[guest.kernel.kallsyms]".into(),
        MachineId::Guest(pid) => format!("[guest.kernel.kallsyms.{pid}]"),
    }
}
