//! Decodes the packets that make up nearly all of a trace from remembered paths. It reports exactly what `walk` would.
//!
//! - `path`: where a packet leads from a block. `learn` works one out, `paths` keeps them, and a `trail` follows them.
//! - `sprint`: the loop that takes one packet at a time, and can report times.
//! - `regroup`: the loop that takes a whole `stretch` of packets, when no branch needs a time.

mod learn;
mod path;
mod paths;
mod regroup;
mod sprint;
mod stretch;
mod trail;

pub use path::KIND_FLAGS;
pub use paths::Paths;
pub use regroup::Trial;

use self::learn::{Rules, learn};
use self::path::{Key, Path};
use self::sprint::{NO_OUTCOMES, Progress, Sprint, Stop};
use self::trail::Trail;
use super::{Flow, scope};
use crate::packet::{Outcomes, Reader};
use crate::settings::Detail;
use ptframe_sdk::wants;

/// The outcomes of a full one-byte TNT.
const SHORT_TNT: u32 = 6;

impl Flow<'_, '_> {
    pub(super) fn rules(&self) -> Rules {
        let settings = self.settings;
        Rules {
            split: self.scope.split,
            switch_address: settings.switch_address,
            compresses_returns: settings.compresses_returns,
        }
    }

    /// Whether nothing is under way that a path would miss.
    #[inline]
    fn may_hurry(&self) -> bool {
        self.tracing
            && self.loss.is_none()
            && self.mode == self.next_mode
            && self.timer.coarse < self.scope.until
            && self.settings.detail == Detail::Full
            && !self.wants(wants::LOG)
            && !(self.settings.has_cyc_threshold && self.wants(wants::CYCLES))
    }

    /// Decodes what it can. Returns the outcomes that are left of the last TNT that it read.
    #[inline]
    pub(super) fn hurry(&mut self, reader: &mut Reader) -> Outcomes {
        if !self.may_hurry() || reader.item_size != 0 {
            return Outcomes::EMPTY;
        }
        let limit = self
            .sample_end
            .saturating_sub(self.offset)
            .min(reader.bytes.len() as u64);
        let bytes = &reader.bytes[..limit as usize];
        self.settle();
        if !self.wants(scope::NEEDS_FINE_TIME) {
            reader.position = self.hurry_regrouped(bytes, reader.position);
        }
        let end = self.sprints(NO_OUTCOMES, bytes, reader);
        reader.position = end.position;
        if end.outcomes != NO_OUTCOMES {
            reader.packet_start = end.position - 1;
        }
        Outcomes(end.outcomes.into())
    }

    /// Takes a long TNT in short parts, so that it shares their paths. Returns what is left.
    #[inline]
    pub(super) fn hurry_through_long(&mut self, mut outcomes: Outcomes) -> Outcomes {
        // A deferred TIP may have brought a time that the next edge must report.
        if outcomes.len() <= SHORT_TNT || self.wants(scope::NEEDS_FINE_TIME) || !self.may_hurry() {
            return outcomes;
        }
        self.settle();
        while !outcomes.is_empty() {
            let rest = self
                .sprints(
                    outcomes.split_off(SHORT_TNT).0 as u8,
                    &[],
                    &Reader::default(),
                )
                .outcomes;
            if rest != NO_OUTCOMES {
                return Outcomes(rest.into()).followed_by(outcomes);
            }
        }
        outcomes
    }

    /// Takes `outcomes`, and then the packets of `bytes` from the reader's position on.
    fn sprints(&mut self, outcomes: u8, bytes: &[u8], reader: &Reader) -> Progress {
        let (position, last_ip, reported_time) =
            (reader.position, self.last_ip, self.reported_time);
        let mut progress = Progress {
            position,
            outcomes,
            is_dated: false,
            unknown: Key::VACANT,
            last_ip,
            reported_time,
        };
        while self.timer.coarse < self.scope.until {
            let (result, last_slot) = match self.wants(scope::NEEDS_FINE_TIME) {
                true => self.sprint::<true>(&mut progress, bytes, reader),
                false => self.sprint::<false>(&mut progress, bytes, reader),
            };
            match result {
                Err(Stop::BatchFull) => {}
                Err(Stop::Clock) => self.report_clock(),
                Err(Stop::Unknown) if self.relink(last_slot) => {}
                Err(Stop::Unknown)
                    if self.paths.recurs(self.block, progress.unknown)
                        && self.learn(progress.unknown) => {}
                Ok(()) | Err(Stop::Unknown | Stop::Other) => break,
            }
        }
        (self.last_ip, self.reported_time) = (progress.last_ip, progress.reported_time);
        progress
    }

    /// Also returns the slot of the last path that it took.
    #[inline(never)]
    fn sprint<const FINE_TIME: bool>(
        &mut self,
        progress: &mut Progress,
        bytes: &[u8],
        reader: &Reader,
    ) -> (Result<(), Stop>, Option<usize>) {
        let start = self.path_to_here();
        let (slots, timer, until, wants) = (
            self.paths.slots(),
            &mut self.timer,
            self.scope.until,
            self.wants,
        );
        let (result, last_slot) = self.host.burst(|burst| {
            self.returns.open(|returns| {
                let (trail, position) = (
                    Trail::new(slots, &start, returns, timer.instructions),
                    progress.position,
                );
                let mut sprint = Sprint {
                    trail,
                    burst,
                    timer,
                    progress,
                    position,
                    until,
                    wants,
                };
                let result = sprint.run::<FINE_TIME>(bytes, reader);
                (sprint.progress.position, sprint.timer.instructions) =
                    (sprint.position, sprint.trail.instructions);
                (result, sprint.trail.last_slot())
            })
        });
        self.move_past(last_slot);
        (result, last_slot)
    }

    /// Stands in for the path that led to the current block.
    #[inline]
    fn path_to_here(&self) -> Path {
        let mut path = Path::empty(Key::VACANT);
        path.set_next_shape(&self.blocks[self.block].shape);
        path.next_table = self.paths.table_of(self.block);
        path
    }

    /// Moves to the end of the last path taken.
    #[inline]
    fn move_past(&mut self, last_slot: Option<usize>) {
        if let Some(end) = last_slot.map(|slot| self.paths.end(slot)) {
            (self.block, self.branch_flags) = (end.block, end.flags);
        }
    }

    /// Whether the last path taken named a table that has moved.
    fn relink(&mut self, last_slot: Option<usize>) -> bool {
        last_slot.is_some_and(|slot| self.paths.relink(slot))
    }

    /// Whether the current block now has a path for `key`.
    fn learn(&mut self, key: Key) -> bool {
        let (block, rules) = (self.block, self.rules());
        self.paths
            .add(block, || learn(block, key, self.blocks, self.host, rules))
    }
}
