//! Why one call was slower than a typical one.

mod partings;
mod switches;
mod walk;

pub use partings::{Parting, Ways};

use crate::source::{by_name, lines_of};
use crate::{Cost, FunctionName, Latency, SlowCall, Weight};
use ptframe_engine::Decoding;
use ptframe_images::SourceLine;
use ptframe_source::{Executed, ExecutedFunction, SourceFiles};
use ptframe_stacks::{Functions, Target};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use walk::Contexts;

/// A slow call of a function against one with the median latency.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The functions that have the name.
    pub functions: Vec<FunctionName>,
    /// What the latency of a call is measured in.
    pub weight: Weight,
    /// How many complete calls there were.
    pub calls: u64,
    /// The number of places at which trace is missing.
    pub gaps: u64,
    /// The slowest call, or the one that was chosen.
    pub slow: ExplainedCall,
    /// A call with the median latency.
    pub typical: ExplainedCall,
    /// The branch that led to most of the extra instructions, if there were any.
    pub cause: Option<Parting>,
    /// The first branch that went another way, if any did.
    pub first_parting: Option<Parting>,
    /// The lines that cost more in the slow call, the largest difference first.
    pub lines: Vec<LineChange>,
    #[serde(skip)]
    pub(crate) is_slowest: bool,
}

/// One of the two calls.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExplainedCall {
    /// The call.
    #[serde(flatten)]
    pub call: SlowCall,
    /// The part of its latency in which its thread had no CPU, if the recording has switch records.
    pub switched_out_ns: Option<u64>,
}

/// A line in both calls. Its figures include the inlined calls that it makes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LineChange {
    /// The function of the source that it is in.
    pub function: FunctionName,
    /// The path that DWARF has for its file. Code without lines has a row for each function.
    pub file: Option<String>,
    /// Its number.
    pub line: Option<u32>,
    /// Its text, if the file was found.
    pub source: Option<String>,
    /// Its instructions in the slow call.
    pub slow_instructions: u64,
    /// Its instructions in the typical call.
    pub typical_instructions: u64,
    /// Its time in the slow call, if latency is time.
    pub slow_time_ns: Option<u64>,
    /// Its time in the typical call.
    pub typical_time_ns: Option<u64>,
}

impl Explanation {
    /// Decodes the trace once for each of the two calls.
    pub(crate) fn of(
        decoding: &Decoding,
        target: &Target,
        latency: &Latency,
        [slow, typical]: [&SlowCall; 2],
        max_lines: usize,
        sources: &mut SourceFiles,
    ) -> io::Result<Explanation> {
        let mut contexts = Contexts::default();
        let typical_walk = walk::follow(decoding, target, typical, None, &mut contexts)?;
        let slow_walk = walk::follow(decoding, target, slow, Some(&typical_walk), &mut contexts)?;
        let comparison = partings::Comparison {
            decoding,
            functions: Functions::new(decoding.session()).into(),
            contexts: &contexts,
            slow: &slow_walk,
            typical: &typical_walk,
        };
        let explained = |call: &SlowCall| ExplainedCall {
            call: call.clone(),
            switched_out_ns: switches::time_switched_out(decoding, call),
        };
        let executed = [&slow_walk.executed, &typical_walk.executed];
        Ok(Explanation {
            functions: latency.functions.clone(),
            weight: latency.weight,
            calls: latency.calls(),
            gaps: latency.gaps,
            slow: explained(slow),
            typical: explained(typical),
            cause: comparison.cause(sources),
            first_parting: comparison.first_parting(sources),
            lines: line_changes(executed, latency.weight, max_lines, sources),
            is_slowest: true,
        })
    }
}

fn line_changes(
    calls: [&Executed; 2],
    weight: Weight,
    limit: usize,
    sources: &mut SourceFiles,
) -> Vec<LineChange> {
    type Key = (FunctionName, Option<SourceLine>);
    let mut costs = BTreeMap::<Key, ([Cost; 2], &ExecutedFunction)>::new();
    for (side, executed) in calls.into_iter().enumerate() {
        for function in by_name(executed) {
            let mut add = |key: Key, cost: Cost| {
                let (sums, _) = costs.entry(key).or_insert((Default::default(), function));
                sums[side] += cost;
            };
            for lines in lines_of(function) {
                if lines.lines.is_empty() {
                    add((lines.name.clone(), None), lines.own);
                }
                for (line, counts) in lines.lines {
                    add((lines.name.clone(), Some(line)), counts.total);
                }
            }
        }
    }
    let extra =
        |[slow, typical]: [Cost; 2], weight| slow.by(weight).saturating_sub(typical.by(weight));
    let mut costs = Vec::from_iter(costs);
    costs.retain(|(_, (sums, _))| {
        extra(*sums, weight) != 0 || extra(*sums, Weight::Instructions) != 0
    });
    // A line comes before those that it calls, which cannot cost more.
    costs.sort_by_key(|((function, _), (sums, _))| {
        let extras = (extra(*sums, weight), extra(*sums, Weight::Instructions));
        (Reverse(extras), function.is_inlined)
    });
    let time = |cost: Cost| (weight == Weight::Time).then_some(cost.nanoseconds);
    let mut changes = Vec::new();
    for ((function, line), ([slow, typical], real)) in costs.into_iter().take(limit) {
        sources.note_if_without_lines(real);
        changes.push(LineChange {
            function,
            file: line.as_ref().map(|line| line.file.to_string()),
            line: line.as_ref().map(|line| line.line),
            source: line.and_then(|line| sources.line(real.image.as_deref(), &line)),
            slow_instructions: slow.instructions,
            typical_instructions: typical.instructions,
            slow_time_ns: time(slow),
            typical_time_ns: time(typical),
        });
    }
    changes
}
