//! The decisions of a run of common packets, without the packets.

use super::path::PathKey;
use crate::packet::CommonPacket;
use crate::state::LastIp;
use crate::time::Timer;
use std::ops::Range;

/// Few enough that a trial has room for their steps, even with narrow groups.
const MAX_PIECES: usize = 1024;
/// A piece with this many outcomes is full. That leaves room in a `u64` for one more TNT, and for what a piece leaves.
const MANY_OUTCOMES: u32 = 42;

/// Outcomes, and the target after them.
#[derive(Clone, Copy)]
pub struct RunEntry {
    /// The newest is bit 0.
    pub outcomes: u64,
    pub count: u32,
    /// [`Key::VACANT`] if the next piece has more outcomes first.
    pub target: PathKey,
}

pub struct PacketRun {
    pieces: Box<[RunEntry; MAX_PIECES + 1]>,
    length: usize,
}

/// The decoder's state before or after a stretch.
pub struct RunBoundary<'a> {
    pub position: usize,
    pub last_ip: LastIp,
    pub timer: Timer<'a>,
}

pub struct RunSummary {
    /// How far the packets were read, which may be past the stretch's end.
    pub read_to: usize,
    /// The stretch ends with an MTC, after which no earlier timing packet counts. Otherwise it has none at all.
    pub is_timed: bool,
}

impl RunEntry {
    const EMPTY: RunEntry = RunEntry {
        outcomes: 0,
        count: 0,
        target: PathKey::VACANT,
    };
}

impl Default for PacketRun {
    fn default() -> Self {
        PacketRun {
            pieces: Box::new([RunEntry::EMPTY; _]),
            length: 0,
        }
    }
}

impl PacketRun {
    /// Takes as many packets as it can, and moves `border` past them. It stops at a target that is not `near`, and once
    /// the coarse time is `until`.
    #[inline(never)]
    pub fn gather(
        &mut self,
        bytes: &[u8],
        border: &mut RunBoundary,
        near: Range<u64>,
        until: u64,
    ) -> RunSummary {
        let (mut position, mut last_ip, pieces) =
            (border.position, border.last_ip, &mut *self.pieces);
        let (mut piece, mut length, mut has_cyc, mut at_mtc) = (RunEntry::EMPTY, 0, false, None);
        while let Some((packet, size)) = CommonPacket::at(bytes, position) {
            match packet {
                CommonPacket::Tnt(outcomes) => {
                    if piece.count >= MANY_OUTCOMES {
                        let Some(slot) = pieces[..MAX_PIECES].get_mut(length) else {
                            break;
                        };
                        (*slot, piece, length) = (piece, RunEntry::EMPTY, length + 1);
                    }
                    let count = count_of(outcomes);
                    // The subtraction takes out the leading 1.
                    piece.outcomes =
                        (piece.outcomes.wrapping_sub(1) << count).wrapping_add(outcomes.into());
                    piece.count += count;
                }
                CommonPacket::Tip(ip) => {
                    let address = last_ip.expand(ip);
                    if !near.contains(&address) || length >= MAX_PIECES {
                        break;
                    }
                    let Some(target) = PathKey::of_target(address) else {
                        break;
                    };
                    (pieces[length], piece, length) =
                        (RunEntry { target, ..piece }, RunEntry::EMPTY, length + 1);
                    last_ip.set(address);
                }
                CommonPacket::Mtc(mtc) if border.timer.coarse_mtc(mtc).is_some() => {
                    at_mtc = Some((position + size, last_ip, length, piece));
                    if border.timer.coarse >= until {
                        break;
                    }
                }
                CommonPacket::Cyc(_) => has_cyc = true,
                CommonPacket::Pad => {}
                CommonPacket::Mtc(_) => break,
            }
            position += size;
        }
        if let Some(end) = at_mtc.or((!has_cyc).then_some((position, last_ip, length, piece))) {
            (border.position, border.last_ip, self.length, pieces[end.2]) = end;
        }
        RunSummary {
            read_to: position,
            is_timed: at_mtc.is_some(),
        }
    }

    #[inline]
    pub fn pieces(&self) -> &[RunEntry] {
        &self.pieces[..=self.length]
    }
}

/// How many outcomes lie below the leading 1. It is a table, because counting zeros is slow on some CPUs.
#[inline]
fn count_of(outcomes: u8) -> u32 {
    static COUNTS: [u8; 256] = {
        let (mut counts, mut outcomes) = ([0; 256], 1_usize);
        while outcomes < 256 {
            counts[outcomes] = outcomes.ilog2() as u8;
            outcomes += 1;
        }
        counts
    };
    COUNTS[usize::from(outcomes)].into()
}
