//! Answers by function and by source line, and the files that other tools read.

use crate::error::{Error, ErrorKind, Result};
use crate::losses::Losses;
use crate::note::{Note, NoteKind};
use crate::profile::Profile;
use crate::trace::Trace;
use crate::view::View;
use ptframe_report::{
    Annotation, AnnotationOptions, By, Difference, Endings, Explanation, Grain, Latency,
    ProfilePair, Query, Reporter, SourceTable, TimelineOptions, Weight,
};
use std::io::Write;
use std::ops::Deref;

/// A trace and a [`Query`] about it. Each method decodes the trace anew, some several times.
///
/// ```
/// let trace = ptframe::Trace::demo(&ptframe::Options::default())?;
/// let mut query = ptframe::Query::default();
/// query.function = Some("partition".into());
///
/// let why = trace.report(&query).explain()?;
/// assert!(why.slow.call.instructions > why.typical.call.instructions);
///
/// query.call = Some(ptframe::CallChoice::Slowest);
/// let lines = trace.report(&query).table(ptframe::By::Line)?;
/// assert_eq!(lines.instructions, why.slow.call.instructions);
/// # Ok::<(), ptframe::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Report<'a> {
    view: View<'a>,
    query: Query,
}

/// A result, which it dereferences to, and what that lacks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer<T> {
    /// The result.
    pub value: T,
    /// What could not be decoded. Its notes also tell of missing debug information and sources.
    pub losses: Losses,
}

impl<T> Deref for Answer<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A format of [`Report::export`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// One page with a flame graph, tables and annotated source.
    Html,
    /// Folded stacks, for flame graph tools.
    Folded,
    /// A timeline of calls for Perfetto.
    Perfetto,
    /// Coverage of lines, functions and branches, for `genhtml`.
    Lcov,
    /// Costs by line and by call, for KCachegrind.
    Callgrind,
    /// Stacks with lines, for pprof.
    Pprof,
}

/// The settings that only some formats of [`Report::export`] have. By default none is set.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// A page holds no source code.
    pub no_source: bool,
    /// Folded stacks end the names of guessed frames with ` ?`.
    pub mark_guesses: bool,
    /// Coverage also lists the source files that are not on this machine.
    pub all_files: bool,
    /// A timeline keeps only so many of the outermost frames.
    pub max_depth: Option<usize>,
    /// A timeline leaves out shorter calls. The unit is nanoseconds, or without time instructions.
    pub min_duration: u64,
}

impl ExportFormat {
    /// What the decoder must report for it.
    #[doc(hidden)]
    pub fn wants(self, query: &Query) -> u32 {
        match self {
            ExportFormat::Lcov => Reporter::wants_for_counts(query),
            ExportFormat::Perfetto => Reporter::WANTS | ptframe_sdk::wants::PAYLOADS,
            _ => Reporter::WANTS,
        }
    }
}

impl Trace {
    /// Prepares to answer a query. Nothing is decoded until an answer is asked for.
    pub fn report(&self, query: &Query) -> Report<'_> {
        self.whole().report(query)
    }
}

impl<'a> View<'a> {
    /// See [`Trace::report`].
    pub fn report(&self, query: &Query) -> Report<'a> {
        Report {
            view: self.clone(),
            query: query.clone(),
        }
    }
}

impl Report<'_> {
    /// The cost of each function and call path. With a function, its calls are the roots.
    pub fn profile(&self) -> Result<Profile> {
        let answer = self.answer(Reporter::WANTS, |reporter| reporter.profile())?;
        Ok(Profile::new(answer.value, answer.losses))
    }

    /// How long the calls of the query's function took, with so many of the slowest.
    pub fn latency(&self, slowest: usize) -> Result<Answer<Latency>> {
        self.answer(Reporter::WANTS, |reporter| reporter.latency(slowest))
    }

    /// Why the slowest call of the query's function, or the chosen one, was slower than most.
    pub fn explain(&self) -> Result<Answer<Explanation>> {
        self.answer(Reporter::WANTS, |reporter| reporter.explain(usize::MAX))
    }

    /// Each thread's last `count` calls, lines or branches, and its final stack.
    pub fn last(&self, count: usize, grain: Grain) -> Result<Answer<Endings>> {
        self.answer(ptframe_stacks::WANTS, |it| it.endings(count, grain))
    }

    /// The cost of each line, file or binary, or the counts of each branch.
    pub fn table(&self, by: By) -> Result<Answer<SourceTable>> {
        self.answer(Reporter::wants_for_counts(&self.query), |it| {
            it.table(by, usize::MAX)
        })
    }

    /// The source of the query's function, or else of the hottest, with the counts of each line.
    pub fn annotate(&self, options: &AnnotationOptions) -> Result<Answer<Annotation>> {
        let wants = Reporter::wants_for_annotation(&self.query);
        self.answer(wants, |reporter| reporter.annotate(options))
    }

    /// What costs more or less in `new` than here: by function, or else by line, file or binary.
    /// The losses are those of this recording, and then those of the new one.
    pub fn diff(&self, new: &Report, by: Option<By>) -> Result<(Difference, [Losses; 2])> {
        let measure = |report: &Report| report.answer(Reporter::WANTS, |it| it.measurement(by));
        let old = measure(self)?;
        let new = measure(&new.with_weight_of(self))?;
        let difference = Difference::of(&old, &new, self.weight());
        Ok((difference, [old.losses, new.losses]))
    }

    /// Writes a differential flame graph from here to `new`, as HTML or as folded stacks.
    pub fn export_diff(
        &self,
        new: &Report,
        format: ExportFormat,
        mut out: impl Write,
    ) -> Result<[Losses; 2]> {
        let write = match format {
            ExportFormat::Html => ProfilePair::write_html,
            ExportFormat::Folded => ProfilePair::write_folded,
            _ => {
                let message = "a difference is written as HTML or as folded stacks";
                return Err(Error::new(ErrorKind::Options, message));
            }
        };
        let old = self.answer(Reporter::WANTS, |reporter| reporter.profile())?;
        let new = new.with_weight_of(self);
        let new = new.answer(Reporter::WANTS, |reporter| reporter.profile())?;
        write(&ProfilePair::of(&old, &new), self.weight(), &mut out)
            .map_err(|error| Error::new(ErrorKind::Io, error))?;
        Ok([old.losses, new.losses])
    }

    /// Writes a file for another tool. A page and a timeline have inlined frames only if the query
    /// asks for them.
    pub fn export(
        &self,
        format: ExportFormat,
        options: &ExportOptions,
        mut out: impl Write + Send,
    ) -> Result<Losses> {
        let wants = format.wants(&self.query);
        let out = &mut out;
        let answer = self.answer(wants, |reporter| match format {
            ExportFormat::Html => reporter.write_html(!options.no_source, out),
            ExportFormat::Folded => reporter.write_folded(options.mark_guesses, out),
            ExportFormat::Perfetto => {
                let mut timeline = TimelineOptions::untrimmed(reporter.weight(Weight::Time)?);
                timeline.max_depth = options.max_depth.unwrap_or(timeline.max_depth);
                timeline.min_duration = options.min_duration;
                reporter.write_perfetto(timeline, out)
            }
            ExportFormat::Lcov => reporter.write_lcov(options.all_files, out).map(drop),
            ExportFormat::Callgrind => reporter.write_callgrind(out),
            ExportFormat::Pprof => reporter.write_pprof(out),
        });
        Ok(answer?.losses)
    }

    fn with_weight_of(&self, other: &Report) -> Self {
        let mut report = self.clone();
        report.query.weight = other.query.weight;
        report
    }

    fn weight(&self) -> Weight {
        self.query.weight.unwrap_or(Weight::Instructions)
    }

    fn answer<T>(
        &self,
        wants: u32,
        ask: impl FnOnce(&mut Reporter) -> std::result::Result<T, ptframe_report::Error>,
    ) -> Result<Answer<T>> {
        self.view.with_decoding(wants, |decoding| {
            let mut reporter = Reporter::new(decoding, &self.query);
            let value = ask(&mut reporter).map_err(Error::of_report)?;
            let mut losses = Losses::of(decoding);
            let note = reporter.note().unwrap_or_default();
            let notes = note
                .lines()
                .map(|it| Note::new(NoteKind::Source, it.trim()));
            losses.notes.extend(notes);
            Ok(Answer { value, losses })
        })?
    }
}
