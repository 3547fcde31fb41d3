//! Decodes as much of an instruction as the flow needs.

use ptframe_sdk::branch::{BRANCH, CALL, CONDITIONAL, INDIRECT_JUMP, INTERRUPT, RETURN, SYSCALL};

/// The variant of the instruction set, which is an edge's `isa`. The default is RV64 without Zcmp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Isa(pub u8);

impl Isa {
    pub const RV32: u8 = 1 << 0;
    /// Zcmp and Zcmt, whose encodings are otherwise those of `c.fsdsp`.
    pub const ZCMP: u8 = 1 << 1;

    pub fn is_rv32(self) -> bool {
        self.0 & Isa::RV32 != 0
    }

    /// Cuts an address to the width of the registers.
    #[inline]
    pub fn wrap(self, address: u64) -> u64 {
        if self.is_rv32() {
            address & u64::from(u32::MAX)
        } else {
            address
        }
    }
}

const ZERO: u8 = 0;
const RA: u8 = 1;
const SP: u8 = 2;
const T0: u8 = 5;

/// Whether a register holds return addresses, by the hints of the unprivileged manual's `jalr`.
pub(crate) fn is_link(register: u8) -> bool {
    register == RA || register == T0
}

/// What an instruction does to the flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Other,
    /// `lui` or `auipc`, after which the target of a jump through `rd` is known.
    LoadConstant {
        rd: u8,
        value: u64,
    },
    Branch {
        target: u64,
    },
    Jump {
        rd: u8,
        target: u64,
    },
    JumpRegister {
        rd: u8,
        rs1: u8,
        offset: u64,
    },
    /// `cm.jt` or `cm.jalt`.
    JumpTable {
        rd: u8,
    },
    TrapReturn,
    EnvironmentCall,
}

impl Operation {
    /// The flags of an edge that ends with it.
    pub fn flags(self) -> u32 {
        match self {
            Operation::Other | Operation::LoadConstant { .. } => 0,
            Operation::Branch { .. } => BRANCH | CONDITIONAL,
            // A swap of coroutines returns through one link register and calls through the other.
            Operation::JumpRegister { rd, rs1, .. } if is_link(rd) && is_link(rs1) && rd != rs1 => {
                BRANCH | INDIRECT_JUMP
            }
            Operation::Jump { rd, .. }
            | Operation::JumpRegister { rd, .. }
            | Operation::JumpTable { rd }
                if is_link(rd) =>
            {
                BRANCH | CALL
            }
            Operation::Jump { .. } | Operation::JumpTable { .. } => BRANCH,
            Operation::JumpRegister { rs1, .. } if is_link(rs1) => BRANCH | RETURN,
            Operation::JumpRegister { .. } => BRANCH | INDIRECT_JUMP,
            Operation::TrapReturn => BRANCH | RETURN | INTERRUPT,
            Operation::EnvironmentCall => BRANCH | CALL | SYSCALL,
        }
    }
}

/// The length of the instruction at the start of `code`, if all of it is there.
#[inline]
pub fn length(code: &[u8]) -> Option<usize> {
    let length = match code.first()?.trailing_ones() {
        0 | 1 => 2,
        2..=4 => 4,
        5 => 6,
        6 => 8,
        _ => return None,
    };
    (length <= code.len()).then_some(length)
}

/// Describes the instruction at the start of `code` for the host.
pub fn classify(isa: Isa, address: u64, code: &[u8]) -> Option<ptframe_sdk::Instruction> {
    let (operation, length) = decode(isa, address, code)?;
    let target = match operation {
        Operation::Branch { target } | Operation::Jump { target, .. } => target,
        _ => 0,
    };
    Some(ptframe_sdk::Instruction {
        target,
        length: length as u32,
        flags: operation.flags(),
    })
}

/// The instruction at the start of `code`, and its length.
#[inline]
pub(crate) fn decode(isa: Isa, address: u64, code: &[u8]) -> Option<(Operation, usize)> {
    let length = length(code)?;
    let operation = match code[..length] {
        [low, high] => compressed(isa, address, Bits(u16::from_le_bytes([low, high]).into())),
        [a, b, c, d] => standard(isa, address, Bits(u32::from_le_bytes([a, b, c, d]))),
        _ => Operation::Other,
    };
    Some((operation, length))
}

#[derive(Clone, Copy)]
struct Bits(u32);

impl Bits {
    /// The bits from `high` down to `low`.
    fn field(self, high: u32, low: u32) -> u32 {
        self.0 >> low & (u32::MAX >> (31 - high + low))
    }

    /// Joins fields, the highest first, into a signed number with `zeros` zero bits below them.
    fn immediate(self, fields: &[(u32, u32)], zeros: u32) -> u64 {
        let mut value = 0;
        let mut width = 0;
        for &(high, low) in fields {
            value = value << (high - low + 1) | u64::from(self.field(high, low));
            width += high - low + 1;
        }
        let signed = (value << (64 - width)) as i64 >> (64 - width);
        (signed << zeros) as u64
    }
}

fn standard(isa: Isa, address: u64, bits: Bits) -> Operation {
    const ECALL: u32 = 0x0000_0073;
    /// `uret`, `sret`, `mret`, `mnret` and `dret`.
    const TRAP_RETURNS: [u32; 5] = [
        0x0020_0073,
        0x1020_0073,
        0x3020_0073,
        0x7020_0073,
        0x7b20_0073,
    ];
    let rd = bits.field(11, 7) as u8;
    let relative = |offset| isa.wrap(address.wrapping_add(offset));
    match bits.field(6, 0) {
        0b011_0111 => Operation::LoadConstant {
            rd,
            value: bits.immediate(&[(31, 12)], 12),
        },
        0b001_0111 => Operation::LoadConstant {
            rd,
            value: relative(bits.immediate(&[(31, 12)], 12)),
        },
        0b110_0011 => Operation::Branch {
            target: relative(bits.immediate(&[(31, 31), (7, 7), (30, 25), (11, 8)], 1)),
        },
        0b110_1111 => Operation::Jump {
            rd,
            target: relative(bits.immediate(&[(31, 31), (19, 12), (20, 20), (30, 21)], 1)),
        },
        0b110_0111 => Operation::JumpRegister {
            rd,
            rs1: bits.field(19, 15) as u8,
            offset: bits.immediate(&[(31, 20)], 0),
        },
        _ if bits.0 == ECALL => Operation::EnvironmentCall,
        _ if TRAP_RETURNS.contains(&bits.0) => Operation::TrapReturn,
        _ => Operation::Other,
    }
}

fn compressed(isa: Isa, address: u64, bits: Bits) -> Operation {
    const JUMP_OFFSET: [(u32, u32); 8] = [
        (12, 12),
        (8, 8),
        (10, 9),
        (6, 6),
        (7, 7),
        (2, 2),
        (11, 11),
        (5, 3),
    ];
    const BRANCH_OFFSET: [(u32, u32); 5] = [(12, 12), (6, 5), (2, 2), (11, 10), (4, 3)];
    let register = bits.field(11, 7) as u8;
    let relative = |fields| isa.wrap(address.wrapping_add(bits.immediate(fields, 1)));
    let quadrant = bits.field(1, 0);
    match (quadrant, bits.field(15, 13)) {
        // In RV64 this is `c.addiw`.
        (1, 0b001) if isa.is_rv32() => Operation::Jump {
            rd: RA,
            target: relative(&JUMP_OFFSET),
        },
        (1, 0b011) if register != SP => Operation::LoadConstant {
            rd: register,
            value: bits.immediate(&[(12, 12), (6, 2)], 12),
        },
        (1, 0b101) => Operation::Jump {
            rd: ZERO,
            target: relative(&JUMP_OFFSET),
        },
        (1, 0b110 | 0b111) => Operation::Branch {
            target: relative(&BRANCH_OFFSET),
        },
        (2, 0b100) if register != ZERO && bits.field(6, 2) == 0 => Operation::JumpRegister {
            rd: if bits.field(12, 12) == 1 { RA } else { ZERO },
            rs1: register,
            offset: 0,
        },
        (2, 0b101) if isa.0 & Isa::ZCMP != 0 => push_pop_or_table(bits),
        _ => Operation::Other,
    }
}

fn push_pop_or_table(bits: Bits) -> Operation {
    const FIRST_CALL_INDEX: u32 = 32;
    if matches!(bits.field(12, 8), 0b11100 | 0b11110) {
        // `cm.popretz` and `cm.popret`.
        Operation::JumpRegister {
            rd: ZERO,
            rs1: RA,
            offset: 0,
        }
    } else if bits.field(12, 10) == 0 {
        Operation::JumpTable {
            rd: if bits.field(9, 2) >= FIRST_CALL_INDEX {
                RA
            } else {
                ZERO
            },
        }
    } else {
        Operation::Other
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The flags and the target of an instruction at 0x1000.
    fn described(isa: u8, encoding: u32) -> (u32, u64) {
        let instruction = classify(Isa(isa), 0x1000, &encoding.to_le_bytes()).unwrap();
        (instruction.flags, instruction.target)
    }

    #[test]
    fn link_registers_tell_calls_returns_and_swaps() {
        assert_eq!(described(0, 0x0080_00ef), (BRANCH | CALL, 0x1008), "jal ra");
        assert_eq!(described(0, 0xffdf_f06f), (BRANCH, 0xffc), "j");
        assert_eq!(described(0, 0x8082), (BRANCH | RETURN, 0), "ret");
        assert_eq!(described(0, 0x8282), (BRANCH | RETURN, 0), "jr t0");
        assert_eq!(described(0, 0x9782), (BRANCH | CALL, 0), "jalr a5");
        assert_eq!(described(0, 0x9282), (BRANCH | INDIRECT_JUMP, 0), "jalr t0");
        assert_eq!(
            described(0, 0x000e_0367),
            (BRANCH | INDIRECT_JUMP, 0),
            "jalr t1, t3"
        );
        assert_eq!(described(0, 0x9002), (0, 0), "ebreak");
    }

    #[test]
    fn some_encodings_depend_on_the_variant() {
        assert_eq!(
            described(Isa::RV32, 0x2011),
            (BRANCH | CALL, 0x1004),
            "c.jal"
        );
        assert_eq!(described(0, 0x2011), (0, 0), "c.addiw");
        assert_eq!(
            described(Isa::ZCMP, 0xbe42),
            (BRANCH | RETURN, 0),
            "cm.popret"
        );
        assert_eq!(described(0, 0xbe42), (0, 0), "c.fsdsp");
    }
}
