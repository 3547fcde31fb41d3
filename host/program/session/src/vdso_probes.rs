//! The files that perf opens before it decodes.
//!
//! To choose a vdso, perf opens the files that the process has mapped, in the order of their
//! addresses, until it finds one. For a missing file, that changes how many error lines it prints
//! later.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::binaries::Binaries;
use crate::ids::ImageId;

/// The files that a process had mapped when it got its vdso, in the order of their addresses.
type FileList = Arc<[ImageId]>;

/// The lists of files that perf goes through.
#[derive(Default)]
pub(crate) struct VdsoProbes {
    lists: FxHashSet<FileList>,
    /// The lists that hold each file.
    by_image: FxHashMap<ImageId, Vec<FileList>>,
}

impl VdsoProbes {
    pub fn insert(&mut self, files: FileList) {
        let is_new = self.lists.insert(files.clone());
        if is_new {
            for &image in files.iter() {
                self.by_image.entry(image).or_default().push(files.clone());
            }
        }
    }

    /// Whether perf gets as far as `image` in some list, because all files before it are missing.
    pub fn reach(&self, image: ImageId, binaries: &Binaries) -> bool {
        let Some(lists) = self.by_image.get(&image) else {
            return false;
        };
        lists.iter().any(|files| {
            let mut earlier = files.iter().take_while(|&&other| other != image);
            earlier.all(|&other| binaries.get(other).bytes().is_err())
        })
    }
}
