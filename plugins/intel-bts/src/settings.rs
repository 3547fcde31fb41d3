//! What the recording and the user say about the trace.

use crate::record;
use ptframe_sdk::{Error, Input};

/// The key of the one option.
pub const PREDICTION: &str = "prediction";

/// Indexes into the AUXTRACE_INFO record.
const PMU_TYPE: usize = 0;
const SNAPSHOT_MODE: usize = 5;
/// The record may end before the snapshot mode.
const MIN_WORDS: usize = SNAPSHOT_MODE;

pub struct Settings {
    /// The index of the event that recorded the trace.
    pub attr: Option<u32>,
    pub snapshots: bool,
    /// Whether a record without the "predicted" bit was mispredicted.
    pub marks_predictions: bool,
}

impl Settings {
    pub fn read(input: &Input) -> Result<Settings, Error> {
        let words = input.info.len();
        if input.auxtrace_type != 0 && words < MIN_WORDS {
            return Err(format!(
                "the AUXTRACE_INFO record has {words} words, and BTS needs {MIN_WORDS}"
            )
            .into());
        }
        let marks_predictions = match input
            .option(PREDICTION)
            .map(|text| text.trim().to_lowercase())
            .as_deref()
        {
            None => shows_a_prediction(input),
            Some("yes" | "true" | "1") => true,
            Some("no" | "false" | "0") => false,
            Some(other) => {
                return Err(
                    format!("the option `{PREDICTION}` takes yes or no, not {other:?}").into(),
                );
            }
        };
        let attr = input
            .attrs
            .iter()
            .position(|attr| input.info.get(PMU_TYPE) == Some(&attr.kind.into()));
        Ok(Settings {
            attr: attr.map(|index| index as u32),
            snapshots: input.info.get(SNAPSHOT_MODE).is_some_and(|&mode| mode != 0),
            marks_predictions,
        })
    }
}

/// Many CPUs never set the bit, which must not read as a miss on every branch. One that does set it predicts some of
/// any few thousand branches.
fn shows_a_prediction(input: &Input) -> bool {
    let branches = input
        .buffers
        .iter()
        .flat_map(|buffer| record::branches(buffer.bytes.get_all()));
    branches.take(4096).any(|record| record.predicted)
}
