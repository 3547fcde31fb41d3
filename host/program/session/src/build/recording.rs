//! A recording that is being replayed.

use ptframe_perf_data::{PerfData, RecordRef, kind};

use super::bpf::{self, BpfPrograms};
use super::sched_switch::SchedSwitch;
use crate::ids::MachineId;

/// The host's recording, or one that was made inside a guest.
pub(super) struct Recording<'a> {
    pub data: &'a PerfData,
    /// The machine that made the recording.
    pub machine: MachineId,
    pub sched_switch: Option<SchedSwitch>,
    pub bpf_programs: BpfPrograms<'a>,
}

impl<'a> Recording<'a> {
    pub fn new(data: &'a PerfData, machine: MachineId) -> Self {
        Self {
            data,
            machine,
            sched_switch: SchedSwitch::find(data),
            bpf_programs: bpf::programs(data),
        }
    }
}

/// Whether a record is sideband: one that changes threads, mappings or code.
pub(super) fn changes_state(record: RecordRef) -> bool {
    matches!(
        record.kind,
        kind::MMAP
            | kind::MMAP2
            | kind::COMM
            | kind::FORK
            | kind::EXIT
            | kind::SWITCH
            | kind::SWITCH_CPU_WIDE
            | kind::ITRACE_START
            | kind::KSYMBOL
            | kind::BPF_EVENT
            | kind::TEXT_POKE
    )
}

/// A name or a path in a record, as a string.
pub(super) fn name_to_string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
