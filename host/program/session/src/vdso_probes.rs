//! The files that perf opens before it decodes, which changes how many error lines it prints if they are missing.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Session;
use crate::binaries::ImageId;

/// To choose a vdso, perf opens the files that the process has mapped, in the order of their addresses, until it finds
/// one. These are such lists.
#[derive(Default)]
pub(crate) struct VdsoProbes {
    lists: FxHashSet<Arc<[ImageId]>>,
    by_image: FxHashMap<ImageId, Vec<Arc<[ImageId]>>>,
}

impl VdsoProbes {
    pub fn insert(&mut self, files: Arc<[ImageId]>) {
        if self.lists.insert(files.clone()) {
            files
                .iter()
                .for_each(|&image| self.by_image.entry(image).or_default().push(files.clone()));
        }
    }
}

impl Session {
    /// Whether perf has already failed to open this missing file when a trace first needs it.
    pub fn is_known_missing(&self, image: ImageId) -> bool {
        let is_missing = |&other: &ImageId| self.binaries.get(other).bytes().is_err();
        let mut lists = self.probes.by_image.get(&image).into_iter().flatten();
        lists.any(|files| files.iter().take_while(|&&id| id != image).all(is_missing))
    }
}
