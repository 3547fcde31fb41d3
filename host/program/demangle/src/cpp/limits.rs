//! Bounds on the time, stack and memory that one name can take. A name past them stays mangled.

/// GNU's demangler refuses longer names.
pub(super) const MAX_NAME_LENGTH: usize = 1024;

/// How deep parsing and printing may nest. Real names stay below 100.
pub(super) const MAX_DEPTH: u32 = 192;

/// How many nested productions the parser may try, which bounds the work of backtracking.
pub(super) const MAX_PRODUCTIONS: u32 = 20_000;

/// How many bytes the printer may copy, counted at each level that copies them. Substitutions let a
/// short name stand for a text of exponential length. Real names stay far below this.
pub(super) const MAX_PRINT_WORK: usize = 16 << 20;

/// What a visit to one node counts for towards [`MAX_PRINT_WORK`].
pub(super) const WORK_PER_NODE: usize = 32;
