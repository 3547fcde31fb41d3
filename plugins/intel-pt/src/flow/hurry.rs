//! The inner loop: the four packets that make up nearly all of a trace, read in place and answered from known paths.
//!
//! It reports exactly what `walk` would, and stops at anything else.

use super::learn::{Rules, learn};
use super::paths::{Key, Path, Table};
use super::{Flow, scope};
use crate::packet::{CompressedIp, Outcomes, Reader};
use crate::settings::Detail;
use crate::state::ReturnStack;
use ptframe_sdk::{BlockId, Exit, wants};
use ptframe_x86::tag;

/// The outcomes of a full one-byte TNT.
const SHORT_TNT: u32 = 6;
const NO_OUTCOMES: u8 = Outcomes::EMPTY.0 as u8;

/// The current block, kept in registers.
#[derive(Clone, Copy)]
struct Cursor {
    block: BlockId,
    table: Table,
    /// Whether the block ends in a near return.
    returns: bool,
}

impl Flow<'_, '_> {
    pub(super) fn rules(&self) -> Rules {
        let settings = self.settings;
        Rules {
            split: self.scope.split,
            switch_address: settings.switch_address,
            compresses_returns: settings.compresses_returns,
        }
    }

    /// The place to hurry from, if nothing is under way that a path would miss.
    #[inline]
    fn cursor(&mut self) -> Option<Cursor> {
        let is_plain = self.tracing
            && self.loss.is_none()
            && self.mode == self.next_mode
            && self.timer.coarse < self.scope.until
            && self.settings.detail == Detail::Full
            && !self.wants(wants::LOG)
            && !(self.settings.has_cyc_threshold && self.wants(wants::CYCLES));
        is_plain.then(|| {
            self.settle();
            Cursor {
                block: self.block,
                table: self.paths.table_of(self.block),
                returns: self.blocks[self.block].shape.tag & tag::NEAR_RETURN != 0,
            }
        })
    }

    /// Decodes what it can. Returns the outcomes that are left of the last TNT that it read.
    #[inline]
    pub(super) fn hurry(&mut self, reader: &mut Reader) -> Outcomes {
        match self.cursor().filter(|_| reader.item_size == 0) {
            None => Outcomes::EMPTY,
            Some(cursor) if self.wants(scope::NEEDS_FINE_TIME) => self.hurry_from::<true>(cursor, reader),
            Some(cursor) => self.hurry_from::<false>(cursor, reader),
        }
    }

    /// Takes a long TNT in short parts, so that it shares their paths. Returns what is left.
    #[inline]
    pub(super) fn hurry_through_long(&mut self, mut outcomes: Outcomes) -> Outcomes {
        // A deferred TIP may have brought a time that the next edge must report.
        let is_long = outcomes.len() > SHORT_TNT && !self.wants(scope::NEEDS_FINE_TIME);
        let Some(mut cursor) = is_long.then(|| self.cursor()).flatten() else { return outcomes };
        while !outcomes.is_empty() {
            let rest = self.take_outcomes(&mut cursor, outcomes.split_off(SHORT_TNT).0 as u8);
            if rest != NO_OUTCOMES {
                outcomes = Outcomes(rest.into()).followed_by(outcomes);
                break;
            }
        }
        self.block = cursor.block;
        outcomes
    }

    #[inline(never)]
    fn hurry_from<const FINE_TIME: bool>(&mut self, mut cursor: Cursor, reader: &mut Reader) -> Outcomes {
        let limit = self.sample_end.saturating_sub(self.offset).min(reader.bytes.len() as u64);
        let bytes = &reader.bytes[..limit as usize];
        let (mut position, mut rest, mut is_dated) = (reader.position, NO_OUTCOMES, false);
        while let Some((&header, payload)) = bytes.get(position..position + 9).and_then(<[u8]>::split_first) {
            let payload = u64::from_le_bytes(payload.try_into().expect("eight bytes follow the header"));
            if header & 1 == 0 && header > 2 {
                if FINE_TIME && !self.date_next_edge(&mut cursor, &mut is_dated) {
                    break;
                }
                position += 1;
                rest = self.take_outcomes(&mut cursor, header >> 1);
                if rest != NO_OUTCOMES {
                    reader.packet_start = position - 1;
                    break;
                }
            } else if header & 3 == 3 {
                // One byte or two, at random, so no branch tells them apart. 02 F3 may be an OVF (erratum SKD007).
                let is_long = u64::from(header >> 2 & 1);
                if is_long & (payload | u64::from(payload as u16 == 0xf302)) != 0 {
                    break;
                }
                let count = u64::from(header >> 3) | (payload & 0xfe) << 4 & is_long.wrapping_neg();
                position += 1 + is_long as usize;
                if !FINE_TIME {
                    self.timer.coarse_cyc(count);
                } else if self.timer.cyc(count, position) {
                    self.report_clock();
                }
                is_dated = false;
            } else if header & 0x1f == 0x0d {
                let ip = CompressedIp { form: header >> 5, payload };
                let (size, target) = (CompressedIp::SIZES[usize::from(ip.form)], self.last_ip.expand(ip));
                if size == 0
                    || FINE_TIME && !self.date_next_edge(&mut cursor, &mut is_dated)
                    || !self.take_target_path(&mut cursor, target)
                {
                    break;
                }
                self.last_ip.set(target);
                position += 1 + usize::from(size);
            } else if header == 0x59 {
                position += 2;
                if FINE_TIME {
                    (reader.packet_start, reader.position) = (position - 2, position);
                    if self.timer.mtc(payload as u8, reader) {
                        self.report_clock();
                    }
                } else {
                    self.timer.coarse_mtc(payload as u8);
                }
                is_dated = false;
                if self.timer.coarse >= self.scope.until {
                    break;
                }
            } else if header == 0 {
                position += 1;
            } else {
                break;
            }
        }
        (reader.position, self.block) = (position, cursor.block);
        Outcomes(rest.into())
    }

    /// Reports any direct branches with the old time, and then the new time. Returns whether it could.
    #[inline(always)]
    fn date_next_edge(&mut self, cursor: &mut Cursor, is_dated: &mut bool) -> bool {
        while !*is_dated {
            if matches!(self.blocks[cursor.block].shape.exit, Exit::Conditional | Exit::Indirect) {
                self.report_time(0);
                self.report_cycles();
                *is_dated = true;
            } else if self.take(cursor, Key::outcomes(NO_OUTCOMES, ReturnStack::NOTHING)).is_none() {
                return false;
            }
        }
        true
    }

    /// Returns the outcomes for which no path is known.
    #[inline(always)]
    fn take_outcomes(&mut self, cursor: &mut Cursor, mut outcomes: u8) -> u8 {
        loop {
            // A branch, so that the look-up at every other block does not wait for the return stack.
            let taken = if cursor.returns {
                std::hint::cold_path();
                self.take(cursor, Key::outcomes(outcomes, self.returns.top().unwrap_or(ReturnStack::NOTHING)))
            } else {
                self.take(cursor, Key::outcomes(outcomes, ReturnStack::NOTHING))
            };
            match taken {
                Some(NO_OUTCOMES) => return NO_OUTCOMES,
                Some(rest) => outcomes = rest,
                None => return outcomes,
            }
        }
    }

    /// Returns whether known paths led to `target`.
    #[inline(always)]
    fn take_target_path(&mut self, cursor: &mut Cursor, target: u64) -> bool {
        let Some(key) = Key::target(target) else { return false };
        loop {
            match self.take(cursor, key) {
                Some(NO_OUTCOMES) => return true,
                Some(_) => {}
                None => return false,
            }
        }
    }

    /// Reports the path for `key` if there is one, and returns the outcomes that it leaves.
    #[inline(always)]
    fn take(&mut self, cursor: &mut Cursor, key: Key) -> Option<u8> {
        let path: &Path = loop {
            if let Some(path) = self.paths.get(cursor.table, key) {
                break path;
            }
            cursor.table = self.retry(*cursor, key)?;
        };
        self.host.step(path.step);
        self.returns.discard(path.returns().into());
        self.returns.push_pair(path.calls);
        self.timer.instructions += u64::from(path.instructions);
        self.branch_flags = path.last_flags();
        *cursor = Cursor { block: path.next, table: path.next_table, returns: path.next_returns() };
        Some(path.rest())
    }

    #[cold]
    #[inline(never)]
    fn retry(&mut self, Cursor { block, table, .. }: Cursor, key: Key) -> Option<Table> {
        let rules = self.rules();
        self.paths.retry(block, table, key, || learn(block, key, self.blocks, self.host, rules))
    }
}
