//! Branch stacks, from LBR and its kin or synthesized from a trace.

use super::cursor::Words;

/// The widths of the fields of [`BranchFlags`], in order.
pub const FLAG_WIDTHS: [u32; 10] = [1, 1, 1, 1, 16, 4, 2, 4, 3, 31];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchStack<'a> {
    pub hw_index: Option<u64>,
    /// One word for each entry, or none.
    pub counters: Words<'a>,
    pub(crate) entries: Words<'a>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchEntry {
    pub from: u64,
    pub to: u64,
    pub flags: BranchFlags,
}

/// The bit fields of `perf_branch_entry`, in their little-endian layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchFlags(pub u64);

impl<'a> BranchStack<'a> {
    pub fn len(&self) -> usize {
        self.entries.len() / 3
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The newest branch comes first.
    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = BranchEntry> + ExactSizeIterator + Clone + use<'a> {
        let order = self.entries.order;
        self.entries
            .rows()
            .map(move |[from, to, flags]| BranchEntry {
                from,
                to,
                flags: BranchFlags(order.bit_fields(flags, FLAG_WIDTHS)),
            })
    }
}

impl BranchFlags {
    pub const MISPREDICTED: u64 = 1;
    pub const PREDICTED: u64 = 2;
    pub const IN_TRANSACTION: u64 = 4;
    pub const ABORT: u64 = 8;

    pub fn mispredicted(self) -> bool {
        self.0 & Self::MISPREDICTED != 0
    }

    pub fn predicted(self) -> bool {
        self.0 & Self::PREDICTED != 0
    }

    pub fn in_transaction(self) -> bool {
        self.0 & Self::IN_TRANSACTION != 0
    }

    pub fn abort(self) -> bool {
        self.0 & Self::ABORT != 0
    }

    pub fn cycles(self) -> u16 {
        (self.0 >> 4) as u16
    }

    /// A `PERF_BR_*` number.
    pub fn kind(self) -> u8 {
        (self.0 >> 20 & 0xf) as u8
    }

    /// A `PERF_BR_SPEC_*` number.
    pub fn speculation(self) -> u8 {
        (self.0 >> 24 & 3) as u8
    }

    /// A `PERF_BR_NEW_*` number, which counts when `kind` is 15.
    pub fn new_kind(self) -> u8 {
        (self.0 >> 26 & 0xf) as u8
    }
}
