//! Finds the formatter frames in a buffer.

use memchr::memmem;

use super::format::Framing;
use super::frame::{self, DataCounts, FRAME_LENGTH, Frame, NO_ID};

/// A frame synchronisation packet. On a port, a frame starts after it.
const FULL_SYNC: [u8; 4] = [0xff, 0xff, 0xff, 0x7f];
/// A halfword synchronisation packet. A port sends it when it has no trace, even inside a frame.
const HALF_SYNC: [u8; 2] = [0xff, 0x7f];

/// A DSTREAM probe writes blocks of this length.
const DSTREAM_BLOCK: usize = 512;
/// This much of a block is trace. The probe ends each block with 8 bytes of its own.
const DSTREAM_BLOCK_DATA: usize = 504;

/// An iterator over a buffer's frames, each with the offset of its first byte.
#[derive(Clone)]
pub struct FrameReader<'a> {
    bytes: &'a [u8],
    framing: Framing,
    /// The offset of the next byte to read.
    offset: usize,
}

impl<'a> FrameReader<'a> {
    /// Starts no later than the frame that holds `offset`.
    pub fn new(bytes: &'a [u8], framing: Framing, offset: usize) -> Self {
        let mut reader = FrameReader {
            bytes,
            framing,
            offset: align_to_frame(offset),
        };
        if matches!(framing, Framing::Port | Framing::Dstream) {
            let mut earlier_syncs = memmem::rfind_iter(&bytes[..offset], &FULL_SYNC);
            match earlier_syncs.find(|&sync| reader.is_sync_in_trace(sync)) {
                Some(sync) => reader.offset = sync,
                None => reader.resynchronise(0),
            }
        }
        reader
    }

    /// Returns the offset from which the next frame is read.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Moves to the frame at `offset`. It is only for frames that lie one after another.
    pub fn jump_to(&mut self, offset: usize) {
        self.offset = offset;
    }

    /// Returns whether the `FULL_SYNC` at `offset` is clear of a DSTREAM probe's own bytes.
    fn is_sync_in_trace(&self, offset: usize) -> bool {
        self.framing != Framing::Dstream
            || offset % DSTREAM_BLOCK + FULL_SYNC.len() <= DSTREAM_BLOCK_DATA
    }

    /// Moves to the first `FULL_SYNC` at or after `from`, or else to the end.
    fn resynchronise(&mut self, from: usize) {
        self.offset = memmem::find_iter(&self.bytes[from..], &FULL_SYNC)
            .map(|distance| from + distance)
            .find(|&sync| self.is_sync_in_trace(sync))
            .unwrap_or(self.bytes.len());
    }

    /// Returns the offset and value of the next byte that the port sent.
    fn next_byte(&mut self) -> Option<(usize, u8)> {
        if self.framing == Framing::Dstream && self.offset % DSTREAM_BLOCK >= DSTREAM_BLOCK_DATA {
            self.offset = self.offset.next_multiple_of(DSTREAM_BLOCK);
        }
        let offset = self.offset;
        let byte = *self.bytes.get(offset)?;
        self.offset += 1;
        Some((offset, byte))
    }

    /// Returns the offset and values of the next two bytes that the port sent.
    fn next_halfword(&mut self) -> Option<(usize, [u8; 2])> {
        let (offset, low) = self.next_byte()?;
        let (_, high) = self.next_byte()?;
        Some((offset, [low, high]))
    }

    /// Gathers the next frame from between a port's synchronisation packets.
    fn next_on_port(&mut self) -> Option<(usize, Frame)> {
        let mut frame = [0; FRAME_LENGTH];
        let mut frame_offset = 0;
        let mut filled = 0;
        while filled < frame.len() {
            let (offset, halfword) = self.next_halfword()?;
            match halfword {
                HALF_SYNC => {}
                // In a frame this would be the reserved trace ID 0x7f, so it is part of a sync.
                [0xff, high] => {
                    let is_full_sync = high == 0xff && self.next_halfword()?.1 == HALF_SYNC;
                    if !is_full_sync {
                        // Bytes were lost, and the sync may have begun in the halfword before.
                        self.resynchronise(offset.saturating_sub(1));
                    }
                    filled = 0;
                }
                _ => {
                    if filled == 0 {
                        frame_offset = offset;
                    }
                    frame[filled..][..2].copy_from_slice(&halfword);
                    filled += 2;
                }
            }
        }
        Some((frame_offset, frame))
    }
}

impl Iterator for FrameReader<'_> {
    type Item = (usize, Frame);

    #[inline]
    fn next(&mut self) -> Option<(usize, Frame)> {
        if self.framing != Framing::Memory {
            return self.next_on_port();
        }
        let offset = self.offset;
        let frame = *self.bytes.get(offset..)?.first_chunk()?;
        self.offset += FRAME_LENGTH;
        Some((offset, frame))
    }
}

/// Rounds an offset down to the start of a frame, for frames that lie one after another.
fn align_to_frame(offset: usize) -> usize {
    offset & !(FRAME_LENGTH - 1)
}

/// Returns whether a frame is a barrier packet: the four frame synchronisation packets that Linux
/// inserts where a full sink has lost trace.
#[inline]
pub fn is_barrier(frame: &Frame) -> bool {
    *frame == *[FULL_SYNC; 4].as_flattened()
}

/// Returns whether a buffer came from a port, judging by the frame synchronisation packets near
/// its start. Those in barrier packets do not count.
pub fn has_port_syncs(bytes: &[u8]) -> bool {
    const SEARCH_LENGTH: usize = 64 << 10;
    /// A single one may be a corrupt frame.
    const MIN_SYNCS: usize = 3;

    let start = &bytes[..bytes.len().min(SEARCH_LENGTH)];
    let is_in_barrier = |offset: usize| {
        let frame = bytes[align_to_frame(offset)..].first_chunk();
        frame.is_some_and(is_barrier)
    };
    let syncs = memmem::find_iter(start, &FULL_SYNC).filter(|&offset| !is_in_barrier(offset));
    syncs.take(MIN_SYNCS).count() == MIN_SYNCS
}

/// Returns whether a buffer has a frame synchronisation packet anywhere.
pub fn has_any_sync(bytes: &[u8]) -> bool {
    memmem::find(bytes, &FULL_SYNC).is_some()
}

/// Returns whether a buffer's first frame is a barrier packet.
pub fn starts_with_barrier(bytes: &[u8], framing: Framing) -> bool {
    framing == Framing::Memory && bytes.first_chunk().is_some_and(is_barrier)
}

/// Returns about how many bytes of data each trace ID has in a buffer's frames.
pub fn count_data(bytes: &[u8], framing: Framing) -> DataCounts {
    let mut counts = [0; NO_ID as usize + 1];
    let mut current_id = NO_ID;
    for (_, frame) in FrameReader::new(bytes, framing, 0) {
        frame::count_data(&frame, &mut current_id, &mut counts);
    }
    counts
}

/// Returns the trace IDs that a buffer's frames name, in the order of their first appearance.
pub fn trace_ids(bytes: &[u8], framing: Framing) -> Vec<u8> {
    let mut ids = Vec::new();
    let mut seen = 0u128;
    for (_, frame) in FrameReader::new(bytes, framing, 0) {
        for id in frame::ids(&frame) {
            if seen >> id & 1 == 0 {
                seen |= 1 << id;
                ids.push(id);
            }
        }
    }
    ids
}
