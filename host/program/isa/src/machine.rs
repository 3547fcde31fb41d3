//! The list of the architectures, by ELF's `e_machine`.

use std::fmt;

use crate::architecture::Architecture;
use crate::{arm, riscv, x86};

/// The architecture that an ELF file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    /// 32-bit x86.
    X86,
    /// x86-64, which includes x32.
    X86_64,
    /// 32-bit Arm, with A32 and T32 code.
    Arm,
    /// AArch64.
    Arm64,
    /// RV32 and RV64.
    RiscV,
    /// Any other `e_machine`.
    Other(u16),
}

impl Machine {
    /// The machine that an ELF header's `e_machine` names.
    pub fn from_elf(e_machine: u16) -> Self {
        match e_machine {
            x86::EM_386 => Self::X86,
            x86::EM_X86_64 => Self::X86_64,
            arm::EM_ARM => Self::Arm,
            arm::EM_AARCH64 => Self::Arm64,
            riscv::EM_RISCV => Self::RiscV,
            other => Self::Other(other),
        }
    }

    /// The machine that `uname -m` names, if it is one that has a module.
    pub fn from_uname(name: &str) -> Option<Self> {
        match name {
            "i386" | "i486" | "i586" | "i686" => Some(Self::X86),
            "x86_64" => Some(Self::X86_64),
            "aarch64" | "arm64" => Some(Self::Arm64),
            "riscv32" | "riscv64" => Some(Self::RiscV),
            _ if name.starts_with("arm") => Some(Self::Arm),
            _ => None,
        }
    }

    /// What `uname -m` calls it, given the class of one of its ELF files.
    pub fn uname(self, is_64_bit: bool) -> Option<&'static str> {
        match self {
            Self::X86 => Some("i686"),
            Self::X86_64 => Some("x86_64"),
            Self::Arm => Some("arm"),
            Self::Arm64 => Some("aarch64"),
            Self::RiscV if is_64_bit => Some("riscv64"),
            Self::RiscV => Some("riscv32"),
            Self::Other(_) => None,
        }
    }

    /// Whether one CPU can run the code of both machines.
    pub fn is_related_to(self, other: Self) -> bool {
        let widest = |machine| match machine {
            Self::X86 => Self::X86_64,
            Self::Arm => Self::Arm64,
            _ => machine,
        };
        widest(self) == widest(other)
    }

    /// What is known of this machine.
    pub fn architecture(self) -> &'static dyn Architecture {
        match self {
            Self::X86 => &x86::X86,
            Self::X86_64 => &x86::X86_64,
            Self::Arm => &arm::Arm,
            Self::Arm64 => &arm::Arm64,
            Self::RiscV => &riscv::RiscV,
            Self::Other(_) => &Unknown,
        }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::X86 => formatter.write_str("32-bit x86"),
            Self::X86_64 => formatter.write_str("x86-64"),
            Self::Arm => formatter.write_str("32-bit Arm"),
            Self::Arm64 => formatter.write_str("arm64"),
            Self::RiscV => formatter.write_str("RISC-V"),
            Self::Other(number) => write!(formatter, "ELF machine {number}"),
        }
    }
}

/// A machine without a module, which mostly gets the default answers.
struct Unknown;

impl Architecture for Unknown {
    fn has_mapping_symbols(&self) -> bool {
        true
    }

    /// Every machine that has mapping symbols starts them with a dollar sign.
    fn is_mapping_symbol(&self, name: &[u8]) -> bool {
        name.starts_with(b"$")
    }
}
