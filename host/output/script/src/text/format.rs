//! What each event's lines hold, decided once for the whole run.

use super::options::TextOptions;
use crate::fields::{EventType, Field, FieldError, FieldSet, TypeFields};
use ptframe_engine::Decoding;
use ptframe_perf_data::{Attr, ClockData, attr_type, branch_sample_type, sample_type};
use ptframe_samples::{EventList, Sample};
use ptframe_sdk::{SampleKind, branch};
use ptframe_text::escape;

/// `PERF_COUNT_SW_DUMMY`, the event that only carries sideband records.
const SOFTWARE_DUMMY: u64 = 9;

/// The options, resolved against the events of the recording.
pub struct TextFormat<'a> {
    pub options: &'a TextOptions,
    /// The format of each event's lines, by a sample's `event`.
    pub events: Vec<EventFormat>,
    /// The clock that turns a sample's time into the time of day.
    pub time_of_day: Option<ClockData>,
    /// Some lines are indented by the depth of the call stack.
    pub has_indented_lines: bool,
    /// The lines of one of a plugin's own samples are the same for all kinds, apart from their
    /// names.
    pub kinds_differ_only_in_name: bool,
}

/// What the lines of one event hold.
pub struct EventFormat {
    pub fields: FieldSet,
    /// The event's name, escaped and padded, with its colon.
    pub name: Vec<u8>,
    /// Its samples are branches, which print as `source => target`.
    pub is_branch: bool,
    /// `addr` is an address in the program, which has a symbol.
    pub addr_has_symbol: bool,
    /// Its lines have `callindent`.
    pub is_indented: bool,
    /// Its branch stacks hold every kind of branch.
    pub has_all_branches: bool,
    /// It is one of the trace's own events, such as a PTWRITE, which have the field `synth`.
    pub is_synthetic: bool,
    /// Its lines have a call chain, so they do not line up in columns anyway.
    pub shows_chains: bool,
    /// A start of trace shows the instruction that ended the trace, as perf does for Intel PT.
    pub repeats_last_instruction: bool,
    /// Its samples have flags that perf's do not, as with Arm's SPE.
    pub hides_flags: bool,
    /// It is a plugin's own kind, and has a field that differs between the samples of one site.
    shows_sample_data: bool,
    /// It has a field whose text depends on earlier lines.
    has_stateful_field: bool,
}

impl EventFormat {
    /// Whether its lines start with its name, and are otherwise those of another event.
    fn differs_only_in_name(&self, other: &EventFormat) -> bool {
        self.fields.has(Field::Event)
            && self.fields == other.fields
            && !self.is_branch
            && self.hides_flags == other.hides_flags
            && self.is_synthetic == other.is_synthetic
    }

    /// Whether the body of this sample's line is the same for every sample at its site.
    #[inline]
    pub fn is_fixed_by_site(&self, sample: &Sample) -> bool {
        let shows_ipc = sample.ipc.is_some() && self.fields.has(Field::Ipc);
        let carries_instruction_over = self.repeats_last_instruction
            && sample.flags & (branch::TRACE_BEGIN | branch::TRACE_END) != 0;
        !self.has_stateful_field
            && !self.shows_sample_data
            && !shows_ipc
            && !carries_instruction_over
            && sample.chain.is_none()
            && sample.branches.is_none()
    }

    fn new(
        decoding: &Decoding,
        events: &EventList,
        index: usize,
        options: &TextOptions,
        of_type: TypeFields,
    ) -> EventFormat {
        let attr = &events.attrs[index];
        let kind = EventType::of(attr);
        let mut fields = of_type.fields;
        let has_chains = events.has_chains(index) && !options.hide_call_chains;
        if has_chains && kind == EventType::Tracepoint && of_type.is_default {
            fields.insert_all(&[Field::Ip, Field::Sym, Field::SymOffset, Field::Dso]);
        }
        // perf turns these on for call chains, if all events of the type are synthesized.
        let recorded = &events.attrs[..events.recorded];
        if has_chains && recorded.iter().all(|other| other.kind != attr.kind) {
            for field in [Field::Ip, Field::Sym] {
                fields.set(field, !of_type.removed.has(field));
            }
        }
        let is_branch = attr.is_branch_trace();
        if is_branch && of_type.is_default && attr.samples(sample_type::ADDR) {
            fields.set(Field::Addr, true);
        }
        let declared = events.declared_kind(index);
        let sample_data = [
            Field::Addr,
            Field::Weight,
            Field::PhysicalAddress,
            Field::Synth,
        ];
        let quirks = decoding.recording().format().quirks;
        EventFormat {
            fields,
            name: padded_name(events, attr),
            is_branch,
            addr_has_symbol: attr.names_addr(),
            is_indented: is_branch && fields.has(Field::CallIndent),
            has_all_branches: attr.branch_sample_type == 0
                || attr.branch_sample_type & branch_sample_type::ANY != 0,
            is_synthetic: kind == EventType::Synthetic,
            shows_chains: has_chains && fields.has(Field::Ip),
            repeats_last_instruction: quirks.trace_start_repeats_instruction
                && Some(index) == events.branches
                && fields.has_any(&[Field::InsnLength, Field::Insn, Field::Disasm]),
            hides_flags: declared.is_some_and(|kind| kind.has(SampleKind::HARDWARE)),
            shows_sample_data: declared.is_some() && fields.has_any(&sample_data),
            has_stateful_field: fields.has_any(&[Field::SourceCode, Field::DataSource]),
        }
    }
}

impl<'a> TextFormat<'a> {
    /// Fails if the options name a field that the recording cannot supply.
    pub fn new(
        decoding: &Decoding,
        events: &EventList,
        options: &'a TextOptions,
    ) -> Result<Self, FieldError> {
        let mut by_type = Vec::new();
        for kind in EventType::ALL {
            by_type.push(fields_of_type(decoding, events, options, kind)?);
        }
        let data = decoding.recording().perf_data();
        let time_of_day = data.and_then(|data| data.features().clock_data);
        if options.fields.has_anywhere(Field::TimeOfDay) && time_of_day.is_none() {
            return Err(FieldError::NoTimeOfDay);
        }
        let mut formats = Vec::new();
        for (index, attr) in events.attrs.iter().enumerate() {
            let of_type = by_type[EventType::of(attr) as usize];
            formats.push(EventFormat::new(decoding, events, index, options, of_type));
        }
        let mut kinds = (0..formats.len())
            .filter(|&index| events.declared_kind(index).is_some())
            .map(|index| &formats[index]);
        let first_kind = kinds.clone().next();
        let kinds_differ_only_in_name = !options.relative_time
            && !options.delta_time
            && first_kind.is_some_and(|first| kinds.all(|kind| kind.differs_only_in_name(first)));
        Ok(TextFormat {
            options,
            kinds_differ_only_in_name,
            has_indented_lines: formats.iter().any(|event| event.is_indented),
            events: formats,
            time_of_day,
        })
    }

    /// Whether a line depends on the lines before it.
    pub fn is_stateful(&self) -> bool {
        let is_stateful =
            |event: &EventFormat| event.has_stateful_field || event.repeats_last_instruction;
        self.has_indented_lines
            || self.options.relative_time
            || self.options.delta_time
            || self.events.iter().any(is_stateful)
    }
}

/// Checks the fields of a type against its first event, as perf does.
fn fields_of_type(
    decoding: &Decoding,
    events: &EventList,
    options: &TextOptions,
    kind: EventType,
) -> Result<TypeFields, FieldError> {
    let is_dummy = |attr: &Attr| attr.kind == attr_type::SOFTWARE && attr.config == SOFTWARE_DUMMY;
    let is_of_type = |attr: &Attr| EventType::of(attr) == kind && !is_dummy(attr);
    let first = events.attrs.iter().position(is_of_type);
    let first_attr = first.map(|index| &events.attrs[index]);
    let has_trace = decoding.instance().is_some();
    let resolved = options.fields.resolve(kind, first_attr, has_trace);
    // The event that recorded the trace has no samples, so it needs none of the user's fields.
    if resolved.is_err() && first == Some(decoding.description().attr as usize) {
        return options.fields.resolve(kind, None, true);
    }
    resolved
}

/// Returns an event's name with its colon, right-aligned with the longest of all.
fn padded_name(events: &EventList, attr: &Attr) -> Vec<u8> {
    let lengths = events.attrs.iter().map(|attr| attr.name.len());
    let width = lengths.max().unwrap_or(0);
    let mut name = vec![b' '; width - attr.name.len()];
    escape(&mut name, attr.name.as_bytes());
    name.extend_from_slice(b": ");
    name
}
