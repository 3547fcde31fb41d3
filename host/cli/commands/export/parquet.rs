//! `--format parquet`.

use super::{Arguments, export_stream};
use crate::run::Needs;
use anyhow::Result;
use ptframe::internal::diagnosis::Demand;
use ptframe::{Table, TableOptions};
use std::process::ExitCode;

/// Writes one table.
pub fn export(arguments: &Arguments) -> Result<ExitCode> {
    let options = table_options(arguments)?;
    let needs = Needs {
        wants: options.wants(),
        demand: Demand::of_table(options.table),
        ..Needs::default()
    };
    export_stream(arguments, needs, |job, out| {
        match job.write_parquet(&options, out) {
            // The cause tells a closed pipe or a full disk.
            Err(ptframe_tables::Error::Io(cause)) => Err(cause.into()),
            written => Ok(written?),
        }
    })
}

/// The library's options, which have been checked.
fn table_options(arguments: &Arguments) -> Result<TableOptions> {
    let given = &arguments.table;
    let table = match &given.table {
        Some(name) => name.parse().map_err(anyhow::Error::msg)?,
        None => Table::Samples,
    };
    let mut options = TableOptions::new(table);
    options.columns.clone_from(&given.columns);
    options.query = arguments.reports.query_of_table()?;
    options.itrace = given.itrace.as_deref().map(str::parse).transpose()?;
    options.schema()?;
    Ok(options)
}
