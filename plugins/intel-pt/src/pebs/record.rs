//! One PEBS record, which the trace holds as blocks of numbered items.

use super::data_source::{UNKNOWN_SOURCE, data_source};
use crate::settings::Cpu;
use ptframe_sdk::{Attr, sample_key};
use std::collections::BTreeMap;

/// The types of block, as a BBP packet gives them.
mod block {
    pub const REGISTERS: u8 = 1;
    pub const BASIC: u8 = 4;
    pub const MEMORY: u8 = 5;
    pub const LAST_BRANCHES: [u8; 3] = [8, 9, 10];
    pub const VECTORS: u8 = 16;
}

/// The ids of items, as a BIP packet gives them. Each type of block has its own.
mod item {
    pub const BASIC_IP: u8 = 0;
    pub const BASIC_COUNTERS: u8 = 1;
    pub const BASIC_TSC: u8 = 2;

    pub const REGISTER_IP: u8 = 1;
    pub const REGISTER_AX: u8 = 2;

    pub const MEMORY_ADDRESS: u8 = 0;
    pub const MEMORY_SOURCE: u8 = 1;
    pub const MEMORY_LATENCY: u8 = 2;
    pub const MEMORY_TRANSACTION: u8 = 3;
}

/// perf's number for each item of a register block. The items are flags, ip, ax, cx, dx, bx, sp,
/// bp, si, di, and then r8 to r15.
const REGISTER_NUMBERS: [u64; 18] = [9, 8, 0, 2, 3, 1, 7, 6, 4, 5, 16, 17, 18, 19, 20, 21, 22, 23];
/// perf's number for the first item of a vector block.
const FIRST_VECTOR_NUMBER: u64 = 32;
const VECTOR_ITEMS: u8 = 32;
/// perf's `PERF_SAMPLE_REGS_ABI_32` and `PERF_SAMPLE_REGS_ABI_64`.
const REGISTER_ABI_32: u64 = 1;
const REGISTER_ABI_64: u64 = 2;

/// A block of last branches holds this many, with three items for each.
const BRANCHES_PER_BLOCK: u8 = 10;

/// The fields of a sample, each as a [`sample_key`] and its value.
type Fields = Vec<(u64, u64)>;

/// The items of one record.
#[derive(Default)]
pub struct Record {
    /// The value of each item, by the type of its block and its id.
    items: BTreeMap<(u8, u8), u64>,
    current_block: u8,
    has_32_bit_registers: bool,
}

impl Record {
    /// Drops all items, so that the next record can begin.
    pub fn clear(&mut self) {
        *self = Record::default();
    }

    /// Handles a BBP packet.
    pub fn begin_block(&mut self, kind: u8, item_size: u8) {
        self.current_block = kind;
        self.has_32_bit_registers |= kind == block::REGISTERS && item_size == 4;
    }

    /// Handles a BIP packet.
    pub fn add_item(&mut self, id: u8, value: u64) {
        self.items.insert((self.current_block, id), value);
    }

    fn get(&self, block: u8, id: u8) -> Option<u64> {
        self.items.get(&(block, id)).copied()
    }

    /// The address of the sampled instruction.
    pub fn address(&self) -> Option<u64> {
        self.get(block::BASIC, item::BASIC_IP)
            .or(self.get(block::REGISTERS, item::REGISTER_IP))
    }

    /// A bit for each hardware counter that caused the record.
    pub fn counter_mask(&self) -> u64 {
        self.get(block::BASIC, item::BASIC_COUNTERS).unwrap_or(0)
    }

    /// The record as the data of a `SAMPLE` event, for the event `attr`.
    pub fn sample_data(&self, attr: &Attr, cpu: Cpu) -> Vec<u8> {
        let mut fields = Fields::new();
        if let Some(tsc) = self.get(block::BASIC, item::BASIC_TSC) {
            fields.push((sample_key::TIME, tsc));
        }
        self.add_memory_access(attr, cpu, &mut fields);
        self.add_weight(&mut fields);
        self.add_transaction(&mut fields);
        self.add_registers(&mut fields);
        self.add_last_branches(&mut fields);
        fields
            .into_iter()
            .flat_map(|(key, value)| [key, value])
            .flat_map(u64::to_le_bytes)
            .collect()
    }

    fn add_memory_access(&self, attr: &Attr, cpu: Cpu, fields: &mut Fields) {
        if let Some(address) = self.get(block::MEMORY, item::MEMORY_ADDRESS) {
            fields.push((sample_key::DATA_ADDRESS, address));
        }
        let source = self
            .get(block::MEMORY, item::MEMORY_SOURCE)
            .and_then(|bits| data_source(bits, attr, cpu));
        fields.push((sample_key::DATA_SOURCE, source.unwrap_or(UNKNOWN_SOURCE)));
    }

    /// The weight is the latency of the access, or else the cycles of the transaction.
    fn add_weight(&self, fields: &mut Fields) {
        let mut latency = self.get(block::MEMORY, item::MEMORY_LATENCY).unwrap_or(0);
        // Newer CPUs put the cache's latency in the upper half, and the instruction's in the lower.
        if latency >> 32 != 0 {
            fields.push((sample_key::INSTRUCTION_LATENCY, latency & 0xffff));
            latency = latency >> 32 & 0xffff;
        }
        if latency != 0 {
            fields.push((sample_key::WEIGHT, latency));
        } else if let Some(info) = self.get(block::MEMORY, item::MEMORY_TRANSACTION) {
            fields.push((sample_key::WEIGHT, info & 0xffff_ffff));
        }
    }

    fn add_transaction(&self, fields: &mut Fields) {
        /// This flag marks a restricted (RTM) transaction.
        const RESTRICTED: u64 = 2;
        /// This bit of ax marks an abort by `xabort`, whose code is then in bits 24 to 31.
        const EXPLICIT_ABORT: u64 = 1;

        let Some(info) = self.get(block::MEMORY, item::MEMORY_TRANSACTION) else {
            return;
        };
        let flags = info >> 32 & 0xff;
        let ax = self.get(block::REGISTERS, item::REGISTER_AX).unwrap_or(0);
        let abort_code = if flags & RESTRICTED != 0 && ax & EXPLICIT_ABORT != 0 {
            ax >> 24 & 0xff
        } else {
            0
        };
        fields.push((sample_key::TRANSACTION, flags | abort_code << 32));
    }

    fn add_registers(&self, fields: &mut Fields) {
        let mut registers = Fields::new();
        for (id, number) in (0..).zip(REGISTER_NUMBERS) {
            if let Some(value) = self.get(block::REGISTERS, id) {
                registers.push((sample_key::REGISTER + number, value));
            }
        }
        for id in 0..VECTOR_ITEMS {
            if let Some(value) = self.get(block::VECTORS, id) {
                let number = FIRST_VECTOR_NUMBER + u64::from(id);
                registers.push((sample_key::REGISTER + number, value));
            }
        }
        if registers.is_empty() {
            return;
        }
        let abi = if self.has_32_bit_registers {
            REGISTER_ABI_32
        } else {
            REGISTER_ABI_64
        };
        fields.push((sample_key::REGISTER_ABI, abi));
        fields.extend(registers);
    }

    fn add_last_branches(&self, fields: &mut Fields) {
        for block in block::LAST_BRANCHES {
            for branch in 0..BRANCHES_PER_BLOCK {
                let first_id = branch * 3;
                if let Some(source) = self.get(block, first_id)
                    && let Some(target) = self.get(block, first_id + 1)
                    && let Some(info) = self.get(block, first_id + 2)
                {
                    fields.push((sample_key::BRANCH_SOURCE, source));
                    fields.push((sample_key::BRANCH_TARGET, target));
                    fields.push((sample_key::BRANCH_FLAGS, branch_flags(info)));
                }
            }
        }
    }
}

/// Converts the info word of a last branch to perf's `branch_flags`.
fn branch_flags(info: u64) -> u64 {
    let mispredicted = info >> 63;
    let predicted = 1 - mispredicted;
    let in_transaction = info >> 62 & 1;
    let aborted = info >> 61 & 1;
    let cycles = info & 0xffff;
    mispredicted | predicted << 1 | in_transaction << 2 | aborted << 3 | cycles << 4
}
