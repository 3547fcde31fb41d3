//! The text of each line's body, by event and site, and the bodies of each step.

use super::relocation::{Offsets, find_placeholders};
use super::span::Span;
use ptframe_samples::Site;

/// The most text that is cached, which is several times what a compiler's run needs. Beyond it the
/// cache starts afresh.
const MAX_BYTES: usize = 64 << 20;

/// The span of a site or step that is not in the cache.
const UNKNOWN: Span = Span {
    start: u32::MAX,
    length: 0,
};

/// The bodies that have been rendered. Sites and steps have dense numbers, so it needs no hashing.
#[derive(Default)]
pub struct SiteCache {
    /// For each event and site, its part of `text`. An event has sites of one kind only.
    spans: Vec<Vec<Span>>,
    text: Vec<u8>,
    /// For each step, its part of `step_bodies`.
    steps: Vec<Span>,
    /// For each line of each step, its part of `text`.
    step_bodies: Vec<Span>,
    /// A bit for each step in `steps`. Unlike that list, it stays in the CPU's cache.
    known_steps: Vec<u64>,
}

#[inline]
fn index(site: Site) -> usize {
    match site {
        Site::Branch(edge) => edge.0 as usize,
        Site::Instruction(number) => number as usize,
    }
}

/// Returns the item at `index`, and first fills the list up to there if it is shorter.
fn grow_to<T: Clone>(list: &mut Vec<T>, index: usize, filler: T) -> &mut T {
    if index >= list.len() {
        list.resize(index + 1, filler);
    }
    &mut list[index]
}

impl SiteCache {
    /// Returns the text of which all bodies are parts.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    #[inline]
    fn span(&self, event: usize, site: Site) -> Option<Span> {
        let span = *self.spans.get(event)?.get(index(site))?;
        (span != UNKNOWN).then_some(span)
    }

    /// Returns the body at a site. It is empty if the event prints no line.
    #[inline]
    pub fn get(&self, event: usize, site: Site) -> Option<&[u8]> {
        self.span(event, site).map(|span| span.of(&self.text))
    }

    /// Whether the token is a step whose bodies are cached.
    #[inline]
    pub fn has_step(&self, step: u32) -> bool {
        self.known_steps
            .get(step as usize / 64)
            .is_some_and(|bits| bits >> (step % 64) & 1 != 0)
    }

    /// Whether the token is a cached step that prints nothing.
    #[inline]
    pub fn has_no_lines(&self, step: u32) -> bool {
        self.has_step(step) && self.of_step(step).length == 0
    }

    /// Returns a cached step's part of [`SiteCache::step_bodies`].
    #[inline]
    pub fn of_step(&self, step: u32) -> Span {
        self.steps[step as usize]
    }

    /// Returns the bodies of all steps, as parts of [`SiteCache::text`].
    pub fn step_bodies(&self) -> &[Span] {
        &self.step_bodies
    }

    /// Caches a step, if the bodies of all its sites are cached.
    pub fn insert_step(&mut self, step: u32, event: usize, sites: impl Iterator<Item = Site>) {
        let start = self.step_bodies.len();
        for site in sites {
            let Some(span) = self.span(event, site) else {
                self.step_bodies.truncate(start);
                return;
            };
            if span.length != 0 {
                self.step_bodies.push(span);
            }
        }
        *grow_to(&mut self.known_steps, step as usize / 64, 0) |= 1 << (step % 64);
        *grow_to(&mut self.steps, step as usize, UNKNOWN) = Span {
            start: start as u32,
            length: (self.step_bodies.len() - start) as u32,
        };
    }

    /// Caches a body. This may empty the cache first, so no step may be queued.
    pub fn insert(&mut self, event: usize, site: Site, body: &[u8]) {
        if self.text.len() + body.len() > MAX_BYTES {
            *self = SiteCache::default();
        }
        let spans = grow_to(&mut self.spans, event, Vec::new());
        *grow_to(spans, index(site), UNKNOWN) = Span::append(&mut self.text, body);
        self.text
            .extend_from_slice(find_placeholders(body).as_flattened());
    }

    /// Returns where a body has placeholders. That is stored right behind it.
    #[inline]
    pub fn placeholders(&self, body: Span) -> Offsets {
        let behind = &self.text[(body.start + body.length) as usize..];
        let offsets = behind.as_chunks().0.first_chunk();
        offsets.copied().unwrap_or([[u8::MAX; 4]; 2])
    }
}
