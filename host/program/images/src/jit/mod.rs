//! Code that was compiled while the program ran.

mod jitdump;
pub(crate) mod perf_map;

pub use jitdump::{JitCode, Jitdump, is_jitdump};
