//! The kernels' own images and modules, which are opened only when a trace first goes there.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ptframe_images::UsedFile;
use rustc_hash::FxHashMap;

use crate::Session;
use crate::binaries::{Binary, BinaryKind, ImageId};
use crate::machine::MachineId;
use crate::notes::Topic;
use crate::spaces::Mapping;

pub(crate) struct Kernel {
    pub files: ptframe_images::Kernel,
    /// Where user space ends.
    pub lowest_address: u64,
}

/// What opening the kernels finds out. All are opened at once, so that ids do not depend on who asks first.
#[derive(Default)]
pub(crate) struct OpenKernels {
    /// Their ids follow those of all other binaries.
    pub binaries: Vec<Binary>,
    /// Sorted and disjoint.
    maps: BTreeMap<MachineId, Vec<Mapping>>,
}

impl OpenKernels {
    pub fn has_maps(&self, machine: MachineId) -> bool {
        self.maps.contains_key(&machine)
    }

    /// The mapping at `address`, and how far around it the answer is the same.
    pub fn find(&self, machine: MachineId, address: u64) -> (Range<u64>, Option<Mapping>) {
        let maps = self.maps.get(&machine).map_or(&[][..], Vec::as_slice);
        let (before, after) = maps.split_at(maps.partition_point(|map| map.start <= address));
        match before.last() {
            Some(map) if address < map.end => (map.range(), Some(*map)),
            last => (
                last.map_or(0, |map| map.end)..after.first().map_or(u64::MAX, |map| map.start),
                None,
            ),
        }
    }
}

impl Session {
    /// Where the host's kernel changes thread: the address of `__switch_to`. It reads the kernel's symbols.
    pub fn switch_address(&self) -> Option<u64> {
        *self.switch_address.get_or_init(|| {
            self.open_kernels()
                .maps
                .get(&MachineId::Host)?
                .iter()
                .find_map(|map| {
                    let binary = self
                        .image(map.image)
                        .filter(|binary| binary.kind == BinaryKind::Kernel)?;
                    // Kernel names are not mangled, so the linker's names spare demangling the whole table.
                    let symbol = binary
                        .image
                        .symbols()
                        .iter()
                        .find(|symbol| symbol.linkage_name() == "__switch_to")?;
                    Some(map.address_of(symbol.start))
                        .filter(|address| map.range().contains(address))
                })
        })
    }

    /// Each kernel's vmlinux, kallsyms, kcore and list of modules, as far as they are used. It opens the kernels.
    pub fn kernel_files(&self) -> impl Iterator<Item = (MachineId, &UsedFile)> {
        self.kernels.iter().flat_map(|(&machine, kernel)| {
            kernel.files.files().iter().map(move |file| (machine, file))
        })
    }

    pub(crate) fn open_kernels(&self) -> &OpenKernels {
        self.open_kernels.get_or_init(|| {
            let mut open = OpenKernels::default();
            let mut ids = FxHashMap::default();
            for (&machine, kernel) in &self.kernels {
                for map in kernel.files.maps() {
                    let image = *ids.entry(Arc::as_ptr(&map.image)).or_insert_with(|| {
                        let id = ImageId((self.binaries.0.len() + open.binaries.len()) as u32);
                        let is_kernel = is_kernel_itself(map.image.name());
                        let kind = if is_kernel {
                            BinaryKind::Kernel
                        } else {
                            BinaryKind::Module
                        };
                        open.binaries.push(Binary {
                            id,
                            machine,
                            kind,
                            image: map.image.clone(),
                            missing: None,
                            has_offsets: true,
                        });
                        id
                    });
                    let mapping = Mapping {
                        start: map.start,
                        end: map.end,
                        offset: map.offset,
                        image,
                    };
                    open.maps.entry(machine).or_default().push(mapping);
                }
            }
            let problems: Vec<_> = self
                .kernels
                .values()
                .flat_map(|kernel| kernel.files.problems())
                .map(ToString::to_string)
                .collect();
            if let Some(problem) = problems.first() {
                self.notes.add(
                    Topic::KernelImage,
                    &format!("a kernel's file cannot be used: {problem}"),
                );
            }
            open
        })
    }
}

/// Whether an image is (a section of) the kernel, and not a module.
fn is_kernel_itself(name: &str) -> bool {
    name.starts_with("[kernel")
        || name.starts_with("[guest.kernel")
        || name.contains("vmlinu") && !name.contains(".ko")
}
