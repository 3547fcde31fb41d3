//! A line from the event's name to its end.

use super::branch_code::{Instructions, Listing};
use super::branch_stack::BranchStacks;
use super::chain::Chains;
use super::format::{EventFormat, TextFormat};
use super::source_code::SourceCode;
use super::symbolizer::{LONGEST_INSTRUCTION, Symbolizer};
use super::{call_indent, flag_text, level_name, synthetic_text};
use crate::digits::hex;
use crate::{Field, append};
use ptframe_engine::Decoding;
use ptframe_perf_data::{PerfData, Record, kind, text};
use ptframe_samples::{Address, Extras, Registers, Sample};
use ptframe_sdk::branch;
use rustc_hash::FxHashMap;
use std::ops::Range;

pub struct Body<'a> {
    pub symbolizer: Symbolizer<'a>,
    /// Where the last body has the label of `callindent`, which is not yet indented.
    pub label: Range<usize>,
    format: &'a TextFormat<'a>,
    chains: Chains,
    branch_stacks: BranchStacks,
    instructions: Instructions,
    data: Option<&'a PerfData>,
    data_source: text::DataSrcColumn,
    source_code: SourceCode,
    /// For each stream, the address, instruction set and length of the instruction at which tracing ended.
    trace_ends: FxHashMap<u32, (Address, u8, u8)>,
    cgroups: Option<FxHashMap<u64, &'a [u8]>>,
}

impl<'a> Body<'a> {
    pub fn new(decoding: &'a Decoding<'a>, format: &'a TextFormat<'a>) -> Self {
        let (symbolizer, data) = (
            Symbolizer::new(decoding, format.options),
            decoding.recording().perf_data(),
        );
        Body {
            symbolizer,
            label: 0..0,
            trace_ends: FxHashMap::default(),
            format,
            chains: Chains::default(),
            branch_stacks: BranchStacks::default(),
            instructions: Instructions::default(),
            data,
            data_source: Default::default(),
            source_code: SourceCode::default(),
            cgroups: None,
        }
    }

    pub fn print(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        let event = &self.format.events[sample.event];
        if event.fields.has(Field::Event) {
            text.extend_from_slice(&event.name);
        }
        if event.fields.has(Field::Flags) {
            append!(text, "  {:21} ", flag_text(sample.flags));
        }
        if event.fields.has(Field::Level) {
            append!(text, " {:3}", level_name(sample.level));
        }
        if event.is_branch {
            self.branch(text, event, sample)
        } else {
            self.other(text, event, sample)
        }
        text.push(b'\n');
        if event.fields.has(Field::SourceCode) {
            self.source_code
                .print(text, sample.thread.tid, &self.symbolizer.locate(sample.ip));
        }
    }

    fn branch(&mut self, text: &mut Vec<u8>, event: &EventFormat, sample: &Sample) {
        let fields = event.fields;
        if fields.has(Field::CallIndent) {
            if fields.has(Field::Dso) && !fields.has_any(&[Field::Ip, Field::Addr]) {
                text.push(b'(');
                self.symbolizer.fitted(
                    text,
                    self.symbolizer.dso_name(&self.symbolizer.locate(sample.ip)),
                );
                text.extend_from_slice(b")\t");
            }
            let start = text.len();
            call_indent::label(text, &self.symbolizer, sample);
            self.label = start..text.len();
        }
        let printed_chain = fields.has(Field::Ip) && self.ip_or_chain(text, event, sample);
        if fields.has(Field::Addr) {
            text.extend_from_slice(b" => ");
            self.symbolizer.named(text, sample.addr, fields);
        }
        ipc(text, event, sample);
        if fields.has(Field::Ip) && fields.has(Field::SourceLine) && !printed_chain {
            self.symbolizer.source_line(text, "\n  ", sample.ip);
        }
        self.instruction(text, event, sample);
    }

    fn other(&mut self, text: &mut Vec<u8>, event: &EventFormat, sample: &Sample) {
        let (fields, no_extras) = (event.fields, Extras::default());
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
        match fields.has(Field::Addr) {
            true if event.names_addr => self.symbolizer.named(text, sample.addr, fields),
            true => hex(text, sample.addr.value, 16),
            false => {}
        }
        if fields.has(Field::DataSource) {
            self.data_source.print(text, extras.data_source);
        }
        let numbers = [
            (Field::Weight, extras.weight),
            (Field::InstructionLatency, extras.instruction_latency.into()),
            (Field::RetireLatency, extras.retire_latency.into()),
        ];
        numbers
            .into_iter()
            .filter(|entry| fields.has(entry.0))
            .for_each(|(_, number)| append!(text, "{number:16}"));
        if fields.has(Field::Cgroup) {
            text.push(b' ');
            ptframe_text::escape(text, self.cgroup(extras.cgroup));
        }
        if fields.has(Field::Ip)
            && !self.ip_or_chain(text, event, sample)
            && fields.has(Field::SourceLine)
        {
            self.symbolizer.source_line(text, "\n  ", sample.ip);
        }
        for (field, registers) in [
            (Field::InterruptRegisters, &extras.interrupt_registers),
            (Field::UserRegisters, &extras.user_registers),
        ] {
            registers
                .as_ref()
                .filter(|_| fields.has(field))
                .inspect(|registers| self.registers(text, registers));
        }
        self.branch_stacks.print(
            text,
            &self.symbolizer,
            fields,
            sample.branches.unwrap_or_default(),
        );
        self.instruction(text, event, sample);
        if fields.has_any(&[
            Field::BranchStackInsn,
            Field::BranchStackInsnLength,
            Field::BranchStackDisasm,
        ]) {
            let Body {
                symbolizer,
                instructions: known,
                source_code,
                ..
            } = self;
            Listing {
                text,
                symbolizer,
                known,
                source_code,
                sample,
                fields,
                symbol: 0..0,
                cycles: 0,
            }
            .print(event.has_all_branches);
        }
        if fields.has(Field::PhysicalAddress) {
            hex(text, extras.physical_address, 16);
        }
        for (field, size) in [
            (Field::DataPageSize, extras.data_page_size),
            (Field::CodePageSize, extras.code_page_size),
        ] {
            if fields.has(field) {
                text.push(b' ');
                text::page_size(text, size);
            }
        }
        ipc(text, event, sample);
    }

    /// Prints the call chain and returns true, or else prints the sampled address.
    fn ip_or_chain(&mut self, text: &mut Vec<u8>, event: &EventFormat, sample: &Sample) -> bool {
        let Some(chain) = sample
            .chain
            .filter(|_| !self.format.options.hide_call_chains)
        else {
            text.push(b' ');
            self.symbolizer.named(text, sample.ip, event.fields);
            return false;
        };
        self.chains
            .print(text, &self.symbolizer, event.fields, chain);
        true
    }

    fn instruction(&mut self, text: &mut Vec<u8>, event: &EventFormat, sample: &Sample) {
        let fields = event.fields;
        if !fields.has_any(&[Field::InsnLength, Field::Insn, Field::Disasm]) {
            return;
        }
        let mut buffer = [0; LONGEST_INSTRUCTION];
        let mut shown = (sample.ip, sample.isa, sample.instruction_length);
        if event.repeats_last_instruction && sample.flags & branch::TRACE_BEGIN != 0 {
            shown = self
                .trace_ends
                .remove(&sample.thread.source)
                .filter(|&(.., length)| length != 0)
                .unwrap_or(shown);
        } else if event.repeats_last_instruction && sample.flags & branch::TRACE_END != 0 {
            self.trace_ends.insert(sample.thread.source, shown);
        }
        let (address, isa, length) = shown;
        let code = self
            .symbolizer
            .instruction(address, isa, length, &mut buffer);
        if fields.has(Field::InsnLength) {
            append!(text, " ilen: {}", code.len());
        }
        if fields.has(Field::Insn) && !code.is_empty() {
            text.extend_from_slice(b" insn:");
            code.iter().for_each(|byte| append!(text, " {byte:02x}"));
        }
        if fields.has(Field::Disasm) && !code.is_empty() {
            text.extend_from_slice(b"\t\t");
            self.symbolizer.disassembly(text, address, isa, code);
        }
    }

    fn tracepoint(&self, text: &mut Vec<u8>, sample: &Sample, raw: &[u8]) {
        let Some(tracepoint) = self
            .data
            .and_then(|data| data.tracepoint(sample.event))
            .filter(|_| !raw.is_empty())
        else {
            return;
        };
        let session = self.symbolizer.decoding.session();
        let kernel = session
            .resolve(&ptframe_session::Query {
                position: session.position_at(sample.time),
                ..Default::default()
            })
            .high;
        let mut kernel_symbol = |address| {
            session
                .symbol(&session.locate(kernel, address))
                .map(|symbol| (symbol.name.into(), symbol.offset))
        };
        tracepoint.print(text, raw, &mut kernel_symbol);
    }

    fn registers(&self, text: &mut Vec<u8>, registers: &Registers) {
        let arch = self
            .data
            .and_then(|data| data.features().arch.as_deref())
            .unwrap_or("");
        append!(text, " ABI:{} ", registers.abi);
        for &(number, value) in &registers.values {
            append!(text, "{:>5}:{value:#x} ", text::register_name(arch, number));
        }
    }

    fn cgroup(&mut self, id: u64) -> &'a [u8] {
        let data = self.data;
        let paths = self.cgroups.get_or_insert_with(|| {
            let records = data.into_iter().flat_map(|data| {
                data.records()
                    .iter()
                    .filter(|record| record.kind == kind::CGROUP)
                    .map(|&record| data.parse(record))
            });
            records
                .filter_map(|record| {
                    if let Ok(Record::Cgroup { id, path }) = record {
                        Some((id, path))
                    } else {
                        None
                    }
                })
                .collect()
        });
        paths.get(&id).copied().unwrap_or(b"unknown")
    }
}

fn ipc(text: &mut Vec<u8>, event: &EventFormat, sample: &Sample) {
    if let Some(ipc) = sample
        .ipc
        .filter(|ipc| event.fields.has(Field::Ipc) && ipc.instructions != 0)
    {
        let hundredths = ipc.instructions.saturating_mul(100) / ipc.cycles;
        append!(
            text,
            " \t IPC: {}.{:02} ({}/{}) ",
            hundredths / 100,
            hundredths % 100,
            ipc.instructions,
            ipc.cycles
        );
    }
}
