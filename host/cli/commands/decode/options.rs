//! Turns the options of `decode` into the settings of the printer.

use super::arguments::{
    Format, InstructionStyle, OutputArguments, SidebandArguments, StackArguments, X86Syntax,
};
use anyhow::{Context, Result, ensure};
use ptframe_samples::Itrace;
use ptframe_script::{Field, FieldSelection, Options, TextOptions};
use ptframe_sdk::Syntax;

/// perf's limit on the frames that it prints.
const DEFAULT_MAX_STACK: usize = 127;
/// The width of the binary's column in perf's `--call-trace`.
const CALL_TRACE_DSO_WIDTH: usize = 50;

/// Returns the settings, or an error for options that are malformed or do not go together.
pub fn resolve(
    mut output: OutputArguments,
    stacks: StackArguments,
    sideband: &SidebandArguments,
) -> Result<Options> {
    let traces_calls = stacks.call_trace || stacks.call_ret_trace;
    if output.xed && output.itrace.is_none() && output.fields.is_empty() && !traces_calls {
        output.insn_trace = Some(InstructionStyle::Disasm);
    }
    let fields = fields(&output, &stacks)?;
    let mut itrace = itrace(&output, &stacks)?;
    itrace.depths = fields.has_anywhere(Field::CallIndent) || !stacks.graph_function.is_empty();
    let default_max_stack = DEFAULT_MAX_STACK.max(itrace.chain_length);
    let text = TextOptions {
        fields,
        nanoseconds: output.ns || output.insn_trace.is_some() || traces_calls,
        relative_time: output.reltime,
        delta_time: output.deltatime,
        syntax: match output.syntax {
            X86Syntax::Att => Syntax::Usual,
            X86Syntax::Intel => Syntax::Vendor,
        },
        full_source_paths: output.full_source_path,
        kernel_paths: output.show_kernel_path,
        hide_call_chains: stacks.hide_call_graph,
        max_stack: stacks.max_stack.unwrap_or(default_max_stack),
        stop_at: stacks.stop_bt,
        inlined_frames: stacks.inline,
        max_blocks: stacks.max_blocks.filter(|&blocks| blocks != 0),
        dso_width: stacks.call_trace.then_some(CALL_TRACE_DSO_WIDTH),
        disassembler: None,
        sideband: sideband.chosen(),
    };
    let format = match output.format {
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

/// Returns the fields to print: those that the `--*-trace` options imply, changed by each `-F`.
fn fields(output: &OutputArguments, stacks: &StackArguments) -> Result<FieldSelection> {
    let mut fields = FieldSelection::default();
    match output.insn_trace {
        Some(InstructionStyle::Raw) => fields.apply("+insn,-event,-period")?,
        Some(InstructionStyle::Disasm) => fields.apply("+disasm,-event,-period")?,
        None => {}
    }
    if stacks.call_trace || stacks.call_ret_trace {
        fields.apply("-ip,-addr,-event,-period,+callindent")?;
    }
    if stacks.call_ret_trace {
        fields.apply("+flags")?;
    }
    for list in &output.fields {
        fields.apply(list).with_context(|| format!("-F {list}"))?;
    }
    if output.xed {
        fields.apply("-insn,+disasm")?;
    }
    Ok(fields)
}

/// Returns the samples to make: those of `--itrace`, and those that the `--*-trace` options imply.
fn itrace(output: &OutputArguments, stacks: &StackArguments) -> Result<Itrace> {
    let mut itrace = output
        .itrace
        .clone()
        .map(|letters| letters.unwrap_or(Itrace::SCRIPT_DEFAULT));
    if output.insn_trace.is_some() {
        itrace.get_or_insert(Itrace::NONE).add("i1ie")?;
    }
    if stacks.call_trace || stacks.call_ret_trace {
        itrace.get_or_insert(Itrace::NONE).add("cewp")?;
    }
    if stacks.call_ret_trace {
        itrace.get_or_insert(Itrace::NONE).add("r")?;
    }
    if output.no_itrace {
        return Ok(Itrace::NONE);
    }
    Ok(itrace.unwrap_or(Itrace::SCRIPT_DEFAULT))
}
