//! PEBS records in the trace: blocks of numbered items (SDM vol. 3B, "PEBS Output to Intel Processor Trace").

use crate::settings::Cpu;
use ptframe_sdk::{Attr, AuxRecord, Input, Owner, Queue, sample_key};
use std::collections::BTreeMap;

/// The types of block.
const REGISTERS: u8 = 1;
const BASIC: u8 = 4;
const MEMORY: u8 = 5;
const LAST_BRANCHES: [u8; 3] = [8, 9, 10];
const VECTORS: u8 = 16;

/// perf's number for each item of a register block: flags, ip, ax, cx, dx, bx, sp, bp, si, di, then r8 to r15.
const REGISTER_NUMBERS: [u64; 18] = [9, 8, 0, 2, 3, 1, 7, 6, 4, 5, 16, 17, 18, 19, 20, 21, 22, 23];
const FIRST_VECTOR_NUMBER: u64 = 32;

/// The items of one record.
#[derive(Default)]
pub struct Record {
    items: BTreeMap<(u8, u8), u64>,
    block: u8,
    is_32_bit: bool,
}

impl Record {
    pub fn clear(&mut self) {
        *self = Record::default();
    }

    pub fn begin_block(&mut self, kind: u8, item_size: u8) {
        self.block = kind;
        self.is_32_bit |= kind == REGISTERS && item_size == 4;
    }

    pub fn add(&mut self, id: u8, value: u64) {
        self.items.insert((self.block, id), value);
    }

    fn get(&self, block: u8, id: u8) -> Option<u64> {
        self.items.get(&(block, id)).copied()
    }

    pub fn address(&self) -> Option<u64> {
        self.get(BASIC, 0).or(self.get(REGISTERS, 1))
    }

    /// The data of a `SAMPLE` event.
    pub fn data(&self, attr: &Attr, cpu: Cpu) -> Vec<u8> {
        let mut pairs = Vec::new();
        pairs.extend(self.get(BASIC, 2).map(|tsc| (sample_key::TIME, tsc)));
        self.memory(attr, cpu, &mut pairs);
        self.registers(&mut pairs);
        self.last_branches(&mut pairs);
        pairs
            .into_iter()
            .flat_map(|(key, value)| [key, value])
            .flat_map(u64::to_le_bytes)
            .collect()
    }

    fn memory(&self, attr: &Attr, cpu: Cpu, pairs: &mut Vec<(u64, u64)>) {
        let [address, source, latency, transaction] = [0, 1, 2, 3].map(|id| self.get(MEMORY, id));
        pairs.extend(address.map(|address| (sample_key::DATA_ADDRESS, address)));
        pairs.push((
            sample_key::DATA_SOURCE,
            source
                .and_then(|bits| data_source(bits, attr, cpu))
                .unwrap_or(UNKNOWN_SOURCE),
        ));
        // Newer CPUs put the cache's latency in the upper half, and the instruction's in the lower.
        let weight = match latency {
            Some(both) if both >> 32 != 0 => {
                pairs.push((sample_key::INSTRUCTION_LATENCY, both & 0xffff));
                Some(both >> 32 & 0xffff)
            }
            whole => whole,
        };
        let weight = weight
            .filter(|&weight| weight != 0)
            .or(transaction.map(|info| info & 0xffff_ffff));
        pairs.extend(weight.map(|weight| (sample_key::WEIGHT, weight)));
        if let Some(info) = transaction {
            // An explicit abort of a restricted transaction leaves its code in bits 24 to 31 of ax.
            let (kind, ax) = (info >> 32 & 0xff, self.get(REGISTERS, 2).unwrap_or(0));
            let code = if kind & 2 != 0 && ax & 1 != 0 {
                ax >> 24 & 0xff
            } else {
                0
            };
            pairs.push((sample_key::TRANSACTION, kind | code << 32));
        }
    }

    fn registers(&self, pairs: &mut Vec<(u64, u64)>) {
        let general = (0..)
            .zip(REGISTER_NUMBERS)
            .filter_map(|(id, number)| Some((number, self.get(REGISTERS, id)?)));
        let vectors = (0..32)
            .filter_map(|id| Some((FIRST_VECTOR_NUMBER + u64::from(id), self.get(VECTORS, id)?)));
        let mut registers = general
            .chain(vectors)
            .map(|(number, value)| (sample_key::REGISTER + number, value))
            .peekable();
        if registers.peek().is_some() {
            pairs.push((sample_key::REGISTER_ABI, if self.is_32_bit { 1 } else { 2 }));
            pairs.extend(registers);
        }
    }

    fn last_branches(&self, pairs: &mut Vec<(u64, u64)>) {
        for (block, first) in LAST_BRANCHES
            .into_iter()
            .flat_map(|block| (0..10).map(move |entry| (block, entry * 3)))
        {
            if let [Some(source), Some(target), Some(info)] =
                [0, 1, 2].map(|item| self.get(block, first + item))
            {
                // perf's bits: mispredicted, predicted, in a transaction, aborted, then 16 of cycles.
                let flags = (2 - (info >> 63))
                    | (info >> 62 & 1) << 2
                    | (info >> 61 & 1) << 3
                    | (info & 0xffff) << 4;
                use sample_key::{BRANCH_FLAGS, BRANCH_SOURCE, BRANCH_TARGET};
                pairs.extend([
                    (BRANCH_SOURCE, source),
                    (BRANCH_TARGET, target),
                    (BRANCH_FLAGS, flags),
                ]);
            }
        }
    }
}

/// `perf_mem_data_src` with every field "not available".
const UNKNOWN_SOURCE: u64 = 1 | 1 << 5 | 1 << 19 | 1 << 24 | 1 << 26 | 15 << 33;

/// The `perf_mem_data_src` of a load or store on the two cores that tell it, Gracemont and Crestmont.
fn data_source(bits: u64, attr: &Attr, cpu: Cpu) -> Option<u64> {
    let is_crestmont = match (cpu.family, cpu.model, attr.kind, attr.config[0] & 0xffff) {
        (6, 190, 4, 0x5d0 | 0x6d0) => false,
        (6, 175 | 182, 4, 0x5d0 | 0x6d0) => true,
        _ => return None,
    };
    // Where the data was found, as perf's old bit mask and its newer level number.
    let level = |mask: u64, number: u64| mask << 5 | number << 33;
    let (hit, remote) = (2 << 5, 1 << 37);
    let (l3, ram, far_ram) = (
        hit | level(0x40, 3),
        hit | level(0x80, 13),
        hit | remote | level(0, 13),
    );
    let [unknown, none, shared, miss, modified] = [1, 2, 4, 8, 16].map(|snoop: u64| snoop << 19);
    let forwarded = 1 << 38;
    let found = match (bits & 15, is_crestmont) {
        (0, _) => level(4, 3) | unknown,
        (1, _) => hit | level(0x08, 1) | none,
        (2, _) => hit | level(0x10, 12) | none,
        (3, _) => hit | level(0x20, 2) | none,
        (4, _) => l3 | none,
        (5, true) => l3 | miss,
        (5, false) | (6, true) => l3 | shared,
        (6 | 7, false) | (8, true) => l3 | modified,
        (7, true) | (8, false) => l3 | forwarded,
        (9, _) => hit | remote | level(0x400, 3) | modified,
        (10, false) => ram | shared,
        (10, true) => ram | none,
        (11, false) => hit | remote | level(0x100, 3) | shared,
        (11, true) => far_ram | none,
        (12, false) => ram | none | miss,
        (12, true) => far_ram | forwarded,
        (13, false) => far_ram | level(0x100, 0) | none | miss,
        (13, true) => far_ram | modified,
        (14, _) => hit | level(0x1000, 15) | none,
        _ => hit | level(0x2000, 15) | none,
    };
    let [locked, missed_tlb, blocked] =
        [4, 5, 6].map(|bit| bits >> (bit + u32::from(is_crestmont)) & 1 != 0);
    let tlb: u64 = if missed_tlb { 0x14 } else { 0x1a };
    Some(2 | found | u64::from(locked) << 25 | tlb << 26 | (1 + u64::from(blocked)) << 40)
}

/// Which event each hardware counter counted.
#[derive(Default)]
pub struct Counters {
    /// For an owner's counter, the time and the event of each assignment, in the order of time.
    assignments: BTreeMap<(Owner, u64), Vec<(u64, usize)>>,
    /// The first event that writes its samples to the trace.
    first: Option<usize>,
}

impl Counters {
    pub fn new(input: &Input) -> Counters {
        let assigns = |record: &&AuxRecord| {
            record.kind == AuxRecord::HARDWARE_ID && (record.attr as usize) < input.attrs.len()
        };
        let first = input
            .attrs
            .iter()
            .position(|attr| attr.flags & Attr::AUX_OUTPUT != 0);
        let mut counters = Counters {
            first,
            ..Counters::default()
        };
        input
            .records
            .iter()
            .filter(assigns)
            .for_each(|record| counters.assign(record));
        counters
    }

    fn assign(&mut self, record: &AuxRecord) {
        for owner in Owner::candidates(record) {
            self.assignments
                .entry((owner, record.values[0]))
                .or_default()
                .push((record.time, record.attr as usize));
        }
    }

    /// The event of the last assignment up to `now`, or else of the first after it.
    fn attr_of(&self, owner: Owner, counter: u64, now: u64) -> Option<usize> {
        let assignments = self.assignments.get(&(owner, counter))?;
        Some(
            assignments[assignments
                .partition_point(|&(time, _)| time <= now)
                .saturating_sub(1)]
            .1,
        )
    }

    /// The events that a record samples. `now` is in nanoseconds.
    pub fn attrs_of(&self, record: &Record, queue: &Queue, now: u64) -> Vec<usize> {
        let attr_of = |counter| self.attr_of(queue.owner(), counter, now);
        let counters = record.get(BASIC, 1).unwrap_or(0);
        let attrs: Vec<usize> = (0..64)
            .filter(|counter| counters >> counter & 1 != 0)
            .filter_map(attr_of)
            .collect();
        if attrs.is_empty() {
            self.first.into_iter().collect()
        } else {
            attrs
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_has_the_event_that_its_cpu_or_thread_last_put_on_it() {
        let mut counters = Counters::default();
        for (time, cpu, tid, attr) in [(10, 0, 7, 1), (20, 1, 8, 2), (30, 0, 8, 3)] {
            counters.assign(&AuxRecord {
                time,
                cpu,
                tid,
                attr,
                values: [5, 0, 0],
                ..AuxRecord::default()
            });
        }
        let over_time = |owner| [0, 29, 30].map(|now| counters.attr_of(owner, 5, now));
        assert_eq!(over_time(Owner::Cpu(0)), [1, 1, 3].map(Some));
        assert_eq!(over_time(Owner::Thread(8)), [2, 2, 3].map(Some));
        assert_eq!(over_time(Owner::Thread(0)), [None; 3]);
        assert_eq!(counters.attr_of(Owner::Cpu(0), 4, 30), None);
    }
}
