//! Mappings in user space.

use ptframe_images::{BuildId, is_anonymous, is_jitdump};
use ptframe_perf_data::Mmap;

use super::{Builder, Source, text};
use crate::binaries::{BinaryKind, ImageId};
use crate::machine::MachineId;
use crate::spaces::{Content, Mapping};

const MAP_HUGETLB: u32 = 0x4_0000;
/// Bounds the work for each vdso.
const MAX_PROBES: usize = 256;

impl Builder<'_> {
    pub(super) fn map_user(&mut self, source: &Source<'_>, machine: MachineId, mmap: &Mmap<'_>) {
        let mut name = text(mmap.path);
        let mut offset = mmap.pgoff;
        let has_no_file = is_anonymous(&name) || mmap.flags & MAP_HUGETLB != 0;
        let (kind, content) = match mmap.executable {
            _ if is_jitdump(&name) => {
                self.read_jitdump(source, machine, mmap.pid, &name);
                (BinaryKind::Data, Content::FileData)
            }
            true if has_no_file => (BinaryKind::Anonymous, Content::Anonymous),
            false if has_no_file => (BinaryKind::Data, Content::AnonymousData),
            true if is_injected_jit_code(&name) => (BinaryKind::File, Content::Generated),
            // JITs that map their code twice, once to write and once to run, do so through a memfd.
            true if name.starts_with("/memfd:") => (BinaryKind::File, Content::Anonymous),
            true => (BinaryKind::File, Content::File),
            false => (BinaryKind::Data, Content::FileData),
        };
        if has_no_file {
            offset = mmap.addr;
            if mmap.executable {
                name = format!("/tmp/perf-{}.map", mmap.pid);
            }
        } else if name == "[vdso]" {
            offset = 0;
            self.note_probes(machine, mmap.pid);
            name = self.vdso_name(machine, mmap.addr);
        }
        let image = self.user_image(machine, name, mmap.build_id().and_then(BuildId::new), kind);
        let mapping = Mapping {
            start: mmap.addr,
            end: mmap.addr.saturating_add(mmap.len),
            offset,
            image,
        };
        let now = self.timeline.now();
        let (machine, spaces) = self.machine(machine);
        machine.see_thread(spaces, now, mmap.pid, mmap.tid);
        if let Some(space) = machine.user_space(spaces, mmap.pid) {
            spaces.map(space, now, mapping, content);
        }
    }

    fn note_probes(&mut self, machine: MachineId, pid: i32) {
        let (machine, spaces) = self.machine(machine);
        let Some(space) = machine
            .user_space(spaces, pid)
            .map(|history| *history.latest())
        else {
            return;
        };
        let mapped = self
            .spaces
            .forest
            .overlaps(self.spaces.get(space).mapped, 0..u64::MAX)
            .take(MAX_PROBES);
        let images = mapped.map(|(_, index)| self.spaces.mappings[index as usize].0.image);
        self.probes.insert(
            images
                .filter(|&image| self.binaries.get(image).name().starts_with('/'))
                .collect(),
        );
    }

    /// Every process calls its vdso `[vdso]`, but perf lists those of 32-bit processes under other names.
    fn vdso_name(&self, machine: MachineId, address: u64) -> String {
        let is_listed = |name: &&str| self.build_ids.contains_key(&(machine, (*name).into()));
        let compatible = ["[vdso32]", "[vdsox32]"]
            .into_iter()
            .find(is_listed)
            .filter(|_| address >> 32 == 0);
        compatible.unwrap_or("[vdso]").into()
    }

    /// Mappings of the same file share an image.
    fn user_image(
        &mut self,
        machine: MachineId,
        name: String,
        id: Option<BuildId>,
        kind: BinaryKind,
    ) -> ImageId {
        let listed = (machine, name);
        let id = id.or_else(|| self.build_ids.get(&listed).copied());
        let key = (machine, listed.1, id);
        if let Some(&known) = self.known_images.get(&key) {
            if kind != BinaryKind::Data {
                self.binaries.get_mut(known).kind = kind;
            }
            return known;
        }
        let image = self
            .binaries
            .add(machine, kind, self.finder_for(machine).image(&key.1, id));
        self.known_images.insert(key, image);
        image
    }
}

/// `perf inject --jit` writes each function to a file `jitted-PID-INDEX.so`.
fn is_injected_jit_code(path: &str) -> bool {
    path.rsplit('/')
        .next()
        .is_some_and(|name| name.starts_with("jitted-") && name.ends_with(".so"))
}
