//! The one letter of perf's `--itrace` that matters to commands that make no samples.

use super::decoding::DecodingArguments;

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub struct ClockArguments {
    /// Treat CoreSight's timestamps as the kernel's time, where the recording does not say they are
    #[arg(long, value_name = "T", value_parser = ["T"], hide_possible_values = true)]
    itrace: Option<String>,
}

impl ClockArguments {
    pub fn apply_to(&self, decoding: &mut DecodingArguments) {
        decoding.source.trusts_timestamps = self.itrace.is_some();
    }
}
