//! What only simpleperf or a recent perf writes.

use ptframe_perf_data::callchain_context::{KERNEL, USER, USER_DEFERRED};
use ptframe_perf_data::{PerfData, feature, kind, sample_type, text};

use crate::builder::{BOTH_ORDERS, Recording, comms, open};

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn simpleperf() -> Recording {
    let mut recording = Recording::little();
    recording.feature(feature::SIMPLEPERF_META_INFO, |bytes| bytes);
    recording
}

fn traces(data: &PerfData) -> Vec<(&[u8], bool)> {
    let buffers = data.aux_buffers().into_iter();
    buffers.map(|buffer| (buffer.data, buffer.cut)).collect()
}

#[test]
fn trace_that_simpleperf_compressed_is_decompressed() {
    let mut recording = simpleperf();
    let padded_frames = [zstd(b"second, "), zstd(b"in two frames"), vec![0; 3]].concat();
    recording.comm(1, "app").compress(kind::COMPRESSED, 100);
    recording.trace(&zstd(b"first")).trace(&padded_frames);
    let data = recording.open();
    assert_eq!(comms(&data), ["app"]);
    let expected = [(&b"first"[..], false), (b"second, in two frames", false)];
    assert_eq!(traces(&data), expected);
}

#[test]
fn compressed_trace_that_is_cut_keeps_its_whole_buffers() {
    let mut recording = simpleperf();
    recording.comm(1, "app").compress(kind::COMPRESSED, 100);
    recording.trace(&zstd(b"first")).trace(&zstd(b"second"));
    let mut file = recording.file();
    file.truncate(recording.data_offset() + recording.records.len() - 3);
    let data = open(file).unwrap();
    let [first, (rest, true)] = traces(&data)[..] else {
        panic!("{:?}", traces(&data));
    };
    assert_eq!(first, (&b"first"[..], false));
    assert!(b"second".starts_with(rest));
}

#[test]
fn damaged_compressed_trace_is_an_error() {
    let mut recording = simpleperf();
    recording.trace(&[zstd(b"trace"), b"garbage".into()].concat());
    let error = open(recording.file()).unwrap_err().to_string();
    assert!(error.contains("cannot decompress the trace"), "{error}");
}

#[test]
fn simpleperfs_initial_maps_come_before_all_records() {
    for is_compressed in [false, true] {
        let mut initial = Recording::little();
        initial.comm(0, "before");
        let mut recording = simpleperf();
        recording.comm(0, "during");
        if is_compressed {
            initial.compress(kind::COMPRESSED, 100);
            recording.compress(kind::COMPRESSED, 100);
        }
        recording.feature(feature::SIMPLEPERF_INIT_MAP, |bytes| {
            bytes.raw(&initial.records)
        });
        assert_eq!(comms(&recording.open()), ["before", "during"]);
    }
}

#[test]
fn deferred_frames_join_the_samples_that_have_their_cookie() {
    for order in BOTH_ORDERS {
        let mut recording = Recording::new(order);
        recording.events[1].fields |= sample_type::CALLCHAIN;
        for (time, cookie) in [(1, 77), (2, 77), (3, 78)] {
            recording.sample(time, |bytes| {
                bytes.u64s(&[4, KERNEL, time, USER_DEFERRED, cookie])
            });
        }
        recording.sideband(kind::CALLCHAIN_DEFERRED, 0, 4, |bytes| {
            bytes.u64s(&[77, 2, 0x10, 0x20])
        });
        let data = recording.open();
        let chain = |index: usize| -> Vec<u64> {
            let sample = data.sample(data.records()[index]).unwrap();
            data.callchain(&sample).unwrap().collect()
        };
        assert_eq!(chain(0), [KERNEL, 1, USER, 0x10, 0x20]);
        assert_eq!(chain(1), [KERNEL, 2, USER, 0x10, 0x20]);
        assert_eq!(chain(2), [KERNEL, 3, USER], "a cookie is no frame");
        assert_eq!(data.warnings(), []);
    }
}

#[test]
fn bpf_metadata_is_printed_without_a_warning() {
    let field = |text: &str, size: usize| [text.as_bytes(), &vec![0; size - text.len()]].concat();
    let mut recording = Recording::little();
    recording.record(kind::BPF_METADATA, 0, |bytes| {
        let program = bytes.raw(&field("bpf_prog_1_f", 512)).u64s(&[1]);
        program.raw(&field("version", 64)).raw(&field("7", 256))
    });
    let data = recording.open();
    assert_eq!(data.warnings(), []);
    let mut line = Vec::new();
    text::record(
        &mut line,
        kind::BPF_METADATA,
        &data.parse(data.records()[0]).unwrap(),
    );
    assert_eq!(
        String::from_utf8(line).unwrap(),
        "PERF_RECORD_BPF_METADATA prog bpf_prog_1_f\n  entry 0:              version = 7\n"
    );
}
