//! The inner loop: answers common packets from known paths, and stops at anything else.
//!
//! It calls neither the host nor the learner, so that its state stays in registers.

use super::cursor::PathCursor;
use super::path::PathKey;
use crate::packet::{CommonPacket, Reader, TntBits};
use crate::state::{LastIp, ReturnStack};
use crate::time::Timer;
use ptframe_sdk::{Burst, wants};
use std::hint::cold_path;

pub const NO_OUTCOMES: u8 = TntBits::EMPTY.0 as u8;

pub enum Stop {
    BatchFull,
    /// The last path's table has nothing for [`Progress::unknown`].
    Unknown,
    /// The timing packet just read needs more than a token.
    Clock,
    /// What comes next needs the full decoder.
    Other,
}

/// How far the packets have been followed.
pub struct Progress {
    pub position: usize,
    /// What is left of the TNT before `position`.
    pub outcomes: u8,
    /// Whether the time has been reported since the last timing packet.
    pub timestamp_sent: bool,
    pub unknown: PathKey,
    pub last_ip: LastIp,
    pub reported_time: u64,
}

pub struct PacketLoop<'a, 'b, 'c, 't> {
    /// Its instructions count from the latest timing packet.
    pub cursor: PathCursor<'a, 'c>,
    pub burst: &'a mut Burst<'b>,
    pub timer: &'a mut Timer<'t>,
    pub progress: &'a mut Progress,
    /// A copy of that of `progress`.
    pub position: usize,
    /// The coarse time at which the scope ends.
    pub until: u64,
    pub wants: u32,
}

impl PacketLoop<'_, '_, '_, '_> {
    /// Takes packets from `bytes`, which is a prefix of the reader's.
    #[inline(always)]
    pub fn run<const FINE_TIME: bool>(
        &mut self,
        bytes: &[u8],
        reader: &Reader,
    ) -> Result<(), Stop> {
        if self.progress.outcomes != NO_OUTCOMES {
            self.take_outcomes(self.progress.outcomes)?;
            self.progress.outcomes = NO_OUTCOMES;
        }
        while let Some((packet, length)) = CommonPacket::at(bytes, self.position) {
            let (start, end) = (self.position, self.position + length);
            match packet {
                CommonPacket::Tnt(outcomes) => {
                    self.emit_timestamp::<FINE_TIME>()?;
                    self.position = end;
                    self.take_outcomes(outcomes)?;
                }
                CommonPacket::Tip(ip) => {
                    self.emit_timestamp::<FINE_TIME>()?;
                    let target = self.progress.last_ip.expand(ip);
                    let key = PathKey::of_target(target).ok_or(Stop::Other)?;
                    self.take(key)?;
                    while self.cursor.last.left != 0 {
                        self.take(key)?;
                    }
                    self.progress.last_ip.set(target);
                    self.position = end;
                }
                CommonPacket::Cyc(count) => {
                    (
                        self.position,
                        self.progress.timestamp_sent,
                        self.cursor.instructions,
                    ) = (end, false, 0);
                    if !FINE_TIME {
                        self.timer.coarse_cyc(count);
                    } else if self.timer.cyc(count, end) {
                        self.report_clock()?;
                    }
                }
                CommonPacket::Mtc(mtc) => {
                    (self.position, self.progress.timestamp_sent) = (end, false);
                    let tells_time = match FINE_TIME {
                        true => self.timer.mtc(mtc, &reader.after(start..end)),
                        false => self.timer.coarse_mtc(mtc).is_some(),
                    };
                    if tells_time {
                        self.cursor.instructions = 0;
                    }
                    if tells_time && FINE_TIME {
                        self.report_clock()?;
                    }
                    if self.timer.coarse >= self.until {
                        break;
                    }
                }
                CommonPacket::Pad => self.position = end,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn report_clock(&mut self) -> Result<(), Stop> {
        if self.wants & wants::CLOCK == 0 || self.burst.clock(self.timer.fine) {
            Ok(())
        } else {
            Err(Stop::Clock)
        }
    }

    /// Reports any direct branches with the old time, and then the new time.
    #[inline(always)]
    fn emit_timestamp<const FINE_TIME: bool>(&mut self) -> Result<(), Stop> {
        if !FINE_TIME || self.progress.timestamp_sent {
            return Ok(());
        }
        while !self.cursor.last.next_decides() {
            self.take(PathKey::of_outcomes(TntBits::EMPTY, ReturnStack::NOTHING))?;
        }
        if self.wants & wants::TIME != 0 {
            self.progress.reported_time = self.progress.reported_time.max(self.timer.fine);
            if !self.burst.time(self.progress.reported_time) {
                return Err(Stop::Other);
            }
        }
        if self.wants & wants::CYCLES != 0 {
            if self
                .timer
                .cycles
                .is_some_and(|count| !self.burst.cycles(count))
            {
                return Err(Stop::BatchFull);
            }
            self.timer.cycles = None;
        }
        self.progress.timestamp_sent = true;
        Ok(())
    }

    #[inline(always)]
    fn take_outcomes(&mut self, mut outcomes: u8) -> Result<(), Stop> {
        loop {
            // A branch, so that the look-up at every other block does not wait for the return stack.
            let taken = if self.cursor.last.next_returns() {
                cold_path();
                self.take(PathKey::of_outcomes(
                    TntBits(outcomes.into()),
                    self.cursor.returns.top(),
                ))
            } else {
                self.take(PathKey::of_outcomes(
                    TntBits(outcomes.into()),
                    ReturnStack::NOTHING,
                ))
            };
            match taken {
                Ok(()) if self.cursor.last.left == 0 => return Ok(()),
                Ok(()) => {
                    outcomes = TntBits(outcomes.into())
                        .newest(self.cursor.last.left.into())
                        .0 as u8
                }
                Err(stop) => {
                    self.progress.outcomes = outcomes;
                    return Err(stop);
                }
            }
        }
    }

    /// Reports the path for `key`.
    #[inline(always)]
    fn take(&mut self, key: PathKey) -> Result<(), Stop> {
        let Some(found @ (_, path)) = self.cursor.find(key) else {
            cold_path();
            self.progress.unknown = key;
            return Err(Stop::Unknown);
        };
        if !self.burst.step(path.step) {
            cold_path();
            return Err(Stop::BatchFull);
        }
        self.cursor.advance(found);
        Ok(())
    }
}
