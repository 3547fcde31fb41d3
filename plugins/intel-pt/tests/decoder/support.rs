//! A small test program, a way to decode traces of it, and a short text for the decoder's reports.

pub use ptframe_fixtures::packets::{Pt, pt};
pub use ptframe_sdk::{event, wants};

use ptframe_fixtures::Tracer;
use ptframe_intel_pt::IntelPt;
use ptframe_sdk::driver::{Instance, Plugin, Services};
use ptframe_sdk::{Attr, AuxRecord, Buffer, Input, Property, Segment, Slice, branch};
use ptframe_testkit::{MockHost, Report};

/// The address of [`PROGRAM`].
pub const TOP: u64 = 0x1000;
#[rustfmt::skip]
pub const PROGRAM: &[u8] = &[
    0x90,             // 1000 nop
    0x75, 0x05,       // 1001 jne 1008
    0xe8, 8, 0, 0, 0, // 1003 call 1010
    0xff, 0xe0,       // 1008 jmp *%rax
    0x0f, 0x05,       // 100a syscall
    0xeb, 0xf2,       // 100c jmp 1000
    0xeb, 0xfe,       // 100e jmp 100e
    0x90,             // 1010 nop
    0x74, 0x02,       // 1011 je 1015
    0xff, 0xd0,       // 1013 call *%rax
    0xc3,             // 1015 ret
];

/// The address of [`KERNEL_CODE`].
pub const KERNEL: u64 = 0xffff_ffff_8100_0000;
#[rustfmt::skip]
pub const KERNEL_CODE: &[u8] = &[
    0x75, 0xfe,       // 00 jne 00
    0xeb, 0x00,       // 02 jmp 04
    0x74, 0xfe,       // 04 je 04, where the thread changes
    0x48, 0xcf,       // 06 iretq
    0x0f, 0x01, 0xc2, // 08 vmlaunch
];

/// A trace that starts with tracing on, at the top of the program.
pub fn started() -> Pt {
    pt().psb_at(TOP)
}

/// Appends a PSB with a time. At a `tsc` of 80,000 an MTC period of 800 ticks starts, and the next
/// MTC is 101.
pub fn header(trace: Pt, tsc: u64, address: u64) -> Pt {
    trace
        .psb_begin()
        .tsc(tsc)
        .tma_at(tsc)
        .cbr(24)
        .mode64()
        .fup(address)
        .psb_end()
}

/// Everything about a recording apart from its trace.
#[derive(Clone)]
pub struct Setup<'a> {
    /// This is `None` for a raw trace.
    pub tracer: Option<Tracer>,
    pub wants: u32,
    pub options: &'a [(&'a str, &'a str)],
    pub code: &'a [u8],
    pub switch_address: u64,
    pub more_attrs: &'a [Attr],
    pub records: &'a [AuxRecord],
}

/// A trace that perf did not record.
pub fn raw<'a>() -> Setup<'a> {
    Setup {
        tracer: None,
        wants: 0,
        options: &[],
        code: PROGRAM,
        switch_address: 0,
        more_attrs: &[],
        records: &[],
    }
}

/// A recording of one thread, without times.
pub fn untimed<'a>() -> Setup<'a> {
    Setup {
        tracer: Some(Tracer::pt()),
        ..raw()
    }
}

/// A recording of one CPU, for output with times.
pub fn timed<'a>() -> Setup<'a> {
    Setup {
        tracer: Some(Tracer::pt().per_cpu(1)),
        wants: wants::TIME,
        ..raw()
    }
}

/// The same as [`timed`], with CYC packets.
pub fn with_cyc<'a>() -> Setup<'a> {
    Setup {
        tracer: Some(Tracer {
            cycles: true,
            ..Tracer::pt().per_cpu(1)
        }),
        ..timed()
    }
}

/// A recording with CYC packets, for output without times.
pub fn cyc_without_times<'a>() -> Setup<'a> {
    Setup {
        wants: 0,
        ..with_cyc()
    }
}

impl<'a> Setup<'a> {
    pub fn wanting(self, wants: u32) -> Self {
        Setup {
            wants: self.wants | wants,
            ..self
        }
    }

    pub fn options(self, options: &'a [(&'a str, &'a str)]) -> Self {
        Setup { options, ..self }
    }

    pub fn code(self, code: &'a [u8]) -> Self {
        Setup { code, ..self }
    }

    pub fn host(&self) -> MockHost<'a> {
        let host = MockHost::default()
            .with_code(TOP, self.code)
            .with_code(KERNEL, KERNEL_CODE);
        host.with_guest_code(TOP, self.code)
    }

    /// Opens the plugin on `buffers`, and passes it to `then`.
    pub fn try_open<T>(
        &self,
        buffers: &[Buffer],
        then: impl FnOnce(&Instance) -> T,
    ) -> Result<T, String> {
        let info = self.tracer.map(Tracer::info).unwrap_or_default();
        let attr = self.tracer.map(|tracer| Attr {
            kind: info[0] as u32,
            config: [tracer.config(), 0, 0, 0],
            sample_type: Attr::SAMPLE_TIME,
            flags: if tracer.kernel {
                0
            } else {
                Attr::EXCLUDE_KERNEL
            },
            ..Attr::default()
        });
        let attrs: Vec<Attr> = attr
            .into_iter()
            .chain(self.more_attrs.iter().copied())
            .collect();
        let options: Vec<Property> = self
            .options
            .iter()
            .map(|(key, value)| Property::new(key, value))
            .collect();
        let input = Input {
            auxtrace_type: self.tracer.is_some().into(),
            wants: self.wants,
            info: Slice::new(&info),
            attrs: Slice::new(&attrs),
            buffers: Slice::new(buffers),
            records: Slice::new(self.records),
            options: Slice::new(&options),
            switch_address: self.switch_address,
            ..Input::default()
        };
        Plugin::of::<IntelPt>()
            .open(input)
            .map(|instance| then(&instance))
            .map_err(|failure| failure.message)
    }

    /// Decodes the first stream as one segment, with a host of the test's own.
    pub fn decode_with(&self, buffers: &[Buffer], host: &mut impl Services<'a>) {
        let decode = |instance: &Instance| {
            let segment = Segment {
                start: 0,
                end: instance.streams()[0].length,
                stream: 0,
                reserved: 0,
            };
            instance.worker().decode(&segment, host).unwrap();
        };
        self.try_open(buffers, decode).unwrap();
    }

    /// Decodes `buffers`, and checks that splitting them at every PSB changes nothing.
    pub fn decode_buffers(&self, buffers: &[Buffer]) -> Vec<Report> {
        let decode = |instance: &Instance| {
            let whole = self.host().decode(instance).unwrap();
            assert_same(
                &self.host().decode_split(instance, |_| true).unwrap(),
                &whole,
            );
            whole
        };
        self.try_open(buffers, decode).unwrap()
    }

    pub fn decode(&self, trace: &[u8]) -> Vec<Report> {
        self.decode_buffers(&[Buffer::new(trace)])
    }

    pub fn lines(&self, trace: Pt) -> Vec<String> {
        lines(&self.decode(&trace))
    }
}

/// Asserts that two lists of reports are equal, and shows only the first difference.
#[track_caller]
pub fn assert_same(left: &[Report], right: &[Report]) {
    let index = left
        .iter()
        .zip(right)
        .take_while(|(left, right)| left == right)
        .count();
    assert_eq!(
        left.get(index),
        right.get(index),
        "report {index}, after {:x?}",
        left.get(index.wrapping_sub(1))
    );
}

/// A line for each taken branch and each event. It ends with `@TIME` if the time is known.
pub fn lines(reports: &[Report]) -> Vec<String> {
    let line = |report: &Report| {
        let (text, time) = match report {
            Report::Edge { edge, time, .. } if edge.is_taken() => (
                format!(
                    "{} {:x} => {:x}",
                    flag_names(edge.flags),
                    edge.source(),
                    edge.target
                ),
                *time,
            ),
            Report::Edge { .. }
            | Report::Event {
                kind: event::SKIPPED | event::GUEST_CLOCK,
                ..
            } => return None,
            Report::Event {
                kind: event::ERROR,
                address,
                values,
                time,
                ..
            } => (format!("error {} at {address:x}", values[0]), *time),
            Report::Event {
                kind: event::GAP,
                values,
                time,
                ..
            } => (format!("gap {}", values[0]), *time),
            Report::Event {
                kind,
                flags,
                address,
                values,
                time,
                ..
            } => {
                let name = format!("{} {}", EVENT_NAMES[*kind as usize], flag_names(*flags));
                (format!("{} {values:x?} at {address:x}", name.trim()), *time)
            }
            Report::Cycles(count) => (format!("{count} cycles"), 0),
            Report::Clock(time) => ("clock".into(), *time),
        };
        Some(if time == 0 {
            text
        } else {
            format!("{text} @{time}")
        })
    };
    reports.iter().filter_map(line).collect()
}

#[rustfmt::skip]
const EVENT_NAMES: [&str; 20] = [
    "", "", "", "", "", "restart", "instruction", "psb", "cbr", "mwait", "pwre",
    "exstop", "pwrx", "ptwrite", "transaction", "event", "iflag", "sample", "log", "note",
];

fn flag_names(flags: u32) -> String {
    const NAMES: [&str; 14] = [
        "call", "ret", "jcc", "sys", "async", "int", "abort", "begin", "end", "tx", "vmentry",
        "vmexit", "cli", "toggle",
    ];
    let names: Vec<&str> = (1..)
        .zip(NAMES)
        .filter(|(bit, _)| flags >> bit & 1 != 0)
        .map(|(_, name)| name)
        .collect();
    if names.is_empty() && flags & branch::BRANCH != 0 {
        "jmp".into()
    } else {
        names.join("+")
    }
}

/// The number of instructions in all edges.
pub fn instructions(reports: &[Report]) -> u32 {
    reports
        .iter()
        .map(|report| {
            if let Report::Edge { edge, .. } = report {
                edge.instructions
            } else {
                0
            }
        })
        .sum()
}
