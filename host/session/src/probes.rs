//! The files that perf opens before it decodes, which changes how many error lines it prints if they are missing.

use std::collections::BTreeSet;

use crate::Session;
use crate::binaries::ImageId;

/// To choose a vdso, perf opens the files that the process has mapped, in the order of their addresses, until it finds
/// one. Each entry is such a list.
pub(crate) type Probes = BTreeSet<Vec<ImageId>>;

impl Session {
    /// Whether perf has already failed to open this missing file when a trace first needs it.
    pub fn is_known_missing(&self, image: ImageId) -> bool {
        let is_missing = |&other: &ImageId| self.binaries.get(other).bytes().is_err();
        self.probes
            .iter()
            .any(|files| files.contains(&image) && files.iter().take_while(|&&id| id != image).all(is_missing))
    }
}
