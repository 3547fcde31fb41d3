//! Tells what an earlier run has written in an archive from what the user has added.

use crate::manifest::{InnerPath, Manifest};
use crate::names::{FILES, GUEST_RECORDING, MANIFEST, is_part_of_perf_folder, recording_name};
use ptframe_inputs::Kind;
use rustc_hash::FxHashSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Whether `entry`, at the top of an archive, holds nothing but what [`gather`](crate::gather())
/// has written. Only then may a new archive take its place.
pub fn is_part_of_archive(entry: &Path) -> bool {
    let (Some(folder), Some(name)) = (entry.parent(), entry.file_name()) else {
        return false;
    };
    let Ok(manifest) = Manifest::read(folder) else {
        return false;
    };
    let recording = &manifest.recording;
    match name.to_str().unwrap_or_default() {
        MANIFEST => true,
        GUEST_RECORDING => manifest.guest_data.is_some() && is_perf_recording(entry),
        FILES => {
            let copies = copies(&manifest, folder);
            all_files(entry, &|file| copies.contains(file))
        }
        name if name != recording_name(recording.kind) || name != recording.file.0 => false,
        _ if recording.kind == Kind::Snapshot => {
            // A snapshot's files are not listed, but the manifest was written after them.
            let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
            let written = modified(&folder.join(MANIFEST));
            all_files(entry, &|file| modified(file) <= written)
        }
        _ => is_perf_recording(entry),
    }
}

/// Whether `path` is a file, or a folder with only the entries that perf makes.
fn is_perf_recording(path: &Path) -> bool {
    let Ok(entries) = fs::read_dir(path) else {
        return path.is_file();
    };
    let mut names = entries.flatten().map(|entry| entry.file_name());
    names.all(|name| is_part_of_perf_folder(&name.to_string_lossy()))
}

/// Returns the files that the manifest lists at places that `Store` would choose: `files/N/NAME`.
fn copies(manifest: &Manifest, folder: &Path) -> FxHashSet<PathBuf> {
    let mut listed: Vec<InnerPath> = Vec::new();
    for image in &manifest.images {
        listed.push(image.file.clone());
        listed.extend(image.debug_files.iter().cloned());
    }
    for placement in &manifest.placements {
        listed.push(placement.file.clone());
    }
    listed.extend(manifest.sources.iter().map(|source| source.file.clone()));
    let guests = manifest.guests.iter().map(|guest| &guest.kernel);
    for kernel in guests.chain([&manifest.kernel]) {
        listed.extend(kernel.vmlinux.clone());
        listed.extend(kernel.modules.clone());
        if let Some(kallsyms) = &kernel.kallsyms {
            let kcore = Path::new(&kallsyms.0).with_file_name("kcore");
            listed.push(InnerPath(kcore.to_string_lossy().into()));
            listed.push(kallsyms.clone());
        }
    }
    listed.retain(|place| {
        let parts: Vec<_> = place.0.split('/').collect();
        matches!(parts[..], [FILES, number, _] if number.parse::<usize>().is_ok())
    });
    listed.iter().map(|place| place.under(folder)).collect()
}

/// Whether all that is at or below `path` is folders, and regular files that pass `test`.
fn all_files(path: &Path, test: &dyn Fn(&Path) -> bool) -> bool {
    if path.is_symlink() {
        return false;
    }
    match fs::read_dir(path) {
        Ok(mut entries) => entries.all(|entry| entry.is_ok_and(|it| all_files(&it.path(), test))),
        Err(_) => path.is_file() && test(path),
    }
}
