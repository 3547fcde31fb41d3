//! Works out which bytes of which buffers make up each stream.

use super::overlap;
use super::padding::{PaddedQueues, whole_queues};
use crate::settings::Settings;
use ptframe_sdk::{Input, Queue};
use ptframe_x86::FullBuffers;
use std::ops::Range;

/// The buffers of one AUX area, joined into a stream without their padding and their overlaps.
pub struct JoinedBuffers {
    /// The part of each buffer that belongs to the stream.
    pub queue: Queue,
    /// The ranges of the stream that have no gap, in order.
    pub(super) spans: Vec<Range<u64>>,
    /// The offsets at which the AUX area was full, in order. Each is the end of a span.
    pub(super) losses: Vec<u64>,
    /// For each piece of the queue, the total padding that was left out before it.
    pub(super) padding_before: Vec<u64>,
}

impl JoinedBuffers {
    /// Joins the buffers of every AUX area of the recording.
    pub fn all(input: &Input, settings: &Settings) -> Vec<JoinedBuffers> {
        let PaddedQueues { queues, padding } = if settings.buffers_overlap {
            overlap::trimmed_queues(input)
        } else {
            whole_queues(input)
        };
        let mut all: Vec<JoinedBuffers> = queues
            .into_iter()
            .map(|queue| JoinedBuffers::without_padding(queue, &padding))
            .collect();
        // A ring that overwrites itself is never full.
        if !settings.buffers_overlap {
            let full_buffers = FullBuffers::find(input);
            for joined in &mut all {
                joined.split_at_losses(full_buffers.offsets_in(&joined.queue, input));
            }
        }
        all
    }

    /// Ends a span at each of `losses`, so that no packet is put together from both sides of one.
    fn split_at_losses(&mut self, losses: Vec<u64>) {
        let mut ends: Vec<u64> = self.spans.iter().map(|span| span.end).collect();
        ends.extend(&losses);
        ends.sort_unstable();
        ends.dedup();
        let starts = std::iter::once(0).chain(ends.iter().copied());
        self.spans = starts.zip(&ends).map(|(start, &end)| start..end).collect();
        self.losses = losses;
    }

    /// Removes the `padding` of each buffer from a queue, and finds the queue's spans.
    fn without_padding(padded: Queue, padding: &[usize]) -> JoinedBuffers {
        let mut queue = Queue {
            pieces: Vec::new(),
            ..padded
        };
        let mut spans: Vec<Range<u64>> = Vec::new();
        let mut padding_before = Vec::new();
        for piece in &padded.pieces {
            let mut range = piece.range.clone();
            // No piece may become empty, because `padding_before` has an entry for each.
            if padding[piece.buffer] < range.len() {
                range.end -= padding[piece.buffer];
            }
            let start = queue.length();
            padding_before.push(piece.offset - start);
            queue.push(piece.buffer, range, piece.continues);
            match spans.last_mut() {
                Some(span) if piece.continues => span.end = queue.length(),
                _ => spans.push(start..queue.length()),
            }
        }
        JoinedBuffers {
            queue,
            spans,
            losses: Vec::new(),
            padding_before,
        }
    }

    /// The index of the span that holds `offset`, or the number of spans if none does.
    pub(super) fn span_index(&self, offset: u64) -> usize {
        self.spans.partition_point(|span| span.end <= offset)
    }
}
