//! Prints one sample with many formats.

use std::sync::Arc;

use ptframe_tracepoint::{ByteOrder, Kernel, Tracepoint};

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

/// The raw data of a little-endian sample that has [`LAYOUT`].
fn sample() -> Vec<u8> {
    let mut raw = Vec::new();
    raw.extend(300u16.to_le_bytes());
    raw.extend(b"bash\0\0");
    raw.extend((-5i32).to_le_bytes());
    // The path is the 3 bytes at offset 32.
    raw.extend((3u32 << 16 | 32).to_le_bytes());
    raw.extend(0x1010u64.to_le_bytes());
    raw.extend(3u16.to_le_bytes());
    raw.extend(13u16.to_le_bytes());
    raw.extend([127, 0, 0, 1]);
    raw.extend(b"/a\0\0");
    raw
}

/// Prints [`sample`] with this `print fmt`. The kernel's only symbol is `start`, at 0x1000.
fn print(format: &str) -> String {
    let kernel = Arc::new(Kernel::new(ByteOrder::Little, 8, "0x1010 : \"constant\"\n"));
    let description = format!("{LAYOUT}\nprint fmt: {format}\n");
    let tracepoint = Tracepoint::parse("test", &description, &kernel).unwrap();
    let mut symbols = |address: u64| Some(("start".into(), address.checked_sub(0x1000)?));
    let mut out = Vec::new();
    tracepoint.print(&mut out, &sample(), &mut symbols);
    String::from_utf8(out).unwrap()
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
            r#""%s %d", REC->pid < 0 ? "error" : REC->pid ? "yes" : "no",
                (( gfp_t)(1UL << 3)) & ~(REC)->args[0]"#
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
            r#""%s %s", __print_symbolic(REC->args[0], { ENUM, "A" }, { 3, "B" }),
                __print_symbolic(9, { 3, "B" }, { })"#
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
