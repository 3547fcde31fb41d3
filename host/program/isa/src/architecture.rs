//! The questions that each architecture answers about its ELF files.

use std::ops::Range;

/// How compilers, linkers and Linux use one architecture.
///
/// The default of each method is the answer for a machine of which nothing special is known.
pub trait Architecture: Sync {
    /// The width of the code in an ELF file of the given class: 32 or 64.
    fn bitness(&self, is_64_bit_file: bool) -> u8 {
        if is_64_bit_file { 64 } else { 32 }
    }

    /// Whether symbol tables hold mapping symbols. If not, a reader need not look at any name.
    fn has_mapping_symbols(&self) -> bool {
        false
    }

    /// Whether a symbol only marks where an instruction set, or data, begins.
    fn is_mapping_symbol(&self, _name: &[u8]) -> bool {
        false
    }

    /// The address of a function's first instruction, given the value of its symbol.
    fn function_address(&self, symbol_value: u64) -> u64 {
        symbol_value
    }

    /// How the procedure linkage table (PLT) is arranged.
    fn plt_form(&self) -> PltForm {
        PltForm::default()
    }

    /// The sizes in a PLT section, given its `sh_entsize` and `sh_addralign`. `None` if they are
    /// not known.
    fn plt_sizes(&self, entry_size: u64, _alignment: u64) -> Option<PltSizes> {
        if entry_size == 0 {
            return None;
        }
        Some(PltSizes {
            header: entry_size,
            stub: entry_size,
        })
    }

    /// The distance from the start of a PLT stub to the GOT slot that it jumps through. `None` if
    /// the stub's code is not understood.
    fn distance_to_got_slot(&self, _stub: &[u8]) -> Option<i64> {
        None
    }

    /// Whether a PLT relocation of this type has the address of an IFUNC resolver as its addend.
    fn is_ifunc_relocation(&self, _relocation_type: u32) -> bool {
        false
    }

    /// How to apply a relocation of this type to a kernel module's code. `None` for the types that
    /// no direct call or jump has.
    fn branch_patcher(&self, _relocation_type: u32) -> Option<BranchPatcher> {
        None
    }

    /// Which bytes of `code` are the call or jump that a relocation at `place` belongs to. `None`
    /// if the instruction there is another one.
    fn branch_at(&self, _code: &[u8], _place: usize) -> Option<Range<usize>> {
        None
    }

    /// The no-op that Linux puts in place of a call of the profiling hook.
    fn no_op_for_call(&self) -> &'static [u8] {
        &[]
    }

    /// The stubs through which a module reaches far targets, in a kernel of this major and minor
    /// version.
    fn module_plt(&self, _linux_version: (u32, u32)) -> Option<ModulePlt> {
        None
    }

    /// How to find the second mapping that a kernel with page table isolation has of its entry
    /// code, if there is one for all CPUs.
    fn entry_alias(&self) -> Option<EntryAlias> {
        None
    }

    /// Where Linux maps its system call entry for each CPU, in the versions that do so.
    fn entry_trampolines(&self) -> Option<EntryTrampolines> {
        None
    }
}

/// How an architecture's PLT differs from the simplest one. That is a single section `.plt`, with a
/// header and then one stub for each entry of `.rela.plt`, in the same order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PltForm {
    /// Whether the stubs are in the order of their GOT slots, and not of the relocations.
    pub in_slot_order: bool,
    /// The section that, if the file has it, holds the stubs that the program calls. `.plt` then
    /// serves only the first call of each function.
    pub second_section: Option<&'static str>,
    /// The section with the stubs whose slots are filled at load time, and not at the first call.
    pub eager_section: Option<&'static str>,
}

/// The sizes of the parts of a PLT section, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PltSizes {
    /// The size of the code at the start, which calls the dynamic linker.
    pub header: u64,
    /// The size of each stub.
    pub stub: u64,
}

/// Writes a branch's target into `code`, which starts at the place of the relocation.
///
/// `distance` is from that place to the target, and includes the addend. If the target is out of
/// the instruction's reach, or `code` is too short, nothing is written.
pub type BranchPatcher = fn(code: &mut [u8], distance: i64);

/// The places at which a kernel maps its system call entry a second time, once for each CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryTrampolines {
    /// The names that vmlinux may have for the code.
    pub symbols: &'static [&'static str],
    /// The address of the first CPU's mapping.
    pub first_address: u64,
    /// The distance from one CPU's mapping to the next.
    pub stride: u64,
    /// The size of each mapping.
    pub size: u64,
}

/// The table of stubs that the kernel's loader fills in a module's `.plt`, for the branches whose
/// targets are out of reach.
#[derive(Clone, Copy, Debug)]
pub struct ModulePlt {
    /// How far a direct branch reaches in either direction.
    pub reach: i64,
    /// The alignment that the loader gives to the section.
    pub alignment: u64,
    /// The size of each stub.
    pub stub_size: u64,
    /// How many stubs lead to ftrace. They have a section of their own.
    pub ftrace_stubs: u64,
    /// Makes the stub at `address` that jumps to `target`.
    pub stub: fn(address: u64, target: u64) -> Vec<u8>,
}

/// The symbols that lead to the second mapping of a kernel's entry code. Its address depends on the
/// kernel's version and configuration, and no list has it, but the kernel's code holds it.
#[derive(Clone, Copy, Debug)]
pub struct EntryAlias {
    /// The symbol at the start of the code that is mapped twice.
    pub start: &'static str,
    /// The symbol at its end.
    pub end: &'static str,
    /// The function that jumps to the second mapping.
    pub jumper: &'static str,
    /// If the kernel has this symbol, `jumper` holds its second address, and not that of `start`.
    pub target: &'static str,
    /// Finds that address in the code from `jumper` on.
    pub address_in: fn(code: &[u8]) -> Option<u64>,
}
