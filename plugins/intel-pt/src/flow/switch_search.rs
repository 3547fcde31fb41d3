//! Which thread runs at a PSB that comes shortly after a context switch was recorded.
//!
//! The kernel writes the record before it changes thread. A segment that starts between the two has not seen whether
//! the change is still to come, so it looks ahead.

use super::Flow;
use crate::packet::{Packet, Reader, TntBits};
use crate::stream::{Interval, PsbHeader};
use crate::time::Timer;
use ptframe_sdk::{Context, Exit};
use ptframe_x86::tag;

/// Generous bounds on the way from the record to the change.
const MAX_SWITCH_NANOSECONDS: u64 = 200_000;
const MAX_BLOCKS: usize = 20_000;

impl Flow<'_, '_> {
    /// The thread that still runs at `time`, if the records already name the next. The scope must be that of `time`.
    pub(super) fn outgoing_thread(
        &mut self,
        interval: &Interval,
        header: &PsbHeader,
        time: u64,
    ) -> Option<i32> {
        let switch_address = self.settings.switch_address?;
        let address = header
            .address
            .filter(|&address| address >= self.scope.split && address != switch_address)?;
        let outgoing = self.thread_before(time).filter(|_| !header.in_guest)?;

        let (block, mode, next_mode) = (self.block, self.mode, self.next_mode);
        self.mode.width = header.width.unwrap_or(0);
        let position = self.find_switch(interval, header, address);
        (self.block, self.mode, self.next_mode) = (block, mode, next_mode);

        let reference = self.trace.reference(interval.offset, self.settings);
        let time = Timer::replay(
            self.settings,
            self.offset_of,
            &interval.bytes[..position?],
            reference,
            false,
        )
        .coarse;
        let incoming = self
            .host
            .resolve(&Context {
                time,
                flags: Context::AT_SWITCH,
                ..self.context
            })
            .tid;
        (incoming == self.scope.tid).then_some(outgoing)
    }

    /// The thread before the current one, if it ran a moment ago.
    fn thread_before(&mut self, now: u64) -> Option<i32> {
        let mut time = now.saturating_sub(
            self.settings
                .description
                .clock
                .ticks_in(MAX_SWITCH_NANOSECONDS),
        );
        let mut other = None;
        while time < now {
            let scope = self.host.resolve(&Context {
                time,
                ..self.context
            });
            other = Some(scope.tid)
                .filter(|&tid| tid != self.scope.tid && tid != -1)
                .or(other);
            time = scope.until.max(time + 1);
        }
        other
    }

    /// Walks from `address` without reporting, and gives the end of the packets that lead to the change of thread.
    /// Interrupts are off on that way, so anything but a plain branch ends the search.
    fn find_switch(
        &mut self,
        interval: &Interval,
        header: &PsbHeader,
        mut address: u64,
    ) -> Option<usize> {
        let mut reader = Reader::new(&interval.bytes, self.settings.errata).at(header.end);
        let (mut last_ip, mut outcomes, mut returns) =
            (crate::state::LastIp::default(), None::<TntBits>, Vec::new());
        last_ip.set(address);
        for _ in 0..MAX_BLOCKS {
            if Some(address) == self.settings.switch_address {
                return Some(reader.position);
            }
            (address >= self.scope.split).then(|| self.move_to(address))?;
            let shape = self.shape();
            let site = if shape.tag & tag::NEAR_RETURN != 0 {
                returns.pop()
            } else {
                None
            };
            returns.extend((shape.tag & tag::PUSHES_RETURN != 0).then_some(shape.end));
            let mut target = None;
            if matches!(shape.exit, Exit::Conditional | Exit::Indirect) {
                let may_take_bit = shape.exit == Exit::Conditional
                    || site.is_some() && self.settings.compresses_returns;
                while target.is_none() && (!may_take_bit || outcomes.is_none_or(TntBits::is_empty))
                {
                    match reader.read().ok()?? {
                        Packet::Tnt(more) => outcomes = Some(more),
                        Packet::Tip(ip) => target = Some(last_ip.update(ip)?),
                        Packet::Fup(_) | Packet::TipPgd(_) | Packet::Ovf => return None,
                        _ => {}
                    }
                }
            }
            let mut is_taken = || outcomes.as_mut()?.next();
            address = match (shape.exit, target) {
                (Exit::Indirect, Some(target)) => target,
                (Exit::Indirect, None) => is_taken().and(site)?,
                (Exit::Conditional, None) if is_taken()? => shape.target,
                (Exit::Direct, _) => shape.target,
                (Exit::Conditional | Exit::FallThrough, None) => shape.end,
                _ => return None,
            };
        }
        None
    }
}
