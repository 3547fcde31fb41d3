//! Arm snapshots, whose settings the host passes as properties. Each source is a stream.

use std::collections::HashMap;

use ptframe_sdk::{Error, Input};

use super::{Chunk, TraceConfig};
use crate::framing::{Framing, trace_ids};
use crate::unit::{Protocol, TraceUnit, parse_number};

pub fn layout(input: &Input) -> Result<TraceConfig, Error> {
    let properties: HashMap<_, _> = input
        .properties
        .iter()
        .map(|it| (it.key.to_text(), it.value.to_text()))
        .collect();
    let mut layout = TraceConfig::new(Vec::new());
    let mut ids_in_buffers = HashMap::new();
    for source in 0.. {
        let get = |key: &str| {
            properties
                .get(format!("source.{source}.{key}").as_str())
                .map(|value| &**value)
        };
        let Some(kind) = get("type") else { break };
        let name = get("name").unwrap_or(kind);
        let Some(protocol) = Protocol::named(kind) else {
            layout.notes.push(format!(
                "skipped {name}: its type `{kind}` is none of ETM3, PTM, ETM4 and ETE"
            ));
            continue;
        };
        let unit =
            unit(protocol, get).map_err(|problem| format!("the trace source {name} {problem}"))?;
        let buffer = get("buffer")
            .and_then(|index| index.parse().ok())
            .filter(|&index| index < input.buffers.len());
        let buffer: usize =
            buffer.ok_or_else(|| format!("the trace source {name} has no buffer"))?;
        let format = input
            .property(&format!("buffer.{buffer}.format"))
            .unwrap_or_default();
        let framing = Framing::named(format)
            .ok_or_else(|| format!("the buffer of {name} has the unknown format `{format}`"))?;
        let framing = framing.as_seen_in(&input.buffers[buffer].bytes);
        let ids = || trace_ids(&input.buffers[buffer].bytes, framing);
        let has_trace = framing == Framing::Raw
            || ids_in_buffers
                .entry(buffer)
                .or_insert_with(ids)
                .contains(&unit.trace_id);
        layout.units.push(unit);
        if has_trace {
            layout.add_stream(
                -1,
                vec![Chunk::whole(input, buffer, framing, layout.units.len() - 1)],
            );
        }
    }
    if layout.units.is_empty() {
        return Err("the snapshot has no source of type ETM3, PTM, ETM4 or ETE".into());
    }
    if layout.streams.is_empty() {
        return Err(
            "the snapshot's buffers hold no trace with the trace id of any of its sources".into(),
        );
    }
    Ok(layout)
}

fn unit<'a>(
    protocol: Protocol,
    get: impl Fn(&str) -> Option<&'a str>,
) -> Result<TraceUnit, String> {
    let (required, optional): (&[&str], &[&str]) = match protocol.is_etm4_family() {
        true => (
            &["TRCCONFIGR", "TRCIDR0", "TRCIDR2"],
            &["TRCTRACEIDR", "TRCIDR8"],
        ),
        false => (&["ETMCR", "ETMIDR", "ETMCCER"], &["ETMTRACEIDR"]),
    };
    let mut registers = HashMap::new();
    for &name in required.iter().chain(optional) {
        let text = get(&format!("register.{name}")).or(optional.contains(&name).then_some("0"));
        let text = text.ok_or_else(|| format!("lacks the register {name}"))?;
        registers.insert(
            name,
            parse_number(text)
                .ok_or_else(|| format!("has `{text}` in {name}, which is no number"))?,
        );
    }
    let cpu = get("cpu").and_then(|cpu| cpu.parse().ok()).unwrap_or(-1);
    let core = get("core").unwrap_or_default().to_ascii_uppercase();
    let microcontroller = core.starts_with("CORTEX-M") || core.ends_with("-M");
    Ok(TraceUnit {
        microcontroller,
        ..TraceUnit::new(protocol, cpu, |name| {
            registers.get(name).copied().unwrap_or(0)
        })
    })
}
