//! Mappings in user space.

use ptframe_images::{is_anonymous, is_jitdump};
use ptframe_perf_data::Mmap;

use super::builder::{Builder, FileName};
use super::recording::{Recording, name_to_string};
use crate::binaries::BinaryKind;
use crate::ids::{ImageId, MachineId, ThreadId};
use crate::spaces::{Mapping, MappingKind};

const MAP_HUGETLB: u32 = 0x4_0000;
/// How many of a process's mappings are looked at for each vdso, which bounds the work.
const MAX_PROBED_MAPPINGS: usize = 256;

impl Builder<'_> {
    pub(super) fn map_user(
        &mut self,
        recording: &Recording<'_>,
        machine: MachineId,
        mmap: &Mmap<'_>,
    ) {
        let mut name = name_to_string(mmap.path);
        let has_no_file = is_anonymous(&name) || mmap.flags & MAP_HUGETLB != 0;
        let (binary_kind, mapping_kind) = classify(&name, mmap.executable, has_no_file);
        if is_jitdump(&name) {
            self.read_jitdump(recording, machine, mmap.pid, &name);
        }
        let mut offset = mmap.pgoff;
        if has_no_file {
            offset = mmap.addr;
            if mmap.executable {
                name = format!("/tmp/perf-{}.map", mmap.pid);
            }
        } else if name == "[vdso]" {
            offset = 0;
            self.note_vdso_probes(machine, mmap.pid);
            name = self.vdso_name(machine, mmap.addr);
        }
        let file = FileName { machine, name };
        let mapping = Mapping {
            start: mmap.addr,
            end: mmap.addr.saturating_add(mmap.len),
            offset,
            image: self.user_image(file, mmap.build_id(), binary_kind),
        };
        let now = self.timeline.now();
        let (machine, spaces) = self.machine_and_spaces(machine);
        machine.note_thread(spaces, now, ThreadId::new(mmap.pid, mmap.tid));
        if let Some(space) = machine.user_space(spaces, mmap.pid) {
            spaces.map(space, now, mapping, mapping_kind);
        }
    }

    /// Notes the files that perf would go through to choose this process's vdso.
    fn note_vdso_probes(&mut self, machine: MachineId, pid: i32) {
        let (machine, spaces) = self.machine_and_spaces(machine);
        let Some(history) = machine.user_space(spaces, pid) else {
            return;
        };
        let mapped = spaces.get(*history.latest()).mapped;
        let mappings = self.spaces.forest.overlaps(mapped, 0..u64::MAX);
        let files = mappings
            .take(MAX_PROBED_MAPPINGS)
            .map(|(_, index)| self.spaces.mapping(index).image)
            .filter(|&image| self.binaries.get(image).name().starts_with('/'))
            .collect();
        self.vdso_probes.insert(files);
    }

    /// Every process calls its vdso `[vdso]`, but perf lists those of 32-bit processes under other
    /// names.
    fn vdso_name(&self, machine: MachineId, address: u64) -> String {
        if address <= u64::from(u32::MAX) {
            for name in ["[vdso32]", "[vdsox32]"] {
                let file = FileName {
                    machine,
                    name: name.into(),
                };
                if self.build_ids.contains_key(&file) {
                    return file.name;
                }
            }
        }
        "[vdso]".into()
    }

    /// The image of a file. All mappings of the same file share one.
    fn user_image(
        &mut self,
        file: FileName,
        id_in_record: Option<&[u8]>,
        kind: BinaryKind,
    ) -> ImageId {
        let build_id = self.build_id_of(&file, id_in_record);
        let key = (file, build_id);
        if let Some(&known) = self.user_images.get(&key) {
            if kind != BinaryKind::Data {
                self.binaries.get_mut(known).kind = kind;
            }
            return known;
        }
        let (file, _) = &key;
        let image = self.finder_for(file.machine).image(&file.name, build_id);
        let id = self.binaries.add(file.machine, kind, image);
        self.user_images.insert(key, id);
        id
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
