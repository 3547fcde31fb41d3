//! Tells the kinds of input apart.

use ptframe_sdk::{Error, Input};

use super::trace_config::TraceConfig;
use super::{perf, raw, snapshot};

/// perf's `PERF_AUXTRACE_CS_ETM`.
pub const AUXTRACE_TYPE: u32 = 3;

/// Reads the configuration of a perf recording, an Arm snapshot or a raw trace.
pub fn read(input: &Input) -> Result<TraceConfig, Error> {
    let config = if input.auxtrace_type == AUXTRACE_TYPE {
        note_ignored_options(perf::read(input)?, input)
    } else if input.property("buffer.0.format").is_some() {
        note_ignored_options(snapshot::read(input)?, input)
    } else {
        raw::read(input)?
    };
    if config.units.iter().any(|unit| unit.loads_or_stores_are_p0) {
        let message = "the trace has atoms for loads and stores (TRCCONFIGR.INSTP0), \
            which is not supported";
        return Err(message.into());
    }
    Ok(config)
}

/// Adds a note for each option that was given although the input has its own settings.
fn note_ignored_options(mut config: TraceConfig, input: &Input) -> TraceConfig {
    for option in raw::OPTIONS {
        let key = option.key.to_text();
        if input.option(&key).is_some() && key != "guests" {
            let note = format!("the option `{key}` is ignored: it applies only to a raw trace");
            config.notes.push(note);
        }
    }
    config
}
