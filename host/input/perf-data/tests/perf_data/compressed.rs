use ptframe_perf_data::kind;

use crate::builder::*;

#[test]
fn records_may_span_compressed_records() {
    let names: Vec<_> = (1..=5000).map(|number| format!("task {number}")).collect();
    for (kind, piece) in [
        (kind::COMPRESSED, 7),
        (kind::COMPRESSED, 60_000),
        (kind::COMPRESSED2, 101),
    ] {
        let mut recording = Recording::little();
        for (time, name) in (1..).zip(&names) {
            recording.comm(time, name);
        }
        recording.compress(kind, piece).trace(b"not compressed");
        for data in [recording.open(), open(recording.pipe()).unwrap()] {
            assert_eq!(comms(&data), names);
            assert_eq!(data.aux_buffers()[0].data, b"not compressed");
            assert_eq!(data.warnings(), []);
        }
    }
}

#[test]
fn a_bomb_is_refused() {
    let mut recording = Recording {
        records: vec![0; 40 << 20],
        ..Recording::little()
    };
    let error = open(recording.compress(kind::COMPRESSED, 60_000).file())
        .unwrap_err()
        .to_string();
    assert!(error.contains("grows more than 2000 times"), "{error}");
}

#[test]
fn a_flood_of_tiny_records_is_refused() {
    let mut recording = Recording::little();
    recording.records = recording.round().records.repeat(1 << 20);
    let error = open(recording.compress(kind::COMPRESSED, 60_000).file())
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("the limit for so little compressed data"),
        "{error}"
    );
}

#[test]
fn damaged_compressed_data_is_an_error_with_its_offset() {
    let mut recording = Recording::little();
    let error = open(
        recording
            .record(kind::COMPRESSED, 0, |bytes| bytes.text("not zstd"))
            .file(),
    )
    .unwrap_err()
    .to_string();
    assert!(
        error.starts_with("zstd cannot decompress") && error.ends_with("at offset 0x1a8"),
        "{error}"
    );
}
