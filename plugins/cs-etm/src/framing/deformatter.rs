//! Extracts the bytes of one trace ID from a buffer.

use super::format::Framing;
use super::frame::{self, FRAME_LENGTH, NO_ID};
use super::frame_index::{FrameIndex, Jumps};
use super::frame_reader::{FrameReader, is_barrier};

/// The most bytes that are in view at a time.
const CAPACITY: usize = 16 << 10;
/// Room past `CAPACITY`, because the last frame is unpacked whole.
const SLACK: usize = 64;
/// How many bytes are extracted at a time, besides the lookahead, past the end of a [`Reach`].
const SHORT_STEP: usize = 256;

/// The trace of one ID in a buffer.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub buffer: &'a [u8],
    pub framing: Framing,
    pub trace_id: u8,
    /// The index of `buffer`, if it has one. It changes only the speed.
    pub index: Option<&'a FrameIndex>,
}

/// How far a caller expects to read, so that little is extracted in vain. It may read on.
#[derive(Clone, Copy)]
pub struct Reach {
    /// The offset in the buffer near which the caller will probably stop.
    pub end: usize,
    /// How many bytes must follow [`Deformatter::packet_limit`], unless the section ends.
    pub lookahead: usize,
}

impl Reach {
    /// The reach of a caller that reads a whole buffer.
    pub const WHOLE: Reach = Reach {
        end: usize::MAX,
        lookahead: 2048,
    };
}

/// Records which frame some extracted bytes came from, so that errors and sync points can be given
/// as offsets in the buffer.
#[derive(Clone, Copy)]
struct FrameSpan {
    /// The offset of the frame in the buffer.
    frame_offset: usize,
    /// The index in [`Deformatter::bytes`] of the first of the bytes.
    first_index: u32,
    /// A mask of the bytes' positions in the frame.
    positions: u16,
}

impl FrameSpan {
    /// Returns `positions` without those of the bytes before `index`.
    fn positions_from(&self, index: usize) -> u16 {
        let mut positions = self.positions;
        for _ in self.first_index as usize..index {
            // This clears the lowest set bit.
            positions &= positions.wrapping_sub(1);
        }
        positions
    }
}

/// What ends a section of a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SectionEnd {
    Barrier,
    EndOfBuffer,
}

/// A sliding view of one trace ID's bytes. They are extracted a little at a time, so that memory
/// use stays flat and they stay in the CPU's cache.
///
/// Barrier packets divide a buffer into *sections*. Trace was lost between two sections, so the
/// view never spans them.
pub struct Deformatter<'a> {
    buffer: &'a [u8],
    /// This is `None` for raw trace, which is only copied.
    frames: Option<FrameReader<'a>>,
    jumps: Option<Jumps<'a>>,
    reach: Reach,
    wanted_id: u8,
    /// The trace ID with which the next frame starts.
    current_id: u8,
    bytes: Vec<u8>,
    /// How many extracted bytes have left the view.
    dropped: u64,
    /// Where `bytes` came from, in order. Raw trace has no spans.
    spans: Vec<FrameSpan>,
    /// The index of the span that was last looked up.
    recent_span: usize,
    /// The offset in `buffer` at which `bytes` ends. With frames, it is only set at a section's
    /// end.
    end_offset: usize,
    /// This is set once `bytes` reaches the end of the section.
    section_end: Option<SectionEnd>,
}

impl<'a> Deformatter<'a> {
    /// Starts near `offset`, at the first frame that names the source's trace ID.
    pub fn near(source: Source<'a>, offset: usize, reach: Reach) -> Self {
        let mut deformatter = Deformatter::empty(source, offset, reach);
        deformatter.fill();
        deformatter
    }

    /// Starts exactly at `offset`. The byte there must belong to the source, as it does if the
    /// offset came from [`exact_offset`](Self::exact_offset).
    pub fn at(source: Source<'a>, offset: usize, reach: Reach) -> Self {
        let mut deformatter = Deformatter::empty(source, offset, reach);
        deformatter.unpack_first_frame(offset);
        deformatter.fill();
        deformatter
    }

    fn empty(source: Source<'a>, offset: usize, reach: Reach) -> Self {
        let has_frames = source.framing != Framing::Raw;
        let jumps = |index: &'a FrameIndex| index.jumps(source.trace_id, offset);
        Deformatter {
            buffer: source.buffer,
            frames: has_frames.then(|| FrameReader::new(source.buffer, source.framing, offset)),
            jumps: source.index.and_then(jumps),
            reach,
            wanted_id: source.trace_id,
            current_id: NO_ID,
            bytes: Vec::with_capacity(CAPACITY + SLACK),
            dropped: 0,
            spans: Vec::new(),
            recent_span: 0,
            end_offset: offset,
            section_end: None,
        }
    }

    /// Unpacks the frame that holds `offset`, and drops its bytes before that offset.
    fn unpack_first_frame(&mut self, offset: usize) {
        let Some(frames) = &mut self.frames else {
            return;
        };
        let Some((frame_offset, frame)) = frames.find(|(start, _)| start + FRAME_LENGTH > offset)
        else {
            return;
        };
        self.current_id = self.wanted_id;
        let positions = frame::unpack(
            &frame,
            &mut self.current_id,
            self.wanted_id,
            &mut self.bytes,
        );
        let earlier = positions & ((1 << offset.saturating_sub(frame_offset)) - 1);
        self.bytes.drain(..earlier.count_ones() as usize);
        self.spans.push(FrameSpan {
            frame_offset,
            first_index: 0,
            positions: positions & !earlier,
        });
    }

    /// Returns the bytes that are in view.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns how many bytes were extracted before the one at `index`.
    pub fn position(&self, index: usize) -> u64 {
        self.dropped + index as u64
    }

    /// Returns whether the view reaches the end of its section.
    pub fn reaches_section_end(&self) -> bool {
        self.section_end.is_some()
    }

    /// Returns the index before which packets may start. To read later ones, the caller must
    /// [`advance`](Self::advance) first, because their ends may be out of view.
    pub fn packet_limit(&self) -> usize {
        if self.reaches_section_end() {
            self.bytes.len()
        } else {
            self.bytes.len() - self.reach.lookahead
        }
    }

    /// Drops the first `count` bytes, and extracts more.
    pub fn advance(&mut self, count: usize) {
        self.bytes.drain(..count);
        self.dropped += count as u64;
        if !self.spans.is_empty() {
            let first_kept = self.find_span(count);
            self.spans.drain(..first_kept);
            self.spans[0].positions = self.spans[0].positions_from(count);
            for span in &mut self.spans {
                span.first_index = span.first_index.saturating_sub(count as u32);
            }
        }
        self.recent_span = 0;
        self.fill();
    }

    /// Moves from the end of a section to the next one. Returns false if there is none.
    pub fn next_section(&mut self) -> bool {
        if self.section_end != Some(SectionEnd::Barrier) {
            return false;
        }
        self.section_end = None;
        self.current_id = NO_ID;
        self.recent_span = 0;
        self.dropped += self.bytes.len() as u64;
        self.bytes.clear();
        self.spans.clear();
        self.fill();
        true
    }

    /// Extracts bytes until the view is full, the section ends, or the reach is covered.
    fn fill(&mut self) {
        self.extract(CAPACITY, self.reach.end);
        let length = self.bytes.len() + self.reach.lookahead + SHORT_STEP;
        self.extract(length.min(CAPACITY), usize::MAX);
    }

    /// Extracts bytes until `length` are in view, the offset `end` is passed, or the section ends.
    fn extract(&mut self, length: usize, end: usize) {
        if self.reaches_section_end() {
            return;
        }
        let Some(stored_frames) = &mut self.frames else {
            let rest = &self.buffer[self.end_offset..];
            let count = rest.len().min(length - self.bytes.len());
            let count = count.min(end.saturating_sub(self.end_offset));
            self.bytes.extend_from_slice(&rest[..count]);
            self.end_offset += count;
            self.section_end = (count == rest.len()).then_some(SectionEnd::EndOfBuffer);
            return;
        };
        // The loop works on local copies, because those stay in registers.
        let mut bytes = std::mem::take(&mut self.bytes);
        let mut spans = std::mem::take(&mut self.spans);
        let mut frames = stored_frames.clone();
        let mut current_id = self.current_id;
        let wanted_id = self.wanted_id;
        while bytes.len() < length && frames.offset() < end {
            // Until a frame gives an ID, the data may be ours without a change in the index.
            if current_id != wanted_id
                && current_id != NO_ID
                && let Some(jumps) = &mut self.jumps
            {
                frames.jump_to(jumps.target(self.buffer, frames.offset()));
            }
            let Some((frame_offset, frame)) = frames.next() else {
                self.section_end = Some(SectionEnd::EndOfBuffer);
                self.end_offset = self.buffer.len();
                break;
            };
            if is_barrier(&frame) {
                self.section_end = Some(SectionEnd::Barrier);
                self.end_offset = frame_offset;
                break;
            }
            let first_index = bytes.len() as u32;
            let positions = frame::unpack(&frame, &mut current_id, wanted_id, &mut bytes);
            if positions != 0 {
                spans.push(FrameSpan {
                    frame_offset,
                    first_index,
                    positions,
                });
            }
        }
        *stored_frames = frames;
        self.current_id = current_id;
        self.bytes = bytes;
        self.spans = spans;
    }

    /// Returns the index of the span that holds the byte at `index`.
    #[inline]
    fn find_span(&mut self, index: usize) -> usize {
        let is_reached = |span: &FrameSpan| span.first_index as usize <= index;
        // Look-ups mostly move on only a little, so the search starts at the last answer.
        let mut span = self.recent_span;
        if !self.spans.get(span).is_some_and(is_reached) {
            span = 0;
        }
        while self.spans.get(span + 1).is_some_and(is_reached) {
            span += 1;
            // No span has as many bytes as a frame, so this does not go too far.
            span += (index - self.spans[span].first_index as usize) / FRAME_LENGTH;
            span = span.min(self.spans.len() - 1);
        }
        self.recent_span = span;
        span
    }

    /// Returns the offset in the buffer of the frame that holds the byte at `index`. For raw trace,
    /// it is the offset of the byte itself.
    #[inline]
    pub fn frame_offset(&mut self, index: usize) -> usize {
        if self.frames.is_none() || index >= self.bytes.len() {
            return self.end_offset - self.bytes.len().saturating_sub(index);
        }
        let span = self.find_span(index);
        self.spans[span].frame_offset
    }

    /// Returns [`frame_offset`](Self::frame_offset) plus the byte's position in its frame.
    pub fn exact_offset(&mut self, index: usize) -> usize {
        let frame_offset = self.frame_offset(index);
        let Some(span) = self.spans.get(self.recent_span) else {
            return frame_offset;
        };
        frame_offset + span.positions_from(index).trailing_zeros() as usize
    }
}
