//! Delivers the trace of all streams, and the records, in order.
//!
//! A worker keeps each segment that it decodes as a list of chunks (`decoded_segment`). The `merge`
//! cuts the chunks of all streams into windows of time, and the `scheduler` hands each [`Window`]
//! to a worker again, where a [`Consumer`] walks it. What that writes goes through an [`Output`],
//! which restores the order.

mod chunk;
mod consumer;
mod decoded_segment;
mod merge;
mod missing_files;
mod output;
mod progress;
mod scheduler;
mod spill;
mod tournament;
mod window;

pub use consumer::{At, Consumer, Order};
pub use output::Output;
pub use scheduler::Written;
pub use window::Window;
