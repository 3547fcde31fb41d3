//! Reads the configuration of a raw trace, which is a file of trace alone, from the user's options.

use std::collections::HashMap;
use std::num::NonZeroU32;

use ptframe_sdk::{Clock, Description, Error, Input, Property, wants};

use super::chunk::{Chunk, SharedRange};
use super::number::parse_number;
use super::raw_survey::{Likeness, Survey, find_first_frame};
use super::timing::Timing;
use super::trace_config::TraceConfig;
use crate::framing::{FRAME_LENGTH, FrameIndex, Framing, has_any_sync, has_port_syncs};
use crate::unit::{Protocol, TraceUnit};

/// The plugin's options, with their help texts.
pub const OPTIONS: &[Property] = &[
    crate::guests::OPTION,
    Property::new(
        "protocol",
        "of a raw trace: etm4 (the default), ete, etm3 or ptm",
    ),
    Property::new(
        "framing",
        "of a raw trace: none (the default), frames, tpiu or dstream",
    ),
    Property::new(
        "first-frame",
        "of a raw trace in frames: the offset of the first, 0 to 15 (default: found by trying)",
    ),
    Property::new(
        "trace-id",
        "of a raw trace: the one source to decode from its frames (default: all)",
    ),
    Property::new("profile", "of a raw trace's core: a (the default), r or m"),
    Property::new(
        "timestamp-frequency",
        "of a raw trace: its timestamps' ticks per second (default 1000000000)",
    ),
    Property::new(
        "trcconfigr",
        "ETMv4 and ETE register of a raw trace (default 0)",
    ),
    Property::new(
        "trcidr0",
        "ETMv4 and ETE register of a raw trace (default 0x2801cea1)",
    ),
    Property::new(
        "trcidr2",
        "ETMv4 and ETE register of a raw trace (default 0x1088; 0xc0001088 for ETE)",
    ),
    Property::new(
        "trcidr8",
        "ETMv4 and ETE register of a raw trace (default 0)",
    ),
    Property::new("etmcr", "ETMv3 and PTM register of a raw trace (default 0)"),
    Property::new(
        "etmccer",
        "ETMv3 and PTM register of a raw trace (default 0x30000000; 0x18541800 for profile m)",
    ),
    Property::new(
        "etmidr",
        "ETMv3 and PTM register of a raw trace (default 0; 0x4114f250 for profile m)",
    ),
];

const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;
const TRCCONFIGR_TS: u64 = 1 << 11;
const ETMCR_TIMESTAMP: u64 = 1 << 28;

/// The part of a buffer that holds whole frames, or all of one without frames.
struct Capture<'a> {
    /// The offset of `bytes` in the buffer.
    start: usize,
    bytes: &'a [u8],
    framing: Framing,
}

/// A trace ID, and what its packets are like in all buffers.
struct Source {
    unit: TraceUnit,
    likeness: Option<Likeness>,
    has_timestamps: bool,
}

/// Reads the configuration from the options. Each source of instruction trace becomes a stream.
pub fn read(input: &Input) -> Result<TraceConfig, Error> {
    let protocol = option(
        input,
        "protocol",
        "etm4, ete, etm3 or ptm",
        Protocol::from_name,
    )?;
    let protocol = protocol.unwrap_or(Protocol::Etm4);
    let framing = option(
        input,
        "framing",
        "none, frames, tpiu or dstream",
        Framing::from_name,
    )?;
    let framing = framing.unwrap_or(Framing::Raw);
    let only_id = option(input, "trace-id", "a number from 1 to 0x6f", parse_trace_id)?;
    let profile = option(input, "profile", "a, r or m", parse_profile)?;
    let is_m_profile = profile == Some("m");
    let first_frame = option(input, "first-frame", "0 to 15", parse_frame_offset)?;
    let clock = option(input, "timestamp-frequency", "a number of Hz", parse_clock)?;
    let registers = read_registers(input, protocol, is_m_profile)?;
    let register = |name: &str| registers.get(name).copied().unwrap_or(0);
    let template = TraceUnit {
        is_m_profile,
        ..TraceUnit::new(protocol, -1, register)
    };

    let buffers = input.buffers.get_all().iter();
    let captures: Vec<Capture> = buffers
        .map(|buffer| Capture::find(buffer.bytes.get_all(), framing, first_frame, &template))
        .collect();
    let mut named_ids = Vec::new();
    let mut shared = Vec::new();
    for capture in &captures {
        let (ids, index) = FrameIndex::scan(capture.bytes, capture.framing);
        named_ids.extend(ids);
        shared.push(SharedRange::new(index));
    }
    let ids = if framing == Framing::Raw {
        vec![only_id.unwrap_or(0)]
    } else {
        ids_to_decode(named_ids, only_id)?
    };
    let mut config = TraceConfig::new(Vec::new());
    let found_timestamps = add_units(&mut config, &captures, &ids, &template);
    for unit in 0..config.units.len() {
        let chunks = captures.iter().enumerate().map(|(buffer, capture)| {
            let range = capture.start..capture.start + capture.bytes.len();
            Chunk::new(buffer, range, capture.framing, unit, &shared[buffer])
        });
        config.add_stream(-1, chunks.collect());
    }

    let declares_timestamps = if protocol.is_etm4_family() {
        register("TRCCONFIGR") & TRCCONFIGR_TS != 0
    } else {
        register("ETMCR") & ETMCR_TIMESTAMP != 0
    };
    if (found_timestamps || declares_timestamps) && !input.wants(wants::TIMELESS) {
        config.timing = Timing::Kernel(clock.unwrap_or(Clock::IDENTITY));
        config.description.flags |= Description::TIMED;
        if clock.is_none() {
            let note = "each tick of the trace's timestamps is shown as a nanosecond; for real \
                times, set the option `timestamp-frequency`";
            config.notes.push(note.into());
        }
    }
    Ok(config)
}

impl<'a> Capture<'a> {
    /// Finds the frames in a buffer. Whether a port sends synchronisation packets depends on its
    /// setup, so the bytes decide between `frames` and `tpiu`.
    fn find(
        buffer: &'a [u8],
        framing: Framing,
        first_frame: Option<usize>,
        unit: &TraceUnit,
    ) -> Capture<'a> {
        let framing = match framing {
            Framing::Memory if first_frame.is_none() && has_port_syncs(buffer) => Framing::Port,
            Framing::Port if !has_any_sync(buffer) => Framing::Memory,
            other => other,
        };
        let mut start = 0;
        if framing == Framing::Memory {
            let offset = first_frame.unwrap_or_else(|| find_first_frame(buffer, unit));
            start = offset.min(buffer.len());
        }
        Capture {
            start,
            bytes: &buffer[start..],
            framing,
        }
    }
}

/// Adds a unit like `template` for each of `ids` that has instruction trace, and a note for the
/// others. Returns whether any unit has timestamps.
fn add_units(
    config: &mut TraceConfig,
    captures: &[Capture],
    ids: &[u8],
    template: &TraceUnit,
) -> bool {
    let mut sources = Vec::new();
    for &trace_id in ids {
        let unit = TraceUnit {
            trace_id,
            ..template.clone()
        };
        let survey = |capture: &Capture| Survey::of(capture.bytes, capture.framing, &unit);
        let surveys: Vec<Survey> = captures.iter().map(survey).collect();
        sources.push(Source {
            likeness: surveys.iter().map(Survey::likeness).max(),
            has_timestamps: surveys.iter().any(|survey| survey.has_timestamps),
            unit,
        });
    }
    let best = sources.iter().filter_map(|source| source.likeness).max();
    let protocol = template.protocol.option_name();
    if best == Some(Likeness::Unlike) {
        config.notes.push(format!(
            "the trace has no A-sync packet of {protocol}; check the options `protocol` and \
            `framing`"
        ));
    }
    let mut skipped = Vec::new();
    let mut any_has_timestamps = false;
    for source in sources {
        if source.likeness == best {
            any_has_timestamps |= source.has_timestamps;
            config.units.push(source.unit);
        } else {
            skipped.push(format!("{:#x}", source.unit.trace_id));
        }
    }
    if !skipped.is_empty() {
        config.notes.push(format!(
            "skipped what is not {protocol} trace, such as an ITM's: trace id {}",
            skipped.join(", ")
        ));
    }
    any_has_timestamps
}

/// Returns the trace unit's registers by name, from the options or their defaults.
fn read_registers(
    input: &Input,
    protocol: Protocol,
    is_m_profile: bool,
) -> Result<HashMap<&'static str, u64>, String> {
    // The ETMv3 units of the M profile are those of the Cortex-M3 and M4, which differ from older
    // ones in how they encode branches and timestamps.
    let default_etmccer = if is_m_profile {
        0x1854_1800
    } else {
        0x3000_0000
    };
    let default_etmidr = if is_m_profile { 0x4114_f250 } else { 0 };
    let default_trcidr2 = if protocol == Protocol::Ete {
        0xc000_1088
    } else {
        0x1088
    };
    let defaults = [
        ("TRCCONFIGR", 0),
        ("TRCIDR0", 0x2801_cea1),
        ("TRCIDR2", default_trcidr2),
        ("TRCIDR8", 0),
        ("ETMCR", 0),
        ("ETMCCER", default_etmccer),
        ("ETMIDR", default_etmidr),
    ];
    let mut registers = HashMap::new();
    for (name, default) in defaults {
        let value = option(input, &name.to_ascii_lowercase(), "a number", parse_number)?;
        registers.insert(name, value.unwrap_or(default));
    }
    Ok(registers)
}

/// Returns the valid ones of the frames' trace IDs in ascending order, or just `only_id`.
fn ids_to_decode(mut ids: Vec<u8>, only_id: Option<u8>) -> Result<Vec<u8>, Error> {
    ids.retain(|id| TraceUnit::VALID_TRACE_IDS.contains(id));
    ids.retain(|&id| only_id.is_none_or(|only| only == id));
    ids.sort_unstable();
    ids.dedup();
    if ids.is_empty() {
        let message = "no frame has a trace id to decode; \
            check the options `framing` and `trace-id`";
        return Err(message.into());
    }
    Ok(ids)
}

fn parse_trace_id(text: &str) -> Option<u8> {
    let id = u8::try_from(parse_number(text)?).ok()?;
    TraceUnit::VALID_TRACE_IDS.contains(&id).then_some(id)
}

fn parse_frame_offset(text: &str) -> Option<usize> {
    let offset = usize::try_from(parse_number(text)?).ok()?;
    (offset < FRAME_LENGTH).then_some(offset)
}

/// Parses a frequency in Hz, and returns the clock that turns its ticks into nanoseconds.
fn parse_clock(text: &str) -> Option<Clock> {
    let frequency = parse_number(text).filter(|&frequency| frequency != 0)?;
    // The largest shift whose multiplier fits is the most precise.
    (0..=32).rev().find_map(|shift| {
        let multiplier = ((NANOSECONDS_PER_SECOND << shift) + frequency / 2) / frequency;
        Some(Clock {
            shift,
            multiplier: NonZeroU32::new(u32::try_from(multiplier).ok()?)?.get(),
            ..Clock::IDENTITY
        })
    })
}

fn parse_profile(text: &str) -> Option<&'static str> {
    let mut profiles = ["a", "r", "m"].into_iter();
    profiles.find(|name| name.eq_ignore_ascii_case(text.trim()))
}

/// Parses the option `key`, if it was given. `expected` describes its valid values for an error.
fn option<T>(
    input: &Input,
    key: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    let Some(text) = input.option(key) else {
        return Ok(None);
    };
    match parse(text) {
        Some(value) => Ok(Some(value)),
        None => Err(format!(
            "the option `{key}` must be {expected}, not `{text}`"
        )),
    }
}
