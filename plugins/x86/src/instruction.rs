//! The facts about an instruction that matter for the flow of execution.

use ptframe_sdk::Exit;

/// The most bytes that an instruction can have.
pub const MAX_LENGTH: usize = 15;

/// One instruction: where it is, and what kind of branch it is, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// The address of its first byte.
    pub address: u64,
    /// The target of a direct or conditional branch, wrapped to the operand size. Otherwise it is
    /// 0.
    pub target: u64,
    /// Its [`branch`](ptframe_sdk::branch) flags without `TAKEN`, or 0 if it is not a branch.
    pub flags: u32,
    /// Its length in bytes.
    pub length: u8,
    /// What decides where it goes. This is `FallThrough` if it is not a branch.
    pub exit: Exit,
    /// Its [`tag`](crate::tag) bits.
    pub tag: u8,
}

impl Instruction {
    /// The address of the next instruction.
    #[inline]
    pub fn end(&self) -> u64 {
        self.address.wrapping_add(self.length.into())
    }

    /// Whether the instruction can transfer control, and so ends a block.
    #[inline]
    pub fn is_branch(&self) -> bool {
        self.exit != Exit::FallThrough
    }

    /// An instruction that is not a branch, and has no tag.
    #[inline]
    pub(crate) fn non_branch(address: u64, length: usize) -> Instruction {
        Instruction {
            address,
            target: 0,
            flags: 0,
            length: length as u8,
            exit: Exit::FallThrough,
            tag: 0,
        }
    }
}

impl From<Instruction> for ptframe_sdk::Instruction {
    fn from(instruction: Instruction) -> Self {
        ptframe_sdk::Instruction {
            target: instruction.target,
            length: instruction.length.into(),
            flags: instruction.flags,
        }
    }
}
