//! Recordings of Linux perf and simpleperf. A stream is one thread's AUX area, or one CPU's trace from all areas.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ptframe_sdk::{Attr, AuxRecord, Clock, Description, Error, Input, NO_LEVEL, NONE, wants};

use super::fragments::{self, Fragment};
use super::metadata::Metadata;
use super::{Chunk, Timing, TraceConfig};
use crate::framing::{Framing, trace_ids};
use crate::unit::{ThreadIdRegister, TraceUnit};

/// In the event's `config`.
const TIMESTAMPS: u64 = 1 << 28;
/// In its `sample_type`.
const SAMPLE_CPU: u64 = 1 << 7;

pub fn layout(input: &Input) -> Result<TraceConfig, Error> {
    let metadata = Metadata::parse(&input.info)?;
    let mut layout = TraceConfig::new(metadata.cpus.iter().map(|cpu| cpu.unit()).collect());
    let attr_index = input
        .attrs
        .iter()
        .position(|attr| attr.kind == metadata.pmu_type);
    let attr = attr_index
        .map(|index| input.attrs[index])
        .unwrap_or_default();
    layout.timing = timing(input, &metadata, &attr);
    // The kernel keeps thread ids in the register of its own level. ETMv3 and PTM do not tell EL0 from EL1.
    let has_levels = layout.units[0].protocol.is_etm4_family();
    layout.host_level = match layout.units[0].thread_ids {
        ThreadIdRegister::ContextId if has_levels => 1,
        ThreadIdRegister::Vmid => 2,
        ThreadIdRegister::ContextId | ThreadIdRegister::Untraced => NO_LEVEL,
    };
    layout.tracks_outer_level =
        has_levels && layout.host_level != 1 && attr.flags & Attr::EXCLUDE_KERNEL == 0;
    // Only simpleperf gives its buffers the thread 0.
    layout.reports_last_branch = input.buffers.iter().all(|buffer| buffer.tid == 0);
    layout.description.attr = attr_index.map_or(NONE, |index| index as u32);
    layout.description.flags = match layout.timing {
        Timing::Untimed => 0,
        Timing::Kernel(_) => Description::TIMED,
        Timing::Foreign => Description::TIMED | Description::FOREIGN_CLOCK,
    };
    if attr.sample_type & SAMPLE_CPU != 0 {
        layout.description.flags |= Description::SHOWS_CPU;
    }
    add_streams(&mut layout, input, metadata.is_snapshot)?;
    Ok(layout)
}

fn timing(input: &Input, metadata: &Metadata, attr: &Attr) -> Timing {
    if attr.config[0] & TIMESTAMPS == 0 || input.wants(wants::TIMELESS) {
        Timing::Untimed
    } else if input.wants(wants::TRUST_TIMESTAMPS)
        || metadata.cpus.iter().all(|cpu| cpu.has_virtual_timestamps())
    {
        Timing::Kernel(if input.clock.multiplier == 0 {
            Clock::IDENTITY
        } else {
            input.clock
        })
    } else {
        Timing::Foreign
    }
}

fn add_streams(layout: &mut TraceConfig, input: &Input, is_snapshot: bool) -> Result<(), Error> {
    let sources = TraceIdMap::new(&mut layout.units, input)?;
    let (fragments, missing) = fragments::cut(input);
    let (mut streams, mut strangers) = (BTreeMap::<_, Vec<Chunk>>::new(), BTreeSet::new());
    for fragment in fragments {
        let Fragment {
            buffer,
            ref range,
            framing,
            time,
            follows_loss,
            ..
        } = fragment;
        let owner = &input.buffers[buffer];
        for unit in sources.units_in(&fragment, &owner.bytes[range.clone()], &mut strangers) {
            let stream = if owner.cpu == -1 {
                (owner.queue as usize, owner.tid)
            } else {
                (unit, -1)
            };
            let follows_loss = follows_loss || is_snapshot;
            let piece = Chunk {
                offset: 0,
                buffer,
                range: range.clone(),
                framing,
                unit,
                time,
                follows_loss,
            };
            streams.entry(stream).or_default().push(piece);
        }
    }
    for ((_, tid), pieces) in streams {
        layout.add_stream(tid, pieces);
    }
    if missing != 0 {
        layout.notes.push(format!(
            "the recording lacks {missing} bytes of trace that its AUX records announce"
        ));
    }
    if layout.streams.is_empty() && !strangers.is_empty() {
        let ids: Vec<String> = strangers.iter().map(|id| format!("{id:#x}")).collect();
        return Err(format!(
            "the recording ties no CPU to any trace id in its frames ({})",
            ids.join(", ")
        )
        .into());
    }
    Ok(())
}

/// Which unit a trace id stands for.
struct TraceIdMap {
    by_cpu: HashMap<i32, usize>,
    by_id: HashMap<u8, Vec<usize>>,
    /// For each unit. Ids are only unique among the units that share a sink.
    sinks: Vec<Option<u32>>,
}

impl TraceIdMap {
    /// Newer kernels choose the ids while they record, and then those in the metadata are stale.
    fn new(units: &mut [TraceUnit], input: &Input) -> Result<TraceIdMap, Error> {
        let by_cpu: HashMap<i32, usize> = units
            .iter()
            .enumerate()
            .map(|(index, unit)| (unit.cpu, index))
            .collect();
        let (mut sinks, mut announced) = (vec![None; units.len()], BTreeSet::new());
        for record in input
            .records
            .iter()
            .filter(|record| record.kind == AuxRecord::HARDWARE_ID)
        {
            let word = record.values[0];
            let (major, minor) = (word >> 60, word >> 56 & 0xf);
            if major != 0 {
                return Err(
                    format!("an AUX_OUTPUT_HW_ID record has the unknown version {major}").into(),
                );
            }
            let Some(&unit) = by_cpu.get(&record.cpu).or((units.len() == 1).then_some(&0)) else {
                return Err(format!(
                    "an AUX_OUTPUT_HW_ID record is for CPU {}, which has no metadata",
                    record.cpu
                )
                .into());
            };
            units[unit].trace_id = word as u8 & 0x7f;
            sinks[unit] = (minor != 0).then_some((word >> 8) as u32);
            announced.insert(unit);
        }
        let mut by_id: HashMap<u8, Vec<usize>> = HashMap::new();
        for index in
            (0..units.len()).filter(|index| announced.is_empty() || announced.contains(index))
        {
            by_id.entry(units[index].trace_id).or_default().push(index);
        }
        Ok(TraceIdMap {
            by_cpu,
            by_id,
            sinks,
        })
    }

    /// The units with trace in a fragment. Ids of no unit, which corrupt frames also make, go to `strangers`.
    fn units_in(
        &self,
        fragment: &Fragment,
        bytes: &[u8],
        strangers: &mut BTreeSet<u8>,
    ) -> Vec<usize> {
        let own = self.by_cpu.get(&fragment.cpu).copied();
        if fragment.framing == Framing::Raw || self.sinks.len() == 1 {
            return vec![own.unwrap_or(0)];
        }
        let shares_sink = |unit: &usize| own.is_none_or(|own| self.sinks[own] == self.sinks[*unit]);
        let mut units = Vec::new();
        for id in trace_ids(bytes, fragment.framing)
            .into_iter()
            .filter(|&id| id != 0)
        {
            let candidates = self.by_id.get(&id).map_or(&[][..], Vec::as_slice);
            match own
                .filter(|own| candidates.contains(own))
                .or(candidates.iter().copied().find(shares_sink))
            {
                Some(unit) => units.push(unit),
                None => drop(strangers.insert(id)),
            }
        }
        units
    }
}
