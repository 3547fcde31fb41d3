//! Adds up a whole trace. Sums need no order, so nothing is kept and nothing is merged.
//!
//! Each worker takes the trace of whole processes (`grouping`) and counts how often each step runs
//! (`tallies`) as the plugin reports it (`by_segment`). Only a selection by time needs the merge,
//! which settles the time at the start of each segment. Then workers count windows (`by_window`).

mod by_segment;
mod by_window;
mod counts;
mod grouping;
mod samples;
mod tallies;

pub use counts::{Amount, CountedPart, EdgeCount, ThreadCount};
pub use samples::{SampleKey, SampleSum};

use crate::decoding::Decoding;
use ptframe_sdk::Edge;
use std::collections::VecDeque;
use std::io;

impl Decoding<'_> {
    /// Counts what the selection includes. Each thread hands one or more parts to `digest`, and the
    /// results come in no order.
    pub fn count<T: Send>(&self, digest: impl Fn(CountedPart) -> T + Sync) -> io::Result<Vec<T>> {
        if self.selects_by_time() {
            by_window::count(self, digest)
        } else {
            Ok(by_segment::count(self, digest))
        }
    }

    /// How often each selected edge ran, sorted by the edges' contents.
    pub fn count_edges(&self) -> io::Result<Vec<(Edge, u64)>> {
        let mut parts = VecDeque::from(self.count(|part| part.sorted_edges())?);
        // There can be many parts. Merged in pairs, each edge is copied only a few times.
        loop {
            let first = parts.pop_front().unwrap_or_default();
            match parts.pop_front() {
                Some(second) => parts.push_back(counts::merge_sorted(first, second)),
                None => return Ok(first),
            }
        }
    }
}
