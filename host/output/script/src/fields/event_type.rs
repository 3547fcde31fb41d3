//! The types of event, and the fields that each prints by default.

use super::field::{Field, FieldSet};
use ptframe_perf_data::{Attr, attr_type};
use ptframe_samples::SYNTHETIC_TYPE;

/// A type of event. perf keeps one list of fields for all events of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EventType {
    Hardware,
    Software,
    Tracepoint,
    Cache,
    Raw,
    Breakpoint,
    Synthetic,
    Other,
}

impl EventType {
    /// Every type, in order. Up to `Breakpoint`, the index is the kernel's `PERF_TYPE_*`.
    pub const ALL: [EventType; 8] = [
        Self::Hardware,
        Self::Software,
        Self::Tracepoint,
        Self::Cache,
        Self::Raw,
        Self::Breakpoint,
        Self::Synthetic,
        Self::Other,
    ];

    pub fn of(attr: &Attr) -> EventType {
        match attr.kind {
            ..=attr_type::BREAKPOINT => Self::ALL[attr.kind as usize],
            SYNTHETIC_TYPE => Self::Synthetic,
            _ => Self::Other,
        }
    }

    /// Finds the type that `-F TYPE:LIST` names.
    pub fn from_name(name: &str) -> Option<EventType> {
        match name {
            "hw" => Some(Self::Hardware),
            "sw" => Some(Self::Software),
            "trace" => Some(Self::Tracepoint),
            "raw" => Some(Self::Raw),
            "break" => Some(Self::Breakpoint),
            "synth" => Some(Self::Synthetic),
            _ => None,
        }
    }

    /// Returns the fields that perf prints without `-F`.
    pub fn default_fields(self) -> FieldSet {
        use Field::*;
        const SAMPLED_ADDRESS: &[Field] = &[Ip, Sym, SymOffset, Dso];
        const MEMORY_ACCESS: &[Field] = &[
            Addr,
            DataSource,
            Weight,
            PhysicalAddress,
            DataPageSize,
            CodePageSize,
            InstructionLatency,
            RetireLatency,
        ];
        let groups: &[&[Field]] = match self {
            Self::Tracepoint => &[&[Trace]],
            Self::Synthetic => &[SAMPLED_ADDRESS, &[Synth]],
            Self::Raw => &[SAMPLED_ADDRESS, &[Period], MEMORY_ACCESS],
            _ => &[SAMPLED_ADDRESS, &[Period]],
        };
        let mut fields = FieldSet::of(&[Comm, Tid, Cpu, Time, Event]);
        for group in groups {
            fields.insert_all(group);
        }
        fields
    }
}
