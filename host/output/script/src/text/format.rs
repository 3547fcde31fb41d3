//! What each event's lines hold, decided once for the whole run.

use super::TextOptions;
use crate::fields::{EVENT_TYPES, EventType, Field, FieldError, FieldSet};
use ptframe_engine::Decoding;
use ptframe_perf_data::{Attr, ClockData, attr_type, branch_sample_type, sample_type};
use ptframe_samples::{EventList, Sample};
use ptframe_sdk::branch;
use ptframe_text::escape;

const SOFTWARE_DUMMY: u64 = 9;

pub struct TextFormat<'a> {
    pub options: &'a TextOptions,
    pub events: Vec<EventFormat>,
    pub time_of_day: Option<ClockData>,
    /// Some lines are indented by the depth of the call stack.
    pub follows_depth: bool,
}

pub struct EventFormat {
    pub fields: FieldSet,
    /// Escaped and padded, with its colon.
    pub name: Vec<u8>,
    /// Its samples are branches, which print as `source => target`.
    pub is_branch: bool,
    /// `addr` is an address in the program, which has a symbol.
    pub names_addr: bool,
    pub is_indented: bool,
    /// Its branch stacks hold every kind of branch.
    pub has_all_branches: bool,
    pub is_synthetic: bool,

    /// Its lines have a call chain, so they do not line up in columns anyway.
    pub shows_chains: bool,
    /// A start of trace shows the instruction that ended it, as in perf's text for Intel PT.
    pub repeats_last_instruction: bool,
    /// No other field depends on the lines before.
    is_stateless: bool,
}

impl EventFormat {
    /// Whether the body of this sample's line is the same for every sample at its site.
    #[inline]
    pub fn is_fixed_by_site(&self, sample: &Sample) -> bool {
        let shows_ipc = sample.ipc.is_some() && self.fields.has(Field::Ipc);
        let is_seam = self.repeats_last_instruction
            && sample.flags & (branch::TRACE_BEGIN | branch::TRACE_END) != 0;
        self.is_stateless
            && !shows_ipc
            && !is_seam
            && sample.chain.is_none()
            && sample.branches.is_none()
    }
}

impl<'a> TextFormat<'a> {
    pub fn new(
        decoding: &Decoding,
        events: &EventList,
        options: &'a TextOptions,
    ) -> Result<Self, FieldError> {
        let is_dummy =
            |attr: &Attr| attr.kind == attr_type::SOFTWARE && attr.config == SOFTWARE_DUMMY;
        let mut by_type = Vec::new();
        for kind in EVENT_TYPES {
            let first = events
                .attrs
                .iter()
                .enumerate()
                .find(|(_, attr)| EventType::of(attr) == kind && !is_dummy(attr));
            let resolved = options.fields.resolve(
                kind,
                first.map(|(_, attr)| attr),
                decoding.instance().is_some(),
            );
            // The event that recorded the trace has no samples, so it needs none of the user's fields.
            by_type.push(match first {
                Some((index, _)) if index == decoding.description().attr as usize => {
                    resolved.or_else(|_| options.fields.resolve(kind, None, true))?
                }
                _ => resolved?,
            });
        }
        let name_width = events
            .attrs
            .iter()
            .map(|attr| attr.name.len())
            .max()
            .unwrap_or(0);
        let quirks = decoding.recording().format().quirks;
        let format = |(index, attr): (usize, &Attr)| {
            let kind = EventType::of(attr);
            let (chosen, mut fields) = (by_type[kind as usize], by_type[kind as usize].fields);
            let has_chains = events.has_chains(index) && !options.hide_call_chains;
            if has_chains && kind == EventType::Tracepoint && chosen.is_default {
                [Field::Ip, Field::Sym, Field::SymOffset, Field::Dso]
                    .into_iter()
                    .for_each(|field| fields.set(field, true));
            }
            // perf turns these on for the events that it synthesizes with call chains.
            if has_chains
                && events
                    .attrs
                    .iter()
                    .position(|other| other.kind == attr.kind)
                    >= Some(events.recorded)
            {
                [Field::Ip, Field::Sym]
                    .into_iter()
                    .for_each(|field| fields.set(field, !chosen.removed.has(field)));
            }
            let is_branch = attr.is_branch_trace();
            if is_branch && chosen.is_default && attr.samples(sample_type::ADDR) {
                fields.set(Field::Addr, true);
            }
            let mut name = vec![b' '; name_width - attr.name.len()];
            escape(&mut name, attr.name.as_bytes());
            name.extend_from_slice(b": ");
            EventFormat {
                fields,
                name,
                is_branch,
                names_addr: attr.names_addr(),
                is_indented: is_branch && fields.has(Field::CallIndent),
                has_all_branches: attr.branch_sample_type == 0
                    || attr.branch_sample_type & branch_sample_type::ANY != 0,
                is_synthetic: kind == EventType::Synthetic,

                shows_chains: has_chains && fields.has(Field::Ip),
                repeats_last_instruction: quirks.trace_start_repeats_instruction
                    && Some(index) == events.branches
                    && fields.has_any(&[Field::InsnLength, Field::Insn, Field::Disasm]),
                is_stateless: !fields.has_any(&[Field::SourceCode, Field::DataSource]),
            }
        };
        let time_of_day = decoding
            .recording()
            .perf_data()
            .and_then(|data| data.features().clock_data);
        if options.fields.has_anywhere(Field::TimeOfDay) && time_of_day.is_none() {
            return Err(FieldError::NoTimeOfDay);
        }
        let events: Vec<_> = events.attrs.iter().enumerate().map(format).collect();
        let follows_depth = events.iter().any(|event| event.is_indented);
        Ok(TextFormat {
            options,
            events,
            time_of_day,
            follows_depth,
        })
    }

    pub fn is_stateful(&self) -> bool {
        self.follows_depth
            || self.options.relative_time
            || self.options.delta_time
            || self
                .events
                .iter()
                .any(|event| !event.is_stateless || event.repeats_last_instruction)
    }
}
