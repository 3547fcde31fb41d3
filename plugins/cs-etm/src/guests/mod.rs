//! Finds the parts of a perf recording in which a KVM guest runs.
//!
//! No packet says that code is a guest's. Under a host at EL2 (VHE), EL0 is the user space of both
//! machines, and under a host at EL1 (nVHE) they share EL1 too. What tells them apart is the way in
//! and the way out, and those may lie far from a sync point, or in the trace of another CPU. So the
//! packets are read once before any segment is decoded, without the code:
//!
//! | Module | Turns | Into |
//! |---|---|---|
//! | `arrivals` | packets | the places where execution turns up in another context |
//! | `vhe`, `nvhe` | arrivals | the [`Stay`]s in guests |
//! | `search` | what the recording says of guests | the choice of whether and how to look |

mod arrivals;
mod nvhe;
mod search;
mod vhe;

pub use search::{OPTION, find};

use std::ops::Range;

const EL0: u8 = 0;
const EL1: u8 = 1;
const EL2: u8 = 2;

/// A part of a stream in which all code at EL0 and EL1 is a guest's.
#[derive(Clone, Debug)]
pub struct Stay {
    /// The offsets in the stream.
    pub range: Range<u64>,
    /// The host's thread that runs the virtual CPU, or -1 if the trace does not name it.
    pub host_tid: i32,
    /// Whether the context ID is the guest's thread ID. It is always 0 in a kernel without
    /// CONFIG_PID_IN_CONTEXTIDR.
    pub names_threads: bool,
}

/// What is known of a recording's guests.
#[derive(Default)]
pub struct Guests {
    /// The stays of each stream, in order. It is empty if the trace was not searched.
    stays: Vec<Vec<Stay>>,
    /// The addresses of the host's function whose ERET enters a guest.
    pub entry: Option<Range<u64>>,
    /// The address at which a guest's kernel switches threads, unless the trace names them.
    pub switch_address: Option<u64>,
    /// Whether the trace was taken to have no guest, after a look at only a part of it.
    pub are_assumed_absent: bool,
}

impl Guests {
    /// Returns whether a guest's threads change at `switch_address`.
    pub fn follows_switches(&self) -> bool {
        self.switch_address.is_some()
    }

    /// Returns the stay that holds an offset of a stream.
    pub fn stay_at(&self, stream: usize, offset: u64) -> Option<&Stay> {
        let stays = self.stays.get(stream)?;
        let index = stays.partition_point(|stay| stay.range.end <= offset);
        stays.get(index).filter(|stay| stay.range.start <= offset)
    }
}
