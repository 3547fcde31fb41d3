//! Divides the time between two timestamps among what ran in it.

/// Time is shared among at most this many pieces of run before a timestamp.
const MAX_WAITING: usize = 1 << 12;

/// What a thread has run since its last timestamp.
///
/// Timestamps come only with certain branches, so the code that one falls in has not taken all the
/// time since the last. All that ran meanwhile shares it by its instructions.
pub struct TimeSharing<T> {
    waiting: Vec<(T, u64)>,
}

impl<T> Default for TimeSharing<T> {
    fn default() -> Self {
        TimeSharing {
            waiting: Vec::new(),
        }
    }
}

impl<T> TimeSharing<T> {
    /// Notes instructions that `owner` has run.
    #[inline(always)]
    pub fn add(&mut self, owner: T, instructions: u64) {
        if self.waiting.len() == MAX_WAITING {
            self.waiting.clear();
        }
        self.add_last(owner, instructions);
    }

    /// The same just before [`Self::share`], when no limit is needed.
    #[inline(always)]
    pub fn add_last(&mut self, owner: T, instructions: u64) {
        self.waiting.push((owner, instructions));
    }

    /// Gives each owner its part of `ticks`, and starts afresh. The last gets what rounding leaves.
    #[inline(never)]
    pub fn share(&mut self, ticks: u64, mut give: impl FnMut(T, u64)) {
        let all: u64 = self.waiting.iter().map(|(_, count)| count).sum();
        let Some((last, _)) = self.waiting.pop() else {
            return;
        };
        let rate = ticks as f64 / all.max(1) as f64;
        let mut done = 0;
        let mut given = 0;
        for (owner, instructions) in self.waiting.drain(..) {
            done += instructions;
            let until = ((done as f64 * rate + 0.5) as u64).min(ticks);
            give(owner, until - given);
            given = until;
        }
        give(last, ticks - given);
    }

    /// Forgets what has run.
    #[inline]
    pub fn clear(&mut self) {
        self.waiting.clear();
    }

    /// Frees most of its memory, for a thread that may never run again.
    pub fn shrink(&mut self) {
        self.waiting.shrink_to(MAX_WAITING / 16);
    }

    /// The owners that wait.
    pub fn owners_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.waiting.iter_mut().map(|(owner, _)| owner)
    }
}
