//! Shared spaces, in which the same code has one name, whichever process runs it and whenever.
//!
//! Blocks, edges and rendered lines are all cached by space and address. Each process has spaces of
//! its own, and each `dlclose` or text poke starts another, so the same code would be learned again
//! and again. Two kinds of shared space prevent that:
//!
//! - `stable`: each *family* of spaces has one with the code that all of its members have alike.
//!   A family is all that descends from one exec, by forks and new versions. Addresses stay as
//!   they are.
//! - `relocated`: one for all families, in which each file has a fixed place, wherever ASLR has put
//!   it. An output that uses this one shows no addresses, or turns them back into real ones.
//!
//! For example, a shell runs `cc1` twice, at 0x5500_0000_0000 and at 0x5600_0000_0000. The offset
//! 0x1234 in that file is then at one address for both, such as 0x100_0003_0000_1234.

mod relocated;
mod stable;

use std::ops::Range;

use crate::ids::SpaceId;
use crate::ranges::intersection;
use crate::session::Session;
use crate::spaces::{FamilyId, Space, Spaces};
pub use relocated::RELOCATED_START;
use relocated::Relocation;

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
    /// The stable space of each family, if it has more than one member.
    stable: Vec<Option<SpaceId>>,
    relocation: Option<Relocation>,
}

impl Sharing {
    /// Adds the shared spaces to `spaces`, which must be complete. `may_relocate` is false if the
    /// user has placed code that lies on top of every process's own.
    pub fn new(spaces: &mut Spaces, may_relocate: bool) -> Sharing {
        Sharing {
            stable: stable::create(spaces),
            relocation: may_relocate.then(|| Relocation::create(spaces)).flatten(),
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
        if let Some(relocation) = relocation {
            let region = relocation.region(space, &found);
            // What a family has from before its exec is relocated as it was there.
            if region.is_some() || relocation.has_family(space.family) || stable.is_none() {
                return region.unwrap_or_else(|| own(found.span));
            }
        }
        let Some(stable_id) = stable else {
            return own(found.span);
        };
        let stable = self.spaces.get(stable_id);
        let (same_state, changed) = self.spaces.forest.find(stable.changed, address);
        let in_stable = self.mapping_at(stable, address);
        let range = intersection(&intersection(&found.span, &in_stable.span), &same_state);
        let is_same = match (found.mapping, in_stable.mapping) {
            (Some(own), Some(other)) => {
                own.image == other.image && own.offset_of(address) == other.offset_of(address)
            }
            _ => false,
        };
        if changed.is_some() || !is_same {
            return own(range);
        }
        SharedRegion {
            space: stable_id,
            ..own(range)
        }
    }

    /// The shared space that has most of a space's code, or else that space itself. It serves for
    /// an end of an edge that has no address.
    pub fn shared_space(&self, id: SpaceId, may_relocate: bool) -> SpaceId {
        let space = self.spaces.get(id);
        if id.is_shared() || self.mapping_at(space, 0).mapping.is_some() {
            return id;
        }
        match self.relocation_for(space, may_relocate) {
            Some(relocation) if relocation.has_family(space.family) => relocation.space,
            _ => self.stable_space_of(space).unwrap_or(id),
        }
    }

    /// The space in which each file has a fixed place, if there is one.
    pub fn relocated_space(&self) -> Option<SpaceId> {
        Some(self.sharing.relocation.as_ref()?.space)
    }

    /// The family that a space belongs to.
    pub fn family_of(&self, id: SpaceId) -> FamilyId {
        self.spaces.get(id).family
    }

    /// What has been added to a family's real address to get this relocated one. It is the same for
    /// all addresses that differ only in their lowest 32 bits.
    pub fn bias_at(&self, family: FamilyId, relocated: u64) -> Option<u64> {
        self.sharing.relocation.as_ref()?.bias_at(family, relocated)
    }

    fn relocation_for(&self, space: &Space, may_relocate: bool) -> Option<&Relocation> {
        let relocation = self.sharing.relocation.as_ref()?;
        (may_relocate && relocated::is_host_process(space)).then_some(relocation)
    }

    fn stable_space_of(&self, space: &Space) -> Option<SpaceId> {
        *self.sharing.stable.get(space.family.0 as usize)?
    }
}
