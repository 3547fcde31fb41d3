//! Branch stacks, which come from hardware such as Intel's LBR or are synthesized from a trace.

use super::cursor::Words;

/// The widths of the fields of [`BranchFlags`], in order.
pub const FLAG_WIDTHS: [u32; 10] = [1, 1, 1, 1, 16, 4, 2, 4, 3, 31];

/// An entry is a word each for the source, the target and the flags.
pub const WORDS_PER_ENTRY: usize = 3;

/// The last branches that were taken before a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchStack<'a> {
    /// The position of the newest entry in the hardware's ring, if it was recorded.
    pub hw_index: Option<u64>,
    /// A word of event counts for each entry, or nothing if they were not recorded.
    pub counters: Words<'a>,
    pub(crate) entries: Words<'a>,
}

/// One branch of a [`BranchStack`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchEntry {
    /// The address of the branch instruction.
    pub from: u64,
    /// The address of its target.
    pub to: u64,
    /// What else is known of the branch.
    pub flags: BranchFlags,
}

/// The bit fields of `perf_branch_entry`, in their little-endian layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchFlags(pub u64);

impl<'a> BranchStack<'a> {
    /// Returns the number of branches.
    pub fn len(&self) -> usize {
        self.entries.len() / WORDS_PER_ENTRY
    }

    /// Whether the stack has no branches.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Returns the branches, with the newest first.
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

    /// Whether the branch is known to have been mispredicted.
    pub fn mispredicted(self) -> bool {
        self.0 & Self::MISPREDICTED != 0
    }

    /// Whether the branch is known to have been predicted correctly.
    pub fn predicted(self) -> bool {
        self.0 & Self::PREDICTED != 0
    }

    /// Whether the branch ran inside a hardware transaction.
    pub fn in_transaction(self) -> bool {
        self.0 & Self::IN_TRANSACTION != 0
    }

    /// Whether the branch is the abort of a transaction.
    pub fn abort(self) -> bool {
        self.0 & Self::ABORT != 0
    }

    /// Returns the cycles since the previous branch, or 0 if they are not known.
    pub fn cycles(self) -> u16 {
        (self.0 >> 4) as u16
    }

    /// Returns the branch's type, as a `PERF_BR_*` number.
    pub fn kind(self) -> u8 {
        (self.0 >> 20 & 0xf) as u8
    }

    /// Returns the outcome of speculation, as a `PERF_BR_SPEC_*` number.
    pub fn speculation(self) -> u8 {
        (self.0 >> 24 & 3) as u8
    }

    /// Returns the branch's type as a `PERF_BR_NEW_*` number, which is valid if `kind` is 15.
    pub fn new_kind(self) -> u8 {
        (self.0 >> 26 & 0xf) as u8
    }

    /// Returns the bits above the last field that has a meaning.
    pub(crate) fn reserved(self) -> u64 {
        self.0 >> 33
    }
}
