//! The frozen C types that ptframe and its decoder plugins exchange.
//!
//! Plugin authors use `ptframe-sdk`, which re-exports what they need from here. `include/ptframe.h`
//! declares the same types for C, and the `spec` folder of ptframe's source is the contract.
//!
//! The *host* is the program that loads a plugin: ptframe. A *tick* is one unit of the trace's own
//! clock, which a [`Clock`] converts to nanoseconds.
//!
//! No struct here has hidden padding, and none will ever change. Even the names of fields are
//! frozen, because abi_stable compares them. The ABI grows only through extensions, event kinds,
//! flag bits and properties.

#![deny(missing_docs)]

mod architecture;
mod events;
mod flow;
mod host;
mod input;
mod plugin;
mod samples;
mod shared_code;
mod slice;

pub use abi_stable;
pub use architecture::*;
pub use events::*;
pub use flow::*;
pub use host::*;
pub use input::*;
pub use plugin::*;
pub use samples::*;
pub use shared_code::*;
pub use slice::*;

// The specified offsets of fields hold only for 8-byte pointers.
const _: () = assert!(
    size_of::<usize>() == 8,
    "plugin ABI 1 is for 64-bit machines"
);

/// The version of the plugin ABI that this crate describes.
pub const ABI_VERSION: u32 = 1;

/// The value of a 32-bit index or id that refers to nothing.
pub const NONE: u32 = u32::MAX;
