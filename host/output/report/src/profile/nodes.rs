//! The finished form of a tree: its paths in preorder, with siblings sorted by name.

use super::paths::{Label, Paths};
use crate::Cost;

pub(crate) const ROOT: u32 = 0;

/// One call path.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Node {
    pub function: u32,
    pub parent: u32,
    /// The first node after its subtree.
    pub end: u32,
    pub depth: u32,
    pub own: Cost,
    pub total: Cost,
    pub calls: u64,
    /// At least once, the trace did not show this frame being called from its parent.
    pub guessed: bool,
}

/// The distinct names in order, and the place among them of each that was given.
pub(super) fn sorted<T: Ord>(all: Vec<T>) -> (Vec<T>, Vec<u32>) {
    let mut numbered: Vec<(T, usize)> = all.into_iter().zip(0..).collect();
    numbered.sort_unstable();
    let mut functions = Vec::new();
    let mut ranks = vec![0; numbered.len()];
    for (function, index) in numbered {
        if functions.last() != Some(&function) {
            functions.push(function);
        }
        ranks[index] = functions.len() as u32 - 1;
    }
    (functions, ranks)
}

/// A path that is not yet a node. Sorting brings together those that become one node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PendingPath {
    /// An index among the nodes.
    parent: u32,
    function: u32,
    path: u32,
}

/// Merges the siblings that have the same name, and leaves out what the filter hid completely.
pub(super) fn in_preorder(
    paths: &Paths,
    root: u32,
    rank: impl Fn(Label) -> u32,
    mut nanoseconds: impl FnMut(u64) -> u64,
) -> Vec<Node> {
    let children = paths.children();
    let mut nodes = vec![Node {
        function: root,
        ..Node::default()
    }];
    // The next to be written is last.
    let mut pending: Vec<PendingPath> = Vec::new();
    let mut open = ROOT;
    let mut merged = vec![Paths::ROOT];
    loop {
        let first = pending.len();
        for path in merged.drain(..) {
            children.for_each(path, |child, label| {
                pending.push(PendingPath {
                    parent: open,
                    function: rank(label),
                    path: child,
                })
            });
        }
        pending[first..].sort_unstable_by(|a, b| b.cmp(a));
        let next = pending.last().copied();
        while open != next.map_or(ROOT, |next| next.parent) {
            open = close(&mut nodes, open);
        }
        let Some(PendingPath {
            parent, function, ..
        }) = next
        else {
            break;
        };
        let mut node = Node {
            function,
            parent,
            depth: nodes[parent as usize].depth + 1,
            ..Node::default()
        };
        let mut ticks = 0u64;
        let is_same =
            |other: &mut PendingPath| other.parent == parent && other.function == function;
        while let Some(PendingPath { path, .. }) = pending.pop_if(is_same) {
            let counts = paths.counts(path);
            node.own.instructions += counts.instructions;
            ticks = ticks.saturating_add(counts.ticks);
            node.calls += counts.calls;
            node.guessed |= counts.guessed;
            merged.push(path);
        }
        node.own.nanoseconds = nanoseconds(ticks);
        open = nodes.len() as u32;
        nodes.push(Node {
            total: node.own,
            ..node
        });
    }
    nodes[ROOT as usize].end = nodes.len() as u32;
    nodes
}

/// Ends a node's subtree, and gives its parent.
fn close(nodes: &mut Vec<Node>, index: u32) -> u32 {
    let node = nodes[index as usize];
    let end = nodes.len() as u32;
    nodes[index as usize].end = end;
    nodes[node.parent as usize].total += node.total;
    if end == index + 1 && node.calls == 0 && node.total == Cost::default() {
        nodes.pop();
    }
    node.parent
}
