//! The options that say how a report is printed.

use ptframe_report::text::Style;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct PrintingArguments {
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Do not shorten long C++ and Rust names
    #[arg(long)]
    full_names: bool,
    /// Accepted for perf's sake: a report always goes to standard output
    #[arg(long)]
    stdio: bool,
}

impl PrintingArguments {
    pub fn style(&self) -> Style {
        Style {
            full_names: self.full_names,
        }
    }

    /// How many rows `--limit` asks for. Without it, text has `shown`, and JSON all.
    pub fn rows(&self, limit: Option<usize>, shown: usize) -> usize {
        limit_or(limit, if self.json { usize::MAX } else { shown })
    }
}

/// The value of `--limit`, in which 0 stands for all.
pub fn limit_or(limit: Option<usize>, default: usize) -> usize {
    match limit {
        None => default,
        Some(0) => usize::MAX,
        Some(limit) => limit,
    }
}
