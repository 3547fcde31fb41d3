//! Reads, prints and writes the perf.data files of Linux perf and Android's simpleperf.
//!
//! [`PerfData::open`] maps a recording into memory, checks every record and indexes them. Records,
//! samples and trace data are then borrowed from the mapping.
//!
//! - `format` has a module for each structure of the file, with its parser.
//! - `read` finds those structures in a file, a pipe or a directory, and sorts the records.
//! - [`text`] prints records and sample fields as perf does, and dumps a whole recording.
//! - `write` has the [`Writer`], which derives a new recording from another.
//!
//! A *sideband* record is any record of the kernel's that is not a sample, such as a mapping or a
//! context switch. The raw data of tracepoints is the job of the crate `ptframe-tracepoint`.

mod error;
mod format;
mod read;
pub mod text;
mod write;

pub use error::{Error, Result, Warning};
pub use format::attr::{Attr, attr_flag, attr_type, branch_sample_type, read_format, sample_type};
pub use format::branch::{BranchEntry, BranchFlags, BranchStack};
pub use format::cursor::{ByteOrder, Words};
pub use format::event_name::modifier_suffix;
pub use format::features::{BuildId, ClockData, Features, Group, PmuCaps, PmuMapping, feature};
pub use format::kind::{CpuMode, aux_flag, kind, misc};
pub use format::record::*;
pub use format::sample::{ReadValue, ReadValues, Registers, Sample, SampleId, callchain_context};
pub use ptframe_tracepoint::{Field, FieldKind, KernelSymbols, Tracepoint};
pub use read::{AuxBuffer, AuxSample, KcoreDir, PerfData, RecordRef};
pub use write::{NewSample, RecordedSample, SampleBuilder, SampleEncoder, Writer};
