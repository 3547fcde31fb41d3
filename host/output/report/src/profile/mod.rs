//! The cost of every call path.

mod collector;
mod paths;
mod views;

pub use views::{Pruning, Row, Sort};

use crate::{Cost, Function};
use collector::Collector;
use paths::{Label, Paths};
use ptframe_engine::Decoding;
use std::io;

const ROOT: u32 = 0;

/// A call tree. Under the root are the names of threads, and under those the outermost frames.
///
/// Functions and siblings are sorted by name, so nothing in it depends on how the trace was decoded.
pub struct Profile {
    pub(crate) functions: Vec<Function>,
    /// In preorder.
    pub(crate) nodes: Vec<Node>,
    pub(crate) timed: bool,
    pub(crate) threads: u64,
    pub(crate) gaps: u64,
}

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
    pub fn of(decoding: &Decoding) -> io::Result<Profile> {
        let mut collector = Collector::new(decoding.timing().matches_records);
        let stacks = ptframe_stacks::follow_calls(decoding, &mut collector)?;
        let (paths, comms, threads) = collector.finish();
        let unbound = |name: &str| Function {
            name: name.into(),
            binary: String::new(),
        };
        // The root's function comes first, and then those of the labels.
        let all: Vec<Function> = std::iter::once(unbound("all"))
            .chain(comms.iter().map(|comm| unbound(comm)))
            .chain(stacks.functions().all().iter().map(Function::of))
            .collect();
        let (functions, ranks) = sorted(all);
        let rank = |label: Label| match label.function() {
            Ok(function) => ranks[1 + comms.len() + function.0 as usize],
            Err(comm) => ranks[1 + comm as usize],
        };
        let (timed, gaps) = (decoding.timing().matches_records, decoding.losses().gaps());
        let nodes = in_preorder(&paths, ranks[0], rank, |ticks| {
            decoding.timing().duration(ticks)
        });
        Ok(Profile {
            functions,
            nodes,
            timed,
            threads,
            gaps,
        })
    }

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
    let (mut functions, mut ranks) = (Vec::new(), vec![0; numbered.len()]);
    for (function, index) in numbered {
        if functions.last() != Some(&function) {
            functions.push(function);
        }
        ranks[index] = functions.len() as u32 - 1;
    }
    (functions, ranks)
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
    // Each entry is a parent among the nodes, a function, and a path. The next to be written is last.
    let mut due: Vec<(u32, u32, u32)> = Vec::new();
    let (mut open, mut merged) = (ROOT, vec![Paths::ROOT]);
    loop {
        let first = due.len();
        for path in merged.drain(..) {
            children.for_each(path, |child, label| due.push((open, rank(label), child)));
        }
        due[first..].sort_unstable_by(|a, b| b.cmp(a));
        let next = due.last().copied();
        while open != next.map_or(ROOT, |(parent, ..)| parent) {
            open = close(&mut nodes, open);
        }
        let Some((parent, function, _)) = next else {
            break;
        };
        let mut node = Node {
            function,
            parent,
            depth: nodes[parent as usize].depth + 1,
            ..Node::default()
        };
        let mut ticks = 0u64;
        while let Some((.., path)) = due.pop_if(|entry| (entry.0, entry.1) == (parent, function)) {
            let tally = paths.tally(path);
            node.own.instructions += tally.instructions;
            ticks = ticks.saturating_add(tally.ticks);
            node.calls += tally.calls;
            node.guessed |= tally.guessed;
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
    let (node, end) = (nodes[index as usize], nodes.len() as u32);
    nodes[index as usize].end = end;
    nodes[node.parent as usize].total += node.total;
    if end == index + 1 && node.calls == 0 && node.total == Cost::default() {
        nodes.pop();
    }
    node.parent
}
