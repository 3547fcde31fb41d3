//! Prints the steps whose lines are cached, many at a time.
//!
//! Printing such a line is only two copies, of its head and of its body. But finding the body takes
//! three loads in a row (step, list of bodies, text), which often miss the CPU's caches. So steps
//! are queued, and each load is made for all of them in a loop of its own, where the misses
//! overlap.
//!
//! A head or body is copied as a block of fixed size, and the next one overwrites the excess. That
//! spares most of the branches on its length.

use super::site_cache::SiteCache;
use super::span::Span;
use ptframe_sdk::{MAX_PATH_EDGES, prefetch};
use std::mem::MaybeUninit;

/// The length of the queue. The text of this many steps stays in the CPU's fastest caches.
const MAX_STEPS: usize = 128;
/// Few steps have more lines than this. So this many are always listed, without a test of how many
/// there are, and the next step overwrites the excess.
const USUAL_LINES: usize = 4;
/// A head or body that does not fit its block gets one that is this much larger. If it does not fit
/// that either, it is copied exactly.
const SECOND_BLOCK: usize = 96;

/// How many lines ahead the text of a body is prefetched.
const LINES_AHEAD: usize = 12;
const CACHE_LINE_BYTES: usize = 64;
const PREFETCHED_CACHE_LINES: usize = 4;

#[derive(Clone, Copy, Default)]
struct QueuedStep {
    head: Span,
    step: u32,
    /// Its part of the list of bodies, once that is looked up.
    bodies: Span,
}

/// Where the two parts of a line are.
#[derive(Clone, Copy, Default)]
pub struct Line {
    pub head: Span,
    pub body: Span,
}

/// The steps that wait to be printed. Their heads and bodies are copied in blocks of these sizes,
/// which most should fit.
pub struct RepeatQueue<const HEAD_BLOCK: usize, const BODY_BLOCK: usize> {
    steps: [QueuedStep; MAX_STEPS],
    count: usize,
    /// Room for the lines of a full queue.
    lines: Vec<Line>,
}

impl<const HEAD_BLOCK: usize, const BODY_BLOCK: usize> Default
    for RepeatQueue<HEAD_BLOCK, BODY_BLOCK>
{
    fn default() -> Self {
        RepeatQueue {
            steps: [QueuedStep::default(); MAX_STEPS],
            count: 0,
            lines: vec![Line::default(); MAX_STEPS * MAX_PATH_EDGES + USUAL_LINES],
        }
    }
}

impl<const HEAD_BLOCK: usize, const BODY_BLOCK: usize> RepeatQueue<HEAD_BLOCK, BODY_BLOCK> {
    /// Queues the cached steps at the start of `tokens` while there is room, and says how many.
    #[inline]
    pub fn queue(&mut self, head: Span, tokens: &[u32], cache: &SiteCache) -> usize {
        let mut taken = 0;
        for (slot, &step) in self.steps[self.count..].iter_mut().zip(tokens) {
            if !cache.has_step(step) {
                break;
            }
            slot.head = head;
            slot.step = step;
            taken += 1;
        }
        self.count += taken;
        taken
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.count == MAX_STEPS
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Appends the lines of all queued steps, and empties the queue. The queued heads are parts of
    /// `heads`. Returns the lines.
    pub fn print(&mut self, text: &mut Vec<u8>, heads: &[u8], cache: &SiteCache) -> &[Line] {
        let all_bodies = cache.step_bodies();
        let steps = &mut self.steps[..self.count];
        self.count = 0;
        for step in steps.iter_mut() {
            step.bodies = cache.of_step(step.step);
            prefetch(all_bodies, step.bodies.start as usize);
        }
        let mut line_count = 0;
        for &QueuedStep { head, bodies, .. } in steps.iter() {
            let lines = &mut self.lines[line_count..];
            let length = bodies.length as usize;
            match all_bodies[bodies.start as usize..].first_chunk::<USUAL_LINES>() {
                Some(usual) if length <= USUAL_LINES => list_lines(lines, head, usual),
                _ => list_lines(lines, head, bodies.of(all_bodies)),
            }
            line_count += length;
        }
        let lines = &self.lines[..line_count];
        append_with_best_vectors::<HEAD_BLOCK, BODY_BLOCK>(text, lines, heads, cache.text());
        lines
    }
}

/// Fills the start of `lines` with a line for each body.
#[inline(always)]
fn list_lines(lines: &mut [Line], head: Span, bodies: &[Span]) {
    for (line, &body) in lines[..bodies.len()].iter_mut().zip(bodies) {
        *line = Line { head, body };
    }
}

/// Runs [`append`] with the widest vector instructions that the CPU has.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn append_with_best_vectors<const HEAD_BLOCK: usize, const BODY_BLOCK: usize>(
    text: &mut Vec<u8>,
    lines: &[Line],
    heads: &[u8],
    bodies: &[u8],
) {
    append::<HEAD_BLOCK, BODY_BLOCK>(text, lines, heads, bodies);
}

#[inline(always)]
fn append<const HEAD_BLOCK: usize, const BODY_BLOCK: usize>(
    text: &mut Vec<u8>,
    lines: &[Line],
    heads: &[u8],
    bodies: &[u8],
) {
    let line_length = |line: &Line| line.head.length as usize + line.body.length as usize;
    let total: usize = lines.iter().map(line_length).sum();
    text.reserve(total + HEAD_BLOCK.max(BODY_BLOCK) + SECOND_BLOCK);
    let room = text.spare_capacity_mut();
    let mut length = 0;
    for (index, line) in lines.iter().enumerate() {
        if let Some(later) = lines.get(index + LINES_AHEAD) {
            let start = later.body.start as usize;
            for cache_line in 0..PREFETCHED_CACHE_LINES {
                prefetch(bodies, start + CACHE_LINE_BYTES * cache_line);
            }
        }
        length += copy::<HEAD_BLOCK>(&mut room[length..], heads, line.head);
        length += copy::<BODY_BLOCK>(&mut room[length..], bodies, line.body);
    }
    // SAFETY: `copy` has written each of these bytes.
    unsafe { text.set_len(text.len() + length) };
}

/// Writes at least the span to the start of `room`, and returns its length.
#[inline(always)]
fn copy<const BLOCK: usize>(room: &mut [MaybeUninit<u8>], source: &[u8], span: Span) -> usize {
    let source = &source[span.start as usize..];
    let length = span.length as usize;
    if length <= BLOCK && source.len() >= BLOCK {
        write(room, &source[..BLOCK]);
    } else if length <= BLOCK + SECOND_BLOCK && source.len() >= BLOCK + SECOND_BLOCK {
        write(room, &source[..BLOCK + SECOND_BLOCK]);
    } else {
        write(room, &source[..length]);
    }
    length
}

/// Copies `bytes` to the start of `room`. It is `write_copy_of_slice` for Rust before 1.93.
#[inline(always)]
fn write(room: &mut [MaybeUninit<u8>], bytes: &[u8]) {
    // SAFETY: `MaybeUninit<u8>` has the layout of `u8`, and nothing is written through this slice.
    let bytes = unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) };
    room[..bytes.len()].copy_from_slice(bytes);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_of_any_width_give_each_piece_exactly() {
        let source: Vec<u8> = (0..600_u32).map(|index| (index * 7 % 251) as u8).collect();
        let spans = || {
            (0..300).flat_map(|length| [0, 33, 600 - length].map(|start| Span { start, length }))
        };
        let lines: Vec<Line> = spans()
            .zip(spans().rev())
            .map(|(head, body)| Line { head, body })
            .collect();
        let pieces = lines.iter().flat_map(|line| [line.head, line.body]);
        let expected: Vec<u8> = [1]
            .iter()
            .chain(pieces.flat_map(|span| span.of(&source)))
            .copied()
            .collect();
        for append in [
            append::<64, 160>,
            append_with_best_vectors::<64, 160>,
            append_with_best_vectors::<160, 64>,
        ] {
            let mut text = vec![1];
            append(&mut text, &lines, &source, &source);
            assert_eq!(text, expected);
        }
    }
}
