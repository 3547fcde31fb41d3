//! Records about kernels: their images and modules, the code that they generate, and patches to
//! their text.

use std::sync::Arc;

use ptframe_images::Image;
use ptframe_perf_data::{BpfEvent, Ksymbol, Mmap, TextPoke};

use super::builder::{Builder, FileName};
use super::recording::{Recording, name_to_string};
use crate::binaries::BinaryKind;
use crate::ids::MachineId;
use crate::spaces::{Mapping, MappingKind};

const PERF_BPF_EVENT_PROG_LOAD: u16 = 1;
/// The type of a symbol for out-of-line code, such as a kprobe's or ftrace's trampoline.
const PERF_RECORD_KSYMBOL_TYPE_OOL: u16 = 2;

impl Builder<'_> {
    pub(super) fn map_kernel(&mut self, machine: MachineId, mmap: &Mmap<'_>) {
        self.ensure_machine(machine);
        let file = FileName {
            machine,
            path: mmap.path.into(),
        };
        let build_id = self.build_ids_of(&file, mmap.build_id()).pop();
        let kernel = self.kernels.entry(machine).or_default();
        kernel.add_mapping(name_to_string(mmap.path), mmap, build_id);
    }

    /// Applies a KSYMBOL record, which names or removes code that the kernel has generated.
    pub(super) fn kernel_symbol(&mut self, machine: MachineId, symbol: &Ksymbol<'_>) {
        let now = self.timeline.now();
        if symbol.unregisters() {
            let (machine, spaces) = self.machine_and_spaces(machine);
            spaces.unmap_generated(&mut machine.kernel, now, symbol.addr);
            return;
        }
        let name = name_to_string(symbol.name);
        let size = u64::from(symbol.len);
        let image = Image::from_symbol(&name, size, &name);
        let image = self
            .binaries
            .add(machine, BinaryKind::KernelGenerated, image);
        let is_known_to_have_no_file = symbol.kind == PERF_RECORD_KSYMBOL_TYPE_OOL
            || name.starts_with("bpf_trampoline_")
            || name.starts_with("bpf_dispatcher_");
        self.binaries.get_mut(image).has_offsets = !is_known_to_have_no_file;
        let mapping = Mapping {
            start: symbol.addr,
            end: symbol.addr.saturating_add(size),
            offset: 0,
            image,
        };
        let (machine, spaces) = self.machine_and_spaces(machine);
        spaces.map(&mut machine.kernel, now, mapping, MappingKind::Generated);
    }

    /// Gives the functions of a BPF program their code. The event follows their KSYMBOL records,
    /// and says which program they belong to.
    pub(super) fn bpf_event(
        &mut self,
        recording: &Recording<'_>,
        machine: MachineId,
        event: &BpfEvent,
    ) {
        let (machine, _) = self.machine_and_spaces(machine);
        let kernel = *machine.kernel.latest();
        if event.kind != PERF_BPF_EVENT_PROG_LOAD {
            return;
        }
        let Some(functions) = recording.bpf_programs.get(&event.id) else {
            return;
        };
        for function in functions {
            let (_, Some(index)) = self.spaces.find(self.spaces.get(kernel), function.address)
            else {
                continue;
            };
            let mapping = self.spaces.mapping(index);
            let binary = self.binaries.get_mut(mapping.image);
            if mapping.start == function.address && binary.bytes().is_err() {
                let image = Image::from_code(binary.name(), function.code.into(), binary.name());
                binary.image = Arc::new(image);
                binary.has_offsets = false;
            }
        }
    }

    pub(super) fn text_poke(&mut self, machine: MachineId, poke: &TextPoke<'_>) {
        let now = self.timeline.now();
        let (machine, spaces) = self.machine_and_spaces(machine);
        spaces.patch(&mut machine.kernel, now, poke.addr, poke.old, poke.new);
    }
}
