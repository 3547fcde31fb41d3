//! The options that choose what `decode` prints. They have the names that `perf script` uses.

use clap::ValueEnum;
use ptframe_samples::Itrace;
use ptframe_script::Sideband;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArguments {
    /// Which samples to make from the trace, in perf's letters: be for all branches and errors
    /// [default: calls, errors and events]
    #[arg(long, value_name = "LETTERS", num_args = 0..=1, require_equals = true)]
    pub itrace: Option<Option<Itrace>>,
    /// Make no samples from the trace
    #[arg(long)]
    pub no_itrace: bool,
    /// The fields to print, as in perf: a list, or +FIELD and -FIELD, with an optional TYPE: before
    /// it
    #[arg(short = 'F', long, value_name = "FIELDS", allow_hyphen_values = true)]
    pub fields: Vec<String>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Print every instruction, as bytes or disassembled
    #[arg(long, value_name = "STYLE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "raw")]
    pub insn_trace: Option<InstructionStyle>,
    /// Disassemble, in place of printing bytes. Alone, it is --insn-trace=disasm
    #[arg(long)]
    pub xed: bool,
    /// The syntax of x86 disassembly
    #[arg(short = 'M', long = "disassembler-style", value_name = "SYNTAX")]
    #[arg(value_enum, default_value_t = X86Syntax::Att)]
    pub syntax: X86Syntax,
    /// Print times with nine decimals
    #[arg(long)]
    pub ns: bool,
    /// Print times from the first sample
    #[arg(long, conflicts_with = "deltatime")]
    pub reltime: bool,
    /// Print times from the sample before
    #[arg(long)]
    pub deltatime: bool,
    /// Print whole paths in source lines
    #[arg(long)]
    pub full_source_path: bool,
    /// Print the kernel's file in place of [kernel.kallsyms]
    #[arg(long)]
    pub show_kernel_path: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Call stacks")]
pub struct StackArguments {
    /// Print each call, indented by its depth
    #[arg(long)]
    pub call_trace: bool,
    /// Print each call and each return, indented by its depth
    #[arg(long)]
    pub call_ret_trace: bool,
    /// Only these functions and what they call
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub graph_function: Vec<String>,
    /// Leave out call chains
    #[arg(short = 'G', long)]
    pub hide_call_graph: bool,
    /// Print at most N frames of a call chain
    #[arg(long, value_name = "N")]
    pub max_stack: Option<usize>,
    /// End a call chain with any of these functions
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub stop_bt: Vec<String>,
    /// Add inlined functions to call chains
    #[arg(long, overrides_with = "no_inline")]
    pub inline: bool,
    /// Leave them out [default]
    #[arg(long)]
    pub no_inline: bool,
    /// List the instructions of at most N blocks with -F brstackinsn
    #[arg(long, value_name = "N")]
    pub max_blocks: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// The text of `perf script`
    Text,
    /// One JSON object a line
    Jsonl,
    /// STREAM START END INSTRUCTIONS LEVEL for each straight run
    Ranges,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum InstructionStyle {
    Raw,
    Disasm,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum X86Syntax {
    Att,
    Intel,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Records to print among the samples")]
pub struct SidebandArguments {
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
    /// The kinds of record whose option is given.
    pub fn chosen(&self) -> Vec<Sideband> {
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
