//! Puts real addresses into lines that were rendered for relocated code.
//!
//! A relocated edge serves every process that runs its code, wherever ASLR has put it. So its body
//! is cached with a placeholder in the column of each address: a NUL, which escaped text never has,
//! and the relocated address in binary. The placeholders are filled in after the line is copied.
//! To spare a search of each copy, the cache has the offsets of both behind the body.

use crate::digits::{ADDRESS_WIDTH, address_column};
use ptframe_session::{FamilyId, Session};

const MARK: u8 = 0;
/// Where a placeholder has the address.
const ADDRESS_OFFSET: usize = ADDRESS_WIDTH - size_of::<u64>();
const CACHED_BIASES: usize = 64;

/// Appends the placeholder for a relocated address.
pub fn append_placeholder(text: &mut Vec<u8>, relocated: u64) {
    text.extend_from_slice(&[MARK; ADDRESS_OFFSET]);
    text.extend_from_slice(&relocated.to_ne_bytes());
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

#[derive(Clone, Copy)]
struct CachedBias {
    family: FamilyId,
    /// The upper half of the relocated addresses that it applies to. No such half is 0.
    slot: u32,
    bias: u64,
}

/// Fills in placeholders.
pub struct RealAddresses<'a> {
    session: &'a Session,
    biases: [CachedBias; CACHED_BIASES],
}

impl<'a> RealAddresses<'a> {
    pub fn new(session: &'a Session) -> Self {
        let vacant = CachedBias {
            family: FamilyId::EMPTY,
            slot: 0,
            bias: 0,
        };
        RealAddresses {
            session,
            biases: [vacant; _],
        }
    }

    /// Replaces the placeholders of the body at the start of `text` with the addresses that they
    /// have in `family`.
    #[inline(always)]
    pub fn fill_in(&mut self, text: &mut [u8], offsets: Offsets, family: FamilyId) {
        for offset in offsets {
            if let Some(rest) = text.get_mut(u32::from_ne_bytes(offset) as usize..)
                && let Some(column) = rest.first_chunk_mut::<ADDRESS_WIDTH>()
                && let Some(&address) = column.last_chunk()
            {
                let relocated = u64::from_ne_bytes(address);
                *column = address_column(relocated.wrapping_sub(self.bias_at(family, relocated)));
            }
        }
    }

    #[inline]
    fn bias_at(&mut self, family: FamilyId, relocated: u64) -> u64 {
        let slot = (relocated >> 32) as u32;
        let cached = &mut self.biases[slot as usize % CACHED_BIASES];
        if cached.slot != slot || cached.family != family {
            let bias = self.session.bias_at(family, relocated).unwrap_or(0);
            *cached = CachedBias { family, slot, bias };
        }
        cached.bias
    }
}
