//! `ptframe decode`.

mod arguments;
mod dlfilter;
mod options;

pub use arguments::X86Syntax;

use crate::arguments::{DecodingArguments, PerfHabits, whole_names};
use crate::run::{self, Needs};
use anyhow::Result;
use arguments::{OutputArguments, SidebandArguments, StackArguments};
use ptframe::internal::diagnosis::Demand;
use std::process::ExitCode;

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
    dlfilter: dlfilter::Arguments,
    #[command(flatten)]
    habits: PerfHabits,
}

/// Prints the recording's samples on standard output.
pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut options = options::resolve(arguments.output, arguments.stacks, &arguments.sideband)?;
    let is_text = options.format == ptframe_script::Format::Text;
    if let Some(status) = arguments.habits.run_instead(&arguments.decoding, is_text)? {
        return Ok(status);
    }
    let needs = Needs {
        wants: options.wants() | arguments.dlfilter.wants(),
        demand: Demand::Samples {
            has_branches: options.itrace.branches
                && !options.itrace.calls
                && !options.itrace.returns,
        },
        streams_to_output: true,
    };
    let ((), outcome) = run::decode(&arguments.decoding, needs, |job| {
        let trace = job.trace();
        options.graph_functions = whole_names(&options.graph_functions, trace);
        options.text.stop_at = whole_names(&options.text.stop_at, trace);
        arguments.habits.print_header(trace, is_text)?;
        options.text.disassembler = job.disassembler();
        arguments.dlfilter.write(job, &options)
    })?;
    Ok(crate::messages::tell_outcome(outcome))
}
