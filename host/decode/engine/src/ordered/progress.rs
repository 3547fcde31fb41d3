//! How far the threads of one run have come, and which task is next.
//!
//! No thread has a fixed role. Each takes the next window if the merge is free and has one, and
//! otherwise decodes a segment ahead. With one thread that is a plain loop, and with many none of
//! them only waits.

use super::decoded_segment::DecodedSegment;
use crate::parallel::lock;
use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

pub(super) enum Task {
    /// Decode the segment with this index in the plan.
    Decode(usize),
    /// Make the window with this number, and hand it to the consumer.
    Merge(u64),
}

#[derive(Default)]
pub(super) struct Progress {
    /// For each segment of the plan, whether a thread has taken it.
    started: Vec<bool>,
    first_unstarted: usize,
    /// How many of the started segments the merge has not loaded yet.
    ahead: usize,
    /// Those of them that are finished.
    pub decoded: BTreeMap<usize, DecodedSegment>,
    /// The segment that the merge waits for.
    needed: Option<usize>,
    pub is_merging: bool,
    /// There are no more windows.
    pub is_done: bool,
    /// The run has failed or was stopped, so nothing more is written.
    pub is_abandoned: bool,
    pub windows_made: u64,
    pub windows_written: u64,
    pub has_text: bool,
    /// The text of windows that were finished before their turn.
    pub waiting_text: BTreeMap<u64, Vec<u8>>,
    pub spare_buffers: Vec<Vec<u8>>,
}

impl Progress {
    /// Gives the merge a segment if it is decoded. Otherwise the merge is released until it is.
    pub fn take_decoded(&mut self, index: usize) -> Option<DecodedSegment> {
        let segment = self.decoded.remove(&index);
        if segment.is_some() {
            self.needed = None;
            self.ahead -= 1;
        } else {
            self.needed = Some(index);
            self.is_merging = false;
        }
        segment
    }

    fn take_task(&mut self, jobs: usize) -> Option<Task> {
        let has_input = self
            .needed
            .is_none_or(|index| self.decoded.contains_key(&index));
        let has_room = self.windows_made - self.windows_written < 2 * jobs as u64;
        if !self.is_merging && has_input && has_room {
            self.is_merging = true;
            return Some(Task::Merge(self.windows_made));
        }
        while self.started.get(self.first_unstarted) == Some(&true) {
            self.first_unstarted += 1;
        }
        let index = match self.needed {
            Some(index) if !self.started[index] => index,
            _ if self.ahead <= jobs && self.first_unstarted < self.started.len() => {
                self.first_unstarted
            }
            _ => return None,
        };
        self.started[index] = true;
        self.ahead += 1;
        Some(Task::Decode(index))
    }
}

/// A [`Progress`] that threads change and wait on.
pub(super) struct SharedProgress {
    progress: Mutex<Progress>,
    changed: Condvar,
}

impl SharedProgress {
    pub fn new(segment_count: usize) -> Self {
        let progress = Progress {
            started: vec![false; segment_count],
            ..Progress::default()
        };
        SharedProgress {
            progress: Mutex::new(progress),
            changed: Condvar::new(),
        }
    }

    /// For a look, or for a change that no thread waits for.
    pub fn lock(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    /// Makes a change, and wakes the threads that wait.
    pub fn change<T>(&self, change: impl FnOnce(&mut Progress) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    pub fn wait<'g>(&self, progress: MutexGuard<'g, Progress>) -> MutexGuard<'g, Progress> {
        self.changed
            .wait(progress)
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the run early.
    pub fn abandon(&self) {
        self.change(|progress| progress.is_abandoned = true);
    }

    /// Waits for a task. `None` means that the run is over.
    pub fn next_task(&self, jobs: usize) -> Option<Task> {
        let mut progress = self.lock();
        while !progress.is_done && !progress.is_abandoned {
            if let Some(task) = progress.take_task(jobs) {
                return Some(task);
            }
            progress = self.wait(progress);
        }
        None
    }
}
