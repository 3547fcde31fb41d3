//! Decodes the packets that make up nearly all of a trace from remembered paths. It reports exactly what `walk` would.
//!
//! - `path`: where a packet leads from a block. `learn` works one out, `paths` keeps them, and a `trail` follows them.
//! - `sprint`: the loop that takes one packet at a time, and can report times.
//! - `regroup`: the loop that takes a whole `stretch` of packets, when no branch needs a time.

mod cache;
mod cursor;
mod learn;
mod packet_loop;
mod packet_run;
mod path;
mod tnt_batch;

pub use cache::PathCache;
pub use path::KIND_FLAGS;
pub use tnt_batch::BatchBuffers;

use self::cursor::PathCursor;
use self::learn::{PathRules, learn};
use self::packet_loop::{NO_OUTCOMES, PacketLoop, Progress, Stop};
use self::path::{Path, PathKey};
use super::{Flow, scope};
use crate::packet::{Reader, TntBits};
use crate::settings::Detail;
use ptframe_sdk::wants;

/// The outcomes of a full one-byte TNT.
const SHORT_TNT: u32 = 6;

impl Flow<'_, '_> {
    pub(super) fn rules(&self) -> PathRules {
        let settings = self.settings;
        PathRules {
            split: self.scope.split,
            switch_address: settings.switch_address,
            compresses_returns: settings.compresses_returns,
        }
    }

    /// Whether nothing is under way that a path would miss.
    #[inline]
    fn may_use_fast_path(&self) -> bool {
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
    pub(super) fn run_fast_path(&mut self, reader: &mut Reader) -> TntBits {
        if !self.may_use_fast_path() || reader.item_size != 0 {
            return TntBits::EMPTY;
        }
        let limit = self
            .sample_end
            .saturating_sub(self.offset)
            .min(reader.bytes.len() as u64);
        let bytes = &reader.bytes[..limit as usize];
        self.settle();
        if !self.wants(scope::NEEDS_FINE_TIME) {
            reader.position = self.run_tnt_batches(bytes, reader.position);
        }
        let end = self.drive_packet_loop(NO_OUTCOMES, bytes, reader);
        reader.position = end.position;
        if end.outcomes != NO_OUTCOMES {
            reader.packet_start = end.position - 1;
        }
        TntBits(end.outcomes.into())
    }

    /// Takes a long TNT in short parts, so that it shares their paths. Returns what is left.
    #[inline]
    pub(super) fn run_fast_path_on_long_tnt(&mut self, mut outcomes: TntBits) -> TntBits {
        // A deferred TIP may have brought a time that the next edge must report.
        if outcomes.len() <= SHORT_TNT
            || self.wants(scope::NEEDS_FINE_TIME)
            || !self.may_use_fast_path()
        {
            return outcomes;
        }
        self.settle();
        while !outcomes.is_empty() {
            let rest = self
                .drive_packet_loop(
                    outcomes.split_off(SHORT_TNT).0 as u8,
                    &[],
                    &Reader::default(),
                )
                .outcomes;
            if rest != NO_OUTCOMES {
                return TntBits(rest.into()).followed_by(outcomes);
            }
        }
        outcomes
    }

    /// Takes `outcomes`, and then the packets of `bytes` from the reader's position on.
    fn drive_packet_loop(&mut self, outcomes: u8, bytes: &[u8], reader: &Reader) -> Progress {
        let (position, last_ip, reported_time) =
            (reader.position, self.last_ip, self.reported_time);
        let mut progress = Progress {
            position,
            outcomes,
            timestamp_sent: false,
            unknown: PathKey::VACANT,
            last_ip,
            reported_time,
        };
        while self.timer.coarse < self.scope.until {
            let (result, last_slot) = match self.wants(scope::NEEDS_FINE_TIME) {
                true => self.packet_loop::<true>(&mut progress, bytes, reader),
                false => self.packet_loop::<false>(&mut progress, bytes, reader),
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
    fn packet_loop<const FINE_TIME: bool>(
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
                let (cursor, position) = (
                    PathCursor::new(slots, &start, returns, timer.instructions),
                    progress.position,
                );
                let mut packet_loop = PacketLoop {
                    cursor,
                    burst,
                    timer,
                    progress,
                    position,
                    until,
                    wants,
                };
                let result = packet_loop.run::<FINE_TIME>(bytes, reader);
                (
                    packet_loop.progress.position,
                    packet_loop.timer.instructions,
                ) = (packet_loop.position, packet_loop.cursor.instructions);
                (result, packet_loop.cursor.last_slot())
            })
        });
        self.move_past(last_slot);
        (result, last_slot)
    }

    /// Stands in for the path that led to the current block.
    #[inline]
    fn path_to_here(&self) -> Path {
        let mut path = Path::empty(PathKey::VACANT);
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
    fn learn(&mut self, key: PathKey) -> bool {
        let (block, rules) = (self.block, self.rules());
        self.paths
            .add(block, || learn(block, key, self.blocks, self.host, rules))
    }
}
