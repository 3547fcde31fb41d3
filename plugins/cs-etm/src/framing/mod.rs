//! Undoes the CoreSight formatter (Arm IHI 0029), which interleaves the trace of many trace units
//! in 16-byte frames.
//!
//! `frame_reader` finds the frames in a buffer, `frame` unpacks one of them, and `deformatter` uses
//! both to present the bytes of one trace ID as a slice. `frame_index` lets it jump over the frames
//! of other IDs.

mod deformatter;
mod format;
mod frame;
mod frame_index;
mod frame_reader;

pub use deformatter::{Deformatter, Reach, Source};
pub use format::Framing;
pub use frame::FRAME_LENGTH;
pub use frame_index::FrameIndex;
pub use frame_reader::{count_data, has_any_sync, has_port_syncs, starts_with_barrier};
