//! Snapshots and samples copy the latest bytes of a ring, so each may repeat the end of the one before.

use super::{MAX_PADDING, PSB_FINDER, PsbHeader};
use crate::packet::PSB;
use crate::settings::Errata;
use memchr::memmem;
use ptframe_sdk::{Input, Queue};

/// How a buffer relates to the one before it.
struct Overlap {
    /// Where the new trace starts.
    start: usize,
    /// If the trace runs on from the earlier buffer, the padding at the end of that.
    padding: Option<usize>,
}

/// The queues, with each byte of trace in them once, and for each buffer the padding at its end.
pub fn queues(input: &Input) -> (Vec<Queue>, Vec<usize>) {
    let mut padding = vec![0; input.buffers.len()];
    let queues = Queue::trimmed(input, |queue, index| {
        let bytes = &input.buffers[index].bytes;
        let Some(earlier) = queue.pieces.last().map(|piece| piece.buffer) else {
            return (0..bytes.len(), false);
        };
        let seam = seam(&input.buffers[earlier].bytes, bytes);
        padding[earlier] = seam.padding.unwrap_or(0);
        (seam.start..bytes.len(), seam.padding.is_some())
    });
    (queues, padding)
}

fn seam(earlier: &[u8], later: &[u8]) -> Overlap {
    let gap = |start| Overlap {
        start,
        padding: None,
    };
    let Some(first) = PSB_FINDER.find(later) else {
        return gap(later.len());
    };
    let last_timed = memmem::rfind_iter(earlier, &PSB)
        .take(2)
        .find_map(|at| Some((at, tsc(&earlier[at..])?)));
    let Some((last, last_tsc)) = last_timed else {
        // Without timestamps only the bytes can tell: the longest repeat wins.
        let repeat = PSB_FINDER
            .find_iter(earlier)
            .find_map(|at| repeated(&earlier[at..], later, first));
        return repeat.unwrap_or(gap(first));
    };
    let mut newer = None;
    for at in PSB_FINDER.find_iter(later) {
        let Some(tsc) = tsc(&later[at..]) else {
            continue;
        };
        if tsc == last_tsc
            && let Some(seam) = repeated(&earlier[last..], later, at)
        {
            return seam;
        }
        // The counter has 56 bits, and may wrap. A guest's is offset, so it may seem older than it is.
        if (tsc.wrapping_sub(last_tsc) << 8) as i64 > 0
            || PsbHeader::read(&earlier[last..], Errata::default()).in_guest
        {
            newer = newer.or(Some(at));
        }
    }
    gap(newer.unwrap_or(later.len()))
}

fn tsc(interval: &[u8]) -> Option<u64> {
    PsbHeader::read(interval, Errata::default()).tsc
}

/// The seam, if `later` repeats at `at` all of `tail` but its padding.
fn repeated(tail: &[u8], later: &[u8], at: usize) -> Option<Overlap> {
    let zeros = tail
        .iter()
        .rev()
        .take(MAX_PADDING)
        .take_while(|&&byte| byte == 0)
        .count();
    let sure = &tail[..tail.len() - zeros];
    let shared_zeros = later[at..]
        .strip_prefix(sure)?
        .iter()
        .take(zeros)
        .take_while(|&&byte| byte == 0)
        .count();
    Some(Overlap {
        start: at + sure.len() + shared_zeros,
        padding: Some(zeros - shared_zeros),
    })
}
