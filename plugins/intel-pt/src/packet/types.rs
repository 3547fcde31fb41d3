//! A parsed packet.

use super::compressed_ip::CompressedIp;
use super::tnt_bits::TntBits;

/// One packet, under the SDM's name for it. A field `has_ip` says that a FUP follows, with the
/// address of the instruction that the packet concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet {
    Pad,
    /// Says whether each of some conditional branches was taken.
    Tnt(TntBits),
    /// Gives the target of an indirect or asynchronous branch.
    Tip(CompressedIp),
    /// Says that tracing begins.
    TipPge(CompressedIp),
    /// Says that tracing ends.
    TipPgd(CompressedIp),
    /// Gives the source of an asynchronous branch, or the address of an event.
    Fup(CompressedIp),
    /// Gives the new page tables. `non_root` means that a guest runs.
    Pip {
        cr3: u64,
        non_root: bool,
    },
    /// Identifies the guest's virtual CPU.
    Vmcs(u64),
    /// Gives the width of the code, which is 16, 32 or 64, and the interrupt flag.
    ModeExec {
        width: u8,
        interrupts_enabled: bool,
    },
    /// Says that a transaction begins, commits or aborts.
    ModeTsx {
        in_transaction: bool,
        aborted: bool,
    },
    /// Says that execution reached an address range that stops tracing.
    TraceStop,
    /// Says that the CPU dropped packets.
    Ovf,
    /// Starts a header that restates the CPU's state.
    Psb,
    /// Ends that header.
    PsbEnd,
    /// Gives the low 56 bits of the timestamp counter.
    Tsc(u64),
    /// Gives the crystal clock at the TSC packet before it, and the TSC ticks since that clock's
    /// last tick.
    Tma {
        ctc: u16,
        fast_counter: u16,
    },
    /// Gives 8 bits of the crystal clock.
    Mtc(u8),
    /// Gives the core's cycles since the last CYC.
    Cyc(u64),
    /// Gives the core-to-bus ratio, and so the core's frequency.
    Cbr {
        ratio: u8,
        reserved: u8,
    },
    /// Holds maintenance data, whose meaning depends on the CPU's model.
    Mnt(u64),
    /// Gives the operand of a `ptwrite`.
    Ptw {
        payload: u64,
        has_ip: bool,
    },
    /// Says that execution stopped, as it does for a sleep.
    Exstop {
        has_ip: bool,
    },
    /// Gives the hints and extensions of an `mwait`.
    Mwait(u64),
    /// Says that the core enters a sleep state.
    Pwre(u64),
    /// Says that the core leaves a sleep state.
    Pwrx(u64),
    /// Begins a block of PEBS items.
    Bbp {
        kind: u8,
        item_size: u8,
    },
    /// Holds one PEBS item.
    Bip {
        id: u8,
        value: u64,
    },
    /// Ends the blocks of one PEBS record.
    Bep {
        has_ip: bool,
    },
    /// Names a control-flow event, such as an interrupt.
    Cfe {
        kind: u8,
        vector: u8,
        has_ip: bool,
    },
    /// Holds data for the next CFE, such as the address of a page fault.
    Evd {
        kind: u8,
        payload: u64,
    },
    /// Says that one or more triggers fired.
    Trig {
        triggers: u8,
        instructions: Option<u16>,
        multiple: bool,
        has_ip: bool,
    },
}

impl Packet {
    /// Whether the packet is about time or frequency.
    pub fn is_timing(&self) -> bool {
        use Packet::*;
        matches!(self, Tsc(_) | Tma { .. } | Mtc(_) | Cyc(_) | Cbr { .. })
    }

    /// Whether the packet only gives the CPU's state, so that it may come between a FUP and its
    /// TIP.
    pub fn is_status(&self) -> bool {
        use Packet::*;
        self.is_timing() || matches!(self, Pad | Mnt(_) | Pip { .. } | Vmcs(_) | ModeExec { .. })
    }
}
