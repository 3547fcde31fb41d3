//! The `brstack`, `brstacksym` and `brstackoff` fields.

use super::symbolizer::Symbolizer;
use crate::Field;
use crate::digits::hex;
use crate::fields::FieldSet;
use ptframe_perf_data::{BranchFlags, text::branch_flags};
use ptframe_samples::{Address, Branch};
use ptframe_session::Location;
use rustc_hash::FxHashMap;

/// About 40 MiB of text.
const MAX_BRANCHES: usize = 300_000;

/// The text of both ends of each branch.
#[derive(Default)]
pub struct BranchStacks {
    ends: FxHashMap<(Address, Address, FieldSet), Box<[u8]>>,
    /// The last flags, which in a trace hardly ever change, and their text.
    flags: Option<(BranchFlags, Vec<u8>)>,
}

impl BranchStacks {
    pub fn print(
        &mut self,
        text: &mut Vec<u8>,
        symbolizer: &Symbolizer,
        fields: FieldSet,
        branches: &[Branch],
    ) {
        let styles = [
            Field::BranchStack,
            Field::BranchStackSym,
            Field::BranchStackOffset,
        ];
        let Some(style) = styles.into_iter().find(|&style| fields.has(style)) else {
            return;
        };
        if self.ends.len() > MAX_BRANCHES {
            self.ends.clear();
        }
        for branch in branches {
            text.extend_from_slice(
                self.ends
                    .entry((branch.from, branch.to, fields))
                    .or_insert_with(|| {
                        let mut text =
                            Vec::from_iter((style != Field::BranchStackSym).then_some(b' '));
                        end(&mut text, symbolizer, fields, style, branch.from);
                        text.push(b'/');
                        end(&mut text, symbolizer, fields, style, branch.to);
                        text.into()
                    }),
            );
            match &mut self.flags {
                Some((flags, known)) if *flags == branch.flags => text.extend_from_slice(known),
                last => {
                    let mut known = last.take().map_or(Vec::new(), |(_, known)| known);
                    known.clear();
                    branch_flags(&mut known, branch.flags);
                    text.extend_from_slice(&known);
                    *last = Some((branch.flags, known));
                }
            }
        }
    }
}

fn end(
    text: &mut Vec<u8>,
    symbolizer: &Symbolizer,
    fields: FieldSet,
    style: Field,
    address: Address,
) {
    let location =
        (style != Field::BranchStack || fields.has(Field::Dso)).then(|| symbolizer.locate(address));
    match &location {
        Some(location) if style == Field::BranchStackSym => symbolizer.symbol(text, location, true),
        _ => {
            text.extend_from_slice(b"0x");
            let offset = location
                .as_ref()
                .filter(|_| style == Field::BranchStackOffset)
                .map(offset_of);
            hex(text, offset.unwrap_or(address.value), 0);
        }
    }
    if let Some(location) = &location {
        symbolizer.dso(text, location, fields);
    }
}

/// The kernel's own code keeps its addresses, and without its symbols counts from the start of its mapping.
fn offset_of(location: &Location) -> u64 {
    match location
        .image
        .filter(|_| location.dso.starts_with("[kernel.") || location.dso.starts_with("[guest."))
    {
        Some((_, image)) if image.symbols().is_empty() => {
            location.address.wrapping_sub(location.mapping_start)
        }
        Some(_) => location.address,
        None => location.offset,
    }
}
