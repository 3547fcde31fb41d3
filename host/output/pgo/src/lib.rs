//! Profiles for BOLT, AutoFDO and LLVM: for each binary, how often each range ran and each branch
//! was taken.
//!
//! [`collect`] counts a recording's edges (`trace`), a plugin's own samples (`samples`) or its
//! recorded branch stacks (`branch_stacks`). `addresses` gives the addresses that the format wants,
//! `collector` sorts the counts by binary, and `runs` joins them into ranges. A [`ProfileSet`] sums
//! the results and names their files.

mod addresses;
mod branch_stacks;
mod collector;
mod missing_files;
mod parse;
mod profile;
mod runs;
mod samples;
mod set;
mod trace;
mod why_empty;

pub use addresses::Options;
pub use collector::Collected;
pub use parse::{ParseError, looks_like_profile, parse};
pub use profile::{BinaryIdentity, BranchCount, BranchEnds, Format, Profile};
pub use set::ProfileSet;
pub use why_empty::why_empty;

use ptframe_engine::Decoding;

/// Makes a profile for each binary that ran. Sampled branch stacks count only if there is no trace
/// to give exact counts.
pub fn collect(decoding: &Decoding, options: Options) -> std::io::Result<Collected> {
    let format = options.format;
    let mut collector = collector::Collector::new(decoding.session(), options);
    if decoding.has_flow() {
        trace::count(decoding, &mut collector)?;
    } else {
        samples::count(decoding, format, &mut collector)?;
    }
    if collector.is_empty() {
        branch_stacks::count(decoding, &mut collector);
    }
    Ok(collector.finish())
}
