use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ptframe_session::RawImage;
use ptframe_snapshot::Snapshot;
use tempfile::TempDir;

const FILES: [(&str, &str); 10] = [
    (
        "snapshot.ini",
        "[device_list]\nd0=cpu0.ini\nd1=cpu1.ini\nd2=etm.ini\nd3=stm.ini\n\
         [trace]\nmetadata=trace.ini\n",
    ),
    (
        "trace.ini",
        "[trace_buffers]\nbuffers=b0,b1\n[b0]\nname=ETB_0\nfile=a.bin,b.bin\nformat=coresight\n\
         [b1]\nname=ETB_1\nfile=b.bin\nformat=source_data\n\
         [source_buffers]\nETM_1=ETB_0\nSTM_0=ETB_1\n[core_trace_sources]\ncpu_1=ETM_1\n",
    ),
    (
        "cpu0.ini",
        "[device]\nname=cpu_0\nclass=core\ntype=Cortex-A53\n\
         [dump.text]\nfile=dumps/code.bin\naddress=0x1000\noffset=2\nlength=0x4\nspace=EL1S\n",
    ),
    (
        "cpu1.ini",
        "[device]\nname=cpu_1\nclass=core\ntype=Cortex-A57\n",
    ),
    (
        "etm.ini",
        "[device]\nname=ETM_1\nclass=trace_source\ntype=ETM4.2\n[regs]\nTRCCONFIGR(0x004)=0xC1\n",
    ),
    (
        "stm.ini",
        "[device]\nname=STM_0\nclass=trace_source\ntype=STM\n",
    ),
    ("a.bin", "first "),
    ("b.bin", "second"),
    ("dumps/code.bin", "12345678"),
    ("empty.bin", ""),
];

/// The snapshot, with each ini file passed through `edit`.
fn folder(edit: impl Fn(&str) -> Vec<u8>) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("dumps")).unwrap();
    for (name, text) in FILES {
        fs::write(
            folder.path().join(name),
            if name.ends_with(".ini") {
                edit(text)
            } else {
                text.into()
            },
        )
        .unwrap();
    }
    folder
}

/// Opens the snapshot with `from` replaced by `to` in its ini files. An error lacks the folder.
fn open_with(from: &str, to: &str, buffer: Option<&str>) -> Result<Snapshot, String> {
    let folder = folder(|text| text.replace(from, to).into());
    Snapshot::open(folder.path(), buffer).map_err(|error| {
        error
            .to_string()
            .replace(folder.path().to_str().unwrap(), "")
    })
}

fn assert_is_whole(folder: &TempDir) {
    let snapshot = Snapshot::open(folder.path(), None).unwrap();
    let buffers: Vec<&[u8]> = snapshot
        .buffers
        .iter()
        .map(|buffer| buffer.bytes())
        .collect();
    assert_eq!(buffers, [&b"first second"[..], b"second"]);
    let properties: Vec<String> = snapshot
        .properties
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    let expected = "buffer.0.format=coresight buffer.1.format=source_data \
        source.0.name=ETM_1 source.0.type=ETM4.2 source.0.buffer=0 source.0.cpu=1 \
        source.0.core=Cortex-A57 source.0.register.TRCCONFIGR=0xC1";
    assert_eq!(properties.join(" ").to_lowercase(), expected.to_lowercase());
    let path = folder.path().join("dumps/code.bin");
    let image = RawImage {
        offset: 2,
        size: Some(4),
        levels: 0b11,
        security_states: 0b10,
        ..RawImage::new(path, 0x1000)
    };
    assert_eq!(
        snapshot.images,
        [0, 1].map(|cpu| RawImage {
            cpu: Some(cpu),
            ..image.clone()
        })
    );
    assert_eq!(
        snapshot.notes,
        ["skipped STM_0: an STM does not trace instructions"]
    );
}

#[test]
fn a_snapshot_gives_buffers_settings_and_images() {
    assert_is_whole(&folder(|text| text.into()));
}

#[test]
fn ini_files_work_as_people_save_them() {
    let spaced = |text: &str| {
        text.replace('=', " = ")
            .replace(',', " , ")
            .replace('\n', "\t; a comment\r\n\r\n # more\r\n  ")
    };
    assert_is_whole(&folder(|text| format!("\u{feff}{}", spaced(text)).into()));
    assert_is_whole(&folder(|text| {
        text.to_uppercase().replace('/', "\\").into()
    }));
    assert_is_whole(&folder(|text| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    }));
}

#[test]
fn one_buffer_can_be_chosen() {
    let snapshot = open_with("ETM_1=ETB_0", "ETM_1=ETB_1", Some("etb_1")).unwrap();
    assert_eq!(
        (snapshot.buffers.len(), snapshot.buffers[0].name.as_str()),
        (1, "ETB_1")
    );
    assert!(
        snapshot
            .properties
            .contains(&("source.0.buffer".into(), "0".into()))
    );
}

#[test]
fn files_that_do_not_exist_cost_a_note_while_trace_remains() {
    for (from, to) in [
        ("code.bin", "gone"),
        ("file=b.bin", "file=gone"),
        ("cpu0.ini", "gone"),
    ] {
        let notes = open_with(from, to, None).unwrap().notes;
        assert_eq!(
            notes.iter().filter(|note| note.contains("/gone")).count(),
            1,
            "{notes:?}"
        );
    }
    assert!(
        open_with("a.bin,b.bin", "empty.bin", None).unwrap().buffers[0]
            .bytes()
            .is_empty()
    );
}

#[test]
fn a_buffer_that_no_source_writes_to_costs_a_note() {
    for (from, to) in [("STM_0=ETB_1", "STM_0=ETB1"), ("name=STM_0", "name=STM0")] {
        let notes = open_with(from, to, None).unwrap().notes;
        assert_eq!(
            notes,
            ["skipped ETB_1: [source_buffers] ties no listed device to it"]
        );
    }
}

#[test]
fn refusals_name_the_file_and_the_cause() {
    let refusal = |from, to, buffer| open_with(from, to, buffer).unwrap_err();
    assert_eq!(
        refusal("", "", Some("X")),
        "the snapshot has no buffer named `X`; it has: ETB_0, ETB_1"
    );
    assert_eq!(
        refusal("", "", Some("ETB_1")),
        "/trace.ini: no source of instruction trace writes to ETB_1"
    );
    assert_eq!(
        refusal("0x1000", "1OOO", None),
        "/cpu0.ini: `address` in [dump.text] is not a number: `1OOO`"
    );
    assert_eq!(
        refusal("EL1S", "EL9", None),
        "/cpu0.ini: [dump.text] has the unknown space `EL9`"
    );
    assert_eq!(
        refusal("metadata=", "other=", None),
        "/snapshot.ini: `metadata` is missing from [trace]"
    );
    assert_eq!(
        refusal("[regs]", "regs", None),
        "/etm.ini: line 5 is neither a [section] nor a KEY=VALUE inside one"
    );
    assert_eq!(
        refusal("a.bin,b.bin", "dumps", Some("ETB_0")),
        "cannot read /dumps: it is not a regular file"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_ini_files_give_a_snapshot_or_a_message(file in 0..6usize, changes: [(u8, u8); 2]) {
        let folder = folder(|text| {
            let mut bytes = text.as_bytes().to_vec();
            if text == FILES[file].1 {
                for (at, byte) in changes {
                    bytes[usize::from(at) % text.len()] = byte;
                }
            }
            bytes
        });
        match Snapshot::open(folder.path(), None) {
            Ok(snapshot) => prop_assert!(!snapshot.buffers.is_empty()),
            Err(error) => {
                let path = folder.path().to_str().unwrap();
                prop_assert!(error.to_string().contains(path), "{error}");
            }
        }
    }
}
