//! Where an ELF file wants its bytes in memory.

use ptframe_isa::Machine;

/// The page size that `llvm-profgen` assumes, whatever the machine.
const LLVM_PROFGEN_PAGE_SIZE: u64 = 4096;

/// A loadable segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The address that the segment is linked at (`p_vaddr`).
    pub address: u64,
    /// Where the segment starts in the file.
    pub offset: u64,
    /// The number of bytes that the file holds.
    pub file_size: u64,
    /// The number of bytes in memory, which includes `.bss`.
    pub memory_size: u64,
    /// The alignment that the segment asks for.
    pub alignment: u64,
    /// Whether the segment holds code.
    pub executable: bool,
}

impl Segment {
    /// The file offset that goes with an address in this segment.
    pub(crate) fn offset_of(&self, address: u64) -> u64 {
        self.offset.wrapping_add(address.wrapping_sub(self.address))
    }

    fn address_of(&self, offset: u64) -> u64 {
        self.address.wrapping_add(offset.wrapping_sub(self.offset))
    }
}

/// The machine, the class and the segments of an ELF file.
#[derive(Clone, Debug)]
pub struct ElfLayout {
    /// The architecture that the file is for.
    pub machine: Machine,
    /// Whether the file's class is 64-bit. For the width of its code, see [`Self::bitness`].
    pub is_64_bit: bool,
    /// Whether it is an object file or a kernel module (`ET_REL`), which has no segments.
    pub relocatable: bool,
    /// Whether it may be loaded at any page (`ET_DYN`).
    pub position_independent: bool,
    /// The loadable segments, in the file's order.
    pub segments: Vec<Segment>,
}

impl ElfLayout {
    /// The width of the file's code: 32 or 64. A 32-bit file may hold 64-bit code.
    pub fn bitness(&self) -> u8 {
        self.machine.architecture().bitness(self.is_64_bit)
    }

    /// The address that the file's own symbols and disassembly give to the byte at `offset`.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let holds = |segment: &&Segment| offset.wrapping_sub(segment.offset) < segment.file_size;
        let segment = self.segments.iter().find(holds)?;
        Some(segment.address_of(offset))
    }

    /// The inverse of [`Self::address_of`]. An address in `.bss` gives the offset that it would
    /// have.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        let holds = |segment: &&Segment| {
            address.wrapping_sub(segment.address) < segment.memory_size.max(segment.file_size)
        };
        let segment = self.segments.iter().find(holds)?;
        Some(segment.offset_of(address))
    }

    /// The lowest address that the file asks for. It is zero for most position-independent files.
    pub fn base(&self) -> u64 {
        let addresses = self.segments.iter().map(|segment| segment.address);
        addresses.min().unwrap_or(0)
    }

    /// The page at which the first executable segment starts. `llvm-profgen` counts addresses from
    /// there.
    pub fn code_base(&self) -> Option<u64> {
        let code = self.segments.iter().find(|segment| segment.executable)?;
        Some(code.address & !(LLVM_PROFGEN_PAGE_SIZE - 1))
    }
}
