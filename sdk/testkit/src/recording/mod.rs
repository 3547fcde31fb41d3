//! Builds perf.data files, and the small ELF files that they name, for tests.
//!
//! A [`Recording`] has a *cursor*: a current thread, CPU and time. Each record that is added takes
//! those from the cursor, so a test reads as a list of what happened.
//!
//! ```
//! use ptframe_testkit::recording::{Elf, Event, Machine, Recording};
//!
//! let program = Elf::program(Machine::X86_64, 0x40_1000, &[0x90, 0xc3])
//!     .symbol("main", 0x40_1000, 2);
//! let mut recording = Recording::per_cpu(2);
//! recording.trace(Event::pmu("my_tracer", 8).user_only(), 0x1234, &[8]);
//! recording.thread(100, 100).cpu(1).time(1_000);
//! recording.exec("app").mmap2(&program.mapping("/bin/app"));
//! recording.time(2_000).itrace_start().switch_in();
//! recording.time(9_000).switch_out().aux(b"the trace's bytes");
//! assert!(recording.to_bytes().starts_with(b"PERFILE2"));
//! ```
//!
//! The builder does not check that a recording makes sense, so that tests can also build ones that
//! are wrong. It panics if a record is too long for its 16-bit size field.

// The methods of `Recording` are spread over this module and its children, by topic. That is why
// the children and this module use each other's items.

mod aux_area;
mod elf;
mod event;
mod features;
mod fields;
mod output;
mod record;
mod sample;
mod sideband;
mod tracepoint;

pub use aux_area::{AuxBuffer, TraceError, aux_flags};
pub use elf::{Elf, Machine};
pub use event::{Event, EventId, attr_flags, sample_type};
pub use fields::Fields;
pub use output::Output;
pub use record::CpuMode;
pub use sample::{Branch, Sample};
pub use sideband::{Clock, Mapping};
pub use tracepoint::Tracepoint;

use record::{CPU_MODE_MASK, Record, record_type};
use std::collections::BTreeMap;

/// A builder of a perf.data file. Its cursor starts at thread 1000 of process 1000, on CPU 0, at
/// time 0.
#[derive(Clone, Debug)]
pub struct Recording {
    /// The number of CPUs, or `None` in a per-thread recording.
    cpus: Option<u32>,
    /// Whether records carry a time.
    timed: bool,
    /// Whether records carry a CPU.
    has_cpu: bool,
    cursor: Cursor,
    events: Vec<Event>,
    /// The dummy event that carries the sideband records, such as MMAP. It is written after the
    /// other events.
    tracking: Event,
    trace_event: Option<EventId>,
    /// The sample id of each descriptor that has written a record.
    ids: BTreeMap<Descriptor, u64>,
    /// The CPU or thread that each AUX queue belongs to.
    queues: Vec<u32>,
    /// The offset at which the next buffer starts, for each CPU or thread.
    aux_heads: BTreeMap<u32, u64>,
    records: Vec<Record>,
    features: features::Features,
}

#[derive(Clone, Copy, Debug)]
struct Cursor {
    pid: u32,
    tid: u32,
    cpu: u32,
    time: u64,
    guest: Option<Guest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Guest {
    machine_pid: u32,
    vcpu: u32,
    host_tid: u32,
}

/// An event as it is opened on one CPU or thread, the `owner`. Each has a sample id of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Descriptor {
    event: EventId,
    owner: u32,
    guest: Option<Guest>,
}

impl Recording {
    /// Starts a recording as `perf record --per-thread` makes it. It has a trace queue for each
    /// thread, and its records carry no times or CPUs.
    pub fn per_thread() -> Recording {
        Recording {
            cpus: None,
            timed: false,
            has_cpu: false,
            cursor: Cursor {
                pid: 1000,
                tid: 1000,
                cpu: 0,
                time: 0,
                guest: None,
            },
            events: Vec::new(),
            tracking: Event::tracking(),
            trace_event: None,
            ids: BTreeMap::new(),
            queues: Vec::new(),
            aux_heads: BTreeMap::new(),
            records: Vec::new(),
            features: features::Features::default(),
        }
    }

    /// Starts a recording with a trace queue for each of `cpus` CPUs. Its records carry times and
    /// CPUs.
    pub fn per_cpu(cpus: u32) -> Recording {
        Recording {
            cpus: Some(cpus),
            timed: true,
            has_cpu: true,
            queues: (0..cpus).collect(),
            ..Recording::per_thread()
        }
    }

    /// Sets whether records carry times. Call it before the first record.
    pub fn timed(mut self, timed: bool) -> Recording {
        assert!(
            self.ids.is_empty(),
            "`timed` must come before the first record that has a sample id"
        );
        self.timed = timed;
        self
    }

    /// Makes the records of a per-thread recording carry CPUs, which AUX_OUTPUT_HW_ID needs. Call
    /// it before the first record.
    pub fn with_cpu(mut self) -> Recording {
        assert!(
            self.ids.is_empty(),
            "`with_cpu` must come before the first record that has a sample id"
        );
        self.has_cpu = true;
        self
    }

    /// Adds the event that records the trace, and an AUXTRACE_INFO record with the trace format's
    /// type and the words of its settings.
    pub fn trace(&mut self, event: Event, auxtrace_type: u32, info: &[u64]) -> &mut Self {
        self.trace_event = Some(self.add_event(event));
        let body = Fields::new().u32(auxtrace_type).u32(0).words(info);
        self.user_record(record_type::AUXTRACE_INFO, 0, body)
    }

    /// Adds an event, for use with [`sample`](Self::sample).
    pub fn add_event(&mut self, event: Event) -> EventId {
        self.events.push(event);
        EventId(self.events.len() - 1)
    }

    /// Moves the cursor to a thread.
    pub fn thread(&mut self, pid: u32, tid: u32) -> &mut Self {
        self.cursor.pid = pid;
        self.cursor.tid = tid;
        self
    }

    /// Moves the cursor to a CPU. A per-thread recording ignores the CPU, unless it was made with
    /// [`with_cpu`](Self::with_cpu).
    pub fn cpu(&mut self, cpu: u32) -> &mut Self {
        self.cursor.cpu = cpu;
        self
    }

    /// Moves the cursor to a time, in nanoseconds.
    pub fn time(&mut self, time: u64) -> &mut Self {
        self.cursor.time = time;
        self
    }

    /// Makes later records belong to a guest, as `perf inject --guest-data` does: they get a sample
    /// id that ID_INDEX assigns to that guest. The cursor must be on the host's thread that runs
    /// the virtual CPU.
    pub fn guest(&mut self, machine_pid: u32, vcpu: u32) -> &mut Self {
        self.cursor.guest = Some(Guest {
            machine_pid,
            vcpu,
            host_tid: self.cursor.tid,
        });
        self
    }

    /// Makes later records belong to the host again, after [`guest`](Self::guest).
    pub fn host(&mut self) -> &mut Self {
        self.cursor.guest = None;
        self
    }

    /// Adds a record of any of the kernel's types. `body` is followed by the cursor's thread, time
    /// and CPU, and by a sample id.
    pub fn kernel_record(&mut self, kind: u32, misc: u16, body: Fields) -> &mut Self {
        self.record_of(EventId::TRACKING, kind, misc, body)
    }

    /// Adds a record with nothing after `body`. perf's own records, whose types start at 64, are
    /// like that.
    pub fn user_record(&mut self, kind: u32, misc: u16, body: Fields) -> &mut Self {
        self.records.push(Record::new(kind, misc, body));
        self
    }

    /// Adds FINISHED_ROUND, which lets a reader flush the records that it has sorted. The builder
    /// also ends the file with one.
    pub fn finished_round(&mut self) -> &mut Self {
        self.user_record(record_type::FINISHED_ROUND, 0, Fields::new())
    }

    /// Adds a record of the kernel's, as written by `event`.
    fn record_of(&mut self, event: EventId, kind: u32, misc: u16, body: Fields) -> &mut Self {
        let mut body = body.align(8).append(self.pid_and_tid());
        if self.timed {
            body = body.u64(self.cursor.time);
        }
        if self.has_cpu {
            body = body.u32(self.cursor.cpu).u32(0);
        }
        let id = self.sample_id(event);
        // perf tells a guest's records from the host's by their mode.
        let misc = if self.cursor.guest.is_some() && misc & CPU_MODE_MASK == 0 {
            misc | CpuMode::GuestUser as u16
        } else {
            misc
        };
        self.user_record(kind, misc, body.u64(id))
    }

    fn pid_and_tid(&self) -> Fields {
        Fields::new().u32(self.cursor.pid).u32(self.cursor.tid)
    }

    /// Returns the CPU, or in a per-thread recording the thread, whose buffers take a record at the
    /// cursor.
    fn owner(&self) -> u32 {
        if self.cpus.is_some() {
            self.cursor.cpu
        } else {
            self.cursor.tid
        }
    }

    /// Returns the sample id of `event` at the cursor, and assigns one on first use.
    fn sample_id(&mut self, event: EventId) -> u64 {
        let descriptor = Descriptor {
            event,
            owner: self.owner(),
            guest: self.cursor.guest,
        };
        let next_id = self.ids.len() as u64 + 1;
        *self.ids.entry(descriptor).or_insert(next_id)
    }
}
