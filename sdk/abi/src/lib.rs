//! The frozen C types between ptframe and its decoder plugins.
//!
//! Plugin authors use `ptframe-sdk` instead, which re-exports what they need from here. `include/ptframe.h` declares the
//! same types for C.
//!
//! No struct here has hidden padding, and none will ever change: not even a field's name, which abi_stable compares.
//! The ABI grows through extensions, event kinds, flag bits and properties.

mod events;
mod flow;
mod host;
mod input;
mod plugin;
mod slice;

pub use abi_stable;
pub use events::*;
pub use flow::*;
pub use host::*;
pub use input::*;
pub use plugin::*;
pub use slice::*;

// Offsets are specified for one size of pointer.
const _: () = assert!(
    size_of::<usize>() == 8,
    "plugin ABI 1 is for 64-bit machines"
);

/// The version of the tables in this crate.
pub const ABI_VERSION: u32 = 1;

/// Stands for "no index" in `u32` fields.
pub const NONE: u32 = u32::MAX;
