//! The options that shape the text.

use crate::fields::FieldSelection;
use ptframe_perf_data::kind;
use ptframe_sdk::{Syntax, driver::Plugin};

/// The options of `perf script` that shape its text.
#[derive(Clone)]
pub struct TextOptions {
    /// The result of `-F`.
    pub fields: FieldSelection,
    /// Times have nine decimals, not six.
    pub nanoseconds: bool,
    /// Times count from the first sample.
    pub relative_time: bool,
    /// Times count from the sample before.
    pub delta_time: bool,
    /// The syntax of disassembly.
    pub syntax: Syntax,
    /// Source files are named with their folders.
    pub full_source_paths: bool,
    /// The kernel and its modules are named by the paths of their files.
    pub kernel_paths: bool,
    /// A sample with a call chain prints only its own address.
    pub hide_call_chains: bool,
    /// The most frames of a call chain that are printed.
    pub max_stack: usize,
    /// A call chain ends with any of these functions.
    pub stop_at: Vec<String>,
    /// A call chain has a line for each inlined function.
    pub inlined_frames: bool,
    /// The most blocks of a branch stack whose instructions are listed.
    pub max_blocks: Option<usize>,
    /// The names of binaries are cut or padded to this width.
    pub dso_width: Option<usize>,
    /// The plugin that reads instructions if the recording has no trace, and so no decoder.
    pub disassembler: Option<Plugin>,
    /// The records to print among the samples.
    pub sideband: Vec<Sideband>,
}

/// A group of records that can be printed among the samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sideband {
    /// `--show-task-events`
    Tasks,
    /// `--show-mmap-events`
    Mappings,
    /// `--show-switch-events`
    Switches,
    /// `--show-namespace-events`
    Namespaces,
    /// `--show-cgroup-events`
    Cgroups,
    /// `--show-lost-events`
    Lost,
    /// `--show-round-events`
    Rounds,
    /// `--show-bpf-events`
    Bpf,
    /// `--show-text-poke-events`
    TextPokes,
}

impl Sideband {
    /// Returns the kinds of record in the group.
    pub(crate) fn kinds(self) -> &'static [u32] {
        match self {
            Sideband::Tasks => &[kind::FORK, kind::COMM, kind::EXIT],
            Sideband::Mappings => &[kind::MMAP, kind::MMAP2],
            Sideband::Switches => &[kind::SWITCH, kind::SWITCH_CPU_WIDE],
            Sideband::Namespaces => &[kind::NAMESPACES],
            Sideband::Cgroups => &[kind::CGROUP],
            Sideband::Lost => &[kind::LOST],
            Sideband::Rounds => &[kind::FINISHED_ROUND],
            Sideband::Bpf => &[kind::KSYMBOL, kind::BPF_EVENT, kind::BPF_METADATA],
            Sideband::TextPokes => &[kind::KSYMBOL, kind::TEXT_POKE],
        }
    }
}
