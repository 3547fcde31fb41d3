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
    /// Whether to count cycles, which gives much finer times and much more trace.
    pub cycles: bool,
    /// The only functions to trace, or none to trace all code.
    pub functions: Vec<Function>,
}

/// A function for an address filter.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its symbol. `NAME#2` is the second of several that have this name.
    pub name: String,
    /// The absolute path of its binary, or `None` for the kernel.
    pub file: Option<String>,
}
