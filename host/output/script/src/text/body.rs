//! A line from the event's name to its end.

use super::branch_code::{InstructionCache, Listing};
use super::branch_stack::BranchStacks;
use super::call_indent;
use super::chain::Chains;
use super::flags::flag_text;
use super::format::{EventFormat, TextFormat};
use super::source_code::SourceCode;
use super::symbolizer::Symbolizer;
use super::synthetic::synthetic_text;
use crate::digits::{ADDRESS_WIDTH, hex, padded_decimal};
use crate::fields::{Field, FieldSet};
use ptframe_engine::Decoding;
use ptframe_isa::MAX_INSTRUCTION_BYTES;
use ptframe_perf_data::{PerfData, Record, kind, text};
use ptframe_samples::{Address, Extras, Registers, Sample};
use ptframe_sdk::branch;
use ptframe_session::Query;
use ptframe_text::{append, escape};
use rustc_hash::FxHashMap;
use std::ops::Range;

const WEIGHT_WIDTH: usize = 16;

/// The instruction that the fields `insn`, `insnlen` and `disasm` of a line show.
#[derive(Clone, Copy)]
struct ShownInstruction {
    address: Address,
    isa: u8,
    /// It is 0 if unknown.
    length: u8,
}

/// Renders bodies, with the fields in perf's order.
pub struct Body<'a> {
    /// Where the last body has the label of `callindent`, which is not yet indented.
    pub label: Range<usize>,
    format: &'a TextFormat<'a>,
    data: Option<&'a PerfData>,
    symbolizer: Symbolizer<'a>,
    chains: Chains,
    branch_stacks: BranchStacks,
    instructions: InstructionCache,
    data_source: text::DataSrcColumn,
    source_code: SourceCode,
    /// For each stream, the instruction at which tracing ended.
    trace_ends: FxHashMap<u32, ShownInstruction>,
    /// The path of each cgroup. It is read when first needed.
    cgroups: Option<FxHashMap<u64, &'a [u8]>>,
}

impl<'a> Body<'a> {
    pub fn new(decoding: &'a Decoding<'a>, format: &'a TextFormat<'a>) -> Self {
        Body {
            label: 0..0,
            format,
            data: decoding.recording().perf_data(),
            symbolizer: Symbolizer::new(decoding, format.options),
            chains: Chains::default(),
            branch_stacks: BranchStacks::default(),
            instructions: InstructionCache::default(),
            data_source: text::DataSrcColumn::default(),
            source_code: SourceCode::default(),
            trace_ends: FxHashMap::default(),
            cgroups: None,
        }
    }

    /// Appends the body of a sample's line, and any lines that belong below it.
    pub fn print(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        let event = &self.format.events[sample.event];
        if event.fields.has(Field::Event) {
            text.extend_from_slice(&event.name);
        }
        if event.fields.has(Field::Flags) {
            let flags = if event.hides_flags { 0 } else { sample.flags };
            append!(text, "  {:21} ", flag_text(flags));
        }
        if event.fields.has(Field::Level) {
            append!(text, " {:3}", self.symbolizer.level_name(sample.level));
        }
        if event.is_branch {
            self.branch_fields(text, event, sample);
        } else {
            self.sample_fields(text, event, sample);
        }
        text.push(b'\n');
        if event.fields.has(Field::SourceCode) {
            let location = self.symbolizer.locate(sample.ip);
            self.source_code.print(text, sample.thread.tid, &location);
        }
    }

    /// Appends the fields of a branch, which reads `source => target`.
    fn branch_fields(&mut self, text: &mut Vec<u8>, event: &EventFormat, sample: &Sample) {
        let fields = event.fields;
        if fields.has(Field::CallIndent) {
            if fields.has(Field::Dso) && !fields.has_any(&[Field::Ip, Field::Addr]) {
                let dso = self.symbolizer.dso_name(&self.symbolizer.locate(sample.ip));
                text.push(b'(');
                self.symbolizer.fitted_dso_name(text, dso);
                text.extend_from_slice(b")\t");
            }
            let start = text.len();
            call_indent::label(text, self.symbolizer.session(), sample);
            self.label = start..text.len();
        }
        let mut needs_source_line = false;
        if fields.has(Field::Ip) {
            let printed_chain = self.ip_or_chain(text, fields, sample);
            needs_source_line = fields.has(Field::SourceLine) && !printed_chain;
        }
        if fields.has(Field::Addr) {
            text.extend_from_slice(b" => ");
            self.symbolizer.address(text, sample.addr, fields);
        }
        ipc(text, fields, sample);
        if needs_source_line {
            self.symbolizer.source_line(text, "\n  ", sample.ip);
        }
        self.instruction(text, event, sample);
    }

    /// Appends the fields of any sample that is not a branch.
    fn sample_fields(&mut self, text: &mut Vec<u8>, event: &EventFormat, sample: &Sample) {
        let fields = event.fields;
        let no_extras = Extras::default();
        let extras = sample.extras.unwrap_or(&no_extras);
        if fields.has(Field::Trace) {
            self.tracepoint(text, sample, extras.raw);
        }
        if event.is_synthetic
            && fields.has(Field::Synth)
            && let Some(details) = sample.details
        {
            synthetic_text(text, details);
        }
        if fields.has(Field::Addr) {
            if event.addr_has_symbol {
                self.symbolizer.address(text, sample.addr, fields);
            } else {
                self.symbolizer.number(text, sample.addr);
            }
        }
        self.memory_access(text, fields, extras);
        if fields.has(Field::Cgroup) {
            text.push(b' ');
            escape(text, self.cgroup_path(extras.cgroup));
        }
        if fields.has(Field::Ip) {
            let printed_chain = self.ip_or_chain(text, fields, sample);
            if fields.has(Field::SourceLine) && !printed_chain {
                self.symbolizer.source_line(text, "\n  ", sample.ip);
            }
        }
        if fields.has(Field::InterruptRegisters) {
            self.registers(text, extras.interrupt_registers.as_ref());
        }
        if fields.has(Field::UserRegisters) {
            self.registers(text, extras.user_registers.as_ref());
        }
        let branches = sample.branches.unwrap_or_default();
        self.branch_stacks
            .print(text, &self.symbolizer, fields, branches);
        self.instruction(text, event, sample);
        self.branch_stack_code(text, event, sample);
        pages(text, fields, extras);
        ipc(text, fields, sample);
    }

    /// Appends where a load was served from, and how long it took.
    fn memory_access(&mut self, text: &mut Vec<u8>, fields: FieldSet, extras: &Extras) {
        if fields.has(Field::DataSource) {
            self.data_source.print(text, extras.data_source);
        }
        if fields.has(Field::Weight) {
            padded_decimal(text, extras.weight, WEIGHT_WIDTH);
        }
        if fields.has(Field::InstructionLatency) {
            append!(text, "{:16}", extras.instruction_latency);
        }
        if fields.has(Field::RetireLatency) {
            append!(text, "{:16}", extras.retire_latency);
        }
    }

    /// Lists the instructions between the sample's last branches, if a field asks for them.
    fn branch_stack_code(&mut self, text: &mut Vec<u8>, event: &EventFormat, sample: &Sample) {
        if !event.fields.has_any(&Field::BRANCH_STACK_CODE) {
            return;
        }
        let mut listing = Listing {
            text,
            symbolizer: &self.symbolizer,
            cache: &mut self.instructions,
            source_code: &mut self.source_code,
            sample,
            fields: event.fields,
            symbol: 0..0,
            cycles: 0,
        };
        listing.print(event.has_all_branches);
    }

    /// Prints the call chain and returns true, or else prints the sampled address.
    fn ip_or_chain(&mut self, text: &mut Vec<u8>, fields: FieldSet, sample: &Sample) -> bool {
        if let Some(chain) = sample.chain
            && !self.format.options.hide_call_chains
        {
            self.chains.print(text, &self.symbolizer, fields, chain);
            return true;
        }
        text.push(b' ');
        self.symbolizer.address(text, sample.ip, fields);
        false
    }

    /// Appends the fields `insnlen`, `insn` and `disasm`.
    fn instruction(&mut self, text: &mut Vec<u8>, event: &EventFormat, sample: &Sample) {
        let fields = event.fields;
        if !fields.has_any(&[Field::InsnLength, Field::Insn, Field::Disasm]) {
            return;
        }
        let shown = self.shown_instruction(event, sample);
        let mut buffer = [0; MAX_INSTRUCTION_BYTES];
        let code = self
            .symbolizer
            .instruction(shown.address, shown.isa, shown.length, &mut buffer);
        if fields.has(Field::InsnLength) {
            append!(text, " ilen: {}", code.len());
        }
        if fields.has(Field::Insn) && !code.is_empty() {
            text.extend_from_slice(b" insn:");
            for byte in code {
                append!(text, " {byte:02x}");
            }
        }
        if fields.has(Field::Disasm) && !code.is_empty() {
            text.extend_from_slice(b"\t\t");
            self.symbolizer
                .disassembly(text, shown.address, shown.isa, code);
        }
    }

    /// Returns the sample's own instruction, or at a start of trace the one that ended the trace.
    fn shown_instruction(&mut self, event: &EventFormat, sample: &Sample) -> ShownInstruction {
        let own = ShownInstruction {
            address: sample.ip,
            isa: sample.isa,
            length: sample.instruction_length,
        };
        if !event.repeats_last_instruction {
            return own;
        }
        let stream = sample.thread.source;
        if sample.flags & branch::TRACE_BEGIN != 0 {
            if let Some(last) = self.trace_ends.remove(&stream)
                && last.length != 0
            {
                return last;
            }
        } else if sample.flags & branch::TRACE_END != 0 {
            self.trace_ends.insert(stream, own);
        }
        own
    }

    fn tracepoint(&self, text: &mut Vec<u8>, sample: &Sample, raw: &[u8]) {
        if raw.is_empty() {
            return;
        }
        let Some(tracepoint) = self.data.and_then(|data| data.tracepoint(sample.event)) else {
            return;
        };
        let session = self.symbolizer.session();
        let query = Query {
            position: session.position_at(sample.time),
            ..Query::default()
        };
        let kernel = session.resolve(&query).high;
        let mut kernel_symbol = |address| {
            let symbol = session.symbol(&session.locate(kernel, address))?;
            Some((symbol.name.into(), symbol.offset))
        };
        tracepoint.print(text, raw, &mut kernel_symbol);
    }

    fn registers(&self, text: &mut Vec<u8>, registers: Option<&Registers>) {
        let Some(Registers { abi, values }) = registers else {
            return;
        };
        let arch = self.data.and_then(|data| data.features().arch.as_deref());
        text::registers(text, arch.unwrap_or(""), *abi, values.iter().copied());
    }

    fn cgroup_path(&mut self, id: u64) -> &'a [u8] {
        let read = || self.data.map(cgroup_paths).unwrap_or_default();
        let paths = self.cgroups.get_or_insert_with(read);
        paths.get(&id).copied().unwrap_or(b"unknown")
    }
}

fn cgroup_paths(data: &PerfData) -> FxHashMap<u64, &[u8]> {
    let mut paths = FxHashMap::default();
    for &record in data.records() {
        if record.kind == kind::CGROUP
            && let Ok(Record::Cgroup { id, path }) = data.parse(record)
        {
            paths.insert(id, path);
        }
    }
    paths
}

/// Appends the physical address, and the sizes of the pages of data and code.
fn pages(text: &mut Vec<u8>, fields: FieldSet, extras: &Extras) {
    if fields.has(Field::PhysicalAddress) {
        hex(text, extras.physical_address, ADDRESS_WIDTH);
    }
    if fields.has(Field::DataPageSize) {
        text.push(b' ');
        text::page_size(text, extras.data_page_size);
    }
    if fields.has(Field::CodePageSize) {
        text.push(b' ');
        text::page_size(text, extras.code_page_size);
    }
}

fn ipc(text: &mut Vec<u8>, fields: FieldSet, sample: &Sample) {
    if let Some(ipc) = sample.ipc
        && fields.has(Field::Ipc)
        && ipc.instructions != 0
    {
        let hundredths = ipc.instructions.saturating_mul(100) / ipc.cycles;
        append!(
            text,
            " \t IPC: {}.{:02}",
            hundredths / 100,
            hundredths % 100
        );
        append!(text, " ({}/{}) ", ipc.instructions, ipc.cycles);
    }
}
