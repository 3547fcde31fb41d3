//! All that the host knows of particular kinds of trace.
//!
//! None of it is needed for decoding, so a new plugin needs no entry here. It serves messages, and
//! the places where perf's text differs from one kind of trace to another.

mod cpu;
mod terms;
mod trace_format;

pub use cpu::is_broadwell;
pub use terms::terms;
pub use trace_format::{
    FORMATS, Quirks, SNAPSHOT_PLUGIN, TraceFormat, disassembler_for, trace_type_name,
};
