//! The `-F` option: which fields each type of event prints.

use ptframe_perf_data::{Attr, attr_type, sample_type};
use ptframe_samples::SYNTHETIC_TYPE;

macro_rules! fields {
    ($($field:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field { $($field,)* }

        const NAMES: &[(Field, &str)] = &[$((Field::$field, $name),)*];
    };
}

fields! {
    Comm "comm", Tid "tid", Pid "pid", Time "time", Cpu "cpu", Event "event", Trace "trace", Ip "ip", Sym "sym",
    Dso "dso", DsoOffset "dsoff", Addr "addr", SymOffset "symoff", SourceLine "srcline", SourceCode "srccode",
    Period "period", InterruptRegisters "iregs", UserRegisters "uregs", BranchStack "brstack",
    BranchStackSym "brstacksym", BranchStackOffset "brstackoff", BranchStackInsn "brstackinsn",
    BranchStackInsnLength "brstackinsnlen", BranchStackDisasm "brstackdisasm", DataSource "data_src", Weight "weight",
    CallIndent "callindent", Insn "insn", Disasm "disasm", InsnLength "insnlen", Synth "synth",
    PhysicalAddress "phys_addr", Misc "misc", Ipc "ipc", TimeOfDay "tod", DataPageSize "data_page_size",
    CodePageSize "code_page_size", InstructionLatency "ins_lat", RetireLatency "retire_lat", MachinePid "machine_pid",
    Vcpu "vcpu", Cgroup "cgroup", Flags "flags", Level "el",
}

/// perf has these, and ptframe does not.
const UNSUPPORTED: [&str; 3] = ["bpf-output", "metric", "brcntr"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FieldSet(u64);

impl FieldSet {
    pub fn of(fields: &[Field]) -> FieldSet {
        FieldSet(fields.iter().fold(0, |set, &field| set | 1 << field as u32))
    }

    #[inline]
    pub fn has(self, field: Field) -> bool {
        self.0 >> field as u32 & 1 != 0
    }

    pub fn has_any(self, fields: &[Field]) -> bool {
        self.0 & FieldSet::of(fields).0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 & !FieldSet::of(&[Field::Flags]).0 == 0
    }

    pub fn set(&mut self, field: Field, on: bool) {
        self.0 = self.0 & !(1 << field as u32) | u64::from(on) << field as u32;
    }
}

/// perf keeps one list of fields for all events of a type.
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

use EventType::*;

pub(crate) const EVENT_TYPES: [EventType; 8] = [
    Hardware, Software, Tracepoint, Cache, Raw, Breakpoint, Synthetic, Other,
];

impl EventType {
    pub fn of(attr: &Attr) -> EventType {
        match attr.kind {
            ..=attr_type::BREAKPOINT => EVENT_TYPES[attr.kind as usize],
            SYNTHETIC_TYPE => Synthetic,
            _ => Other,
        }
    }

    fn default_fields(self) -> FieldSet {
        use Field::*;
        let place = [Ip, Sym, SymOffset, Dso];
        let memory = [
            Addr,
            DataSource,
            Weight,
            PhysicalAddress,
            DataPageSize,
            CodePageSize,
            InstructionLatency,
            RetireLatency,
        ];
        let own: &[&[Field]] = match self {
            Tracepoint => &[&[Trace]],
            Synthetic => &[&place, &[Synth]],
            Raw => &[&place, &[Period], &memory],
            _ => &[&place, &[Period]],
        };
        FieldSet::of(&[&[Comm, Tid, Cpu, Time, Event][..], &own.concat()].concat())
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FieldError {
    #[error("there is no field `{0}`; the fields are {names}", names = NAMES.iter().map(|entry| entry.1).collect::<Vec<_>>().join(", "))]
    Unknown(String),
    #[error("perf's field `{0}` is not supported")]
    Unsupported(String),
    #[error("there is no event type `{0}`; the types are hw, sw, trace, raw, break and synth")]
    UnknownType(String),
    #[error("a list of fields either names them all, or changes them with + and -")]
    Mixed,
    #[error("the list of fields is empty")]
    Empty,
    #[error("the field `{field}` cannot be printed, because the samples of {event} do not have it")]
    NotRecorded { field: &'static str, event: String },
    #[error("the field `{0}` needs the field `{1}`")]
    Needs(&'static str, &'static str),
    #[error("the field `tod` needs a recording made with --clockid")]
    NoTimeOfDay,
}

/// One type's fields.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chosen {
    pub fields: FieldSet,
    /// Those that the user named.
    named: FieldSet,
    /// Those that the user removed.
    pub removed: FieldSet,
    pub is_default: bool,
}

#[derive(Clone, Debug)]
pub struct FieldSelection {
    by_type: [Chosen; 8],
    /// perf has this one for all types together, and keeps it when a list replaces the others.
    flags: bool,
}

impl Default for FieldSelection {
    fn default() -> Self {
        let none = FieldSet::default();
        let by_type = EVENT_TYPES.map(|kind| Chosen {
            fields: kind.default_fields(),
            named: none,
            removed: none,
            is_default: true,
        });
        FieldSelection {
            by_type,
            flags: false,
        }
    }
}

impl FieldSelection {
    /// Applies one `-F [TYPE:]LIST`.
    pub fn apply(&mut self, argument: &str) -> Result<(), FieldError> {
        let (only, list) = match argument.split_once(':') {
            Some((name, list)) => (Some(event_type(name.trim())?), list),
            None if argument.trim().is_empty() => return Err(FieldError::Empty),
            None => (None, argument),
        };
        let types = || {
            EVENT_TYPES
                .into_iter()
                .filter(move |&kind| only.is_none_or(|only| only == kind))
        };
        let words = || {
            list.split(',')
                .map(str::trim)
                .filter(|word| !word.is_empty())
        };
        let changes = words().filter(|word| word.starts_with(['+', '-'])).count();
        if changes == 0 {
            types().for_each(|kind| self.by_type[kind as usize].fields = FieldSet::default());
            types().for_each(|kind| self.by_type[kind as usize].is_default = false);
        } else if changes != words().count() {
            return Err(FieldError::Mixed);
        }
        for word in words() {
            let (field, on) = (
                field_named(word.strip_prefix(['+', '-']).unwrap_or(word))?,
                !word.starts_with('-'),
            );
            if field == Field::Flags {
                self.flags = on;
                continue;
            }
            for kind in types().filter(|&kind| field != Field::Trace || kind == Tracepoint) {
                let chosen = &mut self.by_type[kind as usize];
                chosen.fields.set(field, on);
                // perf hides `addr` once the fields are changed. Its users cannot expect that of a field it lacks.
                chosen.is_default &= field == Field::Level;
                if only.is_none() {
                    chosen.named.set(field, on);
                    chosen.removed.set(field, !on);
                }
            }
        }
        Ok(())
    }

    pub fn has_anywhere(&self, field: Field) -> bool {
        self.by_type.iter().any(|chosen| chosen.fields.has(field))
    }

    /// A type's fields, less those that its first event does not record.
    pub(crate) fn resolve(
        &self,
        kind: EventType,
        first: Option<&Attr>,
        has_trace: bool,
    ) -> Result<Chosen, FieldError> {
        use {Field as F, sample_type as s};
        let mut chosen = self.by_type[kind as usize];
        chosen.fields.set(F::Flags, self.flags);
        chosen
            .fields
            .set(F::Dso, chosen.fields.has_any(&[F::Dso, F::DsoOffset]));
        let Some(attr) = first else { return Ok(chosen) };
        // Each with the bits that record it, and whether a trace can supply it without them.
        let needs = [
            (F::Ip, s::IP, false),
            (F::Pid, s::TID, false),
            (F::Tid, s::TID, false),
            (F::Time, s::TIME, false),
            (F::Cpu, s::CPU, true),
            (F::Addr, s::ADDR, true),
            (F::DataSource, s::DATA_SRC, true),
            (F::Weight, s::WEIGHT | s::WEIGHT_STRUCT, true),
            (F::InterruptRegisters, s::REGS_INTR, true),
            (F::UserRegisters, s::REGS_USER, false),
            (F::PhysicalAddress, s::PHYS_ADDR, true),
            (F::DataPageSize, s::DATA_PAGE_SIZE, false),
            (F::CodePageSize, s::CODE_PAGE_SIZE, false),
            (F::InstructionLatency, s::WEIGHT_STRUCT, false),
            (F::RetireLatency, s::WEIGHT_STRUCT, false),
            (F::Cgroup, s::CGROUP, false),
        ];
        for (field, _, from_trace) in needs
            .into_iter()
            .filter(|&(_, bits, _)| !attr.samples(bits))
        {
            if !chosen.named.has(field) || !chosen.fields.has(field) {
                chosen.fields.set(field, false);
            } else if !(from_trace && has_trace) {
                return Err(FieldError::NotRecorded {
                    field: name_of(field),
                    event: attr.name.escape_debug().to_string(),
                });
            }
        }
        for (field, needed) in [
            (F::SymOffset, F::Sym),
            (F::SourceLine, F::Ip),
            (F::SourceCode, F::Ip),
        ] {
            if chosen.fields.has(field) && chosen.named.has(field) && !chosen.fields.has(needed) {
                return Err(FieldError::Needs(name_of(field), name_of(needed)));
            }
        }
        Ok(chosen)
    }
}

fn name_of(field: Field) -> &'static str {
    NAMES[field as usize].1
}

fn field_named(name: &str) -> Result<Field, FieldError> {
    match NAMES.iter().find(|entry| entry.1 == name) {
        Some(&(field, _)) => Ok(field),
        None if UNSUPPORTED.contains(&name) => Err(FieldError::Unsupported(name.into())),
        None => Err(FieldError::Unknown(name.into())),
    }
}

fn event_type(name: &str) -> Result<EventType, FieldError> {
    Ok(match name {
        "hw" => Hardware,
        "sw" => Software,
        "trace" => Tracepoint,
        "raw" => Raw,
        "break" => Breakpoint,
        "synth" => Synthetic,
        _ => return Err(FieldError::UnknownType(name.into())),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selection(arguments: &[&str]) -> Result<FieldSelection, FieldError> {
        let mut selection = FieldSelection::default();
        arguments
            .iter()
            .try_for_each(|argument| selection.apply(argument))?;
        Ok(selection)
    }

    #[test]
    fn a_list_replaces_and_signs_change() {
        let fields = |arguments, kind| {
            selection(arguments)
                .unwrap()
                .resolve(kind, None, true)
                .unwrap()
                .fields
        };
        assert_eq!(
            fields(&["ip,sym", "+addr,-sym"], Hardware),
            FieldSet::of(&[Field::Ip, Field::Addr])
        );
        assert_eq!(fields(&["sw:ip"], Hardware), Hardware.default_fields());
        assert!(fields(&["sw:"], Software).is_empty());
        assert_eq!(selection(&["ip,+sym"]).unwrap_err(), FieldError::Mixed);
    }

    #[test]
    fn a_field_that_was_not_recorded_is_dropped_unless_it_was_named() {
        let attr = Attr {
            name: "branches".into(),
            sample_type: sample_type::IP | sample_type::TID,
            ..Attr::default()
        };
        let resolve = |arguments| {
            selection(arguments)
                .unwrap()
                .resolve(Hardware, Some(&attr), true)
        };
        assert!(
            !resolve(&[])
                .unwrap()
                .fields
                .has_any(&[Field::Time, Field::Cpu])
        );
        assert!(resolve(&["+cpu"]).unwrap().fields.has(Field::Cpu));
        assert_eq!(
            resolve(&["+time"]).unwrap_err(),
            FieldError::NotRecorded {
                field: "time",
                event: "branches".into()
            }
        );
    }
}
