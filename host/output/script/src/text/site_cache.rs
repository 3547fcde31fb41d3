//! The text of each line's body, by event and site, and the bodies of each step.

use ptframe_samples::Site;

/// Several times what a compiler run needs. Past it the cache starts afresh.
const MAX_BYTES: usize = 64 << 20;

/// A part of a list.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub length: u32,
}

impl Span {
    const UNKNOWN: Span = Span {
        start: u32::MAX,
        length: 0,
    };

    /// Appends `items` to `list`.
    pub fn append<T: Copy>(list: &mut Vec<T>, items: &[T]) -> Span {
        let span = Span {
            start: list.len() as u32,
            length: items.len() as u32,
        };
        list.extend_from_slice(items);
        span
    }

    #[inline]
    pub fn of<T>(self, list: &[T]) -> &[T] {
        &list[self.start as usize..][..self.length as usize]
    }
}

#[derive(Default)]
pub struct SiteCache {
    /// For each event and site, its part of `text`. An event has sites of one kind only.
    spans: Vec<Vec<Span>>,
    text: Vec<u8>,
    /// For each step, its part of `step_bodies`.
    steps: Vec<Span>,
    step_bodies: Vec<Span>,
    /// A bit for each step, which is small enough to stay in the CPU's cache.
    known_steps: Vec<u64>,
}

#[inline]
fn index(site: Site) -> usize {
    match site {
        Site::Branch(edge) => edge.0 as usize,
        Site::Instruction(number) => number as usize,
    }
}

impl SiteCache {
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    #[inline]
    fn span(&self, event: usize, site: Site) -> Option<Span> {
        self.spans
            .get(event)?
            .get(index(site))
            .copied()
            .filter(|&span| span != Span::UNKNOWN)
    }

    #[inline]
    pub fn get(&self, event: usize, site: Site) -> Option<&[u8]> {
        self.span(event, site).map(|span| span.of(&self.text))
    }

    /// False for any other kind of token.
    #[inline]
    pub fn has_step(&self, step: u32) -> bool {
        self.known_steps
            .get(step as usize / 64)
            .is_some_and(|bits| bits >> (step % 64) & 1 != 0)
    }

    /// False unless the step is known.
    #[inline]
    pub fn has_no_lines(&self, step: u32) -> bool {
        self.has_step(step) && self.of_step(step).length == 0
    }

    /// A known step's part of [`SiteCache::step_bodies`].
    #[inline]
    pub fn of_step(&self, step: u32) -> Span {
        self.steps[step as usize]
    }

    pub fn step_bodies(&self) -> &[Span] {
        &self.step_bodies
    }

    /// Does nothing unless the text of all the step's sites is known.
    pub fn insert_step(&mut self, step: u32, event: usize, sites: impl Iterator<Item = Site>) {
        let start = self.step_bodies.len();
        for site in sites {
            match self.span(event, site) {
                None => return self.step_bodies.truncate(start),
                Some(span) => self.step_bodies.extend((span.length != 0).then_some(span)),
            }
        }
        self.known_steps
            .resize(self.known_steps.len().max(step as usize / 64 + 1), 0);
        self.known_steps[step as usize / 64] |= 1 << (step % 64);
        self.steps
            .resize(self.steps.len().max(step as usize + 1), Span::UNKNOWN);
        self.steps[step as usize] = Span {
            start: start as u32,
            length: (self.step_bodies.len() - start) as u32,
        };
    }

    pub fn insert(&mut self, event: usize, site: Site, text: &[u8]) {
        if self.text.len() + text.len() > MAX_BYTES {
            *self = SiteCache::default();
        }
        self.spans
            .resize_with(self.spans.len().max(event + 1), Vec::new);
        let spans = &mut self.spans[event];
        spans.resize(spans.len().max(index(site) + 1), Span::UNKNOWN);
        spans[index(site)] = Span::append(&mut self.text, text);
    }
}
