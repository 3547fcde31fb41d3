//! The `--dlfilter` options of `ptframe decode`.

use crate::standard_output;
use anyhow::{Result, ensure};
use ptframe::internal::Job;
use ptframe_dlfilter::{Error, Library};
use ptframe_script::{Format, Options};
use ptframe_sdk::wants;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

#[derive(clap::Args)]
#[group(id = "dlfilter-arguments")]
#[command(next_help_heading = "Filters")]
pub struct Arguments {
    /// Let a shared object that was written for perf script choose the samples
    #[arg(long, value_name = "FILE")]
    dlfilter: Option<PathBuf>,
    /// An argument for that filter; give it once for each
    #[arg(
        long,
        value_name = "ARGUMENT",
        allow_hyphen_values = true,
        requires = "dlfilter"
    )]
    dlarg: Vec<OsString>,
}

impl Arguments {
    /// The bits of `ptframe_sdk::wants` that a filter needs. It can read a sample's cycles whether
    /// or not they are printed.
    pub fn wants(&self) -> u32 {
        if self.dlfilter.is_some() {
            // A filter may read any code of a sample's process.
            wants::CYCLES | ptframe::internal::WANTS_OWN_SPACES
        } else {
            0
        }
    }

    /// Prints the samples that the filter lets through, or all if there is none.
    pub fn write(&self, job: &Job, options: &Options) -> Result<()> {
        let written = match &self.dlfilter {
            None => job
                .write_lines(options, &mut standard_output::for_streaming()?)
                .map_err(Error::from),
            Some(path) => {
                ensure!(
                    options.format != Format::Ranges,
                    "--dlfilter chooses samples, and --format ranges has none"
                );
                let arguments: Vec<&[u8]> = self
                    .dlarg
                    .iter()
                    .map(|argument| argument.as_bytes())
                    .collect();
                crate::fatal::note_filter(path);
                job.write_filtered_lines(options, Library::load(path)?, &arguments)
            }
        };
        written.map_err(|error| match error {
            Error::Script(ptframe_script::Error::Io(error)) => {
                anyhow::Error::new(error).context("cannot write the output")
            }
            other => other.into(),
        })
    }
}
