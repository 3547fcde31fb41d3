//! The options that `perf script` and `perf report` have for looking at the recording itself.

use super::decoding::DecodingArguments;
use crate::commands::dump;
use anyhow::{Result, ensure};
use ptframe::Trace;
use std::io::{self, Write};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(next_help_heading = "As in perf")]
pub struct PerfHabits {
    /// Print records and packets instead, as `ptframe dump` does
    #[arg(short = 'D', long, alias = "dump-unsorted-raw-trace")]
    dump_raw_trace: bool,
    /// First describe the recording, in lines that start with #
    #[arg(long, short_alias = 'I', alias = "show-info")]
    header: bool,
    /// Print only those lines
    #[arg(long)]
    header_only: bool,
}

impl PerfHabits {
    /// The ids of these options.
    pub const IDS: [&str; 3] = ["dump_raw_trace", "header", "header_only"];

    /// Does what the options ask for in place of the command's work, if they do.
    pub fn run_instead(
        &self,
        decoding: &DecodingArguments,
        is_text: bool,
    ) -> Result<Option<ExitCode>> {
        if !self.dump_raw_trace && !self.header_only {
            return Ok(None);
        }
        ensure!(is_text, "-D and --header-only print only text");
        let trace = decoding.source.open(&decoding.files, None)?;
        self.print_header(&trace, is_text)?;
        if !self.header_only {
            dump::print(&trace, &decoding.source)?;
        }
        Ok(Some(ExitCode::SUCCESS))
    }

    /// Whether the header is asked for.
    pub fn has_header(&self) -> bool {
        self.header || self.header_only
    }

    /// Prints the header, if it is asked for. `is_text` says whether the rest of the output is.
    pub fn print_header(&self, trace: &Trace, is_text: bool) -> Result<()> {
        if self.has_header() {
            ensure!(
                is_text,
                "--header goes only with text; `ptframe info --json` has its facts"
            );
            let mut out = io::stdout();
            out.write_all(ptframe::internal::header(trace).as_bytes())?;
            out.flush()?;
        }
        Ok(())
    }
}
