//! What to print, and why that can fail.

use crate::fields::{Field, FieldError};
use crate::text::TextOptions;
use ptframe_samples::Itrace;
use ptframe_sdk::wants;
use std::io;

/// The form of the lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    JsonLines,
    Ranges,
}

/// What to print.
pub struct Options {
    pub format: Format,
    pub itrace: Itrace,
    /// If not empty, only the samples from within these functions are printed.
    pub graph_functions: Vec<String>,
    pub text: TextOptions,
}

impl Options {
    /// The [`wants`] bits to decode with.
    pub fn wants(&self) -> u32 {
        let shows_ipc = self.text.fields.has_anywhere(Field::Ipc);
        self.itrace.wants() | if shows_ipc { wants::CYCLES } else { 0 }
    }
}

/// Why printing has failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Fields(#[from] FieldError),
    #[error(transparent)]
    Io(#[from] io::Error),
}
