//! Removes the overlap between buffers. Snapshots and samples copy the latest bytes of a ring
//! buffer, so each may repeat the end of the one before.

use super::header::{PSB_FINDER, PsbHeader};
use super::padding::{MAX_PADDING, PaddedQueues};
use crate::packet::PSB;
use crate::settings::Errata;
use memchr::memmem;
use ptframe_sdk::{Input, Queue};

/// How a buffer joins the one before it.
struct Overlap {
    /// The offset in the later buffer at which its new trace starts.
    start: usize,
    /// The padding at the end of the earlier buffer, or `None` if there is a gap between the two.
    padding: Option<usize>,
}

impl Overlap {
    /// The new trace starts at `start`, and does not continue the earlier buffer.
    fn gap(start: usize) -> Overlap {
        Overlap {
            start,
            padding: None,
        }
    }
}

/// The queues of a recording whose buffers may overlap, with each byte of trace in them once.
pub fn trimmed_queues(input: &Input) -> PaddedQueues {
    let mut padding = vec![0; input.buffers.len()];
    let queues = Queue::trimmed(input, |queue, index| {
        let bytes = &input.buffers[index].bytes;
        let Some(earlier) = queue.pieces.last() else {
            return (0..bytes.len(), false);
        };
        let overlap = find_overlap(&input.buffers[earlier.buffer].bytes, bytes);
        padding[earlier.buffer] = overlap.padding.unwrap_or(0);
        let continues = overlap.padding.is_some();
        (overlap.start..bytes.len(), continues)
    });
    PaddedQueues { queues, padding }
}

/// Finds the first byte of `later` that is not in `earlier` too.
fn find_overlap(earlier: &[u8], later: &[u8]) -> Overlap {
    let Some(first_psb) = PSB_FINDER.find(later) else {
        return Overlap::gap(later.len());
    };
    // The buffer may end before its last PSB's TSC, so the PSB before that is tried too.
    let last_timed_psb = memmem::rfind_iter(earlier, &PSB)
        .take(2)
        .find_map(|psb| Some((psb, tsc_of(&earlier[psb..])?)));
    let Some((last_psb, last_tsc)) = last_timed_psb else {
        // Without timestamps only the bytes can tell, and the longest repeat wins.
        let repeat = PSB_FINDER
            .find_iter(earlier)
            .find_map(|psb| find_repeat(&earlier[psb..], later, first_psb));
        return repeat.unwrap_or(Overlap::gap(first_psb));
    };
    let tail = &earlier[last_psb..];
    let mut first_newer_psb = None;
    for psb in PSB_FINDER.find_iter(later) {
        let Some(tsc) = tsc_of(&later[psb..]) else {
            continue;
        };
        if tsc == last_tsc
            && let Some(overlap) = find_repeat(tail, later, psb)
        {
            return overlap;
        }
        // The counter has 56 bits, and may wrap. A guest's has an offset, so that a TSC after it
        // may seem older than it is.
        let is_newer = (tsc.wrapping_sub(last_tsc) << 8) as i64 > 0;
        if is_newer || PsbHeader::read(tail, Errata::default()).in_guest {
            first_newer_psb.get_or_insert(psb);
        }
    }
    Overlap::gap(first_newer_psb.unwrap_or(later.len()))
}

/// The TSC in the header at the start of `interval`.
fn tsc_of(interval: &[u8]) -> Option<u64> {
    PsbHeader::read(interval, Errata::default()).tsc
}

/// The overlap, if `later` repeats `tail` at the offset `at`. `tail` is the end of the earlier
/// buffer, so its last zeros may be padding, and need not be repeated.
fn find_repeat(tail: &[u8], later: &[u8], at: usize) -> Option<Overlap> {
    let trailing_zeros = count_zeros(tail.iter().rev().take(MAX_PADDING));
    let content = &tail[..tail.len() - trailing_zeros];
    let after_content = later[at..].strip_prefix(content)?;
    let repeated_zeros = count_zeros(after_content.iter().take(trailing_zeros));
    Some(Overlap {
        start: at + content.len() + repeated_zeros,
        padding: Some(trailing_zeros - repeated_zeros),
    })
}

/// The number of zeros with which `bytes` starts.
fn count_zeros<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    bytes.take_while(|&&byte| byte == 0).count()
}
