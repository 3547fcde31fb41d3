//! Gives the real addresses in the thread that runs, quickly enough for every call and return.

use ptframe_engine::RealAddresses;
use ptframe_session::{FamilyId, RELOCATED_SLOT_BYTES, Session, SpaceId};

const CACHED_SLOTS: usize = 32;

/// Where the current family has the file in one slot of a relocated space.
#[derive(Clone, Copy)]
struct CachedSlot {
    /// No relocated address is in slot 0, which marks a vacant entry.
    number: u64,
    space: SpaceId,
    bias: u64,
}

const VACANT: CachedSlot = CachedSlot {
    number: 0,
    space: SpaceId::EMPTY,
    bias: 0,
};

/// A cache in front of [`RealAddresses`].
pub(crate) struct AddressCache<'a> {
    real: RealAddresses<'a>,
    slots: [CachedSlot; CACHED_SLOTS],
}

impl<'a> AddressCache<'a> {
    pub fn new(session: &'a Session) -> Self {
        let family = None;
        AddressCache {
            real: RealAddresses { session, family },
            slots: [VACANT; CACHED_SLOTS],
        }
    }

    /// Changes to the family of another thread context.
    pub fn enter(&mut self, family: Option<FamilyId>) {
        if self.real.family != family {
            self.real.family = family;
            self.slots.fill(VACANT);
        }
    }

    #[inline]
    pub fn real(&self) -> RealAddresses<'a> {
        self.real
    }

    /// Whether any address may differ from the real one.
    #[inline]
    pub fn are_relocated(&self) -> bool {
        self.real.family.is_some()
    }

    /// See [`RealAddresses::place`].
    #[inline(always)]
    pub fn place(&mut self, space: SpaceId, address: u64) -> (SpaceId, u64) {
        if !self.are_relocated() || !self.real.session.is_relocated(space) {
            return (space, address);
        }
        let number = address / RELOCATED_SLOT_BYTES;
        let slot = &mut self.slots[number as usize % CACHED_SLOTS];
        if slot.number != number {
            ptframe_sdk::cold_path();
            let (space, real) = self.real.place(space, address);
            let bias = address.wrapping_sub(real);
            *slot = CachedSlot {
                number,
                space,
                bias,
            };
        }
        (slot.space, address.wrapping_sub(slot.bias))
    }
}
