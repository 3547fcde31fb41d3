//! The numbers by which a session refers to things.

/// The pid or tid of a thread that is not known, as perf writes it.
pub(crate) const UNKNOWN_ID: i32 = -1;

/// The host, or one of its guests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MachineId {
    /// The machine that made the recording.
    #[default]
    Host,
    /// The guest that the host's process with this pid runs.
    Guest(i32),
}

impl MachineId {
    /// The id that stands for every guest that the recording does not describe by its pid.
    pub const DEFAULT_GUEST: Self = Self::Guest(0);

    /// Whether this is any other machine than the host.
    pub fn is_guest(self) -> bool {
        self != Self::Host
    }
}

/// One version of one address space: a process's user space, or a machine's kernel. Ids count from
/// zero, without gaps. So do those of shared spaces, which have the top bit set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpaceId(pub u32);

impl SpaceId {
    /// A space with nothing in it: the user space of a thread that is not known.
    pub const EMPTY: Self = Self(0);
    /// The bit that is set in the id of a shared space.
    pub const SHARED: u32 = 1 << 31;

    /// Whether this is one of the spaces of [`crate::Session::shared_region`].
    #[inline]
    pub fn is_shared(self) -> bool {
        self.0 & Self::SHARED != 0
    }
}

/// The number of a [`crate::Binary`], for [`crate::Session::image`]. Ids count from zero, without
/// gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ImageId(pub u32);

/// A thread of some machine. Either number may be [`UNKNOWN_ID`].
#[derive(Clone, Copy)]
pub(crate) struct ThreadId {
    pub pid: i32,
    pub tid: i32,
}

impl ThreadId {
    pub fn new(pid: i32, tid: i32) -> Self {
        Self { pid, tid }
    }

    pub fn is_known(self) -> bool {
        self.pid != UNKNOWN_ID && self.tid != UNKNOWN_ID
    }
}

/// One virtual CPU of a guest.
#[derive(Clone, Copy)]
pub(crate) struct VcpuId {
    /// The pid of the host's process that runs the guest.
    pub machine_pid: i32,
    /// The number of the CPU inside the guest.
    pub cpu: u32,
}
