//! The `callindent` field: a function's name, indented by the depth of the call stack.

use super::relocation::append_address;
use crate::digits::spaces;
use crate::graph::{callee_address, function_at};
use ptframe_samples::Sample;
use ptframe_sdk::branch;
use ptframe_session::Session;
use ptframe_text::escape;

/// The indentation for each open call.
const INDENT: usize = 4;
/// The column's width is a multiple of this.
const WIDTH_MULTIPLE: usize = 32;
/// The column shrinks only for a line that leaves more than this much of it blank.
const MAX_BLANK: usize = 52;

/// Appends the name of the function that a branch enters or leaves, or else its address.
pub fn label(text: &mut Vec<u8>, session: &Session, sample: &Sample) {
    let Some(address) = callee_address(sample) else {
        return;
    };
    match function_at(session, address) {
        Some(name) => escape(text, name.as_bytes()),
        None if address.value != 0 => append_address(text, session, address),
        None => {}
    }
}

/// The column of labels. Its width follows the longest of the recent lines, as in perf.
#[derive(Default)]
pub struct IndentColumn {
    width: usize,
}

impl IndentColumn {
    /// Appends the label, indented and padded to the column's width.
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
        if length > self.width || (length != 0 && length + MAX_BLANK < self.width) {
            self.width = (length + INDENT).next_multiple_of(WIDTH_MULTIPLE);
        }
        let start = text.len();
        spaces(text, self.width);
        text[start + indent..start + length].copy_from_slice(label);
    }
}
