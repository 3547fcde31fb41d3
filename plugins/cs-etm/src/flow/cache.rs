//! The state that a worker thread keeps from one segment to the next.

use ptframe_sdk::{BlockCache, SharedCode};

use super::path_cache::PathCache;

/// What one worker thread has learnt about the code.
#[derive(Default)]
pub struct WorkerCache {
    pub(super) blocks: BlockCache,
    pub(super) paths: PathCache,
    pub(super) shared: SharedCode,
}

impl WorkerCache {
    /// Forgets everything if there are too many blocks. It may only be called between segments.
    pub fn trim(&mut self) {
        if self.blocks.trim() {
            self.paths = PathCache::default();
        }
        self.shared.trim();
    }
}
