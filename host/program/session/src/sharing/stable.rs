//! The space with the code that a family of spaces never changes.

use crate::ids::SpaceId;
use crate::ranges::Tree;
use crate::spaces::{Space, Spaces};

/// Creates a stable space for each family of several spaces, and returns them by family.
///
/// It is a copy of the newest member, which has every hole filled that the others have filled.
pub(super) fn create(spaces: &mut Spaces) -> Vec<Option<SpaceId>> {
    let mut sizes = vec![0_usize; spaces.family_count()];
    let mut newest = vec![0; spaces.family_count()];
    for (index, space) in spaces.versions.iter().enumerate() {
        sizes[space.family.0 as usize] += 1;
        newest[space.family.0 as usize] = index;
    }
    let mut changed = vec![Tree::default(); spaces.family_count()];
    for (family, range) in std::mem::take(&mut spaces.changes) {
        let tree = &mut changed[family.0 as usize];
        spaces.forest.insert(tree, range, 0);
    }
    let mut stable = Vec::new();
    for (family, changed) in changed.into_iter().enumerate() {
        let space = Space {
            changed,
            ..spaces.versions[newest[family]]
        };
        stable.push((sizes[family] > 1).then(|| spaces.add_shared(space)));
    }
    stable
}
