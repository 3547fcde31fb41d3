use ptframe_perf_data::*;

use crate::builder::*;
use crate::text::printed;

const LAYOUT: &str = "name: event\nID: 300\nformat:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:char comm[6];\toffset:2;\tsize:6;\tsigned:0;
\tfield:pid_t pid;\toffset:8;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] path;\toffset:12;\tsize:4;\tsigned:0;
\tfield:unsigned long ip;\toffset:16;\tsize:8;\tsigned:0;
\tfield:u16 args[2];\toffset:24;\tsize:4;\tsigned:0;
\tfield:u8 address[4];\toffset:28;\tsize:4;\tsigned:0;
";

/// One sample of a tracepoint that has [`LAYOUT`] and this format.
pub fn tracepoint(order: ByteOrder, format: &str) -> Recording {
    let mut recording = Recording::new(order);
    recording.events[1] = Event {
        kind: attr_type::TRACEPOINT,
        config: 300,
        fields: FIELDS | sample_type::RAW,
        ..recording.events[1].clone()
    };
    let description = format!("{LAYOUT}\nprint fmt: {format}\n");
    let strings = b"0x1010 : \"constant\"\n";
    recording.feature(feature::TRACING_DATA, |bytes| {
        let bytes = bytes
            .raw(b"\x17\x08\x44tracing0.6\0")
            .raw(&[u8::from(order == ByteOrder::Big), 8])
            .u32s(&[4096]);
        let bytes = bytes
            .raw(b"header_page\0")
            .u64s(&[0])
            .raw(b"header_event\0")
            .u64s(&[0])
            .u32s(&[0, 1]);
        let bytes = bytes
            .raw(b"test\0")
            .u32s(&[1])
            .u64s(&[description.len() as u64])
            .raw(description.as_bytes());
        bytes.u32s(&[0, strings.len() as u32]).raw(strings)
    });
    recording.sample(1, |bytes| {
        let bytes = bytes
            .u32s(&[36])
            .u16s(&[300])
            .raw(b"bash\0\0")
            .u32s(&[-5i32 as u32, 3 << 16 | 32]);
        bytes
            .u64s(&[0x1010])
            .u16s(&[3, 13])
            .raw(&[127, 0, 0, 1])
            .raw(b"/a\0\0")
    });
    recording
}

#[test]
fn fields_are_found_by_name_in_files_and_pipes() {
    for order in BOTH_ORDERS {
        let recording = tracepoint(order, "\"\"");
        for data in [recording.open(), open(recording.pipe()).unwrap()] {
            assert_eq!(data.attrs()[1].name, "test:event");
            let format = data.tracepoint(1).unwrap();
            let sample = data.sample(*data.records().last().unwrap()).unwrap();
            let raw = sample.raw.unwrap();
            assert_eq!(
                format.field("pid").unwrap().integer(raw),
                Some(-5i64 as u64)
            );
            assert_eq!(format.field("pid").unwrap().integer(&raw[..10]), None);
            assert_eq!(format.field("path").unwrap().text(raw), Some(&b"/a"[..]));
            assert!(data.tracepoint(0).is_none());
        }
    }
}

#[test]
fn the_tracing_data_gives_the_byte_order_and_the_constant_strings() {
    for order in BOTH_ORDERS {
        let data = tracepoint(order, r#""%d %lx %s", REC->pid, REC->ip, REC->ip"#).open();
        let raw = data.sample(data.records()[0]).unwrap().raw.unwrap();
        let tracepoint = data.tracepoint(1).unwrap();
        let text = printed(|out| tracepoint.print(out, raw, &mut |_| None));
        assert_eq!(text, "-5 1010 constant");
    }
}
