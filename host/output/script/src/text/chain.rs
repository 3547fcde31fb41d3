//! Call chains, a line for each frame.

use super::TextOptions;
use super::symbolizer::Symbolizer;
use crate::append;
use crate::digits::hex;
use crate::fields::{Field, FieldSet};
use ptframe_samples::Address;
use ptframe_text::escape;
use rustc_hash::FxHashMap;

/// About 40 MiB of text.
const MAX_FRAMES: usize = 300_000;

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
        symbolizer: &Symbolizer,
        fields: FieldSet,
        chain: &[Address],
    ) {
        if self.frames.len() > MAX_FRAMES {
            self.frames.clear();
        }
        text.push(b'\n');
        for (index, &address) in chain.iter().take(symbolizer.options.max_stack).enumerate() {
            let is_caller = index != 0 && symbolizer.options.inlined_frames;
            let entry = self.frames.entry((address, fields, is_caller));
            let frame = entry.or_insert_with(|| frame_text(symbolizer, fields, address, is_caller));
            text.extend_from_slice(&frame.lines);
            if frame.is_last {
                break;
            }
        }
    }
}

fn frame_text(
    symbolizer: &Symbolizer,
    fields: FieldSet,
    address: Address,
    is_caller: bool,
) -> FrameText {
    let (
        mut text,
        TextOptions {
            stop_at,
            inlined_frames,
            ..
        },
    ) = (Vec::new(), symbolizer.options);
    if *inlined_frames {
        inlined(&mut text, symbolizer, fields, address, is_caller);
    }
    text.push(b'\t');
    hex(&mut text, address.value, 16);
    symbolizer.name(&mut text, address, fields);
    if fields.has(Field::SourceLine) {
        symbolizer.source_line(&mut text, "\n  ", address);
    }
    text.push(b'\n');
    let symbol = || {
        symbolizer
            .decoding
            .session()
            .symbol(&symbolizer.locate(address))
    };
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
    symbolizer: &Symbolizer,
    fields: FieldSet,
    address: Address,
    is_caller: bool,
) {
    let location = symbolizer.locate(address);
    let Some((_, image)) = location.image else {
        return;
    };
    // A return address may already belong to the next inlined function.
    let mut frames = image.frames(location.offset.saturating_sub(is_caller.into()));
    frames.pop();
    let offset = symbolizer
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
