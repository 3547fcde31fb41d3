//! Puts records in the order in which `perf script` handles them.
//!
//! perf queues the records that have a time. Each FINISHED_ROUND releases those no later than the newest of the
//! round before, and a record without a time is handled as soon as it is read. So such a record comes after all that
//! has been released, and before the rest. We differ in two ways, both for the sake of the timeline: a record that
//! was written too late for its round is still sorted, and sideband without a time comes before everything.

use super::RecordRef;
use crate::kind;

/// `None` when the file's order is already right.
pub fn by_time(records: &[RecordRef]) -> Option<Vec<RecordRef>> {
    if sort_keys(records).is_sorted() {
        return None;
    }
    let mut keys: Vec<(u64, usize)> = sort_keys(records).zip(0..).collect();
    // The stable sort merges runs, and each CPU's buffer is one.
    keys.sort_by_key(|&(key, _)| key);
    Some(keys.into_iter().map(|(_, index)| records[index]).collect())
}

fn sort_keys(records: &[RecordRef]) -> impl Iterator<Item = u64> {
    let (mut newest, mut newest_of_last_round, mut released) = (0, 0, 0);
    records.iter().map(move |record| match record.kind {
        _ if record.time != 0 => {
            newest = newest.max(record.time);
            record.time
        }
        kind::FINISHED_ROUND => std::mem::replace(
            &mut released,
            std::mem::replace(&mut newest_of_last_round, newest),
        ),
        kind::SAMPLE | kind::LOST | kind::LOST_SAMPLES => released,
        sideband if kind::has_origin(sideband) => 0,
        _ => released,
    })
}
