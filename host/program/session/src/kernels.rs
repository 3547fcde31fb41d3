//! The kernels' own images and modules, which are opened only when a trace first goes there.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ptframe_images::Image;
use rustc_hash::FxHashMap;

use crate::binaries::{Binary, BinaryKind};
use crate::ids::{ImageId, MachineId};
use crate::spaces::Mapping;

/// The lowest kernel address of a 64-bit machine.
pub(crate) const UPPER_HALF: u64 = 1 << 63;

/// The kernel of one machine.
pub(crate) struct Kernel {
    pub address_space: ptframe_images::Kernel,
    /// Where user space ends.
    pub lowest_address: u64,
}

/// The binaries and mappings of all kernels. They are opened all at once, so that their ids do not
/// depend on who asks first.
pub(crate) struct OpenKernels {
    /// The id of the first of `binaries`. They follow all other binaries of the session.
    first_id: usize,
    binaries: Vec<Binary>,
    /// Each machine's mappings, sorted and without overlaps.
    maps: BTreeMap<MachineId, Vec<Mapping>>,
}

impl OpenKernels {
    pub fn new(kernels: &BTreeMap<MachineId, Kernel>, first_id: usize) -> Self {
        let mut open = Self {
            first_id,
            binaries: Vec::new(),
            maps: BTreeMap::new(),
        };
        // Several mappings may share an image, which then gets one id.
        let mut ids = FxHashMap::default();
        for (&machine, kernel) in kernels {
            for map in kernel.address_space.maps() {
                let image = *ids
                    .entry(Arc::as_ptr(&map.image))
                    .or_insert_with(|| open.add_binary(machine, &map.image));
                open.maps.entry(machine).or_default().push(Mapping {
                    start: map.start,
                    end: map.end,
                    offset: map.offset,
                    image,
                });
            }
        }
        open
    }

    fn add_binary(&mut self, machine: MachineId, image: &Arc<Image>) -> ImageId {
        let id = ImageId((self.first_id + self.binaries.len()) as u32);
        let kind = kind_of(image);
        self.binaries
            .push(Binary::new(id, machine, kind, image.clone()));
        id
    }

    pub fn binary(&self, id: ImageId) -> Option<&Binary> {
        let index = (id.0 as usize).checked_sub(self.first_id)?;
        self.binaries.get(index)
    }

    pub fn has_maps(&self, machine: MachineId) -> bool {
        self.maps.contains_key(&machine)
    }

    /// The range around `address` for which the answer is the same, and the mapping there.
    pub fn find(&self, machine: MachineId, address: u64) -> (Range<u64>, Option<Mapping>) {
        let maps = self.maps.get(&machine).map_or(&[][..], Vec::as_slice);
        let (before, after) = maps.split_at(maps.partition_point(|map| map.start <= address));
        if let Some(map) = before.last()
            && address < map.end
        {
            return (map.range(), Some(*map));
        }
        let hole_start = before.last().map_or(0, |map| map.end);
        let hole_end = after.first().map_or(u64::MAX, |map| map.start);
        (hole_start..hole_end, None)
    }

    /// The address of a symbol of the host's kernel. Modules are not searched.
    pub fn host_address_of(&self, name: &str) -> Option<u64> {
        Some(self.function(MachineId::Host, name)?.start)
    }

    /// The addresses of a function of a machine's kernel. Modules are not searched.
    pub fn function(&self, machine: MachineId, name: &str) -> Option<Range<u64>> {
        for map in self.maps.get(&machine)? {
            let binary = self.binary(map.image)?;
            if binary.kind != BinaryKind::Kernel {
                continue;
            }
            // Kernel names are not mangled, so the linker's names spare demangling the whole table.
            if let Some(symbol) = binary.image.symbols().by_linkage_name(name) {
                let address = map.address_of(symbol.start);
                if map.range().contains(&address) {
                    return Some(address..map.address_of(symbol.end));
                }
            }
        }
        None
    }
}

/// Tells the kernel itself, or a section of it, from a module.
pub(crate) fn kind_of(image: &Image) -> BinaryKind {
    let name = image.name();
    let is_vmlinux = name.contains("vmlinu") && !name.contains(".ko");
    if name.starts_with("[kernel") || name.starts_with("[guest.kernel") || is_vmlinux {
        BinaryKind::Kernel
    } else {
        BinaryKind::Module
    }
}
