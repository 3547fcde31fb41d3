//! Prints each line in the cheapest way that its fields allow.

use super::body::Body;
use super::call_indent::IndentColumn;
use super::format::TextFormat;
use super::head::{HEAD_BLOCK, Head};
use super::relocation::Placeholders;
use super::repeats::RepeatQueue;
use super::sideband;
use super::site_cache::SiteCache;
use crate::print::Print;
use ptframe_engine::{Decoding, EdgeId};
use ptframe_perf_data::{AuxtraceError, text::auxtrace_error};
use ptframe_samples::{Sample, Site, Stamp};
use ptframe_session::FamilyId;

/// The size of the block in which a body is copied.
const BODY_BLOCK: usize = 160;

/// The size of the two `u32`s that come before the cached body of an indented line. They say where
/// its label starts and ends.
const LABEL_BOUNDS_BYTES: usize = 8;

/// Prints samples, errors and sideband records as `perf script` does. Each thread has its own.
pub(crate) struct Printer<'a> {
    decoding: &'a Decoding<'a>,
    format: &'a TextFormat<'a>,
    head: Head,
    /// The heads of a plugin's own samples, which are cached in the same way as those of branches.
    kinds_head: Head,
    body: Body<'a>,
    cache: SiteCache,
    repeats: RepeatQueue<HEAD_BLOCK, BODY_BLOCK>,
    /// The family of all the steps in `repeats`.
    queued_family: Option<FamilyId>,
    placeholders: Placeholders<'a>,
    indent_column: IndentColumn,
}

impl<'a> Printer<'a> {
    pub fn new(decoding: &'a Decoding<'a>, format: &'a TextFormat<'a>) -> Self {
        Printer {
            decoding,
            format,
            head: Head::default(),
            kinds_head: Head::default(),
            body: Body::new(decoding, format),
            cache: SiteCache::default(),
            repeats: RepeatQueue::default(),
            queued_family: None,
            placeholders: Placeholders::in_columns(decoding.session()),
            indent_column: IndentColumn::default(),
        }
    }

    /// Returns the site under which the body of the sample's line is cached, if it can be.
    #[inline]
    fn cache_site(&self, sample: &Sample) -> Option<Site> {
        let site = sample.site?;
        let event = &self.format.events[sample.event];
        event.is_fixed_by_site(sample).then_some(site)
    }

    /// Prints a line that is not indented.
    #[inline]
    fn line(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        let site = self.cache_site(sample);
        match site.and_then(|site| self.cache.get(sample.event, site)) {
            // The event has no fields, and so no line.
            Some([]) => {}
            Some(body) => {
                self.head.print(text, self.format, sample);
                text.extend_from_slice(body);
            }
            None => self.uncached_line(text, sample),
        }
    }

    /// Renders a line, and caches its body if it can.
    #[inline(never)]
    fn uncached_line(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        let has_line = !self.format.events[sample.event].fields.is_empty();
        if has_line {
            self.head.print(text, self.format, sample);
        }
        let body_start = text.len();
        if has_line {
            self.body.print(text, sample);
        }
        if let Some(site) = self.cache_site(sample) {
            self.cache.insert(sample.event, site, &text[body_start..]);
        }
    }

    /// Prints a line of a run in which some events have `callindent`.
    #[inline(never)]
    fn maybe_indented_line(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        if self.format.events[sample.event].is_indented {
            self.indented_line(text, sample);
        } else {
            self.line(text, sample);
        }
    }

    /// Prints a line with `callindent`. Its body is cached without the indentation, which depends
    /// on the depth of the stack.
    fn indented_line(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        let site = self.cache_site(sample);
        let rendered;
        let body = match site.and_then(|site| self.cache.get(sample.event, site)) {
            Some(body) => body,
            None => {
                rendered = self.render_with_label_bounds(sample);
                if let Some(site) = site {
                    self.cache.insert(sample.event, site, &rendered);
                }
                &rendered
            }
        };
        let [start, end, ..] = *body.as_chunks().0 else {
            return;
        };
        let label_start = u32::from_ne_bytes(start) as usize;
        let label_end = u32::from_ne_bytes(end) as usize;
        let label = &body[label_start..label_end];
        self.head.print(text, self.format, sample);
        text.extend_from_slice(&body[LABEL_BOUNDS_BYTES..label_start]);
        self.indent_column.print(text, label, sample);
        text.extend_from_slice(&body[label_end..]);
    }

    fn render_with_label_bounds(&mut self, sample: &Sample) -> Vec<u8> {
        let mut rendered = vec![0; LABEL_BOUNDS_BYTES];
        self.body.print(&mut rendered, sample);
        let label = &self.body.label;
        let bounds = [label.start, label.end].map(|at| (at as u32).to_ne_bytes());
        rendered[..LABEL_BOUNDS_BYTES].copy_from_slice(bounds.as_flattened());
        rendered
    }
}

impl Print for Printer<'_> {
    #[inline]
    fn sample(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        let start = text.len();
        if self.format.has_indented_lines {
            self.maybe_indented_line(text, sample);
        } else {
            self.line(text, sample);
        }
        if let Some(family) = sample.thread.family {
            self.placeholders.fill_in(&mut text[start..], family);
        }
    }

    #[inline]
    fn repeat_steps(&mut self, text: &mut Vec<u8>, tokens: &[u32], stamp: &Stamp) -> usize {
        let Some(&first) = tokens.first() else {
            return 0;
        };
        if !self.cache.has_step(first) {
            return 0;
        }
        if stamp.thread.family != self.queued_family {
            self.print_queued(text);
            self.queued_family = stamp.thread.family;
        }
        let head = match self.head.cached_for_branch(stamp) {
            Some(head) => head,
            None => {
                // A new head is rendered only when a line needs it.
                let has_no_lines = |step: &&u32| self.cache.has_no_lines(**step);
                let without_lines = tokens.iter().take_while(has_no_lines).count();
                if without_lines != 0 {
                    return without_lines;
                }
                self.head.render_for_branch(self.format, stamp)
            }
        };
        let taken = self.repeats.queue(head, tokens, &self.cache);
        if self.repeats.is_full() {
            self.print_queued(text);
        }
        taken
    }

    #[inline]
    fn print_queued(&mut self, text: &mut Vec<u8>) {
        if !self.repeats.is_empty() {
            let heads = &self.head.branch_text;
            let start = text.len();
            let lines = self.repeats.print(text, heads, &self.cache);
            if let Some(family) = self.queued_family {
                let copies = &mut text[start..];
                self.placeholders
                    .fill_in_copies(copies, lines, &self.cache, family);
            }
            self.head.trim();
        }
    }

    fn keep_step(&mut self, step: u32, event: usize, edges: impl Iterator<Item = EdgeId>) {
        if !self.is_stateful() {
            self.cache.insert_step(step, event, edges.map(Site::Branch));
        }
    }

    #[inline]
    fn sample_of_kinds(
        &mut self,
        text: &mut Vec<u8>,
        sample: &Sample,
        events: impl Iterator<Item = usize>,
    ) -> bool {
        if !self.format.kinds_differ_only_in_name {
            return false;
        }
        let (Some(site), Some(thread_id)) = (self.cache_site(sample), sample.thread_id) else {
            return false;
        };
        let stamp = Stamp {
            event: sample.event,
            thread: sample.thread,
            thread_id,
            time: sample.time,
        };
        let head = self
            .kinds_head
            .cached_for_branch(&stamp)
            .unwrap_or_else(|| {
                self.kinds_head.trim();
                self.kinds_head.render_for_branch(self.format, &stamp)
            });
        if self.cache.get(sample.event, site).is_none() {
            let start = text.len();
            self.body.print(text, sample);
            self.cache.insert(sample.event, site, &text[start..]);
            text.truncate(start);
        }
        let body = self.cache.get(sample.event, site).unwrap_or_default();
        let after_name = &body[self.format.events[sample.event].name.len()..];
        let head = head.of(&self.kinds_head.branch_text);
        for event in events {
            text.extend_from_slice(head);
            text.extend_from_slice(&self.format.events[event].name);
            text.extend_from_slice(after_name);
        }
        true
    }

    fn error(&mut self, text: &mut Vec<u8>, error: &AuxtraceError) {
        if !self.decoding.recording().format().quirks.prints_no_errors {
            auxtrace_error(text, error);
        }
    }

    fn sideband(&mut self, text: &mut Vec<u8>, index: usize) {
        sideband::print(text, self.format, &mut self.head, self.decoding, index);
    }

    fn is_stateful(&self) -> bool {
        self.format.is_stateful()
    }
}
