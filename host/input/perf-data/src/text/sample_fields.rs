//! Registers, branch flags and page sizes, as `perf script -F` prints them.

use super::append;
use super::register_names::register_name;
use crate::{BranchFlags, Registers};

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

/// Appends the `iregs` or `uregs` field, with its leading and trailing space.
pub fn registers(out: &mut Vec<u8>, arch: &str, registers: &Registers<'_>) {
    if registers.abi != 0 {
        append!(out, " ABI:{} ", registers.abi);
        registers.iter().for_each(|(number, value)| {
            append!(out, "{:>5}:{value:#x} ", register_name(arch, number))
        });
    }
}

/// Empty when the type was not recorded.
pub fn branch_type_name(flags: BranchFlags) -> &'static str {
    BRANCH_TYPES
        .get(usize::from(flags.kind()))
        .or(NEW_BRANCH_TYPES.get(usize::from(flags.new_kind())))
        .unwrap_or(&"")
}

pub fn branch_speculation_name(flags: BranchFlags) -> Option<&'static str> {
    [
        None,
        Some("SPEC_WRONG_PATH"),
        Some("NON_SPEC_CORRECT_PATH"),
        Some("SPEC_CORRECT_PATH"),
    ][usize::from(flags.speculation())]
}

/// Appends what follows the two addresses of a `brstack` entry, such as `/P/-/-/12/COND/- `.
pub fn branch_flags(out: &mut Vec<u8>, flags: BranchFlags) {
    let letter = |set, letter| if set { letter } else { '-' };
    append!(
        out,
        "/{}/{}/{}/{}/{}/{} ",
        if flags.predicted() {
            'P'
        } else {
            letter(flags.mispredicted(), 'M')
        },
        letter(flags.in_transaction(), 'X'),
        letter(flags.abort(), 'A'),
        flags.cycles(),
        branch_type_name(flags),
        branch_speculation_name(flags).unwrap_or("-")
    );
}

/// Appends a page size such as `4K`, or `N/A` for 0.
pub fn page_size(out: &mut Vec<u8>, size: u64) {
    match size.checked_ilog(1024).map(|power| power.min(3)) {
        Some(power) => append!(
            out,
            "{}{}",
            size >> (10 * power),
            ['B', 'K', 'M', 'G'][power as usize]
        ),
        None => out.extend(b"N/A"),
    }
}
