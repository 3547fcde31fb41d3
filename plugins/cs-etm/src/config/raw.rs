//! Reads the configuration of a raw trace, which is a file of trace alone, from the user's options.

use std::collections::HashMap;
use std::ops::Range;

use ptframe_sdk::{Error, Input, Property};

use super::chunk::Chunk;
use super::number::parse_number;
use super::trace_config::TraceConfig;
use crate::framing::{Framing, trace_ids};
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
        "trace-id",
        "of a raw trace: the one source to decode from its frames (default: all)",
    ),
    Property::new("profile", "of a raw trace's core: a (the default), r or m"),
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
        "ETMv3 and PTM register of a raw trace (default 0x30000000)",
    ),
    Property::new(
        "etmidr",
        "ETMv3 and PTM register of a raw trace (default 0)",
    ),
];

/// The trace IDs that a trace unit can have. The others are reserved.
const VALID_TRACE_IDS: Range<u8> = 1..0x70;

/// Reads the configuration from the options. Each trace ID becomes a stream.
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
    let registers = read_registers(input, protocol)?;

    let ids = if framing == Framing::Raw {
        vec![only_id.unwrap_or(0)]
    } else {
        ids_to_decode(input, framing, only_id)?
    };
    let register = |name: &str| registers.get(name).copied().unwrap_or(0);
    let units = ids.iter().map(|&trace_id| TraceUnit {
        trace_id,
        is_m_profile: profile == Some("m"),
        ..TraceUnit::new(protocol, -1, register)
    });
    let mut config = TraceConfig::new(units.collect());
    for unit in 0..ids.len() {
        let buffers = 0..input.buffers.len();
        let chunks = buffers.map(|buffer| Chunk::whole_buffer(input, buffer, framing, unit));
        config.add_stream(-1, chunks.collect());
    }
    Ok(config)
}

/// Returns the trace unit's registers by name, from the options or their defaults.
fn read_registers(input: &Input, protocol: Protocol) -> Result<HashMap<&'static str, u64>, String> {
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
        ("ETMCCER", 0x3000_0000),
        ("ETMIDR", 0),
    ];
    let mut registers = HashMap::new();
    for (name, default) in defaults {
        let value = option(input, &name.to_ascii_lowercase(), "a number", parse_number)?;
        registers.insert(name, value.unwrap_or(default));
    }
    Ok(registers)
}

/// Returns the valid trace IDs in the input's frames in ascending order, or just `only_id`.
fn ids_to_decode(input: &Input, framing: Framing, only_id: Option<u8>) -> Result<Vec<u8>, Error> {
    let mut ids = Vec::new();
    for buffer in input.buffers.iter() {
        ids.extend(trace_ids(&buffer.bytes, framing));
    }
    ids.retain(|id| VALID_TRACE_IDS.contains(id) && only_id.is_none_or(|only| only == *id));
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
    VALID_TRACE_IDS.contains(&id).then_some(id)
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
