//! The inner loop that follows common packets one at a time along cached paths, and stops at
//! anything else.
//!
//! It neither calls the host nor learns paths, so that its state can stay in registers.

use super::cursor::PathCursor;
use super::key::PathKey;
use crate::packet::{CommonPacket, Reader, TntBits};
use crate::state::{LastIp, ReturnStack};
use crate::time::Timer;
use ptframe_sdk::cold_path;
use ptframe_sdk::{Burst, SharedCode, wants};

/// [`TntBits::EMPTY`] in the one byte that a short TNT needs.
pub const NO_BITS: u8 = TntBits::EMPTY.0 as u8;

/// The reason why the loop stopped early.
pub enum Stop {
    /// The batch of tokens is full, and must go to the host.
    TokensFull,
    /// The current block's table has no path for [`Progress::missing_key`].
    MissingPath,
    /// The time of the timing packet just read could not be sent as a token.
    ClockPending,
    /// Only the slow path can decode what comes next.
    NeedsSlowPath,
}

/// The state from which the loop resumes after it has stopped.
pub struct Progress {
    /// The offset of the next packet in the interval.
    pub position: usize,
    /// The bits of the TNT before `position` that have not been followed yet.
    pub bits: u8,
    /// Whether the time has been reported since the last timing packet.
    pub timestamp_sent: bool,
    /// The key whose look-up failed, after [`Stop::MissingPath`].
    pub missing_key: PathKey,
    pub last_ip: LastIp,
    pub reported_time: u64,
}

/// The loop's state, from a start until it stops.
pub struct PacketLoop<'a, 'b, 'c, 't> {
    /// The cursor counts the instructions since the latest timing packet.
    pub cursor: PathCursor<'a, 'c>,
    pub burst: &'a mut Burst<'b>,
    pub timer: &'a mut Timer<'t>,
    pub progress: &'a mut Progress,
    /// A copy of `progress.position` that can stay in a register.
    pub position: usize,
    /// The coarse time at which the scope ends, and so the thread may change.
    pub until: u64,
    pub wants: u32,
    pub shared: &'a mut SharedCode,
}

impl PacketLoop<'_, '_, '_, '_> {
    /// Follows the packets of `bytes`, which is a prefix of the reader's bytes. `FINE_TIME` says
    /// whether the output needs times or cycles, and `RELOCATED` whether the code is relocated.
    #[inline(always)]
    pub fn run<const FINE_TIME: bool, const RELOCATED: bool>(
        &mut self,
        bytes: &[u8],
        reader: &Reader,
    ) -> Result<(), Stop> {
        if self.progress.bits != NO_BITS {
            self.follow_bits(self.progress.bits)?;
            self.progress.bits = NO_BITS;
        }
        while let Some((packet, length)) = CommonPacket::at(bytes, self.position) {
            let start = self.position;
            let end = start + length;
            match packet {
                CommonPacket::Tnt(bits) => {
                    self.emit_timestamp::<FINE_TIME>()?;
                    self.position = end;
                    self.follow_bits(bits)?;
                }
                CommonPacket::Tip(ip) => {
                    self.emit_timestamp::<FINE_TIME>()?;
                    let target = self.progress.last_ip.expand(ip);
                    let key = if RELOCATED {
                        PathKey::of_relocated_target(target, self.shared)
                    } else {
                        PathKey::of_target(target)
                    };
                    let key = key.ok_or(Stop::NeedsSlowPath)?;
                    self.follow_path(key)?;
                    while self.cursor.last.unused != 0 {
                        self.follow_path(key)?;
                    }
                    self.progress.last_ip.set(target);
                    self.position = end;
                }
                CommonPacket::Cyc(count) => {
                    self.position = end;
                    self.progress.timestamp_sent = false;
                    self.cursor.instructions = 0;
                    if !FINE_TIME {
                        self.timer.on_cyc_coarse(count);
                    } else if self.timer.on_cyc(count, end) {
                        self.report_clock()?;
                    }
                }
                CommonPacket::Mtc(mtc) => {
                    self.position = end;
                    self.progress.timestamp_sent = false;
                    let gives_time = if FINE_TIME {
                        self.timer.on_mtc(mtc, &reader.after(start..end))
                    } else {
                        self.timer.on_mtc_coarse(mtc).is_some()
                    };
                    if gives_time {
                        self.cursor.instructions = 0;
                    }
                    if gives_time && FINE_TIME {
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

    /// Reports the time of the timing packet just read, if the output samples by time.
    #[inline(always)]
    fn report_clock(&mut self) -> Result<(), Stop> {
        if self.wants & wants::CLOCK == 0 || self.burst.clock(self.timer.fine) {
            Ok(())
        } else {
            Err(Stop::ClockPending)
        }
    }

    /// Reports the time and the cycles of the next branch that a packet decides. As in perf, the
    /// direct branches before it keep the old time, so they are reported first.
    #[inline(always)]
    fn emit_timestamp<const FINE_TIME: bool>(&mut self) -> Result<(), Stop> {
        if !FINE_TIME || self.progress.timestamp_sent {
            return Ok(());
        }
        while !self.cursor.last.next_needs_packet() {
            self.follow_path(PathKey::of_bits(TntBits::EMPTY, ReturnStack::NOTHING))?;
        }
        if self.wants & wants::TIME != 0 {
            self.progress.reported_time = self.progress.reported_time.max(self.timer.fine);
            if !self.burst.time(self.progress.reported_time) {
                return Err(Stop::NeedsSlowPath);
            }
        }
        if self.wants & wants::CYCLES != 0 {
            if let Some(count) = self.timer.unreported_cycles
                && !self.burst.cycles(count)
            {
                return Err(Stop::TokensFull);
            }
            self.timer.unreported_cycles = None;
        }
        self.progress.timestamp_sent = true;
        Ok(())
    }

    /// Follows the bits of a short TNT, which mostly takes one path. If it has to stop, it leaves
    /// the remaining bits in `progress`.
    #[inline(always)]
    fn follow_bits(&mut self, mut bits: u8) -> Result<(), Stop> {
        loop {
            let key_bits = TntBits(bits.into());
            // This must be a real branch in the machine code, so that the look-up at a block that
            // does not return need not wait for the return stack.
            let result = if self.cursor.last.next_returns() {
                cold_path();
                self.follow_path(PathKey::of_bits(key_bits, self.cursor.returns.top()))
            } else {
                self.follow_path(PathKey::of_bits(key_bits, ReturnStack::NOTHING))
            };
            if let Err(stop) = result {
                self.progress.bits = bits;
                return Err(stop);
            }
            let unused = self.cursor.last.unused;
            if unused == 0 {
                return Ok(());
            }
            bits = key_bits.newest(unused.into()).0 as u8;
        }
    }

    /// Looks up the path for `key`, reports its step, and moves to its end.
    #[inline(always)]
    fn follow_path(&mut self, key: PathKey) -> Result<(), Stop> {
        let Some((slot, path)) = self.cursor.find(key) else {
            cold_path();
            self.progress.missing_key = key;
            return Err(Stop::MissingPath);
        };
        if !self.burst.step(path.step) {
            cold_path();
            return Err(Stop::TokensFull);
        }
        self.cursor.prefetch_after(slot, path);
        self.cursor.advance(path);
        Ok(())
    }
}
