//! Gathers what the timing packets of a packet group say, until its path is known.

use crate::config::Timing;
use crate::packets::TimedGroup;
use crate::packets::etm4::{Parser, TimingPacket};

/// The most timing packets that wait: a timestamp and a cycle count after each packet of a group.
const MAX_WAITING: usize = 10;

/// A timing packet that the host needs. A timestamp in it has been converted.
#[derive(Clone, Copy)]
pub struct WaitingPacket {
    pub packet: TimingPacket,
    /// How many Atom packets of its group come before it.
    pub position: u8,
}

/// A reader of groups with timing packets, which holds the results for the last one.
pub struct GroupTiming {
    timing: Timing,
    wants_cycles: bool,
    /// The time at which the thread or its mappings may change.
    until: u64,
    /// The latest time of all timestamps so far.
    pub latest: u64,
    waiting: [WaitingPacket; MAX_WAITING],
    waiting_count: usize,
}

impl GroupTiming {
    /// Makes a reader for the trace from the time `now` up to the time `until`.
    #[inline(always)]
    pub fn new(timing: Timing, wants_cycles: bool, now: u64, until: u64) -> GroupTiming {
        let unused = WaitingPacket {
            packet: TimingPacket::Empty,
            position: 0,
        };
        GroupTiming {
            timing,
            wants_cycles,
            until,
            latest: now,
            waiting: [unused; MAX_WAITING],
            waiting_count: 0,
        }
    }

    /// Reads the group at the start of `bytes`. Returns `None` if it needs the slow path. `TIMED`
    /// says whether each edge needs a time.
    #[inline(always)]
    pub fn read<const TIMED: bool>(&mut self, parser: &Parser, bytes: &[u8]) -> Option<TimedGroup> {
        self.waiting_count = 0;
        let accept = |packet, position| self.accept::<TIMED>(packet, position);
        let group = TimedGroup::read(parser, bytes, accept)?;
        (self.latest < self.until).then_some(group)
    }

    /// Returns the packets of the last group that the host needs, in order.
    #[inline(always)]
    pub fn waiting(&self) -> &[WaitingPacket] {
        &self.waiting[..self.waiting_count]
    }

    /// Takes a timing packet. Returns false if it needs the slow path.
    #[inline(always)]
    fn accept<const TIMED: bool>(&mut self, packet: TimingPacket, position: u8) -> bool {
        match packet {
            TimingPacket::Timestamp(ticks) if self.timing.is_timed() => {
                let time = self.timing.convert(ticks);
                self.latest = self.latest.max(time);
                !TIMED || self.push(TimingPacket::Timestamp(time), position)
            }
            // Cycles are reported between edges, so a whole path cannot be one step then.
            TimingPacket::CycleCount(_) if self.wants_cycles => {
                TIMED && self.push(packet, position)
            }
            _ => true,
        }
    }

    /// Makes a packet wait. Returns false if there is no room.
    #[inline(always)]
    fn push(&mut self, packet: TimingPacket, position: u8) -> bool {
        let Some(slot) = self.waiting.get_mut(self.waiting_count) else {
            return false;
        };
        *slot = WaitingPacket { packet, position };
        self.waiting_count += 1;
        true
    }
}
