//! What the recording and the user say about the trace.

use crate::record;
use ptframe_sdk::{Error, Input};

/// The key of the one option.
pub const PREDICTION: &str = "prediction";

// These are indexes of words in the AUXTRACE_INFO record.
const PMU_TYPE: usize = 0;
const SNAPSHOT_MODE: usize = 5;
/// The record may end before the snapshot mode.
const MIN_WORDS: usize = SNAPSHOT_MODE;

/// A CPU that marks predictions is sure to predict one of this many branches.
const BRANCHES_TO_SAMPLE: usize = 4096;

/// Everything about a recording that its records do not say.
pub struct Settings {
    /// The index of the event that recorded the trace.
    pub attr: Option<u32>,
    /// Whether the buffers are snapshots, which may overlap.
    pub is_snapshot_mode: bool,
    /// Whether a record without the "predicted" bit was mispredicted.
    pub marks_predictions: bool,
}

impl Settings {
    /// Works out the settings for `input`.
    pub fn read(input: &Input) -> Result<Settings, Error> {
        let words = input.info.len();
        if input.auxtrace_type != 0 && words < MIN_WORDS {
            return Err(format!(
                "the AUXTRACE_INFO record has {words} words, and BTS needs {MIN_WORDS}"
            )
            .into());
        }
        let marks_predictions = match input.option(PREDICTION) {
            Some(text) => parse_prediction_option(text)?,
            None => has_predicted_branch(input),
        };
        let attr = input
            .attrs
            .iter()
            .position(|attr| input.info.get(PMU_TYPE) == Some(&attr.kind.into()));
        Ok(Settings {
            attr: attr.map(|index| index as u32),
            is_snapshot_mode: input.info.get(SNAPSHOT_MODE).is_some_and(|&mode| mode != 0),
            marks_predictions,
        })
    }
}

fn parse_prediction_option(text: &str) -> Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "yes" | "true" | "1" => Ok(true),
        "no" | "false" | "0" => Ok(false),
        other => Err(format!(
            "the option `{PREDICTION}` takes yes or no, not {other:?}"
        )),
    }
}

/// Whether any of the first branches has the "predicted" bit. Many CPUs never set that bit, and
/// this must not be read as a misprediction of every branch.
fn has_predicted_branch(input: &Input) -> bool {
    let branches = input
        .buffers
        .iter()
        .flat_map(|buffer| record::branches(buffer.bytes.get_all()));
    branches
        .take(BRANCHES_TO_SAMPLE)
        .any(|record| record.predicted)
}
