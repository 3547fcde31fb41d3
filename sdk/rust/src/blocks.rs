//! A cache of decoded basic blocks. Each is linked to its successors, so that following a branch a
//! second time costs one load.

use crate::{Edge, Host, NONE, branch};
use rustc_hash::FxHashMap;
use std::ops::Index;

/// The number of blocks above which [`BlockCache::trim`] empties the cache: about 100 MiB. Real
/// programs stay below it; a run of a compiler has 100,000 blocks.
const MAX_BLOCKS: usize = 500_000;

/// The key of a block: its address, and the CPU state that decides how its bytes decode and what
/// its edges say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    /// The address of the block's first instruction.
    pub address: u64,
    /// The address space that holds `address`, from [`Scope::space`](crate::Scope::space).
    pub space: u32,
    /// The instruction set, as in [`Edge::isa`].
    pub isa: u8,
    /// The exception level: 0 to 3, one that the plugin names, or [`NO_LEVEL`](crate::NO_LEVEL).
    /// Note that the default is 0.
    pub level: u8,
    /// The [`branch`] flags that every edge from here carries, such as `IN_TRANSACTION`.
    pub flags: u16,
}

/// How a block ends, and so what the trace must say for decoding to go past it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    /// The block has not been read yet: call [`BlockCache::fill`].
    #[default]
    Unread,
    /// The code ends, or does not decode, at the block's end.
    NoCode,
    /// The block ends without a branch, for example at a limit on its length. Execution goes on at
    /// its end, with no need for trace.
    FallThrough,
    /// The block ends in a branch that is always taken, and whose target is in the code. It needs
    /// no trace.
    Direct,
    /// The block ends in a conditional branch whose target is in the code. The trace must say
    /// whether it was taken.
    Conditional,
    /// The block ends in a branch whose target the trace must give.
    Indirect,
}

/// What a decoder finds when it reads a block's instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// The address just past the block's last instruction.
    pub end: u64,
    /// The target of the last instruction, if it is a direct or conditional branch.
    pub target: u64,
    /// The number of instructions in the block, with its branch.
    pub instructions: u32,
    /// The last instruction's [`branch`] flags, without `TAKEN`.
    pub flags: u32,
    /// The last instruction's length in bytes, or 0 if it is not a branch.
    pub last_length: u8,
    /// The instruction set at `target`.
    pub target_isa: u8,
    /// How the block ends.
    pub exit: Exit,
    /// A value for the decoder's own use. The cache only stores it.
    pub tag: u8,
}

/// The index of a block in its [`BlockCache`]. It is valid until [`BlockCache::trim`] returns
/// `true`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BlockId(pub u32);

/// One way out of a block: the step to report, and the block that it leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The step of the edge through the block, for [`Host::step`].
    pub step: u32,
    /// The block that runs next.
    pub to: BlockId,
}

/// The link of a way out that has not been followed yet.
const UNLINKED: Link = Link {
    step: NONE,
    to: BlockId(NONE),
};

/// The index in [`Block::links`] for a branch that is not taken.
const NOT_TAKEN: usize = 0;

/// A basic block: consecutive instructions, of which only the last may be a branch.
#[derive(Clone, Debug)]
pub struct Block {
    /// Where the block starts.
    pub place: Place,
    /// What the block holds. Its `exit` is [`Exit::Unread`] until [`BlockCache::fill`] is called.
    pub shape: Shape,
    /// The links for a branch that is not taken, and for one that is.
    links: [Link; 2],
}

impl Block {
    /// Returns the edge in which the block runs and its last instruction falls through.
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

    /// Returns the edge in which only the block's first `instructions` run, up to the address
    /// `end`. For an interrupt there, give the edge a target and flags.
    pub fn edge_until(&self, end: u64, instructions: u32) -> Edge {
        Edge {
            end,
            target: end,
            instructions,
            flags: self.place.flags.into(),
            last_length: 0,
            ..self.edge_not_taken()
        }
    }

    /// Returns the edge in which the block runs and its last instruction branches to `to`.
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

/// The blocks that one worker has decoded.
///
/// A link may lead to a block that is still unread, so code is read only when it runs.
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
///     // Damage can lead into a loop that consumes no trace, so every walk needs a limit.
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
    /// The links of branches whose target came from the trace, by block and target.
    jumps: FxHashMap<(BlockId, Place), Link>,
}

impl BlockCache {
    /// Returns the block that starts at `place`, and adds it as unread if it is new.
    #[inline]
    pub fn at(&mut self, place: Place) -> BlockId {
        match self.by_place.get(&place) {
            Some(&id) => id,
            None => self.add(place),
        }
    }

    #[inline(never)]
    fn add(&mut self, place: Place) -> BlockId {
        let id = BlockId(self.blocks.len() as u32);
        self.blocks.push(Block {
            place,
            shape: Shape::default(),
            links: [UNLINKED; 2],
        });
        self.by_place.insert(place, id);
        id
    }

    /// Records what an unread block holds.
    pub fn fill(&mut self, id: BlockId, shape: Shape) {
        self.blocks[id.0 as usize].shape = shape;
    }

    /// Follows a block's direct or conditional branch if `taken`, and otherwise falls through its
    /// last instruction. The caller reports the link's step.
    #[inline]
    pub fn follow(&mut self, id: BlockId, taken: bool, host: &Host) -> Link {
        let link = self[id].links[usize::from(taken)];
        if link.step == NONE {
            self.link(id, taken, host)
        } else {
            link
        }
    }

    /// Returns the block after a block's last instruction, which is where a call returns to. Unlike
    /// [`follow`](Self::follow), it defines no edge.
    #[inline]
    pub fn after(&mut self, id: BlockId) -> BlockId {
        let Block {
            place,
            shape,
            links: [not_taken, _],
        } = self[id];
        if not_taken.to == UNLINKED.to {
            let next = self.at(Place {
                address: shape.end,
                ..place
            });
            self.blocks[id.0 as usize].links[NOT_TAKEN].to = next;
        }
        self[id].links[NOT_TAKEN].to
    }

    /// Defines the edge for a way out that is followed for the first time, and keeps its link.
    #[cold]
    fn link(&mut self, id: BlockId, taken: bool, host: &Host) -> Link {
        let block = &self[id];
        let mut to = block.place;
        let edge = if taken {
            to.address = block.shape.target;
            to.isa = block.shape.target_isa;
            block.edge_to(to)
        } else {
            to.address = block.shape.end;
            block.edge_not_taken()
        };
        let link = Link {
            step: host.define_edge(&edge),
            to: self.at(to),
        };
        self.blocks[id.0 as usize].links[usize::from(taken)] = link;
        link
    }

    /// Follows a block's last instruction to a target that the trace gave. The caller reports the
    /// link's step.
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

    /// Empties the cache if it has grown too big, and returns whether it did. Every [`BlockId`] is
    /// then invalid, so call it between segments.
    pub fn trim(&mut self) -> bool {
        // A jump takes about half the memory of a block.
        let full = self.blocks.len() + self.jumps.len() / 2 > MAX_BLOCKS;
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
