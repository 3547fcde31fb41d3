//! The table of functions that a plugin exports, and the types that those functions return.

use crate::{Clock, HostTable, Input, NONE, Opaque, Property, Slice, Text, Writer};
use abi_stable::{StableAbi, library::AbiHeader, type_layout::TypeLayout};

/// The name of the function that every plugin exports: `const PluginTable
/// *ptframe_plugin_v1(void)`.
pub const ENTRY_SYMBOL: &str = "ptframe_plugin_v1";

/// The name of the function that only a Rust plugin exports: `extern "C" fn() -> &'static Layout`.
pub const LAYOUT_SYMBOL: &str = "ptframe_layout_v1";

/// abi_stable's description of every type that the table refers to, as the plugin's compiler laid
/// it out. The host refuses a plugin whose description differs from its own.
#[repr(C)]
pub struct Layout {
    /// The version of abi_stable's format that `table` is in.
    pub header: AbiHeader,
    /// The description of [`PluginTable`], which leads to all the other types.
    pub table: &'static TypeLayout,
}

/// The layout of the types in this build of the crate.
pub static LAYOUT: Layout = Layout {
    header: AbiHeader::VALUE,
    table: PluginTable::LAYOUT,
};

/// The results of the table's functions. With any but `OK`, the function also writes a message to
/// its `error` writer.
pub mod status {
    /// The function did its work.
    pub const OK: u32 = 0;
    /// The function could not do its work.
    pub const FAILED: u32 = 1;
    /// The function caught a bug of its own, such as a Rust panic.
    pub const PANICKED: u32 = 2;
}

/// A plugin's name and functions. Only `open`, `close` and `decode` are required, and the others
/// may be null. All but `close` may be called from many threads at once.
#[repr(C)]
#[derive(StableAbi)]
pub struct PluginTable {
    /// Must be [`ABI_VERSION`](crate::ABI_VERSION).
    pub abi_version: u32,
    /// The size of this table in bytes: 160.
    pub size: u32,
    /// The plugin's name, and the recordings and options that it accepts.
    pub info: Info,
    /// Reads a recording's settings, and sets `*instance`, `*description` and `*streams`. The array
    /// of streams must stay valid until `close`.
    pub open: Option<
        unsafe extern "C" fn(
            input: *const Input<'_>,
            instance: *mut *mut Opaque,
            description: *mut Description,
            streams: *mut Slice<'static, Stream>,
            error: *mut Writer,
        ) -> u32,
    >,
    /// Frees an instance. It is not called after an `open` that failed.
    pub close: Option<unsafe extern "C" fn(instance: *mut Opaque)>,
    /// Sets `*found` to the first sync point at or after the offset `from`, or leaves it unchanged
    /// if there is none. Without this function, each stream is one segment.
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
    /// Decodes one segment, and reports it through `host`. `*worker` is null at a thread's first
    /// call. The plugin may store a pointer to its caches there, and gets it back in that thread's
    /// next call.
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
    /// Frees what `decode` stored in `*worker`. It is required if `decode` stores anything there.
    pub free_worker: Option<unsafe extern "C" fn(worker: *mut Opaque)>,
    /// Writes the packets of the input buffer with index `buffer` as lines of text. If `buffer` is
    /// `NONE`, it writes the contents of AUXTRACE_INFO.
    pub dump: Option<
        unsafe extern "C" fn(
            instance: *const Opaque,
            input: *const Input<'_>,
            buffer: u32,
            out: *mut Writer,
            error: *mut Writer,
        ) -> u32,
    >,
    /// Sets `*length` to the length in bytes of the instruction at the start of `code`, or leaves
    /// it 0 if there is none. `isa` is as in an edge.
    pub instruction_length: Option<
        unsafe extern "C" fn(
            isa: u8,
            code: Slice<'_, u8>,
            length: *mut u32,
            error: *mut Writer,
        ) -> u32,
    >,
    /// Writes the instruction at the start of `code`, without a line end, or nothing if there is
    /// none. `syntax` is one of the constants in [`syntax`].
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
    /// Returns the table of the extension with this id, or null if the plugin does not have it.
    pub extension: Option<unsafe extern "C" fn(id: Text<'_>) -> *const Opaque>,
}

/// The styles of disassembly. A plugin treats one that it does not know as `USUAL`.
pub mod syntax {
    /// The syntax that is usual on Linux: AT&T's for x86.
    pub const USUAL: u32 = 0;
    /// The CPU vendor's syntax, where that differs: Intel's for x86.
    pub const VENDOR: u32 = 1;
}

/// A plugin's name, and the recordings and options that it accepts.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct Info {
    /// The plugin's name: a lower-case letter, then up to 63 lower-case letters, digits and
    /// hyphens.
    pub name: Text<'static>,
    /// The plugin's version, as one line for people to read.
    pub version: Text<'static>,
    /// What the plugin decodes, as one line for people to read.
    pub summary: Text<'static>,
    /// The AUXTRACE_INFO types that the plugin decodes. The list never holds 0, and may be empty in
    /// a plugin that decodes only raw trace.
    pub auxtrace_types: Slice<'static, u32>,
    /// The keys that the user may give with `--option`. The value of each is one line of help.
    pub options: Slice<'static, Property<'static>>,
}

/// What a plugin found out about a recording when it opened it.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct Description {
    /// The conversion from ticks to nanoseconds. The host needs it for a timed trace, and for
    /// sampling periods in units of time.
    pub clock: Clock,
    /// The kinds of event that can occur in this recording: bit `n` stands for kind `n`. The kinds
    /// from `SYNC` to `INTERRUPT_FLAG` give samples only if their bit is set.
    pub events: u64,
    /// The index in the input's `attrs` of the perf event that recorded the trace, or `NONE`.
    pub attr: u32,
    /// Facts about the trace and the plugin: `TIMED` and the bits that follow it.
    pub flags: u32,
}

impl Description {
    /// The trace has times. The host merges the streams by them, and uses them to look up threads
    /// and memory maps.
    pub const TIMED: u32 = 1 << 0;
    /// A `CYCLES` token is exact for the edge that follows it. Without this flag, it is an estimate
    /// that holds until the next such token.
    pub const CYCLE_ACCURATE: u32 = 1 << 1;
    /// The samples that the host makes from the trace show their CPU.
    pub const SHOWS_CPU: u32 = 1 << 2;
    /// The trace can count cycles, so `--itrace=y` applies.
    pub const COUNTS_CYCLES: u32 = 1 << 3;
    /// The trace's times are not on the kernel's clock. The host merges the streams by them, but
    /// looks up threads and memory maps as it does without `TIMED`.
    pub const FOREIGN_CLOCK: u32 = 1 << 4;
    /// The host prints only the first two `NO_CODE` errors for each missing file, as perf does for
    /// Intel PT.
    pub const BRIEF_ABOUT_MISSING_FILES: u32 = 1 << 5;
    /// The plugin uses each step only with the worker that defined it. The host may then number
    /// each worker's steps separately, which needs no lock.
    pub const STEPS_STAY_IN_WORKER: u32 = 1 << 6;
    /// The plugin reports a `GAP` wherever an AUX record says that the buffer was full. Without
    /// this flag, the host puts that gap at the time of the record.
    pub const MARKS_FULL_BUFFERS: u32 = 1 << 7;
    /// The plugin reports no edges, only samples of its own. The host then makes no samples of
    /// branches or instructions, and no call stacks.
    pub const NO_FLOW: u32 = 1 << 8;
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

/// The trace of one CPU or one thread. Offsets in it run from 0 to `length`, and only the plugin
/// knows what they mean.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    /// The offset of the stream's end. It should be about the number of bytes of trace, because the
    /// host sizes segments and shows progress by it.
    pub length: u64,
    /// The number that names the stream in `--format ranges`.
    pub id: u32,
    /// The traced CPU, or -1 if the stream is not that of one CPU.
    pub cpu: i32,
    /// The traced thread, or -1 if the stream is not that of one thread.
    pub tid: i32,
    /// Must be 0.
    pub reserved: u32,
}

/// A place in a stream where decoding can start, so that the host can split the stream there.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SyncPoint {
    /// The offset in the stream, which is less than the stream's length.
    pub offset: u64,
    /// The time there in ticks, or 0 if unknown. Nothing after the sync point is earlier, and
    /// nothing before it is later.
    pub time: u64,
    /// The index of the input buffer that holds the sync point, or `NONE`.
    pub buffer: u32,
    /// Must be 0.
    pub reserved: u32,
}

/// The part of a stream that one call of `decode` reports.
///
/// The segments of a stream, one after another, must report the same as the stream decoded whole.
/// To achieve that, a plugin may read before `start` and past `end`.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The offset at which the segment starts: 0, or that of a sync point.
    pub start: u64,
    /// The offset just past the segment: that of a sync point, or the stream's length.
    pub end: u64,
    /// The index of the stream in the array that `open` returned.
    pub stream: u32,
    /// Always 0.
    pub reserved: u32,
}
