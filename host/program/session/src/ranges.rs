//! Maps from address ranges to values, where a copy costs nothing and a change costs O(log n).
//!
//! Every version of every address space is one [`Tree`] in a shared [`Forest`]. The trees are
//! treaps whose nodes are copied on write, so a forked child or a new version shares all that it
//! has not changed.
//!
//! # Why this is written by hand
//!
//! Two things must be cheap at once. One is a copy, because every fork and every new version makes
//! one. The other is replacing a range, however many entries it covers, because each of many
//! children may map over all that it inherits (`tests/session/scale.rs`). A treap does that with
//! two splits and a few joins. The crates have one or the other, at best:
//!
//! - `rangemap` 1.10 and `nodit` 0.10 map ranges, but in a `BTreeMap`, so a copy takes O(n) time
//!   and memory.
//! - `rpds` 1.2, `imbl` 7.0 and `immutable-chunkmap` 2.1 have ordered maps that are cheap to copy,
//!   but they know no ranges, and removing k entries takes at least k operations. Only `imbl` can
//!   split a map, and it does so by inserting every entry again.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

/// One map: a handle into a [`Forest`]. The default is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tree(u32);

const EMPTY: Tree = Tree(0);

/// One entry. A treap is a search tree by `start`, and a heap by `priority`.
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
    /// The source of priorities. It is seeded at random, so that no recording can make a tree deep.
    /// Answers do not depend on it.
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
    /// Call this before keeping a second handle to a tree. Later changes through one handle then
    /// leave the other alone.
    pub fn share(&mut self) {
        self.shared = self.nodes.len();
    }

    /// The extent and the value of the entry that holds `address`, or the extent of the hole.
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
            if next >= range.end {
                return None;
            }
            let (extent, value) = self.find(tree, next);
            let piece = next..extent.end.min(range.end);
            next = piece.end;
            Some((piece, value))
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
        // An entry that runs across the end of the range keeps its tail.
        if let Some(value) = last_value
            && last.start < range.end
        {
            let tail = self.leaf(range.end..last.end, value);
            above = self.join(tail, above);
        }
        (below, above)
    }

    /// Splits a tree into the entries that start before `address`, and the others. An entry that
    /// runs across `address` is shortened to end there.
    fn split(&mut self, tree: Tree, address: u64) -> (Tree, Tree) {
        if tree == EMPTY {
            return (EMPTY, EMPTY);
        }
        let node = *self.node(tree);
        if node.start < address {
            let (below, above) = self.split(node.above, address);
            let root = Node {
                above: below,
                end: node.end.min(address),
                ..node
            };
            (self.replace(tree, root), above)
        } else {
            let (below, above) = self.split(node.below, address);
            let root = Node {
                below: above,
                ..node
            };
            (below, self.replace(tree, root))
        }
    }

    /// Joins two trees. All entries of `below` must come before those of `above`.
    fn join(&mut self, below: Tree, above: Tree) -> Tree {
        if below == EMPTY {
            return above;
        }
        if above == EMPTY {
            return below;
        }
        let low = *self.node(below);
        let high = *self.node(above);
        if low.priority > high.priority {
            let above = self.join(low.above, above);
            self.replace(below, Node { above, ..low })
        } else {
            let below = self.join(below, high.below);
            self.replace(above, Node { below, ..high })
        }
    }

    /// A new tree with one entry.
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

    /// Makes `node` the root of `tree`: in place if no other tree can have that root, and otherwise
    /// in a copy.
    fn replace(&mut self, tree: Tree, node: Node<T>) -> Tree {
        let old = self.node(tree);
        if old.end == node.end && old.below == node.below && old.above == node.above {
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

/// The addresses that are in both ranges.
pub(crate) fn intersection(one: &Range<u64>, other: &Range<u64>) -> Range<u64> {
    one.start.max(other.start)..one.end.min(other.end)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_copy_equals_a_plain_array(
            changes in prop::collection::vec(
                (0..4u8, any::<prop::sample::Index>(), 0..64u64, 0..20u64),
                0..80,
            )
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
                let found: Vec<_> = forest
                    .cover(tree, 0..84)
                    .flat_map(|(piece, value)| piece.map(move |_| value))
                    .collect();
                prop_assert_eq!(found, model);
            }
        }
    }

    #[test]
    fn a_change_to_a_copy_adds_few_nodes() {
        let mut forest = Forest::default();
        let mut tree = Tree::default();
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
