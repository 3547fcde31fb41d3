//! The text of each line's body, by event and site, and the bodies of each step.

use ptframe_synthesis::Site;

/// Several times what a compiler run needs. Past it the cache starts afresh.
const MOST_BYTES: usize = 64 << 20;
const UNKNOWN: (u32, u32) = (1, 0);

#[derive(Default)]
pub struct SiteCache {
    /// For each event and site, where its text starts and ends. An event has sites of one kind only.
    spans: Vec<Vec<(u32, u32)>>,
    text: Vec<u8>,
    /// For each step, where the spans of its lines start and end in `step_spans`.
    steps: Vec<(u32, u32)>,
    step_spans: Vec<(u32, u32)>,
}

#[inline]
fn index(site: Site) -> usize {
    match site {
        Site::Branch(edge) => edge.0 as usize,
        Site::Instruction(number) => number as usize,
    }
}

impl SiteCache {
    #[inline]
    pub fn get(&self, event: usize, site: Site) -> Option<&[u8]> {
        let &(start, end) = self.spans.get(event)?.get(index(site))?;
        self.text.get(start as usize..end as usize)
    }

    #[inline]
    pub fn of_step(&self, step: u32) -> Option<impl ExactSizeIterator<Item = &[u8]>> {
        let &(first, end) = self.steps.get(step as usize)?;
        let spans = self.step_spans.get(first as usize..end as usize)?;
        Some(spans.iter().map(|&(start, end)| &self.text[start as usize..end as usize]))
    }

    /// Does nothing unless the text of all the step's sites is known.
    pub fn insert_step(&mut self, step: u32, event: usize, sites: impl Iterator<Item = Site>) {
        let first = self.step_spans.len();
        for site in sites {
            match self.spans.get(event).and_then(|spans| spans.get(index(site))) {
                None | Some(&UNKNOWN) => return self.step_spans.truncate(first),
                Some(&(start, end)) => self.step_spans.extend((start != end).then_some((start, end))),
            }
        }
        self.steps.resize(self.steps.len().max(step as usize + 1), UNKNOWN);
        self.steps[step as usize] = (first as u32, self.step_spans.len() as u32);
    }

    pub fn insert(&mut self, event: usize, site: Site, text: &[u8]) {
        if self.text.len() + text.len() > MOST_BYTES {
            *self = SiteCache::default();
        }
        self.spans.resize_with(self.spans.len().max(event + 1), Vec::new);
        let spans = &mut self.spans[event];
        spans.resize(spans.len().max(index(site) + 1), UNKNOWN);
        spans[index(site)] = (self.text.len() as u32, (self.text.len() + text.len()) as u32);
        self.text.extend_from_slice(text);
    }
}
