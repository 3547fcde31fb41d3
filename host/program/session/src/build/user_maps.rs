//! Mappings in user space.

use ptframe_images::{Machine, is_anonymous, is_jitdump};
use ptframe_perf_data::Mmap;

use super::builder::{Builder, FileName};
use super::recording::{Recording, name_to_string};
use crate::binaries::BinaryKind;
use crate::ids::{ImageId, MachineId, ThreadId};
use crate::spaces::{Mapping, MappingKind};

const MAP_HUGETLB: u32 = 0x4_0000;
/// How many of a process's mappings are looked at for each vdso, which bounds the work.
const MAX_PROBED_MAPPINGS: usize = 256;

/// A file that a process has mapped.
struct ProcessFile {
    image: ImageId,
    /// Whether it belongs to the present program, and not to one before an exec.
    is_live: bool,
}

impl Builder<'_> {
    pub(super) fn map_user(
        &mut self,
        recording: &Recording<'_>,
        machine: MachineId,
        mmap: &Mmap<'_>,
    ) {
        let name = name_to_string(mmap.path);
        let has_no_file = is_anonymous(&name) || mmap.flags & MAP_HUGETLB != 0;
        let (binary_kind, mapping_kind) = classify(&name, mmap.executable, has_no_file);
        if is_jitdump(&name) {
            self.read_jitdump(recording, machine, mmap.pid, mmap.path);
        }
        let mut offset = mmap.pgoff;
        let mut path = mmap.path.to_vec();
        let mut is_32_bit_vdso = false;
        if has_no_file {
            offset = mmap.addr;
            if mmap.executable {
                path = format!("/tmp/perf-{}.map", mmap.pid).into();
            }
        } else if name == "[vdso]" {
            offset = 0;
            let files = self.files_of_process(machine, mmap.pid);
            if let Some(names) = self.names_of_32_bit_vdso(&files, mmap.addr) {
                is_32_bit_vdso = true;
                path = self.first_listed(machine, names).unwrap_or(path);
            }
            let probed = files.iter().map(|file| file.image);
            self.vdso_probes.insert(probed.collect());
        }
        let file = FileName { machine, path };
        let mapping = Mapping {
            start: mmap.addr,
            end: mmap.addr.saturating_add(mmap.len),
            offset,
            image: self.user_image(file, mmap, binary_kind, is_32_bit_vdso),
        };
        let now = self.timeline.now();
        let (machine, spaces) = self.machine_and_spaces(machine);
        machine.note_thread(spaces, now, ThreadId::new(mmap.pid, mmap.tid));
        if let Some(space) = machine.user_space(spaces, mmap.pid) {
            spaces.map(space, now, mapping, mapping_kind);
        }
    }

    /// The files that a process has mapped, in the order of their addresses.
    fn files_of_process(&mut self, machine: MachineId, pid: i32) -> Vec<ProcessFile> {
        let (machine, spaces) = self.machine_and_spaces(machine);
        let Some(history) = machine.user_space(spaces, pid) else {
            return Vec::new();
        };
        let space = *spaces.get(*history.latest());
        let mappings = self.spaces.forest.overlaps(space.mapped, 0..u64::MAX);
        mappings
            .take(MAX_PROBED_MAPPINGS)
            .map(|(_, index)| ProcessFile {
                image: self.spaces.mapping(index).image,
                is_live: space.is_live(index),
            })
            .filter(|file| self.binaries.get(file.image).name().starts_with('/'))
            .collect()
    }

    /// Every process calls its vdso `[vdso]`, but perf lists those of 32-bit processes under other
    /// names. The result is `None` for a 64-bit process.
    ///
    /// The class is that of the first of the process's `files` that is at hand. They are opened
    /// only if the vdso's `address` is low enough for a 32-bit process.
    fn names_of_32_bit_vdso(
        &self,
        files: &[ProcessFile],
        address: u64,
    ) -> Option<&'static [&'static str]> {
        if address > u64::from(u32::MAX) {
            return None;
        }
        let live = files.iter().filter(|file| file.is_live);
        let mut images = live.map(|file| self.binaries.get(file.image).image());
        match images.find_map(|image| image.layout()) {
            Some(layout) if layout.is_64_bit => None,
            Some(layout) if layout.machine == Machine::X86_64 => Some(&["[vdsox32]"]),
            Some(_) => Some(&["[vdso32]"]),
            None => Some(&["[vdso32]", "[vdsox32]"]),
        }
    }

    /// The first of `names` that the recording has a build id for.
    fn first_listed(&self, machine: MachineId, names: &[&str]) -> Option<Vec<u8>> {
        let mut files = names.iter().map(|&name| FileName {
            machine,
            path: name.into(),
        });
        let listed = files.find(|file| self.build_ids.contains_key(file))?;
        Some(listed.path)
    }
}

/// What kind of binary a mapping has, and how it behaves in its address space.
fn classify(name: &str, executable: bool, has_no_file: bool) -> (BinaryKind, MappingKind) {
    if is_jitdump(name) {
        (BinaryKind::Data, MappingKind::FileData)
    } else if has_no_file && executable {
        (BinaryKind::Anonymous, MappingKind::Anonymous)
    } else if has_no_file {
        (BinaryKind::Data, MappingKind::AnonymousData)
    } else if !executable {
        (BinaryKind::Data, MappingKind::FileData)
    } else if is_injected_jit_code(name) {
        (BinaryKind::File, MappingKind::Generated)
    } else if name.starts_with("/memfd:") {
        // JITs that map their code twice, once to write and once to run, do so through a memfd.
        (BinaryKind::File, MappingKind::Anonymous)
    } else {
        (BinaryKind::File, MappingKind::File)
    }
}

/// `perf inject --jit` writes each function to a file `jitted-PID-INDEX.so`.
fn is_injected_jit_code(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.starts_with("jitted-") && name.ends_with(".so")
}
