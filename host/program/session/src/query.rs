//! What a trace says about where it is, and the session's answer.

use ptframe_perf_data::CpuMode;

use crate::history::SidebandPosition;
use crate::ids::{MachineId, SpaceId};
use crate::machine::Thread;

/// What a trace says about where it is. [`crate::Session::resolve`] answers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Query {
    /// How much of the sideband has happened.
    pub position: SidebandPosition,
    /// The host's CPU that made the trace.
    pub cpu: Option<u32>,
    /// The stream's own thread, or the trace's context id. Without it, the thread is the one on
    /// `cpu`.
    pub tid: Option<i32>,
    /// The Arm exception level.
    pub level: Option<u8>,
    /// The level of the kernel that EL0 belongs to, as far as the stream has shown.
    pub outer_level: Option<u8>,
    /// The Arm security state: 0 non-secure, 1 secure, 2 realm, 3 root.
    pub security: Option<u8>,
    /// Whether the trace says that a guest runs, as in VMX non-root operation.
    pub guest: bool,
    /// The guest's own thread, if the trace names it.
    pub guest_tid: Option<i32>,
    /// Whether `position` is only a stand-in, because the trace has no times on the recording's
    /// clock.
    pub is_untimed: bool,
    /// The level at which the trace says that the host's kernel runs.
    /// [`crate::Options::host_level`] overrides it.
    pub host_level: Option<u8>,
}

/// Which thread runs, on which machine and in which address spaces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The thread, under the name that it has then.
    pub thread: Thread,
    /// The machine that runs the code.
    pub machine: MachineId,
    /// The host's process that runs the guest, when `thread` comes from the guest's own sideband.
    pub machine_pid: Option<i32>,
    /// The guest's CPU, when `thread` comes from the guest's own sideband.
    pub vcpu: Option<u32>,
    /// The space of addresses below `split`.
    pub low: SpaceId,
    /// The space of the other addresses, which is the kernel. Where the exception level decides, it
    /// is the same as `low`.
    pub high: SpaceId,
    /// The lowest address of the machine's kernel.
    pub split: u64,
    /// The next position at which the answer may differ.
    pub until: Option<SidebandPosition>,
}

impl Placement {
    /// The space that holds `address`.
    pub fn space_of(&self, address: u64) -> SpaceId {
        if address >= self.split {
            self.high
        } else {
            self.low
        }
    }

    /// The space in which perf looks up a sample's own address. It goes by the mode, whatever the
    /// address.
    pub fn space_in(&self, mode: CpuMode) -> SpaceId {
        if matches!(mode, CpuMode::Kernel | CpuMode::GuestKernel) {
            self.high
        } else {
            self.low
        }
    }
}
