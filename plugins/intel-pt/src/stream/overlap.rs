//! Snapshots and samples copy the latest bytes of a ring, so each may repeat the end of the one before.

use super::{Header, MOST_PADDING, PSB_FINDER};
use crate::packet::PSB;
use crate::settings::Errata;
use memchr::memmem;
use ptframe_sdk::{Input, Queue};
use std::collections::HashMap;

/// The queues, with each byte of trace in them once.
pub fn queues(input: &Input) -> Vec<Queue> {
    let mut latest = HashMap::new();
    Queue::trimmed(input, |queue, index| {
        let bytes = input.buffers[index].bytes.get_all();
        let (start, continues) = latest.get(&queue.id).map_or((0, false), |&earlier| new_part(earlier, bytes));
        if start < bytes.len() {
            latest.insert(queue.id, bytes);
        }
        (start..bytes.len(), continues)
    })
}

/// Where the new trace starts in `later`, and whether it runs on from the end of `earlier`.
fn new_part(earlier: &[u8], later: &[u8]) -> (usize, bool) {
    let Some(first) = PSB_FINDER.find(later) else { return (later.len(), false) };
    let last_timed = memmem::rfind_iter(earlier, &PSB).take(2).find_map(|at| Some((at, tsc(&earlier[at..])?)));
    let Some((last, last_tsc)) = last_timed else {
        // Without timestamps only the bytes can tell: the longest repeat wins.
        let repeat = PSB_FINDER.find_iter(earlier).find_map(|at| repeated(&earlier[at..], &later[first..]));
        return repeat.map_or((first, false), |length| (first + length, true));
    };
    let mut newer = None;
    for at in PSB_FINDER.find_iter(later) {
        let Some(tsc) = tsc(&later[at..]) else { continue };
        if tsc == last_tsc
            && let Some(length) = repeated(&earlier[last..], &later[at..])
        {
            return (at + length, true);
        }
        // The counter has 56 bits, and may wrap. A guest's is offset, so it may seem older than it is.
        if (tsc.wrapping_sub(last_tsc) << 8) as i64 > 0 || Header::read(&earlier[last..], Errata::default()).in_guest {
            newer = newer.or(Some(at));
        }
    }
    (newer.unwrap_or(later.len()), false)
}

fn tsc(interval: &[u8]) -> Option<u64> {
    Header::read(interval, Errata::default()).tsc
}

/// If `later` starts with `tail`, less any padding, the length that they share.
fn repeated(tail: &[u8], later: &[u8]) -> Option<usize> {
    let padding = tail.iter().rev().take(MOST_PADDING).take_while(|&&byte| byte == 0).count();
    let sure = tail.len() - padding;
    let zeros = later.get(sure..)?.iter().take(padding).take_while(|&&byte| byte == 0).count();
    (later[..sure] == tail[..sure]).then_some(sure + zeros)
}
