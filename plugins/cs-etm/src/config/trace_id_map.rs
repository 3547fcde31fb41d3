//! Finds the trace unit behind each trace ID of a perf recording.

use std::collections::{BTreeSet, HashMap};

use ptframe_sdk::{AuxRecord, Error, Input};

use super::fragments::Fragment;
use crate::framing::{FrameIndex, Framing};
use crate::unit::TraceUnit;

/// The trace ID of the padding in formatter frames.
const NULL_TRACE_ID: u8 = 0;

/// A map from trace IDs to trace units, which it gives as indices into the configuration's units.
pub struct TraceIdMap {
    unit_by_cpu: HashMap<i32, usize>,
    /// An ID can have several units, because it is only unique among those that share a sink.
    units_by_id: HashMap<u8, Vec<usize>>,
    /// The ID of each unit's sink, if the kernel has said it.
    sinks: Vec<Option<u32>>,
}

impl TraceIdMap {
    /// Makes the map, and corrects the trace IDs in `units`.
    ///
    /// Newer kernels choose the IDs while they record, and announce them in AUX_OUTPUT_HW_ID
    /// records. Those in the metadata are then stale.
    pub fn new(units: &mut [TraceUnit], input: &Input) -> Result<TraceIdMap, Error> {
        let mut unit_by_cpu = HashMap::new();
        for (index, unit) in units.iter().enumerate() {
            unit_by_cpu.insert(unit.cpu, index);
        }

        let mut sinks = vec![None; units.len()];
        let mut announced = BTreeSet::new();
        for record in input.records.iter() {
            if record.kind != AuxRecord::HARDWARE_ID {
                continue;
            }
            let hardware_id = HardwareId::parse(record.values[0])?;
            let unit = match unit_by_cpu.get(&record.cpu) {
                Some(&unit) => unit,
                None if units.len() == 1 => 0,
                None => {
                    let cpu = record.cpu;
                    let message = format!(
                        "an AUX_OUTPUT_HW_ID record is for CPU {cpu}, which has no metadata"
                    );
                    return Err(message.into());
                }
            };
            units[unit].trace_id = hardware_id.trace_id;
            sinks[unit] = hardware_id.sink;
            announced.insert(unit);
        }

        let mut units_by_id: HashMap<u8, Vec<usize>> = HashMap::new();
        for (index, unit) in units.iter().enumerate() {
            if announced.is_empty() || announced.contains(&index) {
                units_by_id.entry(unit.trace_id).or_default().push(index);
            }
        }
        Ok(TraceIdMap {
            unit_by_cpu,
            units_by_id,
            sinks,
        })
    }

    /// Returns the units that have trace in a fragment, whose contents are `bytes`, and the index
    /// of its frames if several do. IDs that belong to no unit are added to `unknown_ids`; corrupt
    /// frames also produce those.
    pub fn units_in(
        &self,
        fragment: &Fragment,
        bytes: &[u8],
        unknown_ids: &mut BTreeSet<u8>,
    ) -> (Vec<usize>, Option<FrameIndex>) {
        let own_unit = self.unit_by_cpu.get(&fragment.cpu).copied();
        let has_one_unit = self.sinks.len() == 1;
        if fragment.framing == Framing::Raw || has_one_unit {
            return (vec![own_unit.unwrap_or(0)], None);
        }
        let mut units = Vec::new();
        let (ids, index) = FrameIndex::scan(bytes, fragment.framing);
        for id in ids {
            if id == NULL_TRACE_ID {
                continue;
            }
            if let Some(unit) = self.unit_with_id(id, own_unit) {
                units.push(unit);
            } else {
                unknown_ids.insert(id);
            }
        }
        if units.len() < 2 {
            return (units, None);
        }
        (units, index)
    }

    /// Returns the unit that has `id` in the sink of `own_unit`, or in any sink if that is `None`.
    fn unit_with_id(&self, id: u8, own_unit: Option<usize>) -> Option<usize> {
        let candidates = self.units_by_id.get(&id)?;
        let Some(own_unit) = own_unit else {
            return candidates.first().copied();
        };
        if candidates.contains(&own_unit) {
            return Some(own_unit);
        }
        let shares_sink = |&unit: &usize| self.sinks[unit] == self.sinks[own_unit];
        candidates.iter().copied().find(shares_sink)
    }
}

/// The payload of an AUX_OUTPUT_HW_ID record.
struct HardwareId {
    trace_id: u8,
    /// The ID of the sink, which version 0.0 lacks.
    sink: Option<u32>,
}

impl HardwareId {
    fn parse(word: u64) -> Result<HardwareId, String> {
        let major_version = word >> 60;
        let minor_version = word >> 56 & 0xf;
        if major_version != 0 {
            return Err(format!(
                "an AUX_OUTPUT_HW_ID record has the unknown version {major_version}"
            ));
        }
        Ok(HardwareId {
            trace_id: word as u8 & 0x7f,
            sink: (minor_version != 0).then_some((word >> 8) as u32),
        })
    }
}
