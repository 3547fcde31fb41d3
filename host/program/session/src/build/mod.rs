//! Builds a session by replaying a recording's sideband from start to end.
//!
//! `constructors` has the entry points. `replay` goes through the records, and hands each one to
//! `threads`, `user_maps`, `jit` or `kernel_records`. All of these add methods to the one `Builder`
//! in `builder`.

mod bpf;
mod builder;
mod clock;
mod constructors;
mod guest_data;
mod guest_offset;
mod jit;
mod jit_queue;
mod kernel_description;
mod kernel_files;
mod kernel_records;
mod numbers;
mod raw_images;
mod recording;
mod replay;
mod sched_switch;
mod threads;
mod user_files;
mod user_maps;

pub use guest_offset::GuestSighting;
