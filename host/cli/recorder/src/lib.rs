//! Checks whether a machine can trace, and chooses the arguments of `perf record`.
//!
//! [`plan()`] turns a [`Request`] into a [`Plan`]. Nothing here runs a program, and [`System`]
//! reads `/sys` and `/proc` under any root, so that tests can make up a machine.
//!
//! - `planner` puts the arguments together.
//! - `tracer` detects the trace hardware, `event` chooses its settings, `filter` its address
//!   filters, and `buffers` sizes perf's ring buffers.

mod buffers;
mod event;
mod file_capabilities;
mod filter;
mod plan;
mod planner;
mod request;
mod system;
mod tracer;

pub use plan::Plan;
pub use planner::plan;
pub use request::{Function, Request};
pub use system::System;
pub use tracer::Tracer;
