//! Says what was not decoded, and why.

use crate::run::Outcome;
use ptframe_engine::Decoding;

pub fn outcome(decoding: &Decoding) -> Outcome {
    let losses = decoding.losses();
    let mut warnings = decoding.session().notes();
    warnings.extend(losses.notes.iter().chain(&losses.failures).cloned());
    Outcome { warnings, failed: !losses.failures.is_empty() }
}
