use ptframe_perf_data::*;

use crate::builder::*;

fn error(bytes: Vec<u8>) -> String {
    open(bytes).unwrap_err().to_string()
}

#[test]
fn other_files_are_refused_by_name() {
    assert_eq!(error(vec![]), "not a perf.data file: it is empty");
    assert!(error(b"\x7fELF\x02\x01\x01\0".into()).contains("ELF"));
    assert!(
        PerfData::from_reader(std::io::repeat(0))
            .unwrap_err()
            .to_string()
            .contains("PERFILE2")
    );
}

#[test]
fn a_killed_recorder_leaves_its_records() {
    let mut recording = Recording::little();
    let mut file = recording.comm(1, "a").comm(2, "b").file();
    file.truncate(recording.data_offset() + recording.records.len());
    file[48..56].fill(0);
    for tail in [&[][..], &[0; 100]] {
        let data = open([&file, tail].concat()).unwrap();
        assert_eq!(comms(&data), ["a", "b"]);
        assert!(data.warnings()[0].message.contains("killed"));
    }
}

#[test]
fn a_file_cut_anywhere_gives_all_that_precedes_the_cut_and_says_so() {
    let mut recording = Recording::little();
    let comm_end = recording.comm(1, "a").records.len() + recording.data_offset();
    let trace_start = comm_end + 48;
    let file = recording.trace(&[0x55; 32]).file();
    for length in 0..file.len() {
        let opened = open(file[..length].to_vec());
        assert_eq!(
            opened.is_ok(),
            length >= recording.data_offset(),
            "{length}"
        );
        let Ok(data) = opened else { continue };
        assert_eq!(comms(&data).len(), usize::from(length >= comm_end));
        let trace = data
            .aux_buffers()
            .first()
            .map(|buffer| (buffer.data.len(), buffer.cut));
        assert_eq!(
            trace,
            length
                .checked_sub(trace_start)
                .map(|left| (left.min(32), left < 32))
        );
        assert!(
            data.warnings()[0].message.contains(&format!("{length:#x}")),
            "{:?}",
            data.warnings()
        );
        assert_eq!(data.warnings()[0].data_lost, length < trace_start + 32);
    }
}

#[test]
fn a_cut_pipe_says_where() {
    let mut pipe = Recording::little().comm(1, "a").comm(2, "b").pipe();
    let last = pipe.len() - 56;
    pipe.pop();
    let data = open(pipe).unwrap();
    assert_eq!(
        (comms(&data), data.warnings()[0].offset),
        (vec!["a".into()], last as u64)
    );
}

#[test]
fn sizes_that_lie_are_errors_with_offsets() {
    let mut recording = Recording::little();
    recording.record(kind::AUXTRACE, 0, |bytes| {
        bytes.u64s(&[u64::MAX, 0, 0, 0, 0])
    });
    assert!(
        error(recording.file())
            .ends_with("bytes are there after the AUXTRACE record at offset 0x1a8")
    );

    let mut recording = Recording::little();
    recording.events[1].fields |= sample_type::CALLCHAIN;
    recording.sample(1, |bytes| bytes.u64s(&[1 << 61]));
    assert_eq!(
        error(recording.file()),
        "a field runs past the end in the record at offset 0x1a8"
    );
}

#[test]
fn records_that_cannot_be_understood_are_skipped_with_a_warning() {
    let mut recording = Recording::little();
    recording
        .record(kind::SAMPLE, USER, |bytes| bytes.u64s(&[999]))
        .record(4242, 0, |bytes| bytes)
        .comm(1, "a");
    let data = recording.open();
    assert_eq!(
        data.records()
            .iter()
            .map(|record| record.kind)
            .collect::<Vec<_>>(),
        [4242, kind::COMM]
    );
    assert_eq!(
        data.warnings()
            .iter()
            .map(|warning| warning.offset)
            .collect::<Vec<_>>(),
        [0x1a8, 0x1b8]
    );
}

#[test]
fn a_damaged_feature_spares_the_others() {
    let data = Recording::little()
        .feature(feature::CMDLINE, |bytes| bytes.u32s(&[u32::MAX]))
        .round()
        .open();
    assert_eq!(data.features().hostname.as_deref(), Some("box"));
    assert!(matches!(
        data.warnings(),
        [Warning {
            data_lost: false,
            ..
        }]
    ));
}
