//! Joins the mappings of a kernel, its modules and its trampolines.

use std::sync::{Arc, OnceLock};

use super::entry_alias;
use super::kcore::Kcore;
use super::linking::kernel_exports;
use super::map::{KernelMap, find_map, without_overlaps};
use super::modules;
use super::options::{KernelOptions, Module, Trampoline};
use super::search::{CodeSource, SearchResult, search, search_vmlinux};
use super::vmlinux::Vmlinux;
use crate::contents::Contents;
use crate::find::Finder;
use crate::image::Image;
use crate::missing::Missing;
use crate::used_file::UsedFile;

const NOT_IN_KCORE: &str = "the trace enters kernel code that kcore does not hold, such as a \
    module that was loaded after the copy was made, or a seccomp filter; for a module, load it \
    before recording, or pass --kallsyms with a copy of /proc/kallsyms that lists it";
const UNKNOWN_GUEST_SHIFT: &str = "the guest's kernel runs at other addresses than its vmlinux is \
    linked at; if KASLR has moved it, add --guestkallsyms with a copy of its /proc/kallsyms";

/// A kernel's address space. It opens its files on first use, and a module's file only when that
/// module is used.
pub struct Kernel {
    finder: Finder,
    options: KernelOptions,
    loaded: OnceLock<Loaded>,
    /// The mappings of vmlinux and the modules' files, wherever the code is read from.
    built_files: OnceLock<Vec<KernelMap>>,
}

/// What the first use of a [`Kernel`] finds out.
struct Loaded {
    maps: Vec<KernelMap>,
    found: SearchResult,
    trampolines: Vec<Trampoline>,
    why_unmapped: Option<&'static str>,
}

impl Finder {
    /// The kernel that `options` describe. This opens no file.
    pub fn kernel(&self, mut options: KernelOptions) -> Kernel {
        // A recorder that may not see kernel addresses writes zeros.
        options.reference = options
            .reference
            .filter(|(name, address)| *address != 0 && !name.is_empty());
        options.extent = options.extent.filter(|extent| !extent.is_empty());
        if options.name.is_empty() {
            options.name = if options.guest {
                "[guest.kernel.kallsyms]".into()
            } else {
                "[kernel.kallsyms]".into()
            };
        }
        Kernel {
            finder: self.clone(),
            options,
            loaded: OnceLock::new(),
            built_files: OnceLock::new(),
        }
    }
}

impl Kernel {
    /// All mappings, sorted and without overlaps.
    pub fn maps(&self) -> &[KernelMap] {
        &self.loaded().maps
    }

    /// The mapping that holds `address`.
    pub fn find(&self, address: u64) -> Option<&KernelMap> {
        find_map(self.maps(), address)
    }

    /// The mapping of the file that the code at `address` was built as: vmlinux, or a module's.
    /// Code that the kernel has made itself has none.
    ///
    /// If vmlinux is missing, its image has no bytes, and its offsets count from `_text`.
    pub fn find_built_file(&self, address: u64) -> Option<&KernelMap> {
        find_map(self.built_files.get_or_init(|| self.built_maps()), address)
    }

    /// Why files that were named, or that came with the recording, could not be used.
    pub fn problems(&self) -> &[Missing] {
        &self.loaded().found.problems
    }

    /// vmlinux, kallsyms, kcore and the list of modules, as far as they are used. The files of
    /// modules are in the [`Image::files`] of their images.
    pub fn files(&self) -> &[UsedFile] {
        &self.loaded().found.files
    }

    /// The likely reason, and the cure, if the trace enters an address that has no mapping.
    pub fn why_unmapped(&self) -> Option<&'static str> {
        self.loaded().why_unmapped
    }

    fn loaded(&self) -> &Loaded {
        self.loaded.get_or_init(|| {
            let found = search(&self.finder, &self.options);
            let code = without_overlaps(self.code_maps(&found));
            let trampolines = self.trampolines(&found, &code);
            Loaded {
                why_unmapped: self.likely_gap(&found),
                maps: with_trampolines(&trampolines, code),
                found,
                trampolines,
            }
        })
    }

    fn built_maps(&self) -> Vec<KernelMap> {
        let Loaded {
            found, trampolines, ..
        } = self.loaded();
        let vmlinux = match &found.code {
            Ok(CodeSource::Vmlinux(vmlinux)) => Ok(vmlinux.clone()),
            Ok(CodeSource::Kcore(kcore)) => {
                search_vmlinux(&self.finder, &self.options, &kcore.kallsyms)
            }
            Err(missing) => Err(missing.clone()),
        };
        let mut maps = self.module_maps(found, &self.all_modules(found), None);
        match vmlinux {
            Ok(vmlinux) => {
                // The size of a module may run into the kernel's text.
                let text = vmlinux.maps_of_one_image(&self.finder, &self.options.name);
                maps.splice(..0, text);
            }
            Err(missing) => maps.push(self.map_from_text_start(found, &missing)),
        }
        with_trampolines(trampolines, without_overlaps(maps))
    }

    /// Like [`Self::map_without_code`], but its offsets count from `_text`.
    fn map_from_text_start(&self, found: &SearchResult, missing: &Missing) -> KernelMap {
        let map = self.map_without_code(found, missing);
        let listed = found.kallsyms.as_ref().and_then(|it| it.reference());
        let start = match listed.or_else(|| self.options.reference.clone()) {
            Some((_, address)) => address,
            None => map.start,
        };
        KernelMap {
            start,
            offset: 0,
            ..map
        }
    }

    /// The result of [`Self::why_unmapped`].
    fn likely_gap(&self, found: &SearchResult) -> Option<&'static str> {
        // Both cures are to name a kallsyms.
        if self.options.kallsyms.is_some() {
            return None;
        }
        let is_guest = self.options.guest;
        match found.code.as_ref().ok()? {
            CodeSource::Kcore(kcore) if !is_guest && kcore.copy.is_some() => Some(NOT_IN_KCORE),
            CodeSource::Vmlinux(vmlinux) if is_guest && !vmlinux.shift_is_known => {
                Some(UNKNOWN_GUEST_SHIFT)
            }
            _ => None,
        }
    }

    /// The mappings of the kernel and its modules, in order of precedence.
    fn code_maps(&self, found: &SearchResult) -> Vec<KernelMap> {
        match &found.code {
            Ok(CodeSource::Kcore(kcore)) => self.kcore_maps(found, kcore),
            Ok(CodeSource::Vmlinux(vmlinux)) => {
                let mut maps = vmlinux.maps(&self.finder, &self.options, found.kallsyms.as_ref());
                maps.extend(self.module_maps(found, &self.all_modules(found), Some(vmlinux)));
                maps
            }
            Err(missing) => {
                let mut maps = self.module_maps(found, &found.modules, None);
                maps.push(self.map_without_code(found, missing));
                maps
            }
        }
    }

    /// kcore's mappings, and under them the files of the modules that it does not hold.
    fn kcore_maps(&self, found: &SearchResult, kcore: &Kcore) -> Vec<KernelMap> {
        let mut maps = without_overlaps(kcore.maps(&self.finder, &self.options, &found.modules));
        if kcore.copy.is_some() {
            let mut lacking = self.all_modules(found);
            lacking.retain(|module| find_map(&maps, module.start).is_none());
            maps.extend(self.module_maps(found, &lacking, None));
        }
        maps
    }

    /// The listed modules, and those that only kallsyms has because they were loaded later. That
    /// needs the recording's word on where the kernel was, to tell that it is of the same boot.
    fn all_modules(&self, found: &SearchResult) -> Vec<Module> {
        let mut modules = found.modules.clone();
        if self.options.reference.is_some()
            && let Some(kallsyms) = &found.kallsyms
        {
            modules.extend(kallsyms.other_modules(&found.modules));
        }
        modules
    }

    fn module_maps(
        &self,
        found: &SearchResult,
        modules: &[Module],
        vmlinux: Option<&Vmlinux>,
    ) -> Vec<KernelMap> {
        let exports = kernel_exports(vmlinux.cloned(), found.kallsyms.clone());
        modules::maps(&self.finder, modules, found.kallsyms.as_ref(), &exports)
    }

    /// One mapping whose offsets are addresses, with the names of kallsyms if there are any.
    fn map_without_code(&self, found: &SearchResult, missing: &Missing) -> KernelMap {
        let options = &self.options;
        let mut contents = Contents::new(Err(missing.clone()));
        let mut extent = options.extent.clone().unwrap_or(0..u64::MAX);
        if let Some(kallsyms) = found.kallsyms.clone() {
            extent = kallsyms.extent().unwrap_or(extent);
            contents = contents.with_symbols(move || {
                kallsyms.table(|module, address| module.is_empty().then_some(address))
            });
        }
        let image = Image::lazy(&self.finder, &options.name, options.build_id, || contents);
        KernelMap {
            start: extent.start,
            end: extent.end,
            offset: extent.start,
            image: Arc::new(image),
        }
    }

    /// The places at which a part of `code` is mapped a second time.
    fn trampolines(&self, found: &SearchResult, code: &[KernelMap]) -> Vec<Trampoline> {
        let mut trampolines = self.options.trampolines.clone();
        if trampolines.is_empty()
            && let Ok(CodeSource::Vmlinux(vmlinux)) = &found.code
        {
            trampolines = vmlinux.trampolines(self.options.cpus);
        }
        trampolines.extend(entry_alias(found, code));
        trampolines
    }
}

/// Adds a mapping for each trampoline to `code`, which is sorted and has no overlaps.
fn with_trampolines(trampolines: &[Trampoline], code: Vec<KernelMap>) -> Vec<KernelMap> {
    let mut maps = Vec::new();
    for trampoline in trampolines {
        if let Some(text) = find_map(&code, trampoline.target) {
            maps.push(KernelMap {
                start: trampoline.start,
                end: trampoline.end,
                offset: text.offset_of(trampoline.target),
                image: text.image.clone(),
            });
        }
    }
    without_overlaps(maps.into_iter().chain(code))
}

/// The one mapping of the entry code that all CPUs share, on the machines that have it.
fn entry_alias(found: &SearchResult, code: &[KernelMap]) -> Option<Trampoline> {
    let (machine, vmlinux) = match found.code.as_ref().ok()? {
        CodeSource::Kcore(kcore) => (kcore.machine, None),
        CodeSource::Vmlinux(vmlinux) => (vmlinux.machine(), Some(vmlinux)),
    };
    let address_of = |name: &str| match vmlinux {
        Some(vmlinux) if vmlinux.has_symbols() => vmlinux.address_of(name),
        _ => found.kallsyms.as_ref()?.address_of(name),
    };
    entry_alias::find(&machine.architecture().entry_alias()?, address_of, code)
}
