//! The `brstack`, `brstacksym` and `brstackoff` fields.

use super::symbolizer::Symbolizer;
use crate::digits::hex;
use crate::fields::{Field, FieldSet};
use ptframe_perf_data::{BranchFlags, text::branch_flags};
use ptframe_samples::{Address, Branch};
use ptframe_session::Location;
use rustc_hash::FxHashMap;

/// The most branches that are cached. They are about 40 MiB of text.
const MAX_BRANCHES: usize = 300_000;

/// How the ends of a branch are shown.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Address,
    Symbol,
    Offset,
}

impl Style {
    /// Only one style is printed, even if the fields name several.
    fn of(fields: FieldSet) -> Option<Style> {
        if fields.has(Field::BranchStack) {
            Some(Style::Address)
        } else if fields.has(Field::BranchStackSym) {
            Some(Style::Symbol)
        } else if fields.has(Field::BranchStackOffset) {
            Some(Style::Offset)
        } else {
            None
        }
    }
}

/// All that the text `FROM/TO` of a branch depends on.
#[derive(PartialEq, Eq, Hash)]
struct BranchKey {
    from: Address,
    to: Address,
    fields: FieldSet,
}

/// Prints branch stacks, and caches the text of their entries.
#[derive(Default)]
pub struct BranchStacks {
    ends: FxHashMap<BranchKey, Box<[u8]>>,
    /// The flags of the last entry, which in a trace hardly ever change.
    last_flags: Option<BranchFlags>,
    last_flags_text: Vec<u8>,
}

impl BranchStacks {
    /// Appends the entries of a branch stack, if a field asks for them.
    pub fn print(
        &mut self,
        text: &mut Vec<u8>,
        symbolizer: &Symbolizer,
        fields: FieldSet,
        branches: &[Branch],
    ) {
        let Some(style) = Style::of(fields) else {
            return;
        };
        if self.ends.len() > MAX_BRANCHES {
            self.ends.clear();
        }
        for &Branch { from, to, flags } in branches {
            let entry = self.ends.entry(BranchKey { from, to, fields });
            let ends = entry.or_insert_with_key(|key| both_ends(symbolizer, style, key));
            text.extend_from_slice(ends);
            if self.last_flags != Some(flags) {
                self.last_flags = Some(flags);
                self.last_flags_text.clear();
                branch_flags(&mut self.last_flags_text, flags);
            }
            text.extend_from_slice(&self.last_flags_text);
        }
    }
}

fn both_ends(symbolizer: &Symbolizer, style: Style, branch: &BranchKey) -> Box<[u8]> {
    let mut text = Vec::new();
    if style != Style::Symbol {
        text.push(b' ');
    }
    one_end(&mut text, symbolizer, branch.fields, style, branch.from);
    text.push(b'/');
    one_end(&mut text, symbolizer, branch.fields, style, branch.to);
    text.into()
}

fn one_end(
    text: &mut Vec<u8>,
    symbolizer: &Symbolizer,
    fields: FieldSet,
    style: Style,
    address: Address,
) {
    // A bare address is not looked up, so that no file is opened for it.
    if style == Style::Address && !fields.has(Field::Dso) {
        prefixed_hex(text, address.value);
        return;
    }
    let location = symbolizer.locate(address);
    match style {
        Style::Address => prefixed_hex(text, address.value),
        Style::Symbol => symbolizer.symbol(text, &location, true),
        Style::Offset => prefixed_hex(text, shown_offset(&location)),
    }
    symbolizer.dso(text, &location, fields);
}

fn prefixed_hex(text: &mut Vec<u8>, value: u64) {
    text.extend_from_slice(b"0x");
    hex(text, value, 0);
}

/// Returns what `brstackoff` shows, which is mostly the offset in the file. The kernel's own code
/// keeps its addresses, or counts from the start of its mapping if it has no symbols.
fn shown_offset(location: &Location) -> u64 {
    let is_kernel = location.dso.starts_with("[kernel.") || location.dso.starts_with("[guest.");
    match location.image {
        Some((_, image)) if is_kernel && image.symbols().is_empty() => {
            location.address.wrapping_sub(location.mapping_start)
        }
        Some(_) if is_kernel => location.address,
        _ => location.offset,
    }
}
