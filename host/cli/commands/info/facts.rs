//! What `info` prints: the library's description, with the command's words for what is wrong.

use crate::arguments::SourceArguments;
use crate::diagnosis;
use ptframe::internal::Setup;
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
        let mut warnings = diagnosis::damage(trace);
        warnings.extend(description.trace.absence.as_ref().map(diagnosis::no_trace));
        warnings.extend(description.trace.error.iter().map(ToString::to_string));
        let lost = description.lost;
        if lost.records != 0 {
            warnings.push(diagnosis::dropped_records(lost.records, &Setup::of(trace)));
        } else if lost.samples != 0 {
            warnings.push(diagnosis::dropped_samples(lost.samples));
        }
        if lost.partial_buffers != 0 && description.trace.bytes != 0 {
            warnings.push(diagnosis::partial_buffers(lost.partial_buffers));
        }
        warnings.extend(description.notes.iter().map(|note| note.text.clone()));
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
