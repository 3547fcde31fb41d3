//! Why a session cannot be built.

/// The most records that a recording may have. A [`crate::SidebandPosition`] is 32 bits wide, and
/// also counts the records of a guest's recording and the loads of JIT code.
pub(crate) const MAX_RECORDS: usize = 1 << 30;

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a session cannot be built. A file of code that is missing is no such error.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A record cannot be parsed.
    #[error(transparent)]
    Recording(#[from] ptframe_perf_data::Error),
    /// The text form of a [`crate::RawImage`] cannot be parsed.
    #[error("`{text}` is not FILE[:OFFSET[:SIZE]]@ADDRESS: {reason}")]
    RawImage {
        /// The text as it was given.
        text: String,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// A file was to be placed by its segments, and has none.
    #[error("{} needs an @ADDRESS: {reason}", path.display())]
    NoSegments {
        /// The file.
        path: std::path::PathBuf,
        /// Why it has none.
        reason: String,
    },
    /// [`crate::Options::host_level`] is out of range.
    #[error("the host's kernel runs at level 1 or 2, not {0}")]
    HostLevel(u8),
    /// [`crate::Options::guest_data`] cannot be matched with the host's recording.
    #[error("the guest's recording cannot be used: {0}")]
    GuestData(String),
    /// There are more records than a [`crate::SidebandPosition`] can count.
    #[error("the recording has more than {} records", MAX_RECORDS)]
    TooManyRecords,
}
