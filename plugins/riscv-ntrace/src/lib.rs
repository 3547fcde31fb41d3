//! Decodes RISC-V N-Trace 1.0, the trace that is based on Nexus.
//!
//! Each message counts the halfwords of code that have run since the one before. In branch mode a
//! taken branch ends that run, and in history mode a message has a bit for each conditional branch.
//! The decoder needs to be told neither the mode nor which compressions are on.
//!
//! - `message`: what a message says. `parser` reads messages, and `dump` prints them.
//! - `settings`: what the trace does not say about itself.
//! - `run`: walks the code as far as a count and a history lead.
//! - `flow`: follows the messages of a segment.
//! - `decoder`: the plugin's interface to the host.

#![forbid(unsafe_code)]

mod decoder;
mod dump;
mod flow;
mod message;
mod parser;
mod run;
mod settings;

pub use decoder::NTrace;
