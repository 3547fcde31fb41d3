//! perf's rule for error lines about a missing file: it prints them up to and including the first that comes after it
//! has failed to open the file. So there are two, or one if something else made it try the file before.

use crate::Decoding;
use crate::decoded_segment::{Body, Chunk};
use ptframe_perf_data::{Record, kind};
use ptframe_sdk::{Description, error, event};
use ptframe_session::{ImageId, MissingCode, SpaceId};
use std::collections::BTreeMap;

#[derive(Default)]
pub(crate) struct MissingFiles {
    /// Failures to read each file.
    failures: BTreeMap<ImageId, u64>,
    next_record: usize,
}

impl MissingFiles {
    /// Whether `chunk` is an error that is not shown. Chunks must come in the order of their keys.
    pub fn hides(&mut self, decoding: &Decoding, key: u64, chunk: &Chunk) -> bool {
        let Body::Event(event) = &chunk.body else {
            return false;
        };
        let is_error = (event.kind, event.values[0]) == (event::ERROR, error::NO_CODE);
        if !is_error && event.kind != event::SYNC
            || decoding.description().flags & Description::BRIEF_ABOUT_MISSING_FILES == 0
        {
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
        let failures = self
            .failures
            .entry(file)
            .or_insert_with(|| decoding.session().is_known_missing(file).into());
        *failures += 1;
        *failures > 2
    }

    /// perf reads the instruction of each sample that it prints.
    fn try_sampled_files(&mut self, decoding: &Decoding, until: u64) {
        let (session, Some(data)) = (decoding.session(), decoding.recording().perf_data()) else {
            return;
        };
        while let Some(&record) = data.records().get(self.next_record)
            && decoding.record_key(self.next_record) <= until
        {
            if record.kind == kind::SAMPLE
                && let Ok(Record::Sample(sample)) = data.parse(record)
                && let Some(ip) = sample.ip
            {
                let place = session.place_recorded(self.next_record, &sample);
                if let Some(file) = missing_file(decoding, place.space_of(ip), ip) {
                    self.failures.entry(file).or_insert(1);
                }
            }
            self.next_record += 1;
        }
    }
}

fn missing_file(decoding: &Decoding, space: SpaceId, address: u64) -> Option<ImageId> {
    match (address != 0).then(|| decoding.session().code(space, address))? {
        Err(MissingCode::Image { binary, .. }) => Some(binary.id),
        _ => None,
    }
}
