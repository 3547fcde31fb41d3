//! Tests of the decoder against a mock host. The traces are written by hand; real ones are in the
//! peers suite.

mod contradictions;
mod cortex_m;
mod ete;
mod etm3;
mod etm4;
mod fast_path;
mod framing;
mod instructions;
mod losses;
mod recordings;
mod shared_sinks;
mod snapshots;
mod splits;
mod support;
mod threads;
mod time;
mod trace_ends;
