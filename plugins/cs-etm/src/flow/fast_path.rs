//! The fast path of ETMv4 and ETE.
//!
//! Nearly all of a trace consists of *packet groups*: a few Atom packets, and then perhaps an
//! Address packet. The same group recurs at the same address, so its path through the code is
//! worked out once. After that, the group costs one look-up and one token.
//!
//! For example, take this code, with the next run starting at 0x1000:
//!
//! ```text
//! 1000  nop               1020  nop
//! 1004  nop               1024  ret
//! 1008  b.ne 1000
//! 100c  bl 1020
//! ```
//!
//! The bytes `d9 db 95 04` are the atoms EN, the atoms EE, and the address 0x1010. The first time,
//! they are followed through four blocks: `b.ne` taken, `b.ne` not taken, `bl`, and `ret` to
//! 0x1010. The host numbers those four edges as one path, which is cached under the start 0x1000,
//! the packets `d9 db` and the end 0x1010. The next group then starts at 0x1010.
//!
//! A group is only followed here if another Atom packet comes after it, because any other packet
//! may change how the group's last run ends. Everything else takes the slow path, through the
//! parser and [`Flow::apply`].

use ptframe_sdk::{Exit, Place};

use super::packet_group::PacketGroup;
use super::path_cache::{PathEdge, PathKey};
use super::pending::Pending;
use super::{Flow, code};
use crate::isa::{Isa, IsaMode};
use crate::packets::address_history::AddressHistory;
use crate::packets::{CodeAddress, etm4};

/// Few paths have more edges than this.
const USUAL_MAX_EDGES: usize = 16;

impl Flow<'_, '_> {
    /// Follows as many packet groups as it can from the Atom packet at the start of `bytes`.
    /// Returns their length, which is less than `limit`, and may be 0. [`Flow::position`] must be
    /// that of `bytes`.
    #[inline]
    pub fn fast_path(&mut self, history: &mut AddressHistory, bytes: &[u8], limit: usize) -> usize {
        let needs_every_atom = self.unit.max_speculation_depth != 0 || self.unit.has_return_stack;
        if needs_every_atom || PacketGroup::read(bytes, limit).is_none() {
            return 0;
        }
        // Only the slow path begins a trace, which the first atom may forbid, or ends a gap.
        if matches!(self.pending, Pending::TraceBegin) || self.gap.is_some() {
            return 0;
        }
        let Some(start) = self.next_address else {
            return 0;
        };
        let Some(place) = self.next_place() else {
            return 0;
        };
        let first_block = self.block_at(place);
        let shape = self.cache.blocks[first_block].shape;
        if shape.exit == Exit::NoCode || shape.tag == code::UNDEFINED_TAG {
            return 0;
        }
        let key = PathKey {
            start,
            atom_packets: 0,
            space: place.space,
            state: key_state(place),
        };
        if self.out.reports_time() {
            return self.follow_groups::<true>(key, history, bytes, limit);
        }
        self.start_run(place);
        self.follow_groups::<false>(key, history, bytes, limit)
    }

    /// The hot loop. `TIMED` says whether each edge needs a time.
    #[inline(never)]
    fn follow_groups<const TIMED: bool>(
        &mut self,
        mut key: PathKey,
        parser_history: &mut AddressHistory,
        bytes: &[u8],
        limit: usize,
    ) -> usize {
        // A local copy stays in registers.
        let mut history = *parser_history;
        let mut length = 0;
        let mut last_address_start = None;
        while let Some(group) = PacketGroup::read(&bytes[length..], limit - length) {
            key.atom_packets = group.atom_packets;
            // Each case has its own call, so that its copy of the look-up is specialised for it.
            if let Some((format, payload)) = group.address {
                let traced_end = history.decompress(format, payload);
                let Some(end) = self.follow_group::<TIMED>(key, Some(traced_end)) else {
                    break;
                };
                history.push(traced_end);
                last_address_start = Some(length + group.length - usize::from(format.length));
                key.start = end;
            } else {
                let Some(end) = self.follow_group::<TIMED>(key, None) else {
                    break;
                };
                key.start = end;
            }
            length += group.length;
        }
        *parser_history = history;
        if let Some(start) = last_address_start {
            self.confirmed_position = self.position + start as u64;
        }
        self.next_address = Some(key.start);
        length
    }

    /// Reports the path of one group, and returns the address that it leads to. Returns `None`,
    /// having reported nothing, if the group needs the slow path.
    #[inline(always)]
    fn follow_group<const TIMED: bool>(
        &mut self,
        key: PathKey,
        traced_end: Option<CodeAddress>,
    ) -> Option<CodeAddress> {
        let cached = self.cache.paths.get(key, traced_end);
        let (path, end) = cached.or_else(|| self.learn_path(key, traced_end))?;
        if !TIMED {
            self.out.host.step(path);
            return Some(end);
        }
        // An edge gets the time of the run after it, so each one is pending until the next.
        for index in path as usize.. {
            let edge = self.cache.paths.edges[index];
            self.out.count_instructions(edge.instructions);
            if let Pending::Step(step) = self.pending {
                self.out.step(step);
            } else if let Some(place) = self.place_of(key.start) {
                self.start_run(place);
            }
            self.pending = Pending::Step(edge.step);
            if edge.is_last {
                break;
            }
        }
        Some(end)
    }

    /// Follows a new group through the code, caches its path, and returns what a look-up would.
    /// Returns `None` if the cache is full, or the path is more than plain edges in one space.
    #[cold]
    fn learn_path(
        &mut self,
        key: PathKey,
        traced_end: Option<CodeAddress>,
    ) -> Option<(u32, CodeAddress)> {
        if self.cache.paths.is_full() {
            return None;
        }
        let headers = key.atom_packets.to_le_bytes().into_iter();
        let mut atoms = headers
            .take_while(|&header| header != 0)
            .flat_map(|header| etm4::atoms(header).iter())
            .peekable();
        let mut edges = Vec::with_capacity(USUAL_MAX_EDGES);
        let mut end = key.start;
        let start = self.place_of(key.start)?;
        let mut id = self.cache.blocks.at(start);
        while let Some(atom) = atoms.next() {
            let is_last = atoms.peek().is_none();
            if self.is_guest_switch(end) {
                return None;
            }
            self.read_block(id);
            let block = &self.cache.blocks[id];
            let shape = block.shape;
            if shape.exit == Exit::NoCode || shape.tag != 0 {
                return None;
            }
            // The slow path reports where the trace contradicts the code.
            if !atom && code::always_branches(&shape, block.place.isa) {
                return None;
            }
            let taken = atom && shape.exit != Exit::FallThrough;
            let traced = if is_last { traced_end } else { None };
            end = if !taken {
                code::code_address(shape.end, block.place.isa)
            } else if shape.exit == Exit::Indirect {
                traced?
            } else {
                code::code_address(shape.target, shape.target_isa)
            };
            if traced.is_some_and(|traced| traced != end) {
                return None;
            }
            let place = self.place_of(end)?;
            if place.space != key.space {
                return None;
            }
            let link = self.link(id, taken, place);
            edges.push(PathEdge {
                step: link.step,
                instructions: shape.instructions,
                is_last,
            });
            id = link.to;
        }
        let path = if self.out.reports_time() {
            self.cache.paths.add_edges(&edges)
        } else if let [only] = edges[..] {
            only.step
        } else {
            let steps: Vec<u32> = edges.iter().map(|edge| edge.step).collect();
            self.out.host.define_path(&steps)
        };
        self.cache
            .paths
            .insert(key, end, traced_end.is_some(), path);
        Some((path, end))
    }
}

/// Returns the [`PathKey::state`] of a place. T32 counts as A32, because the key's address tells
/// them apart, and so the state stays the same from one group to the next.
fn key_state(place: Place) -> u32 {
    let mut mode = IsaMode(place.isa);
    if mode.isa() == Isa::T32 {
        mode = mode.with_isa(Isa::A32);
    }
    u32::from(mode.0) | u32::from(place.level) << 8 | u32::from(place.flags) << 16
}
