//! What the caller knows of a kernel.

use std::ops::Range;
use std::path::PathBuf;

use crate::build_id::BuildId;

/// What a recording says about a kernel, and which files the user names for it.
#[derive(Clone, Debug, Default)]
pub struct KernelOptions {
    /// What perf calls the kernel: `[kernel.kallsyms]`, `[guest.kernel.kallsyms]`, or the path in
    /// the recording's build ids.
    pub name: String,
    /// Whether it is a guest's kernel, for which this machine's own never stands in.
    pub guest: bool,
    /// The build id of the traced kernel.
    pub build_id: Option<BuildId>,
    /// A symbol (`_text`) and its address in the traced boot, from which the shift of KASLR
    /// follows.
    pub reference: Option<(String, u64)>,
    /// The addresses of the kernel's own mapping.
    pub extent: Option<Range<u64>>,
    /// The modules that the recording maps.
    pub modules: Vec<Module>,
    /// The entry trampolines that the recording maps.
    pub trampolines: Vec<Trampoline>,
    /// The number of CPUs, to place the entry trampolines if the recording has none.
    pub cpus: u32,
    /// The kernel's ELF file.
    pub vmlinux: Option<PathBuf>,
    /// A copy of `/proc/kallsyms`. If the file is called `kallsyms`, a `kcore` beside it is used
    /// too.
    pub kallsyms: Option<PathBuf>,
    /// A copy of `/proc/modules`, for the modules that the recording does not map.
    pub module_list: Option<PathBuf>,
    /// A folder with `kcore`, `kallsyms` and `modules`. It is used unless `vmlinux` is given, or a
    /// `kallsyms` that adds no module to the recording's.
    pub kcore_dir: Option<PathBuf>,
    /// Whether `kcore_dir` gives the code even if `vmlinux` is given.
    pub prefers_kcore: bool,
}

/// A loaded kernel module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// The path `/lib/modules/…/ext4.ko.xz`, or `[ext4]` if the recorder did not find the file.
    pub path: String,
    /// The address at which the module's code starts. That is not always its `.text`.
    pub start: u64,
    /// The address after the module's last byte.
    pub end: u64,
    /// The build id of the module's file.
    pub build_id: Option<BuildId>,
}

/// A second mapping of the kernel's entry code. See [`ptframe_isa::EntryTrampolines`] and
/// [`ptframe_isa::EntryAlias`].
#[derive(Clone, Debug)]
pub struct Trampoline {
    /// The address of the first byte.
    pub start: u64,
    /// The address after the last byte.
    pub end: u64,
    /// The address of the same code in the kernel's text.
    pub target: u64,
}
