//! Call chains, a line for each frame.

use super::TextOptions;
use super::places::Places;
use crate::append;
use crate::digits::hex;
use crate::fields::{Field, FieldSet};
use ptframe_samples::Address;
use ptframe_text::escape;
use rustc_hash::FxHashMap;

/// About 40 MiB of text.
const MOST_FRAMES: usize = 300_000;

struct FrameText {
    lines: Box<[u8]>,
    /// `--stop-bt` names its function.
    is_last: bool,
}

#[derive(Default)]
pub struct Chains {
    frames: FxHashMap<(Address, FieldSet, bool), FrameText>,
}

impl Chains {
    pub fn print(
        &mut self,
        text: &mut Vec<u8>,
        places: &Places,
        fields: FieldSet,
        chain: &[Address],
    ) {
        if self.frames.len() > MOST_FRAMES {
            self.frames.clear();
        }
        text.push(b'\n');
        for (index, &address) in chain.iter().take(places.options.max_stack).enumerate() {
            let is_caller = index != 0 && places.options.inlined_frames;
            let entry = self.frames.entry((address, fields, is_caller));
            let frame = entry.or_insert_with(|| frame_text(places, fields, address, is_caller));
            text.extend_from_slice(&frame.lines);
            if frame.is_last {
                break;
            }
        }
    }
}

fn frame_text(places: &Places, fields: FieldSet, address: Address, is_caller: bool) -> FrameText {
    let (
        mut text,
        TextOptions {
            stop_at,
            inlined_frames,
            ..
        },
    ) = (Vec::new(), places.options);
    if *inlined_frames {
        inlined(&mut text, places, fields, address, is_caller);
    }
    text.push(b'\t');
    hex(&mut text, address.value, 16);
    places.name(&mut text, address, fields);
    if fields.has(Field::SourceLine) {
        places.source_line(&mut text, "\n  ", address);
    }
    text.push(b'\n');
    let symbol = || places.decoding.session().symbol(&places.locate(address));
    let is_last = !stop_at.is_empty()
        && symbol().is_some_and(|symbol| stop_at.iter().any(|name| name == symbol.name));
    FrameText {
        lines: text.into(),
        is_last,
    }
}

/// The functions that were inlined at an address, the innermost first.
fn inlined(
    text: &mut Vec<u8>,
    places: &Places,
    fields: FieldSet,
    address: Address,
    is_caller: bool,
) {
    let location = places.locate(address);
    let Some((_, image)) = location.image else {
        return;
    };
    // A return address may already belong to the next inlined function.
    let mut frames = image.frames(location.offset.saturating_sub(is_caller.into()));
    frames.pop();
    let offset = places
        .decoding
        .session()
        .symbol(&location)
        .map(|symbol| symbol.offset);
    for frame in frames {
        text.push(b'\t');
        hex(text, address.value, 16);
        if fields.has(Field::Sym) {
            text.push(b' ');
            escape(
                text,
                frame.function.as_deref().unwrap_or("[unknown]").as_bytes(),
            );
            offset
                .filter(|_| fields.has(Field::SymOffset))
                .inspect(|offset| append!(text, "+{offset:#x}"));
        }
        text.extend_from_slice(b" (inlined)\n");
    }
}
