//! Checks whether a machine can trace, and chooses the arguments of `perf record`.
//!
//! `system` reads `/sys` and `/proc` under any root, so that tests can make them up. Nothing here runs a program.

mod buffers;
mod cpu;
mod event;
mod plan;
mod system;
mod terms;

pub use cpu::is_broadwell;
pub use event::Tracer;
pub use plan::{Plan, Request, plan};
pub use system::System;
pub use terms::terms;
