//! Finds the records that a snapshot repeats from the one before.

use crate::record::{self, SIZE};

/// The length in bytes of the longest end of `earlier` that `later` starts with.
///
/// This is Knuth, Morris and Pratt's search: loops make the trace so repetitive that trying each offset in turn takes
/// quadratic time.
pub fn overlap(earlier: &[u8], later: &[u8]) -> usize {
    let (earlier, later) = (record::whole(earlier), record::whole(later));
    let most = earlier.len().min(later.len());
    let (earlier, later) = (&earlier[earlier.len() - most..], &later[..most]);

    let extend = |fallback: &[usize], mut matched: usize, next: &[u8; SIZE]| {
        while matched > 0 && later[matched] != *next {
            matched = fallback[matched - 1];
        }
        matched + usize::from(later[matched] == *next)
    };
    let mut fallback = vec![0; most];
    for index in 1..most {
        fallback[index] = extend(&fallback, fallback[index - 1], &later[index]);
    }
    earlier
        .iter()
        .fold(0, |matched, next| extend(&fallback, matched, next))
        * SIZE
}
