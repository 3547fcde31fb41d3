//! `ptframe decode`.

use crate::arguments::DecodingArguments;
use crate::diagnosis::Demand;
use crate::run::{self, Needs};
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use ptframe_samples::Itrace;
use ptframe_script::{Field, FieldSelection, Options, Sideband, TextOptions};
use ptframe_sdk::Syntax;
use std::process::ExitCode;

/// perf's limit on the frames that it prints.
const DEFAULT_MAX_STACK: usize = 127;
const CALL_TRACE_DSO_WIDTH: usize = 50;

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Arguments {
    #[command(flatten)]
    decoding: DecodingArguments,
    #[command(flatten)]
    output: OutputArguments,
    #[command(flatten)]
    stacks: StackArguments,
    #[command(flatten)]
    sideband: SidebandArguments,
    #[command(flatten)]
    dlfilter: super::dlfilter::Arguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
struct OutputArguments {
    /// Which samples to make from the trace, in perf's letters: be for all branches and errors [default: calls, errors
    /// and events]
    #[arg(long, value_name = "LETTERS", num_args = 0..=1, require_equals = true)]
    itrace: Option<Option<Itrace>>,
    /// Make no samples from the trace
    #[arg(long)]
    no_itrace: bool,
    /// The fields to print, as in perf: a list, or +FIELD and -FIELD, with an optional TYPE: before it
    #[arg(short = 'F', long, value_name = "FIELDS", allow_hyphen_values = true)]
    fields: Vec<String>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Print every instruction, as bytes or disassembled
    #[arg(long, value_name = "STYLE", num_args = 0..=1, require_equals = true, default_missing_value = "raw")]
    insn_trace: Option<InstructionStyle>,
    /// The syntax of x86 disassembly
    #[arg(short = 'M', long = "disassembler-style", value_name = "SYNTAX", value_enum, default_value_t = X86Syntax::Att)]
    syntax: X86Syntax,
    /// Print times with nine decimals
    #[arg(long)]
    ns: bool,
    /// Print times from the first sample
    #[arg(long, conflicts_with = "deltatime")]
    reltime: bool,
    /// Print times from the sample before
    #[arg(long)]
    deltatime: bool,
    /// Print whole paths in source lines
    #[arg(long)]
    full_source_path: bool,
    /// Print the kernel's file in place of [kernel.kallsyms]
    #[arg(long)]
    show_kernel_path: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Call stacks")]
struct StackArguments {
    /// Print each call, indented by its depth
    #[arg(long)]
    call_trace: bool,
    /// Print each call and each return, indented by its depth
    #[arg(long)]
    call_ret_trace: bool,
    /// Only these functions and what they call
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    graph_function: Vec<String>,
    /// Leave out call chains
    #[arg(short = 'G', long)]
    hide_call_graph: bool,
    /// Print at most N frames of a call chain
    #[arg(long, value_name = "N")]
    max_stack: Option<usize>,
    /// End a call chain with any of these functions
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    stop_bt: Vec<String>,
    /// Add inlined functions to call chains
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,
    /// Leave them out [default]
    #[arg(long)]
    no_inline: bool,
    /// List the instructions of at most N blocks with -F brstackinsn
    #[arg(long, value_name = "N")]
    max_blocks: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// The text of `perf script`
    Text,
    /// One JSON object a line
    Jsonl,
    /// STREAM START END INSTRUCTIONS LEVEL for each straight run
    Ranges,
}

#[derive(Clone, Copy, ValueEnum)]
enum InstructionStyle {
    Raw,
    Disasm,
}

#[derive(Clone, Copy, ValueEnum)]
enum X86Syntax {
    Att,
    Intel,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Records to print among the samples")]
struct SidebandArguments {
    /// FORK, COMM and EXIT
    #[arg(long)]
    show_task_events: bool,
    /// MMAP and MMAP2
    #[arg(long)]
    show_mmap_events: bool,
    /// Context switches
    #[arg(long)]
    show_switch_events: bool,
    /// NAMESPACES
    #[arg(long)]
    show_namespace_events: bool,
    /// CGROUP
    #[arg(long)]
    show_cgroup_events: bool,
    /// LOST
    #[arg(long)]
    show_lost_events: bool,
    /// FINISHED_ROUND
    #[arg(long)]
    show_round_events: bool,
    /// KSYMBOL and BPF_EVENT
    #[arg(long)]
    show_bpf_events: bool,
    /// KSYMBOL and TEXT_POKE
    #[arg(long)]
    show_text_poke_events: bool,
}

impl SidebandArguments {
    fn chosen(&self) -> Vec<Sideband> {
        let choices = [
            (self.show_task_events, Sideband::Tasks),
            (self.show_mmap_events, Sideband::Mappings),
            (self.show_switch_events, Sideband::Switches),
            (self.show_namespace_events, Sideband::Namespaces),
            (self.show_cgroup_events, Sideband::Cgroups),
            (self.show_lost_events, Sideband::Lost),
            (self.show_round_events, Sideband::Rounds),
            (self.show_bpf_events, Sideband::Bpf),
            (self.show_text_poke_events, Sideband::TextPokes),
        ];
        let chosen = choices.into_iter().filter(|&(is_chosen, _)| is_chosen);
        chosen.map(|(_, sideband)| sideband).collect()
    }
}

impl OutputArguments {
    fn resolve(self, stacks: StackArguments, sideband: Vec<Sideband>) -> Result<Options> {
        let (mut fields, mut itrace) = (
            FieldSelection::default(),
            self.itrace
                .map(|letters| letters.unwrap_or(Itrace::SCRIPT_DEFAULT)),
        );
        if let Some(style) = self.insn_trace {
            fields.apply(match style {
                InstructionStyle::Raw => "+insn,-event,-period",
                InstructionStyle::Disasm => "+disasm,-event,-period",
            })?;
            itrace.get_or_insert(Itrace::NONE).add("i1ie")?;
        }
        let traces_calls = stacks.call_trace || stacks.call_ret_trace;
        if traces_calls {
            fields.apply("-ip,-addr,-event,-period,+callindent")?;
            itrace.get_or_insert(Itrace::NONE).add("cewp")?;
        }
        if stacks.call_ret_trace {
            fields.apply("+flags")?;
            itrace.get_or_insert(Itrace::NONE).add("r")?;
        }
        for list in &self.fields {
            fields.apply(list).with_context(|| format!("-F {list}"))?;
        }
        let mut itrace = if self.no_itrace {
            Itrace::NONE
        } else {
            itrace.unwrap_or(Itrace::SCRIPT_DEFAULT)
        };
        itrace.depths = fields.has_anywhere(Field::CallIndent) || !stacks.graph_function.is_empty();
        let text = TextOptions {
            fields,
            nanoseconds: self.ns || self.insn_trace.is_some() || traces_calls,
            relative_time: self.reltime,
            delta_time: self.deltatime,
            syntax: match self.syntax {
                X86Syntax::Att => Syntax::Usual,
                X86Syntax::Intel => Syntax::Vendor,
            },
            full_source_paths: self.full_source_path,
            kernel_paths: self.show_kernel_path,
            hide_call_chains: stacks.hide_call_graph,
            max_stack: stacks
                .max_stack
                .unwrap_or(DEFAULT_MAX_STACK.max(itrace.chain_length)),
            stop_at: stacks.stop_bt,
            inlined_frames: stacks.inline,
            max_blocks: stacks.max_blocks.filter(|&most| most != 0),

            dso_width: stacks.call_trace.then_some(CALL_TRACE_DSO_WIDTH),
            disassembler: None,
            sideband,
        };
        let format = match self.format {
            Format::Text => ptframe_script::Format::Text,
            Format::Jsonl => ptframe_script::Format::JsonLines,
            Format::Ranges => ptframe_script::Format::Ranges,
        };
        ensure!(
            stacks.graph_function.is_empty() || format != ptframe_script::Format::Ranges,
            "--graph-function chooses samples, and --format ranges has none"
        );
        Ok(Options {
            format,
            itrace,
            graph_functions: stacks.graph_function,
            text,
        })
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut options = arguments
        .output
        .resolve(arguments.stacks, arguments.sideband.chosen())?;
    let needs = Needs {
        wants: options.wants() | arguments.dlfilter.wants(),
        demand: Demand::Samples,
        streams_to_output: true,
    };
    let ((), outcome) = run::decode(&arguments.decoding, needs, |job| {
        options.text.disassembler = job.disassembler();
        arguments.dlfilter.write(job, &options)
    })?;
    Ok(outcome.tell())
}
