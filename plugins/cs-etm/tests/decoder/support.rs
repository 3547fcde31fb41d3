//! Small programs, inputs, and results as text.

use std::sync::LazyLock;

use ptframe_cs_etm::CsEtm;
use ptframe_fixtures::packets::{EL0, Etm4, etm4};
use ptframe_sdk::driver::{Instance, Plugin};
use ptframe_sdk::{Attr, AuxRecord, Buffer, Edge, Input, Property, Slice, branch, event, wants};
use ptframe_testkit::{MockHost, Report};

pub const TOP: u64 = 0x1000;
pub const KERNEL: u64 = 0xffff_8000_0000_1000;
pub const ARM: u64 = 0x2000;
pub const THUMB: u64 = 0x2100;

pub fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// At `TOP` and at `KERNEL`.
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

/// A guest's kernel, at `KERNEL` too.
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

const THUMB_CODE: &[u8] = &[
    0x00, 0xbf, // 2100 nop
    0xaf, 0xf3, 0x00, 0x80, // 2102 nop.w
    0x70, 0x47, // 2106 bx lr
];

pub fn host() -> MockHost<'static> {
    let host = MockHost::default()
        .with_code(TOP, &A64_CODE)
        .with_code(KERNEL, &A64_CODE);
    host.with_code(ARM, &ARM_CODE)
        .with_code(THUMB, THUMB_CODE)
        .with_guest_code(KERNEL, &GUEST_CODE)
}

/// Trace that starts at `address` in user space.
pub fn start(address: u64) -> Etm4 {
    etm4().sync().trace_on().address_in(address, EL0)
}

pub const ETM4_MAGIC: u64 = 0x4040_4040_4040_4040;
pub const CONTEXT_IDS: u64 = 0x40;
pub const VMIDS: u64 = 0x8080;
pub const UNFORMATTED: u64 = 0x100;

/// One CPU's metadata in version 2, with virtual timestamps.
pub fn cpu(number: u64, config: u64) -> Vec<u64> {
    vec![
        ETM4_MAGIC,
        number,
        8,
        config,
        0x10 + 2 * number,
        0x2800_0ea1,
        0x4100_f443,
        0x1088,
        0,
        0xcc,
        1,
    ]
}

#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub info: Vec<u64>,
    pub attr: Attr,
    /// Each buffer's CPU, offset and bytes.
    pub buffers: Vec<(i32, u64, Vec<u8>)>,
    pub records: Vec<AuxRecord>,
    pub options: Vec<(&'static str, &'static str)>,
    pub properties: Vec<(&'static str, &'static str)>,
    pub wants: u32,
    pub is_simpleperf: bool,
}

/// A raw trace.
pub fn raw(options: &[(&'static str, &'static str)], trace: &[u8]) -> Recording {
    let wants = wants::CYCLES | wants::PAYLOADS | wants::TRANSACTIONS;
    Recording {
        buffers: vec![(-1, 0, trace.to_vec())],
        options: options.to_vec(),
        wants,
        ..Recording::default()
    }
}

/// A perf recording of these CPUs, so far without trace.
pub fn perf(cpus: &[Vec<u64>]) -> Recording {
    let info = [vec![2, 8 << 32 | cpus.len() as u64, 0], cpus.concat()].concat();
    Recording {
        info,
        attr: Attr {
            kind: 8,
            ..Attr::default()
        },
        ..Recording::default()
    }
}

impl Recording {
    pub fn timed(mut self) -> Self {
        self.attr.config[0] |= 1 << 28;
        Recording {
            wants: self.wants | wants::TIME,
            ..self
        }
    }

    pub fn record(mut self, kind: u32, cpu: i32, values: [u64; 3]) -> Self {
        self.records.push(AuxRecord {
            kind,
            cpu,
            tid: 7,
            values,
            ..AuxRecord::default()
        });
        self
    }

    pub fn buffer(mut self, cpu: i32, offset: u64, bytes: &[u8]) -> Self {
        self.buffers.push((cpu, offset, bytes.to_vec()));
        self
    }

    /// A CPU's next buffer, with its AUX record.
    pub fn aux(self, cpu: i32, flags: u64, bytes: &[u8]) -> Self {
        let offset = self
            .buffers
            .iter()
            .filter(|it| it.0 == cpu)
            .map(|it| it.2.len() as u64)
            .sum();
        self.buffer(cpu, offset, bytes).record(
            AuxRecord::AUX,
            cpu,
            [offset, bytes.len() as u64, flags],
        )
    }

    pub fn open<T>(&self, then: impl FnOnce(&Instance) -> T) -> Result<T, String> {
        let tid = if self.info.is_empty() {
            -1
        } else if self.is_simpleperf {
            0
        } else {
            7
        };
        let buffers = self.buffers.iter().map(|(cpu, offset, bytes)| Buffer {
            offset: *offset,
            queue: (*cpu).max(0) as u32,
            cpu: *cpu,
            tid,
            ..Buffer::new(bytes)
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
            auxtrace_type: if self.info.is_empty() { 0 } else { 3 },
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

    pub fn reports(&self) -> Vec<Report> {
        self.open(|instance| host().decode(instance).unwrap())
            .unwrap()
    }

    /// Taken branches and events, a line each.
    pub fn lines(&self) -> Vec<String> {
        self.reports().iter().filter_map(line).collect()
    }

    /// The same lines, each with something about the edge's context and time.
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

    pub fn instructions(&self) -> u32 {
        self.edges().iter().map(|edge| edge.instructions).sum()
    }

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

/// The lines of a raw ETMv4 trace.
pub fn lines(trace: &[u8]) -> Vec<String> {
    raw(&[], trace).lines()
}

fn line(report: &Report) -> Option<String> {
    const ERRORS: [&str; 10] = [
        "",
        "",
        "",
        "bad packet",
        "",
        "no code",
        "mismatch",
        "overflow",
        "lost",
        "unknown",
    ];
    Some(match report {
        Report::Edge { edge, .. } if edge.is_taken() => {
            format!(
                "{} {:x} => {:x}",
                name(edge.flags),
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
            event::ERROR => format!("{} at {address:x}", ERRORS[values[0] as usize]),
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

fn name(flags: u32) -> String {
    use branch::*;
    let kind = match flags & PERF_BITS & !(BRANCH | TRACE_END | IN_TRANSACTION) {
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
