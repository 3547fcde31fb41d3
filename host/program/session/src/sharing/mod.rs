//! Shared spaces, in which the same code has one name, whichever process runs it and whenever.
//!
//! Blocks, edges and rendered lines are all cached by space and address. Each process has spaces of
//! its own, and each `dlclose` or text poke starts another, so the same code would be learned again
//! and again. Three kinds of shared space prevent that:
//!
//! - `stable`: each *family* of spaces has one with the code that all of its members have alike.
//!   A family is all that descends from one exec, by forks and new versions. Addresses stay as
//!   they are.
//! - `relocated`: one for all families of a machine, in which each file has a fixed place, wherever
//!   ASLR has put it. An output that uses it shows no addresses, or turns them back into real ones.
//! - `single`: one for each function of a JIT that is in neither of those. Addresses stay as they
//!   are.
//!
//! For example, a shell runs `cc1` twice, at 0x5500_0000_0000 and at 0x5600_0000_0000. The offset
//! 0x1234 in that file is then at one address for both, such as 0x100_0003_0000_1234.

mod families;
mod relocated;
mod single;
mod stable;

use std::ops::Range;

use crate::ids::SpaceId;
use crate::location::MappingLookup;
use crate::ranges::intersection;
use crate::session::Session;
use crate::spaces::{FamilyId, Space, Spaces};
use families::{Families, is_process};
use relocated::Relocation;
pub use relocated::{RELOCATED_SLOT_BYTES, RELOCATED_START};

/// A range of addresses in one space, and where its code is in a shared one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedRegion {
    /// The addresses in the space that was asked about.
    pub range: Range<u64>,
    /// The shared space, or the one that was asked about if the range is not shared.
    pub space: SpaceId,
    /// What is added to an address to get its address in `space`, modulo 2^64.
    pub bias: u64,
    /// Whether a decoder may follow direct branches in `space`. It then finds either the code that
    /// the space that was asked about has, or none.
    pub can_be_walked: bool,
}

impl SharedRegion {
    /// The region of a range whose code is only in its own space.
    pub fn unshared(space: SpaceId, range: Range<u64>) -> SharedRegion {
        SharedRegion {
            range,
            space,
            bias: 0,
            can_be_walked: true,
        }
    }
}

/// The shared spaces of a session.
pub(crate) struct Sharing {
    families: Families,
    relocation: Relocation,
    /// For each mapping, the space that has nothing else, if there is one.
    single: Vec<Option<SpaceId>>,
}

impl Sharing {
    /// Adds the shared spaces to `spaces`, which must be complete. `may_relocate` is false if the
    /// user has placed code that lies on top of every process's own.
    pub fn new(spaces: &mut Spaces, may_relocate: bool) -> Sharing {
        let families = Families::new(spaces, may_relocate);
        let relocation = if families.are_relocated {
            Relocation::create(spaces, &families)
        } else {
            Relocation::default()
        };
        Sharing {
            single: single::create(spaces, &families, &relocation),
            families,
            relocation,
        }
    }
}

impl Session {
    /// Finds the shared space that has the code at an address. With `may_relocate`, the code may
    /// have another address there.
    pub fn shared_region(&self, id: SpaceId, address: u64, may_relocate: bool) -> SharedRegion {
        let space = self.spaces.get(id);
        let own = |range| SharedRegion::unshared(id, range);
        let relocation = self.relocation_for(space, may_relocate);
        let stable = self.stable_space_of(space);
        if id.is_shared() || (relocation.is_none() && stable.is_none()) {
            return own(0..u64::MAX);
        }
        let found = self.mapping_at(space, address);
        // What a family has from before its exec is relocated as it was there.
        let relocated = relocation.and_then(|relocation| relocation.region(space, &found));
        if let Some(region) = relocated.or_else(|| self.single_region(space, &found)) {
            return region;
        }
        // A walk through the stable space would give a relocated file a second name.
        let is_relocated = relocation.is_some() && self.sharing.families.is_program(space.family);
        let (Some(stable), false) = (stable, is_relocated) else {
            return own(found.span);
        };
        let (range, is_stable) = self.compare_with_stable(stable, &found, address);
        SharedRegion::unshared(if is_stable { stable } else { id }, range)
    }

    /// The region of a space with a single function, if that is what has been `found` in `space`.
    fn single_region(&self, space: &Space, found: &MappingLookup) -> Option<SharedRegion> {
        let single = (*self.sharing.single.get(found.index? as usize)?)?;
        // A guest may run code that the host has mapped.
        if self.spaces.get(single).info.machine != space.info.machine {
            return None;
        }
        Some(SharedRegion {
            can_be_walked: found.span == found.mapping?.range(),
            ..SharedRegion::unshared(single, found.span.clone())
        })
    }

    /// Whether a stable space has what has been `found` at `address` in one of its members, and the
    /// range in which the answer is the same.
    fn compare_with_stable(
        &self,
        stable: SpaceId,
        found: &MappingLookup,
        address: u64,
    ) -> (Range<u64>, bool) {
        let stable = self.spaces.get(stable);
        let (same_state, changed) = self.spaces.forest.find(stable.changed, address);
        let in_stable = self.mapping_at(stable, address);
        let range = intersection(&intersection(&found.span, &in_stable.span), &same_state);
        let is_same = match (found.mapping, in_stable.mapping) {
            (Some(own), Some(other)) => {
                own.image == other.image && own.offset_of(address) == other.offset_of(address)
            }
            _ => false,
        };
        (range, is_same && changed.is_none())
    }

    /// The shared space that has most of a space's code, or else that space itself. It serves for
    /// an end of an edge that has no address.
    pub fn shared_space(&self, id: SpaceId, may_relocate: bool) -> SpaceId {
        let space = self.spaces.get(id);
        if id.is_shared() || self.mapping_at(space, 0).mapping.is_some() {
            return id;
        }
        let relocated = match self.relocation_for(space, may_relocate) {
            Some(relocation) if self.sharing.families.is_program(space.family) => {
                relocation.space_of(space.info.machine)
            }
            _ => None,
        };
        relocated.or(self.stable_space_of(space)).unwrap_or(id)
    }

    /// Whether any code has a place in a relocated space.
    pub fn has_relocated_code(&self) -> bool {
        !self.sharing.relocation.is_empty()
    }

    /// Whether a space is one in which each file has a fixed place.
    #[inline]
    pub fn is_relocated(&self, space: SpaceId) -> bool {
        self.sharing.relocation.has_space(space)
    }

    /// The family that a space belongs to.
    pub fn family_of(&self, id: SpaceId) -> FamilyId {
        self.spaces.get(id).family
    }

    /// Turns a relocated address into the one that it has in `family`, with a space that has the
    /// code there. Any other address stays as it is.
    #[inline]
    pub fn real_place(&self, family: FamilyId, space: SpaceId, address: u64) -> (SpaceId, u64) {
        if !self.is_relocated(space) {
            return (space, address);
        }
        self.restore(family, address).unwrap_or((space, address))
    }

    /// Like [`Self::real_place`], for an address that is known to be relocated.
    #[inline]
    pub fn restore(&self, family: FamilyId, relocated: u64) -> Option<(SpaceId, u64)> {
        self.sharing.relocation.real_place(family, relocated)
    }

    fn relocation_for(&self, space: &Space, may_relocate: bool) -> Option<&Relocation> {
        let is_possible = may_relocate && self.has_relocated_code() && is_process(space);
        is_possible.then_some(&self.sharing.relocation)
    }

    fn stable_space_of(&self, space: &Space) -> Option<SpaceId> {
        *self.sharing.families.stable.get(space.family.0 as usize)?
    }
}
