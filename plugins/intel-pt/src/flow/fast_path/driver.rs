//! Enters the fast path when it is safe, runs its inner loops, and learns the paths that they miss.

use super::cache::PathCache;
use super::cursor::PathCursor;
use super::key::PathKey;
use super::learn::{PathRules, learn};
use super::packet_loop::{NO_BITS, PacketLoop, Progress, Stop};
use super::packet_run::RunBoundary;
use super::path::Path;
use super::tnt_batch::{BatchLoop, BatchProgress, MAX_STEPS, NARROW_GROUP, WIDE_GROUP};
use crate::flow::{Flow, NEEDS_FINE_TIME};
use crate::packet::{CommonPacket, Reader, TntBits};
use crate::settings::Detail;
use ptframe_sdk::{Exit, wants};

/// The number of bits in a full one-byte TNT.
const SHORT_TNT_BITS: u32 = 6;

impl Flow<'_, '_> {
    /// The rules that say which branches a path may contain in the current scope.
    pub(in crate::flow) fn path_rules(&self) -> PathRules {
        let settings = self.settings;
        PathRules {
            kernel_start: self.scope.split,
            switch_address: settings.switch_address,
            compresses_returns: settings.compresses_returns,
        }
    }

    /// Whether the decoder has nothing under way that a cached path would miss.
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

    /// Decodes as many packets as the fast path can. If it stops inside a TNT, it returns the
    /// remaining bits for the slow path.
    #[inline]
    pub(in crate::flow) fn run_fast_path(&mut self, reader: &mut Reader) -> TntBits {
        if !self.may_use_fast_path() || reader.item_size != 0 {
            return TntBits::EMPTY;
        }
        // Rare packets come in rows, around each system call for example.
        if CommonPacket::at(reader.bytes, reader.position).is_none() {
            return TntBits::EMPTY;
        }
        // The next sample's trace may be another thread's, so the slow path must enter it.
        let left_in_sample = self.sample_end.saturating_sub(self.interval_offset);
        let limit = left_in_sample.min(reader.bytes.len() as u64);
        let bytes = &reader.bytes[..limit as usize];
        self.refresh_block();
        if self.blocks[self.position.block].shape.exit == Exit::NoCode {
            return TntBits::EMPTY;
        }
        if !self.wants(NEEDS_FINE_TIME) {
            reader.position = self.run_tnt_batches(bytes, reader.position);
        }
        if CommonPacket::at(bytes, reader.position).is_none() {
            return TntBits::EMPTY;
        }
        let end = self.drive_packet_loop(NO_BITS, bytes, reader);
        reader.position = end.position;
        if end.bits != NO_BITS {
            reader.packet_start = end.position - 1;
        }
        TntBits(end.bits.into())
    }

    /// Follows a long TNT in parts of the size of a short one, so that both kinds share their
    /// paths. Returns the bits that remain for the slow path.
    #[inline]
    pub(in crate::flow) fn run_fast_path_on_long_tnt(&mut self, mut bits: TntBits) -> TntBits {
        // A deferred TIP may have brought a time that the next edge must report.
        if bits.len() <= SHORT_TNT_BITS || self.wants(NEEDS_FINE_TIME) || !self.may_use_fast_path()
        {
            return bits;
        }
        self.refresh_block();
        while !bits.is_empty() {
            let part = bits.split_off(SHORT_TNT_BITS);
            let end = self.drive_packet_loop(part.0 as u8, &[], &Reader::default());
            if end.bits != NO_BITS {
                return TntBits(end.bits.into()).followed_by(bits);
            }
        }
        bits
    }

    /// Follows `bits`, and then the packets of `bytes` from the reader's position on. Whenever the
    /// packet loop stops for the host or for a missing path, this deals with it and starts it anew.
    fn drive_packet_loop(&mut self, bits: u8, bytes: &[u8], reader: &Reader) -> Progress {
        let mut progress = Progress {
            position: reader.position,
            bits,
            timestamp_sent: false,
            missing_key: PathKey::VACANT,
            last_ip: self.last_ip,
            reported_time: self.reported_time,
        };
        while self.timer.coarse < self.scope.until {
            let packet_loop = match (self.wants(NEEDS_FINE_TIME), self.position.bias != 0) {
                (true, true) => Self::packet_loop::<true, true>,
                (true, false) => Self::packet_loop::<true, false>,
                (false, true) => Self::packet_loop::<false, true>,
                (false, false) => Self::packet_loop::<false, false>,
            };
            let (result, last_slot) = packet_loop(self, &mut progress, bytes, reader);
            match result {
                Err(Stop::TokensFull) => {}
                Err(Stop::ClockPending) => self.report_clock(),
                Err(Stop::MissingPath) => {
                    if self.relink(last_slot) {
                        continue;
                    }
                    let key = progress.missing_key;
                    let is_worth_learning = self.paths.count_miss(self.position.block, key);
                    if !is_worth_learning || !self.learn_path(key) {
                        break;
                    }
                }
                Ok(()) | Err(Stop::NeedsSlowPath) => break,
            }
        }
        self.last_ip = progress.last_ip;
        self.reported_time = progress.reported_time;
        progress
    }

    /// Runs the packet loop once. Returns why it stopped, and the slot of its last path.
    #[inline(never)]
    fn packet_loop<const FINE_TIME: bool, const RELOCATED: bool>(
        &mut self,
        progress: &mut Progress,
        bytes: &[u8],
        reader: &Reader,
    ) -> (Result<(), Stop>, Option<usize>) {
        let start = self.path_to_current_block();
        let slots = self.paths.slots();
        let timer = &mut self.timer;
        let until = self.scope.until;
        let wants = self.wants;
        let (result, last_slot) = self.host.burst(|burst| {
            self.returns.with_view(|returns| {
                let cursor = PathCursor::new(slots, &start, returns, timer.instructions);
                let position = progress.position;
                let mut packet_loop = PacketLoop {
                    cursor,
                    burst,
                    timer,
                    progress,
                    position,
                    until,
                    wants,
                    shared: self.shared,
                };
                let result = packet_loop.run::<FINE_TIME, RELOCATED>(bytes, reader);
                packet_loop.progress.position = packet_loop.position;
                packet_loop.timer.instructions = packet_loop.cursor.instructions;
                (result, packet_loop.cursor.last_slot())
            })
        });
        self.move_to_end_of_path(last_slot);
        (result, last_slot)
    }

    /// Decodes one packet run after another from `position` on, and returns where the last ends.
    fn run_tnt_batches(&mut self, bytes: &[u8], mut position: usize) -> usize {
        let kernel_start = self.scope.split;
        let until = self.scope.until;
        let same_space = if self.address() < kernel_start {
            0..kernel_start
        } else {
            kernel_start..u64::MAX
        };
        while position >= self.batch_resumes_at
            && self.timer.coarse < until
            && CommonPacket::at(bytes, position).is_some()
        {
            let mut boundary = RunBoundary {
                position,
                last_ip: self.last_ip,
                timer: self.timer.clone(),
            };
            let run = &mut self.batch.run;
            let summary = if self.position.bias != 0 {
                let key_of = |target| PathKey::of_relocated_target(target, self.shared);
                run.read(bytes, &mut boundary, key_of, until)
            } else {
                let key_of = |target| {
                    if !same_space.contains(&target) {
                        return None;
                    }
                    PathKey::of_target(target)
                };
                run.read(bytes, &mut boundary, key_of, until)
            };
            let followed = if boundary.position == position {
                None
            } else {
                self.try_packet_run()
            };
            let Some(followed) = followed else {
                self.batch_resumes_at = summary.read_to;
                break;
            };
            self.host.steps(&self.batch.steps[..followed.steps]);
            position = boundary.position;
            self.last_ip = boundary.last_ip;
            self.timer = boundary.timer;
            if !summary.ends_with_mtc {
                self.timer.instructions += followed.instructions;
            }
        }
        position
    }

    /// Follows the packet run that was just read, and collects its steps. If some part of it can
    /// have no path, this puts the block and the return stack back, and returns `None`.
    fn try_packet_run(&mut self) -> Option<BatchProgress> {
        let saved_position = self.position;
        let saved_branch_flags = self.branch_flags;
        self.returns.save(&mut self.batch.saved_calls);
        if !self.batch.uses_narrow_groups && self.paths.is_half_full() {
            *self.paths = PathCache::default();
            self.batch.uses_narrow_groups = true;
        }
        let mut progress = BatchProgress::default();
        loop {
            let (result, last_slot) = if self.batch.uses_narrow_groups {
                self.batch_loop::<NARROW_GROUP>(&mut progress)
            } else {
                self.batch_loop::<WIDE_GROUP>(&mut progress)
            };
            self.move_to_end_of_path(last_slot);
            let Err(missing_key) = result else {
                return Some(progress);
            };
            if progress.steps >= MAX_STEPS {
                break;
            }
            if !self.relink(last_slot) && !self.learn_path(missing_key) {
                break;
            }
        }
        self.position = saved_position;
        self.branch_flags = saved_branch_flags;
        self.returns.restore(&self.batch.saved_calls);
        None
    }

    /// Runs the batch loop once. Returns the key at which it stopped, if any, and the slot of its
    /// last path.
    #[inline(never)]
    fn batch_loop<const GROUP: u32>(
        &mut self,
        progress: &mut BatchProgress,
    ) -> (Result<(), PathKey>, Option<usize>) {
        let start = self.path_to_current_block();
        self.returns.with_view(|returns| {
            let slots = self.paths.slots();
            let cursor = PathCursor::new(slots, &start, returns, progress.instructions);
            let mut batch_loop = BatchLoop {
                cursor,
                steps: &mut self.batch.steps,
                progress: *progress,
            };
            let result = batch_loop.run::<GROUP>(&self.batch.run);
            *progress = BatchProgress {
                instructions: batch_loop.cursor.instructions,
                ..batch_loop.progress
            };
            (result, batch_loop.cursor.last_slot())
        })
    }

    /// Makes an empty path that ends at the current block. A cursor needs one to start from,
    /// because it learns all that it knows of a block from the path that led there.
    #[inline]
    fn path_to_current_block(&self) -> Path {
        let mut path = Path::empty(PathKey::VACANT);
        path.set_next_shape(&self.blocks[self.position.block].shape);
        path.next_table = self.paths.table_of(self.position.block);
        path
    }

    /// Moves the decoder to the end of the last path that an inner loop followed, if there was one.
    #[inline]
    fn move_to_end_of_path(&mut self, last_slot: Option<usize>) {
        if let Some(slot) = last_slot {
            let end = self.paths.end(slot);
            self.position.block = end.block;
            if self.position.bias != 0 {
                self.position.bias = self.bias_of(self.blocks[end.block].place);
            }
            self.branch_flags = end.flags;
        }
    }

    /// Repairs the last path if it pointed to a table that has moved. Returns whether it did, in
    /// which case the failed look-up is worth another try.
    fn relink(&mut self, last_slot: Option<usize>) -> bool {
        last_slot.is_some_and(|slot| self.paths.relink(slot))
    }

    /// Learns and caches the path for `key` from the current block. Returns whether that worked.
    fn learn_path(&mut self, key: PathKey) -> bool {
        let start = self.position;
        let rules = self.path_rules();
        let learn = || learn(start, key, self.blocks, self.shared, self.host, rules);
        self.paths.add(start.block, learn)
    }
}
