//! Properties that hold for random runs of the test program, whether intact or damaged.

use crate::random::{Packets, Random, damage, random_run};
use crate::support::*;
use ptframe_sdk::Buffer;
use ptframe_testkit::{Report, taken_branches};

const ALL_BUT_LOG: u32 = wants::LOG - 1;

#[test]
fn a_run_is_recovered_whatever_the_output_shows() {
    for seed in 0..20 {
        let (trace, branches) = random_run(Packets::All, &mut Random::new(seed), 4000);
        for setup in [
            untimed(),
            cyc_without_times(),
            with_cyc().wanting(ALL_BUT_LOG),
        ] {
            assert!(
                taken_branches(&setup.decode(&trace)).starts_with(&branches),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn any_split_of_a_damaged_trace_equals_no_split() {
    let setups = [
        raw()
            .options(&[
                ("cpu", "6/94"),
                ("event-trace", "on"),
                ("filter", "filter 0x1000/16"),
            ])
            .wanting(ALL_BUT_LOG),
        timed().wanting(ALL_BUT_LOG),
        with_cyc().wanting(ALL_BUT_LOG),
        with_cyc().wanting(ALL_BUT_LOG | wants::QUICK),
        with_cyc().wanting(ALL_BUT_LOG | wants::QUICKER),
        cyc_without_times(),
    ];
    for seed in 0..300 {
        let mut random = Random::new(seed);
        let (mut trace, _) = random_run(Packets::All, &mut random, 1500);
        damage(&mut random, &mut trace);
        let setup = &setups[seed as usize % setups.len()];
        let whole = setup.decode(&trace);
        let split = setup.try_open(&[Buffer::new(&trace)], |instance| {
            setup
                .host()
                .decode_split(instance, |_| random.below(3) == 0)
        });
        assert_same(&split.unwrap().unwrap(), &whole);
    }
}

/// Compares the fast path with the slow path, which decodes every packet when the log is on.
#[track_caller]
fn assert_same_as_slow_path(setup: &Setup, trace: &[u8]) {
    let mut walked = setup.clone().wanting(wants::LOG).decode(trace);
    walked.retain(|report| {
        !matches!(
            report,
            Report::Event {
                kind: event::LOG,
                ..
            }
        )
    });
    assert_same(&setup.decode(trace), &walked);
}

#[test]
fn cached_paths_give_what_the_slow_path_does() {
    let setups = [
        with_cyc().wanting(ALL_BUT_LOG),
        untimed().wanting(wants::PAYLOADS),
        cyc_without_times(),
    ];
    for seed in 0..150 {
        let mut random = Random::new(seed);
        let (mut trace, _) = random_run(Packets::All, &mut random, 2000);
        damage(&mut random, &mut trace);
        assert_same_as_slow_path(&setups[seed as usize % setups.len()], &trace);
    }
}

#[test]
fn long_runs_of_common_packets_give_what_the_slow_path_does() {
    let cases = [
        (Packets::Common, cyc_without_times()),
        (Packets::CommonUntimed, untimed()),
    ];
    for (seed, (packets, setup)) in (0..40).zip(cases.iter().cycle()) {
        let mut random = Random::new(seed);
        let (mut trace, branches) = random_run(*packets, &mut random, 15_000);
        assert!(
            taken_branches(&setup.decode(&trace)).starts_with(&branches),
            "seed {seed}"
        );
        damage(&mut random, &mut trace);
        assert_same_as_slow_path(setup, &trace);
    }
}

#[test]
fn random_code_and_overlapping_damage_end_without_a_panic() {
    for seed in 0..100 {
        let mut random = Random::new(seed);
        let (mut trace, _) = random_run(Packets::All, &mut random, 1000);
        damage(&mut random, &mut trace);
        let mut code = PROGRAM.to_vec();
        code[random.below(PROGRAM.len())] = random.below(256) as u8;
        let mut setup = with_cyc().code(&code).wanting(ALL_BUT_LOG);
        setup.tracer.as_mut().unwrap().snapshot = seed % 2 == 0;
        let first = random.below(trace.len());
        let second = random.below(trace.len());
        let reports =
            setup.decode_buffers(&[Buffer::new(&trace[..first]), Buffer::new(&trace[second..])]);
        assert!(!reports.is_empty(), "seed {seed}");
    }
}
