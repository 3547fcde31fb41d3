//! Decoded blocks of code, linked to their successors, so that following a branch again costs one load.

use crate::{Edge, Host, NONE, branch};
use rustc_hash::FxHashMap;
use std::ops::Index;

/// Above real programs (a compiler run has 100,000 blocks), and about 100 MiB.
const BLOCK_LIMIT: usize = 500_000;

/// Where a block starts, and the state that decides how its bytes decode and what its edges say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub address: u64,
    pub space: u32,
    pub isa: u8,
    pub level: u8,
    /// [`branch`] flags that every edge from here carries, such as `IN_TRANSACTION`.
    pub flags: u16,
}

/// What the trace must say for decoding to go past a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    /// The block has not been read yet: call [`BlockCache::fill`].
    #[default]
    Unread,
    /// The code ends, or does not decode, at the block's end.
    NoCode,
    /// The block was cut without a branch.
    FallThrough,
    Direct,
    Conditional,
    Indirect,
}

/// What a decoder's classifier finds when it reads a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// Exclusive.
    pub end: u64,
    /// Of a direct or conditional branch.
    pub target: u64,
    pub instructions: u32,
    /// The last instruction's [`branch`] flags, without `TAKEN`.
    pub flags: u32,
    /// The last instruction's length, or 0 if it is not a branch.
    pub last_length: u8,
    /// The instruction set at `target`.
    pub target_isa: u8,
    pub exit: Exit,
    /// For the decoder's own use.
    pub tag: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BlockId(pub u32);

/// A step to report, and the block that it leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub step: u32,
    pub to: BlockId,
}

const UNLINKED: Link = Link {
    step: NONE,
    to: BlockId(NONE),
};

#[derive(Clone, Debug)]
pub struct Block {
    pub place: Place,
    pub shape: Shape,
    /// Not taken, and taken.
    links: [Link; 2],
}

impl Block {
    /// The edge on which the block's last instruction falls through.
    pub fn edge_not_taken(&self) -> Edge {
        let Block { place, shape, .. } = self;
        Edge {
            start: place.address,
            end: shape.end,
            target: shape.end,
            instructions: shape.instructions,
            flags: shape.flags | u32::from(place.flags),
            space: place.space,
            target_space: place.space,
            last_length: shape.last_length,
            isa: place.isa,
            level: place.level,
            target_level: place.level,
            reserved: 0,
        }
    }

    /// The edge on which the block's last instruction branches to `to`.
    pub fn edge_to(&self, to: Place) -> Edge {
        let edge = self.edge_not_taken();
        Edge {
            target: to.address,
            target_space: to.space,
            target_level: to.level,
            flags: edge.flags | branch::TAKEN,
            ..edge
        }
    }
}

/// One worker's blocks. A link may lead to a block that is still unread, so code is read only when it runs.
///
/// ```
/// use ptframe_sdk::{BlockCache, BlockId, Exit, Host, Place, Shape};
///
/// /// Walks to the next conditional branch, follows it, and returns the block that it leads to.
/// fn branch(
///     blocks: &mut BlockCache,
///     mut at: BlockId,
///     taken: bool,
///     read: impl Fn(Place) -> Shape,
///     host: &mut Host,
/// ) -> Option<BlockId> {
///     // Damage can lead into a loop that needs no trace, so every walk has a limit.
///     for _ in 0..10_000 {
///         let exit = blocks[at].shape.exit;
///         let link = match exit {
///             Exit::Unread => {
///                 blocks.fill(at, read(blocks[at].place));
///                 continue;
///             }
///             Exit::FallThrough => blocks.follow(at, false, host),
///             Exit::Direct => blocks.follow(at, true, host),
///             Exit::Conditional => blocks.follow(at, taken, host),
///             Exit::Indirect | Exit::NoCode => return None,
///         };
///         host.step(link.step);
///         at = link.to;
///         if exit == Exit::Conditional {
///             return Some(at);
///         }
///     }
///     None
/// }
/// ```
#[derive(Default)]
pub struct BlockCache {
    blocks: Vec<Block>,
    by_place: FxHashMap<Place, BlockId>,
    jumps: FxHashMap<(BlockId, Place), Link>,
}

impl BlockCache {
    /// The block that starts at `place`.
    pub fn at(&mut self, place: Place) -> BlockId {
        *self.by_place.entry(place).or_insert_with(|| {
            self.blocks.push(Block {
                place,
                shape: Shape::default(),
                links: [UNLINKED; 2],
            });
            BlockId(self.blocks.len() as u32 - 1)
        })
    }

    /// Records what an unread block holds.
    pub fn fill(&mut self, id: BlockId, shape: Shape) {
        self.blocks[id.0 as usize].shape = shape;
    }

    /// Follows a block's direct or conditional branch, or falls through its last instruction.
    #[inline]
    pub fn follow(&mut self, id: BlockId, taken: bool, host: &Host) -> Link {
        let link = self[id].links[usize::from(taken)];
        if link.step == NONE {
            self.link(id, taken, host)
        } else {
            link
        }
    }

    /// The block after a block's last instruction, to which a call returns. It defines no edge.
    #[inline]
    pub fn after(&mut self, id: BlockId) -> BlockId {
        let Block {
            place,
            shape,
            links: [not_taken, _],
        } = self[id];
        if not_taken.to == UNLINKED.to {
            self.blocks[id.0 as usize].links[0].to = self.at(Place {
                address: shape.end,
                ..place
            });
        }
        self[id].links[0].to
    }

    #[cold]
    fn link(&mut self, id: BlockId, taken: bool, host: &Host) -> Link {
        let block = &self[id];
        let (to, edge) = if taken {
            let to = Place {
                address: block.shape.target,
                isa: block.shape.target_isa,
                ..block.place
            };
            (to, block.edge_to(to))
        } else {
            (
                Place {
                    address: block.shape.end,
                    ..block.place
                },
                block.edge_not_taken(),
            )
        };
        let link = Link {
            step: host.define_edge(&edge),
            to: self.at(to),
        };
        self.blocks[id.0 as usize].links[usize::from(taken)] = link;
        link
    }

    /// Follows a block's last instruction to a place that the trace gave.
    #[inline]
    pub fn jump(&mut self, id: BlockId, to: Place, host: &Host) -> Link {
        if let Some(&link) = self.jumps.get(&(id, to)) {
            return link;
        }
        let link = Link {
            step: host.define_edge(&self[id].edge_to(to)),
            to: self.at(to),
        };
        self.jumps.insert((id, to), link);
        link
    }

    /// Forgets everything if the cache has grown too big, and says so, because all ids are then void.
    /// Call it between segments.
    pub fn trim(&mut self) -> bool {
        let full = self.blocks.len() + self.jumps.len() / 2 > BLOCK_LIMIT;
        if full {
            *self = BlockCache::default();
        }
        full
    }
}

impl Index<BlockId> for BlockCache {
    type Output = Block;

    #[inline]
    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.0 as usize]
    }
}
