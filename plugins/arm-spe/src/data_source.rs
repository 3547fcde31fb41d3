//! Where an access was served from, as perf's `data_src`.
//!
//! The architecture leaves the numbers in a data source packet to each CPU. Those of an unknown CPU
//! are not used, and the events of the record tell a little instead.

use crate::packet::{event, operation};
use crate::record::Record;

// The fields of `perf_mem_data_src`, from Linux's `perf_event.h`.
const LOAD: u64 = 0x02;
const STORE: u64 = 0x04;
const LEVEL_UNKNOWN: u64 = 0x01 << 5;
const HIT: u64 = 0x02 << 5;
const MISS: u64 = 0x04 << 5;
const L1: u64 = 0x08 << 5;
const L2: u64 = 0x20 << 5;
const L3: u64 = 0x40 << 5;
const LOCAL_RAM: u64 = 0x80 << 5;
const REMOTE_RAM: u64 = 0x100 << 5;
const CACHE_ONE_HOP_AWAY: u64 = 0x400 << 5;
const CACHE_TWO_HOPS_AWAY: u64 = 0x800 << 5;
const IO: u64 = 0x1000 << 5;
const SNOOP_UNKNOWN: u64 = 0x01 << 19;
const NO_SNOOP: u64 = 0x02 << 19;
const SNOOP_HIT: u64 = 0x04 << 19;
const SNOOP_HIT_MODIFIED: u64 = 0x10 << 19;
const TLB_HIT: u64 = 0x02 << 26;
const TLB_MISS: u64 = 0x04 << 26;
const TLB_WALKER: u64 = 0x20 << 26;
const NUMBER_L1: u64 = 0x1 << 33;
const NUMBER_L2: u64 = 0x2 << 33;
const NUMBER_L3: u64 = 0x3 << 33;
const NUMBER_IO: u64 = 0xa << 33;
const NUMBER_ANY_CACHE: u64 = 0xb << 33;
const NUMBER_RAM: u64 = 0xd << 33;
const NUMBER_UNKNOWN: u64 = 0xf << 33;
const REMOTE: u64 = 1 << 37;
const FROM_PEER: u64 = 0x2 << 38;

const L1_HIT: u64 = L1 | HIT | NUMBER_L1;
const L2_HIT: u64 = L2 | HIT | NUMBER_L2;
const L3_HIT: u64 = L3 | HIT | NUMBER_L3;
const RAM_HIT: u64 = LOCAL_RAM | HIT | NUMBER_RAM;
const OTHER_SOCKET: u64 = LEVEL_UNKNOWN | NUMBER_UNKNOWN | REMOTE | FROM_PEER;

// The implementers in a MIDR.
const ARM: u64 = 0x41;
const HISILICON: u64 = 0x48;
const NVIDIA: u64 = 0x4e;
const AMPERE: u64 = 0xc0;

/// The parts of Neoverse N1, V1 and N2.
const FIRST_NEOVERSE_PARTS: [u64; 3] = [0xd0c, 0xd40, 0xd49];
/// Those of Neoverse V2 and V3, and Cortex-X1, X1C, X3, X4, X925, A78C, A715, A720, A720AE and
/// A725.
const LATER_ARM_PARTS: [u64; 12] = [
    0xd4f, 0xd84, 0xd44, 0xd4c, 0xd4e, 0xd82, 0xd85, 0xd4b, 0xd4d, 0xd81, 0xd89, 0xd87,
];
const OLYMPUS_PART: u64 = 0x010;
const AMPERE_1A_PART: u64 = 0xac4;
const HIP12_PART: u64 = 0xd06;

/// The meaning that a family of CPUs gives to the numbers of data sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Unknown,
    Arm,
    Ampere,
    HiSilicon,
}

fn implementer_and_part(midr: u64) -> (u64, u64) {
    (midr >> 24 & 0xff, midr >> 4 & 0xfff)
}

impl Encoding {
    pub fn of(midr: u64) -> Encoding {
        match implementer_and_part(midr) {
            (ARM, part) if LATER_ARM_PARTS.contains(&part) => Encoding::Arm,
            (NVIDIA, OLYMPUS_PART) => Encoding::Arm,
            (AMPERE, AMPERE_1A_PART) => Encoding::Ampere,
            (HISILICON, HIP12_PART) => Encoding::HiSilicon,
            _ => Encoding::in_version_1(midr),
        }
    }

    /// Version 1 of the metadata names only the first CPU. Like the perf that writes it, this
    /// trusts that only for servers that it knows to have CPUs of one kind.
    pub fn in_version_1(midr: u64) -> Encoding {
        match implementer_and_part(midr) {
            (ARM, part) if FIRST_NEOVERSE_PARTS.contains(&part) => Encoding::Arm,
            _ => Encoding::Unknown,
        }
    }

    /// The `data_src` of a record, which is 0 unless it is of a load or a store.
    #[inline]
    pub fn data_source(self, record: &Record) -> u64 {
        let Some((operation::MEMORY, details)) = record.operation else {
            return 0;
        };
        let is_store = details & operation::STORE != 0;
        let place = match self {
            Encoding::Unknown => by_events(record.events),
            _ if is_store => LEVEL_UNKNOWN | NUMBER_UNKNOWN | SNOOP_UNKNOWN,
            Encoding::Arm => on_arm(record.data_source),
            Encoding::Ampere => on_ampere(record.data_source),
            Encoding::HiSilicon => on_hisilicon(record.data_source),
        };
        let translation = if record.events & event::TLB_WALK != 0 {
            TLB_WALKER | TLB_MISS
        } else if record.events & event::TLB_ACCESS != 0 {
            TLB_WALKER | TLB_HIT
        } else {
            0
        };
        place | translation | if is_store { STORE } else { LOAD }
    }
}

fn by_events(events: u64) -> u64 {
    const DEEPEST_FIRST: [(u64, u64); 4] = [
        (event::LLC_MISS, L3 | MISS),
        (event::LLC_ACCESS, L3 | HIT),
        (event::L1D_REFILL, L1 | MISS),
        (event::L1D_ACCESS, L1 | HIT),
    ];
    let deepest = DEEPEST_FIRST.iter().find(|(event, _)| events & event != 0);
    let remote = if events & event::REMOTE_ACCESS != 0 {
        REMOTE
    } else {
        0
    };
    deepest.map_or(0, |&(_, level)| level) | remote
}

fn on_arm(source: u16) -> u64 {
    match source {
        0x0 => L1_HIT | NO_SNOOP,
        0x8 => L2_HIT | NO_SNOOP,
        0x9 => L2_HIT | FROM_PEER,
        // The same cluster, and another.
        0xa | 0xc => L3_HIT | FROM_PEER,
        // The system's cache.
        0xb => L3_HIT | SNOOP_HIT,
        0xd => OTHER_SOCKET,
        0xe => RAM_HIT | NO_SNOOP,
        _ => 0,
    }
}

fn on_ampere(source: u16) -> u64 {
    match source {
        0x0 => L2_HIT | FROM_PEER,
        0x3 => L3_HIT | SNOOP_HIT,
        0x5 => OTHER_SOCKET,
        0x7 => RAM_HIT | NO_SNOOP,
        0x8 => L1_HIT | NO_SNOOP,
        0x9 => L2_HIT | NO_SNOOP,
        _ => 0,
    }
}

fn on_hisilicon(source: u16) -> u64 {
    const OTHER_CLUSTER: u64 = CACHE_ONE_HOP_AWAY | HIT | NUMBER_L3 | FROM_PEER;
    const CACHE_OF_OTHER_SOCKET: u64 = CACHE_TWO_HOPS_AWAY | NUMBER_ANY_CACHE | REMOTE | FROM_PEER;
    match source {
        0 => L2_HIT | FROM_PEER,
        1 => L2_HIT | FROM_PEER | SNOOP_HIT_MODIFIED,
        2 => L3_HIT | SNOOP_HIT,
        3 => L3_HIT | SNOOP_HIT_MODIFIED,
        4 => OTHER_CLUSTER,
        5 => OTHER_CLUSTER | SNOOP_HIT_MODIFIED,
        6 => CACHE_OF_OTHER_SOCKET,
        7 => CACHE_OF_OTHER_SOCKET | SNOOP_HIT_MODIFIED,
        8 => RAM_HIT,
        9 => REMOTE_RAM | HIT | NUMBER_RAM | REMOTE,
        13 => IO | HIT | NUMBER_IO,
        16 => L2_HIT | NO_SNOOP,
        17 => L2_HIT | SNOOP_HIT_MODIFIED,
        18 => L1_HIT | NO_SNOOP,
        _ => 0,
    }
}
