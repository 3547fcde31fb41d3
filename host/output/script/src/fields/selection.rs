//! Parses `-F`, and checks the fields against what the recording has.

use super::event_type::EventType;
use super::field::{Field, FieldSet};
use ptframe_perf_data::{Attr, sample_type};

/// The fields that perf has and ptframe does not.
const UNSUPPORTED: [&str; 3] = ["bpf-output", "metric", "brcntr"];

/// The fields that an event must record, each with the bits of `sample_type` that record it.
const RECORDED_BY: [(Field, u64); 16] = [
    (Field::Ip, sample_type::IP),
    (Field::Pid, sample_type::TID),
    (Field::Tid, sample_type::TID),
    (Field::Time, sample_type::TIME),
    (Field::Cpu, sample_type::CPU),
    (Field::Addr, sample_type::ADDR),
    (Field::DataSource, sample_type::DATA_SRC),
    (
        Field::Weight,
        sample_type::WEIGHT | sample_type::WEIGHT_STRUCT,
    ),
    (Field::InterruptRegisters, sample_type::REGS_INTR),
    (Field::UserRegisters, sample_type::REGS_USER),
    (Field::PhysicalAddress, sample_type::PHYS_ADDR),
    (Field::DataPageSize, sample_type::DATA_PAGE_SIZE),
    (Field::CodePageSize, sample_type::CODE_PAGE_SIZE),
    (Field::InstructionLatency, sample_type::WEIGHT_STRUCT),
    (Field::RetireLatency, sample_type::WEIGHT_STRUCT),
    (Field::Cgroup, sample_type::CGROUP),
];

/// The fields that a trace can supply, even if no event records them.
const SUPPLIED_BY_TRACE: [Field; 6] = [
    Field::Cpu,
    Field::Addr,
    Field::DataSource,
    Field::Weight,
    Field::InterruptRegisters,
    Field::PhysicalAddress,
];

/// Pairs in which the first field is printed only along with the second.
const DEPENDENCIES: [(Field, Field); 3] = [
    (Field::SymOffset, Field::Sym),
    (Field::SourceLine, Field::Ip),
    (Field::SourceCode, Field::Ip),
];

/// Why a list of fields is refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FieldError {
    #[error("there is no field `{0}`; the fields are {names}", names = Field::all_names())]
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

/// The fields of one type of event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TypeFields {
    pub fields: FieldSet,
    /// The fields that the user named for all types.
    named: FieldSet,
    /// The fields that the user removed from all types.
    pub removed: FieldSet,
    /// Whether the user has left perf's default as it is.
    pub is_default: bool,
}

/// The result of all `-F` options. Its default is perf's.
#[derive(Clone, Debug)]
pub struct FieldSelection {
    by_type: [TypeFields; EventType::ALL.len()],
    /// Whether `flags` is on. perf has one switch for all types, which stays on when a later list
    /// replaces the other fields.
    shows_flags: bool,
}

impl Default for FieldSelection {
    fn default() -> Self {
        let by_type = EventType::ALL.map(|kind| TypeFields {
            fields: kind.default_fields(),
            named: FieldSet::default(),
            removed: FieldSet::default(),
            is_default: true,
        });
        FieldSelection {
            by_type,
            shows_flags: false,
        }
    }
}

impl FieldSelection {
    /// Applies one `-F [TYPE:]LIST`.
    pub fn apply(&mut self, argument: &str) -> Result<(), FieldError> {
        let (only_type, list) = match argument.split_once(':') {
            Some((name, list)) => (Some(parse_event_type(name.trim())?), list),
            None if argument.trim().is_empty() => return Err(FieldError::Empty),
            None => (None, argument),
        };
        let types = match &only_type {
            Some(kind) => std::slice::from_ref(kind),
            None => &EventType::ALL,
        };
        let words = list.split(',').map(str::trim);
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        let has_sign = |word: &&str| word.starts_with(['+', '-']);
        if !words.iter().any(has_sign) {
            for &kind in types {
                let of_type = &mut self.by_type[kind as usize];
                of_type.fields = FieldSet::default();
                of_type.is_default = false;
            }
        } else if !words.iter().all(has_sign) {
            return Err(FieldError::Mixed);
        }
        for word in words {
            let field = parse_field(word.strip_prefix(['+', '-']).unwrap_or(word))?;
            let is_on = !word.starts_with('-');
            if field == Field::Flags {
                self.shows_flags = is_on;
                continue;
            }
            for &kind in types {
                if field == Field::Trace && kind != EventType::Tracepoint {
                    continue;
                }
                let of_type = &mut self.by_type[kind as usize];
                of_type.fields.set(field, is_on);
                // perf hides `addr` once the fields are changed. It has no `el`, so nobody expects
                // that of `+el`.
                if field != Field::Level {
                    of_type.is_default = false;
                }
                if only_type.is_none() {
                    of_type.named.set(field, is_on);
                    of_type.removed.set(field, !is_on);
                }
            }
        }
        Ok(())
    }

    /// Whether any type of event has the field.
    pub fn has_anywhere(&self, field: Field) -> bool {
        self.by_type.iter().any(|of_type| of_type.fields.has(field))
    }

    /// Returns a type's fields, less those that its first event does not record. It is an error if
    /// the user named one of those.
    pub(crate) fn resolve(
        &self,
        kind: EventType,
        first_event: Option<&Attr>,
        has_trace: bool,
    ) -> Result<TypeFields, FieldError> {
        let mut resolved = self.by_type[kind as usize];
        resolved.fields.set(Field::Flags, self.shows_flags);
        if resolved.fields.has(Field::DsoOffset) {
            resolved.fields.set(Field::Dso, true);
        }
        let Some(attr) = first_event else {
            return Ok(resolved);
        };
        for (field, bits) in RECORDED_BY {
            if attr.samples(bits) {
                continue;
            }
            if !resolved.is_asked_for(field) {
                resolved.fields.set(field, false);
            } else if !(has_trace && SUPPLIED_BY_TRACE.contains(&field)) {
                return Err(FieldError::NotRecorded {
                    field: field.name(),
                    event: attr.name.escape_debug().to_string(),
                });
            }
        }
        for (field, needed) in DEPENDENCIES {
            if resolved.is_asked_for(field) && !resolved.fields.has(needed) {
                return Err(FieldError::Needs(field.name(), needed.name()));
            }
        }
        Ok(resolved)
    }
}

impl TypeFields {
    /// Whether the field is on because the user named it.
    fn is_asked_for(&self, field: Field) -> bool {
        self.fields.has(field) && self.named.has(field)
    }
}

fn parse_field(name: &str) -> Result<Field, FieldError> {
    match Field::from_name(name) {
        Some(field) => Ok(field),
        None if UNSUPPORTED.contains(&name) => Err(FieldError::Unsupported(name.into())),
        None => Err(FieldError::Unknown(name.into())),
    }
}

fn parse_event_type(name: &str) -> Result<EventType, FieldError> {
    EventType::from_name(name).ok_or_else(|| FieldError::UnknownType(name.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use EventType::{Hardware, Software};

    fn selection(arguments: &[&str]) -> Result<FieldSelection, FieldError> {
        let mut selection = FieldSelection::default();
        for argument in arguments {
            selection.apply(argument)?;
        }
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
