//! The settings of the search for files.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use ptframe_isa::Machine;

use super::copies::CopiedFile;

/// Where a [`crate::Finder`] looks.
#[derive(Clone, Debug)]
pub struct Options {
    /// A folder that stands for the traced machine's root. As in perf, the build-id cache is then
    /// its `.debug`, and nothing else on this machine is searched, apart from `extra_folders`.
    pub symfs: Option<PathBuf>,
    /// perf's build-id cache.
    pub build_id_cache: Option<PathBuf>,
    /// Folders that are searched first. Each is tried as a root, as a build-id cache (the layout of
    /// `perf archive`), and for the file's bare name.
    pub extra_folders: Vec<PathBuf>,
    /// Files that are tried before any other file of their name.
    pub copies: Vec<CopiedFile>,
    /// Folders that DWARF names, each with the folder that holds those sources now.
    pub source_map: Vec<(PathBuf, PathBuf)>,
    /// An archive's copy of each source file, by the name that DWARF has for it.
    pub source_copies: BTreeMap<String, PathBuf>,
    /// Whether a source may be read from the very path that DWARF has for it.
    pub sources_in_place: bool,
    /// Where symbols and DWARF are kept for other recordings, if anywhere.
    pub shared_tables: Option<crate::SharedTables>,
    /// The cache that debuginfod clients share.
    pub debuginfod_cache: Option<PathBuf>,
    /// The servers to download from, into `debuginfod_cache`. There are none unless the user asks;
    /// see [`Self::allow_downloads`].
    pub debuginfod_urls: Vec<String>,
    /// Files that are embedded in this program, by their names in the recording. They win over all
    /// others.
    pub memory_files: Vec<(String, &'static [u8])>,
    /// The traced machine's `uname -r`. It finds vmlinux and modules, and tells whether this
    /// machine's vdso and kernel can stand in for those of a recording without build ids.
    pub kernel_release: Option<String>,
    /// The traced machine's `uname -n`. Inodes and pids mean something only on that machine.
    pub hostname: Option<String>,
    /// The traced CPU. Files with code that it cannot run are refused.
    pub machine: Option<Machine>,
    /// Whether the recorder asked for each mapping's build id, as with `--buildid-mmap`.
    pub asked_for_build_ids: bool,
    /// Whether the names of symbols are demangled.
    pub demangle: bool,
}

impl Default for Options {
    /// The default has no caches, so it is the same on every machine.
    fn default() -> Self {
        Self {
            symfs: None,
            build_id_cache: None,
            extra_folders: Vec::new(),
            copies: Vec::new(),
            source_map: Vec::new(),
            source_copies: BTreeMap::new(),
            sources_in_place: true,
            shared_tables: None,
            debuginfod_cache: None,
            debuginfod_urls: Vec::new(),
            memory_files: Vec::new(),
            kernel_release: None,
            hostname: None,
            machine: None,
            asked_for_build_ids: false,
            demangle: true,
        }
    }
}

impl Options {
    /// The default, with the user's caches where perf and debuginfod clients keep them.
    pub fn from_environment() -> Self {
        let home = path_from_environment("HOME");
        let in_home = |name| home.as_ref().map(|home| home.join(name));
        let caches = path_from_environment("XDG_CACHE_HOME").or(in_home(".cache"));
        let debuginfod_cache = caches.map(|caches| caches.join("debuginfod_client"));
        Self {
            build_id_cache: path_from_environment("PERF_BUILDID_DIR").or(in_home(".debug")),
            debuginfod_cache: path_from_environment("DEBUGINFOD_CACHE_PATH").or(debuginfod_cache),
            ..Self::default()
        }
    }

    /// Lets missing files be downloaded from the servers in `DEBUGINFOD_URLS`. Returns whether
    /// there are any.
    pub fn allow_downloads(&mut self) -> bool {
        let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        self.debuginfod_urls = urls.split_whitespace().map(String::from).collect();
        !self.debuginfod_urls.is_empty()
    }

    /// The content of the embedded file of this name.
    pub(super) fn memory_file(&self, name: &str) -> Option<&'static [u8]> {
        let (_, content) = self.memory_files.iter().find(|(known, _)| known == name)?;
        Some(content)
    }
}

/// An empty variable counts as not set.
fn path_from_environment(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name)?;
    (!value.is_empty()).then(|| value.into())
}
