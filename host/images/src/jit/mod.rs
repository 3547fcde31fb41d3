//! Code that was compiled while the program ran.

pub(crate) mod perf_map;
