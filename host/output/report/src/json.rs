//! The reports as JSON. Trees are flat lists with depths, because parsers limit nesting.

use crate::latency::{HISTOGRAM_BINS, PERCENTILES};
use crate::text::time_range;
use crate::{Latency, Profile, Row, Sampled, SampledRow, SlowCall, Tally, Weight};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};
use std::io::{self, Write};

#[derive(Serialize)]
struct Costs<'a> {
    instructions: u64,
    time_ns: Option<u64>,
    threads: u64,
    gaps: u64,
    #[serde(flatten)]
    rows: std::collections::BTreeMap<&'a str, Vec<JsonRow<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sampled: Option<Value>,
}

#[derive(Serialize)]
struct JsonRow<'a> {
    name: &'a str,
    /// `None` for the name of a thread.
    binary: Option<&'a str>,
    depth: u32,
    own_instructions: u64,
    total_instructions: u64,
    own_time_ns: Option<u64>,
    total_time_ns: Option<u64>,
    calls: u64,
    guessed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    inlined: bool,
}

/// Writes the profile's totals, `rows` under `key`, and any of the plugin's own samples.
pub fn rows(
    profile: &Profile,
    key: &str,
    rows: &[Row],
    sampled: Option<&Sampled>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let time = |nanoseconds| profile.timed.then_some(nanoseconds);
    let rows = rows.iter().map(|row| JsonRow {
        name: &row.function.name,
        binary: Some(&*row.function.binary).filter(|binary| !binary.is_empty()),
        depth: row.depth,
        own_instructions: row.own.instructions,
        total_instructions: row.total.instructions,
        own_time_ns: time(row.own.nanoseconds),
        total_time_ns: time(row.total.nanoseconds),
        calls: row.calls,
        guessed: row.guessed,
        inlined: row.function.is_inlined,
    });
    let total = profile.total();
    let costs = Costs {
        instructions: total.instructions,
        time_ns: time(total.nanoseconds),
        threads: profile.threads,
        gaps: profile.gaps,
        rows: [(key, rows.collect())].into(),
        sampled: sampled.map(|sampled| sampled_object(sampled, usize::MAX)),
    };
    write(&costs, out)
}

/// Writes a plugin's own samples, for the first `limit` functions and as many instructions.
pub fn sampled(sampled: &Sampled, limit: usize, out: &mut dyn Write) -> io::Result<()> {
    write(&json!({"sampled": sampled_object(sampled, limit)}), out)
}

fn sampled_object(sampled: &Sampled, limit: usize) -> Value {
    let tally = |tally: &Tally| {
        let kinds = sampled.kinds.iter().enumerate();
        let kinds: Map<String, Value> = kinds
            .map(|(index, (name, _))| (name.clone(), tally.of_kind(index).into()))
            .collect();
        json!({"samples": tally.samples, "weight": sampled.has_weights.then_some(tally.weight), "kinds": kinds})
    };
    let row = |row: &SampledRow| {
        let mut object = tally(&row.tally);
        object["name"] = json!(row.function.name);
        object["binary"] = json!(row.function.binary);
        if row.function.is_inlined {
            object["inlined"] = json!(true);
        }
        if let Some(instruction) = row.instruction {
            object["symoff"] = json!(instruction.symbol_offset);
            object["file_offset"] = json!(format!("{:#x}", instruction.file_offset));
        }
        object
    };
    let mut object = tally(&sampled.total);
    object["functions"] = sampled.functions.iter().take(limit).map(row).collect();
    object["instructions"] = sampled.instructions.iter().take(limit).map(row).collect();
    object
}

/// Writes the report of `--function`.
pub fn latency(latency: &Latency, out: &mut dyn Write) -> io::Result<()> {
    let values = &latency.distribution;
    let percentiles =
        PERCENTILES.map(|(name, per_mille)| (name, json!(values.per_mille(per_mille))));
    let summary = [
        ("min", json!(values.smallest())),
        ("mean", json!(values.mean())),
    ]
    .into_iter()
    .chain(percentiles);
    let summary: Map<String, Value> = summary.map(|(name, value)| (name.into(), value)).collect();
    let bins = values.histogram(HISTOGRAM_BINS).into_iter();
    let histogram: Value = bins
        .map(|(bin, calls)| json!({"from": bin.start(), "to": bin.end(), "calls": calls}))
        .collect();
    let slow_call = |call: &SlowCall| {
        let mut object = json!(call);
        object["time"] = json!(time_range(call));
        object
    };
    let report = json!({
        "functions": latency.functions,
        "unit": if latency.weight == Weight::Time { "ns" } else { "instructions" },
        "calls": values.count(),
        "incomplete_calls": latency.incomplete_calls,
        "gaps": latency.gaps,
        "latency": (values.count() != 0).then_some(summary),
        "histogram": histogram,
        "slowest": latency.slowest.iter().map(slow_call).collect::<Value>(),
    });
    write(&report, out)
}

/// Many readers of JSON round numbers of more than 53 bits.
pub(crate) fn hexadecimal<S: Serializer>(address: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{address:#x}"))
}

/// Writes any report that is its own JSON.
pub fn write(report: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    let text = serde_json::to_string_pretty(report)?;
    // JSON allows DEL and the C1 controls in a string, but a terminal would obey them.
    for part in text.split_inclusive(|character| ('\x7f'..='\u{9f}').contains(&character)) {
        match part.char_indices().next_back() {
            Some((at, last @ '\x7f'..='\u{9f}')) => {
                write!(out, "{}\\u{:04x}", &part[..at], u32::from(last))?
            }
            _ => out.write_all(part.as_bytes())?,
        }
    }
    writeln!(out)
}
