//! Puts real addresses into lines that were rendered for relocated code.
//!
//! A relocated edge serves every process that runs its code, wherever ASLR has put it. So its body
//! is cached with a placeholder in the column of each address, which is filled in after the line is
//! copied. Code moves by whole pages, so the last three digits are the same everywhere:
//!
//! ```text
//! placeholder  \0 \0 \0 \0 \0 <relocated page, in binary> 2 3 4
//! filled in    <four spaces> 5 5 0 0 0 0 0 0 1            2 3 4
//! ```
//!
//! In JSON, where an address is not padded, the columns before its digits have the end of the key.
//! A relocated address stands only for real ones of one length, so the line's length is fixed too.
//!
//! Escaped text never has a NUL, so a search finds the placeholders. To spare a search of each
//! copy, the cache has their offsets behind the body.

use super::repeats::Line;
use super::site_cache::SiteCache;
use crate::digits::{ADDRESS_WIDTH, hex};
use ptframe_samples::Address;
use ptframe_session::{FamilyId, Session};

const MARK: u8 = 0;
const PAGE_SHIFT: u32 = 12;
/// The number of columns that are filled in.
const PAGE_WIDTH: usize = ADDRESS_WIDTH - PAGE_SHIFT as usize / 4;
/// Where a placeholder has the number of its page.
const PAGE_OFFSET: usize = PAGE_WIDTH - size_of::<u64>();
const CACHED_PAGES: usize = 1024;

/// Appends an address in a column of [`ADDRESS_WIDTH`], or its placeholder if it is relocated.
pub fn append_address(text: &mut Vec<u8>, session: &Session, address: Address) {
    hex(text, address.value, ADDRESS_WIDTH);
    mark_if_relocated(text, session, address);
}

/// Turns the last [`ADDRESS_WIDTH`] bytes of `text` into the placeholder of a relocated address.
pub fn mark_if_relocated(text: &mut [u8], session: &Session, address: Address) {
    if session.is_relocated(address.space)
        && let Some(columns) = text.last_chunk_mut::<ADDRESS_WIDTH>()
    {
        let (marks, page) = columns[..PAGE_WIDTH].split_at_mut(PAGE_OFFSET);
        marks.fill(MARK);
        page.copy_from_slice(&(address.value >> PAGE_SHIFT).to_ne_bytes());
    }
}

/// The offsets in a repeated body of its placeholders, which are a branch's source and target.
pub type Offsets = [[u8; 4]; 2];

/// Finds the placeholders of a body. One that it lacks gets an offset beyond any text.
pub fn find_placeholders(body: &[u8]) -> Offsets {
    let mut searched = 0;
    [(); 2].map(|()| {
        let rest = body.get(searched..).unwrap_or_default();
        let Some(distance) = memchr::memchr(MARK, rest) else {
            return u32::MAX.to_ne_bytes();
        };
        let offset = searched + distance;
        searched = offset + ADDRESS_WIDTH;
        (offset as u32).to_ne_bytes()
    })
}

/// The digits of the page that a relocated one stands for in a family.
#[derive(Clone, Copy)]
struct RealPage {
    /// This is 0 in a vacant entry.
    relocated: u64,
    family: FamilyId,
    digits: [u8; PAGE_WIDTH],
}

/// Fills in placeholders.
pub struct Placeholders<'a> {
    session: &'a Session,
    /// The text that comes before an address's digits.
    prefix: &'static [u8],
    pages: Box<[RealPage; CACHED_PAGES]>,
}

impl<'a> Placeholders<'a> {
    /// For addresses that are padded with spaces.
    pub fn in_columns(session: &'a Session) -> Self {
        Self::after(session, &[b' '; PAGE_WIDTH])
    }

    /// For addresses that follow `prefix`, which must be long enough to fill a placeholder.
    pub fn after(session: &'a Session, prefix: &'static [u8]) -> Self {
        let vacant = RealPage {
            relocated: 0,
            family: FamilyId::EMPTY,
            digits: [0; PAGE_WIDTH],
        };
        Placeholders {
            session,
            prefix,
            pages: Box::new([vacant; CACHED_PAGES]),
        }
    }

    /// Replaces all placeholders in `text` with the addresses that they have in `family`.
    #[inline]
    pub fn fill_in(&mut self, text: &mut [u8], family: FamilyId) {
        let mut searched = 0;
        while let Some(distance) = text
            .get(searched..)
            .and_then(|rest| memchr::memchr(MARK, rest))
        {
            self.fill_in_one(text, searched + distance, family);
            searched += distance + ADDRESS_WIDTH;
        }
    }

    /// The same for a `text` that is a copy of `lines`, which needs no search.
    #[inline(never)]
    pub fn fill_in_copies(
        &mut self,
        text: &mut [u8],
        lines: &[Line],
        cache: &SiteCache,
        family: FamilyId,
    ) {
        let mut position = 0;
        for line in lines {
            position += line.head.length as usize;
            for offset in cache.placeholders(line.body) {
                let offset = u32::from_ne_bytes(offset) as usize;
                self.fill_in_one(&mut text[position..], offset, family);
            }
            position += line.body.length as usize;
        }
    }

    #[inline(always)]
    fn fill_in_one(&mut self, text: &mut [u8], offset: usize, family: FamilyId) {
        if let Some(rest) = text.get_mut(offset..)
            && let Some(columns) = rest.first_chunk_mut::<PAGE_WIDTH>()
            && let Some(&page) = columns.last_chunk()
        {
            *columns = self.digits_of(u64::from_ne_bytes(page), family);
        }
    }

    #[inline(always)]
    fn digits_of(&mut self, relocated: u64, family: FamilyId) -> [u8; PAGE_WIDTH] {
        // Fibonacci hashing keeps apart the processes that run one page on several CPUs.
        let key = relocated ^ u64::from(family.0) << 10;
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - CACHED_PAGES.ilog2());
        let cached = &mut self.pages[hash as usize];
        if cached.relocated != relocated || cached.family != family {
            *cached = real_page(self.session, self.prefix, relocated, family);
        }
        cached.digits
    }
}

#[cold]
fn real_page(session: &Session, prefix: &[u8], relocated: u64, family: FamilyId) -> RealPage {
    let address = relocated << PAGE_SHIFT;
    let real = session.restore(family, address);
    let mut text = prefix.to_vec();
    hex(
        &mut text,
        real.map_or(address, |(_, real)| real) >> PAGE_SHIFT,
        0,
    );
    RealPage {
        relocated,
        family,
        digits: text.last_chunk().copied().unwrap_or_default(),
    }
}
