//! Chooses a kernel's files. Those that the user names are used alone: a guess never replaces them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::kallsyms::Kallsyms;
use super::kcore::Kcore;
use super::vmlinux::Vmlinux;
use super::{KernelOptions, Module, modules};
use crate::find::File;
use crate::{Attempt, BuildId, Finder, Missing, Reason, Role, UsedFile, elf};

pub(super) enum Code {
    Kcore(Kcore),
    Vmlinux(Vmlinux),
}

pub(super) struct Found {
    pub code: Result<Code, Missing>,
    pub kallsyms: Option<Arc<Kallsyms>>,
    pub modules: Vec<Module>,
    pub problems: Vec<Missing>,
    pub files: Vec<UsedFile>,
}

struct Search<'a> {
    finder: &'a Finder,
    options: &'a KernelOptions,
    tried: Vec<Attempt>,
    problems: Vec<Missing>,
}

pub(super) fn search(finder: &Finder, options: &KernelOptions) -> Found {
    let mut search = Search {
        finder,
        options,
        tried: Vec::new(),
        problems: Vec::new(),
    };
    let (code, kallsyms) = search.code_and_names();
    let mut files = Vec::new();
    let mut modules = options.modules.clone();
    if let Some((file, listed)) = search.module_list() {
        let known: std::collections::HashSet<u64> =
            modules.iter().map(|module| module.start).collect();
        modules.extend(
            listed
                .into_iter()
                .filter(|module| !known.contains(&module.start)),
        );
        files.push(UsedFile::new(Role::Modules, &file));
    }
    files.extend(
        kallsyms
            .iter()
            .map(|kallsyms| UsedFile::new(Role::Kallsyms, &kallsyms.file)),
    );
    match &code {
        Some(Code::Vmlinux(vmlinux)) => files.push(UsedFile::new(Role::Vmlinux, &vmlinux.file)),
        Some(Code::Kcore(kcore)) => {
            files.extend(
                kcore
                    .copy
                    .iter()
                    .map(|file| UsedFile::new(Role::Kcore, file)),
            );
            let list = kcore
                .module_list
                .iter()
                .filter(|_| options.module_list.is_none());
            files.extend(list.map(|file| UsedFile::new(Role::Modules, file)));
        }
        None => {}
    }
    let Search {
        mut tried,
        problems,
        ..
    } = search;
    let code = code.ok_or_else(|| {
        let path = kallsyms
            .as_ref()
            .and_then(|kallsyms| kallsyms.file.path.clone());
        let Some(path) = path else {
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
    });
    Found {
        code,
        kallsyms,
        modules,
        problems,
        files,
    }
}

impl Search<'_> {
    fn code_and_names(&mut self) -> (Option<Code>, Option<Arc<Kallsyms>>) {
        let options = self.options;
        let with_recording = options
            .kcore_dir
            .as_ref()
            .filter(|_| options.vmlinux.is_none());
        let mounted = self
            .finder
            .guest_root
            .as_ref()
            .filter(|_| options.vmlinux.is_none())
            .map(|root| root.join("proc"));
        let named = options
            .kallsyms
            .clone()
            .or_else(|| Some(with_recording.cloned().or(mounted)?.join("kallsyms")));
        let kallsyms = named
            .as_ref()
            .and_then(|path| self.named(path, |path| self::kallsyms(path, options)));

        if let Some((path, kallsyms)) = named.as_ref().zip(kallsyms.clone())
            && path.ends_with("kallsyms")
            && let Some(folder) = path.parent().filter(|folder| folder.join("kcore").exists())
        {
            let open = |_: &Path| Kcore::open(folder, kallsyms.clone(), &options.modules);
            // Only root may read the running kernel's, so that is no surprise to report.
            let kcore = if folder == Path::new("/proc") {
                File::first([folder.join("kcore")], &mut self.tried, open)
            } else {
                self.named(&folder.join("kcore"), open)
            };
            if let Some(kcore) = kcore {
                return (Some(Code::Kcore(kcore)), Some(kallsyms));
            }
        }
        if let Some(path) = &options.vmlinux {
            // perf takes a relative path to be under --symfs.
            let under_symfs = self
                .finder
                .options
                .symfs
                .as_ref()
                .map(|symfs| symfs.join(path))
                .filter(|path| path.exists());
            let vmlinux = self.named(under_symfs.as_ref().unwrap_or(path), |path| {
                Vmlinux::open(path, options)
            });
            return (vmlinux.map(Code::Vmlinux), kallsyms);
        }
        if named.is_some() {
            // Only a build id makes it safe to add code that the user did not name.
            return (
                options
                    .build_id
                    .and_then(|_| self.vmlinux())
                    .map(Code::Vmlinux),
                kallsyms,
            );
        }
        self.guess()
    }

    fn guess(&mut self) -> (Option<Code>, Option<Arc<Kallsyms>>) {
        let options = self.options;
        let is_running = self.is_running();
        let mut folders = self.cached_kcores();
        // Without a build id, the release is too little proof that the code is the same.
        folders.extend((is_running && options.build_id.is_some()).then(|| "/proc".into()));
        let kcore = File::first(
            folders.iter().map(|folder| folder.join("kcore")),
            &mut self.tried,
            |path| {
                crate::bytes::open_regular(path)?;
                let folder = path.parent().ok_or(Reason::NotFound)?;
                Kcore::open(
                    folder,
                    kallsyms(&folder.join("kallsyms"), options)?,
                    &options.modules,
                )
            },
        );
        if let Some(kcore) = kcore {
            let kallsyms = kcore.kallsyms.clone();
            return (Some(Code::Kcore(kcore)), Some(kallsyms));
        }
        let vmlinux = self.vmlinux();
        if vmlinux.as_ref().is_some_and(Vmlinux::has_symbols) {
            return (vmlinux.map(Code::Vmlinux), None);
        }
        let mut paths: Vec<PathBuf> = is_running
            .then(|| "/proc/kallsyms".into())
            .into_iter()
            .collect();
        for entry in self.in_caches("[kernel.kallsyms]") {
            paths.push(if entry.is_file() {
                entry
            } else {
                entry.join("kallsyms")
            });
        }
        paths.extend(self.finder.cached(options.build_id, "kallsyms"));
        (
            vmlinux.map(Code::Vmlinux),
            File::first(paths, &mut self.tried, |path| kallsyms(path, options)),
        )
    }

    fn vmlinux(&mut self) -> Option<Vmlinux> {
        let (finder, options) = (self.finder, self.options);
        let mut paths = finder.cached(options.build_id, "elf");
        // Without a build id, the host's usual places would pass for a guest's.
        if !options.guest || options.build_id.is_some() {
            let mut names = vec!["vmlinux".to_owned(), "/boot/vmlinux".to_owned()];
            names.extend(options.name.starts_with('/').then(|| options.name.clone()));
            if let Some(release) = &finder.options.kernel_release {
                names.extend([
                    format!("/boot/vmlinux-{release}"),
                    format!("/usr/lib/debug/boot/vmlinux-{release}"),
                    format!("/lib/modules/{release}/build/vmlinux"),
                    format!("/usr/lib/debug/lib/modules/{release}/vmlinux"),
                    format!("/usr/lib/debug/boot/vmlinux-{release}.debug"),
                ]);
            }
            paths.extend(names.iter().flat_map(|name| finder.by_path(name)));
        }
        let open = |path: &Path| Vmlinux::open(path, options);
        File::first(paths, &mut self.tried, open).or_else(|| {
            // Distributions file the whole vmlinux, code and all, as debug information.
            let check = |path: &Path| open(path).map(|vmlinux| vmlinux.file);
            open(
                &finder
                    .ask_debuginfod(options.build_id?, "debuginfo", &mut self.tried, check)?
                    .path?,
            )
            .ok()
        })
    }

    fn module_list(&mut self) -> Option<(File, Vec<Module>)> {
        let mounted = self
            .finder
            .guest_root
            .as_ref()
            .map(|root| root.join("proc/modules"))
            .filter(|path| path.exists());
        self.named(
            &self.options.module_list.clone().or(mounted)?,
            modules::read_list,
        )
    }

    /// Opens a file whose failure the user must hear of.
    fn named<T>(&mut self, path: &Path, open: impl Fn(&Path) -> Result<T, Reason>) -> Option<T> {
        let failure = match open(path) {
            Ok(opened) => return Some(opened),
            Err(reason) => Missing::at(path, reason),
        };
        self.tried.extend(failure.tried.clone());
        self.problems.push(failure);
        None
    }

    /// Whether this machine runs the traced kernel, as far as the recording lets one tell.
    fn is_running(&self) -> bool {
        let finder = self.finder;
        !self.options.guest
            && finder.is_local()
            && match self.options.build_id {
                Some(recorded) => running_build_id() == Some(recorded),
                None => finder.options.kernel_release.is_none() || finder.runs_recorded_release(),
            }
    }

    /// `KIND/BUILD-ID` in each cache.
    fn in_caches(&self, kind: &str) -> Vec<PathBuf> {
        let spellings: Vec<String> = self
            .options
            .build_id
            .iter()
            .flat_map(BuildId::spellings)
            .collect();
        let caches = self.finder.caches();
        caches
            .iter()
            .flat_map(|cache| spellings.iter().map(move |hex| cache.join(kind).join(hex)))
            .collect()
    }

    /// `perf buildid-cache --kcore` makes a folder for each copy, named by its time. The newest comes first.
    fn cached_kcores(&self) -> Vec<PathBuf> {
        let listings = self
            .in_caches("[kernel.kcore]")
            .into_iter()
            .flat_map(fs::read_dir);
        let mut folders: Vec<PathBuf> = listings
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        folders.sort_by(|one, other| other.file_name().cmp(&one.file_name()));
        folders
    }
}

fn kallsyms(path: &Path, options: &KernelOptions) -> Result<Arc<Kallsyms>, Reason> {
    Kallsyms::read(path, options.reference.as_ref()).map(Arc::new)
}

fn running_build_id() -> Option<BuildId> {
    elf::build_id_in_native_notes(&fs::read("/sys/kernel/notes").ok()?)
}
