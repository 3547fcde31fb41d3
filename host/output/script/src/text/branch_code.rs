//! The `brstackinsn`, `brstackinsnlen` and `brstackdisasm` fields, which list the instructions
//! between a sample's last branches.
//!
//! A *block* is the code from the target of one taken branch to the next taken branch.

use super::source_code::SourceCode;
use super::symbolizer::Symbolizer;
use crate::digits::pad_from;
use crate::fields::{Field, FieldSet};
use ptframe_isa::MAX_INSTRUCTION_BYTES;
use ptframe_perf_data::BranchFlags;
use ptframe_samples::{Address, Branch, Sample};
use ptframe_sdk::branch;
use ptframe_text::{append, escape};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Branches that lie further apart than this cannot have followed each other.
const MAX_BLOCK_BYTES: u64 = 16384 - MAX_INSTRUCTION_BYTES as u64;
/// How much code is listed if the sample lies before the last branch's target.
const OPEN_BLOCK_BYTES: u64 = 128;
/// The width to which a taken branch is padded, before the comment with its flags.
const BRANCH_WIDTH: usize = 30;
const MAX_CACHED_INSTRUCTIONS: usize = 300_000;

const FLAG_WORDS: [(u64, &str); 4] = [
    (BranchFlags::PREDICTED, " PRED"),
    (BranchFlags::MISPREDICTED, " MISPRED"),
    (BranchFlags::IN_TRANSACTION, " INTX"),
    (BranchFlags::ABORT, " ABORT"),
];

/// All that the text of an instruction depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct InstructionKey {
    address: Address,
    isa: u8,
    fields: FieldSet,
}

/// An instruction as it is listed.
struct Instruction {
    /// Its address, and then its bytes or its disassembly.
    text: Box<[u8]>,
    /// Where the part after the address starts in `text`.
    code_start: usize,
    /// Its length in bytes, or 0 if it is invalid.
    length: u64,
    /// The addresses of its function.
    symbol: Option<Range<u64>>,
}

impl Instruction {
    fn render(symbolizer: &Symbolizer, key: InstructionKey) -> Instruction {
        let mut buffer = [0; MAX_INSTRUCTION_BYTES];
        let code = symbolizer.instruction(key.address, key.isa, 0, &mut buffer);
        let mut text = Vec::new();
        append!(&mut text, "\t{:016x}\t", key.address.value);
        let code_start = text.len();
        if code.is_empty() {
            text.extend_from_slice(b"<bad>");
        } else if key.fields.has(Field::BranchStackDisasm) {
            symbolizer.disassembly(&mut text, key.address, key.isa, code);
        } else {
            text.extend_from_slice(b"insn: ");
            for byte in code {
                append!(&mut text, "{byte:02x} ");
            }
        }
        let symbol = symbolizer.symbol_at(key.address);
        Instruction {
            text: text.into(),
            code_start,
            length: code.len() as u64,
            symbol: symbol.map(|symbol| symbol.start..symbol.end),
        }
    }
}

/// The instructions that have been listed before.
#[derive(Default)]
pub struct InstructionCache(FxHashMap<InstructionKey, Instruction>);

impl InstructionCache {
    fn get(&mut self, symbolizer: &Symbolizer, key: InstructionKey) -> &Instruction {
        let entry = self.0.entry(key);
        entry.or_insert_with(|| Instruction::render(symbolizer, key))
    }
}

/// The listing of one sample, while it is printed.
pub struct Listing<'l, 'a> {
    pub text: &'l mut Vec<u8>,
    pub symbolizer: &'l Symbolizer<'a>,
    pub cache: &'l mut InstructionCache,
    pub source_code: &'l mut SourceCode,
    pub sample: &'l Sample<'l>,
    pub fields: FieldSet,
    /// The addresses of the function that the last heading named.
    pub symbol: Range<u64>,
    /// The sum of the cycles of the branches so far.
    pub cycles: u64,
}

impl Listing<'_, '_> {
    /// Lists the code from the oldest branch to the sample. `has_all_branches` is false if the
    /// hardware kept only some kinds of branch.
    pub fn print(&mut self, has_all_branches: bool) {
        let mut branches = self.sample.branches.unwrap_or_default();
        if let Some(max_blocks) = self.symbolizer.options.max_blocks
            && max_blocks < branches.len()
        {
            branches = &branches[..=max_blocks];
        }
        let Some(newest) = branches.first() else {
            return;
        };
        let oldest = &branches[branches.len() - 1];
        if self.cache.0.len() > MAX_CACHED_INSTRUCTIONS {
            self.cache.0.clear();
        }
        self.text.push(b'\n');
        if self.has_code(oldest.from, oldest.from.value) {
            self.heading(oldest.from);
            self.taken_branch(oldest, 0);
        }
        let mut rest = branches.iter().rev().skip(1);
        let mut start = oldest.to;
        while let Some(mut branch) = rest.next() {
            // A filter by privilege drops the way into the kernel, but not the way out.
            let has_both_ends = start.value != 0 && branch.from.value != 0;
            if has_both_ends && self.changes_privilege(start, branch.from) {
                branch = rest.next().unwrap_or(branch);
            }
            if !self.changes_privilege(start, branch.from)
                && self.has_code(start, branch.from.value)
            {
                self.block(start, branch);
            }
            start = branch.to;
        }
        if newest.from.value != self.sample.ip.value && !newest.flags.abort() {
            self.up_to_sample(newest.to, has_all_branches);
        }
    }

    /// Whether one of the addresses is in the kernel, and the other is not.
    fn changes_privilege(&self, start: Address, end: Address) -> bool {
        let is_kernel = |address: Address| self.symbolizer.session().space(address.space).is_kernel;
        start.space != end.space && is_kernel(start) != is_kernel(end)
    }

    /// Whether `start` to `end` can be a block, and its code can be read.
    fn has_code(&self, start: Address, end: u64) -> bool {
        let session = self.symbolizer.session();
        start.value != 0
            && end.wrapping_sub(start.value) <= MAX_BLOCK_BYTES
            && session.read(start.space, start.value, &mut [0]) != 0
    }

    /// Lists the code from `at` up to and including the taken branch.
    fn block(&mut self, mut at: Address, branch: &Branch) {
        let end = branch.from.value;
        for count in 1.. {
            self.heading(at);
            if at.value == end {
                self.taken_branch(branch, count);
                return;
            }
            let length = self.plain_instruction(at);
            at.value = at.value.saturating_add(length);
            if length == 0 || at.value >= end.saturating_add(MAX_INSTRUCTION_BYTES as u64) {
                break;
            }
        }
        self.text
            .extend_from_slice(b"\tmismatch of LBR data and executable\n");
    }

    /// Lists the code from the target of the newest branch to the sampled instruction.
    fn up_to_sample(&mut self, mut at: Address, has_all_branches: bool) {
        let ip = self.sample.ip;
        let end = if ip.value < at.value {
            at.value.saturating_add(OPEN_BLOCK_BYTES)
        } else {
            ip.value
        };
        self.heading(at);
        if (self.changes_privilege(at, ip) && end == ip.value) || !self.has_code(at, end) {
            if self.has_code(ip, ip.value) {
                self.plain_instruction(ip);
            }
            return;
        }
        while at.value <= end {
            let length = self.plain_instruction(at);
            if length == 0 {
                break;
            }
            if has_all_branches && at.value != ip.value && self.always_branches(at) {
                self.text
                    .extend_from_slice(b"\t... not reaching sample ...\n");
                return;
            }
            let Some(next) = at.value.checked_add(length) else {
                break;
            };
            at.value = next;
        }
    }

    /// Whether the instruction is an unconditional branch. If the plugin does not tell an
    /// instruction's kind, this goes by its text.
    fn always_branches(&self, at: Address) -> bool {
        let isa = self.sample.isa;
        let mut buffer = [0; MAX_INSTRUCTION_BYTES];
        let code = self.symbolizer.instruction(at, isa, 0, &mut buffer);
        if let Some(flags @ 1..) = self.symbolizer.classify(at, isa, code) {
            return flags & (branch::BRANCH | branch::CONDITIONAL) == branch::BRANCH;
        }
        let mut text = Vec::new();
        self.symbolizer.disassembly(&mut text, at, isa, code);
        ptframe_isa::always_branches(&String::from_utf8_lossy(&text))
    }

    fn key(&self, address: Address) -> InstructionKey {
        InstructionKey {
            address,
            isa: self.sample.isa,
            fields: self.fields,
        }
    }

    /// Names the function at an address, unless the last heading named it.
    fn heading(&mut self, at: Address) {
        if self.symbol.contains(&at.value) {
            return;
        }
        let instruction = self.cache.get(self.symbolizer, self.key(at));
        let Some(range) = instruction.symbol.clone() else {
            return;
        };
        self.text.push(b'\t');
        if let Some(symbol) = self.symbolizer.symbol_at(at) {
            escape(self.text, symbol.name.as_bytes());
        }
        if at.value != range.start {
            append!(self.text, "+{}", at.value.wrapping_sub(range.start));
        }
        self.text.push(b':');
        if self.fields.has(Field::SourceLine) {
            self.symbolizer.source_line(self.text, "\t", at);
        }
        self.text.push(b'\n');
        self.symbol = range;
    }

    /// Lists an instruction that is not a taken branch, and returns its length.
    fn plain_instruction(&mut self, at: Address) -> u64 {
        let instruction = self.cache.get(self.symbolizer, self.key(at));
        let length = instruction.length;
        self.text.extend_from_slice(&instruction.text);
        if self.fields.has(Field::BranchStackInsnLength) {
            append!(self.text, "\tilen: {length}");
        }
        self.end_line(at);
        length
    }

    /// Lists a taken branch. `count` is the number of instructions in its block, or 0 if unknown.
    fn taken_branch(&mut self, branch: &Branch, count: u32) {
        let instruction = self.cache.get(self.symbolizer, self.key(branch.from));
        let code_start = self.text.len() + instruction.code_start;
        self.text.extend_from_slice(&instruction.text);
        pad_from(self.text, code_start, BRANCH_WIDTH);
        self.text.push(b'\t');
        if self.fields.has(Field::BranchStackInsnLength) {
            append!(self.text, "ilen: {}\t", instruction.length);
        }
        if self.fields.has(Field::SourceLine) {
            self.symbolizer
                .source_line(self.text, " srcline: ", branch.from);
            self.text.push(b'\t');
        }
        self.text.push(b'#');
        for (flag, word) in FLAG_WORDS {
            if branch.flags.0 & flag != 0 {
                self.text.extend_from_slice(word.as_bytes());
            }
        }
        let cycles = branch.flags.cycles();
        if cycles != 0 {
            self.cycles += u64::from(cycles);
            append!(self.text, " {cycles} cycles [{}]", self.cycles);
            if count != 0 {
                append!(self.text, " {:.2} IPC", count as f32 / f32::from(cycles));
            }
        }
        self.end_line(branch.from);
    }

    fn end_line(&mut self, at: Address) {
        self.text.push(b'\n');
        if self.fields.has(Field::SourceCode) {
            let location = self.symbolizer.locate(at);
            let tid = self.sample.thread.tid;
            self.source_code.print(self.text, tid, &location);
        }
    }
}
