//! The way back from relocated addresses to those that a process had.

use crate::thread_context::ThreadContext;
use ptframe_sdk::Edge;
use ptframe_session::{FamilyId, Session, SpaceId};

/// Gives the real addresses of one thread context. With [`WANTS_FAMILIES`](crate::WANTS_FAMILIES),
/// an edge serves every process that runs its code, and may have other addresses than any of them.
#[derive(Clone, Copy)]
pub struct RealAddresses<'a> {
    pub session: &'a Session,
    /// Without one, addresses stay as they are.
    pub family: Option<FamilyId>,
}

impl<'a> RealAddresses<'a> {
    #[inline]
    pub fn of(session: &'a Session, thread: &ThreadContext) -> Self {
        RealAddresses {
            session,
            family: thread.family,
        }
    }

    /// The real address, and a space that has its code there.
    #[inline]
    pub fn place(self, space: SpaceId, address: u64) -> (SpaceId, u64) {
        match self.family {
            Some(family) => self.session.real_place(family, space, address),
            None => (space, address),
        }
    }

    /// The edge as it has run in this thread context.
    #[inline]
    pub fn edge(self, edge: &Edge) -> Edge {
        if self.family.is_none() {
            return *edge;
        }
        let (space, start) = self.place(SpaceId(edge.space), edge.start);
        let (target_space, target) = self.place(SpaceId(edge.target_space), edge.target);
        Edge {
            start,
            end: start.wrapping_add(edge.end.wrapping_sub(edge.start)),
            target,
            space: space.0,
            target_space: target_space.0,
            ..*edge
        }
    }
}
