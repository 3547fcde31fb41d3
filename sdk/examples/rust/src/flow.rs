//! Follows the packets through the program's code, and reports the edges that ran.
//!
//! The walk through the code goes only as far as the current packet needs. So at a `Sync` packet,
//! the decoder's whole state is that packet's address. A segment that starts there therefore
//! reports exactly what the unsplit stream would, as the host requires.

use crate::code::read_block;
use crate::packet::{self, Located, Packet};
use ptframe_sdk::{
    BlockCache, BlockId, Context, Edge, Exit, Host, Link, NO_LEVEL, Place, Scope, branch, error,
};

/// The limit on one walk. Damage can lead into a loop of direct branches, which needs no packet.
const MAX_BLOCKS_WITHOUT_A_PACKET: usize = 10_000;

/// Why and where the decoder lost track of execution.
#[derive(Clone, Copy)]
struct TraceError {
    /// One of the constants in [`error`].
    kind: u64,
    /// The address that execution had reached, or 0 if it is unknown.
    address: u64,
}

impl TraceError {
    fn new(kind: u64, address: u64) -> TraceError {
        TraceError { kind, address }
    }
}

/// The state of the walk through one segment.
struct Flow<'a, 'h> {
    blocks: &'a mut BlockCache,
    host: &'a mut Host<'h>,
    /// The thread that runs, and its address spaces.
    scope: Scope,
    /// The block that runs next, or `None` while tracing is off.
    next_block: Option<BlockId>,
}

/// Decodes the packets of one segment.
pub fn decode(packets: impl Iterator<Item = Located>, blocks: &mut BlockCache, host: &mut Host) {
    // This trace has no times and names no threads, so one scope holds for the whole stream.
    let scope = host.resolve(&Context::default());
    host.enter(&scope);
    let mut flow = Flow {
        blocks,
        host,
        scope,
        next_block: None,
    };
    // Damage is reported as an event, and does not make `decode` fail. After an error, packets are
    // skipped up to the next `Begin` or `Sync`, which gives an address to start from.
    let mut last_error = None;
    for Located { packet, offset, .. } in packets {
        if matches!(packet, Packet::Begin(_) | Packet::Sync(_)) {
            last_error = None;
        }
        if last_error.is_none() {
            last_error = flow.apply(packet).err();
            if let Some(TraceError { kind, address }) = last_error {
                flow.host.error(kind, scope.space(address), address, offset);
            }
        }
        if let Some(TraceError { kind, address }) = last_error {
            let space = scope.space(address);
            flow.host.skipped(kind, space, address, packet::SIZE as u64);
        }
    }
}

impl Flow<'_, '_> {
    /// Reports the edges that one packet shows to have run.
    fn apply(&mut self, packet: Packet) -> Result<(), TraceError> {
        match packet {
            Packet::Padding => {}
            Packet::Bad => {
                let address = self
                    .next_block
                    .map_or(0, |id| self.blocks[id].place.address);
                return Err(TraceError::new(error::BAD_PACKET, address));
            }
            Packet::Sync(address) => self.start_at(address),
            Packet::Begin(address) => {
                let space = self.scope.space(address);
                self.host.edge(&Edge::trace_begin(address, space, NO_LEVEL));
                self.start_at(address);
            }
            Packet::Conditions(bits) => {
                // The highest 1 marks the end, so its position is the number of branches.
                for index in 0..bits.ilog2() {
                    let is_taken = bits & (1 << index) != 0;
                    let block = self.walk_to(Exit::Conditional)?;
                    let link = self.blocks.follow(block, is_taken, self.host);
                    self.report(link);
                }
            }
            // Tracing ends with this indirect branch.
            Packet::Target(0) => {
                let block = self.walk_to(Exit::Indirect)?;
                let mut edge = self.blocks[block].edge_to(self.place(0));
                edge.flags |= branch::TRACE_END;
                self.host.edge(&edge);
                self.next_block = None;
            }
            Packet::Target(address) => {
                let block = self.walk_to(Exit::Indirect)?;
                let link = self.blocks.jump(block, self.place(address), self.host);
                self.report(link);
            }
        }
        Ok(())
    }

    /// Follows and reports direct branches, up to the next block whose branch needs a packet.
    /// Returns that block, which must end in the `wanted` way.
    fn walk_to(&mut self, wanted: Exit) -> Result<BlockId, TraceError> {
        let mut address = 0;
        for _ in 0..MAX_BLOCKS_WITHOUT_A_PACKET {
            let Some(block) = self.next_block else {
                // The trace has a branch while tracing is off.
                return Err(TraceError::new(error::MISMATCH, 0));
            };
            let place = self.blocks[block].place;
            address = place.address;
            if self.blocks[block].shape.exit == Exit::Unread {
                self.blocks.fill(block, read_block(place, self.host));
            }
            let link = match self.blocks[block].shape.exit {
                exit if exit == wanted => return Ok(block),
                Exit::Direct => self.blocks.follow(block, true, self.host),
                Exit::FallThrough => self.blocks.follow(block, false, self.host),
                Exit::NoCode => return Err(TraceError::new(error::NO_CODE, address)),
                _ => return Err(TraceError::new(error::MISMATCH, address)),
            };
            self.report(link);
        }
        Err(TraceError::new(error::ENDLESS_LOOP, address))
    }

    /// Reports that a link's edge ran, and moves on to the block that it leads to.
    fn report(&mut self, link: Link) {
        self.host.step(link.step);
        self.next_block = Some(link.to);
    }

    fn start_at(&mut self, address: u64) {
        let place = self.place(address);
        self.next_block = Some(self.blocks.at(place));
    }

    /// Returns the block cache's key for the code at `address`.
    fn place(&self, address: u64) -> Place {
        Place {
            address,
            space: self.scope.space(address),
            level: NO_LEVEL,
            ..Place::default()
        }
    }
}
