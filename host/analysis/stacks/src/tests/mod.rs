//! The rules of `docs/call-stacks.md`, one situation at a time.

mod calls;
mod gaps;
mod goroutines;
mod system;
mod traps;
