//! Cuts a recording's buffers where its AUX records say that the trace unit stopped and started again.

use std::collections::HashMap;
use std::ops::Range;

use ptframe_sdk::{AuxRecord, Buffer, Input, Owner};

use crate::framing::Framing;

/// In an AUX record's flags: the offset is that of the data's end, and its start may be overwritten.
const OVERWRITE: u64 = 0x2;
const UNFORMATTED: u64 = 0x100;

pub struct Fragment {
    pub buffer: usize,
    pub range: Range<usize>,
    pub framing: Framing,
    /// The CPU that stopped the trace, or -1. Others that share its sink may have trace in the fragment too.
    pub cpu: i32,
    pub time: u64,
    pub follows_loss: bool,
}

fn span(buffer: &Buffer) -> Range<u64> {
    buffer.offset..buffer.offset.saturating_add(buffer.bytes.len() as u64)
}

/// The fragments in the order of their records, and how many bytes of trace the records name that no buffer holds.
pub fn cut(input: &Input) -> (Vec<Fragment>, u64) {
    let buffers = input.buffers.get_all();
    let mut areas: HashMap<Owner, Vec<usize>> = HashMap::new();
    for (index, buffer) in buffers.iter().enumerate() {
        let owner = if buffer.cpu == -1 {
            Owner::Thread(buffer.tid)
        } else {
            Owner::Cpu(buffer.cpu)
        };
        areas.entry(owner).or_default().push(index);
    }
    areas
        .values_mut()
        .for_each(|area| area.sort_by_key(|&index| span(&buffers[index]).end));

    let (mut fragments, mut missing, mut is_named) = (Vec::new(), 0u64, vec![false; buffers.len()]);
    let mut framing = Framing::Memory;
    for record in input
        .records
        .iter()
        .filter(|record| record.kind == AuxRecord::AUX)
    {
        let [offset, size, flags] = record.values;
        framing = if flags & UNFORMATTED != 0 {
            Framing::Raw
        } else {
            Framing::Memory
        };
        let follows_loss = flags & OVERWRITE != 0;
        let mut wanted = if follows_loss {
            offset.saturating_sub(size)..offset
        } else {
            offset..offset.saturating_add(size)
        };
        let area = Owner::candidates(record)
            .iter()
            .find_map(|owner| areas.get(owner));
        let area = area.map_or(&[][..], Vec::as_slice);
        let area = &area[area.partition_point(|&it| span(&buffers[it]).end <= wanted.start)..];
        let overlapping = &area[..area
            .iter()
            .take_while(|&&it| buffers[it].offset < wanted.end)
            .count()];
        overlapping
            .iter()
            .for_each(|&buffer| is_named[buffer] = true);
        // Snapshots overlap, and so does a buffer's padding with the next buffer. One that has it all is right.
        let holds_all = |&&it: &&usize| {
            buffers[it].offset <= wanted.start && wanted.end <= span(&buffers[it]).end
        };
        let mut found = 0;
        for &buffer in overlapping
            .iter()
            .find(holds_all)
            .map_or(overlapping, std::slice::from_ref)
        {
            let held = span(&buffers[buffer]);
            let (start, end) = (wanted.start.max(held.start), wanted.end.min(held.end));
            if start < end {
                let range = (start - held.start) as usize..(end - held.start) as usize;
                fragments.push(Fragment {
                    buffer,
                    range,
                    framing,
                    cpu: record.cpu,
                    time: record.time,
                    follows_loss,
                });
                (wanted.start, found) = (end, found + (end - start));
            }
        }
        missing = missing.saturating_add(if follows_loss { 0 } else { size - found });
    }
    for (index, buffer) in buffers
        .iter()
        .enumerate()
        .filter(|&(index, _)| !is_named[index])
    {
        let (range, cpu) = (0..buffer.bytes.len(), buffer.cpu);
        fragments.push(Fragment {
            buffer: index,
            range,
            framing,
            cpu,
            time: buffer.time,
            follows_loss: false,
        });
    }
    (fragments, missing)
}
