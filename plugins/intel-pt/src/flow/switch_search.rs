//! Finds the thread that runs at a PSB that comes shortly after a context switch was recorded.
//!
//! The kernel writes the record before it changes thread. A segment that starts between the two
//! cannot know whether the change is still to come, so it searches ahead for it.

use super::Flow;
use super::scope::NO_THREAD;
use crate::packet::{Packet, Reader, TntBits};
use crate::state::LastIp;
use crate::stream::{Interval, PsbHeader};
use crate::time::Timer;
use ptframe_sdk::{Context, Exit};
use ptframe_x86::tag;

/// A generous limit on the time from the record of a switch to the change of thread.
const MAX_SWITCH_NANOSECONDS: u64 = 200_000;
/// A generous limit on the blocks that run in that time.
const MAX_SWITCH_BLOCKS: usize = 20_000;

impl Flow<'_, '_> {
    /// Returns the thread that still runs at the PSB of `interval`, if the records already name the
    /// next one. `time` is the time of the PSB, and the current scope must be the one for `time`.
    pub(super) fn outgoing_thread(
        &mut self,
        interval: &Interval,
        header: &PsbHeader,
        time: u64,
    ) -> Option<i32> {
        let switch_address = self.settings.switch_address?;
        let address = header.address?;
        let in_kernel = address >= self.scope.split;
        if !in_kernel || address == switch_address {
            return None;
        }
        let outgoing = self.recent_other_thread(time)?;
        if header.in_guest {
            return None;
        }

        let saved_block = self.block;
        let saved_mode = self.mode;
        let saved_next_mode = self.next_mode;
        self.mode.width = header.width.unwrap_or(0);
        let switch_position = self.find_switch(interval, header, address);
        self.block = saved_block;
        self.mode = saved_mode;
        self.next_mode = saved_next_mode;

        // The switch that was found must be the recorded one, and not a later one.
        let reference = self.trace.reference_tsc(interval.offset, self.settings);
        let packets = &interval.bytes[..switch_position?];
        let timer = Timer::replay(self.settings, self.guest_offset, packets, reference, false);
        let after_switch = self.host.resolve(&Context {
            time: timer.coarse,
            flags: Context::AT_SWITCH,
            ..self.context
        });
        (after_switch.tid == self.scope.tid).then_some(outgoing)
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

    /// Walks from `address` to the change of thread without reporting anything. Returns the offset
    /// in the interval at which the packets that lead there end.
    ///
    /// Interrupts are off on that way, so anything but an ordinary branch ends the search.
    fn find_switch(
        &mut self,
        interval: &Interval,
        header: &PsbHeader,
        mut address: u64,
    ) -> Option<usize> {
        let mut reader = Reader::new(&interval.bytes, self.settings.errata).at(header.end);
        let mut last_ip = LastIp::default();
        last_ip.set(address);
        let mut bits = TntBits::EMPTY;
        let mut return_addresses = Vec::new();
        for _ in 0..MAX_SWITCH_BLOCKS {
            if Some(address) == self.settings.switch_address {
                return Some(reader.position);
            }
            if address < self.scope.split {
                return None;
            }
            self.move_to(address);
            let shape = self.shape();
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
                        Packet::Fup(_) | Packet::TipPgd(_) | Packet::Ovf => return None,
                        _ => {}
                    }
                }
            }

            address = match (shape.exit, target) {
                (Exit::Indirect, Some(target)) => target,
                (Exit::Indirect, None) => {
                    // A compressed return uses up one bit.
                    bits.next()?;
                    return_address?
                }
                (Exit::Conditional, None) => {
                    let taken = bits.next()?;
                    if taken { shape.target } else { shape.end }
                }
                (Exit::Direct, _) => shape.target,
                (Exit::FallThrough, None) => shape.end,
                _ => return None,
            };
        }
        None
    }
}
