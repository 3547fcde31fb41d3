//! The expected text is perf 6.12's.

use std::io::{self, Write};

use ptframe_perf_data::*;

use crate::builder::*;

pub fn printed(print: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    print(&mut out);
    String::from_utf8(out).unwrap()
}

pub fn sideband(order: ByteOrder) -> Recording {
    let mut recording = Recording::new(order);
    let range = |bytes: Bytes| bytes.u32s(&[7, 8]).u64s(&[0x1000, 0x2000, 0]);
    recording
        .sideband(kind::COMM, misc::COMM_EXEC, 1, |bytes| {
            bytes.u32s(&[7, 8]).text("ls")
        })
        .sideband(kind::MMAP, USER, 1, |bytes| range(bytes).text("/a"))
        .sideband(kind::MMAP2, USER, 1, |bytes| {
            range(bytes)
                .u32s(&[8, 1])
                .u64s(&[55, 0])
                .u32s(&[5, 2])
                .text("/b")
        })
        .sideband(kind::MMAP2, misc::MMAP_BUILD_ID, 1, |bytes| {
            range(bytes)
                .raw(&[2, 0, 0, 0])
                .raw(&[0xab; 20])
                .u32s(&[3, 1])
                .text("/c")
        })
        .sideband(kind::FORK, 0, 1, |bytes| {
            bytes.u32s(&[9, 7, 10, 8]).u64s(&[1])
        })
        .sideband(kind::SWITCH, 0, 1, |bytes| bytes)
        .sideband(
            kind::SWITCH_CPU_WIDE,
            misc::SWITCH_OUT | misc::SWITCH_OUT_PREEMPT,
            1,
            |bytes| bytes.u32s(&[9, 10]),
        )
        .sideband(kind::LOST, 0, 1, |bytes| bytes.u64s(&[TRACE_ID, 12]))
        .sideband(kind::AUX, 0, 1, |bytes| bytes.u64s(&[0, 0x40, 5]))
        .sideband(kind::NAMESPACES, 0, 1, |bytes| {
            bytes.u32s(&[7, 8]).u64s(&[2, 4, 0xf0, 4, 0xf1])
        })
        .sideband(kind::CGROUP, 0, 1, |bytes| bytes.u64s(&[1]).text("/"))
        .sideband(kind::KSYMBOL, 0, 1, |bytes| {
            bytes
                .u64s(&[0xc000])
                .u32s(&[64])
                .u16s(&[1, 0])
                .text("bpf_prog_1")
        })
        .sideband(kind::BPF_EVENT, 0, 1, |bytes| {
            bytes.u16s(&[1, 0]).u32s(&[33]).u64s(&[0])
        })
        .sideband(kind::TEXT_POKE, 0, 1, |bytes| {
            bytes
                .u64s(&[0xc000])
                .u16s(&[2, 2])
                .raw(&[0x66, 0x90, 0xeb, 2])
        });
    recording
}

#[test]
fn sideband_prints_as_in_perf_script() {
    for order in BOTH_ORDERS {
        let data = sideband(order).open();
        let lines = printed(|out| {
            for &record in data.records() {
                text::record(out, record.kind, &data.parse(record).unwrap());
            }
        });
        let expected = [
            "PERF_RECORD_COMM exec: ls:7/8",
            "PERF_RECORD_MMAP 7/8: [0x1000(0x2000) @ 0]: x /a",
            "PERF_RECORD_MMAP2 7/8: [0x1000(0x2000) @ 0 08:01 55 0]: r-xp /b",
            "PERF_RECORD_MMAP2 7/8: [0x1000(0x2000) @ 0 <abab>]: rw-s /c",
            "PERF_RECORD_FORK(9:10):(7:8)",
            "PERF_RECORD_SWITCH IN         ",
            "PERF_RECORD_SWITCH_CPU_WIDE OUT preempt  next pid/tid:     9/10   ",
            "PERF_RECORD_LOST lost 12",
            "PERF_RECORD_AUX offset: 0 size: 0x40 flags: 0x5 [TP]",
            "PERF_RECORD_NAMESPACES 7/8 - nr_namespaces: 2",
            "\t\t[0/net: 4/0xf0, 1/uts: 4/0xf1]",
            "PERF_RECORD_CGROUP cgroup: 1 /",
            "PERF_RECORD_KSYMBOL addr c000 len 64 type 1 flags 0x0 name bpf_prog_1",
            "PERF_RECORD_BPF_EVENT type 1, flags 0, id 33",
            "PERF_RECORD_TEXT_POKE c000  old len 2 new len 2",
            "            Old bytes: 66 90",
            "            New bytes: eb 02",
        ];
        assert_eq!(lines.lines().collect::<Vec<_>>(), expected);
    }
}

#[test]
fn error_lines_show_the_time_and_the_guest_only_when_known() {
    let error = AuxtraceError {
        kind: 1,
        code: 5,
        cpu: -1,
        pid: 7,
        tid: 8,
        message: b"Failed",
        ..Default::default()
    };
    assert_eq!(
        printed(|out| text::auxtrace_error(out, &error)),
        " instruction trace error type 1 time 0 cpu -1 pid 7 tid 8 ip 0 code 5: Failed\n"
    );
    assert_eq!(
        printed(|out| text::auxtrace_error(
            out,
            &AuxtraceError {
                time: 2_000_000_003,
                ip: 16,
                machine_pid: 50,
                vcpu: 1,
                ..error
            }
        )),
        " instruction trace error type 1 time 2.000000003 machine_pid 50 vcpu 1 \
         cpu -1 pid 7 tid 8 ip 0x10 code 5: Failed\n"
    );
}

#[test]
fn text_from_a_recording_cannot_drive_a_terminal() {
    let data = Recording::little().comm(1, "\x1b]0;title\x07").open();
    assert!(
        !printed(|out| text::dump(&data, "perf.data", &mut (), out).unwrap())
            .contains(['\x1b', '\x07'])
    );
}

#[test]
fn sample_fields_print_as_in_perf_script() {
    assert_eq!(
        printed(|out| text::data_src(out, 0x268100142)),
        "|OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A"
    );
    assert_eq!(
        printed(|out| text::data_src(out, 0x1e05080021)),
        "|OP N/A|LVL N/A|SNP N/A|TLB N/A|LCK N/A|BLK  N/A"
    );
    assert_eq!(
        printed(|out| text::branch_flags(out, BranchFlags(1 | 12 << 4 | 1 << 20 | 3 << 24))),
        "/M/-/-/12/COND/SPEC_CORRECT_PATH "
    );
    let names = [
        ("x86_64", 8),
        ("x86_64", 23),
        ("aarch64", 30),
        ("aarch64", 31),
        ("s390", 1),
    ];
    assert_eq!(
        names.map(|(arch, number)| text::register_name(arch, number)),
        ["IP", "R15", "lr", "sp", "unknown"]
    );
}

#[test]
fn a_dump_shows_bytes_then_fields_then_the_decoders_part() {
    struct Decoder;
    impl text::DumpDetails for Decoder {
        fn trace(&mut self, buffer: &AuxBuffer<'_>, out: &mut dyn Write) -> io::Result<()> {
            writeln!(out, "{} bytes of packets", buffer.data.len())
        }
    }
    let data = Recording::little().round().trace(b"12345678").open();
    let dump = printed(|out| text::dump(&data, "perf.data", &mut Decoder, out).unwrap());
    let start = "
0x1a8@perf.data [0x8]: event: 68
.
. ... raw event: size 8 bytes
.  0000:  44 00 00 00 00 00 08 00                          D.......        \n
0 0 0x1a8 [0x8]: PERF_RECORD_FINISHED_ROUND
";
    assert!(dump.starts_with(start), "{dump}");
    let end = "PERF_RECORD_AUXTRACE size: 0x8  offset: 0x100  ref: 0x200  idx: 1  tid: -1  cpu: 3
8 bytes of packets

Aggregated stats:
               TOTAL events:          2
      FINISHED_ROUND events:          1  (50.0%)
            AUXTRACE events:          1  (50.0%)
";
    assert!(dump.ends_with(end), "{dump}");
}
