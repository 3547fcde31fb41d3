//! perf's rule for error lines about a missing file.
//!
//! perf prints such errors until one comes after it has failed to open the file. So it prints two,
//! or only one if something else made it try the file before.

use super::chunk::{Body, Chunk};
use crate::decoding::Decoding;
use ptframe_perf_data::{Record, kind};
use ptframe_sdk::{Description, error, event};
use ptframe_session::{ImageId, MissingCode, SpaceId};
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct MissingFiles {
    /// How often perf would have failed to read each file.
    failures: BTreeMap<ImageId, u64>,
    next_record: usize,
}

impl MissingFiles {
    /// Whether `chunk` is an error that is not shown. Chunks must come in the order of their keys.
    pub fn hides(&mut self, decoding: &Decoding, key: u64, chunk: &Chunk) -> bool {
        let Body::Event(event) = &chunk.body else {
            return false;
        };
        let is_brief = decoding.description().flags & Description::BRIEF_ABOUT_MISSING_FILES != 0;
        let is_error = event.kind == event::ERROR && event.values[0] == error::NO_CODE;
        if !is_brief || !(is_error || event.kind == event::SYNC) {
            return false;
        }
        let Some(file) = missing_file(decoding, SpaceId(event.space), event.address) else {
            return false;
        };
        if !is_error {
            self.failures.entry(file).or_insert(1);
            return false;
        }
        self.try_sampled_files(decoding, key);
        let failed_earlier = || decoding.session().is_known_missing(file).into();
        let failures = self.failures.entry(file).or_insert_with(failed_earlier);
        *failures += 1;
        *failures > 2
    }

    /// perf reads the instruction of each sample that it prints.
    fn try_sampled_files(&mut self, decoding: &Decoding, until: u64) {
        let Some(data) = decoding.recording().perf_data() else {
            return;
        };
        while let Some(&record) = data.records().get(self.next_record)
            && decoding.record_key(self.next_record) <= until
        {
            if record.kind == kind::SAMPLE
                && let Ok(Record::Sample(sample)) = data.parse(record)
                && let Some(ip) = sample.ip
            {
                let placement = decoding.session().place_recorded(self.next_record, &sample);
                if let Some(file) = missing_file(decoding, placement.space_of(ip), ip) {
                    self.failures.entry(file).or_insert(1);
                }
            }
            self.next_record += 1;
        }
    }
}

fn missing_file(decoding: &Decoding, space: SpaceId, address: u64) -> Option<ImageId> {
    if address == 0 {
        return None;
    }
    match decoding.session().code(space, address) {
        Err(MissingCode::Image { binary, .. }) => Some(binary.id),
        _ => None,
    }
}
