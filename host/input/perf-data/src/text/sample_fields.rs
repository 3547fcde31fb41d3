//! Registers, branch flags and page sizes, as `perf script -F` prints them.

use ptframe_text::append;

use crate::BranchFlags;
use ptframe_isa::register_name;

/// The names of the values of [`BranchFlags::kind`].
const BRANCH_TYPES: [&str; 15] = [
    "",
    "COND",
    "UNCOND",
    "IND",
    "CALL",
    "IND_CALL",
    "RET",
    "SYSCALL",
    "SYSRET",
    "COND_CALL",
    "COND_RET",
    "ERET",
    "IRQ",
    "SERROR",
    "NO_TX",
];
/// The names of the values of [`BranchFlags::new_kind`].
const NEW_BRANCH_TYPES: [&str; 8] = [
    "FAULT_ALGN",
    "FAULT_DATA",
    "FAULT_INST",
    "ARCH_1",
    "ARCH_2",
    "ARCH_3",
    "ARCH_4",
    "ARCH_5",
];

/// Appends the `iregs` or `uregs` field, with its leading and trailing space. `values` has each
/// register's number and value, and an `abi` of 0 means that the sample has none.
pub fn registers(
    out: &mut Vec<u8>,
    arch: &str,
    abi: u64,
    values: impl Iterator<Item = (u32, u64)>,
) {
    if abi == 0 {
        return;
    }
    append!(out, " ABI:{abi} ");
    for (number, value) in values {
        append!(out, "{:>5}:{value:#x} ", register_name(arch, number));
    }
}

/// Returns the name of a branch's type, which is empty if the type was not recorded.
pub fn branch_type_name(flags: BranchFlags) -> &'static str {
    if let Some(name) = BRANCH_TYPES.get(usize::from(flags.kind())) {
        return name;
    }
    NEW_BRANCH_TYPES
        .get(usize::from(flags.new_kind()))
        .unwrap_or(&"")
}

/// Returns the name of a branch's outcome under speculation, if that was recorded.
pub fn branch_speculation_name(flags: BranchFlags) -> Option<&'static str> {
    match flags.speculation() {
        1 => Some("SPEC_WRONG_PATH"),
        2 => Some("NON_SPEC_CORRECT_PATH"),
        3 => Some("SPEC_CORRECT_PATH"),
        _ => None,
    }
}

/// Appends what follows the two addresses of a `brstack` entry, such as `/P/-/-/12/COND/- `.
pub fn branch_flags(out: &mut Vec<u8>, flags: BranchFlags) {
    let prediction = if flags.predicted() {
        'P'
    } else if flags.mispredicted() {
        'M'
    } else {
        '-'
    };
    let transaction = if flags.in_transaction() { 'X' } else { '-' };
    let abort = if flags.abort() { 'A' } else { '-' };
    let cycles = flags.cycles();
    let kind = branch_type_name(flags);
    let speculation = branch_speculation_name(flags).unwrap_or("-");
    append!(
        out,
        "/{prediction}/{transaction}/{abort}/{cycles}/{kind}/{speculation} "
    );
}

/// Appends a page size such as `4K`, or `N/A` for 0.
pub fn page_size(out: &mut Vec<u8>, size: u64) {
    const UNITS: [char; 4] = ['B', 'K', 'M', 'G'];
    if size == 0 {
        out.extend(b"N/A");
        return;
    }
    let unit = (size.ilog(1024) as usize).min(UNITS.len() - 1);
    append!(out, "{}{}", size >> (10 * unit), UNITS[unit]);
}
