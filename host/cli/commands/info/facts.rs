//! What `info` prints: the library's description, with the command's words for what is wrong.

use crate::arguments::SourceArguments;
use ptframe::internal::diagnosis;
use ptframe::{Description, Trace};
use serde::Serialize;

/// The object of `--json`, from which the text is made too.
#[derive(Serialize)]
pub struct Facts {
    pub path: String,
    #[serde(flatten)]
    pub description: Description,
    /// Why the trace is empty, and whatever else is wrong.
    pub warnings: Vec<String>,
}

impl Facts {
    /// Describes `trace`, which was opened from `source`.
    pub fn of(trace: &Trace, source: &SourceArguments) -> Facts {
        let description = trace.description();
        let warnings = diagnosis::of_description(trace, &description);
        let path = if source.demo {
            "the demo".into()
        } else {
            source.path().display().to_string()
        };
        Facts {
            path,
            description,
            warnings,
        }
    }
}
