//! Reads the bytes of one stream, and finds its PSBs and intervals.

use super::header::{PSB_FINDER, PsbHeader};
use super::joined::JoinedBuffers;
use crate::packet::PSB;
use crate::settings::Settings;
use ptframe_sdk::{Buffer, Input, Piece};
use std::borrow::Cow;
use std::ops::Range;

const PSB_SIZE: u64 = PSB.len() as u64;
/// A PSB is the same two bytes eight times.
const PSB_PATTERN_SIZE: u64 = 2;
/// Nearly every header fits in this many bytes.
const SHORT_HEADER_SIZE: u64 = 256;
/// A search backwards for a PSB starts with this many bytes, and widens from there.
const FIRST_SEARCH_DISTANCE: u64 = 4096;
/// This limit on a search through earlier spans keeps many short samples from taking quadratic
/// time.
const MAX_SPANS_SEARCHED: usize = 16;

/// The trace from one PSB to the next, or to the end of its span.
pub struct Interval<'a> {
    /// The offset in the stream of its first byte, which is that of its PSB if it has one.
    pub offset: u64,
    pub bytes: Cow<'a, [u8]>,
    pub next: Next,
}

/// What follows an interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Another interval, without a gap.
    Psb,
    /// Trace that was lost, because the AUX area was full.
    FullBuffer,
    /// Trace that was overwritten before the next snapshot, or the end of the stream.
    Nothing,
}

impl Interval<'_> {
    /// The offset in the stream at which the interval ends.
    pub fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }
}

/// The bytes of one stream. Offsets count from its start, without padding.
#[derive(Clone, Copy)]
pub struct Trace<'a> {
    pub input: &'a Input<'a>,
    pub buffers: &'a JoinedBuffers,
}

impl<'a> Trace<'a> {
    /// The piece that holds `offset`, or the last piece if none does.
    pub fn piece(&self, offset: u64) -> &'a Piece {
        let queue = &self.buffers.queue;
        &queue.pieces[queue.piece_at(offset).min(queue.pieces.len() - 1)]
    }

    /// The TSC when perf copied the byte at `offset`, or 0 if that is unknown. It supplies the top
    /// byte, which TSC packets lack.
    pub fn reference_tsc(&self, offset: u64, settings: &Settings) -> u64 {
        let buffer = &self.input.buffers[self.piece(offset).buffer];
        if buffer.reference == 0 && buffer.time != 0 {
            settings.description.clock.ticks(buffer.time)
        } else {
            buffer.reference
        }
    }

    /// Converts `offset` to the one that perf prints, which counts the padding.
    pub fn padded_offset(&self, offset: u64) -> u64 {
        let piece = self.buffers.queue.piece_at(offset);
        offset + self.buffers.padding_before.get(piece).unwrap_or(&0)
    }

    /// The offset that perf prints for the PSB at `offset`, which is the first of its span.
    ///
    /// perf does not update the offset at such a PSB. So it prints that of the last PSB that was
    /// not the first of a span, or 0.
    pub fn offset_shown_after_gap(&self, offset: u64) -> u64 {
        let earlier_spans = &self.buffers.spans[..self.buffers.span_index(offset)];
        for span in earlier_spans.iter().rev().take(MAX_SPANS_SEARCHED) {
            if let Some(last) = self.interval_before(span.end - 1)
                && self.has_interval_before(last.offset)
            {
                return self.padded_offset(last.offset);
            }
        }
        0
    }

    /// The span that holds `offset`, or an empty range if none does.
    fn span(&self, offset: u64) -> Range<u64> {
        let span = self.buffers.spans.get(self.buffers.span_index(offset));
        span.cloned().unwrap_or(offset..offset)
    }

    /// The pieces from the one that holds the start of `range` to the last that starts in it.
    fn pieces_in(&self, range: Range<u64>) -> impl Iterator<Item = &'a Piece> {
        let queue = &self.buffers.queue;
        queue.pieces[queue.piece_at(range.start)..]
            .iter()
            .take_while(move |piece| piece.offset < range.end)
    }

    /// The bytes of `range`. They are copied only if they cross from one buffer to the next.
    fn bytes(&self, range: Range<u64>) -> Cow<'a, [u8]> {
        let mut parts = self.pieces_in(range.clone()).map(|piece| {
            let start = range.start.max(piece.offset) - piece.offset;
            let end = range.end.min(piece.end()) - piece.offset;
            &piece.bytes(self.input)[start as usize..end as usize]
        });
        let mut bytes = Cow::Borrowed(parts.next().unwrap_or_default());
        for part in parts {
            bytes.to_mut().extend_from_slice(part);
        }
        bytes
    }

    /// The offset of the first PSB that starts at or after `from`, in any span.
    pub fn next_psb(&self, from: u64) -> Option<u64> {
        self.buffers.spans[self.buffers.span_index(from)..]
            .iter()
            .find_map(|span| self.first_psb(from.max(span.start)..span.end))
    }

    /// The offset of the first PSB in `range`, which must end where its span does.
    fn first_psb(&self, range: Range<u64>) -> Option<u64> {
        if range.is_empty() {
            return None;
        }
        let search = |start: u64, bytes: &[u8]| Some(start + PSB_FINDER.find(bytes)? as u64);
        // Each piece is searched in place, and only the bytes around its end are copied.
        let mut found = self.pieces_in(range.clone()).find_map(|piece| {
            let start = range.start.max(piece.offset);
            let end = range.end.min(piece.end());
            let boundary_start = start.max(end.saturating_sub(PSB_SIZE));
            let boundary_end = range.end.min(end + PSB_SIZE);
            let inside = (start - piece.offset) as usize..(end - piece.offset) as usize;
            search(start, &piece.bytes(self.input)[inside])
                .or_else(|| search(boundary_start, &self.bytes(boundary_start..boundary_end)))
        })?;
        // The packet before a PSB may end in the same pattern, so the PSB is the last 16 bytes of
        // it.
        loop {
            let end = found + PSB_SIZE;
            let next_bytes = self.bytes(end..range.end.min(end + PSB_PATTERN_SIZE));
            if *next_bytes != PSB[..PSB_PATTERN_SIZE as usize] {
                return Some(found);
            }
            found += PSB_PATTERN_SIZE;
        }
    }

    /// The interval that starts with the PSB at `offset`.
    pub fn interval(&self, offset: u64) -> Interval<'a> {
        self.up_to_psb(offset, offset + PSB_SIZE)
    }

    /// The trace from a loss at `offset` to the first PSB after it, unless there is no such trace.
    pub fn interval_after_loss(&self, offset: u64) -> Option<Interval<'a>> {
        let interval = self.up_to_psb(offset, offset);
        (!interval.bytes.is_empty()).then_some(interval)
    }

    /// The trace from `offset` to the first PSB at or after `from`, or to the end of its span.
    fn up_to_psb(&self, offset: u64, from: u64) -> Interval<'a> {
        let span_end = self.span(offset).end;
        let (end, next) = match self.first_psb(from..span_end) {
            Some(psb) => (psb, Next::Psb),
            None if self.is_loss_at(span_end) => (span_end, Next::FullBuffer),
            None => (span_end, Next::Nothing),
        };
        Interval {
            offset,
            bytes: self.bytes(offset..end),
            next,
        }
    }

    /// Whether the AUX area was full at `offset`.
    pub fn is_loss_at(&self, offset: u64) -> bool {
        self.buffers.losses.binary_search(&offset).is_ok()
    }

    /// Whether the stream is a snapshot or a sample whose ring had overwritten earlier trace.
    pub fn has_wrapped(&self, settings: &Settings) -> bool {
        let first = &self.input.buffers[self.piece(0).buffer];
        let before_psb = self.up_to_psb(0, 0);
        let starts_midway = before_psb.bytes.iter().any(|&byte| byte != 0);
        let is_sample = first.flags & Buffer::IN_SAMPLE != 0;
        settings.buffers_overlap && (first.offset != 0 || starts_midway || is_sample)
    }

    /// Reads the header at `offset`, for a caller that needs only its time. Most headers are short,
    /// and then this saves the search for the end of the interval.
    pub fn header_for_time(&self, offset: u64, settings: &Settings) -> PsbHeader {
        let end = self.span(offset).end.min(offset + SHORT_HEADER_SIZE);
        let prefix = self.bytes(offset..end);
        let header = PsbHeader::read(&prefix, settings.errata);
        // A further PSB that starts inside the header would end the interval there.
        let fits = header.is_complete && header.end + PSB.len() <= prefix.len();
        if fits && PSB_FINDER.find(&prefix[PSB.len()..]).is_none() {
            header
        } else {
            PsbHeader::read(&self.interval(offset).bytes, settings.errata)
        }
    }

    /// The last interval that starts before `offset` in the same span.
    pub fn interval_before(&self, offset: u64) -> Option<Interval<'a>> {
        let span = self.span(offset);
        let mut distance = FIRST_SEARCH_DISTANCE;
        loop {
            let from = offset.saturating_sub(distance).max(span.start);
            let next = |psb: &u64| self.first_psb(psb + PSB_SIZE..span.end);
            let psbs = std::iter::successors(self.first_psb(from..span.end), next);
            if let Some(psb) = psbs.take_while(|&psb| psb < offset).last() {
                return Some(self.interval(psb));
            }
            if from == span.start {
                return None;
            }
            distance *= 4;
        }
    }

    /// Whether an interval leads into the PSB at `offset` without a gap.
    pub fn has_interval_before(&self, offset: u64) -> bool {
        let span = self.span(offset);
        if self.is_loss_at(span.start) {
            // Decoding starts at the stream's first PSB, so no loss before that has an interval.
            return span.start < offset && self.next_psb(0) != Some(offset);
        }
        self.first_psb(span).is_some_and(|first| first < offset)
    }

    /// The offsets of the PSBs at or after `from`, across gaps.
    pub fn psbs(self, mut from: u64) -> impl Iterator<Item = u64> {
        std::iter::from_fn(move || {
            let psb = self.next_psb(from)?;
            from = psb + PSB_SIZE;
            Some(psb)
        })
    }

    /// The intervals from the first PSB at or after `from` on, across gaps.
    pub fn intervals(self, mut from: u64) -> impl Iterator<Item = Interval<'a>> {
        std::iter::from_fn(move || {
            let interval = self.interval(self.next_psb(from)?);
            from = interval.end();
            Some(interval)
        })
    }
}
