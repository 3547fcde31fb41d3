//! The places on this machine where a file of the traced machine may be.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::copies::{CopiedFile, CopyIndex};
use super::options::Options;
use crate::build_id::BuildId;
use crate::opener::Opener;
use crate::paths::{base_name, join_under};

/// Looks for files, and makes [`crate::Image`]s of them. It is cheap to clone.
///
/// It keeps no list of images: the caller decides which mappings share one.
#[derive(Clone, Debug)]
pub struct Finder {
    pub(crate) options: Arc<Options>,
    /// All clones share it, and so do the finders of guests.
    pub(crate) opener: Arc<Opener>,
    copy_index: Arc<CopyIndex>,
    /// Where a guest's file system is mounted.
    pub(crate) guest_root: Option<PathBuf>,
    /// The pid of the guest whose copies are used.
    guest: Option<i32>,
    /// The process that mapped the file that is looked for.
    pub(super) pid: Option<i32>,
    /// The path of that file, if it is not UTF-8 and so differs from its name.
    exact_path: Option<Arc<Path>>,
    /// Whether this machine has the traced one's host name, once that has been asked.
    pub(super) has_traced_hostname: Arc<OnceLock<bool>>,
}

impl Finder {
    /// A finder for the host's files.
    pub fn new(options: Options) -> Self {
        let copy_index = Arc::new(CopyIndex::new(&options.copies));
        Self {
            options: Arc::new(options),
            opener: Arc::default(),
            copy_index,
            guest_root: None,
            guest: None,
            pid: None,
            exact_path: None,
            has_traced_hostname: Arc::default(),
        }
    }

    /// A finder for the guest whose files are under `root`. That is the folder in `--guestmount`
    /// that is named after the guest's process id.
    pub fn for_guest(&self, root: impl Into<PathBuf>) -> Self {
        Self {
            guest_root: Some(root.into()),
            ..self.clone()
        }
    }

    /// A finder that uses this guest's copies in place of the host's.
    pub fn with_copies_of_guest(self, pid: i32) -> Self {
        Self {
            guest: Some(pid),
            ..self
        }
    }

    /// A finder for the file that the process `pid` mapped at `path`. While the process runs, the
    /// files of its container are searched too.
    pub fn for_mapping(&self, pid: Option<i32>, path: &[u8]) -> Self {
        let is_text = str::from_utf8(path).is_ok();
        Self {
            pid,
            exact_path: (!is_text).then(|| Path::new(OsStr::from_bytes(path)).into()),
            ..self.clone()
        }
    }

    /// What the user should know about the files that have been opened so far, one line for each.
    pub fn warnings(&self) -> Vec<String> {
        self.opener.warnings()
    }

    /// The device and the inode of each file that has been opened so far, by this finder or by the
    /// finders, images and kernels that were made from it.
    pub fn opened_files(&self) -> Vec<(u64, u64)> {
        self.opener.opened_files()
    }

    /// Whether `path` is a regular file without content. This opens the file, because the size does
    /// not tell: in `/proc` it is always 0.
    pub fn is_empty_file(&self, path: &Path) -> bool {
        let Ok(mut file) = self.opener.open(path) else {
            return false;
        };
        matches!(file.read(&mut [0]), Ok(0))
    }

    /// Where a path of the traced machine is on this one.
    pub fn rooted(&self, path: &str) -> PathBuf {
        match self.guest_root.as_ref().or(self.options.symfs.as_ref()) {
            Some(root) => join_under(root, self.exact(path)),
            None => self.exact(path),
        }
    }

    /// A path that was made from the mapped file's name, with the bytes that the name has lost
    /// because they are not UTF-8.
    pub(super) fn exact(&self, path: &str) -> PathBuf {
        let Some(exact) = &self.exact_path else {
            return path.into();
        };
        let respell = |part: &OsStr| {
            let mut parts = exact.iter();
            let original = parts.find(|exact| *exact.to_string_lossy() == *part);
            original.unwrap_or(part).to_owned()
        };
        Path::new(path).iter().map(respell).collect()
    }

    /// Whether the files are a guest's.
    pub(super) fn is_for_guest(&self) -> bool {
        self.guest.is_some()
    }

    /// What output calls the file at `path`.
    pub fn shown_name(&self, path: &Path) -> String {
        match self.name_of_copy(path) {
            Some(name) => name.into(),
            None => path.to_string_lossy().into(),
        }
    }

    /// Whether this machine's own files may be used.
    pub(crate) fn is_local(&self) -> bool {
        self.options.symfs.is_none() && self.guest_root.is_none()
    }

    /// Whether this machine runs the kernel release that the recording names.
    pub(crate) fn runs_recorded_release(&self) -> bool {
        let Some(recorded) = &self.options.kernel_release else {
            return false;
        };
        let running = self.opener.read(Path::new("/proc/sys/kernel/osrelease"));
        recorded == ptframe_text::decode(&running.unwrap_or_default()).trim()
    }

    /// The places for a file of this name: its copies, the extra folders, the container of its
    /// process, and then where the name says.
    pub(crate) fn paths_by_name(&self, name: &str) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self.copies(name).map(|copy| copy.path.clone()).collect();
        for folder in &self.options.extra_folders {
            paths.push(join_under(folder, self.exact(name)));
            paths.push(join_under(folder, self.exact(base_name(name))));
        }
        paths.extend(self.in_container(name));
        // A name in brackets is not a path on this machine.
        if !name.starts_with('[') || !self.is_local() {
            paths.push(self.rooted(name));
        }
        paths
    }

    /// The folders that are laid out as perf's build-id cache.
    pub(crate) fn caches(&self) -> Vec<PathBuf> {
        let mut caches = Vec::new();
        for folder in &self.options.extra_folders {
            caches.push(folder.clone());
            caches.push(folder.join(".debug"));
        }
        if let Some(symfs) = &self.options.symfs {
            caches.push(symfs.join(".debug"));
        } else if let Some(cache) = &self.options.build_id_cache {
            caches.push(cache.clone());
        }
        caches
    }

    /// The path `.build-id/ab/cdef…/FILE_NAME` in each cache.
    pub(crate) fn paths_in_caches(
        &self,
        build_id: Option<BuildId>,
        file_name: &str,
    ) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for cache in self.caches() {
            for entry in entries_by_build_id(&cache, build_id) {
                paths.push(file_in_cache_entry(entry, file_name));
            }
        }
        paths
    }

    /// The copies of the file with this name. There are several if the file was replaced
    /// during the recording, and their build ids tell them apart.
    pub(crate) fn copies(&self, name: &str) -> impl Iterator<Item = &CopiedFile> {
        let positions = self.copy_index.named(name).iter();
        positions
            .map(|&position| &self.options.copies[position])
            .filter(|copy| copy.guest == self.guest)
    }

    /// The copies, of any machine, that are at `path` or have a debug file there.
    pub(super) fn copies_using(&self, path: &Path) -> impl Iterator<Item = &CopiedFile> {
        let positions = self.copy_index.using(path).iter();
        positions.map(|&position| &self.options.copies[position])
    }

    /// The name of the file that `path` is a copy of.
    pub(crate) fn name_of_copy(&self, path: &Path) -> Option<&str> {
        let mut copies = self.copies_using(path);
        let copy = copies.find(|copy| copy.path == path && copy.guest == self.guest)?;
        Some(&copy.name)
    }
}

/// The path `.build-id/ab/cdef…` in `folder`, for each spelling of the id.
pub(super) fn entries_by_build_id(folder: &Path, build_id: Option<BuildId>) -> Vec<PathBuf> {
    let spellings = build_id.iter().flat_map(BuildId::spellings);
    spellings
        .map(|hex| folder.join(".build-id").join(&hex[..2]).join(&hex[2..]))
        .collect()
}

/// An entry of perf's cache is a folder with the file in it. In old caches it is the file itself.
pub(crate) fn file_in_cache_entry(entry: PathBuf, file_name: &str) -> PathBuf {
    if entry.is_file() {
        entry
    } else {
        entry.join(file_name)
    }
}
