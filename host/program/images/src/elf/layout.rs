//! Where an ELF file wants its bytes in memory.

use object::elf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    X86,
    X86_64,
    Arm,
    Arm64,
    /// Any other `e_machine`.
    Other(u16),
}

impl Machine {
    pub(super) fn from_elf(machine: elf::Machine) -> Self {
        match machine {
            elf::EM_386 => Self::X86,
            elf::EM_X86_64 => Self::X86_64,
            elf::EM_ARM => Self::Arm,
            elf::EM_AARCH64 => Self::Arm64,
            other => Self::Other(other.0),
        }
    }
}

/// A loadable segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub address: u64,
    pub offset: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub alignment: u64,
    pub executable: bool,
}

#[derive(Clone, Debug)]
pub struct ElfLayout {
    pub machine: Machine,
    /// The file's class. x32 programs are 32-bit files of 64-bit code.
    pub is_64_bit: bool,
    /// An object file or a kernel module (`ET_REL`), which has no segments.
    pub relocatable: bool,
    pub segments: Vec<Segment>,
}

impl ElfLayout {
    /// The address that the file's own symbols and disassembly give to the byte at `offset`.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let holds = |segment: &&Segment| offset.wrapping_sub(segment.offset) < segment.file_size;
        self.segments.iter().find(holds).map(|segment| {
            segment
                .address
                .wrapping_add(offset.wrapping_sub(segment.offset))
        })
    }

    /// The inverse of [`Self::address_of`]. An address in `.bss` gives the offset that it would have.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        let holds = |segment: &&Segment| {
            address.wrapping_sub(segment.address) < segment.memory_size.max(segment.file_size)
        };
        self.segments.iter().find(holds).map(|segment| {
            segment
                .offset
                .wrapping_add(address.wrapping_sub(segment.address))
        })
    }

    /// The lowest address that the file asks for: zero for most position-independent files.
    pub fn base(&self) -> u64 {
        self.segments
            .iter()
            .map(|segment| segment.address)
            .min()
            .unwrap_or(0)
    }

    /// The page at which the first executable segment starts, from which `llvm-profgen` counts addresses.
    pub fn code_base(&self) -> Option<u64> {
        self.segments
            .iter()
            .find(|segment| segment.executable)
            .map(|segment| segment.address & !0xfff)
    }
}
