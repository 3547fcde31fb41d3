use std::fs;

use ptframe_perf_data::sample_type::*;
use ptframe_perf_data::*;

use crate::builder::*;

/// A recording whose one sample has every field.
pub fn full_sample(order: ByteOrder) -> Recording {
    let mut recording = Recording::new(order);
    recording.events[1] = Event {
        fields: (WEIGHT_STRUCT * 2 - 1) & !WEIGHT,
        read_format: read_format::GROUP | read_format::ID | read_format::TOTAL_TIME_ENABLED,
        branch_sample_type: branch_sample_type::HW_INDEX | branch_sample_type::COUNTERS,
        registers: 0b101,
        ..recording.events[1].clone()
    };
    // Predicted, 5 cycles, a call.
    let flags = if order == ByteOrder::Big {
        1 << 62 | 5 << 44 | 4 << 40
    } else {
        2 | 5 << 4 | 4 << 20
    };
    recording.record(kind::SAMPLE, USER, |bytes| {
        let bytes = bytes
            .u64s(&[CLOCK_ID, 0x1000])
            .u32s(&[7, 8])
            .u64s(&[50, 0xadd, CLOCK_ID, 21])
            .u32s(&[3, 0])
            .u64s(&[99]);
        let bytes = bytes
            .u64s(&[1, 500, 42, CLOCK_ID])
            .u64s(&[2, 0xa, 0xb])
            .u32s(&[4])
            .raw(b"raw!");
        let bytes = bytes
            .u64s(&[1, 17, 0xf0, 0x70, flags, 0xc0])
            .u64s(&[2, 0xaa, 0xcc])
            .u64s(&[8])
            .raw(b"stack...")
            .u64s(&[5]);
        bytes
            .u64s(&[3 << 48 | 2 << 32 | 1, 0xda, 0x77])
            .u64s(&[0])
            .u64s(&[0x9000, 6, 4096, 2 << 20, 8])
            .raw(b"auxtrace")
    });
    recording
}

#[test]
fn a_file_and_a_pipe_in_either_byte_order_read_alike() {
    for order in BOTH_ORDERS {
        let mut recording = Recording::new(order);
        recording.feature(feature::NRCPUS, |bytes| bytes.u32s(&[8, 4]));
        recording.feature(feature::PMU_MAPPINGS, |bytes| {
            bytes.u32s(&[1, 8]).counted("intel_pt")
        });
        recording.feature(feature::EVENT_DESC, |bytes| {
            bytes
                .u32s(&[1, 0, 1])
                .counted("intel_pt//u")
                .u64s(&[TRACE_ID])
        });
        recording.record(kind::AUXTRACE_INFO, 0, |bytes| {
            bytes.u32s(&[1, 0]).u64s(&[8, 31])
        });
        recording
            .record(kind::TIME_CONV, 0, |bytes| bytes.u64s(&[31, 5, 6]))
            .comm(5, "ls")
            .trace(b"packets!");

        for data in [
            recording.open(),
            PerfData::from_reader(recording.pipe().as_slice()).unwrap(),
        ] {
            assert_eq!(data.warnings(), []);
            assert_eq!(
                data.attrs()
                    .iter()
                    .map(|attr| &attr.name)
                    .collect::<Vec<_>>(),
                ["intel_pt//u", "cpu-clock:u"]
            );
            let features = data.features();
            assert_eq!(
                (features.hostname.as_deref(), features.pmu_name(8)),
                (Some("box"), Some("intel_pt"))
            );
            assert_eq!(
                (features.cpus_available, features.cpus_online),
                (Some(8), Some(4))
            );
            assert_eq!(data.auxtrace_info().unwrap().words, [8, 31]);
            assert_eq!(data.time_conv().unwrap().time_mult, 5);
            let sample_id = data.origin(*data.records().last().unwrap());
            assert_eq!(
                (sample_id.pid, sample_id.tid, sample_id.time, sample_id.cpu),
                (Some(7), Some(8), Some(5), Some(3))
            );
            let [buffer] = data.aux_buffers()[..] else {
                panic!()
            };
            assert_eq!(
                (buffer.data, buffer.offset, buffer.reference),
                (&b"packets!"[..], 0x100, 0x200)
            );
            assert_eq!((buffer.idx, buffer.cpu, buffer.tid), (1, Some(3), None));
        }
    }
}

#[test]
fn every_sample_field_is_read_in_either_byte_order() {
    for order in BOTH_ORDERS {
        let data = full_sample(order).open();
        let sample = data.sample(data.records()[0]).unwrap();
        assert_eq!(
            (sample.origin.attr, sample.ip, sample.addr, sample.period),
            (1, Some(0x1000), Some(0xadd), 99)
        );
        assert_eq!(
            sample.read.unwrap().values,
            [ReadValue {
                value: 42,
                id: Some(CLOCK_ID),
                lost: None
            }]
        );
        assert_eq!(sample.callchain.unwrap().to_vec(), [0xa, 0xb]);
        assert_eq!(
            (sample.raw.unwrap(), sample.user_stack.unwrap()),
            (&b"raw!"[..], &b"stack"[..])
        );
        let stack = sample.branch_stack.unwrap();
        assert_eq!(
            (stack.hw_index, stack.counters.to_vec()),
            (Some(17), vec![0xc0])
        );
        let BranchEntry { from, to, flags } = stack.iter().next().unwrap();
        assert_eq!(
            (from, to, flags.predicted(), flags.cycles(), flags.kind()),
            (0xf0, 0x70, true, 5, 4)
        );
        assert_eq!(
            sample.user_regs.unwrap().iter().collect::<Vec<_>>(),
            [(0, 0xaa), (2, 0xcc)]
        );
        assert_eq!(sample.intr_regs.unwrap().iter().count(), 0);
        assert_eq!(
            (sample.weight, sample.weight2, sample.weight3),
            (Some(1), Some(2), Some(3))
        );
        assert_eq!(
            (sample.data_src, sample.cgroup, sample.code_page_size),
            (Some(0xda), Some(6), Some(2 << 20))
        );
        let [buffer] = data.aux_buffers()[..] else {
            panic!()
        };
        assert_eq!(buffer.data, b"auxtrace");
        assert_eq!(
            buffer.sample,
            Some(AuxSample {
                time: 50,
                pid: Some(7),
                tid: Some(8),
                cpu: Some(3)
            })
        );
    }
}

#[test]
fn attributes_may_be_shorter_or_longer_than_we_know() {
    for size in [64, 96, 200] {
        let mut recording = Recording {
            attr_size: size,
            ..Recording::little()
        };
        recording.sample(1, |bytes| bytes);
        for data in [recording.open(), open(recording.pipe()).unwrap()] {
            assert_eq!(
                (data.attrs()[1].raw.len(), &data.attrs()[1].ids),
                (size, &vec![CLOCK_ID])
            );
            assert_eq!(
                data.sample(*data.records().last().unwrap()).unwrap().period,
                4000
            );
        }
    }
}

#[test]
fn records_are_sorted_by_time_and_time_zero_comes_first() {
    let mut recording = Recording::little();
    recording
        .comm(30, "c")
        .comm(10, "b")
        .round()
        .comm(30, "d")
        .comm(40, "e")
        .round()
        .round();
    recording.comm(0, "a").comm(20, "too late for its round");
    assert_eq!(
        comms(&recording.open()),
        ["a", "b", "too late for its round", "c", "d", "e"]
    );
}

#[test]
fn an_error_record_follows_what_the_rounds_before_it_released() {
    let mut recording = Recording::little();
    recording.comm(10, "a").round().comm(20, "b").round();
    recording.record(kind::AUXTRACE_ERROR, 0, |bytes| {
        bytes.u32s(&[1, 5, 0, 0, 0, 0]).u64s(&[0]).text("lost")
    });
    let kinds: Vec<_> = recording
        .open()
        .records()
        .iter()
        .map(|record| kind::name(record.kind))
        .collect();
    assert_eq!(
        kinds,
        [
            "FINISHED_ROUND",
            "FINISHED_ROUND",
            "COMM",
            "AUXTRACE_ERROR",
            "COMM"
        ]
    );
}

#[test]
fn the_id_index_tells_which_records_are_a_guests() {
    let mut recording = Recording::little();
    recording.record(kind::ID_INDEX, 0, |bytes| {
        bytes.u64s(&[2, TRACE_ID, 0, 3, u64::MAX, CLOCK_ID, 1, 3, 8, 0, 0, 500, 2])
    });
    let data = recording.comm(1, "host").sample(2, |bytes| bytes).open();
    let machines = data.records()[1..]
        .iter()
        .map(|&record| data.origin(record))
        .map(|sample_id| (sample_id.machine_pid, sample_id.vcpu));
    assert_eq!(
        machines.collect::<Vec<_>>(),
        [(None, None), (Some(500), Some(2))]
    );
    assert_eq!(
        data.id_entry(TRACE_ID).map(|entry| (entry.cpu, entry.tid)),
        Some((Some(3), None))
    );
}

#[test]
fn a_pipe_names_events_and_binaries_with_records() {
    let mut recording = Recording::little();
    recording.record(kind::EVENT_UPDATE, 0, |bytes| {
        bytes.u64s(&[2, CLOCK_ID]).text("ticks")
    });
    recording.record(kind::HEADER_BUILD_ID, USER | misc::BUILD_ID_SIZE, |bytes| {
        bytes
            .u32s(&[u32::MAX])
            .raw(&[0xab; 20])
            .raw(&[16, 0, 0, 0])
            .text("/bin/ls")
    });
    let data = open(recording.pipe()).unwrap();
    assert_eq!(data.attrs()[1].name, "ticks");
    let expected = BuildId {
        pid: -1,
        cpumode: CpuMode::User,
        id: vec![0xab; 16],
        exact_length: true,
        path: "/bin/ls".into(),
    };
    assert_eq!(data.features().build_ids, [expected]);
}

#[test]
fn modifiers_are_perfs() {
    use attr_flag::*;
    let suffix = |flags| {
        modifier_suffix(&Attr {
            flags,
            ..Attr::default()
        })
    };
    assert_eq!(suffix(EXCLUDE_GUEST), "");
    assert_eq!(suffix(0), ":HG");
    assert_eq!(suffix(EXCLUDE_KERNEL | EXCLUDE_HV), ":u");
    assert_eq!(suffix(EXCLUDE_KERNEL | EXCLUDE_HV | EXCLUDE_GUEST), ":uH");
    assert_eq!(suffix(EXCLUDE_USER | 2 << 15), ":khpp");
}

#[test]
fn simpleperf_names_events_adds_ids_and_has_its_own_index() {
    let mut recording = Recording::little();
    recording.events[0].config = 0x4000;
    recording.events[1].ids.clear();
    recording.feature(feature::AUXTRACE, |bytes| bytes.u64s(&[0x26a8, 0x30]));
    recording.feature(feature::SIMPLEPERF_META_INFO, |bytes| {
        bytes.raw(b"event_type_info\0cs-etm,8,0\0")
    });
    recording
        .record(kind::SIMPLEPERF_EVENT_ID, 0, |bytes| {
            bytes.u64s(&[1, 1, CLOCK_ID])
        })
        .sample(1, |bytes| bytes);
    recording.record(kind::AUXTRACE, 0, |bytes| {
        bytes.u64s(&[0, 0, 0]).u32s(&[2, 0, 2, 0])
    });
    let data = recording.open();
    assert_eq!(data.warnings(), []);
    assert_eq!(
        (data.attrs()[0].name.as_str(), data.attr_index(CLOCK_ID)),
        ("cs-etm", Some(1))
    );
    assert_eq!(
        (data.aux_buffers()[0].cpu, data.aux_buffers()[0].tid),
        (Some(2), None)
    );
}

#[test]
fn a_directory_merges_its_threads_files_and_lists_its_kcores() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(
        path("data"),
        Recording::little()
            .feature(feature::DIR_FORMAT, |bytes| bytes.u64s(&[1]))
            .comm(0, "a")
            .file(),
    )
    .unwrap();
    fs::write(
        path("data.0"),
        &Recording::little().comm(1, "b").comm(3, "d").records,
    )
    .unwrap();
    fs::write(path("data.1"), []).unwrap();
    fs::write(
        path("data.2"),
        &Recording::little()
            .comm(2, "c")
            .compress(kind::COMPRESSED, 1000)
            .records,
    )
    .unwrap();
    fs::create_dir(path("kcore_dir__77")).unwrap();
    fs::create_dir(path("kcore_dir")).unwrap();

    let data = PerfData::open(folder.path()).unwrap();
    assert_eq!(comms(&data), ["a", "b", "c", "d"]);
    assert_eq!(
        data.kcore_dirs()
            .iter()
            .map(|dir| dir.machine_pid)
            .collect::<Vec<_>>(),
        [None, Some(77)]
    );
    assert!(
        PerfData::open(path("data")).unwrap().warnings()[0]
            .message
            .contains("give the whole folder")
    );

    fs::write(path("data.1"), [0; 8]).unwrap();
    assert_eq!(
        PerfData::open(folder.path()).unwrap_err().to_string(),
        "impossible size 0 of the record at offset 0x0 of data.1"
    );
}

#[test]
fn a_fifo_is_read_only_when_the_user_names_it() {
    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("data");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&fifo)
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(
        PerfData::open(folder.path()).unwrap_err().to_string(),
        "cannot open `data`: not a regular file"
    );
    std::thread::scope(|scope| {
        scope.spawn(|| fs::write(&fifo, Recording::little().comm(1, "piped").pipe()).unwrap());
        assert_eq!(comms(&PerfData::open(&fifo).unwrap()), ["piped"]);
    });
}

#[test]
fn threads_can_share_a_recording() {
    let data = std::sync::Arc::new(Recording::little().comm(1, "a").open());
    assert_eq!(
        std::thread::spawn(move || comms(&data)).join().unwrap(),
        ["a"]
    );
}
