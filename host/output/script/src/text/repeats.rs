//! Prints the steps whose lines are known, many at a time.
//!
//! A line is two copies, but finding its text takes three loads in a row, which often miss the CPU's caches. So steps
//! are queued, and each load is made for all of them in a loop of its own, where the misses overlap.

use super::site_cache::{SiteCache, Span};
use ptframe_sdk::{MAX_PATH_EDGES, prefetch};
use std::mem::MaybeUninit;

/// Their text stays in the CPU's fastest caches.
const MAX_STEPS: usize = 128;
/// Few steps have more lines than this, so that many are listed without asking how many there are.
const USUAL_LINES: usize = 4;
/// Pieces are copied as whole blocks, and the next overwrites the excess. That spares most branches on their length.
pub const HEAD_BLOCK: usize = 64;
const BODY_BLOCK: usize = 160;
/// A longer piece gets a block that is this much larger, and the rest an exact copy.
const SECOND_BLOCK: usize = 96;

#[derive(Clone, Copy, Default)]
struct Queued {
    head: Span,
    step: u32,
    /// Its part of the list of bodies, once that is looked up.
    bodies: Span,
}

#[derive(Clone, Copy, Default)]
struct Line {
    head: Span,
    body: Span,
}

pub struct Repeats {
    steps: [Queued; MAX_STEPS],
    count: usize,
    lines: Vec<Line>,
}

impl Default for Repeats {
    fn default() -> Self {
        let lines = vec![Line::default(); MAX_STEPS * MAX_PATH_EDGES + USUAL_LINES];
        Repeats {
            steps: [Queued::default(); _],
            count: 0,
            lines,
        }
    }
}

impl Repeats {
    /// Queues the known steps at the start of `tokens` while there is room, and says how many.
    #[inline]
    pub fn queue(&mut self, head: Span, tokens: &[u32], cache: &SiteCache) -> usize {
        let mut taken = 0;
        for (slot, &step) in self.steps[self.count..]
            .iter_mut()
            .zip(tokens)
            .take_while(|(_, step)| cache.has_step(**step))
        {
            (slot.head, slot.step, taken) = (head, step, taken + 1);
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

    pub fn print(&mut self, text: &mut Vec<u8>, heads: &[u8], cache: &SiteCache) {
        let (bodies, steps) = (
            cache.step_bodies(),
            &mut self.steps[..std::mem::take(&mut self.count)],
        );
        for step in steps.iter_mut() {
            step.bodies = cache.of_step(step.step);
            prefetch(bodies, step.bodies.start as usize);
        }
        let mut count = 0;
        for &Queued {
            head, bodies: list, ..
        } in steps.iter()
        {
            let mut list_lines = |bodies: &[Span]| {
                let lines = &mut self.lines[count..][..bodies.len()];
                lines
                    .iter_mut()
                    .zip(bodies)
                    .for_each(|(line, &body)| *line = Line { head, body });
            };
            match bodies[list.start as usize..].first_chunk::<USUAL_LINES>() {
                Some(usual) if list.length as usize <= USUAL_LINES => list_lines(usual),
                _ => list_lines(list.of(bodies)),
            }
            count += list.length as usize;
        }
        append_with_best_vectors(text, &self.lines[..count], heads, cache.text());
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn append_with_best_vectors(text: &mut Vec<u8>, lines: &[Line], heads: &[u8], bodies: &[u8]) {
    append(text, lines, heads, bodies);
}

#[inline(always)]
fn append(text: &mut Vec<u8>, lines: &[Line], heads: &[u8], bodies: &[u8]) {
    const LINES_AHEAD: usize = 12;
    text.reserve(
        lines
            .iter()
            .map(|line| line.head.length as usize + line.body.length as usize)
            .sum::<usize>()
            + BODY_BLOCK
            + SECOND_BLOCK,
    );
    let (room, mut length) = (text.spare_capacity_mut(), 0);
    for (index, line) in lines.iter().enumerate() {
        if let Some(later) = lines.get(index + LINES_AHEAD) {
            (0..4).for_each(|line| prefetch(bodies, later.body.start as usize + 64 * line));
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
    let (source, length) = (&source[span.start as usize..], span.length as usize);
    if length <= BLOCK && source.len() >= BLOCK {
        room[..BLOCK].write_copy_of_slice(&source[..BLOCK]);
    } else if length <= BLOCK + SECOND_BLOCK && source.len() >= BLOCK + SECOND_BLOCK {
        room[..BLOCK + SECOND_BLOCK].write_copy_of_slice(&source[..BLOCK + SECOND_BLOCK]);
    } else {
        room[..length].write_copy_of_slice(&source[..length]);
    }
    length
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
        for append in [append, append_with_best_vectors] {
            let mut text = vec![1];
            append(&mut text, &lines, &source, &source);
            assert_eq!(text, expected);
        }
    }
}
