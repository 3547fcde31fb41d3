//! `ptframe plugins`.

use anyhow::Result;
use std::io::{self, Write};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_arguments: Arguments) -> Result<ExitCode> {
    let mut out = io::stdout().lock();
    for plugin in ptframe_loader::built_ins() {
        let info = plugin.info();
        writeln!(out, "{} {}: {} (built in)", info.name.to_text(), info.version.to_text(), info.summary.to_text())?;
        for option in info.options.iter() {
            writeln!(out, "  --option {}=  {}", option.key.to_text(), option.value.to_text())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
