//! The inner loop: answers common packets from known paths, and stops at anything else.
//!
//! It calls neither the host nor the learner, so that its state stays in registers.

use super::path::Key;
use super::trail::Trail;
use crate::packet::{Common, Outcomes, Reader};
use crate::state::{LastIp, ReturnStack};
use crate::time::Timer;
use ptframe_sdk::{Burst, wants};
use std::hint::cold_path;

pub const NO_OUTCOMES: u8 = Outcomes::EMPTY.0 as u8;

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
    pub is_dated: bool,
    pub unknown: Key,
    pub last_ip: LastIp,
    pub reported_time: u64,
}

pub struct Sprint<'a, 'b, 'c, 't> {
    /// Its instructions count from the latest timing packet.
    pub trail: Trail<'a, 'c>,
    pub burst: &'a mut Burst<'b>,
    pub timer: &'a mut Timer<'t>,
    pub progress: &'a mut Progress,
    /// A copy of that of `progress`.
    pub position: usize,
    /// The coarse time at which the scope ends.
    pub until: u64,
    pub wants: u32,
}

impl Sprint<'_, '_, '_, '_> {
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
        while let Some((packet, length)) = Common::at(bytes, self.position) {
            let (start, end) = (self.position, self.position + length);
            match packet {
                Common::Tnt(outcomes) => {
                    self.date_next_edge::<FINE_TIME>()?;
                    self.position = end;
                    self.take_outcomes(outcomes)?;
                }
                Common::Tip(ip) => {
                    self.date_next_edge::<FINE_TIME>()?;
                    let target = self.progress.last_ip.expand(ip);
                    let key = Key::of_target(target).ok_or(Stop::Other)?;
                    self.take(key)?;
                    while self.trail.last.left != 0 {
                        self.take(key)?;
                    }
                    self.progress.last_ip.set(target);
                    self.position = end;
                }
                Common::Cyc(count) => {
                    (
                        self.position,
                        self.progress.is_dated,
                        self.trail.instructions,
                    ) = (end, false, 0);
                    if !FINE_TIME {
                        self.timer.coarse_cyc(count);
                    } else if self.timer.cyc(count, end) {
                        self.report_clock()?;
                    }
                }
                Common::Mtc(mtc) => {
                    (self.position, self.progress.is_dated) = (end, false);
                    let tells_time = match FINE_TIME {
                        true => self.timer.mtc(mtc, &reader.after(start..end)),
                        false => self.timer.coarse_mtc(mtc).is_some(),
                    };
                    if tells_time {
                        self.trail.instructions = 0;
                    }
                    if tells_time && FINE_TIME {
                        self.report_clock()?;
                    }
                    if self.timer.coarse >= self.until {
                        break;
                    }
                }
                Common::Pad => self.position = end,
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
    fn date_next_edge<const FINE_TIME: bool>(&mut self) -> Result<(), Stop> {
        if !FINE_TIME || self.progress.is_dated {
            return Ok(());
        }
        while !self.trail.last.next_decides() {
            self.take(Key::of_outcomes(Outcomes::EMPTY, ReturnStack::NOTHING))?;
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
        self.progress.is_dated = true;
        Ok(())
    }

    #[inline(always)]
    fn take_outcomes(&mut self, mut outcomes: u8) -> Result<(), Stop> {
        loop {
            // A branch, so that the look-up at every other block does not wait for the return stack.
            let taken = if self.trail.last.next_returns() {
                cold_path();
                self.take(Key::of_outcomes(
                    Outcomes(outcomes.into()),
                    self.trail.returns.top(),
                ))
            } else {
                self.take(Key::of_outcomes(
                    Outcomes(outcomes.into()),
                    ReturnStack::NOTHING,
                ))
            };
            match taken {
                Ok(()) if self.trail.last.left == 0 => return Ok(()),
                Ok(()) => {
                    outcomes = Outcomes(outcomes.into())
                        .newest(self.trail.last.left.into())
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
    fn take(&mut self, key: Key) -> Result<(), Stop> {
        let Some(found @ (_, path)) = self.trail.find(key) else {
            cold_path();
            self.progress.unknown = key;
            return Err(Stop::Unknown);
        };
        if !self.burst.step(path.step) {
            cold_path();
            return Err(Stop::BatchFull);
        }
        self.trail.advance(found);
        Ok(())
    }
}
