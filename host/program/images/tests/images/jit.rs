//! jitdump files and perf maps.

use ptframe_images::{Jitdump, Reason, is_jitdump};

use crate::{Folder, name_at, with_byte_order_marks};

pub fn dump(big_endian: bool) -> Vec<u8> {
    let fields = |values: &[(u64, usize)]| -> Vec<u8> {
        let ordered = |&(value, size): &(u64, usize)| {
            if big_endian {
                value.to_be_bytes()[8 - size..].to_vec()
            } else {
                value.to_le_bytes()[..size].to_vec()
            }
        };
        values.iter().flat_map(ordered).collect()
    };
    let record = |kind, time, parts: &[&[u8]]| {
        let body = parts.concat();
        [
            fields(&[(kind, 4), (16 + body.len() as u64, 4), (time, 8)]),
            body,
        ]
        .concat()
    };
    let load = |address, index| {
        fields(&[
            (7, 4),
            (7, 4),
            (address, 8),
            (address, 8),
            (4, 8),
            (index, 8),
        ])
    };
    let line = |address, number| fields(&[(address, 8), (number, 4), (0, 4)]);
    [
        fields(&[
            (0x4a69_5444, 4),
            (1, 4),
            (40, 4),
            (62, 4),
            (0, 4),
            (7, 4),
            (0, 8),
            (1, 8),
        ]),
        record(
            2,
            10,
            &[
                &fields(&[(0x1000, 8), (2, 8)]),
                &line(0x1000, 3),
                b"/src/a.js\0",
                &line(0x1002, 4),
                b"\xff\0",
            ],
        ),
        record(0, 10, &[&load(0x1000, 1), b"JS:*hot\0", b"code"]),
        record(9, 15, &[b"a kind from the future"]),
        record(
            1,
            20,
            &[&fields(&[
                (7, 4),
                (7, 4),
                (0x2000, 8),
                (0x1000, 8),
                (0x2000, 8),
                (4, 8),
                (1, 8),
            ])],
        ),
        record(
            0,
            30,
            &[
                &load(0x1000, 2),
                b"Ljava/lang/String;indexOf([II)I\0",
                b"more",
                b"\0\0",
            ],
        ),
    ]
    .concat()
}

fn read(content: &[u8]) -> Result<Jitdump, ptframe_images::Missing> {
    let root = Folder::new();
    root.write("run/jit-7.dump", content);
    root.finder().jitdump("/run/jit-7.dump")
}

#[test]
fn code_is_loaded_moved_and_replaced_in_either_byte_order() {
    assert!(is_jitdump("/run/jit-7.dump") && !is_jitdump("/run/jit-.dump"));
    for big_endian in [false, true] {
        let dump = read(&dump(big_endian)).unwrap();
        assert!(dump.arch_timestamps && dump.damage.is_none());
        let described = dump.code.iter().map(|code| {
            let bytes = String::from_utf8_lossy(code.image.bytes().unwrap());
            format!(
                "{} {:x} {bytes} {} {}",
                code.time,
                code.address,
                name_at(&code.image, 1),
                code.image.name()
            )
        });
        let expected = [
            "10 1000 code JS:*hot+1 /run/jitted-7-1.so",
            "20 2000 code JS:*hot+1 /run/jitted-7-1.so",
            "30 1000 more java.lang.String.indexOf(int[], int)+1 /run/jitted-7-2.so",
        ];
        assert_eq!(described.collect::<Vec<_>>(), expected);
        assert_eq!(
            [1, 2].map(|offset| dump.code[1].image.source_line_text(offset, false)),
            ["a.js:3", "a.js:4"]
        );
        assert_eq!(dump.code[2].image.source_line(0), None);
    }
}

#[test]
fn cut_file_keeps_what_came_before_and_says_where() {
    let whole = dump(false);
    let cut = read(&whole[..whole.len() - 3]).unwrap();
    assert_eq!(
        (cut.code.len(), cut.damage.unwrap()),
        (2, "the file ends inside the record at offset 0x11e".into())
    );
    assert!(
        read(&whole[..20])
            .err()
            .unwrap()
            .to_string()
            .contains("header is cut off")
    );
    assert_eq!(read(&[whole, vec![0; 100]].concat()).unwrap().damage, None);
}

#[test]
fn perf_map_has_names_and_says_that_it_has_no_code() {
    let root = Folder::new();
    root.write(
        "tmp/perf-7.map",
        "\u{feff}7f00 10 py::f:/a b.py\r\nnonsense\r\n 0x7F20  0x8 g \r\n",
    );
    let image = root.finder().image("/tmp/perf-7.map", None);
    assert_eq!(
        [0x7f0f, 0x7f10, 0x7f21].map(|address| name_at(&image, address)),
        ["py::f:/a b.py+f", "?", "g+1"]
    );
    assert_eq!(image.bytes().unwrap_err().reason, Reason::PerfMapOnly);
    assert_eq!(
        root.finder()
            .image("/tmp/perf-2147483647.map", None)
            .bytes()
            .unwrap_err()
            .reason,
        Reason::Anonymous
    );
}

#[test]
fn perf_map_is_read_in_any_encoding() {
    for file in with_byte_order_marks("7f00 10 café\r7f20 8 g\r\n") {
        let root = Folder::new();
        root.write("tmp/perf-7.map", file);
        let image = root.finder().image("/tmp/perf-7.map", None);
        assert_eq!(name_at(&image, 0x7f01), "café+1");
        assert_eq!(name_at(&image, 0x7f20), "g+0");
    }
}
