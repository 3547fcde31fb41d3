//! The extension with which a plugin describes its instruction set and its privilege levels.

use crate::{Opaque, Slice, Text, Writer};
use abi_stable::StableAbi;

/// The id of the plugin's [`ArchitectureTable`].
pub const ARCHITECTURE_ID: &str = "ptframe.architecture.1";

/// A guest's levels are those of the host plus this, if the plugin has named them.
pub const GUEST_LEVELS: u8 = 4;
/// The most levels that a plugin can name.
pub const MAX_LEVELS: usize = 8;

/// What an instruction does to the flow.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Instruction {
    /// The target of a direct branch, or 0.
    pub target: u64,
    /// Its length in bytes, or 0 if there is no instruction.
    pub length: u32,
    /// The kind of branch, as an edge's [`branch`](crate::branch) flags without `TAKEN`, or 0.
    pub flags: u32,
}

/// The plugin's table. Its functions return a status, and either may be null.
#[repr(C)]
#[derive(StableAbi)]
pub struct ArchitectureTable {
    /// The name of each level by its number. A number that is not used has an empty one. Without
    /// any, the names are Arm's.
    pub levels: Slice<'static, Text<'static>>,
    /// Describes the instruction at the start of `code`, or leaves `*instruction` as it is.
    pub classify: Option<
        unsafe extern "C" fn(
            instance: *const Opaque,
            isa: u8,
            address: u64,
            code: Slice<'_, u8>,
            instruction: *mut Instruction,
            error: *mut Writer,
        ) -> u32,
    >,
    /// Like the `disassemble` of the plugin's own table, but it knows the recording.
    pub disassemble: Option<
        unsafe extern "C" fn(
            instance: *const Opaque,
            isa: u8,
            syntax: u32,
            address: u64,
            code: Slice<'_, u8>,
            out: *mut Writer,
            error: *mut Writer,
        ) -> u32,
    >,
}
