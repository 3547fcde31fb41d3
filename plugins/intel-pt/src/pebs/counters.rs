//! Finds the events that a PEBS record is a sample of. The record names only hardware counters.

use super::record::Record;
use ptframe_sdk::{Attr, AuxRecord, Input, Owner, Queue};
use std::collections::BTreeMap;

/// The kernel's report that it put an event on a counter.
#[derive(Clone, Copy)]
struct Assignment {
    /// The time in nanoseconds.
    time: u64,
    /// The event's index in the input's attributes.
    attr: usize,
}

/// The event that each hardware counter counted, over time.
#[derive(Default)]
pub struct Counters {
    /// The assignments for each CPU or thread and each counter, in the order of time.
    assignments: BTreeMap<(Owner, u64), Vec<Assignment>>,
    /// The first event that writes its samples to the trace. It gets any record that no assignment
    /// explains.
    default_attr: Option<usize>,
}

impl Counters {
    /// Collects the assignments from the input's AUX_OUTPUT_HW_ID records.
    pub fn new(input: &Input) -> Counters {
        let default_attr = input
            .attrs
            .iter()
            .position(|attr| attr.flags & Attr::AUX_OUTPUT != 0);
        let mut counters = Counters {
            default_attr,
            ..Counters::default()
        };
        for record in input.records.iter() {
            let has_event = (record.attr as usize) < input.attrs.len();
            if record.kind == AuxRecord::HARDWARE_ID && has_event {
                counters.assign(record);
            }
        }
        counters
    }

    fn assign(&mut self, record: &AuxRecord) {
        let counter = record.values[0];
        let assignment = Assignment {
            time: record.time,
            attr: record.attr as usize,
        };
        for owner in Owner::candidates(record) {
            let assignments = self.assignments.entry((owner, counter)).or_default();
            assignments.push(assignment);
        }
    }

    /// The event of a counter's last assignment up to `now`, or else of its first one after that.
    fn attr_of(&self, owner: Owner, counter: u64, now: u64) -> Option<usize> {
        let assignments = self.assignments.get(&(owner, counter))?;
        let made_so_far = assignments.partition_point(|assignment| assignment.time <= now);
        Some(assignments[made_so_far.saturating_sub(1)].attr)
    }

    /// The events that a record in `queue` is a sample of. `now` is its time in nanoseconds.
    pub fn attrs_of(&self, record: &Record, queue: &Queue, now: u64) -> Vec<usize> {
        let mask = record.counter_mask();
        let mut attrs: Vec<usize> = (0..u64::from(u64::BITS))
            .filter(|counter| mask >> counter & 1 != 0)
            .filter_map(|counter| self.attr_of(queue.owner(), counter, now))
            .collect();
        if attrs.is_empty() {
            attrs.extend(self.default_attr);
        }
        attrs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_has_the_event_that_its_cpu_or_thread_last_put_on_it() {
        let mut counters = Counters::default();
        for (time, cpu, tid, attr) in [(10, 0, 7, 1), (20, 1, 8, 2), (30, 0, 8, 3)] {
            counters.assign(&AuxRecord {
                time,
                cpu,
                tid,
                attr,
                values: [5, 0, 0],
                ..AuxRecord::default()
            });
        }
        let over_time = |owner| [0, 29, 30].map(|now| counters.attr_of(owner, 5, now));
        assert_eq!(over_time(Owner::Cpu(0)), [1, 1, 3].map(Some));
        assert_eq!(over_time(Owner::Thread(8)), [2, 2, 3].map(Some));
        assert_eq!(over_time(Owner::Thread(0)), [None; 3]);
        assert_eq!(counters.attr_of(Owner::Cpu(0), 4, 30), None);
    }
}
