//! The profiles of several binaries, and the names of their files.

use crate::profile::{BinaryIdentity, Profile};
use ptframe_images::BuildId;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// The longest name of a profile. It leaves room for a suffix within a file name's 255 bytes.
const MAX_NAME_BYTES: usize = 200;

/// The profiles of any number of binaries. Those of the same binary are summed.
#[derive(Default)]
pub struct ProfileSet(BTreeMap<String, SameNamed>);

/// The profiles of the binaries that have one name. They have an index, because thousands may be
/// called `a.out` or `build-script-build`.
#[derive(Default)]
struct SameNamed {
    profiles: Vec<Profile>,
    /// The profiles that have, or have had, each key.
    by_key: FxHashMap<Key, BTreeSet<usize>>,
}

/// Something by which a binary's profile is found again.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    BuildId(BuildId),
    Path(String),
    PathWithoutBuildId(String),
}

impl SameNamed {
    /// Finds the first profile of the same binary.
    fn find(&self, origin: &BinaryIdentity) -> Option<usize> {
        let keys = match origin.build_id {
            Some(id) => vec![
                Key::BuildId(id),
                Key::PathWithoutBuildId(origin.path.clone()),
            ],
            None => vec![Key::Path(origin.path.clone())],
        };
        let is_same = |&index: &usize| is_same_binary(&self.profiles[index].origin, origin);
        keys.iter()
            .filter_map(|key| self.by_key.get(key)?.iter().copied().find(is_same))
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
        let exact_key = match build_id {
            Some(id) => Key::BuildId(id),
            None => Key::PathWithoutBuildId(path.clone()),
        };
        for key in [Key::Path(path), exact_key] {
            self.by_key.entry(key).or_default().insert(index);
        }
    }
}

impl ProfileSet {
    /// Adds a profile. A build that ran under several paths, as in containers, gets one profile.
    pub fn add(&mut self, profile: Profile) {
        self.0
            .entry(file_name(&profile.origin.path))
            .or_default()
            .add(profile);
    }

    /// Whether it has no profile.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives each profile the name of its file. Binaries that share a name get a suffix that is the
    /// same on every machine.
    pub fn into_files(self) -> BTreeMap<String, Profile> {
        let mut files = BTreeMap::new();
        for (name, SameNamed { profiles, .. }) in self.0 {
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
    match a.build_id.zip(b.build_id) {
        Some((a, b)) => a == b,
        None => a.path == b.path,
    }
}

/// Makes a safe file name from a path. The path comes from a recording, so it may hold anything.
fn file_name(path: &str) -> String {
    let name = path
        .rsplit('/')
        .find(|part| !part.is_empty())
        .unwrap_or("unnamed")
        .replace(char::is_control, "_");
    let name = ptframe_text::head(&name, MAX_NAME_BYTES);
    match name.strip_prefix('.') {
        Some(rest) => format!("_{rest}"),
        None => name.into(),
    }
}

/// Returns the start of the build id, or without one the FNV-1a hash of the path.
fn suffix(origin: &BinaryIdentity) -> String {
    const FNV_OFFSET_BASIS: u32 = 0x811c_9dc5;
    const FNV_PRIME: u32 = 0x0100_0193;
    if let Some(id) = origin.build_id {
        return format!("{:.8}", id.to_string());
    }
    let mut hash = FNV_OFFSET_BASIS;
    for byte in origin.path.bytes() {
        hash = (hash ^ u32::from(byte)).wrapping_mul(FNV_PRIME);
    }
    format!("{hash:08x}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Format;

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
