//! The one table that a plugin exports.

use crate::{Clock, HostTable, Input, NONE, Opaque, Slice, Text, Writer};
use abi_stable::{StableAbi, library::AbiHeader, type_layout::TypeLayout};

/// The function that a plugin exports: `const PluginTable *ptframe_plugin_v1(void)`.
pub const ENTRY_SYMBOL: &str = "ptframe_plugin_v1";

/// What a Rust plugin also exports: `extern "C" fn() -> &'static Layout`.
pub const LAYOUT_SYMBOL: &str = "ptframe_layout_v1";

/// abi_stable's description of every type that the table leads to, as the plugin's compiler laid it out.
#[repr(C)]
pub struct Layout {
    /// The version of abi_stable that can read `table`.
    pub header: AbiHeader,
    pub table: &'static TypeLayout,
}

pub static LAYOUT: Layout = Layout {
    header: AbiHeader::VALUE,
    table: PluginTable::LAYOUT,
};

/// What the table's functions return. After a failure the `error` writer holds the message.
pub mod status {
    pub const OK: u32 = 0;
    pub const FAILED: u32 = 1;
    pub const PANICKED: u32 = 2;
}

/// Only `open`, `close` and `decode` are required. All but `close` may be called from many threads at once.
#[repr(C)]
#[derive(StableAbi)]
pub struct PluginTable {
    /// [`ABI_VERSION`](crate::ABI_VERSION).
    pub abi_version: u32,
    /// The size of this table.
    pub size: u32,
    pub info: Info,
    /// Reads a recording's settings, and finds its streams. Those must stay valid until `close`.
    pub open: Option<
        unsafe extern "C" fn(
            input: *const Input<'_>,
            instance: *mut *mut Opaque,
            description: *mut Description,
            streams: *mut Slice<'static, Stream>,
            error: *mut Writer,
        ) -> u32,
    >,
    pub close: Option<unsafe extern "C" fn(instance: *mut Opaque)>,
    /// Sets `*found` to the first sync point at or after `from`, or leaves it alone if there is none.
    pub next_sync: Option<
        unsafe extern "C" fn(
            instance: *const Opaque,
            input: *const Input<'_>,
            stream: u32,
            from: u64,
            found: *mut SyncPoint,
            error: *mut Writer,
        ) -> u32,
    >,
    /// `*worker` is null at a thread's first call. The plugin may keep caches there for its next.
    pub decode: Option<
        unsafe extern "C" fn(
            instance: *const Opaque,
            worker: *mut *mut Opaque,
            input: *const Input<'_>,
            segment: *const Segment,
            host: *const HostTable,
            error: *mut Writer,
        ) -> u32,
    >,
    pub free_worker: Option<unsafe extern "C" fn(worker: *mut Opaque)>,
    /// Writes the packets of a buffer, or for `NONE` the contents of AUXTRACE_INFO.
    pub dump: Option<
        unsafe extern "C" fn(
            instance: *const Opaque,
            input: *const Input<'_>,
            buffer: u32,
            out: *mut Writer,
            error: *mut Writer,
        ) -> u32,
    >,
    /// Sets `*length` to that of the instruction at the start of `code`, or leaves it 0.
    pub instruction_length: Option<
        unsafe extern "C" fn(
            isa: u8,
            code: Slice<'_, u8>,
            length: *mut u32,
            error: *mut Writer,
        ) -> u32,
    >,
    /// Writes the instruction at the start of `code`, in a [`syntax`].
    pub disassemble: Option<
        unsafe extern "C" fn(
            isa: u8,
            syntax: u32,
            address: u64,
            code: Slice<'_, u8>,
            out: *mut Writer,
            error: *mut Writer,
        ) -> u32,
    >,
    /// The table of a later addition to the ABI, or null if the plugin does not know it.
    pub extension: Option<unsafe extern "C" fn(id: Text<'_>) -> *const Opaque>,
}

/// The styles of `disassemble`. A plugin takes one that it does not know for the usual one.
pub mod syntax {
    /// The usual one on Linux: AT&T's for x86.
    pub const USUAL: u32 = 0;
    /// The vendor's, where that differs: Intel's for x86.
    pub const VENDOR: u32 = 1;
}

/// What a plugin is, and what it takes.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct Info {
    /// Lower-case letters, digits and hyphens.
    pub name: Text<'static>,
    pub version: Text<'static>,
    pub summary: Text<'static>,
    /// The AUXTRACE_INFO types that it decodes.
    pub auxtrace_types: Slice<'static, u32>,
    /// The keys that `--option` may give, each with one line of help as its value.
    pub options: Slice<'static, crate::Property<'static>>,
}

/// What a plugin found out about a recording when it opened it.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct Description {
    /// Needed when the trace is timed, and for periods in units of time.
    pub clock: Clock,
    /// Bit `n` is set if events of kind `n` can occur in such a recording.
    pub events: u64,
    /// The index of the event that recorded the trace, or `NONE`.
    pub attr: u32,
    pub flags: u32,
}

impl Description {
    /// The trace has times, and the host orders streams and sideband by them.
    pub const TIMED: u32 = 1 << 0;
    /// Cycle tokens are exact for the next edge. Otherwise they are estimates that hold until the next.
    pub const CYCLE_ACCURATE: u32 = 1 << 1;
    /// Samples show their CPU.
    pub const SHOWS_CPU: u32 = 1 << 2;
    /// The trace can count cycles, so `--itrace=y` applies.
    pub const COUNTS_CYCLES: u32 = 1 << 3;
    /// Times only order the streams and are not the kernel's, so sideband applies as to an untimed trace.
    pub const FOREIGN_CLOCK: u32 = 1 << 4;
    /// Of the `NO_CODE` errors in one missing file only the first two are printed, as perf does for Intel PT.
    pub const BRIEF_ABOUT_MISSING_FILES: u32 = 1 << 5;
    /// A step is used only with the worker that defined it, so the host may number each worker's steps apart.
    pub const STEPS_STAY_IN_WORKER: u32 = 1 << 6;
}

impl Default for Description {
    fn default() -> Self {
        Description {
            clock: Clock::IDENTITY,
            events: 0,
            attr: NONE,
            flags: 0,
        }
    }
}

/// The trace of one CPU or one thread. Offsets in it run from 0 to `length`; only the plugin knows what they mean.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    /// About the number of bytes of trace.
    pub length: u64,
    /// Its name in `--format ranges`.
    pub id: u32,
    /// -1 if it is not one CPU's.
    pub cpu: i32,
    /// -1 if it is not one thread's.
    pub tid: i32,
    /// Zero.
    pub reserved: u32,
}

/// A place where a stream can be split.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SyncPoint {
    pub offset: u64,
    /// The time there in ticks, which nothing after it precedes; 0 if unknown.
    pub time: u64,
    /// The buffer that holds it, or `NONE`.
    pub buffer: u32,
    /// Zero.
    pub reserved: u32,
}

/// A part of a stream. `start` is 0 or a sync point; `end` is a sync point or the stream's length.
///
/// The segments of a stream, one after another, must report what the whole stream does. A plugin may read before
/// `start` and past `end` to achieve that.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: u64,
    pub end: u64,
    /// An index into the streams.
    pub stream: u32,
    /// Zero.
    pub reserved: u32,
}
