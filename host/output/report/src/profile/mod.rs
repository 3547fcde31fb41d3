//! The cost of every call path.

mod collector;
mod paths;
mod views;

pub use views::{Pruning, Row, Sort};

use crate::{Cost, Function};
use collector::{Collected, Collector};
use paths::{Label, Paths};
use ptframe_engine::Decoding;
use std::io;

const ROOT: u32 = 0;

/// A call tree. Under the root are the names of threads, and under those the outermost frames.
///
/// Functions and siblings are sorted by name, so nothing in it depends on how the trace was
/// decoded.
pub struct Profile {
    pub(crate) functions: Vec<Function>,
    /// The other names of functions, each after an index into `functions`.
    aliases: Vec<(u32, Function)>,
    /// In preorder.
    pub(crate) nodes: Vec<Node>,
    pub(crate) timed: bool,
    pub(crate) threads: u64,
    pub(crate) gaps: u64,
}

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

impl Profile {
    /// Decodes the trace, and builds its call tree.
    pub fn of(decoding: &Decoding) -> io::Result<Profile> {
        let mut collector = Collector::new(decoding.timing().matches_records);
        let stacks = ptframe_stacks::follow_calls(decoding, &mut collector)?;
        let Collected {
            paths,
            comms,
            threads,
        } = collector.finish();
        let without_binary = |name: &str| Function {
            name: name.into(),
            binary: String::new(),
        };
        // The root's function comes first, and then those of the labels.
        let all: Vec<Function> = std::iter::once(without_binary("all"))
            .chain(comms.iter().map(|comm| without_binary(comm)))
            .chain(stacks.functions().all().iter().map(Function::of))
            .collect();
        let (functions, ranks) = sorted(all);
        let rank = |label: Label| match label.function() {
            Ok(function) => ranks[1 + comms.len() + function.0 as usize],
            Err(comm) => ranks[1 + comm as usize],
        };
        let mut aliases = Vec::new();
        for (function, &rank) in stacks
            .functions()
            .all()
            .iter()
            .zip(&ranks[1 + comms.len()..])
        {
            aliases.extend(
                Function::aliases_of(function)
                    .into_iter()
                    .map(|alias| (rank, alias)),
            );
        }
        let timed = decoding.timing().matches_records;
        let gaps = decoding.losses().gaps();
        let nodes = in_preorder(&paths, ranks[0], rank, |ticks| {
            decoding.timing().duration(ticks)
        });
        Ok(Profile {
            functions,
            aliases,
            nodes,
            timed,
            threads,
            gaps,
        })
    }

    /// The cost of all that is selected.
    pub fn total(&self) -> Cost {
        self.node(ROOT).total
    }

    fn node(&self, index: u32) -> &Node {
        &self.nodes[index as usize]
    }

    fn function(&self, index: u32) -> &Function {
        &self.functions[index as usize]
    }

    fn children(&self, index: u32) -> impl Iterator<Item = u32> {
        let inside = move |child: u32| (child < self.node(index).end).then_some(child);
        std::iter::successors(inside(index + 1), move |&child| {
            inside(self.node(child).end)
        })
    }
}

/// The distinct functions in order, and the place among them of each that was given.
fn sorted(all: Vec<Function>) -> (Vec<Function>, Vec<u32>) {
    let mut numbered: Vec<(Function, usize)> = all.into_iter().zip(0..).collect();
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
fn in_preorder(
    paths: &Paths,
    root: u32,
    rank: impl Fn(Label) -> u32,
    nanoseconds: impl Fn(u64) -> u64,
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
