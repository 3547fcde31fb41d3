//! Reads the configuration of a recording by Linux perf or simpleperf.
//!
//! In a per-thread recording, a stream is one thread's AUX area. Otherwise it is one CPU's trace
//! from all areas, because CPUs that share a sink write to each other's areas.

use std::collections::{BTreeMap, BTreeSet};

use ptframe_sdk::{Attr, Clock, Description, Error, Input, NO_LEVEL, NONE, wants};

use super::chunk::{Chunk, SharedRange};
use super::fragments;
use super::metadata::Metadata;
use super::started_threads::StartedThreads;
use super::timing::Timing;
use super::trace_config::TraceConfig;
use super::trace_id_map::TraceIdMap;
use crate::framing::starts_with_barrier;
use crate::guests;
use crate::unit::ThreadIdRegister;

/// The bits of the event's `config` that turn timestamps on. Newer kernels have an interval in bits
/// 4 to 7, and older ones only bit 28 (`coresight-etm-perf.h`).
const CONFIG_TIMESTAMP: u64 = 0xf << 4 | 1 << 28;
/// `context_switch`, among an event's flags: the recording has switch records.
const CONTEXT_SWITCH: u64 = 1 << 26;
/// `PERF_SAMPLE_CPU`, in the event's `sample_type`.
const SAMPLE_CPU: u64 = 1 << 7;

/// Reads the configuration from the recording's metadata, tracing event and AUX records.
pub fn read(input: &Input) -> Result<TraceConfig, Error> {
    let metadata = Metadata::parse(&input.info)?;
    let units = metadata.cpus.iter().map(|cpu| cpu.unit()).collect();
    let mut config = TraceConfig::new(units);
    let attr_index = input
        .attrs
        .iter()
        .position(|attr| attr.kind == metadata.pmu_type);
    let attr = match attr_index {
        Some(index) => input.attrs[index],
        None => Attr::default(),
    };
    config.timing = timing(input, &metadata, &attr);

    // ETMv3 and PTM do not tell EL0 from EL1.
    let has_levels = config.units[0].protocol.is_etm4_family();
    // The kernel keeps thread IDs in the register of its own exception level.
    config.host_level = match config.units[0].thread_id_register {
        ThreadIdRegister::ContextId if has_levels => 1,
        ThreadIdRegister::Vmid => 2,
        ThreadIdRegister::ContextId | ThreadIdRegister::Untraced => NO_LEVEL,
    };
    config.reports_untraced_targets = false;
    let is_per_cpu = input.buffers.iter().any(|buffer| buffer.cpu != -1);
    let records_switches = |attr: &Attr| attr.flags & CONTEXT_SWITCH != 0;
    let can_use_switches =
        matches!(config.timing, Timing::Kernel(_)) && input.attrs.iter().any(records_switches);
    config.depends_on_thread_ids = is_per_cpu && !can_use_switches;
    if let Some(level @ 1..=2) = input.property("host-level").and_then(|it| it.parse().ok()) {
        config.host_level = level;
    }

    config.description.attr = attr_index.map_or(NONE, |index| index as u32);
    config.description.flags = match config.timing {
        Timing::Untimed => 0,
        Timing::Kernel(_) => Description::TIMED | Description::MARKS_FULL_BUFFERS,
        Timing::Foreign => Description::TIMED | Description::FOREIGN_CLOCK,
    };
    if attr.sample_type & SAMPLE_CPU != 0 {
        config.description.flags |= Description::SHOWS_CPU;
    }
    add_streams(&mut config, input, metadata.is_snapshot)?;
    if has_levels {
        let traces_kernel = attr.flags & Attr::EXCLUDE_KERNEL == 0;
        guests::find(&mut config, input, traces_kernel)?;
        config.tracks_outer_level = config.host_level != 1 && traces_kernel;
    }
    Ok(config)
}

/// Decides what the trace's timestamps mean.
fn timing(input: &Input, metadata: &Metadata, attr: &Attr) -> Timing {
    let has_timestamps = attr.config[0] & CONFIG_TIMESTAMP != 0
        || metadata.cpus.iter().all(|cpu| cpu.has_timestamps());
    if !has_timestamps || input.wants(wants::TIMELESS) {
        return Timing::Untimed;
    }
    let are_virtual = metadata.cpus.iter().all(|cpu| cpu.has_virtual_timestamps());
    if !are_virtual && !input.wants(wants::TRUST_TIMESTAMPS) {
        return Timing::Foreign;
    }
    if input.clock.multiplier == 0 {
        Timing::Kernel(Clock::IDENTITY)
    } else {
        Timing::Kernel(input.clock)
    }
}

/// Identifies a stream, and gives the streams their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct StreamKey {
    /// The index of a thread's queue of buffers, or of a CPU's trace unit.
    index: usize,
    /// The thread, or -1 for a CPU.
    tid: i32,
}

/// Makes a chunk for each trace unit in each fragment, and gathers the chunks into streams.
fn add_streams(config: &mut TraceConfig, input: &Input, is_snapshot: bool) -> Result<(), Error> {
    let trace_id_map = TraceIdMap::new(&mut config.units, input)?;
    let (fragments, missing_bytes) = fragments::cut(input);
    let mut streams: BTreeMap<StreamKey, Vec<Chunk>> = BTreeMap::new();
    let mut unknown_ids = BTreeSet::new();
    let mut started_threads = StartedThreads::new(input);
    for fragment in fragments {
        let buffer = &input.buffers[fragment.buffer];
        let bytes = &buffer.bytes[fragment.range.clone()];
        let (units, index) = trace_id_map.units_in(&fragment, bytes, &mut unknown_ids);
        let shared = SharedRange::new(index);
        for unit in units {
            let key = if buffer.cpu == -1 {
                StreamKey {
                    index: buffer.queue as usize,
                    tid: buffer.tid,
                }
            } else {
                StreamKey {
                    index: unit,
                    tid: -1,
                }
            };
            let cpu = config.units[unit].cpu;
            let follows_loss = fragment.follows_loss || is_snapshot;
            let mut chunk = Chunk {
                time: fragment.time,
                follows_loss: follows_loss && !starts_with_barrier(bytes, fragment.framing),
                precedes_loss: fragment.precedes_loss,
                ..Chunk::new(
                    fragment.buffer,
                    fragment.range.clone(),
                    fragment.framing,
                    unit,
                    &shared,
                )
            };
            if config.depends_on_thread_ids {
                chunk.tid = started_threads.take(input, &fragment, cpu).unwrap_or(-1);
            }
            streams.entry(key).or_default().push(chunk);
        }
    }
    for (key, chunks) in streams {
        config.add_stream(key.tid, chunks);
    }
    if missing_bytes != 0 {
        config.notes.push(format!(
            "the recording lacks {missing_bytes} bytes of trace that its AUX records announce"
        ));
    }
    if config.streams.is_empty() && !unknown_ids.is_empty() {
        let ids: Vec<String> = unknown_ids.iter().map(|id| format!("{id:#x}")).collect();
        let ids = ids.join(", ");
        let message = format!("the recording ties no CPU to any trace id in its frames ({ids})");
        return Err(message.into());
    }
    Ok(())
}
