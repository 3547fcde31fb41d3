//! Cuts a recording's buffers where its AUX records say that tracing stopped and started again.
//!
//! The kernel writes trace to the *AUX area* of a CPU or thread, and an AUX record for each range
//! that it has filled. perf copies the area to the file in buffers, whose ends need not be those of
//! the ranges.

use std::collections::HashMap;
use std::ops::Range;

use ptframe_sdk::{AuxRecord, Buffer, Input, Owner};

use crate::framing::Framing;

/// `PERF_AUX_FLAG_TRUNCATED`: the area was full, so the kernel stopped the event after the data. A
/// sink with frames has also wrapped, and overwritten what came before the data.
const TRUNCATED: u64 = 0x1;
/// `PERF_AUX_FLAG_PARTIAL` and `PERF_AUX_FLAG_COLLISION`: a TRBE has wrapped, and dropped the trace
/// after the data until its interrupt was handled (`coresight-trbe.c`).
const WRAPPED: u64 = 0x4 | 0x8;
/// `PERF_AUX_FLAG_OVERWRITE`: the record's offset is that of the data's end, and the data's start
/// may have been overwritten.
const OVERWRITE: u64 = 0x2;
/// `PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW`: the data has no formatter frames.
const UNFORMATTED: u64 = 0x100;

/// The part of a buffer that one AUX record describes, or a whole buffer that none describes.
pub struct Fragment {
    /// The index of one of the input's buffers.
    pub buffer: usize,
    /// The fragment's bytes in that buffer.
    pub range: Range<usize>,
    pub framing: Framing,
    /// The CPU that stopped the trace, or -1. Other CPUs that share its sink may have trace in the
    /// fragment too.
    pub cpu: i32,
    /// The time at which the kernel collected the fragment, or 0.
    pub time: u64,
    /// Whether trace before the fragment was overwritten.
    pub follows_loss: bool,
    /// Whether trace after the fragment was dropped.
    pub precedes_loss: bool,
    /// The index of its AUX record among the input's records, if it has one.
    pub record: Option<usize>,
}

/// Returns the fragments in the order of their records, and the number of bytes that the records
/// announce but no buffer holds.
pub fn cut(input: &Input) -> (Vec<Fragment>, u64) {
    let buffers = input.buffers.get_all();
    let areas = AuxAreas::new(buffers);
    let mut fragments: Vec<Fragment> = Vec::new();
    let mut last_fragments = HashMap::new();
    let mut missing_bytes = 0u64;
    let mut has_record = vec![false; buffers.len()];
    let mut framing = Framing::Memory;
    for (record_index, record) in input.records.iter().enumerate() {
        if record.kind != AuxRecord::AUX {
            continue;
        }
        let [offset, size, flags] = record.values;
        framing = if flags & UNFORMATTED != 0 {
            Framing::Raw
        } else {
            Framing::Memory
        };
        let is_snapshot = flags & OVERWRITE != 0;
        let has_overwritten = flags & TRUNCATED != 0 && framing != Framing::Raw;
        let mut wanted = if is_snapshot {
            offset.saturating_sub(size)..offset
        } else {
            offset..offset.saturating_add(size)
        };

        let owner = areas.owner_of(record);
        let overlapping = areas.overlapping(owner, &wanted);
        for &buffer in overlapping {
            has_record[buffer] = true;
        }
        let mut found_bytes = 0;
        for &buffer in areas.prefer_single_buffer(overlapping, &wanted) {
            let held = range_in_area(&buffers[buffer]);
            let start = wanted.start.max(held.start);
            let end = wanted.end.min(held.end);
            if start < end {
                last_fragments.insert(owner, fragments.len());
                fragments.push(Fragment {
                    buffer,
                    range: (start - held.start) as usize..(end - held.start) as usize,
                    framing,
                    cpu: record.cpu,
                    time: record.time,
                    follows_loss: is_snapshot || (has_overwritten && found_bytes == 0),
                    precedes_loss: false,
                    record: Some(record_index),
                });
                wanted.start = end;
                found_bytes += end - start;
            }
        }
        if !is_snapshot {
            missing_bytes = missing_bytes.saturating_add(size - found_bytes);
        }
        // The buffer of a snapshot is meant to wrap.
        let is_full = flags & TRUNCATED != 0 || (flags & WRAPPED != 0 && !is_snapshot);
        // A record without data tells of a loss after an earlier record's.
        if is_full && let Some(&last) = last_fragments.get(&owner) {
            fragments[last].precedes_loss = true;
        }
    }

    // A buffer without a record is taken whole, with the framing of the last record.
    for (index, buffer) in buffers.iter().enumerate() {
        if !has_record[index] {
            fragments.push(Fragment {
                buffer: index,
                range: 0..buffer.bytes.len(),
                framing,
                cpu: buffer.cpu,
                time: buffer.time,
                follows_loss: false,
                precedes_loss: false,
                record: None,
            });
        }
    }
    (fragments, missing_bytes)
}

/// An index of the buffers by the AUX area that they were copied from.
struct AuxAreas<'a> {
    buffers: &'a [Buffer<'a>],
    /// The indices of each area's buffers, in the order of their ends.
    by_owner: HashMap<Owner, Vec<usize>>,
}

impl<'a> AuxAreas<'a> {
    fn new(buffers: &'a [Buffer<'a>]) -> Self {
        let mut by_owner: HashMap<Owner, Vec<usize>> = HashMap::new();
        for (index, buffer) in buffers.iter().enumerate() {
            let owner = if buffer.cpu == -1 {
                Owner::Thread(buffer.tid)
            } else {
                Owner::Cpu(buffer.cpu)
            };
            by_owner.entry(owner).or_default().push(index);
        }
        for area in by_owner.values_mut() {
            area.sort_by_key(|&index| range_in_area(&buffers[index]).end);
        }
        AuxAreas { buffers, by_owner }
    }

    /// Returns the owner of the area that `record` is about, if that area has any buffer.
    fn owner_of(&self, record: &AuxRecord) -> Option<Owner> {
        let mut owners = Owner::candidates(record).into_iter();
        owners.find(|owner| self.by_owner.contains_key(owner))
    }

    /// Returns the indices of the buffers that overlap `wanted` in the area of `owner`.
    fn overlapping(&self, owner: Option<Owner>, wanted: &Range<u64>) -> &[usize] {
        let Some(area) = owner.and_then(|owner| self.by_owner.get(&owner)) else {
            return &[];
        };
        let held = |index: usize| range_in_area(&self.buffers[index]);
        let first = area.partition_point(|&index| held(index).end <= wanted.start);
        let later = &area[first..];
        let count = later
            .iter()
            .take_while(|&&index| held(index).start < wanted.end)
            .count();
        &later[..count]
    }

    /// Returns the first of the buffers that holds all of `wanted`, or all of them if none does.
    /// Buffers overlap in snapshot mode, and so does one buffer's padding with the next buffer.
    fn prefer_single_buffer<'i>(&self, indices: &'i [usize], wanted: &Range<u64>) -> &'i [usize] {
        for index in indices {
            let held = range_in_area(&self.buffers[*index]);
            if held.start <= wanted.start && wanted.end <= held.end {
                return std::slice::from_ref(index);
            }
        }
        indices
    }
}

/// Returns the offsets in its AUX area that a buffer covers.
fn range_in_area(buffer: &Buffer) -> Range<u64> {
    buffer.offset..buffer.offset.saturating_add(buffer.bytes.len() as u64)
}
