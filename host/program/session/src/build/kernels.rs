//! Records about kernels: their images and modules, the code that they generate, and patches to their text.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use ptframe_images::{BuildId, Image, KernelOptions, Module, Trampoline};
use ptframe_perf_data::{BpfEvent, Ksymbol, Mmap, TextPoke};

use super::{Builder, Source, text};
use crate::binaries::BinaryKind;
use crate::kernels::Kernel;
use crate::machine::MachineId;
use crate::placement::UPPER_HALF;
use crate::spaces::{Content, Mapping};

const BPF_PROGRAM_LOADED: u16 = 1;
const OUT_OF_LINE_CODE: u16 = 2;

/// What a recording says about a kernel. The kernel announces no modules, so this holds for the whole recording.
#[derive(Default)]
pub(super) struct Description {
    /// The vmlinux that the recorder found, by which perf then calls the kernel.
    listed_path: Option<String>,
    build_id: Option<BuildId>,
    /// A symbol and the address that it had.
    reference: Option<(String, u64)>,
    extent: Option<Range<u64>>,
    modules: Vec<Module>,
    trampolines: Vec<Trampoline>,
    pub kcore_dir: Option<PathBuf>,
}

impl Description {
    /// The kernel is listed under its usual name, or under the path of the vmlinux that the recorder found.
    pub fn listed_build_id(&mut self, name: &str, id: BuildId) {
        let file = name.rsplit('/').next().unwrap_or(name);
        if reference_symbol(name).is_some() {
            self.build_id = Some(id);
        } else if self.build_id.is_none()
            && !name.starts_with('[')
            && !file.contains(".ko")
            && name.contains("vmlinu")
        {
            (self.listed_path, self.build_id) = (Some(name.into()), Some(id));
        }
    }

    /// A 32-bit kernel starts where its lowest part does. Modules lie below the kernel on Arm.
    fn lowest_address(&self) -> u64 {
        let Some(extent) = self
            .extent
            .as_ref()
            .filter(|extent| (1..1 << 32).contains(&extent.start))
        else {
            return UPPER_HALF;
        };
        self.modules
            .iter()
            .map(|module| module.start)
            .filter(|&start| start != 0)
            .fold(extent.start, u64::min)
    }
}

/// What follows the kernel's name in `[kernel.kallsyms]_text`. `None` for other names.
fn reference_symbol(name: &str) -> Option<&str> {
    let rest = name
        .strip_prefix("[kernel.kallsyms")
        .or_else(|| name.strip_prefix("[guest.kernel.kallsyms"))?;
    Some(rest.split_once(']').map_or("", |(_, symbol)| symbol))
}

impl Builder<'_> {
    pub(super) fn map_kernel(&mut self, machine: MachineId, mmap: &Mmap<'_>) {
        self.machine(machine);
        let listed = (machine, text(mmap.path));
        let build_id = mmap
            .build_id()
            .and_then(BuildId::new)
            .or_else(|| self.build_ids.get(&listed).copied());
        let (name, start, end) = (listed.1, mmap.addr, mmap.addr.saturating_add(mmap.len));
        let kernel = self.kernels.entry(machine).or_default();
        if let Some(symbol) = reference_symbol(&name) {
            // With kptr_restrict the recorder sees only zeros.
            kernel.reference =
                (mmap.pgoff != 0 && !symbol.is_empty()).then(|| (symbol.into(), mmap.pgoff));
            kernel.extent = Some(if end == 0 { 0..u64::MAX } else { start..end });
            kernel.build_id = build_id.or(kernel.build_id);
        } else if name.starts_with(['/', '[']) {
            kernel.modules.push(Module {
                path: name,
                start,
                end,
                build_id,
            });
        } else if name == "__entry_SYSCALL_64_trampoline" {
            kernel.trampolines.push(Trampoline {
                start,
                end,
                target: mmap.pgoff,
            });
        }
    }

    pub(super) fn kernel_symbol(&mut self, machine: MachineId, symbol: &Ksymbol<'_>) {
        let now = self.timeline.now();
        if symbol.unregisters() {
            let (machine, spaces) = self.machine(machine);
            return spaces.unmap_generated(&mut machine.kernel, now, symbol.addr);
        }
        let (name, size) = (text(symbol.name), u64::from(symbol.len));
        let image = self.binaries.add(
            machine,
            BinaryKind::KernelGenerated,
            Image::from_symbol(&name, size, &name),
        );
        let is_bpf_glue =
            name.starts_with("bpf_trampoline_") || name.starts_with("bpf_dispatcher_");
        self.binaries.get_mut(image).has_offsets = symbol.kind != OUT_OF_LINE_CODE && !is_bpf_glue;
        let mapping = Mapping {
            start: symbol.addr,
            end: symbol.addr.saturating_add(size),
            offset: 0,
            image,
        };
        let (machine, spaces) = self.machine(machine);
        spaces.map(&mut machine.kernel, now, mapping, Content::Generated);
    }

    /// The event follows the KSYMBOL records of the program's functions, and says whose code they are.
    pub(super) fn bpf_event(&mut self, source: &Source<'_>, machine: MachineId, event: &BpfEvent) {
        let functions = source
            .bpf_programs
            .get(&event.id)
            .filter(|_| event.kind == BPF_PROGRAM_LOADED);
        let kernel = *self.machine(machine).0.kernel.latest();
        for &(address, code) in functions.into_iter().flatten() {
            let Some(index) = self.spaces.find(self.spaces.get(kernel), address).1 else {
                continue;
            };
            let mapping = self.spaces.mappings[index as usize].0;
            let binary = self.binaries.get_mut(mapping.image);
            if mapping.start == address && binary.bytes().is_err() {
                binary.image =
                    Arc::new(Image::from_code(binary.name(), code.into(), binary.name()));
                binary.has_offsets = false;
            }
        }
    }

    pub(super) fn text_poke(&mut self, machine: MachineId, poke: &TextPoke<'_>) {
        let now = self.timeline.now();
        let (machine, spaces) = self.machine(machine);
        spaces.patch(&mut machine.kernel, now, poke.addr, poke.old, poke.new);
    }

    /// Joins what the recording says about each kernel with the files that the user has named.
    pub(super) fn describe_kernels(&mut self) -> BTreeMap<MachineId, Kernel> {
        let mounted = self
            .options
            .guest_mount
            .iter()
            .flat_map(std::fs::read_dir)
            .flatten()
            .flatten();
        let pids: BTreeSet<i32> = mounted
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect();
        for pid in pids {
            self.machine(MachineId::Guest(pid));
        }
        for machine in self.options.kernels.keys().copied().collect::<Vec<_>>() {
            self.machine(machine);
        }
        let machines: Vec<_> = self.machines.keys().copied().collect();
        machines
            .into_iter()
            .filter_map(|machine| Some((machine, self.describe_kernel(machine)?)))
            .collect()
    }

    /// `None` if nothing speaks of the kernel.
    fn describe_kernel(&mut self, machine: MachineId) -> Option<Kernel> {
        let options = self.options;
        let has_mounted_proc = self
            .guest_root(machine)
            .is_some_and(|root| root.join("proc/kallsyms").exists());
        let described = self.kernels.remove(&machine);
        let has_kcore = described
            .as_ref()
            .is_some_and(|kernel| kernel.kcore_dir.is_some());
        let (vmlinux, kallsyms, module_list) = match machine {
            MachineId::Host => (options.vmlinux.clone(), options.kallsyms.clone(), None),
            // The options name the files of guests that bring none of their own.
            MachineId::Guest(1..) if has_kcore || has_mounted_proc => (None, None, None),
            _ => (
                options.guest_vmlinux.clone(),
                options.guest_kallsyms.clone(),
                options.guest_modules.clone(),
            ),
        };
        let (vmlinux, kallsyms, module_list) = match options.kernels.get(&machine).cloned() {
            Some(listed) if vmlinux.is_none() && kallsyms.is_none() && !has_mounted_proc => (
                listed.vmlinux,
                listed.kallsyms,
                module_list.or(listed.modules),
            ),
            _ => (vmlinux, kallsyms, module_list),
        };
        let has_files = vmlinux.is_some() || kallsyms.is_some() || has_mounted_proc;
        let kernel = described.or_else(|| has_files.then(Description::default))?;
        let lowest_address = kernel.lowest_address();
        let Description {
            listed_path,
            build_id,
            reference,
            extent,
            modules,
            trampolines,
            kcore_dir,
        } = kernel;
        let name = listed_path.unwrap_or_else(|| match machine {
            MachineId::Host => "[kernel.kallsyms]".into(),
            MachineId::DEFAULT_GUEST => "[guest.kernel.kallsyms]".into(),
            MachineId::Guest(pid) => format!("[guest.kernel.kallsyms.{pid}]"),
        });
        let files = self.finder_for(machine).kernel(KernelOptions {
            name,
            guest: machine.is_guest(),
            build_id,
            reference,
            extent,
            modules,
            trampolines,
            vmlinux,
            kallsyms,
            module_list,
            kcore_dir,
            cpus: self.cpu_counts.get(&machine).copied().unwrap_or(0),
        });
        Some(Kernel {
            files,
            lowest_address,
        })
    }
}
