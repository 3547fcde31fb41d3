//! The bits of [`Instruction::tag`](crate::Instruction::tag) and `Shape::tag`. A block has the bits
//! of all its instructions.

/// A near call that the CPU pushes on its stack for compressed returns.
pub const PUSHES_RETURN: u8 = 1 << 0;
/// A direct call to the next instruction. It only reads the IP, so the CPU does not push it.
pub const CALL_TO_NEXT: u8 = 1 << 1;
/// A near return, the only kind that can be compressed.
pub const NEAR_RETURN: u8 = 1 << 2;
/// A jump over perf's marker for an emulated `ptwrite`. Each of the next 64 conditional branches
/// gives one bit of the payload. Only blocks have this bit, and instructions do not.
pub const EMULATED_PTWRITE: u8 = 1 << 3;
/// A far transfer, which may change the privilege level, the width of the code or CR3.
pub const FAR: u8 = 1 << 4;
/// A `mov` to CR3, at which a filter can end the trace without a branch. It does not end a block.
pub const WRITES_CR3: u8 = 1 << 5;
/// A `ptwrite`. It does not end a block.
pub const PTWRITE: u8 = 1 << 6;
/// A `ud0`, `ud1` or `ud2`, which always faults. A block ends before it, and so lacks this bit.
pub const UNDEFINED: u8 = 1 << 7;
