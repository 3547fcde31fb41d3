//! Reads and prints the raw samples of Linux tracepoints, kprobes and uprobes.
//!
//! The kernel describes each of them in a `format` file of tracefs. The file lists the fields of a
//! sample, and ends with a `print fmt`: a printf format whose arguments are C expressions.
//!
//! ```text
//! field:pid_t pid;  offset:8;  size:4;  signed:1;
//! print fmt: "pid=%d %s", REC->pid, REC->pid ? "task" : "idle"
//! ```
//!
//! [`Tracepoint::parse`] reads such a file once, and [`Tracepoint::print`] evaluates the format for
//! each sample. This crate knows nothing of perf.data.
//!
//! # Why the interpreter is hand-written
//! - perf uses libtraceevent, which is C under the LGPL. ptframe is under MIT OR Apache-2.0, and
//!   would either take on that licence's terms or need the library wherever it runs.
//! - The crate `tracepoint_decode` 0.5 reads the fields, but keeps `print fmt` as a string.
//! - The `traceevent` library in Arm's LISA has an interpreter in Rust, but is not on crates.io.
//!
//! # Modules
//! - `tracepoint`, `field` and `kernel` hold the public types.
//! - `tokens` and `parser` turn a `print fmt` into the tree of `expression`.
//! - `evaluate` computes the arguments, and `printf` and `pointer` format them.
//! - `integer` and `bytes` hold C's integer types and small helpers.

mod bytes;
mod evaluate;
mod expression;
mod field;
mod integer;
mod kernel;
mod parser;
mod pointer;
mod printf;
mod tokens;
mod tracepoint;

pub use bytes::ByteOrder;
pub use field::{Field, FieldKind};
pub use kernel::{Kernel, KernelSymbols};
pub use tracepoint::Tracepoint;
