//! Joins runs of instructions by their counts alone.
//!
//! A decoder ends a run wherever a sync point, an interrupt or a system call falls. The rest of it
//! is another run, which starts where the first one ends. For example, code from 0 to 40 that ran
//! ten times, and was interrupted twice at 8, is counted as
//!
//! ```text
//! 0..40  8 times      0..8  2 times, cut      8..40  2 times
//! ```
//!
//! Two runs were cut at 8, so two of those that start at 8 continue them, and `0..40` ran ten
//! times. If several runs start or end at one address, it is unknown which continued which. But
//! every pairing gives each instruction and each fall-through the same count.

use rustc_hash::FxHashSet;

/// How a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ending {
    /// It ends for a reason outside the program, such as an interrupt.
    Cut,
    /// It ends with a conditional branch that was not taken.
    NotTaken,
    /// It ends with a taken branch.
    Taken,
}

/// Instructions that ran one after the other, and how often they did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    /// Where its first instruction starts.
    pub first: u64,
    /// Where its last instruction starts.
    pub last: u64,
    /// Where its last instruction ends.
    pub end: u64,
    pub ending: Ending,
    pub count: u64,
}

impl Run {
    /// Returns what tells it from other runs with the same start, in the order of sorting.
    fn tail(&self) -> impl Ord + use<> {
        (self.end, self.ending, self.last)
    }
}

/// Marks the cut runs that really end with a branch that was not taken. If an interrupt comes right
/// after such a branch, the ETM decoder makes one edge of both, as perf does.
pub(crate) fn find_hidden_branches(runs: &mut [Run]) {
    let branch_ends: FxHashSet<u64> = runs
        .iter()
        .filter(|run| run.ending != Ending::Cut)
        .map(|run| run.end)
        .collect();
    for run in runs {
        if run.ending == Ending::Cut && branch_ends.contains(&run.end) {
            run.ending = Ending::NotTaken;
        }
    }
}

/// Joins each run that has this `ending` to those that follow it.
pub(crate) fn join(mut runs: Vec<Run>, ending: Ending) -> Vec<Run> {
    // They mostly are in this order already.
    runs.sort_unstable_by_key(|run| run.first);
    // This goes from high addresses to low ones, so that a run's continuations are whole when its
    // turn comes.
    let mut done = Vec::<Run>::with_capacity(runs.len());
    let mut joined = Vec::new();
    for same_start in runs.chunk_by_mut(|a, b| a.first == b.first).rev() {
        same_start.sort_unstable_by_key(Run::tail);
        for &(mut run) in &*same_start {
            if run.ending == ending {
                take_continuations(&mut run, &mut done, &mut joined);
            }
            if run.count != 0 {
                joined.push(run);
            }
        }
        // The order must not depend on where the cuts were, or later pairings would too.
        joined.sort_unstable_by_key(Run::tail);
        joined.dedup_by(|run, kept| {
            let is_same = run.tail() == kept.tail();
            if is_same {
                kept.count += run.count;
            }
            is_same
        });
        done.append(&mut joined);
    }
    done.retain(|run| run.count != 0);
    done.reverse();
    done
}

/// Pairs `run` with the runs in `done` that start at its end. Each pair goes into `joined`, and its
/// count is taken from both. `done` is sorted by falling address.
fn take_continuations(run: &mut Run, done: &mut [Run], joined: &mut Vec<Run>) {
    let at_or_after_end = done.partition_point(|next| next.first >= run.end);
    for next in done[..at_or_after_end].iter_mut().rev() {
        if next.first != run.end || run.count == 0 {
            break;
        }
        let count = run.count.min(next.count);
        if count != 0 {
            joined.push(Run {
                first: run.first,
                count,
                ..*next
            });
            run.count -= count;
            next.count -= count;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Ending::*;

    fn joined(runs: &[(u64, u64, Ending, u64)], ending: Ending) -> Vec<(u64, u64, Ending, u64)> {
        let runs = runs.iter().map(|&(first, end, ending, count)| Run {
            first,
            last: end - 4,
            end,
            ending,
            count,
        });
        let mut runs: Vec<_> = join(runs.collect(), ending)
            .iter()
            .map(|run| (run.first, run.end, run.ending, run.count))
            .collect();
        runs.sort();
        runs
    }

    #[test]
    fn cuts_leave_no_mark() {
        let runs = [
            (0, 40, Taken, 7),
            (0, 8, Cut, 2),
            (0, 20, Cut, 1),
            (8, 20, Cut, 1),
            (8, 40, Taken, 1),
            (20, 40, Taken, 5),
        ];
        assert_eq!(joined(&runs, Cut), [(0, 40, Taken, 10), (20, 40, Taken, 3)]);
    }

    #[test]
    fn a_run_that_never_goes_on_stays_short() {
        assert_eq!(
            joined(&[(0, 8, Cut, 3), (8, 16, Taken, 2)], Cut),
            [(0, 8, Cut, 1), (0, 16, Taken, 2)]
        );
    }

    #[test]
    fn fall_throughs_reach_from_a_target_to_a_taken_branch() {
        let runs = [
            (0, 8, Taken, 4),
            (0, 8, NotTaken, 6),
            (8, 16, Taken, 1),
            (8, 16, NotTaken, 5),
            (16, 24, Taken, 5),
        ];
        assert_eq!(
            joined(&runs, NotTaken),
            [(0, 8, Taken, 4), (0, 16, Taken, 1), (0, 24, Taken, 5)]
        );
    }
}
