//! Call chains, with a line for each frame.

use super::symbolizer::Symbolizer;
use crate::digits::{ADDRESS_WIDTH, hex};
use crate::fields::{Field, FieldSet};
use ptframe_images::SourceLine;
use ptframe_samples::Address;
use ptframe_text::{append, escape};
use rustc_hash::FxHashMap;

/// The most frames that are cached. They are about 40 MiB of text.
const MAX_FRAMES: usize = 300_000;

/// All that the text of a frame depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FrameKey {
    address: Address,
    fields: FieldSet,
    /// The address is one to return to. This is noted only where inlined functions are shown.
    is_return_address: bool,
}

struct FrameText {
    lines: Box<[u8]>,
    /// `--stop-bt` names its function, so the chain ends here.
    is_last: bool,
}

/// Prints call chains, and caches the text of their frames.
#[derive(Default)]
pub struct Chains {
    frames: FxHashMap<FrameKey, FrameText>,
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
        let options = symbolizer.options;
        for (index, &address) in chain.iter().take(options.max_stack).enumerate() {
            let key = FrameKey {
                address,
                fields,
                is_return_address: index != 0 && options.inlined_frames,
            };
            let entry = self.frames.entry(key);
            let frame = entry.or_insert_with(|| frame_text(symbolizer, key));
            text.extend_from_slice(&frame.lines);
            if frame.is_last {
                break;
            }
        }
    }
}

fn frame_text(symbolizer: &Symbolizer, frame: FrameKey) -> FrameText {
    let mut text = Vec::new();
    let mut line_of_call = None;
    if symbolizer.options.inlined_frames {
        line_of_call = inlined_functions(&mut text, symbolizer, frame);
    }
    text.push(b'\t');
    hex(&mut text, frame.address.value, ADDRESS_WIDTH);
    symbolizer.symbol_and_dso(&mut text, frame.address, frame.fields);
    if frame.fields.has(Field::SourceLine) {
        match line_of_call {
            Some(line) => source_line(&mut text, symbolizer, &line),
            None => symbolizer.source_line(&mut text, "\n  ", frame.address),
        }
    }
    text.push(b'\n');
    FrameText {
        lines: text.into(),
        is_last: ends_chain(symbolizer, frame.address),
    }
}

fn ends_chain(symbolizer: &Symbolizer, address: Address) -> bool {
    let stop_at = &symbolizer.options.stop_at;
    if stop_at.is_empty() {
        return false;
    }
    let symbol = symbolizer.symbol_at(address);
    symbol.is_some_and(|symbol| stop_at.iter().any(|name| name == symbol.name))
}

/// Appends a line for each function that was inlined at the address, the innermost first. If there
/// is any, returns the line at which the real function calls the outermost.
fn inlined_functions(
    text: &mut Vec<u8>,
    symbolizer: &Symbolizer,
    frame: FrameKey,
) -> Option<SourceLine> {
    let location = symbolizer.locate(frame.address);
    let (_, image) = location.image?;
    // A return address may already belong to the next inlined function, so look inside the call.
    let offset = location
        .offset
        .saturating_sub(frame.is_return_address.into());
    let mut functions = image.frames(offset);
    let real_function = functions.pop()?;
    if functions.is_empty() {
        return None;
    }
    let symbol = symbolizer.session().symbol(&location);
    for inlined in functions {
        text.push(b'\t');
        hex(text, frame.address.value, ADDRESS_WIDTH);
        if frame.fields.has(Field::Sym) {
            let name = inlined.function.as_deref().unwrap_or("[unknown]");
            text.push(b' ');
            escape(text, name.as_bytes());
            if frame.fields.has(Field::SymOffset)
                && let Some(symbol) = &symbol
            {
                append!(text, "+{:#x}", symbol.offset);
            }
        }
        text.extend_from_slice(b" (inlined)");
        if frame.fields.has(Field::SourceLine)
            && let Some(line) = &inlined.source
        {
            source_line(text, symbolizer, line);
        }
        text.push(b'\n');
    }
    real_function.source
}

fn source_line(text: &mut Vec<u8>, symbolizer: &Symbolizer, line: &SourceLine) {
    let line = if symbolizer.options.full_source_paths {
        format!("{line:#}")
    } else {
        line.to_string()
    };
    text.extend_from_slice(b"\n  ");
    escape(text, line.as_bytes());
}
