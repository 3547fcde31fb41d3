//! Decodes one segment: reads the packets of its chunks, and passes the committed elements to the
//! flow.

use std::ops::ControlFlow;

use memchr::memmem::Finder;
use ptframe_sdk::{Host, Input, Segment};

use crate::config::{Chunk, TraceConfig};
use crate::flow::{Flow, WorkerCache};
use crate::framing::{Deformatter, Reach};
use crate::packets::{Element, PacketError, Parser, a_sync_bytes, etm4, is_padding};
use crate::speculation::Speculation;
use crate::sync_point::SyncSequence;
use crate::unit::TraceUnit;

/// How many bytes after a change of context are searched for the timestamp that gives its time.
const TIMESTAMP_SEARCH_LENGTH: usize = 1024;
/// How many bytes must be in view at the start of a packet: the packet, and that search.
const LOOKAHEAD: usize = TIMESTAMP_SEARCH_LENGTH + 128;

/// Decodes from the segment's start up to the first sync point at or after its end.
pub fn decode(
    config: &TraceConfig,
    cache: &mut WorkerCache,
    input: &Input,
    segment: &Segment,
    host: &mut Host,
) {
    let chunks = config.chunks_from(segment.stream as usize, segment.start);
    if chunks.is_empty() || segment.start >= segment.end {
        return;
    }
    let mut flow = Flow::new(config, &chunks[0], input, cache, host);
    if segment.start == 0 {
        flow.start_stream();
    }
    for (index, chunk) in chunks.iter().enumerate() {
        let unit = &config.units[chunk.unit];
        let source = chunk.source(input, unit);
        let end = segment.end.clamp(chunk.stream_offset, chunk.stream_end());
        let reach = Reach {
            end: (end - chunk.stream_offset) as usize,
            lookahead: LOOKAHEAD,
        };
        let starts_at_sync_point = index == 0 && segment.start != 0;
        let deformatter = if starts_at_sync_point {
            let offset = (segment.start - chunk.stream_offset) as usize;
            Deformatter::at(source, offset, reach)
        } else {
            Deformatter::near(source, 0, reach)
        };
        if index != 0 {
            flow.start_chunk(chunk);
        }
        let mut reader = ChunkReader {
            config,
            stream: segment.stream as usize,
            chunk,
            unit,
            a_syncs: Finder::new(a_sync_bytes(unit.protocol)),
            deformatter,
            index: 0,
            synced: None,
            is_in_leading_padding: true,
            elements: Vec::new(),
        };
        if reader
            .read(&mut flow, starts_at_sync_point, segment.end)
            .is_break()
        {
            return;
        }
    }
    flow.end_stream();
}

/// Reads the packets of one chunk.
struct ChunkReader<'a> {
    config: &'a TraceConfig,
    stream: usize,
    chunk: &'a Chunk,
    unit: &'a TraceUnit,
    a_syncs: Finder<'static>,
    deformatter: Deformatter<'a>,
    /// The index of the next packet in the deformatter's bytes.
    index: usize,
    /// This is `None` while the reader waits for an A-sync.
    synced: Option<Synced<'a>>,
    /// Whether the section has had nothing but padding so far.
    is_in_leading_padding: bool,
    /// The elements of the current packet.
    elements: Vec<Element>,
}

/// The state that exists only while the reader knows where packets start.
struct Synced<'a> {
    parser: Parser<'a>,
    speculation: Speculation<'a>,
    /// Until the first Trace Info element, packets depend on earlier ones that were not read.
    has_trace_info: bool,
}

impl<'a> Synced<'a> {
    fn new(unit: &'a TraceUnit, parser: Parser<'a>, has_trace_info: bool) -> Self {
        Synced {
            parser,
            speculation: Speculation::new(unit, has_trace_info),
            has_trace_info,
        }
    }
}

impl<'a> ChunkReader<'a> {
    /// Reads to the end of the chunk, or breaks at the first sync point from `segment_end` on.
    fn read(
        &mut self,
        flow: &mut Flow<'a, '_>,
        starts_at_sync_point: bool,
        segment_end: u64,
    ) -> ControlFlow<()> {
        let mut at_segment_start = starts_at_sync_point;
        loop {
            // A-syncs are searched for apart from the packets, so that one is found even if a
            // damaged packet runs over it.
            let bytes = self.deformatter.bytes();
            let view_limit = self.deformatter.packet_limit();
            let packets_end = match self.a_syncs.find(&bytes[self.index..]) {
                Some(distance) => self.index + distance,
                None => bytes.len(),
            };
            self.read_packets(flow, packets_end.min(view_limit), packets_end);
            if self.index < view_limit {
                self.read_a_sync(flow, at_segment_start, segment_end)?;
                at_segment_start = false;
            } else if !self.deformatter.reaches_section_end() {
                self.deformatter.advance(self.index);
                self.index = 0;
            } else {
                self.update_offset(flow);
                self.drop_sync(flow);
                flow.close_gap();
                if !self.deformatter.next_section() {
                    return ControlFlow::Continue(());
                }
                self.index = 0;
                flow.restart();
                self.is_in_leading_padding = true;
            }
        }
    }

    /// Skips to the index `limit` while no A-sync has been found. A buffer that has wrapped starts
    /// in the middle of the trace, and those bytes are lost. Padding is not.
    fn skip_to(&mut self, flow: &mut Flow, limit: usize) {
        if self.is_in_leading_padding {
            let mut skipped = self.deformatter.bytes()[self.index..limit].iter();
            if let Some(length) = skipped.position(|&byte| !is_padding(self.unit.protocol, byte)) {
                self.is_in_leading_padding = false;
                self.index += length;
                self.update_offset(flow);
                flow.start_midway();
            }
        }
        self.index = limit;
    }

    /// Tells the flow where the next packet is, for errors and gaps.
    fn update_offset(&mut self, flow: &mut Flow) {
        flow.position = self.deformatter.position(self.index);
        flow.offset = self.chunk.stream_offset + self.deformatter.frame_offset(self.index) as u64;
    }

    /// Forgets the parser's state and the speculative elements, and waits for the next A-sync.
    fn drop_sync(&mut self, flow: &mut Flow) {
        if let Some(mut synced) = self.synced.take() {
            synced
                .speculation
                .discard(&mut |element| flow.apply(element));
        }
    }

    /// Reads an A-sync, and the rest of its sequence if it is a sync point. Breaks if the segment
    /// ends there.
    fn read_a_sync(
        &mut self,
        flow: &mut Flow,
        at_segment_start: bool,
        segment_end: u64,
    ) -> ControlFlow<()> {
        self.update_offset(flow);
        self.is_in_leading_padding = false;
        if self.synced.is_none() {
            flow.resynchronise();
        }
        let bytes = &self.deformatter.bytes()[self.index..];
        let Some(sequence) = SyncSequence::read(self.config, self.unit, &self.a_syncs, bytes)
        else {
            if self.synced.is_none() {
                self.synced = Some(Synced::new(self.unit, Parser::new(self.unit), false));
            }
            self.index += self.a_syncs.needle().len();
            return ControlFlow::Continue(());
        };
        if !at_segment_start {
            self.drop_sync(flow);
        }
        let last_byte = self
            .deformatter
            .exact_offset(self.index + sequence.length - 1);
        flow.expect_context(self.stream, self.chunk.stream_offset + last_byte as u64);
        if !at_segment_start {
            flow.end_at_sync_point(&sequence);
            let offset_in_chunk = self.deformatter.exact_offset(self.index);
            if self.chunk.stream_offset + offset_in_chunk as u64 >= segment_end {
                return ControlFlow::Break(());
            }
        }
        flow.start_at_sync_point(&sequence);
        self.index += sequence.length;
        self.synced = Some(Synced::new(self.unit, sequence.parser, true));
        ControlFlow::Continue(())
    }

    /// Reads the packets that start before the index `limit`. None may reach past the index `end`.
    fn read_packets(&mut self, flow: &mut Flow, limit: usize, end: usize) {
        while self.index < limit {
            let Some(synced) = &mut self.synced else {
                self.skip_to(flow, limit);
                return;
            };
            let bytes = self.deformatter.bytes();
            if let Parser::Etm4(parser) = &mut synced.parser
                && bytes[self.index] >= etm4::MIN_ATOM_HEADER
                && synced.has_trace_info
                && !parser.awaits_address()
            {
                let rest = &bytes[self.index..];
                flow.position = self.deformatter.position(self.index);
                self.index += flow.fast_path(parser, rest, limit - self.index);
            }
            self.update_offset(flow);
            if let Err(error) = self.read_packet(flow, end) {
                self.drop_sync(flow);
                let is_at_section_end =
                    end == self.deformatter.bytes().len() && self.deformatter.reaches_section_end();
                if error == PacketError::Truncated && is_at_section_end {
                    flow.end_midway();
                } else {
                    flow.bad_packet(error);
                }
            }
        }
    }

    /// Reads one packet, and passes its elements on. This is the slow path.
    fn read_packet(&mut self, flow: &mut Flow, end: usize) -> Result<(), PacketError> {
        let Some(synced) = &mut self.synced else {
            return Ok(());
        };
        let bytes = self.deformatter.bytes();
        self.index += synced
            .parser
            .read(&bytes[self.index..end], &mut self.elements)?;
        let is_context =
            |element: &Element| matches!(element, Element::Context(_) | Element::TraceOn);
        if self.elements.iter().any(is_context) {
            let last_byte = self.deformatter.exact_offset(self.index - 1);
            flow.expect_context(self.stream, self.chunk.stream_offset + last_byte as u64);
        }
        let bytes = self.deformatter.bytes();
        for element in &self.elements {
            match element {
                Element::TraceInfo { .. } => synced.has_trace_info = true,
                Element::Overflow | Element::Timestamp(_) => {}
                _ if !synced.has_trace_info => {
                    flow.skip_unsynced();
                    continue;
                }
                Element::Context(_) | Element::TraceOn if self.config.timing.is_timed() => {
                    let search_end = bytes.len().min(self.index + TIMESTAMP_SEARCH_LENGTH);
                    let ahead = &bytes[self.index..search_end];
                    flow.expect_timestamp(next_timestamp(synced.parser.clone(), ahead));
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

/// Returns the first timestamp in `bytes`, unless the trace is discontinuous or bad before it.
fn next_timestamp(mut parser: Parser, mut bytes: &[u8]) -> Option<u64> {
    let mut elements = Vec::new();
    loop {
        let length = parser.read(bytes, &mut elements).ok()?;
        bytes = &bytes[length..];
        for element in &elements {
            match element {
                Element::Timestamp(ticks) => return Some(*ticks),
                Element::TraceOn => return None,
                _ => {}
            }
        }
    }
}
