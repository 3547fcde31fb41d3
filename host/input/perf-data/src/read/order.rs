//! Puts records in the order in which `perf script` handles them.
//!
//! perf queues the records that have a time. Each FINISHED_ROUND releases those that are no later
//! than the newest record of the round before. A record without a time is handled as soon as it is
//! read, so it comes after all that has been released, and before the rest.
//!
//! For example, a file holds `A(10) round B(20) round error`. The second round releases A but not
//! B, so the error comes between the two.
//!
//! ptframe differs in two ways, so that time never goes back. A record that was written too late
//! for its round is still sorted, and sideband without a time comes before everything.

use super::scan::RecordRef;
use crate::kind;

/// Returns the records in that order, or `None` if they are in it already.
pub fn by_time(records: &[RecordRef]) -> Option<Vec<RecordRef>> {
    if sort_keys(records).is_sorted() {
        return None;
    }
    let mut keys: Vec<(u64, usize)> = sort_keys(records).zip(0..).collect();
    // The stable sort is quick here: it merges sorted runs, and each CPU's buffer is one.
    keys.sort_by_key(|&(key, _)| key);
    Some(keys.into_iter().map(|(_, index)| records[index]).collect())
}

/// Returns the time at which each record is sorted.
fn sort_keys(records: &[RecordRef]) -> impl Iterator<Item = u64> {
    let mut newest = 0;
    let mut newest_of_last_round = 0;
    let mut released_up_to = 0;
    records.iter().map(move |record| {
        if record.time != 0 {
            newest = newest.max(record.time);
            return record.time;
        }
        match record.kind {
            kind::FINISHED_ROUND => {
                // The round itself comes before the records that it releases.
                let key = released_up_to;
                released_up_to = newest_of_last_round;
                newest_of_last_round = newest;
                key
            }
            kind::SAMPLE | kind::LOST | kind::LOST_SAMPLES => released_up_to,
            sideband if kind::has_origin(sideband) => 0,
            _ => released_up_to,
        }
    })
}
