//! RISC-V: RV32 and RV64.

use crate::architecture::{Architecture, PltSizes};

pub(crate) const EM_RISCV: u16 = 243;

const R_RISCV_IRELATIVE: u32 = 58;

pub(crate) struct RiscV;

impl Architecture for RiscV {
    fn has_mapping_symbols(&self) -> bool {
        true
    }

    /// `$x` and `$d` mark where code and data begin, and the first may name the code's extensions,
    /// as in `$xrv64i2p1_c2p0`. The assembler's local labels are kept for the linker to relax.
    fn is_mapping_symbol(&self, name: &[u8]) -> bool {
        matches!(
            name,
            [b'$', b'x', ..] | [b'$', b'd'] | [b'$', b'd', b'.', ..] | [b'.', b'L', ..]
        )
    }

    fn plt_sizes(&self, _entry_size: u64, _alignment: u64) -> Option<PltSizes> {
        Some(PltSizes {
            header: 32,
            stub: 16,
        })
    }

    fn is_ifunc_relocation(&self, relocation_type: u32) -> bool {
        relocation_type == R_RISCV_IRELATIVE
    }
}
