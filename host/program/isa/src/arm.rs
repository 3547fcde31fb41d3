//! Arm: A64, A32 and T32.

const A64_BRANCH_TO_SELF: &[u8] = &[0, 0, 0, 0x14];

pub(crate) fn is_speculation_trap(skipped: &[u8]) -> bool {
    skipped == A64_BRANCH_TO_SELF
}

pub(crate) fn is_thunk(symbol: &str) -> bool {
    symbol.starts_with("__llvm_slsblr_")
}

pub(crate) fn always_branches(disassembly: &str) -> bool {
    const BRANCHES: [&str; 7] = ["b", "bl", "br", "blr", "bx", "blx", "svc"];
    let Some(mnemonic) = disassembly.split_whitespace().next() else {
        return false;
    };
    BRANCHES.contains(&mnemonic) || mnemonic.starts_with("ret")
}
