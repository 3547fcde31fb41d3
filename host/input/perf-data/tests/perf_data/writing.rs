use std::io::Cursor;

use ptframe_perf_data::sample_type::*;
use ptframe_perf_data::*;

use crate::builder::*;

fn instructions() -> Attr {
    let sample_type = IP | TID | TIME | CPU | PERIOD | CALLCHAIN | RAW | BRANCH_STACK | DATA_SRC;
    Attr {
        config: 1,
        flags: attr_flag::EXCLUDE_KERNEL | attr_flag::EXCLUDE_HV | 1 << 15,
        sample_type,
        ..Attr::default()
    }
}

/// Copies every record, then adds samples of the last event.
fn rewrite(input: &PerfData, attrs: Vec<Attr>, samples: &[NewSample<'_>]) -> PerfData {
    let last = attrs.len() - 1;
    let mut writer = Writer::new(Cursor::new(Vec::new()), input, attrs).unwrap();
    for &record in input.records() {
        writer.copy(record).unwrap();
    }
    let encoder = writer.sample_encoder(last);
    for sample in samples {
        writer.write_sample(&encoder, sample).unwrap();
    }
    let output = open(writer.finish().unwrap().into_inner()).unwrap();
    assert_eq!(output.warnings(), []);
    output
}

fn samples(data: &PerfData) -> Vec<Sample<'_>> {
    data.records()
        .iter()
        .filter_map(|&record| data.sample(record).ok())
        .collect()
}

#[test]
fn new_samples_join_copied_records_in_either_byte_order() {
    for order in BOTH_ORDERS {
        let input = Recording::new(order)
            .comm(1, "ls")
            .sample(2, |bytes| bytes)
            .open();
        let branch_stack = [BranchEntry {
            from: 1,
            to: 2,
            flags: BranchFlags(0x40_0051),
        }];
        let new = NewSample {
            ip: 9,
            time: 3,
            period: 100,
            callchain: &[9, 8],
            raw: b"12345",
            branch_stack: &branch_stack,
            ..Default::default()
        };
        let output = rewrite(&input, [input.attrs(), &[instructions()]].concat(), &[new]);

        assert_eq!(
            (comms(&output), output.features().hostname.as_deref()),
            (vec!["ls".into()], Some("box"))
        );
        assert_eq!(
            (
                output.attrs()[2].name.as_str(),
                output.attrs()[2].precise_ip()
            ),
            ("instructions:up", 1)
        );
        let [copied, new] = &samples(&output)[..] else {
            panic!()
        };
        assert_eq!(copied, &samples(&input)[0]);
        assert_eq!(
            (new.origin.attr, new.ip, new.period, new.origin.cpu),
            (2, Some(9), 100, None)
        );
        assert_eq!(
            (new.callchain.unwrap().to_vec(), &new.raw.unwrap()[..5]),
            (vec![9, 8], &b"12345"[..])
        );
        assert_eq!(
            new.branch_stack.unwrap().iter().collect::<Vec<_>>(),
            branch_stack
        );
    }
}

#[test]
fn records_of_a_lone_event_gain_an_id() {
    let mut recording = Recording::little();
    recording.events = vec![Event {
        fields: IP | TID,
        ids: vec![],
        ..recording.events[1].clone()
    }];
    recording.record(kind::COMM, 0, |bytes| {
        bytes.u32s(&[7, 8]).text("ls").u32s(&[7, 8])
    });
    let input = recording
        .record(kind::SAMPLE, USER, |bytes| {
            bytes.u64s(&[0x1000]).u32s(&[7, 8])
        })
        .open();
    let output = rewrite(&input, vec![instructions(), input.attrs()[0].clone()], &[]);
    assert_eq!(
        (comms(&output), output.origin(output.records()[0]).tid),
        (vec!["ls".into()], Some(8))
    );
    assert_eq!(
        samples(&output)
            .iter()
            .map(|sample| (sample.origin.attr, sample.ip))
            .collect::<Vec<_>>(),
        [(1, Some(0x1000))]
    );
}

#[test]
fn a_dropped_event_loses_its_samples_and_ids_but_not_its_sideband() {
    let mut recording = Recording::little();
    recording.record(kind::ID_INDEX, 0, |bytes| {
        bytes.u64s(&[1, TRACE_ID, 0, 3, 8])
    });
    let input = recording.comm(5, "ls").sample(6, |bytes| bytes).open();
    let output = rewrite(&input, vec![instructions()], &[]);
    assert_eq!(
        (
            comms(&output),
            samples(&output).len(),
            output.id_entries().len()
        ),
        (vec!["ls".into()], 0, 0)
    );
    assert_eq!(
        output
            .records()
            .last()
            .map(|record| (record.kind, record.time)),
        Some((kind::COMM, 5))
    );
}

#[test]
fn a_cut_pipe_becomes_a_whole_file_with_an_index_and_build_ids() {
    let mut recording = Recording::little();
    recording.record(kind::HEADER_BUILD_ID, USER, |bytes| {
        bytes.u32s(&[u32::MAX]).raw(&[0xab; 24]).text("/bin/ls")
    });
    let pipe = recording.trace(&[1; 300_000]).trace(&[2; 16]).pipe();
    let input = open(pipe[..pipe.len() - 8].to_vec()).unwrap();
    let output = rewrite(&input, input.attrs().to_vec(), &[]);

    assert_eq!(output.features().build_ids, input.features().build_ids);
    let [first, second] = output.aux_buffers()[..] else {
        panic!()
    };
    assert_eq!(
        (first.data.len(), second.data, second.cut),
        (300_000, &[2; 8][..], false)
    );
    let index = Words::new(
        &output.features().raw[&feature::AUXTRACE],
        ByteOrder::Little,
    )
    .to_vec();
    assert_eq!(
        index,
        [2, first.record.offset(), 48, second.record.offset(), 48]
    );
}

#[test]
fn errors_and_built_samples_read_back_in_either_byte_order() {
    for order in BOTH_ORDERS {
        let input = Recording::new(order).sample(2, |bytes| bytes).open();
        let attrs = input.attrs().to_vec();
        let mut writer = Writer::new(Cursor::new(Vec::new()), &input, attrs).unwrap();
        let error = AuxtraceError {
            kind: 1,
            code: 5,
            cpu: -1,
            pid: 7,
            tid: 8,
            ip: 0x1000,
            time: 3,
            message: &[b'x'; 100],
            machine_pid: 50,
            vcpu: 1,
        };
        writer.write_auxtrace_error(&error).unwrap();
        let mut builder = SampleBuilder::new(order);
        builder.start(USER);
        builder.u64(CLOCK_ID);
        // The rest of the sample follows the header and the id.
        builder.bytes(&input.bytes(input.records()[0])[16..]);
        writer.write_encoded(builder.finish().unwrap()).unwrap();

        let output = open(writer.finish().unwrap().into_inner()).unwrap();
        let cut = AuxtraceError {
            message: &[b'x'; 63],
            ..error
        };
        let first = output.parse(output.records_in_file_order()[0]).unwrap();
        assert_eq!(first, Record::AuxtraceError(cut));
        assert_eq!(samples(&output), samples(&input));
    }
}

#[test]
fn a_sample_too_long_for_a_record_is_refused_whole() {
    let input = Recording::little().open();
    let encoder = Writer::new(Cursor::new(Vec::new()), &input, vec![instructions()])
        .unwrap()
        .sample_encoder(0);
    let mut out = Vec::new();
    assert!(
        encoder
            .encode(
                &mut out,
                &NewSample {
                    callchain: &[0; 9000],
                    ..Default::default()
                }
            )
            .is_err()
    );
    assert!(out.is_empty());
}
