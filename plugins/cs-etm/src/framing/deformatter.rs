//! A sliding view of one unit's bytes, deformatted a little at a time so that memory stays flat and in the cache.

use super::Framing;
use super::frame::{self, NO_ID};
use super::frame_reader::{FrameReader, is_barrier};

const CAPACITY: usize = 16 << 10;

/// Where the bytes from `index` on came from.
#[derive(Clone, Copy)]
struct FrameSpan {
    frame: usize,
    index: u32,
    /// Their positions in the frame.
    kept: u16,
}

/// A buffer is one *run* of trace, or several if barriers divide it. The window never spans two.
pub struct Deformatter<'a> {
    source: &'a [u8],
    /// Absent for raw trace.
    frames: Option<FrameReader<'a>>,
    wanted: u8,
    id: u8,
    bytes: Vec<u8>,
    origins: Vec<FrameSpan>,
    /// The origin that was last looked up.
    recent: usize,
    /// How much of the source has been read.
    read: usize,
    end: Option<End>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Barrier,
    Buffer,
}

impl<'a> Deformatter<'a> {
    /// Unless the window reaches the end of the run, this many bytes follow each [ready](Self::ready) one.
    pub const LOOKAHEAD: usize = 2048;

    /// Starts near `offset`, at the first frame that names the id.
    pub fn near(source: &'a [u8], framing: Framing, wanted: u8, offset: usize) -> Self {
        let mut window = Deformatter::empty(source, framing, wanted, offset);
        window.fill();
        window
    }

    /// Starts at a byte that is known to be the unit's, as [`Window::exact_offset`] gave it.
    pub fn at(source: &'a [u8], framing: Framing, wanted: u8, offset: usize) -> Self {
        let mut window = Deformatter::empty(source, framing, wanted, offset);
        if let Some((start, frame)) = window
            .frames
            .iter_mut()
            .flatten()
            .find(|(start, _)| start + 16 > offset)
        {
            window.id = wanted;
            let kept = frame::unpack(&frame, &mut window.id, wanted, &mut window.bytes);
            let earlier = kept & ((1 << offset.saturating_sub(start)) - 1);
            window.bytes.drain(..earlier.count_ones() as usize);
            window.origins.push(FrameSpan {
                frame: start,
                index: 0,
                kept: kept & !earlier,
            });
        }
        window.fill();
        window
    }

    fn empty(source: &'a [u8], framing: Framing, wanted: u8, offset: usize) -> Self {
        let frames = (framing != Framing::Raw).then(|| FrameReader::new(source, framing, offset));
        let (bytes, origins) = (Vec::with_capacity(CAPACITY + 64), Vec::new());
        Deformatter {
            source,
            frames,
            wanted,
            id: NO_ID,
            bytes,
            origins,
            recent: 0,
            read: offset,
            end: None,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether the window reaches the end of its run.
    pub fn is_last(&self) -> bool {
        self.end.is_some()
    }

    /// How many bytes may start a packet before the window must slide.
    pub fn ready(&self) -> usize {
        if self.is_last() {
            self.bytes.len()
        } else {
            self.bytes.len() - Deformatter::LOOKAHEAD
        }
    }

    /// Drops `count` bytes and reads more.
    pub fn slide(&mut self, count: usize) {
        self.bytes.drain(..count);
        if !self.origins.is_empty() {
            let first = self.origin_of(count);
            self.origins.drain(..first);
            let cut = &mut self.origins[0];
            for _ in cut.index as usize..count {
                cut.kept &= cut.kept.wrapping_sub(1);
            }
            self.origins
                .iter_mut()
                .for_each(|origin| origin.index = origin.index.saturating_sub(count as u32));
        }
        self.recent = 0;
        self.fill();
    }

    /// Moves from the end of a run to the next one, if there is one.
    pub fn next_run(&mut self) -> bool {
        let has_next = self.end == Some(End::Barrier);
        if has_next {
            (self.end, self.id, self.recent) = (None, NO_ID, 0);
            self.bytes.clear();
            self.origins.clear();
            self.fill();
        }
        has_next
    }

    fn fill(&mut self) {
        let Some(frames) = &mut self.frames else {
            let rest = &self.source[self.read..];
            let count = rest.len().min(CAPACITY - self.bytes.len());
            self.bytes.extend_from_slice(&rest[..count]);
            self.read += count;
            self.end = (count == rest.len()).then_some(End::Buffer);
            return;
        };
        // Locals stay in registers.
        let (mut bytes, mut origins) = (
            std::mem::take(&mut self.bytes),
            std::mem::take(&mut self.origins),
        );
        let (mut local_frames, mut id, wanted) = (frames.clone(), self.id, self.wanted);
        while bytes.len() < CAPACITY {
            let Some((start, frame)) = local_frames.next() else {
                (self.end, self.read) = (Some(End::Buffer), self.source.len());
                break;
            };
            if is_barrier(&frame) {
                (self.end, self.read) = (Some(End::Barrier), start);
                break;
            }
            let index = bytes.len() as u32;
            let kept = frame::unpack(&frame, &mut id, wanted, &mut bytes);
            if kept != 0 {
                origins.push(FrameSpan {
                    frame: start,
                    index,
                    kept,
                });
            }
        }
        (*frames, self.id, self.bytes, self.origins) = (local_frames, id, bytes, origins);
    }

    fn origin_of(&mut self, index: usize) -> usize {
        // Look-ups mostly move on a little.
        let is_past =
            |origin: Option<&FrameSpan>| origin.is_none_or(|origin| origin.index as usize > index);
        if is_past(self.origins.get(self.recent)) || !is_past(self.origins.get(self.recent + 1)) {
            self.recent = self
                .origins
                .partition_point(|origin| origin.index as usize <= index)
                .saturating_sub(1);
        }
        self.recent
    }

    /// The offset in the source of the frame that holds a byte, or of the byte itself in raw trace.
    #[inline]
    pub fn offset(&mut self, index: usize) -> usize {
        if self.frames.is_none() || index >= self.bytes.len() {
            return self.read - self.bytes.len().saturating_sub(index);
        }
        let origin = self.origin_of(index);
        self.origins[origin].frame
    }

    /// The same plus the byte's position in its frame.
    pub fn exact_offset(&mut self, index: usize) -> usize {
        let frame = self.offset(index);
        let Some(origin) = self.origins.get(self.recent) else {
            return frame;
        };
        let rest =
            (origin.index as usize..index).fold(origin.kept, |kept, _| kept & kept.wrapping_sub(1));
        frame + rest.trailing_zeros() as usize
    }
}
