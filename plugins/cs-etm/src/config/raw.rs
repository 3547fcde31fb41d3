//! A file of trace alone, whose settings come from the user's options.

use std::collections::HashMap;

use ptframe_sdk::{Error, Input, Property};

use super::{Chunk, TraceConfig};
use crate::framing::{Framing, trace_ids};
use crate::unit::{Protocol, TraceUnit, parse_number};

pub const OPTIONS: &[Property] = &[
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

/// Ids outside this are reserved.
const TRACE_IDS: std::ops::Range<u8> = 1..0x70;

pub fn layout(input: &Input) -> Result<TraceConfig, Error> {
    let protocol = option(input, "protocol", "etm4, ete, etm3 or ptm", Protocol::named)?
        .unwrap_or(Protocol::Etm4);
    let framing = option(
        input,
        "framing",
        "none, frames, tpiu or dstream",
        Framing::named,
    )?
    .unwrap_or(Framing::Raw);
    let valid_id = |text: &str| {
        u8::try_from(parse_number(text)?)
            .ok()
            .filter(|id| TRACE_IDS.contains(id))
    };
    let only_id = option(input, "trace-id", "a number from 1 to 0x6f", valid_id)?;
    let profile = |text: &str| {
        ["a", "r", "m"]
            .into_iter()
            .find(|name| name.eq_ignore_ascii_case(text.trim()))
    };
    let microcontroller = option(input, "profile", "a, r or m", profile)? == Some("m");

    let trcidr2 = if protocol == Protocol::Ete {
        0xc000_1088
    } else {
        0x1088
    };
    let mut registers = HashMap::from([
        ("TRCIDR0", 0x2801_cea1),
        ("TRCIDR2", trcidr2),
        ("ETMCCER", 0x3000_0000),
    ]);
    for name in [
        "TRCCONFIGR",
        "TRCIDR0",
        "TRCIDR2",
        "TRCIDR8",
        "ETMCR",
        "ETMCCER",
        "ETMIDR",
    ] {
        let value = option(input, &name.to_ascii_lowercase(), "a number", parse_number)?;
        registers.extend(value.map(|value| (name, value)));
    }
    let unit = TraceUnit {
        microcontroller,
        ..TraceUnit::new(protocol, -1, |name| {
            registers.get(name).copied().unwrap_or(0)
        })
    };

    let mut ids = vec![only_id.unwrap_or(0)];
    if framing != Framing::Raw {
        ids = input
            .buffers
            .iter()
            .flat_map(|buffer| trace_ids(&buffer.bytes, framing))
            .collect();
        ids.retain(|id| TRACE_IDS.contains(id) && only_id.is_none_or(|only| only == *id));
        ids.sort_unstable();
        ids.dedup();
        if ids.is_empty() {
            return Err(
                "no frame has a trace id to decode; check the options `framing` and `trace-id`"
                    .into(),
            );
        }
    }
    let mut layout = TraceConfig::new(
        ids.iter()
            .map(|&trace_id| TraceUnit {
                trace_id,
                ..unit.clone()
            })
            .collect(),
    );
    for unit in 0..ids.len() {
        layout.add_stream(
            -1,
            (0..input.buffers.len())
                .map(|buffer| Chunk::whole(input, buffer, framing, unit))
                .collect(),
        );
    }
    Ok(layout)
}

fn option<T>(
    input: &Input,
    key: &str,
    valid: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    let parse = |text| {
        parse(text).ok_or_else(|| format!("the option `{key}` must be {valid}, not `{text}`"))
    };
    input.option(key).map(parse).transpose()
}
