//! The `callindent` field: a function's name, indented by the depth of the call stack.

use super::symbolizer::Symbolizer;
use crate::digits::{hex, spaces};
use crate::graph::{function_at, subject};
use ptframe_samples::Sample;
use ptframe_sdk::branch;
use ptframe_text::escape;

const INDENT: usize = 4;
/// The column grows and shrinks in these steps, and only shrinks for a line that is this much shorter.
const WIDTH_STEP: usize = 32;
const SLACK: usize = 52;

/// The function's name, or else its address.
pub fn label(text: &mut Vec<u8>, symbolizer: &Symbolizer, sample: &Sample) {
    let Some(address) = subject(sample) else {
        return;
    };
    match function_at(symbolizer.decoding.session(), address) {
        Some(name) => escape(text, name.as_bytes()),
        None if address.value != 0 => hex(text, address.value, 16),
        None => {}
    }
}

#[derive(Default)]
pub struct Column {
    width: usize,
}

impl Column {
    #[inline]
    pub fn print(&mut self, text: &mut Vec<u8>, label: &[u8], sample: &Sample) {
        // A return lines up with its call.
        let is_return = sample.flags & (branch::RETURN | branch::INDIRECT_JUMP) == branch::RETURN;
        let indent = if label.is_empty() {
            0
        } else {
            INDENT * (sample.depth as usize + usize::from(is_return))
        };
        let length = indent + label.len();
        if length > self.width || length != 0 && length + SLACK < self.width {
            self.width = (length + INDENT).next_multiple_of(WIDTH_STEP);
        }
        let start = text.len();
        spaces(text, self.width);
        text[start + indent..start + length].copy_from_slice(label);
    }
}
