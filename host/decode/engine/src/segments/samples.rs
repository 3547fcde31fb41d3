//! Checks a plugin's own samples, and gives each its time.

use crate::decoding::Decoding;
use crate::table::Seen;
use ptframe_sdk::Sample;
use ptframe_session::SpaceId;

/// Longer batches are cut, because the merge takes a batch as its unit.
pub(super) const MAX_BATCH_SAMPLES: usize = 256;

#[derive(Default)]
pub(super) struct SampleChecker {
    /// The last batch. Its times do not run backwards.
    pub batch: Vec<Sample>,
    pub seen: Seen,
    /// The last address spaces that were found to exist.
    known_spaces: Option<[u32; 3]>,
}

impl SampleChecker {
    /// Makes `samples` the batch, and moves `time` on through them. An error says what is wrong.
    pub fn take(
        &mut self,
        decoding: &Decoding,
        samples: &[Sample],
        time: &mut u64,
    ) -> Result<(), &'static str> {
        let declared_kinds = (1u64 << decoding.sample_kinds().len()) - 1;
        let selection = decoding.selection();
        self.batch.clear();
        self.batch.extend_from_slice(samples);
        let mut latest = 0;
        for sample in &mut self.batch {
            if sample.kinds == 0 || u64::from(sample.kinds) > declared_kinds {
                return Err("a sample of no kind that it had declared");
            }
            let spaces = [sample.space, sample.target_space, sample.data_space];
            if self.known_spaces != Some(spaces) {
                let exists = |&space: &u32| {
                    decoding.session().has_space(SpaceId(space)) && !SpaceId(space).is_shared()
                };
                if !spaces.iter().all(exists) {
                    return Err("a sample in an address space that does not exist");
                }
                self.known_spaces = Some(spaces);
            }
            if sample.time != 0 {
                *time = sample.time;
            }
            latest = latest.max(*time);
            sample.time = latest;
            let is_selected = || {
                selection.has_level(sample.level)
                    && selection.has_address(
                        decoding.session(),
                        SpaceId(sample.space),
                        sample.address,
                    )
            };
            self.seen.add_sample(sample.level, is_selected);
        }
        Ok(())
    }
}
