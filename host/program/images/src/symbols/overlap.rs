//! Chooses among symbols that overlap, such as a label inside an assembly function.
//!
//! perf keeps symbols in a red-black tree and takes the first on its way down that covers the address, so its answer
//! depends on the tree's shape. The same additions and removals on the textbook tree (Cormen et al., chapter 13) give
//! the same shape. It is built only when an address in an overlap is looked up.

use std::ops::Range;

use super::Candidate;

pub(super) enum Change {
    Add { start: u64 },
    Remove { serial: u32 },
}

pub(super) type History = Vec<Change>;

/// Node zero is the black leaf that stands for "none". The symbol with serial number `n` is node `n + 1`.
const NONE: usize = 0;
const LEFT: usize = 0;
const RIGHT: usize = 1;

#[derive(Clone, Copy, Default)]
struct Node {
    start: u64,
    parent: usize,
    children: [usize; 2],
    /// The symbol's index in the finished table.
    index: u32,
    red: bool,
}

pub(super) struct Tree {
    nodes: Vec<Node>,
    root: usize,
}

impl Tree {
    pub fn replay(history: &History, entries: &[Candidate]) -> Self {
        let mut tree = Self {
            nodes: vec![Node::default()],
            root: NONE,
        };
        for step in history {
            match *step {
                Change::Add { start } => tree.add(start),
                Change::Remove { serial } => tree.remove(serial as usize + 1),
            }
        }
        for (entry, index) in entries.iter().zip(0..) {
            tree.nodes[entry.serial as usize + 1].index = index;
        }
        tree
    }

    /// The symbol's index, and the range of offsets that take the same way down.
    pub fn find(&self, offset: u64, entries: &[Candidate]) -> (Range<u64>, Option<u32>) {
        let (mut at, mut span) = (self.root, 0..u64::MAX);
        while at != NONE {
            let node = &self.nodes[at];
            let covered = entries[node.index as usize].covered();
            if offset < covered.start {
                (at, span.end) = (node.children[LEFT], span.end.min(covered.start));
            } else if offset >= covered.end {
                (at, span.start) = (node.children[RIGHT], span.start.max(covered.end));
            } else {
                return (
                    span.start.max(covered.start)..span.end.min(covered.end),
                    Some(node.index),
                );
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

    fn side_of(&self, node: usize) -> usize {
        usize::from(self.child(self.parent(node), LEFT) != node)
    }

    fn link(&mut self, parent: usize, side: usize, child: usize) {
        self.nodes[child].parent = parent;
        if parent == NONE {
            self.root = child
        } else {
            self.nodes[parent].children[side] = child
        }
    }

    fn replace(&mut self, old: usize, new: usize) {
        self.link(self.parent(old), self.side_of(old), new);
    }

    /// Moves `node` down to `side`.
    fn rotate(&mut self, node: usize, side: usize) {
        let riser = self.child(node, 1 - side);
        let inner = self.child(riser, side);
        self.nodes[node].children[1 - side] = inner;
        if inner != NONE {
            self.nodes[inner].parent = node;
        }
        self.replace(node, riser);
        self.link(riser, side, node);
    }

    fn add(&mut self, start: u64) {
        let (mut parent, mut side, mut below) = (NONE, LEFT, self.root);
        while below != NONE {
            (parent, side) = (below, usize::from(start >= self.nodes[below].start));
            below = self.child(parent, side);
        }
        let mut node = self.nodes.len();
        self.nodes.push(Node {
            start,
            red: true,
            ..Node::default()
        });
        self.link(parent, side, node);

        while self.is_red(self.parent(node)) {
            let mut parent = self.parent(node);
            let (grandparent, side) = (self.parent(parent), self.side_of(parent));
            let uncle = self.child(grandparent, 1 - side);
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
                self.rotate(grandparent, 1 - side);
            }
        }
        self.nodes[self.root].red = false;
    }

    fn remove(&mut self, node: usize) {
        let [left, right] = self.nodes[node].children;
        let (orphan, lost_black);
        if left == NONE || right == NONE {
            (orphan, lost_black) = (left.max(right), !self.is_red(node));
            self.replace(node, orphan);
        } else {
            let mut successor = right;
            while self.child(successor, LEFT) != NONE {
                successor = self.child(successor, LEFT);
            }
            (orphan, lost_black) = (self.child(successor, RIGHT), !self.is_red(successor));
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
            self.restore_black_height(orphan);
        }
    }

    fn restore_black_height(&mut self, mut node: usize) {
        while node != self.root && !self.is_red(node) {
            let (parent, side) = (self.parent(node), self.side_of(node));
            let mut sibling = self.child(parent, 1 - side);
            if self.is_red(sibling) {
                self.nodes[sibling].red = false;
                self.nodes[parent].red = true;
                self.rotate(parent, side);
                sibling = self.child(parent, 1 - side);
            }
            let (near, mut far) = (self.child(sibling, side), self.child(sibling, 1 - side));
            if !self.is_red(near) && !self.is_red(far) {
                self.nodes[sibling].red = true;
                node = parent;
                continue;
            }
            if !self.is_red(far) {
                self.rotate(sibling, 1 - side);
                (sibling, far) = (near, sibling);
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
