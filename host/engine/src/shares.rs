//! Divides a list of tasks among threads so that each mostly takes neighbours.
//!
//! Neighbouring segments run the same code, which a worker then need not learn anew.

use crate::catalog::lock;
use std::ops::Range;
use std::sync::Mutex;

pub(crate) struct Shares(Mutex<Vec<Range<usize>>>);

impl Shares {
    pub fn new(task_count: usize) -> Self {
        Shares(Mutex::new(std::iter::once(0..task_count).collect()))
    }

    /// One thread's tasks. Whenever it has none, it takes over the later half of the largest share.
    pub fn take(&self) -> impl Iterator<Item = usize> {
        let mut shares = lock(&self.0);
        let (own, first) = (shares.len(), std::mem::take(&mut shares[0]));
        shares.push(first);
        std::iter::from_fn(move || {
            let mut shares = lock(&self.0);
            if shares[own].is_empty() {
                let largest = shares.iter_mut().max_by_key(|share| share.len())?;
                let middle = largest.start + largest.len() / 2;
                shares[own] = middle..std::mem::replace(&mut largest.end, middle);
            }
            shares[own].next()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_task_is_taken_once_and_mostly_after_its_neighbour() {
        let shares = Shares::new(12);
        let (mut slow, fast) = (shares.take(), shares.take());
        assert_eq!([slow.next(), slow.next()], [Some(0), Some(1)]);
        assert_eq!(fast.collect::<Vec<_>>(), [7, 8, 9, 10, 11, 4, 5, 6, 3, 2]);
        assert_eq!(slow.next(), None);
    }
}
