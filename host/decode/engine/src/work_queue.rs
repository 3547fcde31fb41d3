//! Divides a list of tasks among threads so that each mostly takes neighbours.
//!
//! Neighbouring segments run the same code, which a worker then need not learn anew.

use crate::edge_table::lock;
use std::ops::Range;
use std::sync::Mutex;

pub(crate) struct WorkQueue(Mutex<State>);

struct State {
    /// The groups that no thread has begun, with the largest last.
    waiting: Vec<Range<usize>>,
    by_thread: Vec<Range<usize>>,
}

impl WorkQueue {
    /// The tasks are numbered from 0, group after group.
    pub fn new(group_sizes: impl IntoIterator<Item = usize>) -> Self {
        let next_group = |end: &mut usize, size| Some(std::mem::replace(end, *end + size)..*end);
        let mut waiting: Vec<_> = group_sizes.into_iter().scan(0, next_group).collect();
        waiting.sort_by_key(Range::len);
        WorkQueue(Mutex::new(State {
            waiting,
            by_thread: Vec::new(),
        }))
    }

    /// One thread's tasks. Whenever it has none, it takes a whole group, or else the later half of the largest share.
    pub fn take(&self) -> impl Iterator<Item = usize> {
        let by_thread = &mut lock(&self.0).by_thread;
        let own = by_thread.len();
        by_thread.push(0..0);
        std::iter::from_fn(move || {
            let State { waiting, by_thread } = &mut *lock(&self.0);
            if by_thread[own].is_empty() {
                by_thread[own] = waiting.pop().or_else(|| {
                    by_thread
                        .iter_mut()
                        .max_by_key(|it| it.len())
                        .map(later_half)
                })?;
            }
            by_thread[own].next()
        })
    }
}

fn later_half(share: &mut Range<usize>) -> Range<usize> {
    let middle = share.start + share.len() / 2;
    middle..std::mem::replace(&mut share.end, middle)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_task_is_taken_once_and_mostly_after_its_neighbour() {
        let work_queue = WorkQueue::new([12]);
        let (mut slow, fast) = (work_queue.take(), work_queue.take());
        assert_eq!([slow.next(), slow.next()], [Some(0), Some(1)]);
        assert_eq!(fast.collect::<Vec<_>>(), [7, 8, 9, 10, 11, 4, 5, 6, 3, 2]);
        assert_eq!(slow.next(), None);
    }

    #[test]
    fn no_group_is_split_while_another_waits() {
        let work_queue = WorkQueue::new([2, 4, 3]);
        let (mut slow, fast) = (work_queue.take(), work_queue.take());
        assert_eq!(slow.next(), Some(2));
        assert_eq!(fast.collect::<Vec<_>>(), [6, 7, 8, 0, 1, 4, 5, 3]);
    }
}
