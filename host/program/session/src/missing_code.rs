//! Why there is no code at an address.

use ptframe_images::Missing;

use crate::binaries::Binary;

/// Why there is no code at an address.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum MissingCode<'a> {
    /// No mapping holds the address.
    #[error("nothing is mapped there")]
    Unmapped,
    /// The file was not found, is not the traced one, or has names only (a perf map, kallsyms).
    #[error("{}: {why}", binary.name())]
    Image {
        /// The binary that is mapped there.
        binary: &'a Binary,
        /// What the search for its file found.
        why: &'a Missing,
    },
    /// The mapping is longer than its file.
    #[error("{} ends before that address", binary.name())]
    PastEnd {
        /// The binary that is mapped there.
        binary: &'a Binary,
    },
    /// The address is in a guest's kernel, of which nothing is known.
    #[error("there is no image of the guest's kernel")]
    NoGuestImage,
    /// The address is in a guest's user space, and there is no sideband of the guest.
    #[error("the guest's processes are not known")]
    NoGuestProcess,
    /// The code runs at an exception level or in a security state that a recording does not cover.
    #[error("there is no image of the hypervisor, firmware or secure world")]
    ForeignLevel,
    /// The address is a kernel's at a user's exception level, or the other way round.
    #[error("the address does not fit the exception level")]
    LevelConflict,
}

impl<'a> MissingCode<'a> {
    /// The binary that is mapped at the address.
    pub fn binary(&self) -> Option<&'a Binary> {
        match *self {
            Self::Image { binary, .. } | Self::PastEnd { binary } => Some(binary),
            _ => None,
        }
    }
}
