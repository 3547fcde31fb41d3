//! Random runs of the test program, sound and damaged.

use crate::support::*;
use crate::time::header;
use ptframe_sdk::Buffer;
use ptframe_testkit::{Report, taken_branches};

/// xorshift64.
struct Random(u64);

impl Random {
    fn new(seed: u64) -> Random {
        Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1)
    }

    fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 20) as usize % limit
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Packets {
    All,
    /// One-byte TNTs, TIPs, CYCs and MTCs.
    Common,
    CommonUntimed,
}

fn run(random: &mut Random, steps: usize) -> (Vec<u8>, Vec<(u64, u64)>) {
    run_with(Packets::All, random, steps)
}

/// A trace, and the taken branches of the run that it records.
fn run_with(packets: Packets, random: &mut Random, steps: usize) -> (Vec<u8>, Vec<(u64, u64)>) {
    let (mut address, mut now, mut bits) = (TOP, 80_000, String::new());
    let (mut trace, mut branches, mut calls) = (header(pt(), now, TOP), Vec::new(), Vec::new());
    for _ in 0..steps {
        let taken = random.below(2) == 0;
        let anywhere = [TOP, TOP, 0x100c, 0x1010][random.below(4)];
        let (source, target, bit) = match address {
            0x1000 => (0x1001, if taken { 0x1008 } else { 0x1003 }, Some(taken)),
            0x1010 => (0x1011, if taken { 0x1015 } else { 0x1013 }, Some(taken)),
            0x1003 => (address, 0x1010, None),
            0x100c => (address, TOP, None),
            0x1015 if !calls.is_empty() => (address, calls.pop().unwrap(), Some(true)),
            _ => (address, anywhere, None),
        };
        if let 0x1003 | 0x1013 = source {
            calls.push(if source == 0x1003 { 0x1008 } else { 0x1015 });
        }
        if bit != Some(false) {
            branches.push((source, target));
        }
        address = target;
        if let 0x1003 | 0x100c = source {
            continue;
        }
        bits.extend(bit.map(|bit| if bit { '1' } else { '0' }));
        let (least_surprise, most_bits) = if packets == Packets::All {
            (0, 12)
        } else {
            (5, 6)
        };
        let surprise = random.below(120).max(least_surprise);
        if bit.is_some() && surprise > 10 && bits.len() < most_bits {
            continue;
        }
        let cycles = if packets == Packets::CommonUntimed {
            0
        } else {
            random.below(90) as u64
        };
        trace = if packets == Packets::CommonUntimed {
            trace
        } else {
            trace.cyc(cycles)
        };
        trace = if bits.len() > 6 {
            trace.long_tnt(&bits)
        } else {
            trace.tnt(&bits)
        };
        bits.clear();
        if bit.is_none() {
            trace = trace.tip(target);
        }
        if (now + cycles) / 800 > now / 800 {
            trace = trace.cyc(1).mtc(((now + cycles) / 800) as u8);
        }
        now += cycles;
        trace = match surprise {
            0 => {
                calls.clear();
                header(trace, now, address)
            }
            1 => {
                branches.extend([(address, 0), (0, address)]);
                trace.interrupt(address).cyc(9).enable(address)
            }
            2 => trace.ptwrite(now, taken.then_some(address)),
            3 => trace.cbr(20 + u8::from(taken)).pad(3),
            4 => trace.tsx(taken, false).fup(address),
            _ => trace,
        };
    }
    branches.truncate(branches.len() - 20);
    (trace.to_vec(), branches)
}

fn damage(random: &mut Random, trace: &mut Vec<u8>) {
    for _ in 0..1 + random.below(12) {
        let (at, other) = (
            random.below(trace.len() - 20),
            random.below(trace.len() - 20),
        );
        match random.below(5) {
            0 => trace[at] = random.below(256) as u8,
            1 => trace[at] ^= 1 << random.below(8),
            2 => drop(trace.drain(at..at + random.below(20))),
            3 => trace.copy_within(other..other + random.below(20), at),
            _ => {
                let opcodes = [
                    0xf3, 0x83, 0x23, 0x62, 0xe2, 0xc2, 0x63, 0xb3, 0x13, 0x53, 0x43, 0x73, 0xa3,
                ];
                trace[at..at + 2].copy_from_slice(&[2, opcodes[random.below(opcodes.len())]]);
            }
        }
    }
}

const ALL_BUT_LOG: u32 = wants::LOG - 1;

#[test]
fn a_run_is_recovered_whatever_the_output_shows() {
    for seed in 0..20 {
        let (trace, branches) = run(&mut Random::new(seed), 4000);
        for setup in [
            untimed(),
            Setup {
                wants: 0,
                ..with_cyc()
            },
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
        Setup {
            wants: 0,
            ..with_cyc()
        },
    ];
    for seed in 0..300 {
        let mut random = Random::new(seed);
        let (mut trace, _) = run(&mut random, 1500);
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

/// With the log on, every packet is walked edge by edge.
#[track_caller]
fn assert_same_as_walk(setup: &Setup, trace: &[u8]) {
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
fn remembered_paths_say_what_the_walk_does() {
    let setups = [
        with_cyc().wanting(ALL_BUT_LOG),
        untimed().wanting(wants::PAYLOADS),
        Setup {
            wants: 0,
            ..with_cyc()
        },
    ];
    for seed in 0..150 {
        let mut random = Random::new(seed);
        let (mut trace, _) = run(&mut random, 2000);
        damage(&mut random, &mut trace);
        assert_same_as_walk(&setups[seed as usize % setups.len()], &trace);
    }
}

#[test]
fn long_stretches_of_common_packets_say_what_the_walk_does() {
    let cases = [
        (
            Packets::Common,
            Setup {
                wants: 0,
                ..with_cyc()
            },
        ),
        (Packets::CommonUntimed, untimed()),
    ];
    for (seed, (packets, setup)) in (0..40).zip(cases.iter().cycle()) {
        let mut random = Random::new(seed);
        let (mut trace, branches) = run_with(*packets, &mut random, 15_000);
        assert!(
            taken_branches(&setup.decode(&trace)).starts_with(&branches),
            "seed {seed}"
        );
        damage(&mut random, &mut trace);
        assert_same_as_walk(setup, &trace);
    }
}

#[test]
fn random_code_and_overlapping_damage_end_without_a_panic() {
    for seed in 0..100 {
        let mut random = Random::new(seed);
        let (mut trace, _) = run(&mut random, 1000);
        damage(&mut random, &mut trace);
        let mut code = PROGRAM.to_vec();
        code[random.below(PROGRAM.len())] = random.below(256) as u8;
        let mut setup = with_cyc().code(&code).wanting(ALL_BUT_LOG);
        setup.tracer.as_mut().unwrap().snapshot = seed % 2 == 0;
        let [first, second] = [0; 2].map(|_| random.below(trace.len()));
        let reports =
            setup.decode_buffers(&[Buffer::new(&trace[..first]), Buffer::new(&trace[second..])]);
        assert!(!reports.is_empty(), "seed {seed}");
    }
}
