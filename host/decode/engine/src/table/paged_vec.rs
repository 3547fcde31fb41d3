//! A list that only grows, and whose copies share their memory.

use std::ops::Index;
use std::sync::Arc;

/// Adding to a page that a copy shares copies that page, so pages are small.
const PAGE: usize = 512;

/// A list in pages. A copy takes a pointer to each page, so it is cheap to make and to update.
#[derive(Clone, Debug, Default)]
pub(crate) struct PagedVec<T> {
    pages: Vec<Arc<[T; PAGE]>>,
    length: usize,
}

impl<T: Copy + Default> PagedVec<T> {
    pub fn len(&self) -> usize {
        self.length
    }

    /// Adds at most a page of items, and returns the index of the first. To keep them together, it
    /// may leave the end of a page unused.
    #[inline(always)]
    pub fn add(&mut self, items: &[T]) -> usize {
        if self.length + items.len() > self.pages.len() * PAGE {
            self.length = self.pages.len() * PAGE;
            self.pages.push(Arc::new([T::default(); PAGE]));
        }
        let first = self.length;
        let page = Arc::make_mut(&mut self.pages[first / PAGE]);
        page[first % PAGE..][..items.len()].copy_from_slice(items);
        self.length += items.len();
        first
    }

    /// Items that were added together.
    #[inline]
    pub fn slice(&self, first: usize, count: usize) -> &[T] {
        &self.pages[first / PAGE][first % PAGE..][..count]
    }

    pub fn iter_from(&self, first: usize) -> impl ExactSizeIterator<Item = &T> {
        (first..self.length).map(|index| &self[index])
    }

    /// Takes in what has been added to `source` since this copy of it was made.
    pub fn catch_up(&mut self, source: &PagedVec<T>) {
        if self.length != source.length {
            self.pages.truncate(self.length / PAGE);
            self.pages
                .extend_from_slice(&source.pages[self.pages.len()..]);
            self.length = source.length;
        }
    }
}

impl<T> Index<usize> for PagedVec<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.pages[index / PAGE][index % PAGE]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_sees_what_was_added_once_it_catches_up() {
        let mut list = PagedVec::default();
        let mut copy = PagedVec::default();
        let mut added = Vec::new();
        for count in 1..=255 {
            let items = vec![count; count];
            added.push((list.add(&items), items));
            if count % 5 == 0 {
                assert!(copy.len() < list.len());
                copy.catch_up(&list);
                assert!(
                    added
                        .iter()
                        .all(|(first, items)| copy.slice(*first, items.len()) == items)
                );
            }
        }
        assert!(
            list.pages
                .iter()
                .zip(&copy.pages)
                .all(|(page, other)| Arc::ptr_eq(page, other))
        );
    }
}
