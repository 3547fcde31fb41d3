//! Decodes RISC-V E-Trace 2.0 in the standard's unformatted encapsulation.
//!
//! The crate `riscv-etrace` reads the payloads and works out the path between two sync points. This
//! plugin shows what a wrapper around such a decoder adds: streams, sync points, code from the
//! host, edges, and recovery from damage.
//!
//! - `settings`: the encoder's parameters, which the trace does not hold.
//! - `packet`: splits the trace into packets. `dump` prints them.
//! - `index`: finds the harts and their sync points.
//! - `code`: gives the crate's tracer its instructions.
//! - `path`: turns the tracer's addresses into edges.
//! - `flow`: follows the packets of a segment.
//! - `decoder`: the plugin's interface to the host.

#![forbid(unsafe_code)]

mod code;
mod decoder;
mod dump;
mod flow;
mod index;
mod packet;
mod path;
mod settings;

pub use decoder::ETrace;
