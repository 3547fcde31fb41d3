//! The small state machines that mirror what the CPU remembers to compress its trace.

mod last_ip;
mod return_stack;

pub use last_ip::LastIp;
pub use return_stack::{ReturnStack, StackView};
