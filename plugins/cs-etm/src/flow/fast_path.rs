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
//!
//! Timestamps and cycle counts do not change a path, so a second loop follows the groups that have
//! those among their packets. Only the slow path takes a timestamp at which the thread or its
//! mappings may have changed.

use ptframe_sdk::{Exit, Place, wants};

use super::group_timing::{GroupTiming, WaitingPacket};
use super::path_cache::{PathEdge, PathKey};
use super::pending::Pending;
use super::{Flow, code};
use crate::isa::{Isa, IsaMode};
use crate::packets::address_history::AddressHistory;
use crate::packets::etm4::{self, TimingPacket};
use crate::packets::{CodeAddress, PacketGroup};

/// Few paths have more edges than this.
const USUAL_MAX_EDGES: usize = 16;

impl Flow<'_, '_> {
    /// Follows as many packet groups as it can from the Atom packet at the start of `bytes`.
    /// Returns their length, which is less than `limit`, and may be 0. [`Flow::position`] must be
    /// that of `bytes`.
    #[inline]
    pub fn fast_path(&mut self, parser: &mut etm4::Parser, bytes: &[u8], limit: usize) -> usize {
        let needs_every_atom = self.unit.max_speculation_depth != 0 || self.unit.has_return_stack;
        if needs_every_atom {
            return 0;
        }
        if matches!(self.pending, Pending::TraceBegin) && self.next_address.is_none() {
            // Atoms say nothing until an address comes, as after missing code.
            let is_atom = |&&header: &&u8| header >= etm4::MIN_ATOM_HEADER;
            return bytes[..limit - 1].iter().take_while(is_atom).count();
        }
        if self.out.reports_time() {
            self.follow_all_groups::<true>(parser, bytes, limit)
        } else {
            self.follow_all_groups::<false>(parser, bytes, limit)
        }
    }

    /// Enters the fast path, and runs its two loops in turn. `TIMED` says whether each edge needs a
    /// time.
    fn follow_all_groups<const TIMED: bool>(
        &mut self,
        parser: &mut etm4::Parser,
        bytes: &[u8],
        limit: usize,
    ) -> usize {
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
        let has_group = PacketGroup::read(bytes, limit).is_some()
            || self
                .group_timing()
                .read::<TIMED>(parser, &bytes[..limit])
                .is_some();
        if !has_group {
            return 0;
        }
        let Some(cached) = self.enter_cached_code(place) else {
            return 0;
        };
        if !TIMED {
            self.start_run(place);
        }
        let is_relocated = cached.is_relocated();
        let bias = cached.address.wrapping_sub(place.address);
        let mut key = PathKey {
            start: CodeAddress(start.0.wrapping_add(bias)),
            atom_packets: 0,
            space: cached.space,
            state: key_state(place),
        };
        let mut length = 0;
        loop {
            let rest = &bytes[length..];
            let history = &mut parser.history;
            length += if is_relocated {
                self.follow_groups::<TIMED, true>(&mut key, history, rest, limit - length)
            } else {
                self.follow_groups::<TIMED, false>(&mut key, history, rest, limit - length)
            };
            let rest = &bytes[length..limit];
            let timed = self.follow_timed_groups::<TIMED>(&mut key, parser, rest, is_relocated);
            if timed == 0 {
                break;
            }
            length += timed;
        }
        if is_relocated {
            key.start = self.real_address(key.start);
        }
        self.next_address = Some(key.start);
        length
    }

    /// The hot loop for groups without timing packets. It moves `next_key` and [`Flow::position`]
    /// on, and returns the length of the groups.
    #[inline(never)]
    fn follow_groups<const TIMED: bool, const RELOCATED: bool>(
        &mut self,
        next_key: &mut PathKey,
        parser_history: &mut AddressHistory,
        bytes: &[u8],
        limit: usize,
    ) -> usize {
        // Local copies stay in registers.
        let mut key = *next_key;
        let mut history = *parser_history;
        let mut length = 0;
        let mut last_address_start = None;
        while let Some(group) = PacketGroup::read(&bytes[length..], limit - length) {
            key.atom_packets = group.atom_packets;
            // Each case has its own call, so that its copy of the look-up is specialised for it.
            if let Some((format, payload)) = group.address {
                let traced_end = history.decompress(format, payload);
                let Some(end) = self.cached_address(traced_end, RELOCATED) else {
                    break;
                };
                let Some(end) = self.follow_group::<TIMED>(key, Some(end), &[]) else {
                    break;
                };
                history.push(traced_end);
                last_address_start = Some(length + group.length - usize::from(format.length));
                key.start = end;
            } else {
                let Some(end) = self.follow_group::<TIMED>(key, None, &[]) else {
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
        self.position += length as u64;
        next_key.start = key.start;
        length
    }

    /// The same for groups with timing packets. It stops after the first group that has none.
    #[inline(never)]
    fn follow_timed_groups<const TIMED: bool>(
        &mut self,
        next_key: &mut PathKey,
        parser: &mut etm4::Parser,
        bytes: &[u8],
        is_relocated: bool,
    ) -> usize {
        let mut key = *next_key;
        let mut length = 0;
        let mut timing = self.group_timing();
        while let Some(timed) = timing.read::<TIMED>(parser, &bytes[length..]) {
            let waiting = timing.waiting();
            key.atom_packets = timed.group.atom_packets;
            if let Some((format, payload)) = timed.group.address {
                let traced_end = parser.history.decompress(format, payload);
                let Some(end) = self.cached_address(traced_end, is_relocated) else {
                    break;
                };
                let Some(end) = self.follow_group::<TIMED>(key, Some(end), waiting) else {
                    break;
                };
                parser.history.push(traced_end);
                self.confirmed_position = self.position + (length + timed.address_start) as u64;
                key.start = end;
            } else {
                let Some(end) = self.follow_group::<TIMED>(key, None, waiting) else {
                    break;
                };
                key.start = end;
            }
            length += timed.group.length;
            parser.timestamp = timed.timestamp;
            self.core.time = timing.latest;
            if !timed.has_timing {
                break;
            }
        }
        self.position += length as u64;
        next_key.start = key.start;
        length
    }

    /// Returns a reader of groups for as long as the current scope holds.
    #[inline(always)]
    fn group_timing(&self) -> GroupTiming {
        let wants_cycles = self.wants & wants::CYCLES != 0;
        let until = self.core.scope.until;
        GroupTiming::new(self.config.timing, wants_cycles, self.core.time, until)
    }

    /// Reports the path of one group and its `waiting` packets, and returns the address that it
    /// leads to. Returns `None`, having reported nothing, if the group needs the slow path.
    #[inline(always)]
    fn follow_group<const TIMED: bool>(
        &mut self,
        key: PathKey,
        traced_end: Option<CodeAddress>,
        mut waiting: &[WaitingPacket],
    ) -> Option<CodeAddress> {
        let cached = self.cache.paths.get(key, traced_end);
        let (path, end) = cached.or_else(|| self.learn_path(key, traced_end))?;
        if !TIMED {
            self.out.host.step(path);
            return Some(end);
        }
        let mut position = 0;
        // An edge gets the time of the run after it, so each one is pending until the next.
        for index in path as usize.. {
            let edge = self.cache.paths.edges[index];
            self.out.count_instructions(edge.instructions);
            if let Pending::Step(step) = self.pending {
                self.out.step(step);
            } else if let Some(place) = self.next_place() {
                // This is the first edge, so the next address is still the real one of its start.
                self.start_run(place);
            }
            self.pending = Pending::Step(edge.step);
            position += u8::from(edge.ends_packet);
            while let [next, later @ ..] = waiting
                && next.position == position
            {
                match next.packet {
                    TimingPacket::Timestamp(time) => self.out.timestamp(time),
                    TimingPacket::CycleCount(count) => self.out.cycles(count),
                    TimingPacket::Empty => {}
                }
                waiting = later;
            }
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
            .flat_map(atoms_of_packet)
            .peekable();
        let mut edges = Vec::with_capacity(USUAL_MAX_EDGES);
        let mut end = key.start;
        let start = Place {
            space: key.space,
            ..self.place_of(key.start)?
        };
        let mut id = match self.cache.paths.newest_end {
            Some(id) if self.cache.blocks[id].place == start => id,
            _ => self.cache.blocks.at(start),
        };
        while let Some((atom, ends_packet)) = atoms.next() {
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
            let place = self.place_on_path(key, end)?;
            let link = self.link(id, taken, place);
            edges.push(PathEdge {
                step: link.step,
                instructions: shape.instructions,
                ends_packet,
                is_last,
            });
            id = link.to;
        }
        self.cache.paths.newest_end = Some(id);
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

/// Returns each atom of an Atom packet, and whether it is the last.
fn atoms_of_packet(header: u8) -> impl Iterator<Item = (bool, bool)> {
    let atoms = etm4::atoms(header);
    let is_last = (1..=atoms.count).map(move |number| number == atoms.count);
    atoms.iter().zip(is_last)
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
