//! Pairs the lines that ran in one function of two builds.
//!
//! Unless the builds are one, the two sequences of lines are aligned as `diff` aligns files. A line
//! is known by its text. If that is missing for either build, as after an edit in place, it is known
//! by the instructions that one run of it takes.

use super::measurement::Item;
use ptframe_images::BuildId;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use std::collections::BTreeMap;

/// The lines that ran in one file of one function.
#[derive(Default)]
pub(super) struct Lines<'a> {
    build_id: Option<BuildId>,
    by_number: BTreeMap<u32, Line<'a>>,
}

/// The counts are those of all copies of its function.
#[derive(Default)]
struct Line<'a> {
    text: Option<&'a str>,
    instructions: u64,
    runs: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Likeness<'a> {
    Text(Option<&'a str>),
    InstructionsPerRun(u64),
}

impl<'a> Lines<'a> {
    pub fn add(&mut self, number: u32, item: &'a Item) {
        self.build_id = item.build_id;
        let line = self.by_number.entry(number).or_default();
        line.text = item.text().map(str::trim);
        line.instructions += item.figures.instructions;
        line.runs += item.figures.runs;
    }

    /// The numbers of the lines that are one line in this build and in the `new` one.
    pub fn pairs(&self, new: &Lines) -> Vec<(u32, u32)> {
        if self.build_id.is_some() && self.build_id == new.build_id {
            return self.by_number.keys().map(|&it| (it, it)).collect();
        }
        let mut all = self.by_number.values().chain(new.by_number.values());
        let by_text = all.all(|line| line.text.is_some());
        let (old_numbers, old_lines) = self.likenesses(by_text);
        let (new_numbers, new_lines) = new.likenesses(by_text);
        let mut pairs = Vec::new();
        for step in capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines) {
            let old = &old_numbers[step.old_range()];
            let new = &new_numbers[step.new_range()];
            // Lines of different text are different lines, but the cost of one line may change.
            if step.tag() == DiffTag::Equal || !by_text && old.len() == new.len() {
                pairs.extend(old.iter().copied().zip(new.iter().copied()));
            }
        }
        pairs
    }

    fn likenesses(&self, by_text: bool) -> (Vec<u32>, Vec<Likeness<'a>>) {
        let likeness = |line: &Line<'a>| {
            if by_text {
                Likeness::Text(line.text)
            } else {
                Likeness::InstructionsPerRun(line.instructions.div_ceil(line.runs.max(1)))
            }
        };
        let lines = self.by_number.iter();
        lines.map(|(&number, it)| (number, likeness(it))).unzip()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line ran once. It has a number, maybe a text, and instructions.
    fn lines(all: &[(u32, Option<&'static str>, u64)]) -> Lines<'static> {
        let line = |&(number, text, instructions)| {
            (
                number,
                Line {
                    text,
                    instructions,
                    runs: 1,
                },
            )
        };
        Lines {
            build_id: None,
            by_number: all.iter().map(line).collect(),
        }
    }

    #[test]
    fn a_line_that_has_moved_is_known_by_its_text() {
        let old = lines(&[(10, Some("a()"), 3), (11, Some("b()"), 3)]);
        let new = lines(&[(20, Some("new()"), 3), (21, Some("b()"), 9)]);
        assert_eq!(old.pairs(&new), [(11, 21)]);
    }

    #[test]
    fn without_text_it_is_known_by_its_cost_and_its_neighbours() {
        let old = lines(&[(10, None, 3), (11, None, 5), (12, None, 7), (13, None, 2)]);
        let new = lines(&[
            (10, None, 3),
            (11, None, 8),
            (12, None, 5),
            (13, None, 9),
            (14, None, 2),
        ]);
        assert_eq!(old.pairs(&new), [(10, 10), (11, 12), (12, 13), (13, 14)]);
    }
}
