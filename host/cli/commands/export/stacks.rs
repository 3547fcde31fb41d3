//! The export formats that are made from call stacks.

use anyhow::{Result, bail};
use ptframe_engine::Decoding;
use std::io::Write;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StackFormat {
    Html,
    Folded,
    Perfetto,
}

#[derive(clap::Args)]
pub struct StackArguments {}

impl StackArguments {
    /// What `format` needs from the decoder: bits from `ptframe_sdk::wants`.
    pub fn wants(&self, _format: StackFormat) -> u32 {
        0
    }

    pub fn write(&self, _format: StackFormat, _decoding: &Decoding, _out: &mut (dyn Write + Send)) -> Result<()> {
        bail!("this format is not implemented")
    }
}
