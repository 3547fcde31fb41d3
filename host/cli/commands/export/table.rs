//! The options of `--format parquet`.

use anyhow::{Result, ensure};

#[derive(clap::Args)]
#[command(next_help_heading = "Parquet")]
pub struct TableArguments {
    /// What a row is [default: samples]
    #[arg(long, value_name = "samples|calls|edges|functions|gaps")]
    pub table: Option<String>,
    /// The columns, or with + and - changes to the usual ones, as in +file,+line
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub columns: Vec<String>,
    /// The samples, as for `decode` [default: b]. Other tables and formats take only T, which
    /// treats CoreSight's timestamps as the kernel's time
    #[arg(long, value_name = "LETTERS")]
    pub itrace: Option<String>,
}

impl TableArguments {
    /// Whether `--itrace` has only the letter that applies to all formats.
    pub fn only_trusts_timestamps(&self) -> bool {
        self.itrace.as_deref() == Some("T")
    }

    /// Refuses these options, for any other format.
    pub fn refuse(&self) -> Result<()> {
        ensure!(
            self.table.is_none() && self.columns.is_empty(),
            "--table and --columns apply only to --format parquet"
        );
        ensure!(
            self.itrace.is_none() || self.only_trusts_timestamps(),
            "--itrace takes only T, unless the format is parquet"
        );
        Ok(())
    }
}
