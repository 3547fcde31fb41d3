//! Lists packets in the manner of `perf report -D`.

use std::fmt::{self, Write};

use memchr::memmem::Finder;
use ptframe_sdk::Input;

use crate::config::TraceConfig;
use crate::framing::Deformatter;
use crate::packets::{self, Element, Parser, sync_pattern};
use crate::unit::TraceUnit;

/// Lists a buffer's fragments in order, and in each one the packets of one trace id after another.
pub fn buffer(
    layout: &TraceConfig,
    input: &Input,
    buffer: usize,
    out: &mut dyn Write,
) -> fmt::Result {
    let pieces = layout.pieces_of_buffer(buffer);
    for fragment in pieces.chunk_by(|left, right| left.range == right.range) {
        let (protocol, size) = (
            layout.units[fragment[0].unit].protocol,
            fragment[0].range.len(),
        );
        writeln!(
            out,
            "\n. ... CoreSight {} Trace data: size {size:#x} bytes",
            protocol.name()
        )?;
        for piece in fragment {
            let unit = &layout.units[piece.unit];
            let base = input.buffers[buffer]
                .offset
                .wrapping_add(piece.range.start as u64);
            let mut window = Deformatter::near(piece.bytes(input), piece.framing, unit.trace_id, 0);
            run(unit, base, &mut window, out)?;
            while window.next_run() {
                run(unit, base, &mut window, out)?;
            }
        }
    }
    Ok(())
}

fn run(unit: &TraceUnit, base: u64, window: &mut Deformatter, out: &mut dyn Write) -> fmt::Result {
    let syncs = Finder::new(sync_pattern(unit.protocol));
    let (mut parser, mut elements, mut at) = (None::<Parser>, Vec::new(), 0);
    let mut line = |window: &mut Deformatter, at, name: &str, details: &str| {
        let index = base.wrapping_add(window.exact_offset(at) as u64);
        writeln!(
            out,
            "\tIdx:{index}; ID:{:x};\t{name}{}{details}",
            unit.trace_id,
            if details.is_empty() { "" } else { " : " }
        )
    };
    if !window.bytes().is_empty() && !window.bytes().starts_with(syncs.needle()) {
        let name = if unit.protocol.is_etm4_family() {
            "I_NOT_SYNC"
        } else {
            "NOTSYNC"
        };
        line(window, 0, name, "skipped up to the first A-sync")?;
    }
    loop {
        let sync = syncs
            .find(&window.bytes()[at..])
            .map(|distance| at + distance);
        let (end, ready) = (sync.unwrap_or(window.bytes().len()), window.ready());
        while let Some(synced) = parser.as_mut().filter(|_| at < end.min(ready)) {
            match synced.read(&window.bytes()[at..end], &mut elements) {
                Ok(length) => {
                    let name = packets::name(unit.protocol, &window.bytes()[at..at + length]);
                    line(
                        window,
                        at,
                        name,
                        &elements
                            .iter()
                            .map(Element::to_string)
                            .collect::<Vec<_>>()
                            .join("; "),
                    )?;
                    at += length;
                }
                Err(damage) => {
                    let details =
                        format!("{} (header {:#04x})", damage.message(), window.bytes()[at]);
                    line(window, at, "BAD_SEQUENCE", &details)?;
                    parser = None;
                }
            }
        }
        at = at.max(end.min(ready));
        if at < ready {
            line(
                window,
                at,
                packets::name(unit.protocol, syncs.needle()),
                "Alignment Synchronisation.",
            )?;
            parser.get_or_insert_with(|| Parser::new(unit));
            at += syncs.needle().len();
        } else if window.is_last() {
            return Ok(());
        } else {
            window.slide(std::mem::take(&mut at));
        }
    }
}
