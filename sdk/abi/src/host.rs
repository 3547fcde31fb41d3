//! What a plugin may ask of the host while it decodes a segment.

use crate::{Edge, Event, NO_LEVEL, NONE, Opaque, Slice, Text};
use abi_stable::StableAbi;

/// The functions that a plugin calls during `decode`. The table is valid only during that call, and
/// only on its thread.
#[repr(C)]
#[derive(StableAbi)]
pub struct HostTable {
    /// The host's state, to be passed as the first argument of every function below.
    pub handle: *mut Opaque,
    /// Finds the thread that runs in a context, and its address spaces. It has no effect on the
    /// output.
    pub resolve: unsafe extern "C" fn(*mut Opaque, context: *const Context) -> Scope,
    /// Returns the region of code that holds an address. Its bytes are valid until `decode`
    /// returns.
    pub code: unsafe extern "C" fn(*mut Opaque, space: u32, address: u64) -> Code<'static>,
    /// Returns the step number of an edge. Equal edges get equal steps. A step is valid until the
    /// instance is closed, and in all workers unless the plugin sets `STEPS_STAY_IN_WORKER`.
    pub edge: unsafe extern "C" fn(*mut Opaque, edge: *const Edge) -> u32,
    /// Returns the step number of a path: 1 to [`MAX_PATH_EDGES`] edges that ran in a row, given by
    /// their steps. A path cannot hold other paths.
    pub path: unsafe extern "C" fn(*mut Opaque, edges: Slice<'_, u32>) -> u32,
    /// Reports a batch of [tokens](crate::token), in the order in which things happened.
    pub tokens: unsafe extern "C" fn(*mut Opaque, tokens: Slice<'_, u32>),
    /// Reports an event, which comes after all the tokens reported so far.
    pub event: unsafe extern "C" fn(*mut Opaque, event: *const Event<'_>),
    /// Returns the table of the extension with this id, or null if the host does not have it.
    pub extension: unsafe extern "C" fn(*mut Opaque, id: Text<'_>) -> *const Opaque,
}

/// The highest number of edges in one path.
pub const MAX_PATH_EDGES: usize = 255;

/// What the trace says about the state of a CPU. From it, the host works out which thread runs.
/// Most fields have a value for "unknown" that is not 0.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context {
    /// The time in ticks, or 0 if unknown. The host ignores it in a trace without times.
    pub time: u64,
    /// The index of the input buffer that is being decoded, or `NONE`. The host needs it for trace
    /// inside a sample, which belongs to that sample's thread.
    pub buffer: u32,
    /// The id of the trace source to show in `--format ranges`, or `NONE` for the stream's id.
    pub source: u32,
    /// The CPU, or -1 for the stream's.
    pub cpu: i32,
    /// The thread that the trace names, or -1. With -1, the host takes the stream's thread, or the
    /// one that the recording's context switches put on the CPU at `time`.
    pub tid: i32,
    /// Any of `GUEST`, `AT_SWITCH` and `GUEST_TID`.
    pub flags: u32,
    /// The Arm exception level. With `NO_LEVEL`, the host tells kernel from user space by address.
    pub level: u8,
    /// The exception level from which level 0 was last entered, or `NO_LEVEL`. It tells a guest's
    /// user space from that of the machine that hosts it.
    pub outer_level: u8,
    /// The exception level of the kernel that hosts the guests, or `NO_LEVEL` if the trace does not
    /// say.
    pub host_level: u8,
    /// The Arm security state: 0 non-secure, 1 secure, 2 realm, 3 root, or `NO_LEVEL` if unknown.
    pub security: u8,
}

impl Context {
    /// The CPU runs a virtual machine's guest, as in x86 non-root operation. `tid` is then the
    /// thread that runs the virtual CPU.
    pub const GUEST: u32 = 1;
    /// The kernel is switching threads. The host takes the incoming thread of the context switch
    /// that is nearest in time. With `GUEST` and a `level` it is the guest's kernel that switches,
    /// and the scope's `until` is the time from which the guest's records show the new thread.
    pub const AT_SWITCH: u32 = 2;
    /// The trace names the guest's own thread. Its id is in `flags`, from `GUEST_TID_SHIFT` up.
    pub const GUEST_TID: u32 = 4;
    /// The lowest bit of the id that comes with `GUEST_TID`. Linux's ids have at most 22 bits.
    pub const GUEST_TID_SHIFT: u32 = 8;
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

/// The thread and the address spaces that the host found for a context.
///
/// An address space is a number that stands for one state of a memory map. Its contents never
/// change, so decoded code may be cached by space and address.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// The time in ticks from which this scope no longer holds. Call `resolve` again when the time
    /// reaches it. It is 2^64 - 1 if the scope does not expire.
    pub until: u64,
    /// The lowest address in `high_space`. It typically divides user space from the kernel.
    pub split: u64,
    /// The address space of addresses below `split`.
    pub low_space: u32,
    /// The address space of addresses from `split` up.
    pub high_space: u32,
    /// The host's number for this thread on this CPU, to be reported in an `ENTER` event.
    pub actor: u32,
    /// The thread's id on the traced machine itself, never that of a guest's thread, or -1.
    pub tid: i32,
}

impl Scope {
    /// Returns the address space that holds `address`.
    #[inline]
    pub fn space(&self, address: u64) -> u32 {
        if address < self.split {
            self.low_space
        } else {
            self.high_space
        }
    }
}

/// A contiguous region of the traced program's code.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default)]
pub struct Code<'a> {
    /// The address of the first byte. If there is no code, it is the address that was asked for.
    pub start: u64,
    /// The whole region, at any alignment. It is empty if there is no code.
    pub bytes: Slice<'a, u8>,
    /// The name that the recording gives the mapped file, or empty.
    pub file: Text<'a>,
    /// The offset of `start` in that file.
    pub file_offset: u64,
    /// Whether this is 32-bit or 64-bit code: 32, 64, or 0 if unknown.
    pub bitness: u32,
    /// Always 0.
    pub reserved: u32,
}

impl<'a> Code<'a> {
    /// Returns the bytes from `address` to the end of the region, or none if `address` is outside
    /// the region.
    #[inline]
    pub fn from(&self, address: u64) -> &'a [u8] {
        let offset = usize::try_from(address.wrapping_sub(self.start)).unwrap_or(usize::MAX);
        self.bytes.get_all().get(offset..).unwrap_or(&[])
    }
}
