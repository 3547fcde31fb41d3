//! The address space of a host's or a guest's kernel, as ordinary mappings of images.
//!
//! Code comes from a copy of kcore if there is one, because only that has the kernel's own patches; otherwise from
//! vmlinux and the modules' files. kallsyms supplies the names that those lack.

mod kallsyms;
mod kcore;
mod linking;
mod modules;
mod search;
mod vmlinux;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub use modules::Module;
pub(crate) use modules::short_name;
use search::{Code, Found};

use crate::image::Contents;
use crate::{BuildId, Finder, Image, Missing, UsedFile};

/// What a recording says about a kernel, and which files the user names for it.
#[derive(Clone, Debug, Default)]
pub struct KernelOptions {
    /// What perf calls it: `[kernel.kallsyms]`, `[guest.kernel.kallsyms]`, or the path in the recording's build ids.
    pub name: String,
    /// This machine's own kernel never stands in for a guest's.
    pub guest: bool,
    pub build_id: Option<BuildId>,
    /// A symbol (`_text`) and its address in the traced boot, from which the shift of KASLR follows.
    pub reference: Option<(String, u64)>,
    /// The addresses of the kernel's own mapping.
    pub extent: Option<Range<u64>>,
    pub modules: Vec<Module>,
    pub trampolines: Vec<Trampoline>,
    /// The number of CPUs, to place the entry trampolines if the recording has none.
    pub cpus: u32,
    pub vmlinux: Option<PathBuf>,
    /// If the file is called `kallsyms`, a `kcore` beside it is used too.
    pub kallsyms: Option<PathBuf>,
    /// A copy of `/proc/modules`, for the modules that the recording does not map.
    pub module_list: Option<PathBuf>,
    /// A folder with `kcore`, `kallsyms` and `modules`. Used unless `vmlinux` or `kallsyms` is given.
    pub kcore_dir: Option<PathBuf>,
}

/// A second mapping of the system call entry, which x86 kernels 4.14 to 4.19 have for each CPU.
#[derive(Clone, Debug)]
pub struct Trampoline {
    pub start: u64,
    pub end: u64,
    /// The address of the same code in the kernel's text.
    pub target: u64,
}

/// The byte at `address` is at `address - start + offset` in the image.
#[derive(Clone, Debug)]
pub struct KernelMap {
    pub start: u64,
    pub end: u64,
    pub offset: u64,
    pub image: Arc<Image>,
}

impl KernelMap {
    pub fn offset_of(&self, address: u64) -> u64 {
        address.wrapping_sub(self.start).wrapping_add(self.offset)
    }
}

/// Opens its files on first use; a module's file only when the module is used.
pub struct Kernel {
    finder: Finder,
    options: KernelOptions,
    loaded: OnceLock<Loaded>,
}

struct Loaded {
    maps: Vec<KernelMap>,
    problems: Vec<Missing>,
    files: Vec<UsedFile>,
}

impl Finder {
    pub fn kernel(&self, mut options: KernelOptions) -> Kernel {
        // A recorder that may not see kernel addresses writes zeros.
        options.reference = options
            .reference
            .filter(|(name, address)| *address != 0 && !name.is_empty());
        options.extent = options.extent.filter(|extent| !extent.is_empty());
        if options.name.is_empty() {
            options.name = if options.guest {
                "[guest.kernel.kallsyms]"
            } else {
                "[kernel.kallsyms]"
            }
            .into();
        }
        Kernel {
            finder: self.clone(),
            options,
            loaded: OnceLock::new(),
        }
    }
}

impl Kernel {
    /// Sorted, and without overlaps.
    pub fn maps(&self) -> &[KernelMap] {
        &self.loaded().maps
    }

    pub fn find(&self, address: u64) -> Option<&KernelMap> {
        find(self.maps(), address)
    }

    /// Why files that were named, or that came with the recording, could not be used.
    pub fn problems(&self) -> &[Missing] {
        &self.loaded().problems
    }

    /// vmlinux, kallsyms, kcore and the list of modules, as far as they are used. Modules are in their images' `files`.
    pub fn files(&self) -> &[UsedFile] {
        &self.loaded().files
    }

    fn loaded(&self) -> &Loaded {
        self.loaded.get_or_init(|| {
            let (finder, options) = (&self.finder, &self.options);
            let found = search::search(finder, options);
            let modules = |vmlinux| {
                let exports = linking::exports(vmlinux, found.kallsyms.clone());
                modules::maps(finder, &found.modules, found.kallsyms.as_ref(), &exports)
            };
            let maps = match &found.code {
                Ok(Code::Kcore(kcore)) => kcore.maps(finder, options, &found.modules),
                Ok(Code::Vmlinux(vmlinux)) => [
                    vmlinux.maps(finder, options, found.kallsyms.as_ref()),
                    modules(Some(vmlinux.clone())),
                ]
                .concat(),
                Err(missing) => [
                    modules(None),
                    vec![without_code(finder, options, &found, missing)],
                ]
                .concat(),
            };
            let maps = disjoint(maps);
            let trampolines = match &found.code {
                Ok(Code::Vmlinux(vmlinux)) if options.trampolines.is_empty() => {
                    vmlinux.trampolines(options.cpus)
                }
                _ => options.trampolines.clone(),
            };
            let aliases = trampolines
                .iter()
                .filter_map(|Trampoline { start, end, target }| {
                    let text = find(&maps, *target)?;
                    Some(KernelMap {
                        start: *start,
                        end: *end,
                        offset: text.offset_of(*target),
                        image: text.image.clone(),
                    })
                });
            let maps = disjoint(aliases.chain(maps.iter().cloned()));
            Loaded {
                maps,
                problems: found.problems,
                files: found.files,
            }
        })
    }
}

fn find(maps: &[KernelMap], address: u64) -> Option<&KernelMap> {
    maps[..maps.partition_point(|map| map.start <= address)]
        .last()
        .filter(|map| address < map.end)
}

/// One mapping whose offsets are addresses, with the names of kallsyms if there are any.
fn without_code(
    finder: &Finder,
    options: &KernelOptions,
    found: &Found,
    missing: &Missing,
) -> KernelMap {
    let mut contents = Contents::of(Err(missing.clone()));
    let mut extent = options.extent.clone().unwrap_or(0..u64::MAX);
    if let Some(kallsyms) = found.kallsyms.clone() {
        extent = kallsyms.extent().unwrap_or(extent);
        contents = contents.with_symbols(move || {
            kallsyms.table(|module, address| module.is_empty().then_some(address))
        });
    }
    let image = Arc::new(Image::lazy(finder, &options.name, options.build_id, || {
        contents
    }));
    KernelMap {
        start: extent.start,
        end: extent.end,
        offset: extent.start,
        image,
    }
}

/// Where mappings overlap, the earlier one stays.
fn disjoint(maps: impl IntoIterator<Item = KernelMap>) -> Vec<KernelMap> {
    let mut placed: BTreeMap<u64, KernelMap> = BTreeMap::new();
    for map in maps.into_iter().filter(|map| map.start < map.end) {
        let before = placed.range(..map.start).next_back();
        let mut free = before.map_or(0, |(_, other)| other.end).max(map.start);
        let mut gaps = Vec::new();
        for (_, other) in placed.range(map.start..map.end) {
            gaps.push(free..other.start);
            free = other.end;
        }
        gaps.push(free..map.end);
        for Range { start, end } in gaps.into_iter().filter(|gap| !gap.is_empty()) {
            placed.insert(
                start,
                KernelMap {
                    start,
                    end,
                    offset: map.offset_of(start),
                    image: map.image.clone(),
                },
            );
        }
    }
    placed.into_values().collect()
}
