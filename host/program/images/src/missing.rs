//! Why an image has no code.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::build_id::BuildId;

/// Why a file gives no code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    /// There is no file at the path.
    #[error("not found")]
    NotFound,
    /// The file is another build than the traced one.
    #[error("has {}", found.map_or("no build id".into(), |id| format!("build id {id}")))]
    WrongBuildId {
        /// The id that the file has.
        found: Option<BuildId>,
    },
    /// The path leads to a folder, a FIFO or a device.
    #[error("not a regular file")]
    NotRegularFile,
    /// The code never was in a file.
    #[error("anonymous memory, whose bytes are not recorded")]
    Anonymous,
    /// All that was found of a JIT's code is its names.
    #[error("a perf map has names but no code; decoding needs a jitdump file")]
    PerfMapOnly,
    /// All that was found of a kernel is its names.
    #[error("kallsyms has names but no code; decoding needs vmlinux or a copy of kcore")]
    KallsymsOnly,
    /// The file is there, but cannot be read or understood.
    #[error("{0}")]
    Unusable(String),
}

impl Reason {
    pub(crate) fn unusable(why: &str) -> Self {
        Self::Unusable(why.into())
    }
}

impl From<io::Error> for Reason {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::NotFound,
            _ => Self::Unusable(error.to_string()),
        }
    }
}

/// A path that was tried, and what was wrong with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// The path, or the URL of a download.
    pub path: PathBuf,
    /// Why the file there was not used.
    pub reason: Reason,
}

impl Attempt {
    /// Paths come from recordings, and must not drive a terminal.
    fn printable_path(&self) -> String {
        self.path.to_string_lossy().replace(char::is_control, "?")
    }
}

impl fmt::Display for Attempt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.printable_path();
        match &self.reason {
            Reason::NotFound => formatter.write_str(&path),
            reason => write!(formatter, "{path} ({reason})"),
        }
    }
}

/// A search that found no code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Missing {
    /// The most informative of the reasons.
    pub reason: Reason,
    /// The places that were searched, in order.
    pub tried: Vec<Attempt>,
}

impl Missing {
    /// The result of these attempts. Its reason is the first that says more than "not found".
    pub(crate) fn after(tried: Vec<Attempt>) -> Self {
        let informative = tried
            .iter()
            .find(|attempt| attempt.reason != Reason::NotFound);
        let reason = informative.map_or(Reason::NotFound, |attempt| attempt.reason.clone());
        Self { reason, tried }
    }

    /// The result of a single attempt.
    pub(crate) fn at(path: &Path, reason: Reason) -> Self {
        let path = path.into();
        Self::after(vec![Attempt { path, reason }])
    }

    /// The result for code that has no file to look for.
    pub(crate) fn anonymous() -> Self {
        Self {
            reason: Reason::Anonymous,
            tried: Vec::new(),
        }
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.reason)?;
        for (index, attempt) in self.tried.iter().enumerate() {
            let separator = if index == 0 { "; looked in: " } else { ", " };
            formatter.write_str(separator)?;
            // The main reason is not said twice.
            if attempt.reason == self.reason {
                formatter.write_str(&attempt.printable_path())?;
            } else {
                write!(formatter, "{attempt}")?;
            }
        }
        Ok(())
    }
}
