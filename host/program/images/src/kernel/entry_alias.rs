//! Finds the second mapping of a kernel's entry code, through which every exception from user space
//! goes on arm64 with KPTI.

use ptframe_isa::EntryAlias;

use super::map::{KernelMap, find_map};
use super::options::Trampoline;

/// The code has three pages, which are 64 KiB at most.
const MAX_SIZE: u64 = 256 << 10;

/// `address_of` looks a symbol up, and `code` is the kernel's mappings.
pub(super) fn find(
    alias: &EntryAlias,
    address_of: impl Fn(&str) -> Option<u64>,
    code: &[KernelMap],
) -> Option<Trampoline> {
    let text = address_of(alias.start)?;
    let size = address_of(alias.end)?.checked_sub(text)?;
    if size > MAX_SIZE {
        return None;
    }
    let jumper = address_of(alias.jumper)?;
    let map = find_map(code, jumper)?;
    let offset = usize::try_from(map.offset_of(jumper)).ok()?;
    let loaded_address = (alias.address_in)(map.image.bytes().ok()?.get(offset..)?)?;
    let offset_of_target = address_of(alias.target).unwrap_or(text).checked_sub(text)?;
    let start = loaded_address.checked_sub(offset_of_target)?;
    Some(Trampoline {
        start,
        end: start.checked_add(size)?,
        target: text,
    })
}
