//! The space with the code that all members of a family have alike.

use crate::ids::SpaceId;
use crate::ranges::Tree;
use crate::spaces::{Space, Spaces};

/// Creates a stable space for each family of several spaces, and returns them by family.
///
/// It is a copy of the first member, without the ranges in which any other differs from that.
pub(super) fn create(spaces: &mut Spaces) -> Vec<Option<SpaceId>> {
    let mut first = vec![None; spaces.family_count()];
    let mut second = vec![None; spaces.family_count()];
    for (index, space) in spaces.versions.iter().enumerate() {
        let family = space.family.0 as usize;
        if *first[family].get_or_insert(index) != index {
            second[family].get_or_insert(index);
        }
    }
    let mut differences = std::mem::take(&mut spaces.changes);
    // Once there are two members, even a mapping into a hole is one that the other lacks.
    for entry in &spaces.mappings {
        let second = second[entry.family.0 as usize];
        if second.is_some_and(|index| index < entry.spaces_before as usize) {
            differences.push((entry.family, entry.mapping.range()));
        }
    }
    let mut changed = vec![Tree::default(); spaces.family_count()];
    for (family, range) in differences {
        let tree = &mut changed[family.0 as usize];
        spaces.forest.insert(tree, range, 0);
    }
    let mut stable = vec![None; spaces.family_count()];
    for (family, changed) in changed.into_iter().enumerate() {
        if let (Some(first), Some(_)) = (first[family], second[family]) {
            stable[family] = Some(spaces.add_shared(Space {
                changed,
                ..spaces.versions[first]
            }));
        }
    }
    stable
}
