//! Pairs the source files of two builds, which may have been made in different folders.

use std::collections::{BTreeMap, BTreeSet};

/// The new path of each file that has moved. That is the one whose end is most like its own, if
/// there is only one such file on each side.
pub(super) fn moved<'a>(
    old: &BTreeSet<&'a str>,
    new: &BTreeSet<&'a str>,
) -> BTreeMap<&'a str, &'a str> {
    let mut removed = old - new;
    let mut added = new - old;
    let mut moved = BTreeMap::new();
    let depths = removed.iter().map(|path| path.split('/').count());
    for parts in (1..=depths.max().unwrap_or(0)).rev() {
        let candidates = by_end(&added, parts);
        for (end, paths) in by_end(&removed, parts) {
            if let ([old], Some([new])) = (&paths[..], candidates.get(end).map(Vec::as_slice)) {
                removed.remove(old);
                added.remove(new);
                moved.insert(*old, *new);
            }
        }
    }
    moved
}

/// Groups paths by their last `parts` parts.
fn by_end<'a>(paths: &BTreeSet<&'a str>, parts: usize) -> BTreeMap<&'a str, Vec<&'a str>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &path in paths {
        let slash = path.rmatch_indices('/').nth(parts - 1);
        let end = slash.map_or(path, |(at, _)| &path[at + 1..]);
        groups.entry(end).or_default().push(path);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_of_one_name_are_told_apart_by_their_folders() {
        let old = ["/v1/io/mod.rs", "/v1/net/mod.rs", "/v1/a.rs", "/lib.h"].into();
        let new = ["/v2/io/mod.rs", "/v2/net/mod.rs", "/v2/x/a.rs", "/lib.h"].into();
        let expected = [
            ("/v1/a.rs", "/v2/x/a.rs"),
            ("/v1/io/mod.rs", "/v2/io/mod.rs"),
            ("/v1/net/mod.rs", "/v2/net/mod.rs"),
        ];
        assert_eq!(moved(&old, &new), expected.into());
    }
}
