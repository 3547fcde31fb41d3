//! Finds the zeros with which perf pads each buffer to a multiple of 8 bytes. They can fall in the
//! middle of a packet, so they must be left out of the stream.

use ptframe_sdk::{Buffer, Input, Queue};

/// The most zeros that perf adds to a buffer.
pub const MAX_PADDING: usize = 7;

/// The queues of a recording, with their padding still in them.
pub struct PaddedQueues {
    pub queues: Vec<Queue>,
    /// The number of bytes of padding at the end of each of the input's buffers.
    pub padding: Vec<usize>,
}

/// The queues of a recording whose buffers do not overlap.
pub fn whole_queues(input: &Input) -> PaddedQueues {
    let queues = Queue::all(input);
    let mut padding = vec![0; input.buffers.len()];
    for queue in &queues {
        for (piece, next) in queue.pieces.iter().zip(queue.pieces.iter().skip(1)) {
            let buffer = &input.buffers[piece.buffer];
            padding[piece.buffer] = padding_of(buffer, &input.buffers[next.buffer]);
        }
    }
    PaddedQueues { queues, padding }
}

/// The padding at the end of `buffer`. The offset of the next buffer gives its true size.
fn padding_of(buffer: &Buffer, next: &Buffer) -> usize {
    let size = usize::try_from(next.offset.wrapping_sub(buffer.offset)).unwrap_or(usize::MAX);
    let rest = buffer.bytes.get(size..).unwrap_or_default();
    if rest.len() <= MAX_PADDING && rest.iter().all(|&byte| byte == 0) {
        rest.len()
    } else {
        0
    }
}
