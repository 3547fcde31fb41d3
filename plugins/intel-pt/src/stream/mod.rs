//! Joins the buffers of one AUX area into a stream of bytes, and divides that at its PSBs.
//!
//! A *span* is a part of a stream without a gap. An *interval* runs from one PSB to the next, or to
//! the end of its span. After a full buffer the CPU may go on without a PSB, and then the first
//! interval of the span has none.
//!
//! - `joined`: which bytes of which buffers make up a stream.
//! - `padding`: finds the zeros that perf adds to a buffer.
//! - `overlap`: finds the bytes that a snapshot repeats from the one before.
//! - `trace`: reads a stream's bytes, and finds its PSBs and intervals.
//! - `header`: recognises a PSB, and reads the state that follows it.

mod header;
mod joined;
mod overlap;
mod padding;
mod trace;

pub use header::PsbHeader;
pub use joined::JoinedBuffers;
pub use trace::{Interval, Next, Trace};
