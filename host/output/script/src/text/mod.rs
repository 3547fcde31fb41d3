//! The text of `perf script`.
//!
//! A line is a `head` (who and when) and a `body` (what). A trace repeats the same few thousand bodies, so each is
//! rendered once and then copied.

mod body;
mod branch_code;
mod branch_stack;
mod call_indent;
mod chain;
mod flags;
mod format;
mod head;
mod repeats;
mod sideband;
mod site_cache;
mod source_code;
mod symbolizer;
mod synthetic;

pub(crate) use flags::{flag_text, level_name};
pub(crate) use format::TextFormat;
pub use sideband::Sideband;
pub(crate) use synthetic::synthetic_text;

use crate::fields::FieldSelection;
use crate::print::Print;
use ptframe_engine::{Decoding, EdgeId};
use ptframe_perf_data::{AuxtraceError, text};
use ptframe_samples::{Sample, Site, Stamp};
use ptframe_sdk::{Syntax, driver::Plugin};

#[derive(Clone)]
pub struct TextOptions {
    pub fields: FieldSelection,
    /// Times have nine decimals, not six.
    pub nanoseconds: bool,
    /// Times count from the first sample, or from the one before.
    pub relative_time: bool,
    pub delta_time: bool,
    pub syntax: Syntax,
    pub full_source_paths: bool,
    pub kernel_paths: bool,
    pub hide_call_chains: bool,
    pub max_stack: usize,
    /// A call chain ends with any of these functions.
    pub stop_at: Vec<String>,
    pub inlined_frames: bool,
    /// The most blocks of a branch stack whose instructions are listed.
    pub max_blocks: Option<usize>,
    /// The names of binaries are cut or padded to this width.
    pub dso_width: Option<usize>,
    /// What reads the instructions of a recording without trace.
    pub disassembler: Option<Plugin>,
    /// The records to print.
    pub sideband: Vec<Sideband>,
}

pub(crate) struct Printer<'a> {
    format: &'a TextFormat<'a>,
    head: head::Head,
    body: body::Body<'a>,
    bodies: site_cache::SiteCache,
    repeats: repeats::Repeats,
    column: call_indent::Column,
}

impl<'a> Printer<'a> {
    pub fn new(decoding: &'a Decoding<'a>, format: &'a TextFormat<'a>) -> Self {
        let (head, bodies, repeats, column) = Default::default();
        Printer {
            format,
            head,
            body: body::Body::new(decoding, format),
            bodies,
            repeats,
            column,
        }
    }

    #[inline(never)]
    fn new_line(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        let event = &self.format.events[sample.event];
        let site = sample.site.filter(|_| event.is_fixed_by_site(sample));
        if event.fields.is_empty() {
            return site
                .into_iter()
                .for_each(|site| self.bodies.insert(sample.event, site, &[]));
        }
        self.head.print(text, self.format, sample);
        let start = text.len();
        self.body.print(text, sample);
        if let Some(site) = site {
            self.bodies.insert(sample.event, site, &text[start..]);
        }
    }

    /// A line with `callindent`. Its cached body starts with the bounds of the label, which is indented anew.
    fn indented_line(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        let site = sample
            .site
            .filter(|_| self.format.events[sample.event].is_fixed_by_site(sample));
        let mut fresh = Vec::new();
        let body = match site.and_then(|site| self.bodies.get(sample.event, site)) {
            Some(body) => body,
            None => {
                fresh.resize(8, 0);
                self.body.print(&mut fresh, sample);
                let bounds = [self.body.label.start, self.body.label.end]
                    .map(|at| (at as u32).to_ne_bytes());
                fresh[..8].copy_from_slice(bounds.as_flattened());
                site.into_iter()
                    .for_each(|site| self.bodies.insert(sample.event, site, &fresh));
                &fresh
            }
        };
        let [start, end, ..] = *body.as_chunks().0 else {
            return;
        };
        let [start, end] = [start, end].map(|at| u32::from_ne_bytes(at) as usize);
        self.head.print(text, self.format, sample);
        text.extend_from_slice(&body[8..start]);
        self.column.print(text, &body[start..end], sample);
        text.extend_from_slice(&body[end..]);
    }

    #[inline(never)]
    fn line_by_depth(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        if self.format.events[sample.event].is_indented {
            self.indented_line(text, sample)
        } else {
            self.line(text, sample)
        }
    }

    #[inline]
    fn line(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        let site = sample
            .site
            .filter(|_| self.format.events[sample.event].is_fixed_by_site(sample));
        match site.and_then(|site| self.bodies.get(sample.event, site)) {
            Some([]) => {}
            Some(body) => {
                self.head.print(text, self.format, sample);
                text.extend_from_slice(body);
            }
            None => self.new_line(text, sample),
        }
    }
}

impl Print for Printer<'_> {
    #[inline]
    fn sample(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        if self.format.follows_depth {
            self.line_by_depth(text, sample)
        } else {
            self.line(text, sample)
        }
    }

    #[inline]
    fn repeat_steps(&mut self, text: &mut Vec<u8>, tokens: &[u32], stamp: &Stamp) -> usize {
        if !tokens
            .first()
            .is_some_and(|&step| self.bodies.has_step(step))
        {
            return 0;
        }
        let head = match self.head.known(stamp) {
            Some(head) => head,
            // A new head is rendered only for a line.
            None => match tokens
                .iter()
                .take_while(|&&step| self.bodies.has_no_lines(step))
                .count()
            {
                0 => self.head.render_stamp(self.format, stamp),
                without_lines => return without_lines,
            },
        };
        let taken = self.repeats.queue(head, tokens, &self.bodies);
        if self.repeats.is_full() {
            self.print_queued(text);
        }
        taken
    }

    #[inline]
    fn print_queued(&mut self, text: &mut Vec<u8>) {
        if !self.repeats.is_empty() {
            self.repeats
                .print(text, &self.head.branch_text, &self.bodies);
            self.head.trim();
        }
    }

    fn keep_step(&mut self, step: u32, event: usize, edges: impl Iterator<Item = EdgeId>) {
        if !self.is_stateful() && !self.format.follows_depth {
            self.bodies
                .insert_step(step, event, edges.map(Site::Branch));
        }
    }

    fn error(&mut self, out: &mut Vec<u8>, error: &AuxtraceError) {
        text::auxtrace_error(out, error);
    }

    fn sideband(&mut self, text: &mut Vec<u8>, index: usize) {
        sideband::print(
            text,
            self.format,
            &mut self.head,
            self.body.symbolizer.decoding,
            index,
        );
    }

    fn is_stateful(&self) -> bool {
        self.format.is_stateful()
    }
}
