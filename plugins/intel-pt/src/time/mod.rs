//! Works out the time in the trace, in TSC ticks, in the way that perf does.
//!
//! There are two times. The *coarse* time comes from TSC and MTC packets. It is cheap, and decides
//! which thread runs. The *fine* time also follows CYC packets, and is computed only when the
//! output shows times or cycles.
//!
//! - `timer`: keeps both times, and counts cycles.
//! - `tsc`, `crystal` and `cycles`: the arithmetic for TSC, MTC and CYC packets.
//! - `guests`: finds the offset between each guest's TSC and the host's.

mod crystal;
mod cycles;
mod guests;
mod timer;
mod tsc;

pub use guests::GuestOffsets;
pub use timer::{CarriedTime, Timer};
pub use tsc::{GuestOffsetFn, time_of_psb};
