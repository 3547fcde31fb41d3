//! The `--weight` of the reports and exports that are made from call stacks.

use anyhow::{Result, ensure};
use ptframe::internal::Job;
use ptframe_report::Weight;

/// The values of `--weight`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum WeightName {
    Instructions,
    Time,
}

/// Returns the weight that was asked for, or else `default` if the trace allows it.
pub fn choose_weight(name: Option<WeightName>, default: Weight, job: &Job) -> Result<Weight> {
    match name {
        Some(WeightName::Time) => {
            ensure!(
                job.is_timed(),
                "--weight time needs timestamps on the recording's clock, and this trace has none; \
                 record on each CPU (without --per-thread), or use --weight instructions"
            );
            Ok(Weight::Time)
        }
        None if job.is_timed() => Ok(default),
        _ => Ok(Weight::Instructions),
    }
}
