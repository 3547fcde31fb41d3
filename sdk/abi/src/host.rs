//! What a plugin may ask of the host while it decodes a segment.

use crate::{Edge, Event, NO_LEVEL, NONE, Opaque, Slice, Text};
use abi_stable::StableAbi;

/// The host's side of one `decode` call. It is valid during that call, on that thread.
#[repr(C)]
#[derive(StableAbi)]
pub struct HostTable {
    /// The first argument of every function below.
    pub handle: *mut Opaque,
    /// Finds who runs in a context, and in which address spaces. It has no effect on the output.
    pub resolve: unsafe extern "C" fn(*mut Opaque, context: *const Context) -> Scope,
    /// Lends the region of code around an address until `decode` returns.
    pub code: unsafe extern "C" fn(*mut Opaque, space: u32, address: u64) -> Code<'static>,
    /// Numbers an edge. Equal edges get equal numbers, which hold for all workers until the instance is closed.
    pub edge: unsafe extern "C" fn(*mut Opaque, edge: *const Edge) -> u32,
    /// Numbers a path: 1 to [`MAX_PATH_EDGES`] edges that ran in a row.
    pub path: unsafe extern "C" fn(*mut Opaque, edges: Slice<'_, u32>) -> u32,
    /// Reports a batch of [tokens](crate::token).
    pub tokens: unsafe extern "C" fn(*mut Opaque, tokens: Slice<'_, u32>),
    /// Reports an event, after the tokens so far.
    pub event: unsafe extern "C" fn(*mut Opaque, event: *const Event<'_>),
    /// The table of a later addition to the ABI, or null if the host does not know it.
    pub extension: unsafe extern "C" fn(*mut Opaque, id: Text<'_>) -> *const Opaque,
}

pub const MAX_PATH_EDGES: usize = 255;

/// What the trace says about the state of a CPU. The host decides what it means.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context {
    /// In ticks; ignored in an untimed trace.
    pub time: u64,
    /// The buffer being decoded, or `NONE`. Trace inside a sample belongs to that sample's thread.
    pub buffer: u32,
    /// The id that names the source in `--format ranges`, or `NONE` for the stream's.
    pub source: u32,
    /// -1 for the stream's.
    pub cpu: i32,
    /// -1 for the stream's, or else the thread that the recording has on the CPU at that time.
    pub tid: i32,
    pub flags: u32,
    /// The exception level, or `NO_LEVEL` to let addresses decide.
    pub level: u8,
    /// The level from which level 0 was last entered, or `NO_LEVEL`.
    pub outer_level: u8,
    /// The level of the host's kernel, or `NO_LEVEL` if the trace does not tell.
    pub host_level: u8,
    /// 0 non-secure, 1 secure, 2 realm, 3 root, or `NO_LEVEL`.
    pub security: u8,
}

impl Context {
    /// The CPU runs a guest (x86 non-root operation).
    pub const GUEST: u32 = 1;
    /// The kernel is changing thread: take the incoming thread of the switch nearest in time.
    pub const AT_SWITCH: u32 = 2;
}

impl Default for Context {
    fn default() -> Self {
        Context {
            time: 0,
            buffer: NONE,
            source: NONE,
            cpu: -1,
            tid: -1,
            flags: 0,
            level: NO_LEVEL,
            outer_level: NO_LEVEL,
            host_level: NO_LEVEL,
            security: NO_LEVEL,
        }
    }
}

/// The answer for a context. An address space never changes, so blocks may be cached by space and address.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// The answer holds before this time, in ticks.
    pub until: u64,
    /// Addresses from here up are in `high_space`.
    pub split: u64,
    pub low_space: u32,
    pub high_space: u32,
    /// The thread on its CPU, for an `ENTER` event.
    pub actor: u32,
    /// The host's thread, or -1.
    pub tid: i32,
}

impl Scope {
    #[inline]
    pub fn space(&self, address: u64) -> u32 {
        if address < self.split {
            self.low_space
        } else {
            self.high_space
        }
    }
}

/// A region of an address space.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default)]
pub struct Code<'a> {
    /// The address of the first byte. When there is no code, the address asked for.
    pub start: u64,
    /// Empty when there is no code.
    pub bytes: Slice<'a, u8>,
    /// The recording's name for the mapped file, or empty.
    pub file: Text<'a>,
    /// The offset of `start` in that file.
    pub file_offset: u64,
    /// 32 or 64, or 0 if unknown.
    pub bitness: u32,
    /// Zero.
    pub reserved: u32,
}

impl<'a> Code<'a> {
    /// The bytes from `address` to the end of the region; empty if it lies outside.
    #[inline]
    pub fn from(&self, address: u64) -> &'a [u8] {
        let offset = usize::try_from(address.wrapping_sub(self.start)).unwrap_or(usize::MAX);
        self.bytes.get_all().get(offset..).unwrap_or(&[])
    }
}
