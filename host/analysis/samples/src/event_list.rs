//! The kinds of sample in a run: the recording's events, and after them the synthesized ones.

use crate::details::{VALUES_CONFIG, config_of};
use crate::itrace::{Itrace, Period};
use ptframe_engine::Decoding;
use ptframe_perf_data::{Attr, attr_flag, attr_type, branch_sample_type, sample_type};
use ptframe_sdk::driver::DeclaredKind;
use ptframe_sdk::{Description, SampleKind, event};

/// The attribute type that perf gives to events such as `ptwrite` and `cbr`.
pub const SYNTHETIC_TYPE: u32 = 1 << 31;

/// The `config` of perf's hardware events, from `enum perf_hw_id`.
const HARDWARE_CYCLES: u64 = 0;
const HARDWARE_INSTRUCTIONS: u64 = 1;
const HARDWARE_BRANCHES: u64 = 4;
/// perf's distance between the trace event's id and those of the events that it synthesizes.
const ID_DISTANCE: u64 = 1_000_000_000;

/// The events that samples can belong to, each described by a perf attribute.
#[derive(Clone, Debug, Default)]
pub struct EventList {
    /// A sample's `event` is an index into this.
    pub attrs: Vec<Attr>,
    /// How many of them are the recording's own.
    pub recorded: usize,
    /// The index of the event of branch samples, if they are wanted.
    pub branches: Option<usize>,
    /// The same for samples of instructions.
    pub instructions: Option<usize>,
    /// The same for samples of cycles.
    pub cycles: Option<usize>,
    /// The wanted kinds of the plugin's own samples.
    pub declared: Vec<DeclaredEvent>,
    /// The bits of those in a plugin's sample.
    pub declared_bits: u32,
    /// Each wanted kind of a plugin's event, and its index.
    by_kind: Vec<(u32, usize)>,
    /// The recorded samples get call chains from the trace.
    adds_chains: bool,
}

/// A kind of sample that the plugin has declared, as an event.
#[derive(Clone, Debug)]
pub struct DeclaredEvent {
    pub kind: DeclaredKind,
    /// Its index among the events.
    pub index: usize,
    /// Its bit in the `kinds` of a plugin's sample.
    pub(crate) bit: u32,
    /// One of this many is wanted.
    pub(crate) period: u64,
}

impl EventList {
    /// Lists the recording's events, and those that `itrace` asks for and the plugin can give.
    pub fn new(decoding: &Decoding, itrace: &Itrace) -> EventList {
        let attrs = decoding
            .recording()
            .perf_data()
            .map_or(Vec::new(), |data| data.attrs().to_vec());
        let mut list = EventList {
            recorded: attrs.len(),
            attrs,
            ..EventList::default()
        };
        if decoding.instance().is_some() && decoding.has_flow() {
            list.add_synthesized(decoding, itrace);
            list.adds_chains = itrace.add_chains;
        }
        list.add_declared(decoding, itrace);
        list
    }

    /// Whether an event's samples have call chains, recorded or from the trace.
    pub fn has_chains(&self, event: usize) -> bool {
        self.attrs[event].samples(sample_type::CALLCHAIN)
            || self.adds_chains && event < self.recorded
    }

    /// The event that a plugin's event of this kind is a sample of, if it is wanted.
    pub fn of_kind(&self, kind: u32) -> Option<usize> {
        let &(_, index) = self.by_kind.iter().find(|&&(listed, _)| listed == kind)?;
        Some(index)
    }

    /// The plugin's kind of sample that an event is, if it is one.
    #[inline]
    pub fn declared_kind(&self, event: usize) -> Option<&DeclaredKind> {
        let first = self.declared.first()?;
        Some(&self.declared.get(event.checked_sub(first.index)?)?.kind)
    }

    fn add_declared(&mut self, decoding: &Decoding, itrace: &Itrace) {
        use sample_type::{
            ADDR, BRANCH_STACK, CALLCHAIN, DATA_SRC, PERIOD, PHYS_ADDR, RAW, WEIGHT,
        };
        let description = decoding.description();
        let mut attr = template(self.attrs.get(description.attr as usize), description);
        // perf takes the fields of all events of a type from the first, so all have the same.
        attr.sample_type |= ADDR | WEIGHT | DATA_SRC | PHYS_ADDR;
        if decoding.has_flow() && itrace.chains {
            attr.sample_type |= CALLCHAIN;
        }
        if decoding.has_flow() && itrace.last_branches {
            attr.sample_type |= BRANCH_STACK;
            attr.branch_sample_type |= branch_sample_type::HW_INDEX;
        }
        for (position, kind) in decoding.sample_kinds().iter().enumerate() {
            let Some(period) = itrace.period_of(kind) else {
                continue;
            };
            let mut attr = Attr {
                name: kind.name.clone(),
                sample_period: period,
                ..attr.clone()
            };
            if !kind.has(SampleKind::HARDWARE) {
                attr.kind = SYNTHETIC_TYPE;
                attr.config = VALUES_CONFIG;
                attr.sample_type = attr.sample_type & !PERIOD | RAW;
            } else if kind.has(SampleKind::PERIODIC) {
                attr.config = HARDWARE_INSTRUCTIONS;
            }
            let index = self.add(attr);
            let bit = 1 << position;
            self.declared.push(DeclaredEvent {
                kind: kind.clone(),
                index,
                bit,
                period,
            });
            self.declared_bits |= bit;
        }
    }

    fn add_synthesized(&mut self, decoding: &Decoding, itrace: &Itrace) {
        let description = decoding.description();
        let mut attr = template(self.attrs.get(description.attr as usize), description);
        if itrace.branches {
            let fields = attr.sample_type | sample_type::ADDR;
            self.branches = Some(self.add(Attr {
                config: HARDWARE_BRANCHES,
                sample_type: fields,
                ..attr.clone()
            }));
        }
        if itrace.chains {
            attr.sample_type |= sample_type::CALLCHAIN;
        }
        if itrace.last_branches {
            attr.sample_type |= sample_type::BRANCH_STACK;
            attr.branch_sample_type |= branch_sample_type::HW_INDEX;
        }
        let (Period::Instructions(sample_period) | Period::Ticks(sample_period)) =
            itrace.period_in(decoding)
        else {
            return;
        };
        if itrace.instructions {
            self.instructions = Some(self.add(Attr {
                config: HARDWARE_INSTRUCTIONS,
                sample_period,
                ..attr.clone()
            }));
        }
        if itrace.cycles && description.flags & Description::COUNTS_CYCLES != 0 {
            self.cycles = Some(self.add(Attr {
                config: HARDWARE_CYCLES,
                sample_period,
                ..attr.clone()
            }));
        }
        attr.sample_type &= !sample_type::PERIOD;
        let synthetic = Attr {
            kind: SYNTHETIC_TYPE,
            sample_type: attr.sample_type | sample_type::RAW,
            ..attr.clone()
        };
        let kinds = [
            (itrace.transactions, event::TRANSACTION, "transactions"),
            (itrace.payloads, event::PAYLOAD, "ptwrite"),
            (itrace.power, event::FREQUENCY, "cbr"),
            (itrace.power, event::SYNC, "psb"),
            (itrace.power, event::SLEEP_REQUEST, "mwait"),
            (itrace.power, event::SLEEP_ENTRY, "pwre"),
            (itrace.power, event::EXECUTION_STOP, "exstop"),
            (itrace.power, event::SLEEP_EXIT, "pwrx"),
            (itrace.interrupts, event::CONTROL_FLOW, "evt"),
            (itrace.interrupts, event::INTERRUPT_FLAG, "iflag"),
        ];
        for (wanted, kind, name) in kinds {
            if wanted && description.events >> kind & 1 != 0 {
                let (config, attr) = match config_of(kind) {
                    Some(config) => (config, &synthetic),
                    // perf reports transactions as a kind of instruction sample.
                    None => (HARDWARE_INSTRUCTIONS, &attr),
                };
                let index = self.add(Attr {
                    name: name.into(),
                    config,
                    ..attr.clone()
                });
                self.by_kind.push((kind, index));
            }
        }
    }

    fn add(&mut self, mut attr: Attr) -> usize {
        if attr.name.is_empty() {
            attr.name = attr.derived_name();
        }
        attr.ids[0] = attr.ids[0].wrapping_add((self.attrs.len() - self.recorded) as u64);
        self.attrs.push(attr);
        self.attrs.len() - 1
    }
}

/// What all synthesized events take over from the event that recorded the trace.
fn template(trace: Option<&Attr>, description: &Description) -> Attr {
    use attr_flag::*;
    use sample_type::*;
    let field_if = |flag: u32, field: u64| {
        if description.flags & flag != 0 {
            field
        } else {
            0
        }
    };
    let kept_fields = trace.map_or(CPU, |attr| attr.sample_type)
        & (ID | STREAM_ID | IDENTIFIER | field_if(Description::SHOWS_CPU, CPU));
    let kept_flags =
        EXCLUDE_USER | EXCLUDE_KERNEL | EXCLUDE_HV | EXCLUDE_HOST | EXCLUDE_GUEST | SAMPLE_ID_ALL;
    let trace_id = trace.and_then(|attr| attr.ids.first()).unwrap_or(&0);
    Attr {
        kind: attr_type::HARDWARE,
        ids: vec![trace_id.wrapping_add(ID_DISTANCE)],
        sample_period: 1,
        sample_type: IP | TID | PERIOD | kept_fields | field_if(Description::TIMED, TIME),
        read_format: trace.map_or(0, |attr| attr.read_format),
        // Without an event to go by, this is the one choice that adds no modifier to the names.
        flags: trace.map_or(EXCLUDE_GUEST, |attr| attr.flags & kept_flags),
        ..Attr::default()
    }
}

impl Itrace {
    /// The period in instructions or in ticks. As in perf, a trace without a clock to sample by
    /// counts instructions, whatever the unit.
    pub(crate) fn period_in(&self, decoding: &Decoding) -> Period {
        let has_clock = decoding.description().events >> event::CLOCK & 1 != 0;
        let period = match self.period {
            Period::Nanoseconds(span) if has_clock => {
                Period::Ticks(decoding.timing().clock.ticks_in(span))
            }
            Period::Ticks(ticks) if has_clock => Period::Ticks(ticks),
            Period::Instructions(count) | Period::Ticks(count) | Period::Nanoseconds(count) => {
                Period::Instructions(count)
            }
        };
        if matches!(period, Period::Ticks(0) | Period::Instructions(0)) {
            Period::Instructions(1)
        } else {
            period
        }
    }
}
