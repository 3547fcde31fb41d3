//! The `callindent` field and `--graph-function`, which both follow the depth of the call stack.

use super::places::Places;
use crate::digits::{hex, spaces};
use ptframe_samples::{Address, Sample};
use ptframe_sdk::branch;
use ptframe_text::escape;
use rustc_hash::FxHashMap;

const INDENT: usize = 4;
/// The column grows and shrinks in these steps, and only shrinks for a line that is this much shorter.
const WIDTH_STEP: usize = 32;
const SLACK: usize = 52;

/// Where a call goes, or where a return comes from.
fn subject(sample: &Sample) -> Option<Address> {
    match sample.flags {
        flags if flags & (branch::CALL | branch::TRACE_BEGIN) != 0 => Some(sample.addr),
        flags if flags & (branch::RETURN | branch::TRACE_END) != 0 => Some(sample.ip),
        _ => None,
    }
}

fn function<'a>(places: &Places<'a>, address: Address) -> Option<&'a str> {
    places
        .decoding
        .session()
        .symbol(&places.locate(address))
        .map(|symbol| symbol.name)
}

/// The function's name, or else its address.
pub fn label(text: &mut Vec<u8>, places: &Places, sample: &Sample) {
    let Some(address) = subject(sample) else {
        return;
    };
    match function(places, address) {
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

/// Lets a thread's samples through while it is inside one of the chosen functions.
#[derive(Default)]
pub struct Graph {
    /// The depth at which each thread came in.
    entered: FxHashMap<(i32, i32), u32>,
    is_chosen: FxHashMap<Address, bool>,
}

impl Graph {
    pub fn shows(&mut self, places: &Places, names: &[String], sample: &Sample) -> bool {
        let actor = sample.actor;
        let thread = (actor.tid, if actor.tid > 0 { 0 } else { actor.cpu });
        if let Some(&depth) = self.entered.get(&thread) {
            return sample.depth > depth || self.entered.remove(&thread).is_none();
        }
        let Some(address) = subject(sample) else {
            return false;
        };
        let is_named = || {
            function(places, address)
                .is_some_and(|function| names.iter().any(|name| name == function))
        };
        let is_chosen = *self.is_chosen.entry(address).or_insert_with(is_named);
        if is_chosen {
            self.entered.insert(thread, sample.depth);
        }
        is_chosen
    }
}
