//! The frozen C types between ptframe and its decoder plugins.
//!
//! Plugin authors use `ptframe-sdk` instead, which re-exports what they need from here.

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

/// The version of the tables in this crate.
pub const ABI_VERSION: u32 = 1;

/// Stands for "no index" in `u32` fields.
pub const NONE: u32 = u32::MAX;
