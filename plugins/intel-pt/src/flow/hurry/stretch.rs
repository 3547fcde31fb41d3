//! The decisions of a run of common packets, without the packets.

use super::path::Key;
use crate::packet::Common;
use crate::state::LastIp;
use crate::time::Timer;
use std::ops::Range;

/// Few enough that a trial has room for their steps, even with narrow groups.
const MOST_PIECES: usize = 1024;
/// A piece with this many outcomes is full. That leaves room in a `u64` for one more TNT, and for what a piece leaves.
const MANY_OUTCOMES: u32 = 42;

/// Outcomes, and the target after them.
#[derive(Clone, Copy)]
pub struct Piece {
    /// The newest is bit 0.
    pub outcomes: u64,
    pub count: u32,
    /// [`Key::VACANT`] if the next piece has more outcomes first.
    pub target: Key,
}

pub struct Stretch {
    pieces: Box<[Piece; MOST_PIECES + 1]>,
    length: usize,
}

/// The decoder's state before or after a stretch.
pub struct Border<'a> {
    pub position: usize,
    pub last_ip: LastIp,
    pub timer: Timer<'a>,
}

pub struct Gathered {
    /// How far the packets were read, which may be past the stretch's end.
    pub read_to: usize,
    /// The stretch ends with an MTC, after which no earlier timing packet counts. Otherwise it has none at all.
    pub is_timed: bool,
}

impl Piece {
    const EMPTY: Piece = Piece {
        outcomes: 0,
        count: 0,
        target: Key::VACANT,
    };
}

impl Default for Stretch {
    fn default() -> Self {
        Stretch {
            pieces: Box::new([Piece::EMPTY; _]),
            length: 0,
        }
    }
}

impl Stretch {
    /// Takes as many packets as it can, and moves `border` past them. It stops at a target that is not `near`, and once
    /// the coarse time is `until`.
    #[inline(never)]
    pub fn gather(
        &mut self,
        bytes: &[u8],
        border: &mut Border,
        near: Range<u64>,
        until: u64,
    ) -> Gathered {
        let (mut position, mut last_ip, pieces) =
            (border.position, border.last_ip, &mut *self.pieces);
        let (mut piece, mut length, mut has_cyc, mut at_mtc) = (Piece::EMPTY, 0, false, None);
        while let Some((packet, size)) = Common::at(bytes, position) {
            match packet {
                Common::Tnt(outcomes) => {
                    if piece.count >= MANY_OUTCOMES {
                        let Some(slot) = pieces[..MOST_PIECES].get_mut(length) else {
                            break;
                        };
                        (*slot, piece, length) = (piece, Piece::EMPTY, length + 1);
                    }
                    let count = count_of(outcomes);
                    // The subtraction takes out the leading 1.
                    piece.outcomes =
                        (piece.outcomes.wrapping_sub(1) << count).wrapping_add(outcomes.into());
                    piece.count += count;
                }
                Common::Tip(ip) => {
                    let address = last_ip.expand(ip);
                    if !near.contains(&address) || length >= MOST_PIECES {
                        break;
                    }
                    let Some(target) = Key::of_target(address) else {
                        break;
                    };
                    (pieces[length], piece, length) =
                        (Piece { target, ..piece }, Piece::EMPTY, length + 1);
                    last_ip.set(address);
                }
                Common::Mtc(mtc) if border.timer.coarse_mtc(mtc).is_some() => {
                    at_mtc = Some((position + size, last_ip, length, piece));
                    if border.timer.coarse >= until {
                        break;
                    }
                }
                Common::Cyc(_) => has_cyc = true,
                Common::Pad => {}
                Common::Mtc(_) => break,
            }
            position += size;
        }
        if let Some(end) = at_mtc.or((!has_cyc).then_some((position, last_ip, length, piece))) {
            (border.position, border.last_ip, self.length, pieces[end.2]) = end;
        }
        Gathered {
            read_to: position,
            is_timed: at_mtc.is_some(),
        }
    }

    #[inline]
    pub fn pieces(&self) -> &[Piece] {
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
