//! How often execution passed through a set of blocks, such as those of one line.
//!
//! A *pass* goes forward through the function, from its entry or from the start of a loop's next
//! round. It counts once however many of the blocks it meets, and whatever lies between them:
//!
//! ```text
//! for (i = 0; i < 3; i++)      the blocks `i = 0`, `i < 3` and `i++` run 1, 4 and 3 times
//!     work();
//! ```
//!
//! The passes are `i = 0, i < 3, work, i++`, twice `i < 3, work, i++`, and a last `i < 3`. So the
//! first line runs 4 times, as gcov says too. A sum would give 8.

use super::{Flow, Loop};

impl Flow {
    /// The passes through `members`, which are sorted. The rounds of the `inner` loops start no new
    /// pass, as they belong to a function that the members only call.
    pub fn passes(&self, members: &[usize], inner: &[&Loop]) -> u64 {
        let (Some(&first_member), Some(&last)) = (members.first(), members.last()) else {
            return 0;
        };
        let headers = inner.iter().map(|inner| inner.header);
        let first = headers.fold(first_member, usize::min);
        // For each block, how many of its runs belong to a pass that has been counted.
        let mut counted = vec![0; last - first + 1];
        for inner in inner.iter().filter(|inner| inner.header <= last) {
            counted[inner.header - first] += inner.repeats;
        }
        let inner_repeats: u64 = counted.iter().sum();
        let mut passes = 0;
        let mut members = members.iter().peekable();
        for (index, block) in (first..).zip(&self.blocks[first..=last]) {
            // It is not known which way a pass took, so it is sent both ways. Where those join, it
            // must not count twice.
            let most = block.count.min(passes + inner_repeats);
            let mut carried = counted[index - first].min(most);
            if members.next_if_eq(&&index).is_some() {
                passes += block.count - carried;
                carried = block.count;
            }
            if carried == 0 {
                continue;
            }
            for exit in &block.exits {
                if exit.to > index && exit.to <= last {
                    counted[exit.to - first] += exit.count.min(carried);
                }
            }
        }
        passes.max(1)
    }
}

#[cfg(test)]
mod tests {
    use crate::flow::{Block, Exit, Flow};

    fn flow(blocks: &[(u64, &[(usize, u64)])]) -> Flow {
        let block = |&(count, exits): &(u64, &[(usize, u64)])| Block {
            instructions: 0..0,
            count,
            exits: Vec::from_iter(exits.iter().map(|&(to, count)| Exit { to, count })),
        };
        Flow {
            blocks: blocks.iter().map(block).collect(),
        }
    }

    #[test]
    fn a_loop_counts_its_rounds_unless_it_is_in_a_callee() {
        let flow = flow(&[
            (1, &[(1, 1)]),
            (4, &[(2, 3), (4, 1)]),
            (3, &[(3, 3)]),
            (3, &[(1, 3)]),
            (1, &[]),
        ]);
        assert_eq!(flow.passes(&[0, 1, 3], &[]), 4);
        assert_eq!(flow.passes(&[2], &[]), 3);
        assert_eq!(flow.passes(&[0, 4], &[]), 1);
        assert_eq!(flow.passes(&[1, 2, 3], &[&flow.loops()[0]]), 1);
    }

    #[test]
    fn a_pass_that_may_have_gone_either_way_counts_once() {
        let flow = flow(&[
            (1, &[(1, 1)]),
            (40, &[(2, 20), (3, 20)]),
            (20, &[(3, 20)]),
            (40, &[(1, 39)]),
        ]);
        assert_eq!(flow.passes(&[0, 3], &[]), 40);
    }

    #[test]
    fn copies_on_two_sides_of_a_branch_add_up() {
        let flow = flow(&[
            (10, &[(1, 7), (2, 3)]),
            (7, &[(3, 7)]),
            (3, &[(3, 3)]),
            (10, &[]),
        ]);
        assert_eq!(flow.passes(&[1, 2], &[]), 10);
        assert_eq!(flow.passes(&[2, 3], &[]), 10);
    }
}
