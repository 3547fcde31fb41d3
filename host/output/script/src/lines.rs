//! Takes the samples of each window to a printer, on as many threads as the options allow.

use crate::graph::GraphFilter;
use crate::log::Log;
use crate::options::{Error, Format, Options};
use crate::print::Print;
use crate::{jsonl, ranges, text};
use ptframe_engine::{Decoding, EdgeId, Output, Window, Written};
use ptframe_perf_data::AuxtraceError;
use ptframe_samples::{EventList, Itrace, Run, Sample, SampleSink, Stamp, Synthesizer};
use std::io::{self, Write};

/// How many tokens a window has, so that its text stays in the CPU's cache.
const WINDOW_TOKENS: usize = 2048;
/// The same, where a token prints a line for each of its instructions.
const INSTRUCTION_WINDOW_TOKENS: usize = 256;

/// Decides which samples are printed. It sees them one at a time, in order, and an error ends the
/// run.
pub trait Filter: Send {
    /// Says whether to print the sample. `is_selected` is false for a sample outside the selected
    /// binaries or symbols, which is not printed anyway.
    fn keeps(&mut self, sample: &Sample, is_selected: bool) -> io::Result<bool>;

    /// Writes lines to the output. It is called before each sample, so that what the filter itself
    /// prints stays in order with them.
    fn write(&mut self, lines: &[u8]) -> io::Result<()>;
}

/// Decodes the trace, and writes its lines to `out`.
pub fn write(
    decoding: &Decoding,
    options: &Options,
    filter: Option<&mut dyn Filter>,
    out: &mut (dyn Write + Send),
) -> Result<Written, Error> {
    let only_runs = Itrace {
        runs: true,
        ..Itrace::NONE
    };
    let itrace = if options.format == Format::Ranges {
        &only_runs
    } else {
        &options.itrace
    };
    let events = EventList::new(decoding, itrace);
    decoding.want_only_sample_kinds(events.declared_bits);
    let job = Job {
        decoding,
        itrace,
        events: &events,
        graph_functions: &options.graph_functions,
    };
    let written = match options.format {
        Format::Text => {
            let format = text::TextFormat::new(decoding, &events, &options.text)?;
            job.print(filter, out, || text::Printer::new(decoding, &format))
        }
        Format::JsonLines => job.print(filter, out, || jsonl::Printer::new(decoding, &events)),
        Format::Ranges => job.print(filter, out, || ranges::Printer(decoding.level_names())),
    };
    Ok(written?)
}

/// What all printing threads share.
struct Job<'a> {
    decoding: &'a Decoding<'a>,
    itrace: &'a Itrace,
    events: &'a EventList,
    graph_functions: &'a [String],
}

impl<'a> Job<'a> {
    /// Prints on all threads if windows are independent of each other, and else on one.
    fn print<P: Print>(
        &self,
        mut filter: Option<&mut dyn Filter>,
        out: &mut (dyn Write + Send),
        new_printer: impl Fn() -> P + Sync,
    ) -> io::Result<Written> {
        let decoding = self.decoding;
        let mut first = self.renderer(new_printer());
        if let Some(options) = self.itrace.log {
            first.log = Some(Log::create(decoding, options)?);
        }
        if filter.is_none() && !first.is_stateful() {
            let new_renderer = || self.renderer(new_printer());
            let render = |renderer: &mut Renderer<P>, window: &Window, output: &mut Output| {
                renderer.render(window, None, output)
            };
            return decoding.write_in_parallel(out, self.window_tokens(), new_renderer, render);
        }
        let written = decoding.write_in_order(out, |window, output| {
            first.render(window, filter.as_deref_mut(), output)
        })?;
        if let Some(log) = first.log {
            log.finish()?;
        }
        Ok(written)
    }

    fn renderer<P>(&self, printer: P) -> Renderer<'a, P> {
        let has_graph = !self.graph_functions.is_empty();
        Renderer {
            synthesizer: Synthesizer::new(self.decoding, self.itrace, self.events),
            printer,
            graph: has_graph
                .then(|| GraphFilter::new(self.decoding.session(), self.graph_functions)),
            log: None,
        }
    }

    fn window_tokens(&self) -> usize {
        if self.itrace.instructions {
            INSTRUCTION_WINDOW_TOKENS
        } else {
            WINDOW_TOKENS
        }
    }
}

/// What one thread keeps from window to window.
struct Renderer<'a, P> {
    synthesizer: Synthesizer<'a>,
    printer: P,
    graph: Option<GraphFilter<'a>>,
    log: Option<Log>,
}

impl<P: Print> Renderer<'_, P> {
    fn is_stateful(&self) -> bool {
        self.synthesizer.is_stateful()
            || self.printer.is_stateful()
            || self.graph.is_some()
            || self.log.is_some()
    }

    fn render(
        &mut self,
        window: &Window,
        filter: Option<&mut (dyn Filter + '_)>,
        output: &mut Output,
    ) -> io::Result<()> {
        let mut sink = WindowSink {
            printer: &mut self.printer,
            has_filters: filter.is_some() || self.graph.is_some(),
            filter: filter.map(|filter| filter as &mut dyn Filter),
            graph: self.graph.as_mut(),
            log: self.log.as_mut(),
            output,
        };
        self.synthesizer.walk(window, &mut sink)?;
        sink.print_queued();
        match sink.filter {
            Some(filter) => sink.output.divert(|text| filter.write(text)),
            None => Ok(()),
        }
    }
}

/// Filters and prints the samples of one window.
struct WindowSink<'w, 'a, 'o, 'd, P> {
    printer: &'w mut P,
    /// Whether there is a `filter` or a `graph`. It spares each sample a second test.
    has_filters: bool,
    filter: Option<&'w mut dyn Filter>,
    graph: Option<&'w mut GraphFilter<'a>>,
    log: Option<&'w mut Log>,
    output: &'w mut Output<'o, 'd>,
}

impl<P: Print> WindowSink<'_, '_, '_, '_, P> {
    /// Prints the lines that are waiting, which come before any other.
    #[inline]
    fn print_queued(&mut self) {
        self.printer.print_queued(&mut self.output.text);
    }

    #[inline(never)]
    fn passes_filters(&mut self, sample: &Sample, is_selected: bool) -> io::Result<bool> {
        if let Some(filter) = &mut self.filter {
            self.output.divert(|text| filter.write(text))?;
            if !filter.keeps(sample, is_selected)? {
                return Ok(false);
            }
        }
        match &mut self.graph {
            Some(graph) => Ok(graph.lets_through(sample)),
            None => Ok(true),
        }
    }
}

impl<P: Print> SampleSink for WindowSink<'_, '_, '_, '_, P> {
    type Stop = io::Error;

    const TAKES_RELOCATED: bool = true;

    #[inline]
    fn sample(&mut self, sample: &Sample) -> io::Result<()> {
        self.print_queued();
        if !self.has_filters || self.passes_filters(sample, true)? {
            self.printer.sample(&mut self.output.text, sample);
        }
        self.output.flush_if_full()
    }

    fn sample_elsewhere(&mut self, sample: &Sample) -> io::Result<()> {
        if self.has_filters {
            self.passes_filters(sample, false)?;
        }
        Ok(())
    }

    #[inline]
    fn run(&mut self, run: &Run) -> io::Result<()> {
        self.printer.run(&mut self.output.text, run);
        self.output.flush_if_full()
    }

    #[inline]
    fn repeat_steps(&mut self, tokens: &[u32], stamp: &Stamp) -> io::Result<usize> {
        self.output.flush_if_full()?;
        let text = &mut self.output.text;
        Ok(self.printer.repeat_steps(text, tokens, stamp))
    }

    fn keep_step(&mut self, step: u32, event: usize, edges: impl Iterator<Item = EdgeId>) {
        // A filter must see every sample, so no step may be repeated behind its back.
        if !self.has_filters {
            self.printer.keep_step(step, event, edges);
        }
    }

    #[inline]
    fn sample_of_kinds(
        &mut self,
        sample: &Sample,
        events: impl Iterator<Item = usize>,
    ) -> io::Result<bool> {
        self.print_queued();
        self.output.flush_if_full()?;
        Ok(!self.has_filters
            && self
                .printer
                .sample_of_kinds(&mut self.output.text, sample, events))
    }

    fn error(&mut self, error: &AuxtraceError) -> io::Result<()> {
        self.print_queued();
        if let Some(log) = &mut self.log {
            log.before_error(self.output)?;
        }
        self.printer.error(&mut self.output.text, error);
        Ok(())
    }

    fn sideband(&mut self, index: usize) -> io::Result<()> {
        self.print_queued();
        self.printer.sideband(&mut self.output.text, index);
        Ok(())
    }

    fn log(&mut self, lines: &[u8]) -> io::Result<()> {
        self.print_queued();
        match &mut self.log {
            Some(log) => log.add(self.output, lines),
            None => Ok(()),
        }
    }
}
