//! Finds the sync points at which a stream can be split.
//!
//! Not every A-sync is a sync point. The packets between it and the next atom must restate all that
//! decoding depends on: the address, the context and, if the trace has them, the thread and the
//! time. Decoding forgets everything else at each sync point, whether or not the stream is split
//! there. That is why any split reports the same, even on damaged trace.

use memchr::memmem::Finder;
use ptframe_sdk::{Input, SyncPoint};

use crate::config::{Chunk, TraceConfig};
use crate::framing::{Deformatter, Reach};
use crate::packets::{Element, Parser, a_sync_bytes};
use crate::unit::{ThreadIdRegister, TraceUnit};

/// How many bytes are read to judge an A-sync. The packets that restate everything take about 40.
const MAX_SEQUENCE_LENGTH: usize = 160;

/// A search starts this many bytes early, to learn the current trace ID. Frames repeat the ID far
/// more often than this.
const TRACE_ID_LOOKBEHIND: usize = 1024;

/// The packets at a sync point, from the A-sync up to the first atom.
pub struct SyncSequence<'a> {
    /// The elements of the packets.
    pub elements: Vec<Element>,
    /// The length of the packets in bytes.
    pub length: usize,
    /// The state of the parser after the packets.
    pub parser: Parser<'a>,
    /// The time at the sync point, or 0 in an untimed trace.
    pub time: u64,
}

impl<'a> SyncSequence<'a> {
    /// Reads the packets from the A-sync that starts `bytes`. Returns `None` if it is not a sync
    /// point.
    pub fn read(
        config: &TraceConfig,
        unit: &'a TraceUnit,
        a_syncs: &Finder,
        bytes: &[u8],
    ) -> Option<SyncSequence<'a>> {
        let a_sync_length = a_syncs.needle().len();
        let mut bytes = &bytes[..bytes.len().min(MAX_SEQUENCE_LENGTH)];
        if let Some(distance) = a_syncs.find(&bytes[a_sync_length..]) {
            bytes = &bytes[..a_sync_length + distance];
        }
        let mut sequence = SyncSequence {
            elements: Vec::new(),
            length: a_sync_length,
            parser: Parser::new(unit),
            time: 0,
        };
        let mut elements = Vec::new();
        loop {
            // The packet with the first atom is not part of the sequence, so a copy reads ahead.
            let mut parser = sequence.parser.clone();
            let length = parser.read(&bytes[sequence.length..], &mut elements).ok()?;
            if let [Element::Atoms(_) | Element::InstructionAtoms(_), ..] = elements[..] {
                break;
            }
            sequence.elements.append(&mut elements);
            sequence.length += length;
            sequence.parser = parser;
        }
        sequence.time = time_if_sync_point(&sequence.elements, config, unit)?;
        Some(sequence)
    }
}

/// Checks that the elements after an A-sync restate all that decoding depends on. If they do,
/// returns their time, which is 0 in an untimed trace.
fn time_if_sync_point(elements: &[Element], config: &TraceConfig, unit: &TraceUnit) -> Option<u64> {
    let mut has_trace_info = false;
    let mut has_address = false;
    let mut knows_thread = unit.thread_id_register == ThreadIdRegister::Untraced;
    let mut level = None;
    let mut time = 0;
    for element in elements {
        match element {
            Element::TraceInfo {
                speculation_depth: 0,
                ..
            } => has_trace_info = true,
            Element::CycleCount(_) => {}
            _ if !has_trace_info => return None,
            Element::TraceOn => has_address = false,
            Element::Address(_) => has_address = true,
            Element::Context(context) => {
                level = Some(context.level);
                knows_thread |= context.thread_id(unit.thread_id_register).is_some();
            }
            Element::Timestamp(ticks) if unit.protocol.is_etm4_family() => {
                time = config.timing.convert(*ticks);
            }
            // ETMv3 and PTM compress timestamps against those before the A-sync.
            Element::Timestamp(_) => {}
            _ => return None,
        }
    }
    // At EL0, only earlier trace tells whether this is the user space of the host or of a guest.
    let needs_outer_level = level? == 0 && config.tracks_outer_level;
    // In a guest's kernel, only earlier trace tells whether it has just switched threads.
    let needs_last_switch = level? == 1 && config.guests.follows_switches();
    if !has_address || !knows_thread || needs_outer_level || needs_last_switch {
        return None;
    }
    if !config.timing.is_timed() {
        return Some(0);
    }
    (time != 0).then_some(time)
}

/// Returns the first sync point of a stream at or after the offset `from`.
pub fn find_next(
    config: &TraceConfig,
    input: &Input,
    stream: usize,
    from: u64,
) -> Option<SyncPoint> {
    // A segment that starts at 0 is the stream's beginning, whatever lies there.
    let from = from.max(1);
    let chunks = config.chunks_from(stream, from);
    chunks
        .iter()
        .find_map(|chunk| find_in_chunk(config, input, chunk, from))
}

/// Returns the first sync point in `chunk` at or after the stream offset `from`.
fn find_in_chunk(
    config: &TraceConfig,
    input: &Input,
    chunk: &Chunk,
    from: u64,
) -> Option<SyncPoint> {
    let unit = &config.units[chunk.unit];
    let a_syncs = Finder::new(a_sync_bytes(unit.protocol));
    let from_in_chunk = from.saturating_sub(chunk.stream_offset) as usize;
    let start = from_in_chunk.saturating_sub(TRACE_ID_LOOKBEHIND);
    let reach = Reach {
        end: from_in_chunk,
        lookahead: MAX_SEQUENCE_LENGTH,
    };
    let mut deformatter = Deformatter::near(chunk.source(input, unit), start, reach);
    loop {
        let limit = deformatter.packet_limit();
        let candidates: Vec<usize> = a_syncs
            .find_iter(deformatter.bytes())
            .take_while(|&index| index < limit)
            .collect();
        for index in candidates {
            let offset = chunk.stream_offset + deformatter.exact_offset(index) as u64;
            if offset < from {
                continue;
            }
            let bytes = &deformatter.bytes()[index..];
            if let Some(sequence) = SyncSequence::read(config, unit, &a_syncs, bytes) {
                return Some(SyncPoint {
                    offset,
                    time: sequence.time,
                    buffer: chunk.buffer as u32,
                    reserved: 0,
                });
            }
        }
        if !deformatter.reaches_section_end() {
            deformatter.advance(limit);
        } else if !deformatter.next_section() {
            return None;
        }
    }
}
