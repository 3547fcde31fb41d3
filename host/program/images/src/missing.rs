//! Why an image has no code.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::BuildId;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    #[error("not found")]
    NotFound,
    #[error("has {}", found.map_or("no build id".into(), |id| format!("build id {id}")))]
    WrongBuildId { found: Option<BuildId> },
    #[error("not a regular file")]
    NotRegularFile,
    #[error("anonymous memory, whose bytes are not recorded")]
    Anonymous,
    #[error("a perf map has names but no code; decoding needs a jitdump file")]
    PerfMapOnly,
    #[error("kallsyms has names but no code; decoding needs vmlinux or a copy of kcore")]
    KallsymsOnly,
    /// The file is there, but cannot be read or understood.
    #[error("{0}")]
    Unusable(String),
}

/// A path that was tried, and what was wrong with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub path: PathBuf,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Missing {
    /// The most telling of the reasons.
    pub reason: Reason,
    pub tried: Vec<Attempt>,
}

impl Missing {
    pub(crate) fn after(tried: Vec<Attempt>) -> Self {
        let telling = tried
            .iter()
            .map(|attempt| &attempt.reason)
            .find(|reason| **reason != Reason::NotFound);
        Self {
            reason: telling.cloned().unwrap_or(Reason::NotFound),
            tried,
        }
    }

    pub(crate) fn at(path: &Path, reason: Reason) -> Self {
        Self::after(vec![Attempt {
            path: path.into(),
            reason,
        }])
    }
}

impl fmt::Display for Attempt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Paths come from recordings, and must not drive a terminal.
        let path = self.path.to_string_lossy().replace(char::is_control, "?");
        match &self.reason {
            Reason::NotFound => formatter.write_str(&path),
            reason => write!(formatter, "{path} ({reason})"),
        }
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.reason)?;
        for (index, attempt) in self.tried.iter().enumerate() {
            let attempt = if attempt.reason == self.reason {
                Attempt {
                    path: attempt.path.clone(),
                    reason: Reason::NotFound,
                }
            } else {
                attempt.clone()
            };
            write!(
                formatter,
                "{}{attempt}",
                if index == 0 { "; looked in: " } else { ", " }
            )?;
        }
        Ok(())
    }
}
