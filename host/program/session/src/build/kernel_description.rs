//! What a recording says about a kernel.

use std::ops::Range;
use std::path::PathBuf;

use ptframe_images::{BuildId, Module, Trampoline};
use ptframe_perf_data::Mmap;

use crate::kernels::UPPER_HALF;

/// simpleperf maps this over all addresses, to name whatever is in no other mapping.
const SIMPLEPERF_BPF_MAPPING: &str = "[bpf]";

/// What a recording says about a kernel. The kernel announces no modules, so this holds for the
/// whole recording.
#[derive(Default)]
pub(super) struct KernelDescription {
    /// The vmlinux that the recorder found, by which perf then calls the kernel.
    pub listed_path: Option<String>,
    pub build_id: Option<BuildId>,
    /// A symbol and the address that it had.
    pub reference: Option<(String, u64)>,
    /// The addresses of the kernel's own mapping.
    pub extent: Option<Range<u64>>,
    pub modules: Vec<Module>,
    pub trampolines: Vec<Trampoline>,
    /// The folder with the copy of kcore that came with the recording.
    pub kcore_dir: Option<PathBuf>,
}

impl KernelDescription {
    /// Takes an entry of the recording's build ids, if it is the kernel's own. The kernel is listed
    /// under its usual name, or under the path of the vmlinux that the recorder found.
    pub fn add_listed_build_id(&mut self, name: &str, id: BuildId) {
        if reference_symbol(name).is_some() {
            self.build_id = Some(id);
            return;
        }
        let file = name.rsplit('/').next().unwrap_or(name);
        let is_vmlinux = !name.starts_with('[') && !file.contains(".ko") && name.contains("vmlinu");
        if is_vmlinux && self.build_id.is_none() {
            self.listed_path = Some(name.into());
            self.build_id = Some(id);
        }
    }

    /// Takes the mapping of the kernel itself, of a module, or of an entry trampoline.
    pub fn add_mapping(&mut self, name: String, mmap: &Mmap<'_>, build_id: Option<BuildId>) {
        let start = mmap.addr;
        let end = mmap.addr.saturating_add(mmap.len);
        if let Some(symbol) = reference_symbol(&name) {
            // perf gives the symbol's address as the offset. simpleperf starts the mapping there.
            let address = if mmap.pgoff == 0 { start } else { mmap.pgoff };
            // With kptr_restrict the recorder sees only zeros.
            let has_reference = address != 0 && !symbol.is_empty();
            self.reference = has_reference.then(|| (symbol.into(), address));
            self.extent = Some(if end == 0 { 0..u64::MAX } else { start..end });
            self.build_id = build_id.or(self.build_id);
        } else if name.starts_with(['/', '[']) && name != SIMPLEPERF_BPF_MAPPING {
            self.modules.push(Module {
                path: name,
                start,
                end,
                build_id,
            });
        } else if ptframe_isa::is_entry_trampoline(name.as_bytes()) {
            let target = mmap.pgoff;
            self.trampolines.push(Trampoline { start, end, target });
        }
    }

    /// Where user space ends. A 32-bit kernel starts where its lowest part does, and that may be a
    /// module: on Arm they lie below the kernel.
    pub fn lowest_address(&self) -> u64 {
        let start = self.extent.as_ref().map_or(0, |extent| extent.start);
        let is_32_bit = start != 0 && start <= u64::from(u32::MAX);
        if !is_32_bit {
            return UPPER_HALF;
        }
        self.modules
            .iter()
            .map(|module| module.start)
            .filter(|&start| start != 0)
            .fold(start, u64::min)
    }
}

/// What follows the kernel's name in `[kernel.kallsyms]_text`. It is `None` for other names.
fn reference_symbol(name: &str) -> Option<&str> {
    let rest = name
        .strip_prefix("[kernel.kallsyms")
        .or_else(|| name.strip_prefix("[guest.kernel.kallsyms"))?;
    Some(rest.split_once(']').map_or("", |(_, symbol)| symbol))
}
