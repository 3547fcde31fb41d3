//! The text of each line's body, by event and site.

use ptframe_synthesis::Site;

/// Several times what a compiler run needs. Past it the cache starts afresh.
const MOST_BYTES: usize = 64 << 20;
const UNKNOWN: (u32, u32) = (1, 0);

#[derive(Default)]
pub struct SiteCache {
    /// For each event and site, where its text starts and ends. An event has sites of one kind only.
    spans: Vec<Vec<(u32, u32)>>,
    text: Vec<u8>,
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

    pub fn insert(&mut self, event: usize, site: Site, text: &[u8]) {
        if self.text.len() + text.len() > MOST_BYTES {
            self.spans.clear();
            self.text.clear();
        }
        self.spans.resize_with(self.spans.len().max(event + 1), Vec::new);
        let spans = &mut self.spans[event];
        spans.resize(spans.len().max(index(site) + 1), UNKNOWN);
        spans[index(site)] = (self.text.len() as u32, (self.text.len() + text.len()) as u32);
        self.text.extend_from_slice(text);
    }
}
