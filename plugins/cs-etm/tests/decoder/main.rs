//! Tests of the decoder against a mock host. The traces are written by hand; real ones are in the
//! peers suite.

mod ete;
mod etm3;
mod etm4;
mod framing;
mod instructions;
mod recordings;
mod snapshots;
mod splits;
mod support;
