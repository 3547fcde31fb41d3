//! Shared, immutable bytes.

use std::ops::{Deref, Range};
use std::sync::Arc;

/// A cheap handle on part of a mapped file or of a buffer.
#[derive(Clone)]
pub(crate) struct Bytes {
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    pub fn new(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        let range = 0..owner.as_ref().len();
        Self {
            owner: Arc::new(owner),
            range,
        }
    }

    /// A handle on `size` bytes from `offset` on. `None` if they are not all there.
    pub fn slice(&self, offset: u64, size: u64) -> Option<Self> {
        let offset = usize::try_from(offset).ok()?;
        let size = usize::try_from(size).ok()?;
        let start = self.range.start.checked_add(offset)?;
        let end = start.checked_add(size)?;
        if end > self.range.end {
            return None;
        }
        Some(Self {
            owner: self.owner.clone(),
            range: start..end,
        })
    }

    /// A handle on `part`, which must have been borrowed from these bytes.
    pub fn slice_of(&self, part: &[u8]) -> Self {
        let start = self.range.start + (part.as_ptr().addr() - self.as_ptr().addr());
        Self {
            owner: self.owner.clone(),
            range: start..start + part.len(),
        }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::new([])
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.owner).as_ref()[self.range.clone()]
    }
}

impl std::fmt::Debug for Bytes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} bytes", self.range.len())
    }
}

// SAFETY: the bytes are behind an `Arc` and never change, so moving a handle does not move them.
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: a clone shares the `Arc`, so it gives the same address.
unsafe impl gimli::CloneStableDeref for Bytes {}
