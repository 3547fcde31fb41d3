//! `ptframe annotate`.

use super::decode::X86Syntax;
use crate::arguments::{
    ClockArguments, DecodingArguments, PrintingArguments, QueryArguments, limit_or,
};
use crate::run::{self, Needs};
use anyhow::Result;
use ptframe::AnnotationOptions;
use ptframe_report::{Reporter, Summand, json, text};
use std::io::{self, Write};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(mut_arg("inline", |inline| inline.help("Let --function match inlined copies too")))]
pub struct Arguments {
    /// Show the function NAME, which may be inlined [default: the hottest functions]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Show the N hottest functions, or all for 0 [default: 3]
    #[arg(long, value_name = "N", conflicts_with = "function")]
    limit: Option<usize>,
    /// Show the instructions too
    #[arg(long, alias = "asm")]
    assembly: bool,
    /// The syntax of x86 assembly
    #[arg(short = 'M', long = "disassembler-style", value_name = "SYNTAX")]
    #[arg(value_enum, default_value_t = X86Syntax::Att)]
    syntax: X86Syntax,
    /// List every inlined function, however little it ran
    #[arg(long)]
    all_inlined: bool,
    #[command(flatten)]
    decoding: DecodingArguments,
    #[command(flatten)]
    clock: ClockArguments,
    #[command(flatten)]
    query: QueryArguments,
    #[command(flatten)]
    printing: PrintingArguments,
}

/// Prints source with its counts.
pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    arguments.clock.apply_to(&mut arguments.decoding);
    let mut options = AnnotationOptions::default();
    options.functions = limit_or(arguments.limit, options.functions);
    options.assembly = arguments.assembly;
    options.intel_syntax = matches!(arguments.syntax, X86Syntax::Intel);
    let query = arguments.query.to_query(arguments.function.as_ref());
    let needs = Needs::of(Reporter::wants_for_annotation(&query));
    let summand = Some(Summand::Annotation);
    let (annotation, outcome) = run::report(
        &arguments.decoding,
        &query,
        needs,
        summand,
        |_, reporter| Ok(reporter.annotate(&options)?),
    )?;
    let mut out = Vec::new();
    if arguments.printing.json {
        json::write(&annotation, &mut out)?;
    } else {
        let style = arguments.printing.style();
        let detail = text::Detail {
            all_inlined: arguments.all_inlined,
            all_assembly: arguments.assembly || arguments.function.is_some(),
        };
        text::annotation(&annotation, detail, style, &mut out)?;
    }
    io::stdout().write_all(&out)?;
    Ok(crate::messages::tell_outcome(outcome))
}
