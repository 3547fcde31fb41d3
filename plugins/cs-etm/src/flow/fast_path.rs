//! The fast path of ETMv4 and ETE. Nearly all of a trace is a few packets of atoms and then an address, and the same
//! groups recur, so each group costs one look-up and one token.

use ptframe_sdk::{Exit, Place};

use super::code;
use super::path_cache::{PathEdge, PathKey};
use super::{Flow, Pending};
use crate::isa::{Isa, IsaMode};
use crate::packets::CodeAddress;
use crate::packets::address_history::{AddressFormat, AddressHistory};
use crate::packets::etm4::{FIRST_ATOM_HEADER, atoms};

impl Flow<'_, '_> {
    /// Follows groups from the atom packet that starts `bytes`, and returns their length, which is less than `limit`.
    ///
    /// A group counts only if another atom follows it, since anything else may change how its last run ends.
    #[inline]
    pub fn follow_paths(
        &mut self,
        history: &mut AddressHistory,
        bytes: &[u8],
        limit: usize,
    ) -> usize {
        let needs_every_edge = self.unit.speculation_depth != 0 || self.unit.return_stack;
        if needs_every_edge || PacketGroup::read(bytes, limit).is_none() {
            return 0;
        }
        let Some((start, place)) = self.next.zip(self.place()) else {
            return 0;
        };
        let first = self.block_at(place);
        if self.cache.blocks[first].shape.exit == Exit::NoCode {
            return 0;
        }
        let key = PathKey {
            start,
            atoms: 0,
            space: place.space,
            state: state(place),
        };
        if self.out.is_dated() {
            return self.follow_groups::<true>(key, history, bytes, limit);
        }
        self.arrive(place);
        self.follow_groups::<false>(key, history, bytes, limit)
    }

    #[inline(never)]
    fn follow_groups<const DATED: bool>(
        &mut self,
        mut key: PathKey,
        shared_history: &mut AddressHistory,
        bytes: &[u8],
        limit: usize,
    ) -> usize {
        let (mut history, mut at) = (*shared_history, 0);
        while let Some(group) = PacketGroup::read(&bytes[at..], limit - at) {
            key.atoms = group.atoms;
            if let Some((form, payload)) = group.address {
                let given = history.expand(form, payload);
                let Some(end) = self.follow_group::<DATED>(key, Some(given)) else {
                    break;
                };
                history.push(given);
                key.start = end;
            } else {
                let Some(end) = self.follow_group::<DATED>(key, None) else {
                    break;
                };
                key.start = end;
            }
            at += group.length;
        }
        (*shared_history, self.next) = (history, Some(key.start));
        at
    }

    #[inline(always)]
    fn follow_group<const DATED: bool>(
        &mut self,
        key: PathKey,
        given: Option<CodeAddress>,
    ) -> Option<CodeAddress> {
        let (path, end) = self
            .cache
            .paths
            .get(key, given)
            .or_else(|| self.learn_group(key, given))?;
        if !DATED {
            self.out.host.step(path);
            return Some(end);
        }
        for index in path as usize.. {
            let hop = self.cache.paths.hops[index];
            self.out.ran(hop.instructions);
            if let Pending::Step(step) = self.last {
                self.out.step(step);
            } else if let Some(place) = self.place_of(key.start) {
                self.arrive(place);
            }
            self.last = Pending::Step(hop.step);
            if hop.is_last {
                break;
            }
        }
        Some(end)
    }

    /// Walks a group and remembers it, unless it needs more than plain edges in one space.
    #[cold]
    fn learn_group(
        &mut self,
        key: PathKey,
        given: Option<CodeAddress>,
    ) -> Option<(u32, CodeAddress)> {
        if self.cache.paths.is_full() {
            return None;
        }
        let packets = key
            .atoms
            .to_le_bytes()
            .into_iter()
            .take_while(|&header| header != 0);
        let mut outcomes = packets.flat_map(|header| atoms(header).iter()).peekable();
        let (mut hops, mut end) = (Vec::with_capacity(16), key.start);
        let start = self.place_of(key.start)?;
        let mut id = self.cache.blocks.at(start);
        while let Some(outcome) = outcomes.next() {
            self.read_block(id);
            let block = &self.cache.blocks[id];
            let (shape, taken) = (
                block.shape,
                outcome && block.shape.exit != Exit::FallThrough,
            );
            end = match (given.filter(|_| outcomes.peek().is_none()), shape.exit) {
                _ if shape.exit == Exit::NoCode || shape.tag == code::ENDS_EXCEPTION => {
                    return None;
                }
                (Some(given), _) => given,
                _ if !taken => code::target(shape.end, block.place.isa),
                (None, Exit::Indirect) => return None,
                (None, _) => code::target(shape.target, shape.target_isa),
            };
            let place = self
                .place_of(end)
                .filter(|place| place.space == key.space)?;
            let link = self.link(id, taken, place);
            hops.push(PathEdge {
                step: link.step,
                instructions: shape.instructions,
                is_last: outcomes.peek().is_none(),
            });
            id = link.to;
        }
        let path = match hops[..] {
            _ if self.out.is_dated() => self.cache.paths.add_hops(&hops),
            [only] => only.step,
            _ => self
                .out
                .host
                .define_path(&hops.iter().map(|hop| hop.step).collect::<Vec<_>>()),
        };
        self.cache.paths.insert(key, end, given.is_some(), path);
        Some((path, end))
    }
}

/// What a place adds to its address and space. An address itself tells A32 from T32.
fn state(place: Place) -> u32 {
    let mode = IsaMode(place.isa);
    let mode = if mode.isa() == Isa::T32 {
        mode.with_isa(Isa::A32)
    } else {
        mode
    };
    u32::from(mode.0) | u32::from(place.level) << 8 | u32::from(place.flags) << 16
}

/// One to four packets of atoms, and the Address packet after them if there is one.
struct PacketGroup {
    atoms: u32,
    address: Option<(&'static AddressFormat, u64)>,
    length: usize,
}

impl PacketGroup {
    /// Reads a group that an atom packet follows before `limit`.
    #[inline(always)]
    fn read(bytes: &[u8], limit: usize) -> Option<PacketGroup> {
        let bytes: &[u8; 32] = bytes.first_chunk()?;
        let headers = u32::from_le_bytes(*bytes.first_chunk()?);
        // The top bit of each byte that is no atom packet, which has its top two bits set.
        let others = u64::from(!(headers & headers << 1) & 0x8080_8080) | 1 << 39;
        let count = (others.trailing_zeros() / 8) as usize & 7;
        let atoms = headers & ((others ^ (others - 1)) >> 8) as u32;
        let (header, payload) = (
            bytes[count],
            u64::from_le_bytes(*bytes[count + 1..].first_chunk()?),
        );
        let (address, length) = match header {
            0x90..=0x9f => {
                let form = AddressFormat::of(header, payload as u8);
                (
                    Some((form, payload)),
                    count + usize::from(form.length & 0xf),
                )
            }
            _ => (None, count),
        };
        (length < limit && bytes[length] >= FIRST_ATOM_HEADER).then_some(PacketGroup {
            atoms,
            address,
            length,
        })
    }
}
