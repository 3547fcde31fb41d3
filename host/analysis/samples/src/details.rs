//! What an event of the plugin says, as typed values.
//!
//! `spec/events.md` defines the fields. This is the only place in the host that takes them apart.
//! It also converts them to and from the raw data of perf's synthetic events, which `inject` writes
//! and which dlfilters and later runs read.

use ptframe_engine::Event;
use ptframe_sdk::event;

/// The contents of an event's sample.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Details {
    /// A value that the program wrote to the trace, as with PTWRITE.
    Payload {
        value: u64,
        has_exact_ip: bool,
    },
    SleepRequest(SleepRequest),
    SleepEntry(SleepEntry),
    /// The core stopped running instructions.
    ExecutionStop {
        has_exact_ip: bool,
    },
    SleepExit(SleepExit),
    Frequency(Frequency),
    /// A sync point, at this offset in its stream.
    Sync {
        offset: u64,
    },
    ControlFlow(ControlFlowEvent),
    /// Interrupts were enabled or disabled. `branch_target` is given if a branch did it.
    InterruptFlag {
        is_enabled: bool,
        branch_target: Option<u64>,
    },
    /// The names and the values in a sample of a plugin's own kind.
    Values(Vec<(String, u64)>),
    /// The sample's addresses and flags say all that there is.
    Nothing,
}

/// The operands of MWAIT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SleepRequest(u64);

/// The state in which a thread has gone to sleep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SleepEntry(u64);

/// How a core slept, and what woke it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SleepExit(u64);

/// The core's new clock rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frequency {
    /// The ratio of the core's clock to the bus's.
    pub ratio: u64,
    kilohertz: u64,
    /// The highest ratio without turbo, or 0.
    nominal_ratio: u64,
}

/// An interrupt, a VM entry or the like.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ControlFlowEvent {
    kind: u64,
    pub vector: u64,
    pub has_ip: bool,
    /// The kind and the value of each piece of data that came with it.
    data: Vec<(u64, u64)>,
}

/// The field of `count` bits that starts at bit `lowest`.
fn bits(word: u64, lowest: u32, count: u32) -> u64 {
    word >> lowest & ((1 << count) - 1)
}

impl SleepRequest {
    /// The value of EAX, which names the C-state that is asked for.
    pub fn hints(self) -> u64 {
        bits(self.0, 0, 8)
    }

    /// The value of ECX.
    pub fn extensions(self) -> u64 {
        bits(self.0, 32, 2)
    }
}

impl SleepEntry {
    /// Whether the hardware began the sleep, and no instruction did.
    pub fn is_by_hardware(self) -> bool {
        bits(self.0, 7, 1) != 0
    }

    /// The thread's C-state, in MWAIT's encoding.
    pub fn c_state(self) -> u64 {
        bits(self.0, 12, 4)
    }

    /// The thread's sub C-state, in MWAIT's encoding.
    pub fn sub_c_state(self) -> u64 {
        bits(self.0, 8, 4)
    }
}

impl SleepExit {
    /// The deepest C-state that the core reached.
    pub fn deepest_c_state(self) -> u64 {
        bits(self.0, 0, 4)
    }

    /// The C-state from which the core woke.
    pub fn last_c_state(self) -> u64 {
        bits(self.0, 4, 4)
    }

    /// One bit for each cause, such as an interrupt or a store to a monitored address.
    pub fn wake_reason(self) -> u64 {
        bits(self.0, 8, 4)
    }
}

impl Frequency {
    /// The rate, rounded to the nearest MHz.
    pub fn megahertz(self) -> u64 {
        self.kilohertz.saturating_add(500) / 1000
    }

    /// The rate as a percentage of the nominal rate, if that is known.
    pub fn percent(self) -> Option<u64> {
        let per_mille = self
            .ratio
            .saturating_mul(1000)
            .checked_div(self.nominal_ratio)?;
        Some(per_mille.saturating_add(5) / 10)
    }
}

impl ControlFlowEvent {
    /// The name of its kind, or else the number.
    pub fn name(&self) -> String {
        let name = match self.kind {
            1 => "INTR",
            2 => "IRET",
            3 => "SMI",
            4 => "RSM",
            5 => "SIPI",
            6 => "INIT",
            7 => "VMENTRY",
            8 => "VMEXIT",
            9 => "VMEXIT_INTR",
            10 => "SHUTDOWN",
            12 => "UINTR",
            13 => "UIRET",
            other => return other.to_string(),
        };
        name.into()
    }

    /// The name and the value of each piece of data.
    pub fn data(&self) -> impl Iterator<Item = (String, u64)> {
        let name = |kind| match kind {
            0 => "PFA".into(),
            1 => "VMXQ".into(),
            2 => "VMXR".into(),
            other => format!("EVD_{other}"),
        };
        self.data
            .iter()
            .map(move |&(kind, value)| (name(kind), value))
    }
}

/// Event kinds, indexed by the `config` of perf's attribute for each.
const KINDS_BY_CONFIG: [u32; 9] = [
    event::PAYLOAD,
    event::SLEEP_REQUEST,
    event::SLEEP_ENTRY,
    event::EXECUTION_STOP,
    event::SLEEP_EXIT,
    event::FREQUENCY,
    event::SYNC,
    event::CONTROL_FLOW,
    event::INTERRUPT_FLAG,
];

/// The `config` of the synthetic event of a plugin's own kind of sample. It is far from perf's.
pub(crate) const VALUES_CONFIG: u64 = 1 << 32;
/// The room for the name of a value in raw data, which is that of the longest.
const NAME_BYTES: usize = 64;

/// The `config` of perf's synthetic event for a kind of event.
pub(crate) fn config_of(kind: u32) -> Option<u64> {
    let config = KINDS_BY_CONFIG.iter().position(|&listed| listed == kind)?;
    Some(config as u64)
}

/// The pairs of little-endian words in an event's data.
pub(crate) fn pairs(data: &[u8]) -> impl Iterator<Item = (u64, u64)> {
    let (words, _) = data.as_chunks::<8>();
    let (pairs, _) = words.as_chunks::<2>();
    pairs
        .iter()
        .map(|[key, value]| (u64::from_le_bytes(*key), u64::from_le_bytes(*value)))
}

impl Details {
    /// Takes apart the values of an event.
    pub(crate) fn of(event: &Event) -> Details {
        let [first, second, third] = event.values;
        match event.kind {
            event::PAYLOAD => Details::Payload {
                value: first,
                has_exact_ip: second != 0,
            },
            event::SLEEP_REQUEST => Details::SleepRequest(SleepRequest(first)),
            event::SLEEP_ENTRY => Details::SleepEntry(SleepEntry(first)),
            event::EXECUTION_STOP => Details::ExecutionStop {
                has_exact_ip: first != 0,
            },
            event::SLEEP_EXIT => Details::SleepExit(SleepExit(first)),
            event::FREQUENCY => Details::Frequency(Frequency {
                ratio: first,
                kilohertz: second,
                nominal_ratio: third,
            }),
            event::SYNC => Details::Sync { offset: first },
            event::CONTROL_FLOW => Details::ControlFlow(ControlFlowEvent {
                kind: first,
                vector: second,
                has_ip: third != 0,
                data: pairs(&event.data).collect(),
            }),
            event::INTERRUPT_FLAG => Details::InterruptFlag {
                is_enabled: first != 0,
                branch_target: (second != 0).then_some(event.target),
            },
            _ => Details::Nothing,
        }
    }

    /// perf's raw data for it: a 32-bit word of flags, and then 64-bit words.
    pub fn to_raw(&self) -> Vec<u8> {
        let (flags, words) = match *self {
            Details::Payload {
                value,
                has_exact_ip,
            } => (has_exact_ip.into(), vec![value]),
            Details::ExecutionStop { has_exact_ip } => (has_exact_ip.into(), vec![]),
            Details::SleepRequest(SleepRequest(word))
            | Details::SleepEntry(SleepEntry(word))
            | Details::SleepExit(SleepExit(word))
            | Details::Sync { offset: word } => (0, vec![word]),
            Details::Frequency(frequency) => {
                let flags = bits(frequency.ratio, 0, 8) | bits(frequency.nominal_ratio, 0, 8) << 16;
                (flags, vec![bits(frequency.kilohertz, 0, 32)])
            }
            Details::ControlFlow(ref event) => {
                let flags = bits(event.kind, 0, 5)
                    | u64::from(event.has_ip) << 7
                    | bits(event.vector, 0, 8) << 8
                    | (event.data.len() as u64) << 16;
                let words = event.data.iter().flat_map(|&(kind, value)| [kind, value]);
                (flags, words.collect())
            }
            Details::InterruptFlag {
                is_enabled,
                branch_target,
            } => {
                let flags = u64::from(is_enabled) | u64::from(branch_target.is_some()) << 1;
                (flags, vec![branch_target.unwrap_or(0)])
            }
            Details::Values(ref values) => return values_to_raw(values),
            Details::Nothing => return Vec::new(),
        };
        let mut raw = (flags as u32).to_le_bytes().to_vec();
        raw.extend(words.into_iter().flat_map(u64::to_le_bytes));
        raw
    }

    /// The inverse of [`Details::to_raw`], for a synthetic event with this `config`.
    pub(crate) fn from_raw(config: u64, raw: &[u8]) -> Option<Details> {
        let (flags, rest) = raw.split_first_chunk()?;
        let flags = u64::from(u32::from_le_bytes(*flags));
        if config == VALUES_CONFIG {
            return values_from_raw(flags, rest);
        }
        let flag = |bit: u32| bits(flags, bit, 1) != 0;
        let word = || rest.first_chunk().copied().map(u64::from_le_bytes);
        Some(match *KINDS_BY_CONFIG.get(config as usize)? {
            event::PAYLOAD => Details::Payload {
                value: word()?,
                has_exact_ip: flag(0),
            },
            event::SLEEP_REQUEST => Details::SleepRequest(SleepRequest(word()?)),
            event::SLEEP_ENTRY => Details::SleepEntry(SleepEntry(word()?)),
            event::EXECUTION_STOP => Details::ExecutionStop {
                has_exact_ip: flag(0),
            },
            event::SLEEP_EXIT => Details::SleepExit(SleepExit(word()?)),
            event::FREQUENCY => Details::Frequency(Frequency {
                ratio: bits(flags, 0, 8),
                kilohertz: bits(word()?, 0, 32),
                nominal_ratio: bits(flags, 16, 8),
            }),
            event::SYNC => Details::Sync { offset: word()? },
            event::CONTROL_FLOW => Details::ControlFlow(ControlFlowEvent {
                kind: bits(flags, 0, 5),
                vector: bits(flags, 8, 8),
                has_ip: flag(7),
                data: pairs(rest.get(..16 * bits(flags, 16, 16) as usize)?).collect(),
            }),
            event::INTERRUPT_FLAG => Details::InterruptFlag {
                is_enabled: flag(0),
                branch_target: flag(1).then(|| word().unwrap_or(0)),
            },
            _ => return None,
        })
    }
}

/// The number of values, and then each value and its name, padded with zeros.
fn values_to_raw(values: &[(String, u64)]) -> Vec<u8> {
    let mut raw = (values.len() as u32).to_le_bytes().to_vec();
    for (name, value) in values {
        raw.extend(value.to_le_bytes());
        raw.extend(name.bytes().chain(std::iter::repeat(0)).take(NAME_BYTES));
    }
    raw
}

fn values_from_raw(count: u64, raw: &[u8]) -> Option<Details> {
    let value = |entry: &[u8; size_of::<u64>() + NAME_BYTES]| {
        let (value, name) = entry.split_first_chunk()?;
        let name = str::from_utf8(name).ok()?.trim_end_matches('\0');
        ptframe_sdk::driver::is_name(name).then(|| (name.into(), u64::from_le_bytes(*value)))
    };
    let entries = raw.as_chunks().0.get(..count as usize)?;
    entries
        .iter()
        .map(value)
        .collect::<Option<_>>()
        .map(Details::Values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frequency_has_the_layout_of_perfs_header() {
        let event = Event {
            kind: event::FREQUENCY,
            values: [24, 2_400_000, 20],
            ..Event::default()
        };
        let raw = Details::of(&event).to_raw();
        assert_eq!(raw, [24, 0, 20, 0, 0x00, 0x9f, 0x24, 0x00, 0, 0, 0, 0]);
    }

    #[test]
    fn every_kind_comes_back_from_its_raw_data() {
        for (config, kind) in (0..).zip(KINDS_BY_CONFIG) {
            let data = [2u64, 0x30].map(u64::to_le_bytes).concat().into();
            let details = Details::of(&Event {
                kind,
                values: [9, 200, 1],
                target: 0x1000,
                data,
                ..Event::default()
            });
            assert_eq!(Details::from_raw(config, &details.to_raw()), Some(details));
        }
    }
}
