//! Finds out from a raw trace's packets what no option says: where its frames start, which of its
//! sources are instruction trace, and whether it has timestamps.

use std::cmp::Reverse;

use memchr::memmem::Finder;

use crate::framing::{Deformatter, FRAME_LENGTH, Framing, Reach, Source, count_data};
use crate::packets::{Element, PacketError, Parser, a_sync_bytes};
use crate::unit::TraceUnit;

/// A survey ends after about this many bytes of packets. That is several periods between A-syncs.
const SURVEY_LENGTH: usize = 12 << 10;
/// The start of the frames is judged on a part of the file of this length at a time.
const WINDOW_LENGTH: usize = 64 << 10;
/// If this many parts have no packets, the file is taken to start with a frame.
const MAX_WINDOWS: usize = 64;
/// Only this many of the busiest sources are asked. Misaligned frames seem to have dozens.
const MAX_SOURCES: usize = 3;

/// How much a source's bytes are like the trace of a protocol.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// They have no A-sync.
    Unlike,
    /// They may be an ITM's, because a bad packet follows most A-syncs.
    Doubtful,
    Alike,
}

/// What the first packets of one source are like.
#[derive(Default)]
pub struct Survey {
    /// The A-sync of ETMv3 and PTM is the same as an ITM's sync packet.
    shares_a_sync_with_itm: bool,
    a_syncs: usize,
    bad_packets: usize,
    /// The length of the good packets.
    good_bytes: usize,
    /// The length of those that follow a Trace Info or I-sync packet, and so can be decoded.
    decodable_bytes: usize,
    pub has_timestamps: bool,
}

impl Survey {
    /// Reads the packets of `unit` in a buffer, from its first A-sync on.
    pub fn of(buffer: &[u8], framing: Framing, unit: &TraceUnit) -> Survey {
        let a_sync = a_sync_bytes(unit.protocol);
        let a_syncs = Finder::new(a_sync);
        let source = Source {
            buffer,
            framing,
            trace_id: unit.trace_id,
            index: None,
        };
        let mut deformatter = Deformatter::near(source, 0, Reach::WHOLE);
        let mut survey = Survey {
            shares_a_sync_with_itm: !unit.protocol.is_etm4_family(),
            ..Survey::default()
        };
        let first = loop {
            if let Some(index) = a_syncs.find(deformatter.bytes()) {
                break index;
            } else if !deformatter.reaches_section_end() {
                deformatter.advance(deformatter.packet_limit());
            } else if !deformatter.next_section() {
                return survey;
            }
        };
        if !deformatter.reaches_section_end() {
            deformatter.advance(first);
        }
        let bytes = deformatter.bytes();
        let mut starts = a_syncs.find_iter(bytes).peekable();
        while let Some(start) = starts.next()
            && survey.good_bytes < SURVEY_LENGTH
        {
            let end = starts.peek().copied().unwrap_or(bytes.len());
            survey.add_packets(&bytes[start + a_sync.len()..end], unit);
        }
        survey
    }

    /// Judges whether the source is a trace unit of this protocol.
    pub fn likeness(&self) -> Likeness {
        if self.a_syncs == 0 {
            Likeness::Unlike
        } else if self.shares_a_sync_with_itm && 2 * self.bad_packets > self.a_syncs {
            Likeness::Doubtful
        } else {
            Likeness::Alike
        }
    }

    /// Reads the packets between two A-syncs, up to the first bad one.
    fn add_packets(&mut self, mut bytes: &[u8], unit: &TraceUnit) {
        let mut parser = Parser::new(unit);
        let mut elements = Vec::new();
        let mut has_trace_info = false;
        let mut has_timestamps = false;
        self.a_syncs += 1;
        while !bytes.is_empty() {
            let length = match parser.read(bytes, &mut elements) {
                Ok(length) => length,
                Err(PacketError::Truncated) => break,
                Err(_) => {
                    self.bad_packets += 1;
                    return;
                }
            };
            for element in &elements {
                has_trace_info |= matches!(element, Element::TraceInfo { .. });
                has_timestamps |= matches!(element, Element::Timestamp(1..));
            }
            self.good_bytes += length;
            if has_trace_info {
                self.decodable_bytes += length;
            }
            bytes = &bytes[length..];
        }
        // Damage can look like a timestamp, so only those in sound trace count.
        self.has_timestamps |= has_timestamps;
    }
}

/// Returns the offset of the first whole frame in a capture that has no frame synchronisation
/// packets, as from an SWO pin. It is the offset that gives the most packets.
pub fn find_first_frame(buffer: &[u8], unit: &TraceUnit) -> usize {
    for window in buffer.chunks(WINDOW_LENGTH).take(MAX_WINDOWS) {
        let offsets = 0..FRAME_LENGTH.min(window.len());
        let scores = offsets.map(|offset| (score(&window[offset..], unit), Reverse(offset)));
        if let Some((1.., Reverse(offset))) = scores.max() {
            return offset;
        }
    }
    0
}

/// Returns how much like trace some bytes are, if they are taken to start with a frame.
fn score(frames: &[u8], unit: &TraceUnit) -> usize {
    let counts = count_data(frames, Framing::Memory);
    let mut ids: Vec<u8> = TraceUnit::VALID_TRACE_IDS.collect();
    ids.sort_by_key(|&id| Reverse(counts[usize::from(id)]));
    let score_of = |&trace_id: &u8| {
        let unit = TraceUnit {
            trace_id,
            ..unit.clone()
        };
        let survey = Survey::of(frames, Framing::Memory, &unit);
        survey.decodable_bytes / (1 + survey.bad_packets)
    };
    ids[..MAX_SOURCES].iter().map(score_of).sum()
}
