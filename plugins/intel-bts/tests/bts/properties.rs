//! Properties that hold for random records, whether intact or damaged.

use crate::{KERNEL, Recording, USER_CODE, host, records};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use ptframe_testkit::{MockHost, Report, taken_branches};

/// An address that is mostly in or near the test's code.
fn address() -> impl Strategy<Value = u64> {
    prop_oneof![
        6 => 0xffe..0x1014u64,
        2 => KERNEL..KERNEL + 4,
        1 => Just(0),
        1 => u64::MAX - 20..,
    ]
}

/// The source and target of a record, which is sometimes padding.
fn branch() -> impl Strategy<Value = (u64, u64)> {
    prop_oneof![4 => (address(), address()), 1 => Just((0, 0))]
}

/// A record for each of `targets`, from the `ret` of the test's code.
fn returns_to(targets: &[u64]) -> Vec<(u64, u64)> {
    targets.iter().map(|&target| (0x100e, target)).collect()
}

/// Overwrites some bytes of `bytes`.
fn damage(bytes: &mut [u8], changes: &[(Index, u8)]) {
    for (index, byte) in changes {
        *index.get_mut(bytes) = *byte;
    }
}

/// The source and target of each record of `trace` that is not padding.
fn branches_in(trace: &[u8]) -> Vec<(u64, u64)> {
    let (words, _) = trace.as_chunks();
    let words: Vec<u64> = words.iter().copied().map(u64::from_le_bytes).collect();
    words
        .chunks(3)
        .map(|record| (record[0], record[1]))
        .filter(|&branch| branch != (0, 0))
        .collect()
}

fn recording() -> impl Strategy<Value = Recording> {
    let buffer =
        (vec(branch(), 0..8), select(&[0, 0, 0, 8, 23][..])).prop_map(|(branches, cut)| {
            let bytes = records(&branches);
            bytes[..bytes.len().saturating_sub(cut)].to_vec()
        });
    (vec(buffer, 0..5), any::<bool>(), vec(0..600u64, 0..3)).prop_map(
        |(buffers, snapshots, losses)| Recording {
            buffers,
            snapshots,
            losses,
        },
    )
}

/// Decodes with a split at each record whose bit is set in `splits`.
fn decode_split(recording: &Recording, splits: u64) -> Vec<Report> {
    recording.open(|instance| {
        host()
            .decode_split(instance, |offset| splits >> (offset / 24 % 64) & 1 != 0)
            .unwrap()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_split_equals_no_split(recording in recording(), splits: u64) {
        let whole = recording.decode();
        prop_assert_eq!(&decode_split(&recording, splits), &whole);
        prop_assert_eq!(&decode_split(&recording, u64::MAX), &whole);
    }

    #[test]
    fn snapshots_drop_their_longest_overlap(
        earlier in vec(1..3u64, 0..12),
        later in vec(1..3u64, 0..12),
    ) {
        let earlier = returns_to(&earlier);
        let later = returns_to(&later);
        let overlap = (0..=later.len()).rfind(|&count| earlier.ends_with(&later[..count])).unwrap();
        let reports = Recording { snapshots: true, ..Recording::of(&[&earlier, &later]) }.decode();
        prop_assert_eq!(taken_branches(&reports), [&earlier, &later[overlap..]].concat());
    }

    #[test]
    fn damage_to_trace_and_code_loses_no_branch(
        branches in vec(branch(), 1..20),
        trace_damage in vec(any::<(Index, u8)>(), 0..8),
        code_damage in vec(any::<(Index, u8)>(), 0..8),
    ) {
        let mut trace = records(&branches);
        let mut code = USER_CODE.to_vec();
        damage(&mut trace, &trace_damage);
        damage(&mut code, &code_damage);
        let expected = branches_in(&trace);

        let mut host = MockHost::default().with_code(0x1000, &code).with_code(u64::MAX - 15, &code);
        let recording = Recording { buffers: vec![trace], ..Recording::default() };
        let reports = recording.open(|instance| host.decode(instance));
        prop_assert_eq!(taken_branches(&reports.unwrap()), expected);
    }
}
