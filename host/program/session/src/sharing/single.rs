//! The spaces that each hold a single function of a JIT.
//!
//! A JIT that reuses addresses makes a new version of its space each time, and no two versions have
//! all functions alike. But each function is the same in all versions that have it.

use super::{Families, Relocation};
use crate::ids::SpaceId;
use crate::spaces::{MappingKind, Spaces};

/// Creates a space for each of a JIT's functions that many spaces have, unless a decoder will find
/// it in a stable space. Returns them by the index of the mapping.
pub(super) fn create(
    spaces: &mut Spaces,
    families: &Families,
    relocation: &Relocation,
) -> Vec<Option<SpaceId>> {
    let space_for = |index: usize| {
        let entry = spaces.mappings[index];
        let info = spaces.get(entry.space).info;
        // `perf inject --jit` makes a file of each function, which seldom starts a page.
        let is_function = entry.kind == MappingKind::Generated
            || (entry.kind == MappingKind::File
                && families.are_relocated
                && !relocation.has_slot(index));
        let is_needed = is_function
            && !info.is_kernel
            && families.is_large(entry.family)
            && (families.are_relocated || families.is_unstable(spaces, &entry));
        is_needed.then(|| spaces.create_shared(info, &[entry.mapping]))
    };
    (0..families.mapping_count).map(space_for).collect()
}
