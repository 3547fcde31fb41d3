//! The text of `perf script`.
//!
//! A line is a `head` (who and when) and a `body` (what). A trace repeats the same few thousand bodies, so each is
//! rendered once and then copied.

mod body;
mod branch_stack;
mod flags;
mod head;
mod layout;
mod places;
mod sideband;
mod site_cache;
mod source_code;
mod synthetic;

pub(crate) use flags::{flag_text, level_name};
pub(crate) use layout::Layout;
pub(crate) use synthetic::synthetic_text;

use crate::{FieldSelection, Print};
use ptframe_engine::Decoding;
use ptframe_perf_data::{AuxtraceError, text};
use ptframe_sdk::Syntax;
use ptframe_synthesis::Sample;

#[derive(Clone, Debug)]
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
    /// The types of the records to print.
    pub sideband: Vec<u32>,
    /// If not empty, only samples in these binaries, and in these functions.
    pub dsos: Vec<String>,
    pub symbols: Vec<String>,
}

pub(crate) struct Printer<'a> {
    layout: &'a Layout<'a>,
    head: head::Head,
    body: body::Body<'a>,
    bodies: site_cache::SiteCache,
}

impl<'a> Printer<'a> {
    pub fn new(decoding: &'a Decoding<'a>, layout: &'a Layout<'a>) -> Self {
        let (head, bodies) = Default::default();
        Printer { layout, head, body: body::Body::new(decoding, layout), bodies }
    }

    #[inline(never)]
    fn new_line(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        let event = &self.layout.events[sample.event];
        let site = sample.site.filter(|_| event.is_fixed_by_site(sample));
        if event.fields.is_empty() || !self.body.places.is_selected(sample.ip) {
            return site.into_iter().for_each(|site| self.bodies.insert(sample.event, site, &[]));
        }
        self.head.print(text, self.layout, sample);
        let start = text.len();
        self.body.print(text, sample);
        if let Some(site) = site {
            self.bodies.insert(sample.event, site, &text[start..]);
        }
    }
}

impl Print for Printer<'_> {
    #[inline]
    fn sample(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        let site = sample.site.filter(|_| self.layout.events[sample.event].is_fixed_by_site(sample));
        match site.and_then(|site| self.bodies.get(sample.event, site)) {
            Some([]) => {}
            Some(body) => {
                self.head.print(text, self.layout, sample);
                text.extend_from_slice(body);
            }
            None => self.new_line(text, sample),
        }
    }

    fn error(&mut self, out: &mut Vec<u8>, error: &AuxtraceError) {
        text::auxtrace_error(out, error);
    }

    fn sideband(&mut self, text: &mut Vec<u8>, index: usize) {
        sideband::print(text, self.layout, &mut self.head, self.body.places.decoding, index);
    }

    fn is_stateful(&self) -> bool {
        self.layout.is_stateful()
    }
}
