//! Reads a run of common packets, and keeps only their TNT bits and targets.

use super::key::PathKey;
use crate::packet::CommonPacket;
use crate::state::LastIp;
use crate::time::Timer;

/// This many entries are few enough that their steps fit in the batch loop's buffer, even with
/// narrow groups.
const MAX_ENTRIES: usize = 896;
/// An entry with this many bits is full. That leaves room in a `u64` for one more TNT, and for the
/// bits that the batch loop still holds from the entry before.
const FULL_ENTRY_BITS: u32 = 42;

/// The bits of consecutive TNT packets, and the target of the TIP after them.
#[derive(Clone, Copy)]
pub struct RunEntry {
    /// The newest is bit 0. There is no leading 1.
    pub bits: u64,
    pub bit_count: u32,
    /// This is [`PathKey::VACANT`] if no TIP follows, because the entry is full or is the last.
    pub target: PathKey,
}

impl RunEntry {
    const EMPTY: RunEntry = RunEntry {
        bits: 0,
        bit_count: 0,
        target: PathKey::VACANT,
    };
}

/// The TNT bits and targets of a run of packets, without the boundaries between the packets.
pub struct PacketRun {
    entries: Box<[RunEntry; MAX_ENTRIES + 1]>,
    /// The index of the last entry, which holds the bits after the last TIP and may be empty.
    last: usize,
}

impl Default for PacketRun {
    fn default() -> Self {
        PacketRun {
            entries: Box::new([RunEntry::EMPTY; MAX_ENTRIES + 1]),
            last: 0,
        }
    }
}

/// The decoder's state at the start or the end of a run.
pub struct RunBoundary<'a> {
    pub position: usize,
    pub last_ip: LastIp,
    pub timer: Timer<'a>,
}

/// What [`PacketRun::read`] found, apart from the entries.
pub struct RunSummary {
    /// The offset up to which packets were read, which may be past the end of the run.
    pub read_to: usize,
    /// If this is false, the run has no timing packets at all.
    pub ends_with_mtc: bool,
}

/// The state of [`PacketRun::read`] at a point where the run may end.
#[derive(Clone, Copy)]
struct Checkpoint {
    position: usize,
    last_ip: LastIp,
    index: usize,
    entry: RunEntry,
}

impl PacketRun {
    /// Replaces the run with as many packets as it can take from `boundary` on, and moves
    /// `boundary` past them. It stops before a target for which `key_of` has no key, and when the
    /// coarse time reaches `until`.
    ///
    /// The timer counts cycles and instructions since the last timing packet, and a run forgets
    /// where those packets were. An MTC resets both counts, so a run ends at its last MTC. Packets
    /// with a CYC but no MTC make no run, and then `boundary` stays where it is.
    #[inline(never)]
    pub fn read(
        &mut self,
        bytes: &[u8],
        boundary: &mut RunBoundary,
        mut key_of: impl FnMut(u64) -> Option<PathKey>,
        until: u64,
    ) -> RunSummary {
        let mut position = boundary.position;
        let mut last_ip = boundary.last_ip;
        let entries = &mut *self.entries;
        // The entry that is being filled, and the index that it will have.
        let mut entry = RunEntry::EMPTY;
        let mut index = 0;
        let mut has_cyc = false;
        let mut last_mtc = None;
        while let Some((packet, length)) = CommonPacket::at(bytes, position) {
            match packet {
                CommonPacket::Tnt(bits) => {
                    if entry.bit_count >= FULL_ENTRY_BITS {
                        let Some(slot) = entries[..MAX_ENTRIES].get_mut(index) else {
                            break;
                        };
                        *slot = entry;
                        entry = RunEntry::EMPTY;
                        index += 1;
                    }
                    let count = bit_count(bits);
                    // The subtraction cancels the leading 1 of the new bits.
                    entry.bits = (entry.bits.wrapping_sub(1) << count).wrapping_add(bits.into());
                    entry.bit_count += count;
                }
                CommonPacket::Tip(ip) => {
                    let address = last_ip.expand(ip);
                    if index >= MAX_ENTRIES {
                        break;
                    }
                    let Some(target) = key_of(address) else {
                        break;
                    };
                    entries[index] = RunEntry { target, ..entry };
                    entry = RunEntry::EMPTY;
                    index += 1;
                    last_ip.set(address);
                }
                CommonPacket::Mtc(mtc) => {
                    if boundary.timer.on_mtc_coarse(mtc).is_none() {
                        break;
                    }
                    last_mtc = Some(Checkpoint {
                        position: position + length,
                        last_ip,
                        index,
                        entry,
                    });
                    if boundary.timer.coarse >= until {
                        break;
                    }
                }
                CommonPacket::Cyc(_) => has_cyc = true,
                CommonPacket::Pad => {}
            }
            position += length;
        }

        let here = Checkpoint {
            position,
            last_ip,
            index,
            entry,
        };
        let end_without_mtc = if has_cyc { None } else { Some(here) };
        if let Some(end) = last_mtc.or(end_without_mtc) {
            boundary.position = end.position;
            boundary.last_ip = end.last_ip;
            self.last = end.index;
            entries[end.index] = end.entry;
        }
        RunSummary {
            read_to: position,
            ends_with_mtc: last_mtc.is_some(),
        }
    }

    /// The run's entries, in the order of the trace.
    #[inline]
    pub fn entries(&self) -> &[RunEntry] {
        &self.entries[..=self.last]
    }
}

/// The number of TNT bits below the leading 1. This uses a table, because the instruction that
/// counts leading zeros is slow on some CPUs.
#[inline]
fn bit_count(bits: u8) -> u32 {
    static COUNTS: [u8; 256] = {
        let mut counts = [0; 256];
        let mut bits = 1_usize;
        while bits < 256 {
            counts[bits] = bits.ilog2() as u8;
            bits += 1;
        }
        counts
    };
    COUNTS[usize::from(bits)].into()
}
