//! Who ran a sample or a call.

use ptframe_engine::ThreadContext;

/// A thread, as it was at the time of a sample or a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Thread<'a> {
    /// Its process, or -1 if that is not known.
    pub pid: i32,
    /// Its own id, or -1 if that is not known.
    pub tid: i32,
    /// Its name.
    pub comm: &'a str,
    /// The host's CPU, if the trace tells.
    pub cpu: Option<u32>,
    /// If it is a guest's own thread, the host's process that runs the guest.
    pub guest: Option<i32>,
}

impl<'a> Thread<'a> {
    pub(crate) fn of(thread: &'a ThreadContext) -> Thread<'a> {
        Thread {
            pid: thread.pid,
            tid: thread.tid,
            comm: &thread.comm,
            cpu: thread.cpu.try_into().ok(),
            guest: thread.guest.map(|(pid, _vcpu)| pid),
        }
    }
}
