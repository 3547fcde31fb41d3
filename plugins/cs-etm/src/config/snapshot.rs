//! Reads the configuration of an Arm snapshot, whose settings the host passes as properties.

use std::collections::HashMap;

use ptframe_sdk::{Error, Input};

use super::chunk::{Chunk, SharedRange};
use super::number::parse_number;
use super::trace_config::TraceConfig;
use crate::framing::{FrameIndex, Framing, has_port_syncs};
use crate::unit::{Protocol, TraceUnit};

/// Reads the configuration from the properties. Each trace source that has trace becomes a stream.
pub fn read(input: &Input) -> Result<TraceConfig, Error> {
    let properties: HashMap<_, _> = input
        .properties
        .iter()
        .map(|property| (property.key.to_text(), property.value.to_text()))
        .collect();
    let mut config = TraceConfig::new(Vec::new());
    config.walks_on_after_mismatch = true;
    // Sources often share a buffer, so its frames are only scanned once.
    let mut scans_by_buffer = HashMap::new();
    for source in 0.. {
        let property = |key: &str| {
            let value = properties.get(format!("source.{source}.{key}").as_str())?;
            Some(&**value)
        };
        let Some(kind) = property("type") else {
            break;
        };
        let name = property("name").unwrap_or(kind);
        let Some(protocol) = Protocol::from_name(kind) else {
            config.notes.push(format!(
                "skipped {name}: its type `{kind}` is none of ETM3, PTM, ETM4 and ETE"
            ));
            continue;
        };
        let unit = read_unit(protocol, property)
            .map_err(|problem| format!("the trace source {name} {problem}"))?;
        let buffer = match property("buffer").map(str::parse::<usize>) {
            Some(Ok(index)) if index < input.buffers.len() => index,
            _ => return Err(format!("the trace source {name} has no buffer").into()),
        };
        let framing = read_framing(input, buffer, name)?;
        let (ids, shared) = scans_by_buffer.entry(buffer).or_insert_with(|| {
            let (ids, index) = FrameIndex::scan(&input.buffers[buffer].bytes, framing);
            (ids, SharedRange::new(index))
        });
        let has_trace = framing == Framing::Raw || ids.contains(&unit.trace_id);
        let unit_index = config.units.len();
        config.units.push(unit);
        if has_trace {
            let range = 0..input.buffers[buffer].bytes.len();
            let chunk = Chunk::new(buffer, range, framing, unit_index, shared);
            config.add_stream(-1, vec![chunk]);
        }
    }
    if config.units.is_empty() {
        return Err("the snapshot has no source of type ETM3, PTM, ETM4 or ETE".into());
    }
    if config.streams.is_empty() {
        return Err(
            "the snapshot's buffers hold no trace with the trace id of any of its sources".into(),
        );
    }
    Ok(config)
}

/// Returns the framing of a buffer. `source` is the name of a trace source in it, for an error.
fn read_framing(input: &Input, buffer: usize, source: &str) -> Result<Framing, String> {
    let key = format!("buffer.{buffer}.format");
    let format = input.property(&key).unwrap_or_default();
    match Framing::from_name(format) {
        // A snapshot has one name for frames from memory and from a port, so the bytes must tell.
        Some(Framing::Memory) if has_port_syncs(&input.buffers[buffer].bytes) => Ok(Framing::Port),
        Some(framing) => Ok(framing),
        None => Err(format!(
            "the buffer of {source} has the unknown format `{format}`"
        )),
    }
}

/// Reads the settings of a trace source from its properties. An error is the end of a sentence that
/// starts with the source's name.
fn read_unit<'a>(
    protocol: Protocol,
    property: impl Fn(&str) -> Option<&'a str>,
) -> Result<TraceUnit, String> {
    let required: &[&str];
    let optional: &[&str];
    if protocol.is_etm4_family() {
        required = &["TRCCONFIGR", "TRCIDR0", "TRCIDR2"];
        optional = &["TRCTRACEIDR", "TRCIDR8"];
    } else {
        required = &["ETMCR", "ETMIDR", "ETMCCER"];
        optional = &["ETMTRACEIDR"];
    }
    let mut registers = HashMap::new();
    for &name in required.iter().chain(optional) {
        let Some(text) = property(&format!("register.{name}")) else {
            if optional.contains(&name) {
                continue;
            }
            return Err(format!("lacks the register {name}"));
        };
        let Some(value) = parse_number(text) else {
            return Err(format!("has `{text}` in {name}, which is no number"));
        };
        registers.insert(name, value);
    }
    let register = |name: &str| registers.get(name).copied().unwrap_or(0);
    let cpu = property("cpu").and_then(|cpu| cpu.parse().ok());
    let core = property("core").unwrap_or_default().to_ascii_uppercase();
    Ok(TraceUnit {
        is_m_profile: core.starts_with("CORTEX-M") || core.ends_with("-M"),
        ..TraceUnit::new(protocol, cpu.unwrap_or(-1), register)
    })
}
