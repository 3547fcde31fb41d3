//! The annotated source that a page holds.

use crate::source::{Listing, by_name};
use crate::text::line_notes;
use crate::{AnnotatedLine, FunctionName};
use ptframe_images::Image;
use ptframe_source::{Code, Executed, FunctionLines, Located, SourceFiles};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A page gets the source of the hottest real functions, until it has this many lines.
const MAX_LINES: usize = 100_000;

/// The lines of each function that has run, for as many as a page has room.
#[derive(Default)]
pub struct PageSource {
    pub(super) functions: BTreeMap<FunctionName, Vec<PageFile>>,
}

/// A function's lines in one file.
#[derive(Serialize)]
pub(super) struct PageFile {
    file: String,
    /// Each line's number, its text, and if it has code its runs, its instructions and notes on
    /// its branches.
    lines: Vec<(u32, String, Option<LineFigures>)>,
}

type LineFigures = (u64, u64, Vec<String>);

impl PageSource {
    pub(crate) fn of(
        executed: &Executed,
        code: &mut Code,
        sources: &mut SourceFiles,
    ) -> PageSource {
        let mut real = by_name(executed);
        real.sort_by_cached_key(|function| Reverse(function.cost().instructions));
        let mut merged = BTreeMap::<FunctionName, (FunctionLines, &Image)>::new();
        let mut line_count = 0;
        for function in real {
            let image = function.image.as_deref();
            let Some(image) = image.filter(|image| image.has_lines() && line_count < MAX_LINES)
            else {
                continue;
            };
            for lines in Located::new(function, code.instructions(function)).lines(None) {
                let entry = merged.entry(lines.name.clone());
                let (sum, _) = entry.or_insert_with(|| (FunctionLines::default(), image));
                line_count -= sum.lines.len();
                sum.add(lines);
                line_count += sum.lines.len();
            }
        }
        merged.retain(|_, (lines, _)| lines.total.instructions != 0 && !lines.lines.is_empty());
        let mut functions = BTreeMap::new();
        for (name, (lines, image)) in merged {
            let listing = Listing::of(lines, Some(image), executed, sources);
            let files = listing.lines.chunk_by(|one, next| one.file == next.file);
            functions.insert(name, files.map(PageFile::of).collect());
        }
        PageSource { functions }
    }
}

impl PageFile {
    fn of(annotated: &[AnnotatedLine]) -> PageFile {
        let mut lines = Vec::new();
        for line in annotated {
            let first = line.line - line.lines_before.len() as u32;
            let before = (first..).zip(&line.lines_before);
            lines.extend(before.map(|(number, text)| (number, text.clone(), None)));
            let runs = line.runs.unwrap_or(0);
            let figures = (runs, line.total_instructions, line_notes(line));
            let text = line.source.clone().unwrap_or_default();
            lines.push((line.line, text, Some(figures)));
        }
        PageFile {
            file: annotated[0].file.clone(),
            lines,
        }
    }
}
