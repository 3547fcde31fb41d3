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
const AS_PAIRS: &str =
    "comm=bash pid=-5 path=/a ip=0x1010 args=ARRAY[03, 00, 0d, 00] address=ARRAY[7f, 00, 00, 01]";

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

fn print(format: &str) -> String {
    let data = tracepoint(ByteOrder::Little, format).open();
    let raw = data.sample(data.records()[0]).unwrap().raw.unwrap();
    let mut symbols = |address: u64| Some(("start".into(), address.checked_sub(0x1000)?));
    printed(|out| data.tracepoint(1).unwrap().print(out, raw, &mut symbols))
}

#[test]
fn fields_are_found_by_name_in_files_and_pipes() {
    for order in BOTH_ORDERS {
        let recording = tracepoint(order, "\"\"");
        for data in [recording.open(), open(recording.pipe()).unwrap()] {
            assert_eq!(data.attrs()[1].name, "test:event");
            let (format, raw) = (
                data.tracepoint(1).unwrap(),
                data.sample(*data.records().last().unwrap())
                    .unwrap()
                    .raw
                    .unwrap(),
            );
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
fn conversions_follow_printf() {
    assert_eq!(
        print(r#""%s %d %u %hhx 100%%", REC->comm, REC->pid, REC->pid, REC->pid"#),
        "bash -5 4294967291 fb 100%"
    );
    assert_eq!(
        print(
            r#""[%-6s|%6.2s|%04d|%#06lx|%*d|%c]", REC->comm, REC->comm, REC->pid, 10, 3, 7, 'x'"#
        ),
        "[bash  |    ba|-005|0x000a|  7|x]"
    );
    assert_eq!(
        print(r#""(%lx) path=\"%s\" %s\n", REC->ip, __get_str(path), REC->ip"#),
        r#"(1010) path="/a" constant"#
    );
    assert_eq!(
        print(r#""%p %p %ps %pS %ps %pI4", REC->ip, 0, REC->ip, (void *)REC->ip, 5, REC->address"#),
        "0x1010 (nil) start start+0x10 0x5 127.0.0.1"
    );
}

#[test]
fn expressions_follow_c() {
    assert_eq!(
        print(r#""%d %d %d", 1 + 2 * REC->args[0] << 1, 10 - 3 - REC->args[0], (u8)REC->pid"#),
        "14 4 251"
    );
    assert_eq!(
        print(
            r#""%s %d", REC->pid < 0 ? "error" : REC->pid ? "yes" : "no", (( gfp_t)(1UL << 3)) & ~(REC)->args[0]"#
        ),
        "error 8"
    );
}

#[test]
fn helpers_name_flags_and_values() {
    assert_eq!(
        print(
            r#""%s", __print_flags(REC->args[1], "|", { 1, "S" }, { 2, "D" }, { (1 << 2), "T" })"#
        ),
        "S|T|0x8"
    );
    assert_eq!(
        print(
            r#""%s %s", __print_symbolic(REC->args[0], { ENUM, "A" }, { 3, "B" }), __print_symbolic(9, { 3, "B" }, { })"#
        ),
        "B 0x9"
    );
    assert_eq!(
        print(r#""%s %s", __print_hex(REC->address, 2), __print_array(REC->args, 2, 2)"#),
        "7f 00 {0x3,0xd}"
    );
}

#[test]
fn what_cannot_be_interpreted_prints_as_pairs() {
    let nested = format!(r#""%d", {}1{}"#, "(".repeat(50_000), ")".repeat(50_000));
    let chained = format!(r#""%d", REC->pid{}"#, " + REC->pid".repeat(50_000));
    for format in [
        r#""%s", kernel_function(REC->ip)"#,
        r#""%d", 1 / (REC->pid + 5)"#,
        r#""%d %d", 1"#,
        r#""%d", REC->args[2]"#,
        &nested,
        &chained,
    ] {
        assert_eq!(print(format), AS_PAIRS);
    }
}
