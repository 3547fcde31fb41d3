//! `ptframe plugins check`.

use super::print::say;
use super::supervisor::{DONE, TRYING, supervise};
use crate::arguments::{FileArguments, SourceArguments};
use anyhow::{Result, ensure};
use clap::{CommandFactory, builder::Resettable};
use ptframe_loader::Loader;
use ptframe_testkit::conformance::{self, Observer, Verdict};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(mut_arg("plugin", |plugin| plugin.hide(true).conflicts_with("library")))]
#[command(mut_arg("raw", |raw| raw.requires(Resettable::Reset)))]
#[command(mut_arg("raw", |raw| raw.help("A file of trace without perf's records")))]
pub struct Arguments {
    /// The plugin: a shared library, a manifest or a name. Give a recording after it for the checks
    /// of decoding
    library: String,
    /// How long the plugin may take over one try
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    timeout: u32,
    /// Run the checks in this process and show each try, as a debugger needs
    #[arg(long)]
    in_process: bool,
    #[command(flatten)]
    source: SourceArguments,
    #[command(flatten)]
    files: FileArguments,
}

/// Runs the checks, in a child process unless `--in-process` is given.
pub fn run(arguments: Arguments) -> Result<ExitCode> {
    if arguments.in_process {
        check(arguments)
    } else {
        supervise(arguments.timeout)
    }
}

/// Whether the command line names a recording. Only the parser knows, because the shared options
/// take `perf.data` when none is named.
fn names_recording() -> bool {
    let matches = crate::CommandLine::command().get_matches();
    let check = matches
        .subcommand_matches("plugins")
        .and_then(|plugins| plugins.subcommand_matches("check"));
    check.is_some_and(|check| check.contains_id("what"))
}

fn check(arguments: Arguments) -> Result<ExitCode> {
    let Arguments {
        library,
        mut source,
        files,
        ..
    } = arguments;
    let mut printer = Printer { failed: false };
    printer.trying("loading");
    let loaded = Loader::default().load(&library)?;
    let layout = match (loaded.has_layout, &loaded.library) {
        (true, _) => "every type matches the host's",
        (false, Some(_)) => {
            "the table's size matches; the library exports no layout to compare, as is usual in C"
        }
        (false, None) => "it is built in",
    };
    printer.finished("layout", Ok(layout.into()));
    conformance::check_tables(loaded.plugin, &mut printer);
    if names_recording() {
        printer.trying("opening the recording");
        source.plugin = Some(library);
        let trace = source.open(&files, None)?;
        crate::messages::tell_damage(&trace);
        ensure!(
            trace.plugin().is_some(),
            "{} holds no trace",
            source.path().display()
        );
        ptframe::internal::check_plugin(&trace, &mut printer);
    } else {
        _ = say("Give a recording too, to check decoding, splits and damaged input.");
    }
    printer.trying(DONE);
    Ok(ExitCode::from(u8::from(printer.failed)))
}

/// Prints a line for each try and each verdict.
struct Printer {
    failed: bool,
}

impl Observer for Printer {
    fn trying(&mut self, what: &str) {
        _ = say(&format!("{TRYING}{what}"));
    }

    fn finished(&mut self, check: &str, verdict: Verdict) {
        self.failed |= verdict.is_err();
        let line = match verdict {
            Ok(seen) => format!("ok      {check}: {seen}"),
            Err(fault) => format!("FAILED  {check}: {fault}"),
        };
        _ = say(&line);
    }

    fn not_tried(&mut self, check: &str, reason: &str) {
        _ = say(&format!("skipped {check}: {reason}"));
    }
}
