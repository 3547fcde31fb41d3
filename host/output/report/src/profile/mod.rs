//! The cost of every call path.

mod by_line;
mod collector;
mod nodes;
mod paths;
mod sum;
mod views;

pub(crate) use by_line::{LineProfile, Subject};
pub(crate) use nodes::{Node, ROOT};
pub use sum::ProfileSum;
pub use views::{Pruning, Row, Sort};

use crate::{Cost, FunctionName};
use collector::{Collected, Collector};
use nodes::{in_preorder, sorted};
use paths::Label;
use ptframe_engine::Decoding;
use ptframe_stacks::{Framing, Functions};
use std::io;

const ROOT_NAME: &str = "all";

/// A call tree. Under the root are the names of threads, and under those the outermost frames.
///
/// Functions and siblings are sorted by name, so nothing in it depends on how the trace was
/// decoded.
pub struct Profile {
    pub(crate) functions: Vec<FunctionName>,
    /// The other names of functions, each after an index into `functions`.
    aliases: Vec<(u32, FunctionName)>,
    /// In preorder.
    pub(crate) nodes: Vec<Node>,
    pub(crate) timed: bool,
    pub(crate) threads: u64,
    pub(crate) gaps: u64,
}

impl Profile {
    /// Decodes the trace, and builds its call tree.
    pub fn of(decoding: &Decoding, framing: &Framing) -> io::Result<Profile> {
        Ok(Profile::with_functions(decoding, framing)?.0)
    }

    /// The same, with the functions that its names stand for.
    pub fn with_functions<'a>(
        decoding: &Decoding<'a>,
        framing: &Framing,
    ) -> io::Result<(Profile, Functions<'a>)> {
        let timing = decoding.timing();
        let mut collector = Collector::new(timing.matches_records);
        let known = ptframe_stacks::follow_frames(decoding, framing, &mut collector)?;
        let Collected {
            paths,
            comms,
            threads,
        } = collector.finish();
        let without_binary = |name: &str| FunctionName::new(name, "", false);
        // The root's function comes first, and then those of the labels.
        let mut all = vec![without_binary(ROOT_NAME)];
        all.extend(comms.iter().map(|comm| without_binary(comm)));
        let mut aliases = Vec::new();
        for function in known.all() {
            let mut names = FunctionName::all_of(function).into_iter();
            all.extend(names.next());
            aliases.extend(names.map(|alias| (all.len() as u32 - 1, alias)));
        }
        let (functions, ranks) = sorted(all);
        for (index, _) in &mut aliases {
            *index = ranks[*index as usize];
        }
        let rank = |label: Label| match label.function() {
            Ok(function) => ranks[1 + comms.len() + function.0 as usize],
            Err(comm) => ranks[1 + comm as usize],
        };
        let profile = Profile {
            nodes: in_preorder(&paths, ranks[0], rank, |ticks| timing.duration(ticks)),
            functions,
            aliases,
            timed: timing.matches_records,
            threads,
            gaps: decoding.losses().gaps(),
        };
        Ok((profile, known))
    }

    /// The cost of all that is selected.
    pub fn total(&self) -> Cost {
        self.node(ROOT).total
    }

    fn node(&self, index: u32) -> &Node {
        &self.nodes[index as usize]
    }

    fn function(&self, index: u32) -> &FunctionName {
        &self.functions[index as usize]
    }

    fn children(&self, index: u32) -> impl Iterator<Item = u32> {
        let inside = move |child: u32| (child < self.node(index).end).then_some(child);
        std::iter::successors(inside(index + 1), move |&child| {
            inside(self.node(child).end)
        })
    }
}
