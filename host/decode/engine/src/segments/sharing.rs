//! Moves edges into shared spaces, so that the same code gives the same steps in every process.
//!
//! This is done for the edges of every plugin. One that asks for the shared regions itself also
//! spares reading the code again.

use crate::decoding::{Decoding, WANTS_FAMILIES, WANTS_NO_ADDRESSES, WANTS_OWN_SPACES};
use ptframe_sdk::{Edge, abi, branch};
use ptframe_session::{Session, SharedRegion, SpaceId};

const _: () = assert!(SpaceId::SHARED == abi::SHARED_SPACE);
const _: () = assert!(ptframe_session::RELOCATED_START == abi::RELOCATED_START);

/// Finds shared regions, and remembers the last two: an edge has two ends.
pub(super) struct Sharer<'a> {
    /// `None` if the output needs each edge in its own space.
    session: Option<&'a Session>,
    /// Whether any edge may be relocated.
    may_relocate: bool,
    /// Whether the plugin may relocate. Unlike the host, it knows under which thread context it
    /// will report an edge, which an output needs to get the real addresses back.
    plugin_may_relocate: bool,
    recent: [Option<(SpaceId, SharedRegion)>; 2],
    /// The last space of an end without an address, and the one that it was moved to.
    last_without_address: Option<(u32, u32)>,
}

impl<'a> Sharer<'a> {
    pub fn new(decoding: &Decoding<'a>) -> Self {
        let mut wants = decoding.settings().wants;
        if decoding.selection().has_symbol_by_address() {
            wants &= !(WANTS_NO_ADDRESSES | WANTS_FAMILIES);
        }
        Sharer {
            session: (wants & WANTS_OWN_SPACES == 0).then(|| decoding.session()),
            may_relocate: wants & WANTS_NO_ADDRESSES != 0,
            plugin_may_relocate: wants & (WANTS_NO_ADDRESSES | WANTS_FAMILIES) != 0,
            recent: [None, None],
            last_without_address: None,
        }
    }

    /// The answer for a plugin, which will walk the code there.
    pub fn region_to_walk(&self, space: u32, address: u64) -> abi::SharedRegion {
        let region = self.find(SpaceId(space), address, self.plugin_may_relocate);
        let own = abi::SharedRegion {
            start: region.range.start,
            end: region.range.end,
            space,
            ..abi::SharedRegion::default()
        };
        if !region.can_be_walked {
            return own;
        }
        abi::SharedRegion {
            bias: region.bias,
            space: region.space.0,
            ..own
        }
    }

    /// Whether a plugin can have been told of this space, if it exists.
    #[inline]
    pub fn offers(&self, space: SpaceId) -> bool {
        if !space.is_shared() {
            return true;
        }
        let Some(session) = self.session else {
            return false;
        };
        self.plugin_may_relocate || !session.is_relocated(space)
    }

    /// Returns the edge with each of its ends in a shared space, if it has one.
    #[inline]
    pub fn share(&mut self, edge: &Edge) -> Edge {
        let mut shared = *edge;
        if !SpaceId(edge.space).is_shared() {
            self.share_run(&mut shared);
        }
        if SpaceId(edge.target_space).is_shared() {
            return shared;
        }
        if !edge.is_taken() && edge.target == edge.end && edge.target_space == edge.space {
            shared.target = shared.end;
            shared.target_space = shared.space;
        } else {
            self.share_target(&mut shared);
        }
        shared
    }

    fn share_run(&mut self, edge: &mut Edge) {
        if edge.end == 0 {
            edge.space = self.space_without_address(edge.space);
            return;
        }
        let region = self.region(SpaceId(edge.space), edge.start);
        // A call's space must also have the address to which it returns.
        let last = edge
            .end
            .saturating_add(u64::from(edge.flags & branch::CALL != 0));
        if edge.start <= edge.end && last <= region.range.end {
            edge.space = region.space.0;
            edge.start = edge.start.wrapping_add(region.bias);
            edge.end = edge.end.wrapping_add(region.bias);
        }
    }

    fn share_target(&mut self, edge: &mut Edge) {
        if edge.target == 0 {
            edge.target_space = self.space_without_address(edge.target_space);
            return;
        }
        let region = self.region(SpaceId(edge.target_space), edge.target);
        edge.target_space = region.space.0;
        edge.target = edge.target.wrapping_add(region.bias);
    }

    fn space_without_address(&mut self, space: u32) -> u32 {
        match (self.last_without_address, self.session) {
            (Some((last, shared)), _) if last == space => shared,
            (_, Some(session)) => {
                let shared = session.shared_space(SpaceId(space), self.may_relocate).0;
                self.last_without_address = Some((space, shared));
                shared
            }
            (_, None) => space,
        }
    }

    #[inline]
    fn region(&mut self, space: SpaceId, address: u64) -> SharedRegion {
        for (known, region) in self.recent.iter().flatten() {
            if *known == space && region.range.contains(&address) {
                return region.clone();
            }
        }
        let region = self.find(space, address, self.may_relocate);
        self.recent.swap(0, 1);
        self.recent[0] = Some((space, region.clone()));
        region
    }

    fn find(&self, space: SpaceId, address: u64, may_relocate: bool) -> SharedRegion {
        match self.session {
            Some(session) => session.shared_region(space, address, may_relocate),
            None => SharedRegion::unshared(space, 0..u64::MAX),
        }
    }
}
