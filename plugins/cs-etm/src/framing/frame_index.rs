//! An index of the frames at which each trace ID's data resumes.
//!
//! Each trace unit that shares a sink is decoded by itself. With the index, its reader jumps over
//! the other units' frames, so a buffer costs about the same however many units wrote it.
//!
//! For example, if frames 0, 1 and 5 hold the data of ID 0x10 and frames 2 to 4 that of 0x12, the
//! index has 0 and 5 for the first ID and 2 for the second. A reader of 0x10 goes from frame to
//! frame until frame 2 changes the ID, and then jumps to frame 5.

use ptframe_sdk::prefetch;

use super::format::Framing;
use super::frame::{self, FRAME_LENGTH, NO_ID};
use super::frame_reader::{FrameReader, is_barrier, trace_ids};

/// The number of bytes of a buffer within which a frame's number fits in 16 bits.
const PAGE_LENGTH: usize = FRAME_LENGTH << u16::BITS;
/// A shorter buffer is read whole in less time than its index takes to use.
const MIN_INDEXED_LENGTH: usize = 512;
/// A reader prefetches the frame that it will reach after this many jumps.
const PREFETCH_DISTANCE: usize = 8;

/// The offsets of some frames, in ascending order and in two bytes each.
#[derive(Debug, Default)]
struct FrameList {
    /// The number of each frame within its page.
    numbers: Vec<u16>,
    /// For each page but the last, the index in `numbers` at which it ends.
    page_ends: Vec<usize>,
}

impl FrameList {
    #[inline]
    fn push(&mut self, offset: usize) {
        while self.page_ends.len() < offset / PAGE_LENGTH {
            self.page_ends.push(self.numbers.len());
        }
        self.numbers.push(number_in_page(offset));
    }
}

fn number_in_page(offset: usize) -> u16 {
    (offset % PAGE_LENGTH / FRAME_LENGTH) as u16
}

/// A position in a [`FrameList`].
#[derive(Clone, Copy)]
struct ListCursor<'a> {
    numbers: &'a [u16],
    page_ends: &'a [usize],
    index: usize,
    page: usize,
    /// The offset of the frame at `index`, or `usize::MAX` at the end of the list.
    offset: usize,
}

impl<'a> ListCursor<'a> {
    /// Starts at the frame that holds `offset`, or else at the first one after it.
    fn new(list: &'a FrameList, offset: usize) -> Self {
        let page = offset / PAGE_LENGTH;
        let end_of = |page| *list.page_ends.get(page).unwrap_or(&list.numbers.len());
        let page_start = page.checked_sub(1).map_or(0, end_of);
        let numbers = &list.numbers[page_start..end_of(page)];
        let earlier = numbers.partition_point(|&number| number < number_in_page(offset));
        let mut cursor = ListCursor {
            numbers: &list.numbers,
            page_ends: &list.page_ends,
            index: 0,
            page,
            offset: 0,
        };
        cursor.move_to(page_start + earlier);
        cursor
    }

    #[inline(always)]
    fn move_to(&mut self, index: usize) {
        self.index = index;
        while self
            .page_ends
            .get(self.page)
            .is_some_and(|&end| end <= index)
        {
            self.page += 1;
        }
        self.offset = self.offset_at(index).unwrap_or(usize::MAX);
    }

    /// Returns the offset of an entry, which is only right if it lies in the current page.
    #[inline(always)]
    fn offset_at(&self, index: usize) -> Option<usize> {
        let number = usize::from(*self.numbers.get(index)?);
        Some(self.page * PAGE_LENGTH + number * FRAME_LENGTH)
    }

    /// Moves on to the first frame at or after `offset`, and returns its offset.
    #[inline(always)]
    fn seek(&mut self, offset: usize) -> usize {
        while self.offset < offset {
            self.move_to(self.index + 1);
        }
        self.offset
    }
}

/// The index of a buffer whose frames lie one after another. It takes two bytes for each change of
/// trace ID.
#[derive(Debug, Default)]
pub struct FrameIndex {
    /// Each trace ID with the frames that change to it, in the order of their first appearance.
    changes: Vec<(u8, FrameList)>,
    barriers: FrameList,
}

impl FrameIndex {
    /// Reads a buffer's frames. Returns the trace IDs that they name, in the order of their first
    /// appearance, and an index if one would save time.
    pub fn scan(bytes: &[u8], framing: Framing) -> (Vec<u8>, Option<FrameIndex>) {
        if framing == Framing::Raw {
            return (Vec::new(), None);
        }
        if framing != Framing::Memory || bytes.len() < MIN_INDEXED_LENGTH {
            return (trace_ids(bytes, framing), None);
        }
        let mut index = FrameIndex::of(bytes);
        let ids: Vec<u8> = index.changes.iter().map(|&(id, _)| id).collect();
        if ids.len() < 2 {
            return (ids, None);
        }
        for (_, list) in &mut index.changes {
            list.numbers.shrink_to_fit();
        }
        (ids, Some(index))
    }

    fn of(bytes: &[u8]) -> FrameIndex {
        let mut index = FrameIndex::default();
        let mut slot_by_id = [None; NO_ID as usize];
        let mut current_id = NO_ID;
        for (offset, frame) in FrameReader::new(bytes, Framing::Memory, 0) {
            for id in frame::ids(&frame) {
                if id == current_id {
                    continue;
                }
                current_id = id;
                let slot = *slot_by_id[usize::from(id)].get_or_insert_with(|| {
                    index.changes.push((id, FrameList::default()));
                    (index.changes.len() - 1) as u8
                });
                index.changes[usize::from(slot)].1.push(offset);
            }
            if is_barrier(&frame) {
                index.barriers.push(offset);
                current_id = NO_ID;
            }
        }
        index
    }

    /// Returns the jumps of a reader of `trace_id` that starts at `offset`.
    pub(super) fn jumps(&self, trace_id: u8, offset: usize) -> Option<Jumps<'_>> {
        let (_, changes) = self.changes.iter().find(|&&(id, _)| id == trace_id)?;
        Some(Jumps {
            changes: ListCursor::new(changes, offset),
            barriers: ListCursor::new(&self.barriers, offset),
        })
    }
}

/// The frames that the reader of one trace ID must not jump over.
#[derive(Clone, Copy)]
pub(super) struct Jumps<'a> {
    changes: ListCursor<'a>,
    barriers: ListCursor<'a>,
}

impl Jumps<'_> {
    /// Returns the offset of the first such frame from `offset` on, or else the end of `buffer`.
    #[inline(always)]
    pub fn target(&mut self, buffer: &[u8], offset: usize) -> usize {
        let change = self.changes.seek(offset);
        let barrier = self.barriers.seek(offset);
        // The frames lie too far apart for the CPU to guess the next ones.
        if let Some(later) = self
            .changes
            .offset_at(self.changes.index + PREFETCH_DISTANCE)
        {
            prefetch(buffer, later);
            prefetch(buffer, later + 2 * FRAME_LENGTH - 1);
        }
        change.min(barrier).min(buffer.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_finds_its_frames_across_empty_pages() {
        let offsets = [
            0,
            32,
            PAGE_LENGTH - 16,
            3 * PAGE_LENGTH,
            4 * PAGE_LENGTH + 48,
        ];
        let mut list = FrameList::default();
        for offset in offsets {
            list.push(offset);
        }
        let mut from_start = ListCursor::new(&list, 0);
        for page in 0..7 {
            for in_page in [0, 16, 48, 64, PAGE_LENGTH - 16] {
                let from = page * PAGE_LENGTH + in_page;
                let next = offsets.into_iter().find(|&offset| offset >= from);
                let expected = next.unwrap_or(usize::MAX);
                assert_eq!(ListCursor::new(&list, from).offset, expected);
                assert_eq!(from_start.seek(from), expected);
            }
        }
    }
}
