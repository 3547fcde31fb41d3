//! The packets of Intel PT (SDM vol. 3C, "Trace Packets and Data Types").

mod common;
mod parse;
mod reader;
mod text;

pub use common::CommonPacket;
pub use parse::{ParseError, parse};
pub use reader::Reader;
pub use text::{dump, write_line};

/// A packet stream boundary: the only bytes that can be recognised without knowing where packets start.
pub const PSB: [u8; 16] = [
    2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
];

/// `has_ip` says that a FUP follows with the address that the packet concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet {
    Pad,
    Tnt(TntBits),
    Tip(CompressedIp),
    TipPge(CompressedIp),
    TipPgd(CompressedIp),
    Fup(CompressedIp),
    Pip {
        cr3: u64,
        non_root: bool,
    },
    Vmcs(u64),
    ModeExec {
        width: u8,
        interrupts_enabled: bool,
    },
    ModeTsx {
        in_transaction: bool,
        aborted: bool,
    },
    TraceStop,
    Ovf,
    Psb,
    PsbEnd,
    Tsc(u64),
    Tma {
        ctc: u16,
        fast_counter: u16,
    },
    Mtc(u8),
    Cyc(u64),
    Cbr {
        ratio: u8,
        reserved: u8,
    },
    Mnt(u64),
    Ptw {
        payload: u64,
        has_ip: bool,
    },
    Exstop {
        has_ip: bool,
    },
    Mwait(u64),
    Pwre(u64),
    Pwrx(u64),
    Bbp {
        kind: u8,
        item_size: u8,
    },
    Bip {
        id: u8,
        value: u64,
    },
    Bep {
        has_ip: bool,
    },
    Cfe {
        kind: u8,
        vector: u8,
        has_ip: bool,
    },
    Evd {
        kind: u8,
        payload: u64,
    },
    Trig {
        triggers: u8,
        instructions: Option<u16>,
        multiple: bool,
        has_ip: bool,
    },
}

impl Packet {
    pub fn is_timing(&self) -> bool {
        matches!(
            self,
            Packet::Tsc(_)
                | Packet::Tma { .. }
                | Packet::Mtc(_)
                | Packet::Cyc(_)
                | Packet::Cbr { .. }
        )
    }

    /// Whether the packet only tells the state of the CPU, so that it may stand between a FUP and its TIP.
    pub fn is_status(&self) -> bool {
        use Packet::*;
        self.is_timing() || matches!(self, Pad | Mnt(_) | Pip { .. } | Vmcs(_) | ModeExec { .. })
    }
}

/// The taken and not-taken bits of a TNT, oldest first below a leading 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TntBits(pub u64);

impl TntBits {
    pub const EMPTY: TntBits = TntBits(1);

    #[inline]
    pub fn len(self) -> u32 {
        (self.0 | 1).ilog2()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 <= 1
    }

    /// Removes and returns the oldest `count` outcomes, or all if there are fewer.
    #[inline]
    pub fn split_off(&mut self, count: u32) -> TntBits {
        let left = self.len().saturating_sub(count);
        let taken = TntBits(self.0 >> left);
        *self = self.newest(left);
        taken
    }

    #[inline]
    pub fn newest(self, count: u32) -> TntBits {
        TntBits(self.0 & ((1 << count) - 1) | 1 << count)
    }

    pub fn followed_by(self, newer: TntBits) -> TntBits {
        TntBits((self.0 << newer.len()) + newer.0 - (1 << newer.len()))
    }
}

impl Iterator for TntBits {
    type Item = bool;

    #[inline]
    fn next(&mut self) -> Option<bool> {
        (!self.is_empty()).then(|| self.split_off(1).0 & 1 != 0)
    }
}

/// The low bytes of an address, and how to find the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompressedIp {
    /// The header's `IPBytes` field.
    pub form: u8,
    pub payload: u64,
}

impl CompressedIp {
    /// The size of the payload for each form. Forms 5 and 7 are reserved.
    pub const SIZES: [u8; 8] = [0, 2, 4, 6, 6, 0, 8, 0];

    pub fn is_suppressed(self) -> bool {
        self.form == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outcomes_come_oldest_first() {
        assert_eq!(TntBits(0b1100).collect::<Vec<_>>(), [true, false, false]);
    }

    #[test]
    fn taking_outcomes_leaves_the_newer_ones() {
        let mut outcomes = TntBits(0b1_0110);
        assert_eq!(
            (outcomes.split_off(3), outcomes),
            (TntBits(0b1011), TntBits(0b10))
        );
        assert_eq!(
            (outcomes.split_off(3), outcomes),
            (TntBits(0b10), TntBits::EMPTY)
        );
    }
}
