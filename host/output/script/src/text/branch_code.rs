//! The `brstackinsn`, `brstackinsnlen` and `brstackdisasm` fields: the instructions between a sample's last branches.

use super::source_code::SourceCode;
use super::symbolizer::{LONGEST_INSTRUCTION, Symbolizer};
use crate::digits::pad_from;
use crate::fields::FieldSet;
use crate::{Field, append};
use ptframe_perf_data::BranchFlags;
use ptframe_samples::{Address, Branch, Sample};
use ptframe_text::escape;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Branches that lie further apart cannot have followed each other.
const MAX_BLOCK_BYTES: u64 = 16384 - 15;
/// How far to list when the sample lies before the last branch's target.
const BLIND_BLOCK: u64 = 128;
const BRANCH_COLUMN: usize = 30;
const MAX_INSTRUCTIONS: usize = 300_000;

pub struct Instruction {
    /// Its address, and its bytes or its text.
    text: Box<[u8]>,
    /// Where those start, after the address.
    code_start: usize,
    /// 0 if it is invalid.
    length: u64,
    symbol: Option<Range<u64>>,
}

pub type Instructions = FxHashMap<(Address, u8, FieldSet), Instruction>;

pub struct Listing<'l, 'a> {
    pub text: &'l mut Vec<u8>,
    pub symbolizer: &'l Symbolizer<'a>,
    pub known: &'l mut Instructions,
    pub source_code: &'l mut SourceCode,
    pub sample: &'l Sample<'l>,
    pub fields: FieldSet,
    /// The function that the last heading named.
    pub symbol: Range<u64>,
    pub cycles: u64,
}

impl Listing<'_, '_> {
    /// `has_all_branches` is false if the hardware filtered them by kind.
    pub fn print(&mut self, has_all_branches: bool) {
        let (branches, most) = (
            self.sample.branches.unwrap_or_default(),
            self.symbolizer.options.max_blocks,
        );
        let branches = &branches[..branches
            .len()
            .min(most.map_or(usize::MAX, |most| most.saturating_add(1)))];
        let (Some(newest), Some(oldest)) = (branches.first(), branches.last()) else {
            return;
        };
        if self.known.len() > MAX_INSTRUCTIONS {
            self.known.clear();
        }
        self.text.push(b'\n');
        if self.has_code(oldest.from, oldest.from.value) {
            self.heading(oldest.from);
            self.branch(oldest, 0);
        }
        let mut rest = branches.iter().rev().skip(1);
        let mut start = oldest.to;
        while let Some(mut branch) = rest.next() {
            // A filter by privilege drops the way into the kernel, but not the way out.
            if start.value != 0 && branch.from.value != 0 && self.crosses(start, branch.from) {
                branch = rest.next().unwrap_or(branch);
            }
            if !self.crosses(start, branch.from) && self.has_code(start, branch.from.value) {
                self.block(start, branch);
            }
            start = branch.to;
        }
        if newest.from.value != self.sample.ip.value && newest.flags.0 & BranchFlags::ABORT == 0 {
            self.up_to_sample(newest.to, has_all_branches);
        }
    }

    fn crosses(&self, start: Address, end: Address) -> bool {
        let is_kernel = |place: Address| {
            self.symbolizer
                .decoding
                .session()
                .space(place.space)
                .is_kernel
        };
        start.space != end.space && is_kernel(start) != is_kernel(end)
    }

    fn has_code(&self, start: Address, end: u64) -> bool {
        start.value != 0
            && end.wrapping_sub(start.value) <= MAX_BLOCK_BYTES
            && self
                .symbolizer
                .decoding
                .session()
                .read(start.space, start.value, &mut [0])
                != 0
    }

    fn block(&mut self, mut at: Address, branch: &Branch) {
        let end = branch.from.value;
        for count in 1.. {
            self.heading(at);
            if at.value == end {
                return self.branch(branch, count);
            }
            let length = self.plain(at);
            at.value = at.value.saturating_add(length);
            if length == 0 || at.value >= end.saturating_add(LONGEST_INSTRUCTION as u64 - 1) {
                break;
            }
        }
        self.text
            .extend_from_slice(b"\tmismatch of LBR data and executable\n");
    }

    fn up_to_sample(&mut self, mut at: Address, has_all_branches: bool) {
        let ip = self.sample.ip;
        let end = if ip.value < at.value {
            at.value.saturating_add(BLIND_BLOCK)
        } else {
            ip.value
        };
        self.heading(at);
        if self.crosses(at, ip) && end == ip.value || !self.has_code(at, end) {
            if self.has_code(ip, ip.value) {
                self.plain(ip);
            }
            return;
        }
        while at.value <= end {
            let length = self.plain(at);
            if length == 0 {
                break;
            }
            if has_all_branches && at.value != ip.value && self.always_branches(at) {
                return self
                    .text
                    .extend_from_slice(b"\t... not reaching sample ...\n");
            }
            let Some(next) = at.value.checked_add(length) else {
                break;
            };
            at.value = next;
        }
    }

    /// Plugins tell an instruction's length and text, but not its kind.
    fn always_branches(&self, at: Address) -> bool {
        let (mut buffer, mut text) = ([0; LONGEST_INSTRUCTION], Vec::new());
        let code = self
            .symbolizer
            .instruction(at, self.sample.isa, 0, &mut buffer);
        self.symbolizer
            .disassembly(&mut text, at, self.sample.isa, code);
        ptframe_isa::always_branches(&String::from_utf8_lossy(&text))
    }

    fn instruction<'k>(
        known: &'k mut Instructions,
        symbolizer: &Symbolizer,
        key @ (at, isa, fields): (Address, u8, FieldSet),
    ) -> &'k Instruction {
        known.entry(key).or_insert_with(|| {
            let (mut buffer, mut text) = ([0; LONGEST_INSTRUCTION], Vec::new());
            let code = symbolizer.instruction(at, isa, 0, &mut buffer);
            append!(&mut text, "\t{:016x}\t", at.value);
            let code_start = text.len();
            if code.is_empty() {
                text.extend_from_slice(b"<bad>");
            } else if fields.has(Field::BranchStackDisasm) {
                symbolizer.disassembly(&mut text, at, isa, code);
            } else {
                text.extend_from_slice(b"insn: ");
                code.iter()
                    .for_each(|byte| append!(&mut text, "{byte:02x} "));
            }
            let symbol = symbolizer
                .decoding
                .session()
                .symbol(&symbolizer.locate(at))
                .map(|symbol| symbol.start..symbol.end);
            Instruction {
                text: text.into(),
                code_start,
                length: code.len() as u64,
                symbol,
            }
        })
    }

    /// Names the function, if it is another than before.
    fn heading(&mut self, at: Address) {
        if self.symbol.contains(&at.value) {
            return;
        }
        let Some(range) = Self::instruction(
            self.known,
            self.symbolizer,
            (at, self.sample.isa, self.fields),
        )
        .symbol
        .clone() else {
            return;
        };
        self.text.push(b'\t');
        let symbol = self
            .symbolizer
            .decoding
            .session()
            .symbol(&self.symbolizer.locate(at));
        symbol.inspect(|symbol| escape(self.text, symbol.name.as_bytes()));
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

    /// Lists an instruction that is no taken branch, and gives its length.
    fn plain(&mut self, at: Address) -> u64 {
        let instruction = Self::instruction(
            self.known,
            self.symbolizer,
            (at, self.sample.isa, self.fields),
        );
        let length = instruction.length;
        self.text.extend_from_slice(&instruction.text);
        if self.fields.has(Field::BranchStackInsnLength) {
            append!(self.text, "\tilen: {length}");
        }
        self.end_line(at);
        length
    }

    /// `count` is the number of instructions in its block, or 0 if that is unknown.
    fn branch(&mut self, branch: &Branch, count: u32) {
        let instruction = Self::instruction(
            self.known,
            self.symbolizer,
            (branch.from, self.sample.isa, self.fields),
        );
        let code_start = self.text.len() + instruction.code_start;
        self.text.extend_from_slice(&instruction.text);
        pad_from(self.text, code_start, BRANCH_COLUMN);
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
        let words = [
            (BranchFlags::PREDICTED, " PRED"),
            (BranchFlags::MISPREDICTED, " MISPRED"),
            (BranchFlags::IN_TRANSACTION, " INTX"),
            (BranchFlags::ABORT, " ABORT"),
        ];
        let set = words
            .into_iter()
            .filter(|word| branch.flags.0 & word.0 != 0);
        set.for_each(|(_, word)| self.text.extend_from_slice(word.as_bytes()));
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
            self.source_code.print(
                self.text,
                self.sample.thread.tid,
                &self.symbolizer.locate(at),
            );
        }
    }
}
