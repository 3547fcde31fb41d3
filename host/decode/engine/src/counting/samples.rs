//! Counts a plugin's own samples by what they are of.

use crate::decoding::Decoding;
use ptframe_sdk::Sample;
use ptframe_session::SpaceId;
use rustc_hash::FxHashMap;

/// All that tells samples apart when they are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SampleKey {
    pub address: u64,
    /// Where a branch went, or 0.
    pub target: u64,
    pub space: SpaceId,
    pub target_space: SpaceId,
    /// A bit for each of the plugin's kinds that they are of.
    pub kinds: u32,
    /// Bits from `ptframe_sdk::branch`.
    pub flags: u32,
    pub isa: u8,
}

/// How many samples there were, and the sum of their weights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleSum {
    pub count: u64,
    pub weight: u64,
}

/// The sum for each key, or `None` if that is not in the selected binaries and symbols.
#[derive(Default)]
pub(super) struct SampleTallies(FxHashMap<SampleKey, Option<SampleSum>>);

impl SampleTallies {
    /// Counts a sample whose thread and time are selected, and returns whether the rest is too.
    #[inline]
    pub fn add(&mut self, decoding: &Decoding, sample: &Sample) -> bool {
        let selection = decoding.selection();
        if !selection.has_level(sample.level) {
            return false;
        }
        let key = SampleKey {
            address: sample.address,
            target: sample.target,
            space: SpaceId(sample.space),
            target_space: SpaceId(sample.target_space),
            kinds: sample.kinds,
            flags: sample.flags,
            isa: sample.isa,
        };
        let ask = || {
            selection
                .has_address(decoding.session(), key.space, key.address)
                .then(SampleSum::default)
        };
        let Some(sum) = self.0.entry(key).or_insert_with(ask) else {
            return false;
        };
        sum.count += 1;
        sum.weight = sum.weight.saturating_add(sample.weight);
        true
    }

    pub fn finish(self) -> Vec<(SampleKey, SampleSum)> {
        self.0
            .into_iter()
            .filter_map(|(key, sum)| Some((key, sum?)))
            .collect()
    }
}
