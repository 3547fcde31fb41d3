//! Profiles for BOLT, AutoFDO and LLVM: for each binary, how often each range ran and each branch was taken.
//!
//! [`collect`] counts a recording's edges (`trace`) or its recorded branch stacks (`branch_stacks`), and gives each
//! address the number that the format wants (`collector`). A [`ProfileSet`] sums the results and names their files.

mod branch_stacks;
mod collector;
mod parse;
mod profile;
mod runs;
mod set;
mod trace;
mod why_empty;

pub use parse::{ParseError, looks_like_profile, parse};
pub use profile::{BinaryIdentity, BranchCount, BranchEnds, Format, Profile};
pub use set::ProfileSet;
pub use why_empty::why_empty;

use ptframe_engine::Decoding;

#[derive(Clone, Copy)]
pub struct Options {
    pub format: Format,
    /// Count AutoFDO's addresses from the first loadable segment, as its older versions do, not from the file's start.
    pub from_first_segment: bool,
}

pub struct Collected {
    pub profiles: Vec<Profile>,
    pub warnings: Vec<String>,
}

/// A profile for each binary that ran. Sampled branch stacks count only where there is no trace to give exact counts.
pub fn collect(decoding: &Decoding, options: Options) -> std::io::Result<Collected> {
    let mut collector = collector::Collector::new(decoding.session(), options);
    trace::count(decoding, &mut collector)?;
    if collector.is_empty() {
        branch_stacks::count(decoding, &mut collector);
    }
    Ok(collector.finish())
}
