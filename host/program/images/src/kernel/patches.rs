//! Tells whether Linux changes a file's code before it runs it.

use crate::elf::Elf;

/// The sections that list the instructions which are replaced: for the CPU's features, for a
/// hypervisor, for mitigations, and for static keys and calls.
const PATCH_TABLES: [&str; 6] = [
    ".altinstructions",
    ".parainstructions",
    ".retpoline_sites",
    ".return_sites",
    "__jump_table",
    ".static_call_sites",
];

/// Whether a vmlinux or a module has instructions that the kernel replaces.
pub(super) fn is_patched_when_loaded(file: &Elf) -> bool {
    let mut tables = PATCH_TABLES.iter().filter_map(|name| file.section(name));
    tables.any(|table| table.size != 0)
}
