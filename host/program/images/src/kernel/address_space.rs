//! Joins the mappings of a kernel, its modules and its trampolines.

use std::sync::{Arc, OnceLock};

use super::linking::kernel_exports;
use super::map::{KernelMap, find_map, without_overlaps};
use super::modules;
use super::options::KernelOptions;
use super::search::{CodeSource, SearchResult, search};
use super::vmlinux::Vmlinux;
use crate::contents::Contents;
use crate::find::Finder;
use crate::image::Image;
use crate::missing::Missing;
use crate::used_file::UsedFile;

/// A kernel's address space. It opens its files on first use, and a module's file only when that
/// module is used.
pub struct Kernel {
    finder: Finder,
    options: KernelOptions,
    loaded: OnceLock<Loaded>,
}

/// What the first use of a [`Kernel`] finds out.
struct Loaded {
    maps: Vec<KernelMap>,
    problems: Vec<Missing>,
    files: Vec<UsedFile>,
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

    /// Why files that were named, or that came with the recording, could not be used.
    pub fn problems(&self) -> &[Missing] {
        &self.loaded().problems
    }

    /// vmlinux, kallsyms, kcore and the list of modules, as far as they are used. The files of
    /// modules are in the [`Image::files`] of their images.
    pub fn files(&self) -> &[UsedFile] {
        &self.loaded().files
    }

    fn loaded(&self) -> &Loaded {
        self.loaded.get_or_init(|| {
            let found = search(&self.finder, &self.options);
            let code = without_overlaps(self.code_maps(&found));
            let trampolines = self.trampoline_maps(&found, &code);
            Loaded {
                maps: without_overlaps(trampolines.into_iter().chain(code)),
                problems: found.problems,
                files: found.files,
            }
        })
    }

    /// The mappings of the kernel and its modules, in order of precedence.
    fn code_maps(&self, found: &SearchResult) -> Vec<KernelMap> {
        match &found.code {
            Ok(CodeSource::Kcore(kcore)) => kcore.maps(&self.finder, &self.options, &found.modules),
            Ok(CodeSource::Vmlinux(vmlinux)) => {
                let mut maps = vmlinux.maps(&self.finder, &self.options, found.kallsyms.as_ref());
                maps.extend(self.module_maps(found, Some(vmlinux)));
                maps
            }
            Err(missing) => {
                let mut maps = self.module_maps(found, None);
                maps.push(self.map_without_code(found, missing));
                maps
            }
        }
    }

    fn module_maps(&self, found: &SearchResult, vmlinux: Option<&Vmlinux>) -> Vec<KernelMap> {
        let exports = kernel_exports(vmlinux.cloned(), found.kallsyms.clone());
        modules::maps(
            &self.finder,
            &found.modules,
            found.kallsyms.as_ref(),
            &exports,
        )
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

    /// A mapping for each entry trampoline, which shows a part of `code` a second time.
    fn trampoline_maps(&self, found: &SearchResult, code: &[KernelMap]) -> Vec<KernelMap> {
        let mut trampolines = self.options.trampolines.clone();
        if trampolines.is_empty()
            && let Ok(CodeSource::Vmlinux(vmlinux)) = &found.code
        {
            trampolines = vmlinux.trampolines(self.options.cpus);
        }
        let mut maps = Vec::new();
        for trampoline in trampolines {
            if let Some(text) = find_map(code, trampoline.target) {
                maps.push(KernelMap {
                    start: trampoline.start,
                    end: trampoline.end,
                    offset: text.offset_of(trampoline.target),
                    image: text.image.clone(),
                });
            }
        }
        maps
    }
}
