//! Finds the records that a snapshot repeats from the one before.

use crate::record::{self, SIZE};

/// Returns the length in bytes of the longest suffix of `earlier` that is a prefix of `later`.
///
/// This is the Knuth-Morris-Pratt search, on whole records. Loops make the trace so repetitive that
/// trying each offset in turn would take quadratic time.
pub fn overlap(earlier: &[u8], later: &[u8]) -> usize {
    let earlier = record::whole(earlier);
    let later = record::whole(later);
    let max_overlap = earlier.len().min(later.len());
    let text = &earlier[earlier.len() - max_overlap..];
    let pattern = &later[..max_overlap];

    // Given that `matched` records of the pattern match, this returns how many match after `next`.
    let extend_match = |fallback: &[usize], mut matched: usize, next: &[u8; SIZE]| {
        while matched > 0 && pattern[matched] != *next {
            matched = fallback[matched - 1];
        }
        matched + usize::from(pattern[matched] == *next)
    };
    // Entry `i` is the length of the longest proper prefix of `pattern[..=i]` that also ends it.
    let mut fallback = vec![0; max_overlap];
    for index in 1..max_overlap {
        fallback[index] = extend_match(&fallback, fallback[index - 1], &pattern[index]);
    }
    let mut matched = 0;
    for record in text {
        matched = extend_match(&fallback, matched, record);
    }
    matched * SIZE
}
