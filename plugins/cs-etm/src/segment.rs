//! Decodes one segment: reads the packets of its pieces, and feeds what is certain to the flow.

use std::ops::ControlFlow;

use memchr::memmem::Finder;
use ptframe_sdk::{Host, Input, Segment, error};

use crate::config::{Chunk, TraceConfig};
use crate::flow::{Flow, WorkerCache};
use crate::framing::Deformatter;
use crate::packets::{Element, PacketError, Parser, etm4, sync_pattern};
use crate::speculation::Speculation;
use crate::sync_point::SyncSequence;
use crate::unit::TraceUnit;

/// How many bytes to search for the timestamp that dates a new context.
const TIMESTAMP_SEARCH: usize = Deformatter::LOOKAHEAD / 2;

pub fn decode(
    layout: &TraceConfig,
    cache: &mut WorkerCache,
    input: &Input,
    segment: &Segment,
    host: &mut Host,
) {
    let pieces = layout.pieces_from(segment.stream as usize, segment.start);
    let Some(first) = pieces.first().filter(|_| segment.start < segment.end) else {
        return;
    };
    let mut flow = Flow::new(layout, first, input.wants, cache, host);
    if segment.start == 0 {
        flow.start_stream();
    }
    for (index, piece) in pieces.iter().enumerate() {
        let (unit, bytes) = (&layout.units[piece.unit], piece.bytes(input));
        let starts_at_seam = index == 0 && segment.start != 0;
        let window = match starts_at_seam {
            true => Deformatter::at(
                bytes,
                piece.framing,
                unit.trace_id,
                (segment.start - piece.offset) as usize,
            ),
            false => Deformatter::near(bytes, piece.framing, unit.trace_id, 0),
        };
        if index != 0 {
            flow.start_piece(piece);
        }
        let syncs = Finder::new(sync_pattern(unit.protocol));
        let mut reader = Reader {
            layout,
            piece,
            unit,
            syncs,
            window,
            at: 0,
            synced: None,
            elements: Vec::new(),
        };
        if reader
            .read(&mut flow, starts_at_seam, segment.end)
            .is_break()
        {
            return;
        }
    }
    flow.end_stream();
}

struct Reader<'a> {
    layout: &'a TraceConfig,
    piece: &'a Chunk,
    unit: &'a TraceUnit,
    syncs: Finder<'static>,
    window: Deformatter<'a>,
    /// The index in the window of the next packet.
    at: usize,
    /// Absent while waiting for an A-sync.
    synced: Option<Synced<'a>>,
    elements: Vec<Element>,
}

struct Synced<'a> {
    parser: Parser<'a>,
    speculation: Speculation<'a>,
    /// Until the first TraceInfo, packets depend on some that were not read.
    has_trace_info: bool,
}

impl<'a> Reader<'a> {
    /// Reads to the end of the piece, or breaks at the first seam from `end` on.
    fn read(
        &mut self,
        flow: &mut Flow<'a, '_>,
        mut starts_at_seam: bool,
        end: u64,
    ) -> ControlFlow<()> {
        if !starts_at_seam {
            self.await_first_sync(flow);
        }
        loop {
            // Searching for A-syncs apart from the packets finds them even where a damaged packet runs over one.
            let (bytes, ready) = (self.window.bytes(), self.window.ready());
            let sync = self
                .syncs
                .find(&bytes[self.at..])
                .map(|distance| self.at + distance);
            let packets_end = sync.unwrap_or(bytes.len());
            self.read_packets(flow, packets_end.min(ready), packets_end);
            if self.at < ready {
                self.read_sync(flow, std::mem::take(&mut starts_at_seam), end)?;
            } else if !self.window.is_last() {
                self.window.slide(std::mem::take(&mut self.at));
            } else {
                self.locate(flow);
                self.drop_sync(flow);
                flow.close_gap();
                if !self.window.next_run() {
                    return ControlFlow::Continue(());
                }
                self.at = 0;
                flow.restart();
                self.await_first_sync(flow);
            }
        }
    }

    /// A buffer that has wrapped starts in the middle of packets.
    fn await_first_sync(&mut self, flow: &mut Flow) {
        if self
            .window
            .bytes()
            .iter()
            .take(self.syncs.needle().len() - 1)
            .any(|&byte| byte != 0)
        {
            self.locate(flow);
            flow.open_gap(error::LOST_DATA);
        }
    }

    fn locate(&mut self, flow: &mut Flow) {
        flow.offset = self.piece.offset + self.window.offset(self.at) as u64;
    }

    fn drop_sync(&mut self, flow: &mut Flow) {
        if let Some(mut synced) = self.synced.take() {
            synced
                .speculation
                .abandon(&mut |element| flow.apply(element));
        }
    }

    fn read_sync(&mut self, flow: &mut Flow, starts_segment: bool, end: u64) -> ControlFlow<()> {
        self.locate(flow);
        if self.synced.is_none() {
            flow.close_gap();
        }
        let fresh = |parser, has_trace_info| Synced {
            parser,
            speculation: Speculation::new(self.unit, has_trace_info),
            has_trace_info,
        };
        let Some(seam) = SyncSequence::read(
            self.layout,
            self.unit,
            &self.syncs,
            &self.window.bytes()[self.at..],
        ) else {
            self.synced
                .get_or_insert_with(|| fresh(Parser::new(self.unit), false));
            self.at += self.syncs.needle().len();
            return ControlFlow::Continue(());
        };
        let synced = fresh(seam.parser.clone(), true);
        if !starts_segment {
            self.drop_sync(flow);
            flow.end_at(&seam);
            if self.piece.offset + self.window.exact_offset(self.at) as u64 >= end {
                return ControlFlow::Break(());
            }
        }
        flow.start_at(&seam);
        (self.at, self.synced) = (self.at + seam.length, Some(synced));
        ControlFlow::Continue(())
    }

    /// Reads the packets that start before `limit`. None reaches past `end`.
    fn read_packets(&mut self, flow: &mut Flow, limit: usize, end: usize) {
        while self.at < limit {
            let Some(synced) = &mut self.synced else {
                return self.at = limit;
            };
            let bytes = self.window.bytes();
            if let Parser::Etm4(parser) = &mut synced.parser
                && bytes[self.at] >= etm4::FIRST_ATOM_HEADER
                && synced.has_trace_info
                && !parser.awaits_address()
            {
                self.at +=
                    flow.follow_paths(&mut parser.history, &bytes[self.at..], limit - self.at);
            }
            self.locate(flow);
            if let Err(damage) = self.read_packet(flow, end) {
                self.drop_sync(flow);
                flow.lose_sync(damage);
            }
        }
    }

    fn read_packet(&mut self, flow: &mut Flow, end: usize) -> Result<(), PacketError> {
        let Some(synced) = &mut self.synced else {
            return Ok(());
        };
        let bytes = self.window.bytes();
        self.at += synced
            .parser
            .read(&bytes[self.at..end], &mut self.elements)?;
        for &element in &self.elements {
            match element {
                Element::TraceInfo { .. } => synced.has_trace_info = true,
                Element::Overflow | Element::Timestamp(_) => {}
                _ if !synced.has_trace_info => continue,
                Element::Context(_) | Element::TraceOn if self.layout.timing.is_timed() => {
                    let ahead = &bytes[self.at..bytes.len().min(self.at + TIMESTAMP_SEARCH)];
                    flow.expect(next_timestamp(synced.parser.clone(), ahead));
                }
                _ => {}
            }
            synced
                .speculation
                .push(element, &mut |element| flow.apply(element))?;
        }
        if self.elements.last() == Some(&Element::Discard) {
            self.synced = None;
        }
        Ok(())
    }
}

/// The first timestamp in `bytes`, unless trace stops before it.
fn next_timestamp(mut parser: Parser, mut bytes: &[u8]) -> Option<u64> {
    let mut elements = Vec::new();
    loop {
        bytes = &bytes[parser.read(bytes, &mut elements).ok()?..];
        for element in &elements {
            match element {
                Element::Timestamp(ticks) => return Some(*ticks),
                Element::TraceOn => return None,
                _ => {}
            }
        }
    }
}
