//! Maps from address ranges to values, where a copy costs nothing and a change costs O(log n).
//!
//! Every version of every address space is one [`Tree`] in a shared [`Forest`]. The trees are treaps whose nodes are
//! copied on write, so a forked child or a new version shares all that it has not changed.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

/// One map: a handle into a [`Forest`]. The default is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tree(u32);

const EMPTY: Tree = Tree(0);

#[derive(Clone, Copy, Default)]
struct Node<T> {
    start: u64,
    end: u64,
    value: T,
    priority: u32,
    below: Tree,
    above: Tree,
}

/// The storage of many trees.
pub(crate) struct Forest<T> {
    nodes: Vec<Node<T>>,
    /// Nodes before this index may belong to several trees.
    shared: usize,
    /// Seeded at random, so that no recording can make a tree deep. Answers do not depend on it.
    priorities: RandomState,
}

impl<T: Copy + Default> Default for Forest<T> {
    fn default() -> Self {
        Self {
            nodes: vec![Node::default()],
            shared: 1,
            priorities: RandomState::new(),
        }
    }
}

impl<T: Copy + Default> Forest<T> {
    /// Call before keeping a second handle to a tree: later changes through one handle then leave the other alone.
    pub fn share(&mut self) {
        self.shared = self.nodes.len();
    }

    /// The entry that holds `address`, or the hole around it, with its extent.
    pub fn find(&self, mut tree: Tree, address: u64) -> (Range<u64>, Option<T>) {
        let mut hole = 0..u64::MAX;
        while tree != EMPTY {
            let node = self.node(tree);
            if address < node.start {
                hole.end = node.start;
                tree = node.below;
            } else if address >= node.end {
                hole.start = node.end;
                tree = node.above;
            } else {
                return (node.start..node.end, Some(node.value));
            }
        }
        (hole, None)
    }

    /// The entries and the holes that cover `range`, cut to it, in ascending order.
    pub fn cover(
        &self,
        tree: Tree,
        range: Range<u64>,
    ) -> impl Iterator<Item = (Range<u64>, Option<T>)> {
        let mut next = range.start;
        std::iter::from_fn(move || {
            (next < range.end).then(|| {
                let (extent, value) = self.find(tree, next);
                let piece = next..extent.end.min(range.end);
                next = piece.end;
                (piece, value)
            })
        })
    }

    /// The entries that overlap `range`, cut to it, in ascending order.
    pub fn overlaps(&self, tree: Tree, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, T)> {
        self.cover(tree, range)
            .filter_map(|(piece, value)| Some((piece, value?)))
    }

    /// Maps `range` to `value`, cutting back whatever was there.
    pub fn insert(&mut self, tree: &mut Tree, range: Range<u64>, value: T) {
        if !range.is_empty() {
            let (below, above) = self.cut_out(*tree, &range);
            let leaf = self.leaf(range, value);
            let below = self.join(below, leaf);
            *tree = self.join(below, above);
        }
    }

    /// Unmaps `range`.
    pub fn remove(&mut self, tree: &mut Tree, range: Range<u64>) {
        if self.overlaps(*tree, range.clone()).next().is_some() {
            let (below, above) = self.cut_out(*tree, &range);
            *tree = self.join(below, above);
        }
    }

    /// What lies below `range`, and what lies above it.
    fn cut_out(&mut self, tree: Tree, range: &Range<u64>) -> (Tree, Tree) {
        let (last, last_value) = self.find(tree, range.end);
        let (below, rest) = self.split(tree, range.start);
        let (_, mut above) = self.split(rest, range.end);
        if let Some(value) = last_value.filter(|_| last.start < range.end) {
            let tail = self.leaf(range.end..last.end, value);
            above = self.join(tail, above);
        }
        (below, above)
    }

    /// The entries that start before `address`, shortened to end there at the latest, and the others.
    fn split(&mut self, tree: Tree, address: u64) -> (Tree, Tree) {
        if tree == EMPTY {
            return (EMPTY, EMPTY);
        }
        let node = *self.node(tree);
        if node.start < address {
            let (below, above) = self.split(node.above, address);
            (
                self.replace(
                    tree,
                    Node {
                        above: below,
                        end: node.end.min(address),
                        ..node
                    },
                ),
                above,
            )
        } else {
            let (below, above) = self.split(node.below, address);
            (
                below,
                self.replace(
                    tree,
                    Node {
                        below: above,
                        ..node
                    },
                ),
            )
        }
    }

    fn join(&mut self, below: Tree, above: Tree) -> Tree {
        if below == EMPTY || above == EMPTY {
            return if below == EMPTY { above } else { below };
        }
        let (low, high) = (*self.node(below), *self.node(above));
        if low.priority > high.priority {
            let above = self.join(low.above, above);
            self.replace(below, Node { above, ..low })
        } else {
            let below = self.join(below, high.below);
            self.replace(above, Node { below, ..high })
        }
    }

    fn leaf(&mut self, range: Range<u64>, value: T) -> Tree {
        let priority = self.priorities.hash_one(self.nodes.len()) as u32;
        self.push(Node {
            start: range.start,
            end: range.end,
            value,
            priority,
            below: EMPTY,
            above: EMPTY,
        })
    }

    fn replace(&mut self, tree: Tree, node: Node<T>) -> Tree {
        let old = self.node(tree);
        if (old.end, old.below, old.above) == (node.end, node.below, node.above) {
            tree
        } else if (tree.0 as usize) < self.shared {
            self.push(node)
        } else {
            self.nodes[tree.0 as usize] = node;
            tree
        }
    }

    fn push(&mut self, node: Node<T>) -> Tree {
        self.nodes.push(node);
        Tree((self.nodes.len() - 1) as u32)
    }

    fn node(&self, tree: Tree) -> &Node<T> {
        &self.nodes[tree.0 as usize]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_copy_equals_a_plain_array(
            changes in prop::collection::vec((0..4u8, any::<prop::sample::Index>(), 0..64u64, 0..20u64), 0..80)
        ) {
            let mut forest = Forest::default();
            let mut copies = vec![(Tree::default(), [None; 84])];
            for (value, (action, which, start, length)) in changes.into_iter().enumerate() {
                let (tree, model) = which.get_mut(&mut copies);
                let cells = start as usize..(start + length) as usize;
                match action {
                    0 => {
                        forest.share();
                        let copy = (*tree, *model);
                        copies.push(copy);
                    }
                    1 => {
                        forest.remove(tree, start..start + length);
                        model[cells].fill(None);
                    }
                    _ => {
                        forest.insert(tree, start..start + length, value);
                        model[cells].fill(Some(value));
                    }
                }
            }
            for (tree, model) in copies {
                let found: Vec<_> =
                    forest.cover(tree, 0..84).flat_map(|(piece, value)| piece.map(move |_| value)).collect();
                prop_assert_eq!(found, model);
            }
        }
    }

    #[test]
    fn a_change_to_a_copy_adds_few_nodes() {
        let (mut forest, mut tree) = (Forest::default(), Tree::default());
        for index in 0..10_000 {
            forest.insert(&mut tree, index * 16..index * 16 + 16, index);
        }
        let before = forest.nodes.len();
        for index in 0..1000 {
            forest.share();
            forest.insert(&mut tree.clone(), index * 100..index * 150 + 1, 0);
        }
        assert!(forest.nodes.len() - before < 100 * 1000);
    }
}
