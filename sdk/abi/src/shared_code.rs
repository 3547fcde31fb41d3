//! The host's extension `ptframe.shared-code.1`, with which a plugin learns code once, however many
//! address spaces have it.

use crate::Opaque;
use abi_stable::StableAbi;

/// The id of the extension.
pub const SHARED_CODE_ID: &str = "ptframe.shared-code.1";
/// The bit that is set in the number of every shared space, and of no other.
pub const SHARED_SPACE: u32 = 1 << 31;
/// The lowest address to which code is relocated. All such code lies less than 2^47 above it.
pub const RELOCATED_START: u64 = 1 << 56;

/// A range of addresses in one space, and where its code is in a shared one.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SharedRegion {
    /// The first address of the range.
    pub start: u64,
    /// The address after the range.
    pub end: u64,
    /// What is added to an address to get its address in `space`, modulo 2^64.
    pub bias: u64,
    /// The shared space, or the one that was asked about if the range is not shared.
    pub space: u32,
    /// Always 0.
    pub reserved: u32,
}

impl SharedRegion {
    /// The region of a space that shares nothing.
    pub fn unshared(space: u32) -> SharedRegion {
        SharedRegion {
            end: u64::MAX,
            space,
            ..SharedRegion::default()
        }
    }
}

/// The table of the extension.
#[repr(C)]
#[derive(StableAbi)]
pub struct SharedCodeTable {
    /// Returns the region around an address of a space that came from a scope. `handle` is that of
    /// the host's own table. It has no effect on the output.
    pub region: unsafe extern "C" fn(handle: *mut Opaque, space: u32, address: u64) -> SharedRegion,
}
