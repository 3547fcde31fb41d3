//! Tells a guest's EL0 from the host's, under a host at EL2, whether or not EL2 is traced.
//!
//! A *visit* is what a thread runs below EL2 until it is next at EL2. It is all one machine's:
//!
//! 1. A visit that reaches EL1 is a guest's.
//! 2. Any other that ends in an SVC is the host's, because a guest's SVC leads to EL1.
//! 3. A visit that resumes where the thread's last one was interrupted has the same machine. So has
//!    an interrupted visit that is followed by one at EL1, as when KVM injects an interrupt: the
//!    host's code can get into a guest only by a system call.
//!
//! For example, a guest returns to its EL0 on CPU 0, and a timer interrupts it at 0x1040. The
//! thread's next visit starts at 0x1040 on CPU 1, and so is the guest's too. A visit of which
//! nothing is known is the host's.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::arrivals::{Arrival, Way};
use super::{EL0, EL1, EL2, Stay};
use crate::packets::{Exception, ExceptionKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Machine {
    Host,
    Guest,
}

struct Visit {
    stream: usize,
    range: Range<u64>,
    tid: i32,
    /// The timestamp and the chunk's time at its end, which order the visits of different CPUs.
    time: (u64, u64),
    machine: Option<Machine>,
    first_level: u8,
    first_address: Option<u64>,
    /// The exception that took it from EL0 to EL2, unless that was an SVC.
    interruption: Option<Exception>,
    has_context_id: bool,
}

impl Visit {
    /// Returns whether `next`, the thread's next visit, must be of the same machine.
    fn is_continued_by(&self, next: &Visit) -> bool {
        let Some(exception) = self.interruption else {
            return false;
        };
        if next.first_level == EL1 {
            return true;
        }
        let Some((left, resumed)) = exception.return_address.zip(next.first_address) else {
            return false;
        };
        // A kernel steps over an instruction that it has emulated, such as an access to a device.
        let skipped = resumed.wrapping_sub(left.address());
        skipped == 0 || (exception.kind == ExceptionKind::Fault && skipped <= 4)
    }
}

/// Gathers the visits of all streams.
#[derive(Default)]
pub struct Visits {
    finished: Vec<Visit>,
    current: Option<Visit>,
    /// The level of the last arrival.
    level: u8,
}

impl Visits {
    /// Takes a stream's next arrival. `stream_tid` is the thread of a per-thread stream, or -1.
    pub fn add(&mut self, stream: usize, stream_tid: i32, arrival: &Arrival) {
        let is_below_host = arrival.level < EL2 && arrival.is_non_secure;
        if arrival.way != Way::Direct || !is_below_host {
            self.end_visit(arrival);
        }
        self.level = arrival.level;
        if !is_below_host {
            return;
        }
        let visit = self.current.get_or_insert(Visit {
            stream,
            range: arrival.offset..arrival.offset,
            tid: arrival.vmid.map_or(stream_tid, |tid| tid as i32),
            time: (0, 0),
            machine: None,
            first_level: arrival.level,
            first_address: arrival.address,
            interruption: None,
            has_context_id: false,
        });
        visit.has_context_id |= arrival.context_id.is_some_and(|id| id != 0);
        if arrival.level == EL1 {
            visit.machine = Some(Machine::Guest);
        }
    }

    /// Ends the current visit, if there is one, just before `arrival`.
    pub fn end_visit(&mut self, arrival: &Arrival) {
        let Some(mut visit) = self.current.take() else {
            return;
        };
        visit.range.end = arrival.offset;
        visit.time = (arrival.timestamp, arrival.chunk_time);
        if let Some(exception) = arrival.exception
            && self.level == EL0
        {
            if exception.kind != ExceptionKind::Call {
                visit.interruption = Some(exception);
            } else if arrival.way != Way::Unknown {
                visit.machine.get_or_insert(Machine::Host);
            }
        }
        self.finished.push(visit);
        // Joining keeps the list as short as that of the context switches and entries into guests.
        while self.join_last_two() {}
    }

    /// Makes one visit of the last two, if that loses nothing. Returns whether it did.
    fn join_last_two(&mut self) -> bool {
        let [.., earlier, later] = &mut self.finished[..] else {
            return false;
        };
        let is_one_machine = match (earlier.machine, later.machine) {
            (Some(first), Some(second)) => first == Machine::Host && second == Machine::Host,
            _ => earlier.is_continued_by(later),
        };
        if !is_one_machine || earlier.stream != later.stream || earlier.tid != later.tid {
            return false;
        }
        earlier.range.end = later.range.end;
        earlier.time = later.time;
        earlier.machine = earlier.machine.or(later.machine);
        earlier.interruption = later.interruption;
        earlier.has_context_id |= later.has_context_id;
        self.finished.pop();
        true
    }

    /// Follows each thread from CPU to CPU, and returns the stays of each stream.
    pub fn into_stays(self, stream_count: usize) -> Vec<Vec<Stay>> {
        let mut visits = self.finished;
        visits.sort_by_key(|visit| visit.time);
        let mut last_of_thread = HashMap::new();
        let mut links = Vec::new();
        for (index, visit) in visits.iter().enumerate() {
            if let Some(last) = last_of_thread.insert(visit.tid, index)
                && visits[last].is_continued_by(visit)
            {
                links.push((last, index));
            }
        }
        let backwards = links.iter().rev().map(|&(earlier, later)| (later, earlier));
        for (from, to) in links.iter().copied().chain(backwards) {
            visits[to].machine = visits[to].machine.or(visits[from].machine);
        }

        visits.retain(|visit| visit.machine == Some(Machine::Guest));
        visits.sort_by_key(|visit| visit.range.start);
        let with_ids = visits.iter().filter(|visit| visit.has_context_id);
        let naming_threads: HashSet<i32> = with_ids.map(|visit| visit.tid).collect();
        let mut stays = vec![Vec::new(); stream_count];
        for visit in visits {
            stays[visit.stream].push(Stay {
                range: visit.range,
                host_tid: visit.tid,
                names_threads: naming_threads.contains(&visit.tid),
            });
        }
        stays
    }
}
