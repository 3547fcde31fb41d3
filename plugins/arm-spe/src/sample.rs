//! The kinds of sample, which are perf's, and the sample that a record is.

use crate::data_source::Encoding;
use crate::packet::{address, event, operation};
use crate::record::Record;
use ptframe_sdk::{NO_LEVEL, Sample, SampleKind, Scope, branch};

const ANY: u32 = SampleKind::HARDWARE | SampleKind::WEIGHT;
const ACCESS: u32 =
    ANY | SampleKind::DATA_ADDRESS | SampleKind::PHYSICAL_ADDRESS | SampleKind::DATA_SOURCE;
const SHOWN: u32 = SampleKind::DEFAULT;
const MISS: u32 = SampleKind::DEFAULT | SampleKind::REPORTED;

const fn kind(name: &'static str, letter: u8, flags: u32) -> SampleKind {
    SampleKind::new(name, letter, flags).with_values([
        "issue-latency",
        "translation-latency",
        "events",
    ])
}

/// In the order in which perf prints the samples of one record.
pub static KINDS: [SampleKind; 10] = [
    kind("l1d-miss", b'f', ACCESS | MISS),
    kind("l1d-access", b'f', ACCESS | SHOWN),
    kind("llc-miss", b'm', ACCESS | MISS),
    kind("llc-access", b'm', ACCESS | SHOWN),
    kind("tlb-miss", b't', ACCESS | MISS),
    kind("tlb-access", b't', ACCESS | SHOWN),
    kind("branch-miss", b'b', ANY | SampleKind::TARGET | MISS),
    kind("remote-access", b'a', ACCESS | MISS),
    kind("memory", b'M', ACCESS | SHOWN),
    kind("instructions", b'i', ACCESS | SampleKind::PERIODIC),
];

/// The event that makes a record one of each of the first kinds.
const EVENTS: [u64; 8] = [
    event::L1D_REFILL,
    event::L1D_ACCESS,
    event::LLC_MISS,
    event::LLC_ACCESS,
    event::TLB_WALK,
    event::TLB_ACCESS,
    event::MISPREDICTED,
    event::REMOTE_ACCESS,
];
const MEMORY: u32 = 1 << 8;
const INSTRUCTIONS: u32 = 1 << 9;

/// The sample that a record is, without its time.
#[inline]
pub fn sample_of(record: &Record, encoding: Encoding, scope: &Scope) -> Sample {
    let mut kinds = INSTRUCTIONS;
    for (index, event) in EVENTS.into_iter().enumerate() {
        kinds |= u32::from(record.events & event != 0) << index;
    }
    if matches!(record.operation, Some((operation::MEMORY, _))) {
        kinds |= MEMORY;
    }
    let instruction = code_address(record.instruction.unwrap_or(0));
    let target = code_address(record.target);
    let data_address = data_address(record.data_address);
    Sample {
        address: instruction,
        target,
        data_address,
        physical_address: record.physical_address & address::BITS,
        data_source: encoding.data_source(record),
        weight: record.total_latency.into(),
        values: [
            record.issue_latency.into(),
            record.translation_latency.into(),
            record.events,
        ],
        kinds,
        flags: branch_flags(record),
        space: scope.space(instruction),
        target_space: scope.space(target),
        data_space: scope.space(data_address),
        level: record.instruction.map_or(NO_LEVEL, address::level),
        ..Sample::default()
    }
}

/// A packet has no top byte. That of Linux's kernel, at EL1 or EL2, is all ones.
#[inline]
fn code_address(payload: u64) -> u64 {
    let is_kernel = address::is_non_secure(payload) && matches!(address::level(payload), 1 | 2);
    if is_kernel {
        payload | !address::BITS
    } else {
        payload & address::BITS
    }
}

/// The top byte is a tag. A kernel's address has ones in the bits below that.
#[inline]
fn data_address(payload: u64) -> u64 {
    const KERNEL_BITS: u64 = 0xf << 52;
    if payload & KERNEL_BITS == KERNEL_BITS {
        payload | !address::BITS
    } else {
        payload & address::BITS
    }
}

/// A branch on a path that was mispredicted has not really run, and gets no flags.
#[inline]
fn branch_flags(record: &Record) -> u32 {
    let Some((operation::BRANCH, details)) = record.operation else {
        return 0;
    };
    if record.events & event::RETIRED == 0 {
        return 0;
    }
    let kind = match details & operation::CALL_OR_RETURN {
        operation::CALL => branch::CALL,
        operation::RETURN => branch::RETURN,
        _ if details & operation::INDIRECT != 0 => branch::INDIRECT_JUMP,
        _ if details & operation::CONDITIONAL != 0 => branch::CONDITIONAL,
        _ => 0,
    };
    let taken = if record.events & event::NOT_TAKEN == 0 {
        branch::TAKEN
    } else {
        0
    };
    let prediction = if record.events & event::MISPREDICTED == 0 {
        branch::PREDICTED
    } else {
        branch::MISPREDICTED
    };
    branch::BRANCH | kind | taken | prediction
}
