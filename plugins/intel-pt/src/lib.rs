//! Decodes Intel Processor Trace.
//!
//! The trace holds only what the code cannot tell: whether each conditional branch was taken, where
//! each indirect one went, and what interrupted the program. The layers, from the bottom:
//!
//! - `settings`: how the trace was recorded.
//! - `packet`: parses and prints packets.
//! - `state`: the last IP and the return stack, with which the CPU compresses its trace.
//! - `stream`: joins buffers, and divides them at PSBs into *intervals* that decode on their own.
//! - `time`: follows the timing packets.
//! - `pebs`: turns PEBS records in the trace into samples.
//! - `flow`: walks the code as the packets direct, and reports edges and events. The module
//!   `flow::fast_path` has a worked example.
//! - `decoder`: the plugin's interface to the host.

mod decoder;
mod flow;
mod packet;
mod pebs;
mod settings;
mod state;
mod stream;
mod time;

pub use decoder::IntelPt;
