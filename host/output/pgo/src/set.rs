//! The profiles of several binaries, and the names of their files.

use crate::{BinaryIdentity, Profile};
use ptframe_images::BuildId;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// Leaves room for a suffix within the 255 bytes of a file's name.
const MAX_NAME_BYTES: usize = 200;

/// For each name, a profile for each binary that has it.
#[derive(Default)]
pub struct ProfileSet(BTreeMap<String, Namesakes>);

/// Thousands of binaries may have one name, as `a.out` or `build-script-build` do.
#[derive(Default)]
struct Namesakes {
    profiles: Vec<Profile>,
    /// The profiles that have, or have had, each mark.
    marked: FxHashMap<Mark, BTreeSet<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Mark {
    BuildId(BuildId),
    Path(String),
    PathWithoutBuildId(String),
}

impl Namesakes {
    /// The first profile of the same binary.
    fn find(&self, origin: &BinaryIdentity) -> Option<usize> {
        let marks = match origin.build_id {
            Some(id) => vec![
                Mark::BuildId(id),
                Mark::PathWithoutBuildId(origin.path.clone()),
            ],
            None => vec![Mark::Path(origin.path.clone())],
        };
        let is_same = |&index: &usize| is_same_binary(&self.profiles[index].origin, origin);
        marks
            .iter()
            .filter_map(|mark| self.marked.get(mark)?.iter().copied().find(is_same))
            .min()
    }

    fn add(&mut self, profile: Profile) {
        let index = self.find(&profile.origin).unwrap_or(self.profiles.len());
        match self.profiles.get_mut(index) {
            Some(known) => known.add(profile),
            None => self.profiles.push(profile),
        }
        // A sum may have a new path or build id.
        let BinaryIdentity { path, build_id } = self.profiles[index].origin.clone();
        for mark in [
            Mark::Path(path.clone()),
            build_id.map_or(Mark::PathWithoutBuildId(path), Mark::BuildId),
        ] {
            self.marked.entry(mark).or_default().insert(index);
        }
    }
}

impl ProfileSet {
    /// A build that ran under several paths, as in containers, gets one profile.
    pub fn add(&mut self, profile: Profile) {
        self.0
            .entry(file_name(&profile.origin.path))
            .or_default()
            .add(profile);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Binaries that share a name get a suffix that is the same on every machine.
    pub fn into_files(self) -> BTreeMap<String, Profile> {
        let mut files = BTreeMap::new();
        for (name, Namesakes { profiles, .. }) in self.0 {
            let is_shared = profiles.len() > 1;
            for profile in profiles {
                let mut name = if is_shared {
                    format!("{name}-{}", suffix(&profile.origin))
                } else {
                    name.clone()
                };
                while files.contains_key(&name) {
                    name.push('_');
                }
                files.insert(name, profile);
            }
        }
        files
    }
}

fn is_same_binary(a: &BinaryIdentity, b: &BinaryIdentity) -> bool {
    a.build_id
        .zip(b.build_id)
        .map_or(a.path == b.path, |(a, b)| a == b)
}

/// The path is a recording's, so it may hold anything.
fn file_name(path: &str) -> String {
    let name = path
        .rsplit('/')
        .find(|part| !part.is_empty())
        .unwrap_or("unnamed")
        .replace(char::is_control, "_");
    let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
    name.strip_prefix('.')
        .map_or(name.into(), |rest| format!("_{rest}"))
}

/// The start of the build id, or without one the FNV-1a hash of the path.
fn suffix(origin: &BinaryIdentity) -> String {
    let step = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let of_path = || format!("{:08x}", origin.path.bytes().fold(0x811c_9dc5, step));
    origin
        .build_id
        .map_or_else(of_path, |id| format!("{:.8}", id.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Format;
    use ptframe_images::BuildId;

    fn names(binaries: &[(&str, &str)]) -> Vec<String> {
        let mut set = ProfileSet::default();
        for &(path, id) in binaries {
            set.add(Profile::new(
                Format::Bolt,
                BinaryIdentity {
                    path: path.into(),
                    build_id: BuildId::from_hex(id),
                },
            ));
        }
        set.into_files().into_keys().collect()
    }

    #[test]
    fn only_other_builds_of_one_name_get_suffixes() {
        assert_eq!(
            names(&[("/a/app", "1122334455"), ("/b/app", "1122334455")]),
            ["app"]
        );
        assert_eq!(
            names(&[("/a/app", "1122334455"), ("/a/app", "aabbccddee")]),
            ["app-11223344", "app-aabbccdd"]
        );
        assert_eq!(
            names(&[("/a/app", "1122334455"), ("/b/app", "1122334466")]),
            ["app-11223344", "app-11223344_"]
        );
        assert_eq!(names(&[("/a/app", ""), ("/b/app", "")]).len(), 2);
        assert_eq!(
            names(&[
                ("/b/app", ""),
                ("/b/app", "1122334455"),
                ("/a/app", "1122334455"),
                ("/a/app", "")
            ]),
            ["app"]
        );
    }

    #[test]
    fn a_name_stays_in_the_folder() {
        let paths = ["/x/..", "../../etc/passwd", "/", "a\nb", "/lib/."].map(|path| (path, ""));
        assert_eq!(names(&paths), ["_", "_.", "a_b", "passwd", "unnamed"]);
        assert_eq!(names(&[(&"é".repeat(300), "")]), ["é".repeat(100)]);
    }
}
