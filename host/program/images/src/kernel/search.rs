//! Chooses a kernel's files. Those that the user names are used alone: a guess never replaces them.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::kallsyms::Kallsyms;
use super::kcore::Kcore;
use super::module_list::ModuleList;
use super::options::{KernelOptions, Module};
use super::vmlinux::Vmlinux;
use crate::build_id::BuildId;
use crate::elf::build_id_in_native_notes;
use crate::file::open_first;
use crate::find::{Finder, file_in_cache_entry};
use crate::missing::{Attempt, Missing, Reason};
use crate::used_file::{Role, UsedFile};

/// The file that a kernel's code comes from.
pub(super) enum CodeSource {
    Kcore(Kcore),
    Vmlinux(Vmlinux),
}

/// All that was found of a kernel.
pub(super) struct SearchResult {
    pub code: Result<CodeSource, Missing>,
    pub kallsyms: Option<Arc<Kallsyms>>,
    /// The modules of the recording, and then the others of the list of modules.
    pub modules: Vec<Module>,
    /// Why files that were named could not be used.
    pub problems: Vec<Missing>,
    pub files: Vec<UsedFile>,
}

pub(super) fn search(finder: &Finder, options: &KernelOptions) -> SearchResult {
    let mut search = Search::new(finder, options);
    let chosen = search.choose_files();

    let mut files = Vec::new();
    let mut modules = options.modules.clone();
    if let Some(list) = search.module_list() {
        let recorded: HashSet<u64> = modules.iter().map(|module| module.start).collect();
        let listed = list.modules.into_iter();
        modules.extend(listed.filter(|module| !recorded.contains(&module.start)));
        files.push(UsedFile::new(Role::Modules, &list.file));
    }
    files.extend(chosen.used_files(options));

    let ChosenFiles { code, kallsyms } = chosen;
    SearchResult {
        code: code.ok_or_else(|| why_no_code(search.tried, kallsyms.as_deref())),
        kallsyms,
        modules,
        problems: search.problems,
        files,
    }
}

/// Finds the vmlinux of a kernel whose code is read from kcore.
pub(super) fn search_vmlinux(
    finder: &Finder,
    options: &KernelOptions,
    kallsyms: &Kallsyms,
) -> Result<Vmlinux, Missing> {
    let mut search = Search::new(finder, options);
    let found = match &options.vmlinux {
        Some(path) => search.open_named_vmlinux(path, Some(kallsyms)),
        None => search.guess_vmlinux(Some(kallsyms)),
    };
    let vmlinux = found.ok_or_else(|| Missing::after(search.tried))?;
    // Without a build id, only the size of the code tells another build.
    if let Some(linked) = vmlinux.address_of("_etext")
        && let Some(traced) = kallsyms.address_of("_etext")
        && let Some(path) = &vmlinux.file.path
        && linked != traced
    {
        let reason = Reason::unusable("is another build: its code has another size");
        return Err(Missing::at(path, reason));
    }
    Ok(vmlinux)
}

fn why_no_code(mut tried: Vec<Attempt>, kallsyms: Option<&Kallsyms>) -> Missing {
    let Some(path) = kallsyms.and_then(|kallsyms| kallsyms.file.path.clone()) else {
        return Missing::after(tried);
    };
    tried.push(Attempt {
        path,
        reason: Reason::KallsymsOnly,
    });
    Missing {
        reason: Reason::KallsymsOnly,
        tried,
    }
}

/// The files that give a kernel's code and its names.
struct ChosenFiles {
    code: Option<CodeSource>,
    kallsyms: Option<Arc<Kallsyms>>,
}

impl ChosenFiles {
    fn with_kcore(kcore: Kcore) -> Self {
        Self {
            kallsyms: Some(kcore.kallsyms.clone()),
            code: Some(CodeSource::Kcore(kcore)),
        }
    }

    fn without_kcore(vmlinux: Option<Vmlinux>, kallsyms: Option<Arc<Kallsyms>>) -> Self {
        Self {
            code: vmlinux.map(CodeSource::Vmlinux),
            kallsyms,
        }
    }

    fn used_files(&self, options: &KernelOptions) -> Vec<UsedFile> {
        let mut files = Vec::new();
        if let Some(kallsyms) = &self.kallsyms {
            files.push(UsedFile::new(Role::Kallsyms, &kallsyms.file));
        }
        match &self.code {
            Some(CodeSource::Vmlinux(vmlinux)) => {
                files.push(UsedFile::new(Role::Vmlinux, &vmlinux.file));
            }
            Some(CodeSource::Kcore(kcore)) => {
                if let Some(copy) = &kcore.copy {
                    files.push(UsedFile::new(Role::Kcore, copy));
                }
                if options.module_list.is_none()
                    && let Some(list) = &kcore.module_list
                {
                    files.push(UsedFile::new(Role::Modules, list));
                }
            }
            None => {}
        }
        files
    }
}

/// A search in progress.
struct Search<'a> {
    finder: &'a Finder,
    options: &'a KernelOptions,
    tried: Vec<Attempt>,
    problems: Vec<Missing>,
}

impl<'a> Search<'a> {
    fn new(finder: &'a Finder, options: &'a KernelOptions) -> Self {
        Search {
            finder,
            options,
            tried: Vec::new(),
            problems: Vec::new(),
        }
    }

    /// Uses the files that are named, or else guesses.
    fn choose_files(&mut self) -> ChosenFiles {
        let finder = self.finder;
        let options = self.options;
        let kallsyms_path = self.named_kallsyms();
        let mut kallsyms = None;
        if let Some(path) = &kallsyms_path {
            kallsyms = self.open_named(path, |path| read_kallsyms(finder, options, path));
            if let Some(kallsyms) = &kallsyms
                && let Some(kcore) = self.kcore_beside(path, kallsyms)
            {
                return ChosenFiles::with_kcore(kcore);
            }
        }
        if let Some(path) = &options.vmlinux {
            let vmlinux = self.open_named_vmlinux(path, kallsyms.as_deref());
            return ChosenFiles::without_kcore(vmlinux, kallsyms);
        }
        if let Some(kcore) = kallsyms
            .as_ref()
            .and_then(|later| self.recorded_kcore_for(later))
        {
            return ChosenFiles::with_kcore(kcore);
        }
        if kallsyms_path.is_none() {
            return self.guess_files();
        }
        // Only a build id makes it safe to add code that the user did not name.
        let vmlinux = if options.build_id.is_some() {
            self.guess_vmlinux(kallsyms.as_deref())
        } else {
            None
        };
        ChosenFiles::without_kcore(vmlinux, kallsyms)
    }

    /// The kallsyms that the user names. If the user names no file, it is the one that came with
    /// the recording, or else a mounted guest's.
    fn named_kallsyms(&self) -> Option<PathBuf> {
        let prefers_kcore = self.options.prefers_kcore && self.options.kcore_dir.is_some();
        let names_code = self.options.vmlinux.is_some() && !prefers_kcore;
        if self.options.kallsyms.is_some() || names_code {
            return self.options.kallsyms.clone();
        }
        if let Some(folder) = &self.options.kcore_dir {
            return Some(folder.join("kallsyms"));
        }
        Some(self.finder.guest_root.as_ref()?.join("proc/kallsyms"))
    }

    /// The kcore in the folder of a file that is called `kallsyms`.
    fn kcore_beside(&mut self, kallsyms_path: &Path, kallsyms: &Arc<Kallsyms>) -> Option<Kcore> {
        let folder = kallsyms_path.parent()?;
        let path = folder.join("kcore");
        if !kallsyms_path.ends_with("kallsyms") || !path.exists() {
            return None;
        }
        let opener = &self.finder.opener;
        let modules = &self.options.modules;
        let open = |_: &Path| Kcore::open(opener, folder, kallsyms.clone(), modules);
        // Only root may read the running kernel's, so a failure there is not worth reporting.
        if folder == Path::new("/proc") {
            open_first([path], &mut self.tried, open)
        } else {
            self.open_named(&path, open)
        }
    }

    /// The recording's own kcore, if the user's kallsyms adds modules to it that were loaded later.
    fn recorded_kcore_for(&mut self, kallsyms: &Arc<Kallsyms>) -> Option<Kcore> {
        let options = self.options;
        let folder = options.kcore_dir.as_ref()?;
        if options.kallsyms.is_none() || kallsyms.other_modules(&options.modules).is_empty() {
            return None;
        }
        let opener = &self.finder.opener;
        self.open_named(&folder.join("kcore"), |_| {
            Kcore::open(opener, folder, kallsyms.clone(), &options.modules)
        })
    }

    fn open_named_vmlinux(&mut self, path: &Path, kallsyms: Option<&Kallsyms>) -> Option<Vmlinux> {
        let finder = self.finder;
        let options = self.options;
        let open = |path: &Path| Vmlinux::open(finder, path, options, kallsyms);
        // perf takes a relative path to be under --symfs.
        if let Some(symfs) = &finder.options.symfs
            && symfs.join(path).exists()
        {
            return self.open_named(&symfs.join(path), open);
        }
        self.open_named(path, open)
    }

    /// The list of modules that the user names, or else a mounted guest's.
    fn module_list(&mut self) -> Option<ModuleList> {
        let finder = self.finder;
        let read = |path: &Path| ModuleList::read(&finder.opener, path);
        if let Some(path) = &self.options.module_list {
            return self.open_named(path, read);
        }
        let mounted = finder.guest_root.as_ref()?.join("proc/modules");
        if !mounted.exists() {
            return None;
        }
        self.open_named(&mounted, read)
    }

    /// Opens a file whose failure the user must hear of.
    fn open_named<T>(
        &mut self,
        path: &Path,
        open: impl Fn(&Path) -> Result<T, Reason>,
    ) -> Option<T> {
        let failure = match open(path) {
            Ok(opened) => return Some(opened),
            Err(reason) => Missing::at(path, reason),
        };
        self.tried.extend(failure.tried.clone());
        self.problems.push(failure);
        None
    }

    /// Looks in the usual places: for a kcore, then for a vmlinux, and for kallsyms if that has no
    /// names.
    fn guess_files(&mut self) -> ChosenFiles {
        let is_running = self.is_running();
        if let Some(kcore) = self.guess_kcore(is_running) {
            return ChosenFiles::with_kcore(kcore);
        }
        let vmlinux = self.guess_vmlinux(None);
        if vmlinux.as_ref().is_some_and(Vmlinux::has_symbols) {
            return ChosenFiles::without_kcore(vmlinux, None);
        }
        ChosenFiles::without_kcore(vmlinux, self.guess_kallsyms(is_running))
    }

    fn guess_kcore(&mut self, is_running: bool) -> Option<Kcore> {
        let finder = self.finder;
        let options = self.options;
        let mut folders = self.cached_kcore_folders();
        // Without a build id, the proof is the release and the address that KASLR chose.
        let can_tell_boot = options.reference.is_some() && finder.options.kernel_release.is_some();
        if is_running && (options.build_id.is_some() || can_tell_boot) {
            folders.push("/proc".into());
        }
        let paths = folders.iter().map(|folder| folder.join("kcore"));
        open_first(paths, &mut self.tried, |path| {
            // kallsyms is large, so it is read only if the kcore can be opened.
            finder.opener.open(path)?;
            let folder = path.parent().ok_or(Reason::NotFound)?;
            let kallsyms = read_kallsyms(finder, options, &folder.join("kallsyms"))?;
            Kcore::open(&finder.opener, folder, kallsyms, &options.modules)
        })
    }

    fn guess_vmlinux(&mut self, kallsyms: Option<&Kallsyms>) -> Option<Vmlinux> {
        let finder = self.finder;
        let options = self.options;
        let mut paths = finder.paths_in_caches(options.build_id, "elf");
        // Without a build id, the host's vmlinux would pass for a guest's.
        if !options.guest || options.build_id.is_some() {
            for name in self.usual_vmlinux_names() {
                paths.extend(finder.paths_by_name(&name));
            }
        }
        let open = |path: &Path| Vmlinux::open(finder, path, options, kallsyms);
        if let Some(vmlinux) = open_first(paths, &mut self.tried, open) {
            return Some(vmlinux);
        }
        // Distributions file the whole vmlinux, code and all, as debug information.
        let check = |path: &Path| open(path).map(|vmlinux| vmlinux.file);
        let file = finder.ask_debuginfod(options.build_id?, "debuginfo", &mut self.tried, check)?;
        open(&file.path?).ok()
    }

    fn usual_vmlinux_names(&self) -> Vec<String> {
        let mut names = vec!["vmlinux".to_owned(), "/boot/vmlinux".to_owned()];
        if self.options.name.starts_with('/') {
            names.push(self.options.name.clone());
        }
        if let Some(release) = &self.finder.options.kernel_release {
            names.extend([
                format!("/boot/vmlinux-{release}"),
                format!("/usr/lib/debug/boot/vmlinux-{release}"),
                format!("/lib/modules/{release}/build/vmlinux"),
                format!("/usr/lib/debug/lib/modules/{release}/vmlinux"),
                format!("/usr/lib/debug/boot/vmlinux-{release}.debug"),
            ]);
        }
        names
    }

    fn guess_kallsyms(&mut self, is_running: bool) -> Option<Arc<Kallsyms>> {
        let finder = self.finder;
        let options = self.options;
        let mut paths = Vec::new();
        if is_running {
            paths.push("/proc/kallsyms".into());
        }
        for entry in self.cache_entries("[kernel.kallsyms]") {
            paths.push(file_in_cache_entry(entry, "kallsyms"));
        }
        paths.extend(finder.paths_in_caches(options.build_id, "kallsyms"));
        open_first(paths, &mut self.tried, |path| {
            read_kallsyms(finder, options, path)
        })
    }

    /// Whether this machine runs the traced kernel, as far as the recording lets one tell.
    fn is_running(&self) -> bool {
        let finder = self.finder;
        if self.options.guest || !finder.is_local() {
            return false;
        }
        match self.options.build_id {
            Some(recorded) => running_build_id(finder) == Some(recorded),
            None => finder.options.kernel_release.is_none() || finder.runs_recorded_release(),
        }
    }

    /// The path `NAME/BUILD-ID` in each cache.
    fn cache_entries(&self, name: &str) -> Vec<PathBuf> {
        let Some(build_id) = self.options.build_id else {
            return Vec::new();
        };
        let mut entries = Vec::new();
        for cache in self.finder.caches() {
            for hex in build_id.spellings() {
                entries.push(cache.join(name).join(hex));
            }
        }
        entries
    }

    /// The copies of kcore in the caches, the newest first. `perf buildid-cache --kcore` makes a
    /// folder for each copy, named by its time.
    fn cached_kcore_folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for entry in self.cache_entries("[kernel.kcore]") {
            if let Ok(listing) = fs::read_dir(entry) {
                folders.extend(listing.flatten().map(|folder| folder.path()));
            }
        }
        folders.sort_by(|one, other| other.file_name().cmp(&one.file_name()));
        folders
    }
}

fn read_kallsyms(
    finder: &Finder,
    options: &KernelOptions,
    path: &Path,
) -> Result<Arc<Kallsyms>, Reason> {
    Kallsyms::read(&finder.opener, path, options.reference.as_ref()).map(Arc::new)
}

fn running_build_id(finder: &Finder) -> Option<BuildId> {
    let notes = finder.opener.read(Path::new("/sys/kernel/notes")).ok()?;
    build_id_in_native_notes(&notes)
}
