//! Tracepoints, and the tracing data that describes their fields.

use super::Fields;

/// The fields that every tracepoint starts with, and their sizes.
const COMMON_FIELDS: [(&str, usize); 4] = [
    ("unsigned short common_type", 2),
    ("unsigned char common_flags", 1),
    ("unsigned char common_preempt_count", 1),
    ("int common_pid", 4),
];
const COMMON_FIELDS_BYTES: usize = 8;
/// The fields of a page of ftrace's ring buffer, and their sizes.
const PAGE_HEADER: [(&str, usize); 3] = [
    ("u64 timestamp", 8),
    ("local_t commit", 8),
    ("char data", 4080),
];
pub(super) const SCHED_SWITCH_ID: u16 = 316;
const TRACING_DATA_MAGIC: &[u8] = b"\x17\x08\x44tracing";
const TRACING_DATA_VERSION: &str = "0.6";
const LONG_BYTES: u8 = 8;
const PAGE_BYTES: u32 = 4096;

/// The description of a tracepoint, for [`Event::tracepoint`](super::Event::tracepoint).
#[derive(Clone, Debug)]
pub struct Tracepoint {
    pub(super) system: String,
    pub(super) name: String,
    pub(super) id: u64,
    format: String,
}

impl Tracepoint {
    /// Describes a tracepoint. `fields` are C declarations with their sizes in bytes. They follow
    /// the 8 bytes of common fields, without padding. `print` is the format file's `print fmt`.
    pub fn new(
        system: &str,
        name: &str,
        id: u16,
        fields: &[(&str, usize)],
        print: &str,
    ) -> Tracepoint {
        let common = describe(&COMMON_FIELDS, 0);
        let own = describe(fields, COMMON_FIELDS_BYTES);
        let format =
            format!("name: {name}\nID: {id}\nformat:\n{common}\n{own}\nprint fmt: {print}\n");
        Tracepoint {
            system: system.into(),
            name: name.into(),
            id: id.into(),
            format,
        }
    }

    /// Describes `sched:sched_switch`, for
    /// [`Recording::sched_switch`](super::Recording::sched_switch).
    pub fn sched_switch() -> Tracepoint {
        let fields = [
            ("char prev_comm[16]", 16),
            ("pid_t prev_pid", 4),
            ("int prev_prio", 4),
            ("long prev_state", 8),
            ("char next_comm[16]", 16),
            ("pid_t next_pid", 4),
            ("int next_prio", 4),
        ];
        let print = r#""prev_pid=%d ==> next_pid=%d", REC->prev_pid, REC->next_pid"#;
        Tracepoint::new("sched", "sched_switch", SCHED_SWITCH_ID, &fields, print)
    }
}

/// Returns the `field:` lines of a format file, for fields that start at `offset`.
fn describe(fields: &[(&str, usize)], mut offset: usize) -> String {
    let mut text = String::new();
    for (declaration, size) in fields {
        let signed = u8::from(!declaration.starts_with('u'));
        text +=
            &format!("\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n");
        offset += size;
    }
    text
}

/// Returns the contents of the tracing data section, if there is a tracepoint.
pub(super) fn tracing_data(tracepoints: &[&Tracepoint]) -> Option<Fields> {
    if tracepoints.is_empty() {
        return None;
    }
    let file = |text: &str| Fields::new().u64(text.len() as u64).bytes(text.as_bytes());
    let is_big_endian = Fields::new().either(&[0], &[1]);
    let ftrace_files = 0;
    let mut data = Fields::new()
        .bytes(TRACING_DATA_MAGIC)
        .text(TRACING_DATA_VERSION)
        .append(is_big_endian)
        .u8(LONG_BYTES)
        .u32(PAGE_BYTES)
        .text("header_page")
        .append(file(&describe(&PAGE_HEADER, 0)))
        .text("header_event")
        .append(file(""))
        .u32(ftrace_files)
        .u32(tracepoints.len() as u32);
    // Each tracepoint is written as a system that has one event.
    for tracepoint in tracepoints {
        data = data
            .text(&tracepoint.system)
            .u32(1)
            .append(file(&tracepoint.format));
    }
    // The sizes of kallsyms, the printk formats and the saved command lines.
    Some(data.u32(0).u32(0).u64(0))
}
