//! x86 and x86-64.

const PAUSE_LFENCE: &[u8] = &[0xf3, 0x90, 0x0f, 0xae, 0xe8];
const LFENCE_JMP: &[u8] = &[0x0f, 0xae, 0xe8, 0xeb];
const INT3: &[u8] = &[0xcc];

pub(crate) fn is_speculation_trap(skipped: &[u8]) -> bool {
    // The padding after a call that never returns is INT3 too, but longer.
    skipped == INT3 || skipped == PAUSE_LFENCE || skipped.starts_with(LFENCE_JMP)
}

pub(crate) fn is_thunk(symbol: &str) -> bool {
    const PREFIXES: [&str; 3] = [
        "__x86_indirect_",
        "__llvm_retpoline_",
        "__llvm_external_retpoline_",
    ];
    symbol.ends_with("_return_thunk") || PREFIXES.iter().any(|prefix| symbol.starts_with(prefix))
}

pub(crate) fn always_branches(disassembly: &str) -> bool {
    const PREFIXES: [&str; 4] = ["bnd", "notrack", "rep", "repz"];
    const BRANCHES: [&str; 6] = ["jmp", "call", "ret", "sys", "iret", "int"];
    let mut words = disassembly.split_whitespace();
    let Some(mnemonic) = words.find(|word| !PREFIXES.contains(word)) else {
        return false;
    };
    BRANCHES.iter().any(|start| mnemonic.starts_with(start))
}
