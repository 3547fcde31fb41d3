//! perf's recordings: metadata, AUX records, threads, exception levels and time.

use ptframe_fixtures::packets::{EL0, EL1, EL2, etm4, frames};
use ptframe_sdk::{AuxRecord, Description, NO_LEVEL, wants};
use ptframe_testkit::Report;

use crate::support::*;

const ONE_LAP: [&str; 2] = ["begin 0 => 1000", "jcc 1008 => 1000"];

fn one_lap(id: u8) -> Vec<u8> {
    frames(id, &start(TOP).atoms("EN"))
}

#[test]
fn metadata_of_every_version_is_read() {
    let newest = perf(&[cpu(0, 0)]).aux(0, 0, &one_lap(0x10));
    let registers = &newest.info[6..13];
    let version_0 = [&[0, 8 << 32 | 1, 0, ETM4_MAGIC, 0], registers].concat();
    let version_1 = [&[1, 8 << 32 | 1, 0, ETM4_MAGIC, 0, 7], registers].concat();
    let longer = [
        &[2, 8 << 32 | 1, 0, ETM4_MAGIC, 0, 10],
        registers,
        &[1, 5, 5],
    ]
    .concat();
    for info in [version_0, version_1, longer] {
        assert_eq!(
            Recording {
                info,
                ..newest.clone()
            }
            .lines(),
            ONE_LAP
        );
    }
    assert!(
        newest
            .dump(None)
            .contains("\tTRCTRACEIDR                    10\n")
    );
}

#[test]
fn bad_metadata_is_refused_with_its_cause() {
    let refusal = |info: &[u64]| {
        Recording {
            info: info.to_vec(),
            ..Recording::default()
        }
        .open(|_| ())
        .unwrap_err()
    };
    assert!(refusal(&[3, 1, 0]).contains("version 3"));
    assert!(refusal(&[1, 1, 0, 0x99, 4]).contains("CPU 4 has the unknown magic 0x99"));
    assert!(refusal(&[1, u32::MAX.into(), 0, ETM4_MAGIC, 0, u64::MAX]).contains("cut short"));
    assert!(refusal(&[1, 0, 0]).contains("no CPU"));
}

#[test]
fn trcdevarch_and_not_the_magic_tells_ete_from_etm4() {
    let protocol = |devarch| {
        let cpu = vec![
            0x5050_5050_5050_5050,
            0,
            8,
            0,
            0x10,
            0x2800_0ea1,
            0,
            0x1088,
            0,
            0xcc,
            devarch,
        ];
        perf(&[cpu])
            .aux(0, UNFORMATTED, &start(TOP))
            .dump(Some(0))
            .split(' ')
            .nth(3)
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        [protocol(0x4772_4a13), protocol(0x4771_5a13)],
        ["ETMV4I", "ETE"]
    );
}

#[test]
fn hardware_ids_replace_those_of_the_metadata_and_may_repeat_across_sinks() {
    let id_in_sink = |id: u64, sink: u64| [1 << 56 | sink << 8 | id, 0, 0];
    let recording = perf(&[cpu(0, 0), cpu(1, 0), cpu(2, 0), cpu(3, 0)])
        .record(AuxRecord::HARDWARE_ID, 0, id_in_sink(1, 0xa))
        .record(AuxRecord::HARDWARE_ID, 1, id_in_sink(2, 0xa))
        .record(AuxRecord::HARDWARE_ID, 2, id_in_sink(1, 0xb))
        .record(AuxRecord::HARDWARE_ID, 3, id_in_sink(2, 0xb))
        .aux(3, 0, &[one_lap(1), one_lap(2)].concat());
    let cpus: Vec<i32> = recording
        .branches_with(|context, _| context.cpu)
        .into_iter()
        .map(|(_, cpu)| cpu)
        .collect();
    assert_eq!(cpus, [2, 2, 3, 3]);
}

#[test]
fn trace_of_no_known_id_is_refused() {
    let refusal = perf(&[cpu(0, 0), cpu(1, 0)])
        .aux(0, 0, &one_lap(0x33))
        .open(|_| ())
        .unwrap_err();
    assert!(refusal.contains("(0x33)"), "{refusal}");
}

#[test]
fn aux_records_cut_a_buffer_and_leave_out_its_padding() {
    let first = start(TOP).atoms("E");
    let second = start(0x102c).atoms("EN");
    let cut = first.len() as u64;
    let size = second.len() as u64;
    let recording = perf(&[cpu(0, 0), cpu(1, 0)])
        .buffer(-1, 100, &[&first[..], &second, &[0x08; 5]].concat())
        .record(AuxRecord::AUX, 0, [100, cut, UNFORMATTED])
        .record(AuxRecord::AUX, 1, [100 + cut, size, UNFORMATTED]);
    assert_eq!(
        recording.lines(),
        [
            "begin 0 => 1000",
            "end jcc 1008 => 0",
            "begin 0 => 102c",
            "jmp 102c => 1000"
        ]
    );
    assert_eq!(
        recording.branches_with(|context, _| context.cpu)[3].1,
        1,
        "the thread moved"
    );
    assert_eq!(recording.open(|instance| instance.streams().len()), Ok(1));
}

#[test]
fn aux_record_without_its_data_is_noted() {
    let lines = perf(&[cpu(0, 0)])
        .aux(0, 0, &one_lap(0x10))
        .record(AuxRecord::AUX, 0, [4096, 64, 0])
        .lines();
    assert_eq!(
        lines[0],
        "the recording lacks 64 bytes of trace that its AUX records announce"
    );
}

#[test]
fn snapshot_records_give_the_end_of_their_data() {
    let lap = one_lap(0x10);
    let overwrite = 2;
    let size = lap.len() as u64;
    let recording = perf(&[cpu(0, 0)])
        .buffer(0, 1024, &lap)
        .record(AuxRecord::AUX, 0, [1024 + size, 1000, overwrite])
        .buffer(0, 1024, &lap.repeat(2))
        .record(AuxRecord::AUX, 0, [1024 + 2 * size, size, overwrite]);
    assert_eq!(
        recording.lines(),
        [&ONE_LAP[..], &["end jcc 1008 => 0", "restart"], &ONE_LAP].concat()
    );
}

#[test]
fn the_source_of_a_branch_belongs_to_the_previous_thread_and_level() {
    let trace = etm4()
        .sync()
        .address_in(KERNEL + 0x18, EL1.id(5))
        .atoms("E")
        .exception_return();
    let trace = trace.address_in(TOP, EL0.id(6)).atoms("EN");
    let recording = perf(&[cpu(0, CONTEXT_IDS)]).aux(0, UNFORMATTED, &trace);
    let branches =
        recording.branches_with(|context, _| (context.tid, context.level, context.host_level));
    assert_eq!(
        branches[1],
        ("iret ffff800000001018 => 1000".into(), (5, 1, 1))
    );
    assert_eq!(branches[2], ("jcc 1008 => 1000".into(), (6, 0, 1)));
    assert_eq!(
        (
            recording.edges()[1].level,
            recording.edges()[1].target_level
        ),
        (1, 0)
    );
}

#[test]
fn el1_is_the_host_kernel_when_thread_ids_are_in_its_register() {
    let trace = etm4().sync().address_in(KERNEL, EL1.id(5)).atoms("EN");
    let lines = perf(&[cpu(0, CONTEXT_IDS)])
        .aux(-1, UNFORMATTED, &trace)
        .lines();
    assert_eq!(lines[1], "jcc ffff800000001008 => ffff800000001000");
}

#[test]
fn two_kernels_at_the_same_addresses_each_give_their_own_code() {
    let trace = etm4()
        .sync()
        .address_in(KERNEL + 0x18, EL2.vmid(5))
        .atoms("E")
        .exception_return();
    let trace = trace
        .address_in(KERNEL, EL1)
        .atoms("E")
        .call(KERNEL + 0xc)
        .address_in(KERNEL, EL2)
        .atoms("EN");
    let edges = perf(&[cpu(0, VMIDS)]).aux(0, UNFORMATTED, &trace).edges();
    let ends: Vec<_> = edges[1..5]
        .iter()
        .map(|edge| (edge.source() - KERNEL, edge.space, edge.target_space))
        .collect();
    assert_eq!(ends, [(0x18, 0, 1), (0, 1, 1), (8, 1, 0), (8, 0, 0)]);
}

#[test]
fn user_space_keeps_the_level_that_it_was_entered_from_across_a_sync() {
    let trace = etm4()
        .sync()
        .address_in(KERNEL + 0xc, EL1.vmid(5))
        .atoms("E")
        .address_in(TOP, EL0)
        .atoms("E");
    let trace = trace.sync().address_in(TOP, EL0.vmid(5)).atoms("EN");
    let levels = |config| {
        perf(&[cpu(0, config)])
            .aux(0, UNFORMATTED, &trace)
            .branches_with(|context, _| context.outer_level)
    };
    assert_eq!(levels(VMIDS).last(), Some(&("jcc 1008 => 1000".into(), 1)));
    assert!(
        levels(CONTEXT_IDS)
            .iter()
            .all(|&(_, level)| level == NO_LEVEL)
    );
}

#[test]
fn time_trails_the_timestamps_at_ten_instructions_a_nanosecond() {
    let trace = etm4()
        .sync()
        .trace_on()
        .address_in(TOP, EL0.id(5))
        .atoms(&"E".repeat(7))
        .timestamp(1000);
    let trace = trace
        .atoms(&"E".repeat(8))
        .timestamp(2000)
        .atoms("E")
        .timestamp(3000)
        .atoms("N");
    let times = perf(&[cpu(0, CONTEXT_IDS)])
        .timed()
        .aux(0, UNFORMATTED, &trace)
        .branches_with(|_, time| time);
    let times: Vec<u64> = times.into_iter().map(|(_, time)| time).collect();
    assert_eq!(
        times,
        [&[998; 7 + 3][..], &[999; 3], &[1000; 3], &[2001]].concat()
    );
}

#[test]
fn only_virtual_or_trusted_timestamps_are_the_kernels() {
    let flags = |source, wants| {
        let mut recording = perf(&[[&cpu(0, 0)[..10], &[source]].concat()]).timed();
        recording.wants = wants;
        recording
            .open(|instance| instance.description().flags & !Description::STEPS_STAY_IN_WORKER)
            .unwrap()
    };
    let on_kernels_clock = Description::TIMED | Description::MARKS_FULL_BUFFERS;
    assert_eq!(flags(1, 0), on_kernels_clock);
    assert_eq!(flags(3, 0), Description::TIMED | Description::FOREIGN_CLOCK);
    assert_eq!(flags(3, wants::TRUST_TIMESTAMPS), on_kernels_clock);
    assert_eq!(flags(1, wants::TIMELESS), 0);
}

#[test]
fn trace_begins_on_the_thread_that_starts_and_ends_on_the_one_that_stops() {
    let trace = etm4()
        .sync()
        .trace_on()
        .address_in(TOP, EL0.id(5))
        .timestamp(1000)
        .atoms("E");
    let trace = trace
        .trace_on()
        .address_in(TOP, EL0.id(6))
        .timestamp(2000)
        .atoms("N");
    let recording = perf(&[cpu(0, CONTEXT_IDS)])
        .timed()
        .aux(0, UNFORMATTED, &trace);
    let branches = recording.branches_with(|context, time| (context.tid, time));
    let expected = [
        (ONE_LAP[0], (5, 1000)),
        ("end jcc 1008 => 0", (5, 1000)),
        (ONE_LAP[0], (6, 2000)),
    ];
    assert_eq!(
        branches,
        expected.map(|(line, detail)| (line.to_owned(), detail))
    );
    let first_run = recording.reports().remove(1);
    assert!(
        matches!(first_run, Report::Edge { edge, time: 1000, .. } if edge.instructions == 3),
        "{first_run:?}"
    );
}

#[test]
fn padding_of_one_buffer_is_not_taken_for_the_start_of_the_next() {
    let trace = start(TOP).atoms("EN");
    let size = trace.len() as u64;
    let recording = perf(&[cpu(0, 0)])
        .buffer(0, 0, &trace.clone().raw(&[0; 5]))
        .record(AuxRecord::AUX, 0, [0, size, UNFORMATTED])
        .buffer(0, size, &trace)
        .record(AuxRecord::AUX, 0, [size, size, UNFORMATTED]);
    assert_eq!(
        recording.lines(),
        [&ONE_LAP[..], &["end jcc 1008 => 0"], &ONE_LAP].concat()
    );
}

#[test]
fn the_fast_path_gives_the_times_that_single_atoms_do() {
    let trace = (1..500).fold(
        etm4().sync().trace_on().address_in(TOP, EL0.id(5)),
        |trace, lap| {
            let trace = trace
                .atoms(&"E".repeat(lap % 50))
                .atoms("NEE")
                .address(TOP)
                .atoms("ENEE")
                .address(TOP)
                .atoms("E");
            match lap % 7 {
                0 => trace.context(EL0.id(lap as u32)),
                1 | 4 => trace.timestamp(lap as u64 * 20),
                _ => trace,
            }
        },
    );
    let reports = |config| {
        perf(&[cpu(0, config)])
            .timed()
            .aux(0, UNFORMATTED, &trace)
            .reports()
    };
    const RETURN_STACK: u64 = 1 << 12;
    assert!(reports(CONTEXT_IDS) == reports(CONTEXT_IDS | RETURN_STACK));
}
