//! What the host tells a plugin about a recording.

use crate::{NONE, Slice, Text};
use abi_stable::StableAbi;

/// The parts of a recording that a decoder needs. The host passes equal contents to every call on
/// an instance. They come from a file and may be wrong, so check every count and offset.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default)]
pub struct Input<'a> {
    /// The trace format's number, from the AUXTRACE_INFO record. It is 0 for a raw trace or an Arm
    /// snapshot, which have no `info`, `attrs`, `records` or `clock`.
    pub auxtrace_type: u32,
    /// What the output needs: bits from [`wants`].
    pub wants: u32,
    /// The recorder's settings: the words of the AUXTRACE_INFO record after its type, in this
    /// machine's byte order.
    pub info: Slice<'a, u64>,
    /// The attributes of each perf event in the recording.
    pub attrs: Slice<'a, Attr>,
    /// The trace data: first the payloads of AUXTRACE records in file order, then the trace inside
    /// samples, in the order of the samples.
    pub buffers: Slice<'a, Buffer<'a>>,
    /// The AUX, ITRACE_START and AUX_OUTPUT_HW_ID records, in time order.
    pub records: Slice<'a, AuxRecord>,
    /// Facts about the recording, such as `cpuid`. Ignore keys that you do not know.
    pub properties: Slice<'a, Property<'a>>,
    /// The user's `--option KEY=VALUE` arguments. The host checks that the plugin declares each
    /// key, but does not check the values. If a key is repeated, the last value counts.
    pub options: Slice<'a, Property<'a>>,
    /// The conversion from the TIME_CONV record. Its multiplier is 0 if there is no such record.
    pub clock: Clock,
    /// The address at which the traced kernel switches threads (`__switch_to`), or 0 if unknown.
    pub switch_address: u64,
}

impl<'a> Input<'a> {
    /// Returns the value of a property, or `None` if it is absent or not UTF-8.
    pub fn property(&self, key: &str) -> Option<&'a str> {
        find(self.properties, key)
    }

    /// Returns the last value that the user gave for an option, or `None` if there is none or it is
    /// not UTF-8.
    pub fn option(&self, key: &str) -> Option<&'a str> {
        find(self.options, key)
    }

    /// Returns whether any of the [`wants`] bits in `mask` is set.
    pub fn wants(&self, mask: u32) -> bool {
        self.wants & mask != 0
    }

    /// Returns whether the host knows the extension with this id, be it its own or a plugin's.
    pub fn host_knows(&self, id: &str) -> bool {
        let ids = self.property("extensions").unwrap_or_default();
        ids.split(' ').any(|known| known == id)
    }
}

/// Returns the last value for `key`, if it is UTF-8.
fn find<'a>(list: Slice<'a, Property<'a>>, key: &str) -> Option<&'a str> {
    let entry = list
        .get_all()
        .iter()
        .rev()
        .find(|entry| *entry.key == *key.as_bytes())?;
    str::from_utf8(entry.value.get_all()).ok()
}

/// The bits that say what the output needs besides edges and errors. A plugin may save time by
/// leaving out what is not wanted, or may ignore these bits.
pub mod wants {
    /// Report `TIME` tokens and events.
    pub const TIME: u32 = 1 << 0;
    /// Report `CYCLES` tokens.
    pub const CYCLES: u32 = 1 << 1;
    /// Report `CLOCK` tokens and events, which the host uses to sample by time.
    pub const CLOCK: u32 = 1 << 2;
    /// Report `SYNC`, `FREQUENCY`, `EXECUTION_STOP` and the three `SLEEP_*` events.
    pub const POWER: u32 = 1 << 3;
    /// Report `PAYLOAD` events.
    pub const PAYLOADS: u32 = 1 << 4;
    /// Report `TRANSACTION` events.
    pub const TRANSACTIONS: u32 = 1 << 5;
    /// Report `CONTROL_FLOW` and `INTERRUPT_FLAG` events.
    pub const INTERRUPTS: u32 = 1 << 6;
    /// Report `SAMPLE` events.
    pub const SAMPLES: u32 = 1 << 7;
    /// Report `LOG` events (`--itrace=d`).
    pub const LOG: u32 = 1 << 8;
    /// Do not walk the code, and report only the addresses that the trace holds (`--itrace=q`).
    pub const QUICK: u32 = 1 << 9;
    /// Report only the addresses at sync points (`--itrace=qq`).
    pub const QUICKER: u32 = 1 << 10;
    /// Decode as if the trace had no timestamps (`--itrace=Z`).
    pub const TIMELESS: u32 = 1 << 11;
    /// Treat the trace's timestamps as the kernel's time, where the plugin would otherwise set
    /// `FOREIGN_CLOCK` (`--itrace=T`).
    pub const TRUST_TIMESTAMPS: u32 = 1 << 12;
}

/// The fields of a `perf_event_attr` that matter for decoding trace.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default)]
pub struct Attr {
    /// The `type` field: the number of the event's PMU.
    pub kind: u32,
    /// The most bytes of trace that each of the event's samples holds, or 0 if they hold none.
    pub aux_sample_size: u32,
    /// The fields `config`, `config1`, `config2` and `config3`. The PMU defines their meaning.
    pub config: [u64; 4],
    /// The fields that the event's samples have: `PERF_SAMPLE_*` bits.
    pub sample_type: u64,
    /// The word of bit fields, with `disabled` in bit 0 whatever the recording's byte order.
    pub flags: u64,
}

impl Attr {
    /// A bit of `flags`: the event does not count or trace the kernel.
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    /// A bit of `flags`: the hardware writes the event's samples into the trace.
    pub const AUX_OUTPUT: u64 = 1 << 31;
    /// A bit of `sample_type`: the event's samples have a time.
    pub const SAMPLE_TIME: u64 = 1 << 2;
}

/// One piece of trace: an AUXTRACE record's payload, the trace inside a sample, or a file.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct Buffer<'a> {
    /// The trace, at any alignment. perf pads it with zeros to a multiple of 8 bytes.
    pub bytes: Slice<'a, u8>,
    /// The position of the first byte among all the bytes written to its AUX area. Snapshots may
    /// overlap.
    pub offset: u64,
    /// The value of the trace's clock that the recorder read after it copied the buffer, or 0.
    pub reference: u64,
    /// The time of the sample that holds the buffer, in nanoseconds, or 0.
    pub time: u64,
    /// A number that is the same for all buffers of one AUX area.
    pub queue: u32,
    /// The CPU that owns the AUX area, or -1 in a per-thread recording.
    pub cpu: i32,
    /// The thread that owns the AUX area, or -1 in a per-CPU recording.
    pub tid: i32,
    /// `IN_SAMPLE`, or 0. Ignore other bits.
    pub flags: u32,
}

impl<'a> Buffer<'a> {
    /// The buffer is the trace inside a sample (`perf record --aux-sample`).
    pub const IN_SAMPLE: u32 = 1;

    /// Makes a buffer in queue 0 that belongs to no particular CPU or thread.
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

/// A record from the kernel about an AUX area, the ring buffer that the hardware writes trace to.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct AuxRecord {
    /// perf's record type: `AUX`, `ITRACE_START` or `HARDWARE_ID`. Ignore any other.
    pub kind: u32,
    /// The index in the input's `attrs` of the event that wrote the record, or `NONE`.
    pub attr: u32,
    /// The CPU on which the record was written, or -1 if unknown.
    pub cpu: i32,
    /// The thread that was running, or -1 if unknown.
    pub tid: i32,
    /// The record's time in nanoseconds, or 0 if unknown.
    pub time: u64,
    /// The record's fields, which depend on `kind`.
    pub values: [u64; 3],
}

impl AuxRecord {
    /// `PERF_RECORD_AUX`: new trace is in the AUX area. `values` holds its offset, its size in
    /// bytes and `PERF_AUX_FLAG_*` bits.
    pub const AUX: u32 = 11;
    /// `PERF_RECORD_ITRACE_START`: tracing of a thread began. `values` holds the pid and the tid.
    pub const ITRACE_START: u32 = 12;
    /// `PERF_RECORD_AUX_OUTPUT_HW_ID`: `values[0]` is the id that the hardware uses in the trace.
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

/// A key and its value, both as text.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct Property<'a> {
    /// The name of the property or option.
    pub key: Text<'a>,
    /// The value. In a plugin's list of options, it is the option's line of help.
    pub value: Text<'a>,
}

impl<'a> Property<'a> {
    /// Borrows a key and its value.
    pub const fn new(key: &'a str, value: &'a str) -> Self {
        Property {
            key: Text::of(key),
            value: Text::of(value),
        }
    }
}

/// The conversion from the trace's ticks to the recording's nanoseconds, as `perf_event_mmap_page`
/// describes it: `zero + (ticks * multiplier >> shift)`, with a 128-bit product.
///
/// If `mask` is not 0, `ticks` first becomes `base + ((ticks - base) & mask)`. That extends a
/// counter of fewer than 64 bits.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    /// The number of bits to shift the product right by (`time_shift`).
    pub shift: u32,
    /// The nanoseconds in 2^`shift` ticks (`time_mult`).
    pub multiplier: u32,
    /// The time of tick 0, in nanoseconds (`time_zero`).
    pub zero: u64,
    /// A full 64-bit tick count from which a narrower counter is extended (`time_cycles`).
    pub base: u64,
    /// The bits that a narrower counter has (`time_mask`), or 0 if it has all 64.
    pub mask: u64,
}

/// The bits of a clock's `shift` that are used. It comes from a file, and may be too large.
const SHIFT_MASK: u32 = 63;

impl Clock {
    /// The clock whose ticks are nanoseconds.
    pub const IDENTITY: Clock = Clock {
        shift: 0,
        multiplier: 1,
        zero: 0,
        base: 0,
        mask: 0,
    };

    /// Converts a time in ticks to the recording's nanoseconds.
    #[inline]
    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        let ticks = if self.mask == 0 {
            ticks
        } else {
            self.base
                .wrapping_add(ticks.wrapping_sub(self.base) & self.mask)
        };
        let scaled = (u128::from(ticks) * u128::from(self.multiplier)) >> (self.shift & SHIFT_MASK);
        self.zero.wrapping_add(scaled as u64)
    }

    /// Converts a duration in nanoseconds to ticks, rounded down.
    pub fn ticks_in(&self, nanoseconds: u64) -> u64 {
        let scaled = u128::from(nanoseconds) << (self.shift & SHIFT_MASK);
        (scaled / u128::from(self.multiplier.max(1))) as u64
    }

    /// Converts a time in nanoseconds to ticks, rounded down: the inverse of
    /// [`Clock::nanoseconds`]. A time before `zero` gives 0.
    pub fn ticks(&self, nanoseconds: u64) -> u64 {
        let since_zero = nanoseconds.wrapping_sub(self.zero);
        if since_zero.cast_signed() < 0 {
            return 0;
        }
        self.ticks_in(since_zero)
    }
}
