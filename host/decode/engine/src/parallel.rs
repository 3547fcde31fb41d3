//! Runs work on several threads, and divides tasks among them.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

/// Locks even if another thread has panicked. That panic is passed on, and a second would hide it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on up to `threads` threads, this one among them, and gives each one's result.
pub(crate) fn on_each_thread<T: Send>(threads: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        // If the system has no more threads to give, the others do the work.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, &work).ok();
        let others: Vec<_> = (1..threads).map_while(spawn).collect();
        let mut results = vec![work()];
        for other in others {
            match other.join() {
                Ok(result) => results.push(result),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        results
    })
}

/// The results of `work` for `0..count`, in no order.
pub(crate) fn map_in_parallel<T: Send>(
    threads: usize,
    count: usize,
    work: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let queue = WorkQueue::new([count]);
    let results = on_each_thread(threads.min(count), || {
        queue.tasks().map(&work).collect::<Vec<_>>()
    });
    results.into_iter().flatten().collect()
}

/// Divides numbered tasks among threads so that each mostly takes neighbours. Neighbouring
/// segments run the same code, which a worker then need not learn anew.
pub(crate) struct WorkQueue(Mutex<Tasks>);

struct Tasks {
    /// The groups that no thread has begun, with the largest last.
    waiting: Vec<Range<usize>>,
    /// What each thread has yet to do.
    by_thread: Vec<Range<usize>>,
}

impl WorkQueue {
    /// The tasks are numbered from 0, group after group.
    pub fn new(group_sizes: impl IntoIterator<Item = usize>) -> Self {
        let mut waiting = Vec::new();
        let mut start = 0;
        for size in group_sizes {
            waiting.push(start..start + size);
            start += size;
        }
        waiting.sort_by_key(Range::len);
        WorkQueue(Mutex::new(Tasks {
            waiting,
            by_thread: Vec::new(),
        }))
    }

    /// One thread's tasks.
    pub fn tasks(&self) -> impl Iterator<Item = usize> {
        let by_thread = &mut lock(&self.0).by_thread;
        let own = by_thread.len();
        by_thread.push(0..0);
        std::iter::from_fn(move || {
            let mut tasks = lock(&self.0);
            if tasks.by_thread[own].is_empty() {
                tasks.by_thread[own] = tasks.take_more()?;
            }
            tasks.by_thread[own].next()
        })
    }
}

impl Tasks {
    /// A whole group, or else the later half of what the busiest thread has left.
    fn take_more(&mut self) -> Option<Range<usize>> {
        if let Some(group) = self.waiting.pop() {
            return Some(group);
        }
        let busiest = self.by_thread.iter_mut().max_by_key(|tasks| tasks.len())?;
        let later_half = busiest.start + busiest.len() / 2..busiest.end;
        busiest.end = later_half.start;
        Some(later_half)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_task_is_taken_once_and_mostly_after_its_neighbour() {
        let queue = WorkQueue::new([12]);
        let mut slow = queue.tasks();
        let fast = queue.tasks();
        assert_eq!([slow.next(), slow.next()], [Some(0), Some(1)]);
        assert_eq!(fast.collect::<Vec<_>>(), [7, 8, 9, 10, 11, 4, 5, 6, 3, 2]);
        assert_eq!(slow.next(), None);
    }

    #[test]
    fn no_group_is_split_while_another_waits() {
        let queue = WorkQueue::new([2, 4, 3]);
        let mut slow = queue.tasks();
        let fast = queue.tasks();
        assert_eq!(slow.next(), Some(2));
        assert_eq!(fast.collect::<Vec<_>>(), [6, 7, 8, 0, 1, 4, 5, 3]);
    }
}
