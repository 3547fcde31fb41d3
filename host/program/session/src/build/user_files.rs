//! Tells the files that user space maps apart, and gives each one image.
//!
//! A path is not enough: a container has its own file there, and an upgrade replaces one. An MMAP2
//! record has either the file's build id or its inode. With inodes, the header lists build ids by
//! path alone.

use std::sync::Arc;

use ptframe_images::{BuildId, MappedFile};
use ptframe_perf_data::{FileIdentity, Mmap};
use rustc_hash::FxHashMap;

use super::builder::{Builder, FileName};
use crate::binaries::BinaryKind;
use crate::ids::{ImageId, MachineId};

/// The files that user space has mapped so far.
#[derive(Default)]
pub(super) struct UserFiles {
    images: FxHashMap<FileKey, ImageId>,
    /// What each image was made from.
    descriptions: FxHashMap<ImageId, MappedFile>,
    /// The first image of each path that is known by its inode.
    first_with_inode: FxHashMap<FileName, ImageId>,
}

/// All mappings with the same key share an image.
#[derive(PartialEq, Eq, Hash)]
struct FileKey {
    name: FileName,
    build_ids: Vec<BuildId>,
    inode: Option<u64>,
    is_32_bit_vdso: bool,
}

impl Builder<'_> {
    /// The image of the file that `mmap` maps, under the path `name`.
    pub(super) fn user_image(
        &mut self,
        name: FileName,
        mmap: &Mmap<'_>,
        kind: BinaryKind,
        is_32_bit_vdso: bool,
    ) -> ImageId {
        let key = FileKey {
            build_ids: self.build_ids_of(&name, mmap.build_id()),
            inode: inode_of(&name, mmap),
            name,
            is_32_bit_vdso,
        };
        let machine = key.name.machine;
        let known = self.user_files.images.get(&key).copied();
        let id = known.unwrap_or_else(|| self.add_user_file(key, mmap, kind));
        if kind == BinaryKind::Data {
            return id;
        }
        self.binaries.get_mut(id).kind = kind;
        if self.user_files.descriptions[&id].code_offsets.is_none() {
            self.describe_again(machine, id, |file| note_code(file, mmap));
        }
        id
    }

    fn add_user_file(&mut self, key: FileKey, mmap: &Mmap<'_>, kind: BinaryKind) -> ImageId {
        let machine = key.name.machine;
        let mut file = MappedFile {
            path: key.name.path.clone(),
            build_ids: key.build_ids.clone(),
            inode: key.inode,
            shares_path: key.inode.is_some() && key.build_ids.len() > 1,
            is_64_bit: key.is_32_bit_vdso.then_some(false),
            code_offsets: None,
            pid: Some(mmap.pid),
        };
        if kind != BinaryKind::Data {
            note_code(&mut file, mmap);
        }
        if key.inode.is_some()
            && let Some(&first) = self.user_files.first_with_inode.get(&key.name)
        {
            file.shares_path = true;
            if !self.user_files.descriptions[&first].shares_path {
                self.describe_again(machine, first, |first| first.shares_path = true);
            }
        }
        let image = self.finder_for(machine).mapped_image(file.clone());
        let id = self.binaries.add(machine, kind, image);
        if key.inode.is_some() {
            let first_with_inode = &mut self.user_files.first_with_inode;
            first_with_inode.entry(key.name.clone()).or_insert(id);
        }
        self.user_files.descriptions.insert(id, file);
        self.user_files.images.insert(key, id);
        id
    }

    /// Replaces an image when more has become known of its file.
    fn describe_again(
        &mut self,
        machine: MachineId,
        id: ImageId,
        change: impl FnOnce(&mut MappedFile),
    ) {
        let finder = self.finder_for(machine);
        if let Some(file) = self.user_files.descriptions.get_mut(&id) {
            change(file);
            self.binaries.get_mut(id).image = Arc::new(finder.mapped_image(file.clone()));
        }
    }
}

/// Notes what a file's first mapping as code tells about it.
fn note_code(file: &mut MappedFile, mmap: &Mmap<'_>) {
    file.code_offsets = Some(mmap.pgoff..mmap.pgoff.saturating_add(mmap.len));
    if mmap.addr > u64::from(u32::MAX) {
        file.is_64_bit = Some(true);
    }
}

/// The inode of a file that may still be at its path. The device is left out, because each mount of
/// an overlay has its own.
fn inode_of(name: &FileName, mmap: &Mmap<'_>) -> Option<u64> {
    let FileIdentity::Inode {
        inode: inode @ 1.., ..
    } = mmap.file
    else {
        return None;
    };
    let is_renamed = name.path != mmap.path;
    let is_in_memory = mmap.path.starts_with(b"/memfd:") || !mmap.path.starts_with(b"/");
    let is_deleted = mmap.path.ends_with(b" (deleted)");
    (!is_renamed && !is_in_memory && !is_deleted).then_some(inode)
}
