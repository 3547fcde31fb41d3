//! Where files are looked for.

mod binary;
mod copies;
mod debug_file;
mod debuginfod;
mod vdso;

use std::env;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

pub(crate) use binary::File;
pub use copies::CopiedFile;

use crate::image::Contents;
use crate::jit::perf_map;
use crate::{BuildId, Image, Missing};

#[derive(Clone, Debug)]
pub struct Options {
    /// Stands for the traced machine's root. As in perf, the build-id cache is then its `.debug`, and nothing else on
    /// this machine is searched, apart from `extra_folders`.
    pub symfs: Option<PathBuf>,
    /// perf's build-id cache.
    pub build_id_cache: Option<PathBuf>,
    /// Searched first: as a root, as a build-id cache (the layout of `perf archive`), and for the file's bare name.
    pub extra_folders: Vec<PathBuf>,
    /// Tried before any other file of their name.
    pub copies: Vec<CopiedFile>,
    /// The cache that debuginfod clients share.
    pub debuginfod_cache: Option<PathBuf>,
    /// Servers to download from, into `debuginfod_cache`. Empty unless the user asks; see [`Self::allow_downloads`].
    pub debuginfod_urls: Vec<String>,
    /// Files that are part of the program, by their names in the recording. They win over all others.
    pub memory_files: Vec<(String, &'static [u8])>,
    /// The traced machine's `uname -r`. It finds vmlinux and modules, and tells whether this machine's vdso and kernel
    /// can stand in for those of a recording without build ids.
    pub kernel_release: Option<String>,
    pub demangle: bool,
}

impl Default for Options {
    /// No caches: the same on every machine.
    fn default() -> Self {
        Self {
            symfs: None,
            build_id_cache: None,
            extra_folders: Vec::new(),
            copies: Vec::new(),
            debuginfod_cache: None,
            debuginfod_urls: Vec::new(),
            memory_files: Vec::new(),
            kernel_release: None,
            demangle: true,
        }
    }
}

impl Options {
    /// The user's caches, where perf and debuginfod clients keep them.
    pub fn from_environment() -> Self {
        let variable = |name| {
            env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let home = variable("HOME");
        let caches = variable("XDG_CACHE_HOME").or_else(|| Some(home.as_ref()?.join(".cache")));
        Self {
            build_id_cache: variable("PERF_BUILDID_DIR")
                .or_else(|| Some(home.as_ref()?.join(".debug"))),
            debuginfod_cache: variable("DEBUGINFOD_CACHE_PATH")
                .or_else(|| Some(caches?.join("debuginfod_client"))),
            ..Self::default()
        }
    }

    /// Lets missing files be downloaded from the servers in `DEBUGINFOD_URLS`. Returns whether there are any.
    pub fn allow_downloads(&mut self) -> bool {
        let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        self.debuginfod_urls = urls.split_whitespace().map(String::from).collect();
        !self.debuginfod_urls.is_empty()
    }
}

/// Makes [`Image`]s. Cheap to clone. It keeps no list of them: the caller decides which mappings share one.
#[derive(Clone, Debug)]
pub struct Finder {
    pub(crate) options: Arc<Options>,
    copy_index: Arc<copies::Index>,
    /// Where a guest's file system is mounted.
    pub(crate) guest_root: Option<PathBuf>,
    guest: Option<i32>,
}

impl Finder {
    pub fn new(options: Options) -> Self {
        let copy_index = Arc::new(copies::Index::new(&options.copies));
        Self {
            options: Arc::new(options),
            copy_index,
            guest_root: None,
            guest: None,
        }
    }

    /// A finder for the guest whose files are under `root` (`--guestmount`, then the guest's process id).
    pub fn for_guest(&self, root: impl Into<PathBuf>) -> Self {
        Self {
            guest_root: Some(root.into()),
            ..self.clone()
        }
    }

    /// The image that a user-space mapping names: a path, `[vdso]`, anonymous memory, or `/tmp/perf-PID.map`.
    pub fn image(&self, name: &str, build_id: Option<BuildId>) -> Image {
        let (finder, path) = (self.clone(), name.to_owned());
        Image::lazy(self, name, build_id, move || {
            if is_anonymous(&path) {
                return Contents::of(Err(Missing {
                    reason: crate::Reason::Anonymous,
                    tried: Vec::new(),
                }));
            }
            if perf_map::is_perf_map(&path) {
                return perf_map::open(&finder, &path);
            }
            Contents::of(finder.find_binary(&path, build_id))
        })
    }

    /// The file at exactly `path`, whatever it holds. It has symbols if it is an ELF file.
    pub fn raw_image(&self, path: &Path) -> Result<Image, Missing> {
        let file = File::open(path).map_err(|reason| Missing::at(path, reason))?;
        Ok(Image::ready(
            self,
            &self.shown_name(path),
            Contents::of(Ok(file)),
        ))
    }

    /// Where a path of the traced machine is on this one.
    pub fn rooted(&self, path: &str) -> PathBuf {
        match self.guest_root.as_ref().or(self.options.symfs.as_ref()) {
            Some(root) => under(root, path),
            None => path.into(),
        }
    }

    /// Whether this machine's own files may be used.
    pub(crate) fn is_local(&self) -> bool {
        self.options.symfs.is_none() && self.guest_root.is_none()
    }

    /// Whether this machine runs the kernel release that the recording names.
    pub(crate) fn runs_recorded_release(&self) -> bool {
        let running = || std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        self.options
            .kernel_release
            .as_ref()
            .is_some_and(|release| release == running().trim())
    }

    /// The folders that are laid out as perf's build-id cache.
    pub(crate) fn caches(&self) -> Vec<PathBuf> {
        let extra = self
            .options
            .extra_folders
            .iter()
            .flat_map(|folder| [folder.clone(), folder.join(".debug")]);
        let own = self
            .options
            .symfs
            .as_ref()
            .map(|symfs| symfs.join(".debug"))
            .or(self.options.build_id_cache.clone());
        extra.chain(own).collect()
    }

    /// `.build-id/ab/cdef…/LEAF` in each cache. Old caches have the file in place of the last folder.
    pub(crate) fn cached(&self, build_id: Option<BuildId>, leaf: &str) -> Vec<PathBuf> {
        let entries = self
            .caches()
            .into_iter()
            .flat_map(|cache| by_build_id(&cache, build_id));
        entries
            .map(|entry| {
                if entry.is_file() {
                    entry
                } else {
                    entry.join(leaf)
                }
            })
            .collect()
    }
}

fn by_build_id(folder: &Path, build_id: Option<BuildId>) -> Vec<PathBuf> {
    let spellings = build_id.iter().flat_map(BuildId::spellings);
    spellings
        .map(|hex| folder.join(".build-id").join(&hex[..2]).join(&hex[2..]))
        .collect()
}

/// Joins as if `root` were the root: `..` does not lead out of it.
pub(crate) fn under(root: &Path, path: &str) -> PathBuf {
    let mut inside = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir => drop(inside.pop()),
            _ => {}
        }
    }
    root.join(inside)
}

/// Whether a mapping's name says that no file is behind it. perf calls executable ones `/tmp/perf-PID.map`.
pub fn is_anonymous(name: &str) -> bool {
    matches!(name, "//anon" | "[heap]")
        || ["/dev/zero", "/anon_hugepage", "[stack", "/SYSV"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
}
