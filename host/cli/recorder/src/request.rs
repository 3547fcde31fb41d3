//! What the user wants to record.

use crate::tracer::Tracer;

/// The choices that the user has made for a recording.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The trace hardware to use, or `None` for the best that the machine has.
    pub tracer: Option<Tracer>,
    /// Whether each thread gets a buffer of its own, in place of each CPU.
    pub per_thread: bool,
    /// Whether to trace the kernel as well as user space.
    pub kernel: bool,
    /// Whether to trace KVM guests. The way into a guest leads through the host's kernel, so this
    /// traces that too.
    pub guest: bool,
    /// Whether to keep only the newest trace, in a buffer that overwrites itself.
    pub snapshot: bool,
    /// The process to trace, if it already runs.
    pub pid: Option<u32>,
}
