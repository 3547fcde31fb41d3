//! Seams: the sync points at which a stream can be split.
//!
//! A seam is an A-sync whose next packets restate all that decoding depends on. Decoding forgets everything at each
//! one, whether or not the stream is split there. That is why any split reports the same, even on damaged trace.

use memchr::memmem::Finder;
use ptframe_sdk::{Input, SyncPoint};

use crate::config::TraceConfig;
use crate::framing::Deformatter;
use crate::packets::{Element, Parser, sync_pattern};
use crate::unit::{ThreadIdRegister, TraceUnit};

/// The packets that restate everything take about 40 bytes.
const MAX_SEQUENCE_LENGTH: usize = 160;

pub struct SyncSequence<'a> {
    /// What the packets from the A-sync to the first atom say.
    pub elements: Vec<Element>,
    /// Their length.
    pub length: usize,
    /// The parser after them.
    pub parser: Parser<'a>,
    /// 0 in an untimed trace.
    pub time: u64,
}

impl<'a> SyncSequence<'a> {
    /// The seam at the A-sync that starts `bytes`, if it is one.
    pub fn read(
        layout: &TraceConfig,
        unit: &'a TraceUnit,
        syncs: &Finder,
        bytes: &[u8],
    ) -> Option<SyncSequence<'a>> {
        let start = syncs.needle().len();
        let bytes = &bytes[..bytes.len().min(MAX_SEQUENCE_LENGTH)];
        let bytes = &bytes[..syncs
            .find(&bytes[start..])
            .map_or(bytes.len(), |next| start + next)];
        let mut seam = SyncSequence {
            elements: Vec::new(),
            length: start,
            parser: Parser::new(unit),
            time: 0,
        };
        let mut elements = Vec::new();
        loop {
            let mut parser = seam.parser.clone();
            let length = parser.read(&bytes[seam.length..], &mut elements).ok()?;
            if let [Element::Atoms(_) | Element::InstructionAtoms(_), ..] = elements[..] {
                return seam.check(layout, unit);
            }
            seam.elements.append(&mut elements);
            (seam.length, seam.parser) = (seam.length + length, parser);
        }
    }

    fn check(mut self, layout: &TraceConfig, unit: &TraceUnit) -> Option<Self> {
        let (mut has_info, mut has_address, mut level) = (false, false, None);
        let mut has_thread = unit.thread_ids == ThreadIdRegister::Untraced;
        for element in &self.elements {
            match element {
                Element::TraceInfo { speculative: 0, .. } => has_info = true,
                Element::CycleCount(_) => {}
                _ if !has_info => return None,
                Element::TraceOn => has_address = false,
                Element::Address(_) => has_address = true,
                Element::Context(context) => {
                    level = Some(context.level);
                    has_thread |= unit.thread_ids.of(context).is_some();
                }
                // ETMv3 and PTM compress timestamps against those before the A-sync.
                Element::Timestamp(ticks) if unit.protocol.is_etm4_family() => {
                    self.time = layout.timing.time(*ticks)
                }
                Element::Timestamp(_) => {}
                _ => return None,
            }
        }
        // At level 0, only earlier trace tells whose user space it is.
        let has_levels = level? != 0 || !layout.tracks_outer_level;
        let has_time = self.time != 0 || !layout.timing.is_timed();
        self.time = if layout.timing.is_timed() {
            self.time
        } else {
            0
        };
        (has_address && has_thread && has_levels && has_time).then_some(self)
    }
}

/// The first seam of a stream at or after `from`.
pub fn next(layout: &TraceConfig, input: &Input, stream: usize, from: u64) -> Option<SyncPoint> {
    /// Frames restate the trace id far more often than this.
    const RUN_UP: usize = 1024;
    // A segment that starts at 0 is the stream's beginning, whatever lies there.
    let from = from.max(1);
    for piece in layout.pieces_from(stream, from) {
        let unit = &layout.units[piece.unit];
        let syncs = Finder::new(sync_pattern(unit.protocol));
        let start = (from.saturating_sub(piece.offset) as usize).saturating_sub(RUN_UP);
        let mut window = Deformatter::near(piece.bytes(input), piece.framing, unit.trace_id, start);
        loop {
            let ready = window.ready();
            let found: Vec<usize> = syncs
                .find_iter(window.bytes())
                .take_while(|&at| at < ready)
                .collect();
            for at in found {
                let offset = piece.offset + window.exact_offset(at) as u64;
                if offset >= from
                    && let Some(seam) =
                        SyncSequence::read(layout, unit, &syncs, &window.bytes()[at..])
                {
                    return Some(SyncPoint {
                        offset,
                        time: seam.time,
                        buffer: piece.buffer as u32,
                        reserved: 0,
                    });
                }
            }
            if !window.is_last() {
                window.slide(ready);
            } else if !window.next_run() {
                break;
            }
        }
    }
    None
}
