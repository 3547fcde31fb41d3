//! Prints samples as `perf script` does, as JSON lines, or as ranges.

mod digits;
mod fields;
mod jsonl;
mod log;
mod ranges;
mod text;

pub use fields::{Field, FieldError, FieldSelection};
pub use text::TextOptions;

use ptframe_engine::{Decoding, EdgeId, EdgeTable, Output, Window};
use ptframe_perf_data::AuxtraceError;
use ptframe_samples::{EventList, Itrace, Sample, SampleSink, Stamp, Synthesizer};
use ptframe_sdk::wants;
use ptframe_text::append;
use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    JsonLines,
    Ranges,
}

pub struct Options {
    pub format: Format,
    pub itrace: Itrace,
    pub text: TextOptions,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Fields(#[from] FieldError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Options {
    /// The [`wants`] bits to decode with.
    pub fn wants(&self) -> u32 {
        let shows_ipc = self.text.fields.has_anywhere(Field::Ipc);
        self.itrace.wants() | if shows_ipc { wants::CYCLES } else { 0 }
    }

    /// Small enough that a window's text stays in the CPU's cache.
    fn window_tokens(&self) -> usize {
        if self.itrace.instructions { 256 } else { 2048 }
    }
}

/// Decides which samples are printed. It sees them one at a time, in order, and an error ends the run.
pub trait Filter: Send {
    /// `is_selected` is false if the options hide the sample anyway.
    fn keeps(&mut self, sample: &Sample, is_selected: bool) -> io::Result<bool>;

    /// Writes the lines before the next sample, so that what the filter prints comes after them.
    fn write(&mut self, lines: &[u8]) -> io::Result<()>;
}

pub type SampleFilter<'a> = &'a mut dyn Filter;

pub fn write(
    decoding: &Decoding,
    options: &Options,
    filter: Option<SampleFilter>,
    out: &mut (dyn Write + Send),
) -> Result<(), Error> {
    let events = EventList::new(decoding, &options.itrace);
    match options.format {
        Format::Text => {
            let layout = text::Layout::new(decoding, &events, &options.text)?;
            print(decoding, options, &events, filter, out, || {
                text::Printer::new(decoding, &layout)
            })?
        }
        Format::JsonLines => print(decoding, options, &events, filter, out, || {
            jsonl::Printer::new(decoding, &events)
        })?,
        Format::Ranges => ranges::write(decoding, out)?,
    }
    Ok(())
}

/// A format for samples. Each method appends whole lines.
trait Print: Send {
    fn sample(&mut self, text: &mut Vec<u8>, sample: &Sample);

    /// As in [`SampleSink`], but the lines may wait for [`Print::print_queued`], which must come before any other.
    fn repeat_steps(&mut self, _text: &mut Vec<u8>, _tokens: &[u32], _stamp: &Stamp) -> usize {
        0
    }

    fn print_queued(&mut self, _text: &mut Vec<u8>) {}

    fn keep_step(&mut self, _step: u32, _event: usize, _edges: impl Iterator<Item = EdgeId>) {}

    fn error(&mut self, text: &mut Vec<u8>, error: &AuxtraceError);

    fn sideband(&mut self, _text: &mut Vec<u8>, _index: usize) {}

    /// Whether the options let a sample through.
    fn selects(&self, _sample: &Sample) -> bool {
        true
    }

    /// Whether a line depends on the lines before it.
    fn is_stateful(&self) -> bool {
        false
    }
}

fn print<P: Print>(
    decoding: &Decoding,
    options: &Options,
    events: &EventList,
    mut filter: Option<SampleFilter>,
    out: &mut (dyn Write + Send),
    new_printer: impl Fn() -> P + Sync,
) -> io::Result<()> {
    let new_renderer = |log| Renderer {
        synthesizer: Synthesizer::new(decoding, &options.itrace, events),
        printer: new_printer(),
        log,
    };
    let mut first = new_renderer(
        options
            .itrace
            .log
            .map(|log| log::Log::create(decoding, log))
            .transpose()?,
    );
    if first.synthesizer.is_stateful()
        || first.printer.is_stateful()
        || first.log.is_some()
        || filter.is_some()
    {
        decoding.write_serially(out, |window, edge_table, output| {
            first.render(
                window,
                edge_table,
                filter.as_mut().map(|filter| &mut **filter as _),
                output,
            )
        })?;
        return first.log.map_or(Ok(()), log::Log::finish);
    }
    decoding.write_in_parallel(out, options.window_tokens(), || {
        let mut renderer = new_renderer(None);
        move |window: &Window, edge_table: &EdgeTable, output: &mut Output| {
            renderer.render(window, edge_table, None, output)
        }
    })
}

struct Renderer<'a, P> {
    synthesizer: Synthesizer<'a>,
    printer: P,
    log: Option<log::Log>,
}

impl<P: Print> Renderer<'_, P> {
    fn render(
        &mut self,
        window: &Window,
        edge_table: &EdgeTable,
        filter: Option<SampleFilter>,
        output: &mut Output,
    ) {
        let filter = filter.map(|filter| filter as _);
        let mut lines = Lines {
            printer: &mut self.printer,
            log: self.log.as_mut(),
            filter,
            output,
        };
        self.synthesizer.run(window, edge_table, &mut lines);
        lines.print_queued();
        lines.pass_filter(None);
    }
}

struct Lines<'a, 'b, 'c, P> {
    printer: &'a mut P,
    log: Option<&'a mut log::Log>,
    filter: Option<SampleFilter<'a>>,
    output: &'a mut Output<'b, 'c>,
}

impl<P: Print> Lines<'_, '_, '_, P> {
    /// Brings the text up to date.
    #[inline]
    fn print_queued(&mut self) {
        self.printer.print_queued(&mut self.output.text);
    }

    /// Hands the filter the text so far, and then the sample. Returns whether to print the sample.
    fn pass_filter(&mut self, sample: Option<&Sample>) -> bool {
        let Some(filter) = &mut self.filter else {
            return true;
        };
        let written = self.output.divert(|lines| filter.write(lines));
        let verdict = written.and_then(|()| {
            sample.map_or(Ok(true), |it| filter.keeps(it, self.printer.selects(it)))
        });
        verdict.unwrap_or_else(|error| {
            self.output.fail(error);
            self.filter = None;
            false
        })
    }
}

impl<P: Print> SampleSink for Lines<'_, '_, '_, P> {
    #[inline]
    fn sample(&mut self, sample: &Sample) {
        self.print_queued();
        if self.filter.is_none() || self.pass_filter(Some(sample)) {
            self.printer.sample(&mut self.output.text, sample);
        }
        self.output.flush_if_full();
    }

    #[inline]
    fn repeat_steps(&mut self, tokens: &[u32], stamp: &Stamp) -> usize {
        self.output.flush_if_full();
        self.printer
            .repeat_steps(&mut self.output.text, tokens, stamp)
    }

    fn keep_step(&mut self, step: u32, event: usize, edges: impl Iterator<Item = EdgeId>) {
        if self.filter.is_none() {
            self.printer.keep_step(step, event, edges);
        }
    }

    fn error(&mut self, error: &AuxtraceError) {
        self.print_queued();
        if let Some(log) = &mut self.log {
            log.before_error(self.output);
        }
        self.printer.error(&mut self.output.text, error);
    }

    fn sideband(&mut self, index: usize) {
        self.print_queued();
        self.printer.sideband(&mut self.output.text, index);
    }

    fn log(&mut self, lines: &[u8]) {
        self.print_queued();
        if let Some(log) = &mut self.log {
            log.add(self.output, lines);
        }
    }
}
