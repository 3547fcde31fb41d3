//! Converts a PEBS record's data source to perf's `perf_mem_data_src`.

use crate::settings::Cpu;
use ptframe_sdk::Attr;

/// The values of the fields of `perf_mem_data_src`, each shifted to its place.
mod mem {
    pub const OP_UNKNOWN: u64 = 1;
    pub const OP_LOAD: u64 = 2;

    // perf has two fields for the level at which the data was found: this bit mask, which is older,
    // and the number below.
    pub const LEVEL_UNKNOWN: u64 = 0x01 << 5;
    pub const HIT: u64 = 0x02 << 5;
    pub const MISS: u64 = 0x04 << 5;
    pub const L1: u64 = 0x08 << 5;
    pub const FILL_BUFFER: u64 = 0x10 << 5;
    pub const L2: u64 = 0x20 << 5;
    pub const L3: u64 = 0x40 << 5;
    pub const LOCAL_RAM: u64 = 0x80 << 5;
    pub const REMOTE_RAM: u64 = 0x100 << 5;
    pub const REMOTE_CACHE: u64 = 0x400 << 5;
    pub const IO: u64 = 0x1000 << 5;
    pub const UNCACHED: u64 = 0x2000 << 5;

    pub const NUMBER_L1: u64 = 1 << 33;
    pub const NUMBER_L2: u64 = 2 << 33;
    pub const NUMBER_L3: u64 = 3 << 33;
    pub const NUMBER_FILL_BUFFER: u64 = 12 << 33;
    pub const NUMBER_RAM: u64 = 13 << 33;
    pub const NUMBER_UNKNOWN: u64 = 15 << 33;
    pub const REMOTE: u64 = 1 << 37;

    pub const SNOOP_UNKNOWN: u64 = 1 << 19;
    pub const SNOOP_NONE: u64 = 2 << 19;
    pub const SNOOP_HIT: u64 = 4 << 19;
    pub const SNOOP_MISS: u64 = 8 << 19;
    pub const SNOOP_MODIFIED: u64 = 16 << 19;
    pub const SNOOP_FORWARDED: u64 = 1 << 38;

    pub const LOCK_UNKNOWN: u64 = 1 << 24;
    pub const LOCKED: u64 = 2 << 24;

    pub const TLB_UNKNOWN: u64 = 1 << 26;
    /// The access hit the first or the second level of the TLB.
    pub const TLB_HIT: u64 = 0x1a << 26;
    /// The access missed the second level of the TLB.
    pub const TLB_MISS: u64 = 0x14 << 26;

    pub const BLOCKED_UNKNOWN: u64 = 1 << 40;
    pub const BLOCKED_BY_DATA: u64 = 2 << 40;
}

use mem::*;

/// The `perf_mem_data_src` with every field "not available".
pub const UNKNOWN_SOURCE: u64 =
    OP_UNKNOWN | LEVEL_UNKNOWN | SNOOP_UNKNOWN | LOCK_UNKNOWN | TLB_UNKNOWN | NUMBER_UNKNOWN;

/// perf's `PERF_TYPE_RAW`.
const RAW_EVENT: u32 = 4;
/// The event select and unit mask of the events that sample loads and stores.
const MEMORY_EVENTS: [u64; 2] = [0x5d0, 0x6d0];

/// The two cores whose records have a data source.
#[derive(Clone, Copy)]
enum Core {
    Gracemont,
    Crestmont,
}

/// Converts the data source `bits` of a sample of the event `attr`. The result is `None` if the
/// event samples no loads or stores, or the CPU's encoding is unknown.
pub fn data_source(bits: u64, attr: &Attr, cpu: Cpu) -> Option<u64> {
    if attr.kind != RAW_EVENT || !MEMORY_EVENTS.contains(&(attr.config[0] & 0xffff)) {
        return None;
    }
    let core = match (cpu.family, cpu.model) {
        (6, 190) => Core::Gracemont,
        (6, 175 | 182) => Core::Crestmont,
        _ => return None,
    };
    let flags = match core {
        Core::Gracemont => bits >> 4,
        Core::Crestmont => bits >> 5,
    };
    let lock = if flags & 1 != 0 { LOCKED } else { 0 };
    let tlb = if flags & 2 != 0 { TLB_MISS } else { TLB_HIT };
    let blocked = if flags & 4 != 0 {
        BLOCKED_BY_DATA
    } else {
        BLOCKED_UNKNOWN
    };
    Some(OP_LOAD | level_and_snoop(bits & 15, core) | lock | tlb | blocked)
}

/// Converts the four bits that say where the data was found.
fn level_and_snoop(source: u64, core: Core) -> u64 {
    use Core::*;
    const IN_L3: u64 = HIT | L3 | NUMBER_L3;
    const IN_RAM: u64 = HIT | LOCAL_RAM | NUMBER_RAM;
    const IN_REMOTE_RAM: u64 = HIT | REMOTE | NUMBER_RAM;
    match (source, core) {
        (0, _) => MISS | NUMBER_L3 | SNOOP_UNKNOWN,
        (1, _) => HIT | L1 | NUMBER_L1 | SNOOP_NONE,
        (2, _) => HIT | FILL_BUFFER | NUMBER_FILL_BUFFER | SNOOP_NONE,
        (3, _) => HIT | L2 | NUMBER_L2 | SNOOP_NONE,
        (4, _) => IN_L3 | SNOOP_NONE,
        (5, Crestmont) => IN_L3 | SNOOP_MISS,
        (5, Gracemont) | (6, Crestmont) => IN_L3 | SNOOP_HIT,
        (6 | 7, Gracemont) | (8, Crestmont) => IN_L3 | SNOOP_MODIFIED,
        (7, Crestmont) | (8, Gracemont) => IN_L3 | SNOOP_FORWARDED,
        (9, _) => HIT | REMOTE | REMOTE_CACHE | NUMBER_L3 | SNOOP_MODIFIED,
        (10, Gracemont) => IN_RAM | SNOOP_HIT,
        (10, Crestmont) => IN_RAM | SNOOP_NONE,
        (11, Gracemont) => HIT | REMOTE | REMOTE_RAM | NUMBER_L3 | SNOOP_HIT,
        (11, Crestmont) => IN_REMOTE_RAM | SNOOP_NONE,
        (12, Gracemont) => IN_RAM | SNOOP_NONE | SNOOP_MISS,
        (12, Crestmont) => IN_REMOTE_RAM | SNOOP_FORWARDED,
        (13, Gracemont) => IN_REMOTE_RAM | REMOTE_RAM | SNOOP_NONE | SNOOP_MISS,
        (13, Crestmont) => IN_REMOTE_RAM | SNOOP_MODIFIED,
        (14, _) => HIT | IO | NUMBER_UNKNOWN | SNOOP_NONE,
        _ => HIT | UNCACHED | NUMBER_UNKNOWN | SNOOP_NONE,
    }
}
