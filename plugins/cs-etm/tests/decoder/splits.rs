//! Any split reports what no split does, and no trace, however damaged, causes a panic or a hang.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use ptframe_fixtures::packets::{EL0, EL1, EL2, Etm4, etm4, frames};
use ptframe_sdk::driver::Instance;
use ptframe_testkit::recording::aux_flags::{COLLISION, TRUNCATED};

use crate::etm3::{etm3_trace, ptm_trace};
use crate::framing::{in_dstream_blocks, on_port};
use crate::support::*;

/// Checks that splitting at every sync point, or at those that the bits of `choices` pick, changes
/// nothing. Returns the number of sync points.
pub fn splits_agree(recording: &Recording, choices: u64) -> usize {
    let check = |instance: &Instance| {
        let whole = host().decode(instance).unwrap();
        let mut sync_points = 0;
        let every = host().decode_split(instance, |_| {
            sync_points += 1;
            true
        });
        let some = host().decode_split(instance, |offset| choices >> (offset % 61) & 1 != 0);
        for split in [every.unwrap(), some.unwrap()] {
            let same = whole
                .iter()
                .zip(&split)
                .take_while(|(left, right)| left == right)
                .count();
            assert_eq!(whole.get(same), split.get(same), "report {same}");
        }
        instance.dump(Some(0), &mut |_| {}).unwrap();
        sync_points
    };
    recording.open(check).unwrap_or(0)
}

/// Returns packets in any order, most of which the test programs can follow.
fn etm4_trace(choices: &[(u8, u8)], is_ete: bool) -> Etm4 {
    let mut time = 1000;
    choices.iter().fold(etm4(), |trace, &(kind, value)| {
        let level = [EL0, EL0, EL1, EL2][usize::from(value % 4)]
            .vmid(u32::from(value % 3))
            .id(u32::from(value % 5));
        let address = [TOP, TOP, TOP, KERNEL][usize::from(value / 64)] + u64::from(value % 14) * 4;
        time += u64::from(value);
        match kind % 32 {
            0..=2 => trace
                .sync()
                .address_in(address, level)
                .timestamp(time)
                .atoms("E"),
            3 => trace
                .sync()
                .timestamp(time)
                .trace_on()
                .address_in(address, level)
                .atoms("N"),
            4 => trace.sync(),
            5..=8 => trace.raw(&[value | 0xc0]),
            9..=14 => (0..value % 16).fold(trace.address(TOP), |trace, _| {
                trace.atoms("EENEE").address(TOP)
            }),
            15..=18 => trace.atoms("E").address(address),
            19 => trace
                .exception(value % 16, address)
                .address_in(KERNEL, level),
            20 => trace.trace_on().address_in(address, level),
            21 | 22 => trace.timestamp(time),
            23 => trace.context(level),
            24 => trace.raw(&[0x10 | value & 0xf]),
            25 => trace.raw(&[0x2d, value % 4]),
            26 => trace.atoms("EEE").raw(&[0x30 | value & 0x7]),
            27 => trace.raw(&[0xa5, value % 14, value % 5]),
            28 if is_ete => trace.raw(&[0xb4, value % 14]),
            29 if is_ete => trace.raw(
                [&[0x0a][..], &[0x0b], &[0x06, 0x31, 0x70], &[0x09; 10]][usize::from(value % 4)],
            ),
            30 if !is_ete => trace.exception_return(),
            _ if value < 32 => trace.overflow(),
            _ => trace.ignore(value.into()),
        }
    })
}

/// Overwrites or removes some bytes.
pub fn damaged(mut bytes: Vec<u8>, damage: &[(usize, u8)]) -> Vec<u8> {
    for &(at, byte) in damage {
        let Some(at) = at.checked_rem(bytes.len()) else {
            continue;
        };
        if byte % 8 == 0 {
            bytes.remove(at);
        } else {
            bytes[at] = byte;
        }
    }
    bytes
}

fn framed(framing: &str, trace: &[u8]) -> Vec<u8> {
    match framing {
        "none" => trace.to_vec(),
        "frames" => frames(0x10, trace),
        "tpiu" => on_port(&frames(0x10, trace)),
        _ => in_dstream_blocks(&framed("tpiu", trace)),
    }
}

fn choices() -> impl Strategy<Value = Vec<(u8, u8)>> {
    vec(any::<(u8, u8)>(), 0..250)
}

pub fn damage() -> impl Strategy<Value = Vec<(usize, u8)>> {
    vec(any::<(usize, u8)>(), 0..8)
}

pub fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[test]
fn long_streams_split_at_every_sync_point_in_every_framing() {
    let lap = |trace: Etm4, lap: usize| {
        let trace = trace.sync().address_in(TOP, EL0);
        (0..1 + lap * 37 % 400).fold(trace, |trace, _| trace.atoms("ENEE").address(TOP))
    };
    let trace = (0..100).fold(start(TOP), lap);
    for framing in ["none", "frames", "tpiu", "dstream"] {
        assert_eq!(
            splits_agree(
                &raw(&[("framing", framing)], &framed(framing, &trace)),
                0x5a5a_5a5a
            ),
            100,
            "{framing}"
        );
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn raw_etm4_and_ete(
        choices in choices(),
        damage in damage(),
        protocol in select(&["etm4", "ete"][..]),
        framing in select(&["none", "frames", "tpiu", "dstream"][..]),
        feature in select(&[
            ("trcidr8", "0"),
            ("trcidr8", "4"),
            ("trcconfigr", "0x1140"),
            ("profile", "m"),
        ][..]),
        cuts: u64,
    ) {
        let bytes = damaged(framed(framing, &etm4_trace(&choices, protocol == "ete")), &damage);
        let options = [("protocol", protocol), ("framing", framing), feature];
        splits_agree(&raw(&options, &bytes), cuts);
    }

    #[test]
    fn recordings_with_several_cpus(
        choices in choices(),
        damage in damage(),
        config in select(&[0, CONTEXT_IDS, VMIDS][..]),
        is_timed: bool,
        is_per_thread: bool,
        cuts: u64,
    ) {
        let mut recording = perf(&[cpu(0, config), cpu(1, config)]);
        for (index, part) in choices.chunks(50).enumerate() {
            let trace_id = 0x10 + 2 * (index as u8 % 2);
            let bytes = frames(trace_id, &etm4_trace(part, false));
            let bytes = damaged(bytes, &damage[damage.len() / 2..]);
            let cpu = if is_per_thread { -1 } else { index as i32 / 2 % 2 };
            recording = recording.aux(cpu, [0, COLLISION, TRUNCATED][index % 3], &bytes);
        }
        if !choices.is_empty() {
            splits_agree(&if is_timed { recording.timed() } else { recording }, cuts);
        }
    }

    #[test]
    fn etm3_and_ptm(
        choices in choices(),
        damage in damage(),
        is_ptm: bool,
        control in select(&["0", "0x1000", "0x2000000c"][..]),
        cuts: u64,
    ) {
        let packet = |&(kind, value): &(u8, u8)| match kind % 8 {
            0 => {
                let mut sync = if is_ptm { ptm_trace(&[]) } else { etm3_trace(&[]) };
                sync[if is_ptm { 11 } else { 7 }] = value & 0x68 | 1;
                sync
            }
            1..=4 => vec![value & 0xfc | 0x84],
            5 | 6 => vec![value & 0x0e | 1],
            _ => vec![value, kind],
        };
        let bytes = damaged(choices.iter().flat_map(packet).collect(), &damage);
        let protocol = if is_ptm { "ptm" } else { "etm3" };
        splits_agree(&raw(&[("protocol", protocol), ("etmcr", control)], &bytes), cuts);
    }

    #[test]
    fn random_bytes_after_a_sync(
        bytes in vec(any::<u8>(), 0..64),
        protocol in select(&["etm4", "ete", "etm3", "ptm"][..]),
    ) {
        let sync = match protocol {
            "ptm" => ptm_trace(&[]),
            "etm3" => etm3_trace(&[]),
            _ => start(TOP).to_vec(),
        };
        let mut trace = Vec::new();
        for skipped in 0..bytes.len() {
            trace.extend(&sync);
            trace.extend(&bytes[skipped..]);
        }
        let options = [("protocol", protocol), ("trcconfigr", "0x1100"), ("trcidr8", "2")];
        splits_agree(&raw(&options, &trace), 0);
    }

    #[test]
    fn damaged_metadata_and_records(changes in vec(any::<(usize, u64, u8)>(), 1..4)) {
        let bytes = frames(0x10, &start(TOP).atoms("EEN"));
        let mut recording = perf(&[cpu(0, 0), cpu(1, 0)]).aux(0, 0, &bytes);
        for (at, word, shift) in changes {
            let mut words: Vec<&mut u64> = recording.info.iter_mut().collect();
            words.extend(&mut recording.records[0].values);
            words.push(&mut recording.buffers[0].offset);
            let at = at % words.len();
            *words[at] = if shift < 32 { u64::MAX } else { word >> (shift % 64) };
        }
        splits_agree(&recording, 0);
    }
}
