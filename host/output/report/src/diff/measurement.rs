//! One recording's side of a difference.

use super::{Figures, Totals};
use crate::source::{by_name, lines_of};
use crate::{By, Cost, FunctionName, Profile, Sort, Weight};
use ptframe_images::BuildId;
use ptframe_source::{Executed, ExecutedFunction, SourceFiles, SourceText};
use std::sync::Arc;

/// The figures of one recording. It needs the recording no longer.
pub struct Measurement {
    pub(super) by: Option<By>,
    pub(super) totals: Totals,
    pub(super) items: Vec<Item>,
}

/// A function, a line of one, a file or a binary.
#[derive(Default)]
pub(super) struct Item {
    /// For a file or a binary, the name is empty.
    pub function: FunctionName,
    pub file: Option<Arc<str>>,
    /// For a line, the build id of its binary.
    pub build_id: Option<BuildId>,
    /// For a line, the text of its file, unless that is not the one that was built.
    pub source: Option<Arc<SourceText>>,
    pub figures: Figures,
}

impl Item {
    pub fn text(&self) -> Option<&str> {
        self.source.as_ref()?.line(self.figures.line?)
    }
}

fn figures(own: Cost, total: Cost, runs: u64) -> Figures {
    Figures {
        line: None,
        instructions: own.instructions,
        time_ns: own.nanoseconds,
        total_instructions: total.instructions,
        runs,
    }
}

fn totals(cost: Cost, is_timed: bool, gaps: u64) -> Totals {
    Totals {
        instructions: cost.instructions,
        time_ns: is_timed.then_some(cost.nanoseconds),
        gaps,
    }
}

impl Measurement {
    pub fn of_functions(profile: &Profile) -> Measurement {
        let rows = profile.by_function(Sort::Own, Weight::Instructions);
        let items = rows.iter().map(|row| Item {
            function: row.function.clone(),
            figures: figures(row.own, row.total, row.calls),
            ..Item::default()
        });
        Measurement {
            by: None,
            totals: totals(profile.total(), profile.timed, profile.gaps),
            items: items.collect(),
        }
    }

    pub(crate) fn of_source(executed: &Executed, by: By, sources: &mut SourceFiles) -> Measurement {
        let mut items = Vec::new();
        for function in by_name(executed) {
            let mut rest = function.cost();
            if by != By::Binary {
                rest = rest - add_lines(function, &mut items, sources);
            }
            items.push(Item {
                function: function.name().clone(),
                figures: figures(rest, rest, 0),
                ..Item::default()
            });
        }
        if by != By::Line {
            for item in &mut items {
                item.function = FunctionName::new("", &item.function.binary, false);
                item.figures.line = None;
                item.figures.runs = 0;
                item.figures.total_instructions = item.figures.instructions;
            }
        }
        Measurement {
            by: Some(by),
            totals: totals(executed.total(), executed.is_timed, executed.gaps),
            items,
        }
    }
}

/// Adds an item for each line of a function, and returns their cost.
fn add_lines(
    function: &ExecutedFunction,
    items: &mut Vec<Item>,
    sources: &mut SourceFiles,
) -> Cost {
    let mut cost = Cost::default();
    sources.note_if_without_lines(function);
    for lines in lines_of(function) {
        for (line, counts) in &lines.lines {
            cost += counts.own;
            let source = sources.get(function.image.as_deref(), &line.file);
            items.push(Item {
                function: lines.name.clone(),
                file: Some(line.file.clone()),
                build_id: function.image.as_ref().and_then(|image| image.build_id()),
                source: source.filter(|source| !source.has_changed),
                figures: Figures {
                    line: Some(line.line),
                    ..figures(counts.own, counts.total, counts.runs)
                },
            });
        }
    }
    cost
}
