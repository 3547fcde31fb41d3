//! The `--dlfilter` options of `ptframe decode`.

use crate::run;
use anyhow::Result;
use ptframe_engine::Decoding;
use ptframe_script::Options;

#[derive(clap::Args)]
#[group(id = "dlfilter-arguments")]
pub struct Arguments {}

impl Arguments {
    pub fn wants(&self) -> u32 {
        0
    }

    /// Prints the samples that the filter lets through, or all if there is none.
    pub fn write(&self, decoding: &Decoding, options: &Options) -> Result<()> {
        ptframe_script::write(decoding, options, None, &mut run::unbuffered_output()?).map_err(|error| match error {
            ptframe_script::Error::Io(error) => anyhow::Error::new(error).context("cannot write the output"),
            other => other.into(),
        })
    }
}
