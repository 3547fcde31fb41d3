//! Small programs to trace, builders of inputs, and the rendering of results as text.

use std::sync::LazyLock;

use ptframe_cs_etm::CsEtm;
use ptframe_fixtures::packets::{EL0, Etm4, etm4};
use ptframe_sdk::driver::{Instance, Plugin};
use ptframe_sdk::{
    Attr, AuxRecord, Buffer, Edge, Input, Property, Slice, branch, error, event, wants,
};
use ptframe_testkit::{MockHost, Report};

/// The address of the A64 code in user space, which is the top of its loop.
pub const TOP: u64 = 0x1000;
/// The address of the A64 code in the kernel.
pub const KERNEL: u64 = 0xffff_8000_0000_1000;
/// The address of the A32 code.
pub const ARM: u64 = 0x2000;
/// The address of the T32 code.
pub const THUMB: u64 = 0x2100;
/// The address of A64 code with zeros in it.
pub const HOLE: u64 = 0x3000;

/// Returns the bytes of 32-bit instructions.
pub fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The code at `TOP` and at `KERNEL`.
static A64_CODE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    words(&[
        0xd503_201f, // 1000 nop
        0xd503_201f, // 1004 nop
        0x54ff_ffc1, // 1008 b.ne 1000
        0x9400_0005, // 100c bl 1020
        0xd400_0001, // 1010 svc
        0xd61f_0000, // 1014 br x0
        0xd69f_03e0, // 1018 eret
        0xd503_3fdf, // 101c isb
        0xd503_201f, // 1020 nop
        0xd65f_03c0, // 1024 ret
        0xd523_3060, // 1028 tstart x0
        0x17ff_fff5, // 102c b 1000
        0xd503_201f, // 1030 nop, and then no more code
    ])
});

/// The code of a guest's kernel, which is at `KERNEL` too.
static GUEST_CODE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    words(&[
        0x1400_0002, // 1000 b 1008
        0xd503_201f, // 1004 nop
        0xd400_0002, // 1008 hvc
        0xd69f_03e0, // 100c eret
    ])
});

static ARM_CODE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    words(&[
        0xe1a0_0000, // 2000 nop
        0x1aff_fffd, // 2004 bne 2000
        0xfa00_003c, // 2008 blx 2100
        0xef00_0000, // 200c svc
        0xeaff_fffa, // 2010 b 2000
    ])
});

/// The code at `HOLE`.
static HOLE_CODE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    words(&[
        0xd503_201f, // 3000 nop
        0x0000_0000, // 3004 udf
        0x0000_0000, // 3008 udf
        0x17ff_f7fd, // 300c b 1000
    ])
});

const THUMB_CODE: &[u8] = &[
    0x00, 0xbf, // 2100 nop
    0xaf, 0xf3, 0x00, 0x80, // 2102 nop.w
    0x70, 0x47, // 2106 bx lr
];

/// Returns a host that has all the code above.
pub fn host() -> MockHost<'static> {
    MockHost::default()
        .with_code(TOP, &A64_CODE)
        .with_code(KERNEL, &A64_CODE)
        .with_code(HOLE, &HOLE_CODE)
        .with_code(ARM, &ARM_CODE)
        .with_code(THUMB, THUMB_CODE)
        .with_guest_code(KERNEL, &GUEST_CODE)
}

/// Starts a trace at `address` in user space.
pub fn start(address: u64) -> Etm4 {
    etm4().sync().trace_on().address_in(address, EL0)
}

pub const ETM4_MAGIC: u64 = 0x4040_4040_4040_4040;
/// The TRCCONFIGR that traces thread IDs as context IDs, as under a kernel at EL1.
pub const CONTEXT_IDS: u64 = 0x40;
/// The TRCCONFIGR that traces thread IDs as VMIDs, as under a kernel at EL2.
pub const VMIDS: u64 = 0x8080;
/// The flag of an AUX record whose data has no formatter frames.
pub const UNFORMATTED: u64 = 0x100;

const AUXTRACE_CS_ETM: u32 = 3;
const PMU_TYPE: u32 = 8;
/// The thread of all perf recordings.
const TID: i32 = 7;

/// Returns one CPU's metadata in version 2, with virtual timestamps.
pub fn cpu(number: u64, config: u64) -> Vec<u64> {
    vec![
        ETM4_MAGIC,
        number,
        8,                 // the number of parameters
        config,            // TRCCONFIGR
        0x10 + 2 * number, // TRCTRACEIDR
        0x2800_0ea1,       // TRCIDR0
        0x4100_f443,       // TRCIDR1
        0x1088,            // TRCIDR2
        0,                 // TRCIDR8
        0xcc,              // TRCAUTHSTATUS
        1,                 // TS_SOURCE
    ]
}

/// A buffer of trace, which was copied from `offset` in the AUX area of `cpu`.
#[derive(Clone, Debug)]
pub struct TraceBuffer {
    pub cpu: i32,
    pub offset: u64,
    pub bytes: Vec<u8>,
}

/// An input for the decoder, which owns its data.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub info: Vec<u64>,
    pub attr: Attr,
    pub buffers: Vec<TraceBuffer>,
    pub records: Vec<AuxRecord>,
    pub options: Vec<(&'static str, &'static str)>,
    pub properties: Vec<(&'static str, &'static str)>,
    pub wants: u32,
    /// Whether the event follows CPUs, as under `perf record -a`, and not a process.
    pub is_system_wide: bool,
}

/// Makes the input for a raw trace.
pub fn raw(options: &[(&'static str, &'static str)], trace: &[u8]) -> Recording {
    let wants = wants::CYCLES | wants::PAYLOADS | wants::TRANSACTIONS;
    Recording {
        buffers: vec![TraceBuffer {
            cpu: -1,
            offset: 0,
            bytes: trace.to_vec(),
        }],
        options: options.to_vec(),
        wants,
        ..Recording::default()
    }
}

/// Makes a perf recording of these CPUs, so far without trace.
pub fn perf(cpus: &[Vec<u64>]) -> Recording {
    let version = 2;
    let mut info = vec![version, u64::from(PMU_TYPE) << 32 | cpus.len() as u64, 0];
    info.extend(cpus.concat());
    Recording {
        info,
        attr: Attr {
            kind: PMU_TYPE,
            ..Attr::default()
        },
        ..Recording::default()
    }
}

impl Recording {
    /// Turns timestamps on, and asks for times.
    pub fn timed(mut self) -> Self {
        const CONFIG_TIMESTAMP: u64 = 1 << 28;
        self.attr.config[0] |= CONFIG_TIMESTAMP;
        self.wants |= wants::TIME;
        self
    }

    /// Adds a record, such as AUX or AUX_OUTPUT_HW_ID.
    pub fn record(mut self, kind: u32, cpu: i32, values: [u64; 3]) -> Self {
        self.records.push(AuxRecord {
            kind,
            cpu,
            tid: TID,
            values,
            ..AuxRecord::default()
        });
        self
    }

    /// Adds a buffer without an AUX record.
    pub fn buffer(mut self, cpu: i32, offset: u64, bytes: &[u8]) -> Self {
        self.buffers.push(TraceBuffer {
            cpu,
            offset,
            bytes: bytes.to_vec(),
        });
        self
    }

    /// Adds a CPU's next buffer, with its AUX record.
    pub fn aux(self, cpu: i32, flags: u64, bytes: &[u8]) -> Self {
        let offset = self
            .buffers
            .iter()
            .filter(|buffer| buffer.cpu == cpu)
            .map(|buffer| buffer.bytes.len() as u64)
            .sum();
        self.buffer(cpu, offset, bytes).record(
            AuxRecord::AUX,
            cpu,
            [offset, bytes.len() as u64, flags],
        )
    }

    /// Opens the decoder and passes it to `then`, or returns the message with which it refused.
    pub fn open<T>(&self, then: impl FnOnce(&Instance) -> T) -> Result<T, String> {
        let tid = if self.info.is_empty() || self.is_system_wide {
            -1
        } else {
            TID
        };
        let buffers = self.buffers.iter().map(|buffer| Buffer {
            offset: buffer.offset,
            queue: buffer.cpu.max(0) as u32,
            cpu: buffer.cpu,
            tid,
            ..Buffer::new(&buffer.bytes)
        });
        let buffers: Vec<Buffer> = buffers.collect();
        let options: Vec<Property> = self
            .options
            .iter()
            .map(|(key, value)| Property::new(key, value))
            .collect();
        let properties: Vec<Property> = self
            .properties
            .iter()
            .map(|(key, value)| Property::new(key, value))
            .collect();
        let input = Input {
            auxtrace_type: if self.info.is_empty() {
                0
            } else {
                AUXTRACE_CS_ETM
            },
            wants: self.wants,
            info: Slice::new(&self.info),
            attrs: Slice::new(std::slice::from_ref(&self.attr)),
            buffers: Slice::new(&buffers),
            records: Slice::new(&self.records),
            options: Slice::new(&options),
            properties: Slice::new(&properties),
            ..Input::default()
        };
        Plugin::of::<CsEtm>()
            .open(input)
            .map(|instance| then(&instance))
            .map_err(|failure| failure.message)
    }

    /// Returns all that the decoder reports.
    pub fn reports(&self) -> Vec<Report> {
        self.open(|instance| host().decode(instance).unwrap())
            .unwrap()
    }

    /// Returns a line for each taken branch and event.
    pub fn lines(&self) -> Vec<String> {
        self.reports().iter().filter_map(line).collect()
    }

    /// Returns the line of each taken branch, with the `detail` of its context and time.
    pub fn branches_with<T>(
        &self,
        detail: impl Fn(&ptframe_sdk::Context, u64) -> T,
    ) -> Vec<(String, T)> {
        let taken = |report: &Report| match report {
            Report::Edge { context, time, .. } => Some((line(report)?, detail(context, *time))),
            _ => None,
        };
        self.reports().iter().filter_map(taken).collect()
    }

    pub fn edges(&self) -> Vec<Edge> {
        let edge = |report| {
            if let Report::Edge { edge, .. } = report {
                Some(edge)
            } else {
                None
            }
        };
        self.reports().into_iter().filter_map(edge).collect()
    }

    /// Returns how many bytes were skipped because of errors of this kind.
    pub fn skipped(&self, wanted: u64) -> u64 {
        let bytes = |report: &Report| match report {
            Report::Event {
                kind: event::SKIPPED,
                values: [kind, bytes, _],
                ..
            } if *kind == wanted => *bytes,
            _ => 0,
        };
        self.reports().iter().map(bytes).sum()
    }

    pub fn instructions(&self) -> u32 {
        self.edges().iter().map(|edge| edge.instructions).sum()
    }

    /// Returns the dump of a buffer, or of the metadata for `None`.
    pub fn dump(&self, buffer: Option<u32>) -> String {
        let mut text = Vec::new();
        self.open(|instance| {
            instance
                .dump(buffer, &mut |bytes| text.extend(bytes))
                .unwrap()
        })
        .unwrap();
        String::from_utf8(text).unwrap()
    }
}

/// Returns the lines of a raw ETMv4 trace.
pub fn lines(trace: &[u8]) -> Vec<String> {
    raw(&[], trace).lines()
}

/// Renders a taken branch, an event or a cycle count.
fn line(report: &Report) -> Option<String> {
    Some(match report {
        Report::Edge { edge, .. } if edge.is_taken() && edge.flags & branch::NO_SAMPLE == 0 => {
            format!(
                "{} {:x} => {:x}",
                branch_name(edge.flags),
                edge.source(),
                edge.target
            )
        }
        Report::Event {
            kind,
            address,
            values,
            flags,
            data,
            ..
        } => match *kind {
            event::ERROR => format!("{} at {address:x}", error_name(values[0])),
            event::RESTART => "restart".into(),
            event::PAYLOAD => format!("payload {:x}", values[0]),
            event::TRANSACTION => format!("transaction {flags:x}"),
            event::NOTE => String::from_utf8_lossy(data).into(),
            _ => return None,
        },
        Report::Cycles(count) => format!("{count} cycles"),
        _ => return None,
    })
}

fn error_name(kind: u64) -> &'static str {
    match kind {
        error::BAD_PACKET => "bad packet",
        error::NO_CODE => "no code",
        error::MISMATCH => "mismatch",
        error::OVERFLOW => "overflow",
        error::LOST_DATA => "lost",
        error::UNKNOWN => "unknown",
        _ => panic!("unexpected error {kind}"),
    }
}

/// Returns a short name for the kind of a branch.
fn branch_name(flags: u32) -> String {
    use branch::*;
    let kind = match flags & PERF_BITS & !(BRANCH | TRACE_END | IN_TRANSACTION) {
        ASYNC => "tail chain",
        _ if flags & INDIRECT_JUMP != 0 => "jump",
        0 => "jmp",
        TRACE_BEGIN => "begin",
        CONDITIONAL => "jcc",
        CALL => "call",
        RETURN => "return",
        kind if kind == CALL | SYSCALL => "syscall",
        kind if kind == RETURN | SYSCALL => "sysret",
        kind if kind == CALL | INTERRUPT => "int",
        kind if kind == CALL | INTERRUPT | ASYNC => "hw int",
        kind if kind == RETURN | INTERRUPT => "iret",
        kind if kind == ASYNC | TRANSACTION_ABORT => "abort",
        kind => panic!("unexpected flags {kind:#x}"),
    };
    let mark = |bit, text| if flags & bit != 0 { text } else { "" };
    format!(
        "{}{kind}{}",
        mark(TRACE_END, "end "),
        mark(IN_TRANSACTION, " (x)")
    )
}
