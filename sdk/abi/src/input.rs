//! What the host tells a plugin about a recording.

use crate::{NONE, Slice, Text};
use abi_stable::StableAbi;

/// A recording, as far as a decoder needs it. The host passes the same input to every call on an instance.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default)]
pub struct Input<'a> {
    /// The type in the AUXTRACE_INFO record; 0 for a raw trace or an Arm snapshot.
    pub auxtrace_type: u32,
    /// Bits from [`wants`].
    pub wants: u32,
    /// The words of the AUXTRACE_INFO record, in this machine's byte order.
    pub info: Slice<'a, u64>,
    pub attrs: Slice<'a, Attr>,
    /// The trace data, in file order.
    pub buffers: Slice<'a, Buffer<'a>>,
    /// The AUX, ITRACE_START and AUX_OUTPUT_HW_ID records, in time order.
    pub records: Slice<'a, AuxRecord>,
    /// Facts about the recording, such as `cpuid`. Unknown keys are ignored.
    pub properties: Slice<'a, Property<'a>>,
    /// The user's `--option KEY=VALUE`, with keys that the plugin declares.
    pub options: Slice<'a, Property<'a>>,
    /// From the TIME_CONV record; the multiplier is 0 when there is none.
    pub clock: Clock,
    /// Where the traced kernel changes thread (`__switch_to`), or 0 if unknown.
    pub switch_address: u64,
}

impl<'a> Input<'a> {
    pub fn property(&self, key: &str) -> Option<&'a str> {
        find(self.properties, key)
    }

    pub fn option(&self, key: &str) -> Option<&'a str> {
        find(self.options, key)
    }

    /// Whether any of the [`wants`] bits in `mask` is set.
    pub fn wants(&self, mask: u32) -> bool {
        self.wants & mask != 0
    }
}

fn find<'a>(list: Slice<'a, Property<'a>>, key: &str) -> Option<&'a str> {
    let entry = list
        .get_all()
        .iter()
        .rev()
        .find(|entry| *entry.key == *key.as_bytes())?;
    str::from_utf8(entry.value.get_all()).ok()
}

/// What the output needs beyond edges and errors. A plugin may leave out what is not wanted, to save time.
pub mod wants {
    /// Time tokens and events.
    pub const TIME: u32 = 1 << 0;
    pub const CYCLES: u32 = 1 << 1;
    /// Clock tokens and events, which drive sampling by time.
    pub const CLOCK: u32 = 1 << 2;
    /// SYNC, FREQUENCY and the four sleep events.
    pub const POWER: u32 = 1 << 3;
    pub const PAYLOADS: u32 = 1 << 4;
    pub const TRANSACTIONS: u32 = 1 << 5;
    /// CONTROL_FLOW and INTERRUPT_FLAG.
    pub const INTERRUPTS: u32 = 1 << 6;
    pub const SAMPLES: u32 = 1 << 7;
    pub const LOG: u32 = 1 << 8;
    /// Do not walk the code: report only the addresses in the trace (`--itrace=q`).
    pub const QUICK: u32 = 1 << 9;
    /// Report only the addresses at sync points (`--itrace=qq`).
    pub const QUICKER: u32 = 1 << 10;
    /// Decode as if the trace had no timestamps (`--itrace=Z`).
    pub const TIMELESS: u32 = 1 << 11;
    /// Take the trace's timestamps for the kernel's time (`--itrace=T`).
    pub const TRUST_TIMESTAMPS: u32 = 1 << 12;
}

/// The fields of a `perf_event_attr` that bear on trace.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default)]
pub struct Attr {
    /// The PMU's type number.
    pub kind: u32,
    pub aux_sample_size: u32,
    pub config: [u64; 4],
    pub sample_type: u64,
    /// The word of bit fields that starts with `disabled`, in little-endian bit order.
    pub flags: u64,
}

impl Attr {
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub const AUX_OUTPUT: u64 = 1 << 31;
    /// In `sample_type`.
    pub const SAMPLE_TIME: u64 = 1 << 2;
}

/// One piece of trace: an AUXTRACE record's payload, the trace inside a sample, or a file.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct Buffer<'a> {
    pub bytes: Slice<'a, u8>,
    /// Its position in the AUX area's stream of bytes.
    pub offset: u64,
    /// The recorder's reading of the trace's clock after it copied the buffer, or 0.
    pub reference: u64,
    /// The time of the sample that holds it, in nanoseconds, or 0.
    pub time: u64,
    /// Buffers of one AUX area share a queue.
    pub queue: u32,
    /// -1 in a per-thread recording.
    pub cpu: i32,
    /// -1 in a per-CPU recording.
    pub tid: i32,
    pub flags: u32,
}

impl<'a> Buffer<'a> {
    /// The buffer is the trace inside a sample.
    pub const IN_SAMPLE: u32 = 1;

    /// A buffer of no particular CPU or thread.
    pub fn new(bytes: &'a [u8]) -> Self {
        Buffer {
            bytes: Slice::new(bytes),
            offset: 0,
            reference: 0,
            time: 0,
            queue: 0,
            cpu: -1,
            tid: -1,
            flags: 0,
        }
    }
}

/// A kernel record about the AUX area.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct AuxRecord {
    /// perf's record type.
    pub kind: u32,
    /// An index into `attrs`, or `NONE`.
    pub attr: u32,
    pub cpu: i32,
    pub tid: i32,
    /// In nanoseconds, or 0.
    pub time: u64,
    /// AUX: offset, size, flags. ITRACE_START: pid, tid. AUX_OUTPUT_HW_ID: the id.
    pub values: [u64; 3],
}

impl AuxRecord {
    pub const AUX: u32 = 11;
    pub const ITRACE_START: u32 = 12;
    pub const HARDWARE_ID: u32 = 21;
}

impl Default for AuxRecord {
    fn default() -> Self {
        AuxRecord {
            kind: 0,
            attr: NONE,
            cpu: -1,
            tid: -1,
            time: 0,
            values: [0; 3],
        }
    }
}

/// A key and its value.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct Property<'a> {
    pub key: Text<'a>,
    pub value: Text<'a>,
}

impl<'a> Property<'a> {
    pub const fn new(key: &'a str, value: &'a str) -> Self {
        Property {
            key: Text::of(key),
            value: Text::of(value),
        }
    }
}

/// Converts the trace's ticks to the recording's nanoseconds, as `perf_event_mmap_page` describes.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    pub shift: u32,
    pub multiplier: u32,
    pub zero: u64,
    /// A counter narrower than 64 bits is extended from `base` with `mask`; a mask of 0 means 64 bits.
    pub base: u64,
    pub mask: u64,
}

impl Clock {
    /// Ticks are nanoseconds.
    pub const IDENTITY: Clock = Clock {
        shift: 0,
        multiplier: 1,
        zero: 0,
        base: 0,
        mask: 0,
    };

    #[inline]
    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        let ticks = if self.mask == 0 {
            ticks
        } else {
            self.base
                .wrapping_add(ticks.wrapping_sub(self.base) & self.mask)
        };
        let scaled = (u128::from(ticks) * u128::from(self.multiplier)) >> (self.shift & 63);
        self.zero.wrapping_add(scaled as u64)
    }

    /// The ticks in a span of time, rounded down.
    pub fn ticks_in(&self, nanoseconds: u64) -> u64 {
        ((u128::from(nanoseconds) << (self.shift & 63)) / u128::from(self.multiplier.max(1))) as u64
    }

    /// The inverse of [`Clock::nanoseconds`], rounded down. Times before the clock's zero give 0.
    pub fn ticks(&self, nanoseconds: u64) -> u64 {
        let since_zero = nanoseconds.wrapping_sub(self.zero);
        if since_zero >> 63 == 0 {
            self.ticks_in(since_zero)
        } else {
            0
        }
    }
}
