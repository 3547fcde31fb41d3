//! What to print, and why that can fail.

use crate::fields::{Field, FieldError};
use crate::text::TextOptions;
use ptframe_samples::Itrace;
use ptframe_sdk::wants;
use std::io;

/// The form of the lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The text of `perf script`.
    Text,
    /// A JSON object for each sample.
    JsonLines,
    /// A line for each straight run of instructions.
    Ranges,
}

/// What to print.
pub struct Options {
    /// The form of the lines.
    pub format: Format,
    /// Which samples are made from the trace.
    pub itrace: Itrace,
    /// If not empty, only the samples from within these functions are printed.
    pub graph_functions: Vec<String>,
    /// The options that only [`Format::Text`] has.
    pub text: TextOptions,
}

impl Options {
    /// Returns the [`wants`] bits to decode with.
    pub fn wants(&self) -> u32 {
        let mut bits = self.itrace.wants();
        if self.text.fields.has_anywhere(Field::Ipc) {
            bits |= wants::CYCLES;
        }
        let shows = |field| self.format == Format::Text && self.text.fields.has_anywhere(field);
        // The operands of an instruction hold real addresses.
        if shows(Field::Disasm) {
            bits &= !ptframe_engine::WANTS_FAMILIES;
        }
        if Field::BRANCH_STACK_CODE.into_iter().any(shows) {
            bits |= ptframe_engine::WANTS_OWN_SPACES;
        }
        bits
    }
}

/// Why printing has failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The fields do not suit the recording.
    #[error(transparent)]
    Fields(#[from] FieldError),
    /// The decode, a filter or the output has failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}
