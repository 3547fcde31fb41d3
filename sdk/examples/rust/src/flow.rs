//! Walks the code as the packets direct.
//!
//! The walk goes only as far as the packet at hand needs. So all that is known at a `Sync` packet is its address, and
//! a segment that starts there reports just what an unsplit stream would.

use crate::code::read_block;
use crate::packet::{self, Located, Packet};
use ptframe_sdk::{
    BlockCache, BlockId, Context, Edge, Exit, Host, Link, NO_LEVEL, Place, Scope, branch, error,
};

/// Damage can lead into a loop that needs no packet.
const MOST_BLOCKS_WITHOUT_A_PACKET: usize = 10_000;

/// A kind from [`error`], and the address at which the flow was lost.
type Loss = (u64, u64);

struct Flow<'a, 'h> {
    blocks: &'a mut BlockCache,
    host: &'a mut Host<'h>,
    scope: Scope,
    /// The block that runs next, or `None` while tracing is off.
    at: Option<BlockId>,
}

pub fn decode(packets: impl Iterator<Item = Located>, blocks: &mut BlockCache, host: &mut Host) {
    // This trace has no times and tells of no threads, so one answer holds for the whole stream.
    let scope = host.resolve(&Context::default());
    host.enter(&scope);
    let mut flow = Flow {
        blocks,
        host,
        scope,
        at: None,
    };
    let mut loss = None;
    for Located { packet, offset, .. } in packets {
        if loss.is_none() || matches!(packet, Packet::Begin(_) | Packet::Sync(_)) {
            loss = flow.take(packet).err();
            // Damage is an event, and decoding goes on at the next packet that holds an address.
            if let Some((kind, address)) = loss {
                flow.host.error(kind, scope.space(address), address, offset);
            }
        }
        if let Some((kind, address)) = loss {
            flow.host
                .skipped(kind, scope.space(address), address, packet::SIZE as u64);
        }
    }
}

impl Flow<'_, '_> {
    fn take(&mut self, packet: Packet) -> Result<(), Loss> {
        match packet {
            Packet::Padding => {}
            Packet::Bad => {
                return Err((
                    error::BAD_PACKET,
                    self.at.map_or(0, |at| self.blocks[at].place.address),
                ));
            }
            Packet::Sync(address) => self.at = Some(self.blocks.at(self.place(address))),
            Packet::Begin(address) => {
                self.host.edge(&Edge::trace_begin(
                    address,
                    self.scope.space(address),
                    NO_LEVEL,
                ));
                self.at = Some(self.blocks.at(self.place(address)));
            }
            Packet::Conditions(bits) => {
                for index in 0..bits.ilog2() {
                    let block = self.walk_to(Exit::Conditional)?;
                    let link = self.blocks.follow(block, bits >> index & 1 != 0, self.host);
                    self.go(link);
                }
            }
            Packet::Target(0) => {
                let block = self.walk_to(Exit::Indirect)?;
                let edge = self.blocks[block].edge_to(self.place(0));
                self.host.edge(&Edge {
                    flags: edge.flags | branch::TRACE_END,
                    ..edge
                });
                self.at = None;
            }
            Packet::Target(address) => {
                let block = self.walk_to(Exit::Indirect)?;
                let link = self.blocks.jump(block, self.place(address), self.host);
                self.go(link);
            }
        }
        Ok(())
    }

    /// Follows direct branches to the next block that needs a packet, which must be of the `wanted` kind.
    fn walk_to(&mut self, wanted: Exit) -> Result<BlockId, Loss> {
        let mut address = 0;
        for _ in 0..MOST_BLOCKS_WITHOUT_A_PACKET {
            let at = self.at.ok_or((error::MISMATCH, 0))?;
            let place = self.blocks[at].place;
            address = place.address;
            if self.blocks[at].shape.exit == Exit::Unread {
                self.blocks.fill(at, read_block(place, self.host));
            }
            let link = match self.blocks[at].shape.exit {
                exit if exit == wanted => return Ok(at),
                Exit::Direct => self.blocks.follow(at, true, self.host),
                Exit::FallThrough => self.blocks.follow(at, false, self.host),
                Exit::NoCode => return Err((error::NO_CODE, address)),
                _ => return Err((error::MISMATCH, address)),
            };
            self.go(link);
        }
        Err((error::ENDLESS_LOOP, address))
    }

    fn go(&mut self, link: Link) {
        self.host.step(link.step);
        self.at = Some(link.to);
    }

    fn place(&self, address: u64) -> Place {
        Place {
            address,
            space: self.scope.space(address),
            level: NO_LEVEL,
            ..Place::default()
        }
    }
}
