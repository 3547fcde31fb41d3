//! Why a session cannot be built.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Recording(#[from] ptframe_perf_data::Error),
    #[error("`{text}` is not FILE[:OFFSET[:SIZE]]@ADDRESS: {reason}")]
    RawImage { text: String, reason: &'static str },
    #[error("the host's kernel runs at level 1 or 2, not {0}")]
    HostLevel(u8),
    #[error("the guest's recording cannot be used: {0}")]
    GuestData(String),
    #[error("the recording has more than {} records", crate::build::MAX_RECORDS)]
    TooManyRecords,
}
