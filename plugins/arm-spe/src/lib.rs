//! Decodes the records of Arm's Statistical Profiling Extension (SPE).
//!
//! SPE follows one operation in every few thousand through the pipeline, and writes a record of it:
//! its address, its data, its latency, and what it has missed. There is no flow, so this plugin
//! reports only samples.
//!
//! - `packet`: the packets. `dump` prints them as perf does.
//! - `record`: joins packets into records.
//! - `settings`: how the trace was recorded, and on which CPUs.
//! - `trace`: joins buffers into a stream, and finds its collisions. `sync` finds its sync points.
//! - `sample`: the kinds of sample, and which a record is of. `data_source` tells where its data
//!   came from.
//! - `segment`: reports the records of a segment.
//! - `disassemble`: prints A64 instructions.
//! - `decoder`: the plugin's interface to the host.

#![forbid(unsafe_code)]

mod data_source;
mod decoder;
mod disassemble;
mod dump;
mod packet;
mod record;
mod sample;
mod segment;
mod settings;
mod sync;
mod trace;

pub use decoder::ArmSpe;
