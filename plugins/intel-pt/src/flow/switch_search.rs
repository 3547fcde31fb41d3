//! Finds the thread that runs at a PSB or after a gap, soon after a context switch was recorded.
//!
//! The kernel writes the record before it changes thread. A decoder that starts between the two
//! cannot know whether the change is still to come, so it searches ahead for it.

use super::Flow;
use super::blocks::leaves_its_space;
use super::context_switch::MAX_SWITCH_NANOSECONDS;
use super::scope::NO_THREAD;
use crate::packet::{Packet, Reader, TntBits};
use crate::state::LastIp;
use crate::stream::{Interval, PsbHeader};
use crate::time::Timer;
use ptframe_sdk::{AuxRecord, Context, Exit};
use ptframe_x86::tag;

/// A generous limit on the blocks that run between the record of a switch and the change of thread.
const MAX_SWITCH_BLOCKS: usize = 20_000;
/// A generous limit on the AUX records that other CPUs write in that time.
const MAX_RECORDS_TO_STOP: usize = 4096;

/// The place from which a change of thread is searched for.
struct SearchStart<'r, 'a> {
    address: u64,
    /// The width of the code there.
    width: u8,
    /// The packets from there on.
    reader: Reader<'r>,
    timer: Timer<'a>,
}

/// What the thread that runs there comes to.
enum SearchEnd {
    Switch(PathToSwitch),
    /// The kernel stops tracing, as it does before it switches away from a traced process.
    TraceStop,
}

/// The way to the next change of thread.
struct PathToSwitch {
    /// The offset in the interval at which its packets end.
    end: usize,
    instructions: u64,
}

impl<'a> Flow<'a, '_> {
    /// Returns the thread that still runs at the PSB of `interval`, if the records already name the
    /// next one. `time` is the time of the PSB, and the current scope must be the one for `time`.
    pub(super) fn outgoing_thread_at_psb(
        &mut self,
        interval: &Interval,
        header: &PsbHeader,
        time: u64,
    ) -> Option<i32> {
        if self.settings.switch_address.is_none() || header.in_guest {
            return None;
        }
        let reference = self.trace.reference_tsc(interval.offset, self.settings);
        let packets = &interval.bytes[..header.end];
        let start = SearchStart {
            address: header.address?,
            width: header.width.unwrap_or(0),
            reader: Reader::new(&interval.bytes, self.settings.errata).at(header.end),
            timer: Timer::replay(self.settings, self.guest_offset, packets, reference, false),
        };
        self.outgoing_thread(start, time)
    }

    /// Pins the thread that runs at `address`, where a traced kernel resumes after a gap. The gap
    /// may have hidden a switch, and the time is not exact enough to tell.
    pub(super) fn find_thread_after_gap(&mut self, address: u64, reader: &Reader) {
        if self.settings.switch_address.is_none()
            || address < self.scope.split
            || self.next_mode.in_guest
            || !self.has_code(address)
        {
            return;
        }
        let mut now = self.context.time.max(self.timer.coarse);
        let latest = if let Some(mtc) = self.timer.next_mtc_time(reader) {
            now = now.max(self.earliest_before_mtc(mtc));
            mtc
        } else if let Some(tsc) = self.timer.next_tsc_time(reader) {
            tsc
        } else {
            return;
        };
        self.context.tid = NO_THREAD;
        self.resolve_scope(latest, 0);
        let start = SearchStart {
            address,
            width: self.next_mode.width,
            reader: *reader,
            timer: self.timer.clone(),
        };
        let outgoing = self.outgoing_thread(start, latest);
        self.context.tid = outgoing.unwrap_or(self.scope.tid);
        self.enter_scope(now);
    }

    /// The earliest time of trace whose next MTC is at `time`. After a gap, which drops MTC packets
    /// too, that can be much later than the timer says.
    fn earliest_before_mtc(&self, time: u64) -> u64 {
        let period = self.timer.max_lag().unwrap_or(u64::MAX);
        time.saturating_sub(period)
    }

    /// Returns the thread that runs at `start`, if it is not the one of the current scope, which
    /// the records name at `time`.
    fn outgoing_thread(&mut self, start: SearchStart<'_, 'a>, time: u64) -> Option<i32> {
        let in_kernel = start.address >= self.scope.split;
        if !in_kernel || Some(start.address) == self.settings.switch_address {
            return None;
        }
        let outgoing = self.recent_other_thread(time)?;

        let saved_position = self.position;
        let saved_mode = self.mode;
        let saved_next_mode = self.next_mode;
        self.mode.width = start.width;
        let end = self.find_switch(start.reader, start.address);
        self.set_position(saved_position);
        self.mode = saved_mode;
        self.next_mode = saved_next_mode;

        let SearchEnd::Switch(path) = end? else {
            return (self.thread_at_next_stop(time)? == outgoing).then_some(outgoing);
        };
        // The switch that was found must be the recorded one, and not a later one.
        let mut timer = start.timer;
        let mut reader = start.reader;
        reader.bytes = &reader.bytes[..path.end];
        while let Ok(Some(packet)) = reader.read_for_timing() {
            timer.update(packet, &reader);
        }
        let mut switch_time = timer.coarse.max(self.earliest_before_mtc(time));
        if timer.max_lag().is_none() {
            timer.instructions = path.instructions;
            switch_time = switch_time.saturating_add(timer.instruction_ticks());
        }
        let after_switch = self.host.resolve(&Context {
            time: switch_time,
            flags: Context::AT_SWITCH,
            ..self.context
        });
        (after_switch.tid == self.scope.tid).then_some(outgoing)
    }

    /// The thread that runs when tracing next stops on this CPU, from the time `now` on. The kernel
    /// writes an AUX record then, unless it is an address filter that stops it.
    fn thread_at_next_stop(&self, now: u64) -> Option<i32> {
        if !self.settings.filters.is_empty() {
            return None;
        }
        let nanoseconds = self.settings.description.clock.nanoseconds(now);
        let records = &self.trace.input.records;
        let later = &records[records.partition_point(|record| record.time < nanoseconds)..];
        let cpu = self.trace.buffers.queue.cpu;
        let is_stop = |record: &&AuxRecord| record.kind == AuxRecord::AUX && record.cpu == cpu;
        Some(later.iter().take(MAX_RECORDS_TO_STOP).find(is_stop)?.tid)
    }

    /// The last thread other than the current one that the records show shortly before `now`.
    fn recent_other_thread(&mut self, now: u64) -> Option<i32> {
        let clock = &self.settings.description.clock;
        let mut time = now.saturating_sub(clock.ticks_in(MAX_SWITCH_NANOSECONDS));
        let mut other = None;
        while time < now {
            let scope = self.host.resolve(&Context {
                time,
                ..self.context
            });
            if scope.tid != self.scope.tid && scope.tid != NO_THREAD {
                other = Some(scope.tid);
            }
            time = scope.until.max(time + 1);
        }
        other
    }

    /// Walks from `address` to the change of thread or the end of tracing, without reporting anything.
    ///
    /// Interrupts are off on that way, so anything but an ordinary branch ends the search.
    fn find_switch(&mut self, mut reader: Reader, mut address: u64) -> Option<SearchEnd> {
        let mut last_ip = LastIp::default();
        last_ip.set(address);
        let mut bits = TntBits::EMPTY;
        let mut return_addresses = Vec::new();
        let mut instructions = 0;
        // The block at `address`, if a link has led there. That spares looking it up.
        let mut linked = None;
        for _ in 0..MAX_SWITCH_BLOCKS {
            if Some(address) == self.settings.switch_address {
                let end = reader.position;
                return Some(SearchEnd::Switch(PathToSwitch { end, instructions }));
            }
            if address < self.scope.split {
                return None;
            }
            match linked.take() {
                Some(block) => self.position.block = block,
                None => self.move_to(address),
            }
            let shape = self.shape();
            instructions += u64::from(shape.instructions);
            let return_address = if shape.tag & tag::NEAR_RETURN != 0 {
                return_addresses.pop()
            } else {
                None
            };
            if shape.tag & tag::PUSHES_RETURN != 0 {
                return_addresses.push(shape.end);
            }

            // Read until there is a TIP, or a TNT bit that this branch can use.
            let mut target = None;
            if matches!(shape.exit, Exit::Conditional | Exit::Indirect) {
                let can_use_bit = shape.exit == Exit::Conditional
                    || (return_address.is_some() && self.settings.compresses_returns);
                while target.is_none() && (!can_use_bit || bits.is_empty()) {
                    let Ok(Some(packet)) = reader.read() else {
                        return None;
                    };
                    match packet {
                        Packet::Tnt(more) => bits = more,
                        Packet::Tip(ip) => target = Some(last_ip.update(ip)?),
                        Packet::Fup(_) if matches!(reader.peek(), Some(Packet::TipPgd(_))) => {
                            return Some(SearchEnd::TraceStop);
                        }
                        Packet::Fup(_) | Packet::TipPgd(_) | Packet::Ovf => return None,
                        _ => {}
                    }
                }
            }

            let mut follow = |taken: bool| {
                if !(taken && leaves_its_space(&shape)) {
                    linked = Some(self.blocks.follow(self.position.block, taken, self.host).to);
                }
                if taken { shape.target } else { shape.end }
            };
            address = match (shape.exit, target) {
                (Exit::Indirect, Some(target)) => target,
                (Exit::Indirect, None) => {
                    // A compressed return uses up one bit.
                    bits.next()?;
                    return_address?
                }
                (Exit::Conditional, None) => follow(bits.next()?),
                (Exit::Direct, _) => follow(true),
                (Exit::FallThrough, None) => follow(false),
                _ => return None,
            };
        }
        None
    }
}
