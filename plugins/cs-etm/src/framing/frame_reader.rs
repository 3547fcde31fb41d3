//! Finds the frames in a buffer.

use memchr::memmem;

use super::Framing;
use super::frame::Frame;

/// On a port, a frame starts after this.
const FULL_SYNC: [u8; 4] = [0xff, 0xff, 0xff, 0x7f];
/// A port sends this when it has nothing else, even inside a frame.
const HALF_SYNC: [u8; 2] = [0xff, 0x7f];

/// A DSTREAM ends each block with 8 bytes of its own.
const BLOCK: usize = 512;
const BLOCK_DATA: usize = 504;

/// Yields each frame with the offset of its first byte.
#[derive(Clone)]
pub struct FrameReader<'a> {
    bytes: &'a [u8],
    framing: Framing,
    at: usize,
}

impl<'a> FrameReader<'a> {
    /// Starts no later than the frame that holds `offset`.
    pub fn new(bytes: &'a [u8], framing: Framing, offset: usize) -> Self {
        let mut frames = FrameReader {
            bytes,
            framing,
            at: offset & !15,
        };
        if matches!(framing, Framing::Port | Framing::Dstream) {
            match memmem::rfind_iter(&bytes[..offset], &FULL_SYNC)
                .find(|&at| frames.is_whole_sync(at))
            {
                Some(sync) => frames.at = sync,
                None => frames.resynchronise(0),
            }
        }
        frames
    }

    fn is_whole_sync(&self, at: usize) -> bool {
        self.framing != Framing::Dstream || at % BLOCK + FULL_SYNC.len() <= BLOCK_DATA
    }

    fn resynchronise(&mut self, from: usize) {
        let mut syncs = memmem::find_iter(&self.bytes[from..], &FULL_SYNC).map(|at| from + at);
        self.at = syncs
            .find(|&at| self.is_whole_sync(at))
            .unwrap_or(self.bytes.len());
    }

    fn next_byte(&mut self) -> Option<(usize, u8)> {
        if self.framing == Framing::Dstream && self.at % BLOCK >= BLOCK_DATA {
            self.at = self.at.next_multiple_of(BLOCK);
        }
        let byte = *self.bytes.get(self.at)?;
        self.at += 1;
        Some((self.at - 1, byte))
    }

    fn next_pair(&mut self) -> Option<(usize, [u8; 2])> {
        let (at, low) = self.next_byte()?;
        Some((at, [low, self.next_byte()?.1]))
    }

    /// 0xff in an even byte would name the reserved id 0x7f, so it can only be part of a sync.
    fn next_on_port(&mut self) -> Option<(usize, Frame)> {
        let (mut frame, mut start, mut filled) = ([0; 16], 0, 0);
        while filled < frame.len() {
            match self.next_pair()? {
                (_, HALF_SYNC) => {}
                (at, [0xff, high]) => {
                    if high != 0xff || self.next_pair()?.1 != HALF_SYNC {
                        // Bytes were lost, and the sync may have begun in the pair before.
                        self.resynchronise(at.saturating_sub(1));
                    }
                    filled = 0;
                }
                (at, pair) => {
                    start = if filled == 0 { at } else { start };
                    frame[filled..][..2].copy_from_slice(&pair);
                    filled += 2;
                }
            }
        }
        Some((start, frame))
    }
}

impl Iterator for FrameReader<'_> {
    type Item = (usize, Frame);

    #[inline]
    fn next(&mut self) -> Option<(usize, Frame)> {
        if self.framing != Framing::Memory {
            return self.next_on_port();
        }
        let frame = *self.bytes.get(self.at..)?.first_chunk()?;
        self.at += frame.len();
        Some((self.at - frame.len(), frame))
    }
}

/// Whether syncs recur near the start outside barriers. A single one may be a corrupt frame.
pub fn has_port_syncs(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(64 << 10)];
    let is_lone = |at: &usize| !bytes[at & !15..].first_chunk().is_some_and(is_barrier);
    memmem::find_iter(start, &FULL_SYNC)
        .filter(is_lone)
        .nth(2)
        .is_some()
}

/// Linux puts a frame of syncs where a full buffer has lost trace.
#[inline]
pub fn is_barrier(frame: &Frame) -> bool {
    *frame == *[FULL_SYNC; 4].as_flattened()
}
