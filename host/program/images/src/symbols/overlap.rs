//! Chooses among symbols that overlap, such as a label inside an assembly function.
//!
//! perf keeps symbols in a red-black tree and takes the first on its way down that covers the
//! address, so its answer depends on the tree's shape. The same additions and removals on the
//! textbook tree (Cormen et al., chapter 13) give the same shape. The tree is built only when an
//! address in an overlap is looked up.
//!
//! For example, with `outer` at 0..64 and then `inner` at 8..16, `outer` is the root and hides
//! `inner`. A third symbol at 128 rotates `inner` to the root, and address 9 is then `inner+1`.

use std::ops::Range;

use super::entry::Entry;

/// One change that perf would make to its tree.
pub(super) enum Change {
    Add { start: u64 },
    Remove { serial: u32 },
}

/// All changes to one table, in order.
pub(super) type History = Vec<Change>;

/// Node zero is the black leaf that stands for "none". The symbol with serial number `n` is node
/// `n + 1`.
const NONE: usize = 0;
const LEFT: usize = 0;
const RIGHT: usize = 1;

fn opposite(side: usize) -> usize {
    1 - side
}

#[derive(Clone, Copy, Default)]
struct Node {
    start: u64,
    parent: usize,
    children: [usize; 2],
    /// The symbol's index in the finished table.
    index: u32,
    red: bool,
}

/// A red-black tree of symbols, by their starts.
pub(super) struct Tree {
    nodes: Vec<Node>,
    root: usize,
}

impl Tree {
    /// Builds the tree that perf has after `history`. `entries` is the finished table.
    pub fn replay(history: &History, entries: &[Entry]) -> Self {
        let mut tree = Self {
            nodes: vec![Node::default()],
            root: NONE,
        };
        for change in history {
            match *change {
                Change::Add { start } => tree.add(start),
                Change::Remove { serial } => tree.remove(serial as usize + 1),
            }
        }
        for (entry, index) in entries.iter().zip(0..) {
            tree.nodes[entry.serial as usize + 1].index = index;
        }
        tree
    }

    /// The range of offsets that take the same way down as `offset`, and the symbol's index.
    pub fn find(&self, offset: u64, entries: &[Entry]) -> (Range<u64>, Option<u32>) {
        let mut at = self.root;
        let mut span = 0..u64::MAX;
        while at != NONE {
            let node = &self.nodes[at];
            let covered = entries[node.index as usize].covered();
            if offset < covered.start {
                at = node.children[LEFT];
                span.end = span.end.min(covered.start);
            } else if offset >= covered.end {
                at = node.children[RIGHT];
                span.start = span.start.max(covered.end);
            } else {
                let span = span.start.max(covered.start)..span.end.min(covered.end);
                return (span, Some(node.index));
            }
        }
        (span, None)
    }

    fn parent(&self, node: usize) -> usize {
        self.nodes[node].parent
    }

    fn child(&self, node: usize, side: usize) -> usize {
        self.nodes[node].children[side]
    }

    fn is_red(&self, node: usize) -> bool {
        self.nodes[node].red
    }

    /// Which child of its parent `node` is.
    fn side_of(&self, node: usize) -> usize {
        if self.child(self.parent(node), LEFT) == node {
            LEFT
        } else {
            RIGHT
        }
    }

    fn link(&mut self, parent: usize, side: usize, child: usize) {
        self.nodes[child].parent = parent;
        if parent == NONE {
            self.root = child;
        } else {
            self.nodes[parent].children[side] = child;
        }
    }

    /// Gives the place of `old` under its parent to `new`.
    fn replace(&mut self, old: usize, new: usize) {
        self.link(self.parent(old), self.side_of(old), new);
    }

    /// Moves `node` down to `side`.
    fn rotate(&mut self, node: usize, side: usize) {
        let pivot = self.child(node, opposite(side));
        let inner = self.child(pivot, side);
        self.nodes[node].children[opposite(side)] = inner;
        if inner != NONE {
            self.nodes[inner].parent = node;
        }
        self.replace(node, pivot);
        self.link(pivot, side, node);
    }

    fn add(&mut self, start: u64) {
        let mut parent = NONE;
        let mut side = LEFT;
        let mut below = self.root;
        while below != NONE {
            parent = below;
            side = if start < self.nodes[parent].start {
                LEFT
            } else {
                RIGHT
            };
            below = self.child(parent, side);
        }
        let node = self.nodes.len();
        self.nodes.push(Node {
            start,
            red: true,
            ..Node::default()
        });
        self.link(parent, side, node);
        self.fix_after_add(node);
    }

    /// Restores the rule that a red node has no red child.
    fn fix_after_add(&mut self, mut node: usize) {
        while self.is_red(self.parent(node)) {
            let mut parent = self.parent(node);
            let grandparent = self.parent(parent);
            let side = self.side_of(parent);
            let uncle = self.child(grandparent, opposite(side));
            self.nodes[grandparent].red = true;
            if self.is_red(uncle) {
                self.nodes[parent].red = false;
                self.nodes[uncle].red = false;
                node = grandparent;
            } else {
                if self.side_of(node) != side {
                    self.rotate(parent, side);
                    std::mem::swap(&mut node, &mut parent);
                }
                self.nodes[parent].red = false;
                self.rotate(grandparent, opposite(side));
            }
        }
        self.nodes[self.root].red = false;
    }

    fn remove(&mut self, node: usize) {
        let [left, right] = self.nodes[node].children;
        // The subtree that moves up, into the place of the node that leaves its position.
        let orphan;
        let lost_black;
        if left == NONE || right == NONE {
            orphan = if left == NONE { right } else { left };
            lost_black = !self.is_red(node);
            self.replace(node, orphan);
        } else {
            let mut successor = right;
            while self.child(successor, LEFT) != NONE {
                successor = self.child(successor, LEFT);
            }
            orphan = self.child(successor, RIGHT);
            lost_black = !self.is_red(successor);
            if successor == right {
                self.nodes[orphan].parent = successor;
            } else {
                self.replace(successor, orphan);
                self.link(successor, RIGHT, right);
            }
            self.replace(node, successor);
            self.link(successor, LEFT, left);
            self.nodes[successor].red = self.is_red(node);
        }
        if lost_black {
            self.fix_after_remove(orphan);
        }
    }

    /// Restores the rule that all paths have equally many black nodes. Those through `node` lack
    /// one.
    fn fix_after_remove(&mut self, mut node: usize) {
        while node != self.root && !self.is_red(node) {
            let parent = self.parent(node);
            let side = self.side_of(node);
            let mut sibling = self.child(parent, opposite(side));
            if self.is_red(sibling) {
                self.nodes[sibling].red = false;
                self.nodes[parent].red = true;
                self.rotate(parent, side);
                sibling = self.child(parent, opposite(side));
            }
            let near = self.child(sibling, side);
            let mut far = self.child(sibling, opposite(side));
            if !self.is_red(near) && !self.is_red(far) {
                self.nodes[sibling].red = true;
                node = parent;
                continue;
            }
            if !self.is_red(far) {
                self.rotate(sibling, opposite(side));
                far = sibling;
                sibling = near;
            }
            self.nodes[sibling].red = self.is_red(parent);
            self.nodes[parent].red = false;
            self.nodes[far].red = false;
            self.rotate(parent, side);
            node = self.root;
        }
        self.nodes[node].red = false;
    }
}
