//! Who runs a piece of trace.

use ptframe_perf_data::SampleId;
use ptframe_session::FamilyId;
use std::sync::Arc;

/// The number that an `EdgeTable` has given to a [`ThreadContext`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadContextId(pub u32);

/// A thread on one CPU under one name. The plugin ABI calls it an actor.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadContext {
    pub pid: i32,
    pub tid: i32,
    pub comm: Arc<str>,
    /// -1 if unknown.
    pub cpu: i32,
    /// The trace source, such as a CoreSight trace ID.
    pub source: u32,
    /// The host's process and the virtual CPU, for a thread that a guest's own sideband names.
    pub guest: Option<(i32, u32)>,
    /// Whose addresses its relocated edges stand for. It is set only for
    /// [`WANTS_FAMILIES`](crate::WANTS_FAMILIES).
    pub family: Option<FamilyId>,
    /// In an untimed trace, how many records come before it.
    pub(crate) records_before: u32,
}

impl ThreadContext {
    /// A thread of the host.
    pub fn new(pid: i32, tid: i32, comm: Arc<str>, cpu: i32) -> ThreadContext {
        ThreadContext {
            pid,
            tid,
            comm,
            cpu,
            source: 0,
            guest: None,
            family: None,
            records_before: 0,
        }
    }

    /// The thread that a record was made in. What was not recorded is -1.
    pub fn of_record(id: &SampleId, comm: Arc<str>) -> ThreadContext {
        let cpu = id.cpu.map_or(-1, |cpu| cpu as i32);
        ThreadContext {
            guest: id.machine_pid.filter(|&pid| pid > 0).zip(id.vcpu),
            ..ThreadContext::new(id.pid.unwrap_or(-1), id.tid.unwrap_or(-1), comm, cpu)
        }
    }
}
