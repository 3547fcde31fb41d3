//! Joins runs of instructions by their counts alone.
//!
//! A decoder ends a run wherever a sync point, an interrupt or a system call falls. What follows starts at the run's
//! end, so as many runs from there as ended there are its continuations. Which of them continued which is unknown, but
//! every pairing gives each instruction and each fall-through the same count.

use rustc_hash::FxHashSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ending {
    /// Not by a branch of the program's.
    Cut,
    NotTaken,
    Taken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub first: u64,
    /// Where its last instruction starts, and ends.
    pub last: u64,
    pub end: u64,
    pub ending: Ending,
    pub count: u64,
}

/// ETM, as perf does, makes one edge of a branch that was not taken and an interrupt right after it.
pub(crate) fn find_hidden_branches(runs: &mut [Run]) {
    let branch_ends: FxHashSet<u64> = runs
        .iter()
        .filter(|run| run.ending != Ending::Cut)
        .map(|run| run.end)
        .collect();
    for run in runs
        .iter_mut()
        .filter(|run| run.ending == Ending::Cut && branch_ends.contains(&run.end))
    {
        run.ending = Ending::NotTaken;
    }
}

/// Joins each run that has this `ending` to those that follow it.
pub(crate) fn join(mut runs: Vec<Run>, ending: Ending) -> Vec<Run> {
    // They mostly are in this order already.
    runs.sort_unstable_by_key(|run| run.first);
    let (mut done, mut joined) = (Vec::<Run>::with_capacity(runs.len()), Vec::new());
    // Backwards, so that a run's continuations are whole when its turn comes.
    for alike in runs.chunk_by_mut(|a, b| a.first == b.first).rev() {
        alike.sort_unstable_by_key(|run| (run.end, run.ending, run.last));
        for &(mut run) in &*alike {
            let from_its_end = if run.ending == ending {
                done.partition_point(|next| next.first >= run.end)
            } else {
                0
            };
            let following = done[..from_its_end]
                .iter_mut()
                .rev()
                .take_while(|next| next.first == run.end);
            for next in following.filter(|next| next.count != 0) {
                let count = run.count.min(next.count);
                joined.push(Run {
                    first: run.first,
                    count,
                    ..*next
                });
                (run.count, next.count) = (run.count - count, next.count - count);
                if run.count == 0 {
                    break;
                }
            }
            joined.extend((run.count != 0).then_some(run));
        }
        // One order, whatever the cuts were, so that later pairings do not depend on them.
        joined.sort_unstable_by_key(|run| (run.end, run.ending, run.last));
        joined.dedup_by(|run, kept| {
            let is_same = Run {
                count: kept.count,
                ..*run
            } == *kept;
            kept.count += if is_same { run.count } else { 0 };
            is_same
        });
        done.append(&mut joined);
    }
    done.retain(|run| run.count != 0);
    done.reverse();
    done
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
