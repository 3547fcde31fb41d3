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
//! Escaped text never has a NUL, so a search finds the placeholders. To spare a search of each
//! copy, the cache has their offsets behind the body.

use crate::digits::{ADDRESS_WIDTH, hex};
use ptframe_session::{FamilyId, Session};

const MARK: u8 = 0;
const PAGE_SHIFT: u32 = 12;
/// The number of columns that are filled in.
const PAGE_WIDTH: usize = ADDRESS_WIDTH - PAGE_SHIFT as usize / 4;
/// Where a placeholder has the number of its page.
const PAGE_OFFSET: usize = PAGE_WIDTH - size_of::<u64>();
const CACHED_PAGES: usize = 1024;

/// Appends the placeholder for a relocated address.
pub fn append_placeholder(text: &mut Vec<u8>, relocated: u64) {
    let start = text.len();
    hex(text, relocated, ADDRESS_WIDTH);
    let (marks, page) = text[start..start + PAGE_WIDTH].split_at_mut(PAGE_OFFSET);
    marks.fill(MARK);
    page.copy_from_slice(&(relocated >> PAGE_SHIFT).to_ne_bytes());
}

/// The offsets in a body of its placeholders, which are at most a branch's source and target.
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
pub struct RealAddresses<'a> {
    session: &'a Session,
    pages: Box<[RealPage; CACHED_PAGES]>,
}

impl<'a> RealAddresses<'a> {
    pub fn new(session: &'a Session) -> Self {
        let vacant = RealPage {
            relocated: 0,
            family: FamilyId::EMPTY,
            digits: [0; _],
        };
        RealAddresses {
            session,
            pages: Box::new([vacant; _]),
        }
    }

    /// Replaces the placeholders of the body at the start of `text` with the addresses that they
    /// have in `family`.
    #[inline(always)]
    pub fn fill_in(&mut self, text: &mut [u8], offsets: Offsets, family: FamilyId) {
        for offset in offsets {
            if let Some(rest) = text.get_mut(u32::from_ne_bytes(offset) as usize..)
                && let Some(columns) = rest.first_chunk_mut::<PAGE_WIDTH>()
                && let Some(&page) = columns.last_chunk()
            {
                *columns = self.digits_of(u64::from_ne_bytes(page), family);
            }
        }
    }

    #[inline(always)]
    fn digits_of(&mut self, relocated: u64, family: FamilyId) -> [u8; PAGE_WIDTH] {
        // Fibonacci hashing keeps apart the processes that run one page on several CPUs.
        let key = relocated ^ u64::from(family.0) << 10;
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - CACHED_PAGES.ilog2());
        let cached = &mut self.pages[hash as usize];
        if cached.relocated != relocated || cached.family != family {
            *cached = real_page(self.session, relocated, family);
        }
        cached.digits
    }
}

#[cold]
fn real_page(session: &Session, relocated: u64, family: FamilyId) -> RealPage {
    let address = relocated << PAGE_SHIFT;
    let bias = session.bias_at(family, address).unwrap_or(0);
    let mut text = Vec::new();
    hex(&mut text, address.wrapping_sub(bias), ADDRESS_WIDTH);
    RealPage {
        relocated,
        family,
        digits: std::array::from_fn(|column| text[column]),
    }
}
