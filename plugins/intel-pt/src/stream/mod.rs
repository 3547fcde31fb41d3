//! The buffers of one AUX area as one stream of bytes, divided at its PSBs into intervals.

mod header;
mod overlap;

pub use header::PsbHeader;

use crate::packet::PSB;
use crate::settings::Settings;
use memchr::memmem::Finder;
use ptframe_sdk::{Buffer, Input, Piece, Queue};
use std::{borrow::Cow, ops::Range, sync::LazyLock};

static PSB_FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(&PSB));

/// perf pads each buffer with zeros to a multiple of 8 bytes.
const MAX_PADDING: usize = 7;
const SHORT_HEADER: u64 = 256;

/// Where the pieces of a stream lie.
pub struct JoinedBuffers {
    pub queue: Queue,
    /// The stretches of trace without a gap.
    stretches: Vec<Range<u64>>,
    /// For each piece, the padding that was left out before it.
    padding: Vec<u64>,
}

impl JoinedBuffers {
    pub fn all(input: &Input, settings: &Settings) -> Vec<JoinedBuffers> {
        let (queues, padding) = if settings.buffers_overlap {
            overlap::queues(input)
        } else {
            whole_queues(input)
        };
        queues
            .into_iter()
            .map(|queue| JoinedBuffers::new(queue, &padding))
            .collect()
    }

    /// Leaves out each buffer's padding, which could otherwise fall inside a packet.
    fn new(padded: Queue, padding: &[usize]) -> JoinedBuffers {
        let queue = Queue {
            pieces: Vec::new(),
            ..padded
        };
        let mut layout = JoinedBuffers {
            queue,
            stretches: Vec::new(),
            padding: Vec::new(),
        };
        for piece in &padded.pieces {
            let padding = Some(padding[piece.buffer])
                .filter(|&padding| padding < piece.range.len())
                .unwrap_or(0);
            let start = layout.queue.length();
            layout.padding.push(piece.offset - start);
            layout.queue.push(
                piece.buffer,
                piece.range.start..piece.range.end - padding,
                piece.continues,
            );
            match layout.stretches.last_mut().filter(|_| piece.continues) {
                Some(stretch) => stretch.end = layout.queue.length(),
                None => layout.stretches.push(start..layout.queue.length()),
            }
        }
        layout
    }
}

/// The queues, and for each buffer the padding at its end, which the next one's offset tells.
fn whole_queues(input: &Input) -> (Vec<Queue>, Vec<usize>) {
    let (queues, mut sizes) = (Queue::all(input), vec![0; input.buffers.len()]);
    for [piece, next] in queues.iter().flat_map(|queue| queue.pieces.array_windows()) {
        sizes[piece.buffer] = padding(&input.buffers[piece.buffer], &input.buffers[next.buffer]);
    }
    (queues, sizes)
}

fn padding(buffer: &Buffer, next: &Buffer) -> usize {
    let size = usize::try_from(next.offset.wrapping_sub(buffer.offset)).unwrap_or(usize::MAX);
    let rest = buffer.bytes.get(size..).unwrap_or_default();
    if rest.len() <= MAX_PADDING && rest.iter().all(|&byte| byte == 0) {
        rest.len()
    } else {
        0
    }
}

/// The trace from one PSB to the next, or to the end of its stretch.
pub struct Interval<'a> {
    pub offset: u64,
    pub bytes: Cow<'a, [u8]>,
    /// Whether another interval follows without a gap.
    pub continues: bool,
}

impl Interval<'_> {
    pub fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }
}

/// A stream's bytes.
#[derive(Clone, Copy)]
pub struct Trace<'a> {
    pub input: &'a Input<'a>,
    pub layout: &'a JoinedBuffers,
}

impl<'a> Trace<'a> {
    /// The piece that holds `offset`, or the last.
    pub fn piece(&self, offset: u64) -> &'a Piece {
        let pieces = &self.layout.queue.pieces;
        &pieces[self.layout.queue.piece_at(offset).min(pieces.len() - 1)]
    }

    /// The recorder's reading of the TSC when it copied the byte at `offset`, or 0.
    pub fn reference(&self, offset: u64, settings: &Settings) -> u64 {
        match &self.input.buffers[self.piece(offset).buffer] {
            Buffer {
                reference: 0,
                time: time @ 1..,
                ..
            } => settings.description.clock.ticks(*time),
            buffer => buffer.reference,
        }
    }

    /// `offset` as perf counts it, with the padding.
    pub fn padded_offset(&self, offset: u64) -> u64 {
        offset
            + self
                .layout
                .padding
                .get(self.layout.queue.piece_at(offset))
                .unwrap_or(&0)
    }

    /// What perf prints as the offset of the first PSB of a stretch: that of the last PSB that was not one, or 0.
    pub fn offset_shown_after_gap(&self, offset: u64) -> u64 {
        let stretches = &self.layout.stretches;
        let earlier = &stretches[..stretches.partition_point(|stretch| stretch.end <= offset)];
        // The limit keeps many short samples from taking quadratic time.
        let mut lasts = earlier
            .iter()
            .rev()
            .take(16)
            .filter_map(|stretch| self.interval_before(stretch.end - 1));
        lasts
            .find(|last| self.is_continued_at(last.offset))
            .map_or(0, |last| self.padded_offset(last.offset))
    }

    fn stretch(&self, offset: u64) -> Range<u64> {
        let stretches = &self.layout.stretches;
        stretches
            .get(stretches.partition_point(|stretch| stretch.end <= offset))
            .cloned()
            .unwrap_or(offset..offset)
    }

    /// Borrowed, unless the range crosses from one buffer to the next.
    fn bytes(&self, range: Range<u64>) -> Cow<'a, [u8]> {
        let pieces = &self.layout.queue.pieces[self.layout.queue.piece_at(range.start)..];
        let mut parts = pieces
            .iter()
            .take_while(|piece| piece.offset < range.end)
            .map(|piece| {
                let (start, end) = (range.start.max(piece.offset), range.end.min(piece.end()));
                &piece.bytes(self.input)
                    [(start - piece.offset) as usize..(end - piece.offset) as usize]
            });
        let mut bytes = Cow::Borrowed(parts.next().unwrap_or_default());
        parts.for_each(|part| bytes.to_mut().extend_from_slice(part));
        bytes
    }

    /// The first PSB that starts at or after `from`.
    pub fn next_psb(&self, from: u64) -> Option<u64> {
        self.layout.stretches[self
            .layout
            .stretches
            .partition_point(|stretch| stretch.end <= from)..]
            .iter()
            .find_map(|stretch| self.first_psb(from.max(stretch.start)..stretch.end))
    }

    /// The first PSB in a range that ends where its stretch does.
    fn first_psb(&self, range: Range<u64>) -> Option<u64> {
        let size = PSB.len() as u64;
        let find = |range: Range<u64>| {
            PSB_FINDER
                .find(&self.bytes(range.clone()))
                .map(|at| range.start + at as u64)
        };
        let pieces = &self.layout.queue.pieces[self.layout.queue.piece_at(range.start)..];
        let mut found = pieces
            .iter()
            .take_while(|piece| piece.offset < range.end)
            .find_map(|piece| {
                let start = range.start.max(piece.offset);
                let seam =
                    start.max(piece.end().saturating_sub(size))..range.end.min(piece.end() + size);
                find(start..piece.end()).or_else(|| find(seam))
            })?;
        // The packet before may end in the same two bytes, so the PSB is the last 16 of the run.
        while *self.bytes(found + size..range.end.min(found + size + 2)) == PSB[..2] {
            found += 2;
        }
        Some(found)
    }

    /// The interval that starts with the PSB at `offset`.
    pub fn interval(&self, offset: u64) -> Interval<'a> {
        let end = self.stretch(offset).end;
        let next = self.first_psb(offset + PSB.len() as u64..end);
        Interval {
            offset,
            bytes: self.bytes(offset..next.unwrap_or(end)),
            continues: next.is_some(),
        }
    }

    /// What the header at `offset` says about time. Most are short, and then the interval's end is not searched for.
    pub fn header_for_time(&self, offset: u64, settings: &Settings) -> PsbHeader {
        let start = self.bytes(offset..self.stretch(offset).end.min(offset + SHORT_HEADER));
        let header = PsbHeader::read(&start, settings.errata);
        let is_whole = header.is_complete && header.end + PSB.len() <= start.len();
        match is_whole && PSB_FINDER.find(&start[PSB.len()..]).is_none() {
            true => header,
            false => PsbHeader::read(&self.interval(offset).bytes, settings.errata),
        }
    }

    /// The last interval of its stretch that starts before `offset`.
    pub fn interval_before(&self, offset: u64) -> Option<Interval<'a>> {
        let stretch = self.stretch(offset);
        let mut distance = 4096;
        loop {
            let from = offset.saturating_sub(distance).max(stretch.start);
            let after = |psb: &u64| self.first_psb(psb + PSB.len() as u64..stretch.end);
            let psbs = std::iter::successors(self.first_psb(from..stretch.end), after);
            match psbs.take_while(|&psb| psb < offset).last() {
                Some(psb) => return Some(self.interval(psb)),
                None if from == stretch.start => return None,
                None => distance *= 4,
            }
        }
    }

    /// Whether an interval runs into the PSB at `offset`.
    pub fn is_continued_at(&self, offset: u64) -> bool {
        self.first_psb(self.stretch(offset))
            .is_some_and(|first| first < offset)
    }

    /// The PSBs at or after `from`, across gaps.
    pub fn psbs(self, from: u64) -> impl Iterator<Item = u64> {
        let mut from = from;
        std::iter::from_fn(move || {
            self.next_psb(from)
                .inspect(|psb| from = psb + PSB.len() as u64)
        })
    }

    /// The intervals from the first PSB at or after `from`, across gaps.
    pub fn intervals(self, from: u64) -> impl Iterator<Item = Interval<'a>> {
        let mut from = from;
        std::iter::from_fn(move || {
            let interval = self.interval(self.next_psb(from)?);
            from = interval.end();
            Some(interval)
        })
    }
}
