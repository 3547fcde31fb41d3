//! Says what kind of branch an instruction is, with the flags that perf gives it.

use crate::Instruction;
use iced_x86::{Code::*, Mnemonic::*, Register};
use ptframe_sdk::Exit;
use ptframe_sdk::branch::{
    BRANCH, CALL, CONDITIONAL, INDIRECT_JUMP, INTERRUPT, RETURN, SYSCALL, VM_ENTRY,
};

/// Bits of [`Instruction::tag`] and `Shape::tag`. A block has the bits of all its instructions.
pub mod tag {
    /// A near call that the CPU pushes on its stack for compressed returns.
    pub const PUSHES_RETURN: u8 = 1 << 0;
    /// A direct call to the next instruction. It only reads the IP, so the CPU does not push it.
    pub const CALL_TO_NEXT: u8 = 1 << 1;
    /// A near return, the only kind that can be compressed.
    pub const NEAR_RETURN: u8 = 1 << 2;
    /// A jump over perf's marker for an emulated `ptwrite`: the next 64 conditional branches spell the payload.
    /// Only blocks have it.
    pub const EMULATED_PTWRITE: u8 = 1 << 3;
    /// A far transfer, which may change the privilege level, the width of the code or CR3.
    pub const FAR: u8 = 1 << 4;
    /// A `mov` to CR3, where a filter can end the trace without a branch. It does not end a block.
    pub const WRITES_CR3: u8 = 1 << 5;
    /// A `ptwrite`. It does not end a block.
    pub const PTWRITE: u8 = 1 << 6;
}

#[inline]
pub(crate) fn classify(decoded: &iced_x86::Instruction) -> Instruction {
    let plain = Instruction::plain(decoded.ip(), decoded.len());
    let direct = |exit, flags, tag| Instruction {
        exit,
        flags: BRANCH | flags,
        tag,
        target: decoded.near_branch_target(),
        ..plain
    };
    let indirect = |flags, tag| Instruction {
        exit: Exit::Indirect,
        flags: BRANCH | flags,
        tag,
        ..plain
    };
    let code = decoded.code();
    match code.mnemonic() {
        Jo | Jno | Jb | Jae | Je | Jne | Jbe | Ja | Js | Jns | Jp | Jnp | Jl | Jge | Jle | Jg
        | Jcxz | Jecxz | Jrcxz | Loop | Loope | Loopne => direct(Exit::Conditional, CONDITIONAL, 0),
        Jmp => match code {
            Jmp_rm16 | Jmp_rm32 | Jmp_rm64 => indirect(INDIRECT_JUMP, 0),
            Jmp_m1616 | Jmp_m1632 | Jmp_m1664 => indirect(INDIRECT_JUMP, tag::FAR),
            Jmp_ptr1616 | Jmp_ptr1632 => indirect(0, tag::FAR),
            _ => direct(Exit::Direct, 0, 0),
        },
        Call => match code {
            Call_rel16 | Call_rel32_32 | Call_rel32_64 => {
                let to_next = decoded.near_branch_target() == decoded.next_ip();
                direct(
                    Exit::Direct,
                    CALL,
                    if to_next {
                        tag::CALL_TO_NEXT
                    } else {
                        tag::PUSHES_RETURN
                    },
                )
            }
            Call_rm16 | Call_rm32 | Call_rm64 => indirect(CALL, tag::PUSHES_RETURN),
            _ => indirect(CALL, tag::FAR),
        },
        Ret => indirect(RETURN, tag::NEAR_RETURN),
        Retf => indirect(RETURN, tag::FAR),
        Mov if matches!(code, Mov_cr_r32 | Mov_cr_r64)
            && decoded.op0_register() == Register::CR3 =>
        {
            Instruction {
                tag: tag::WRITES_CR3,
                ..plain
            }
        }
        Ptwrite => Instruction {
            tag: tag::PTWRITE,
            ..plain
        },
        other => match far_flags(other) {
            Some(flags) => indirect(flags, tag::FAR),
            None => plain,
        },
    }
}

/// perf 6.12 omits `int1` and `uiret`, which the CPU traces as far transfers. `vmcall` is absent because a VM exit is
/// traced as an interrupt.
#[inline]
fn far_flags(mnemonic: iced_x86::Mnemonic) -> Option<u32> {
    use iced_x86::Mnemonic as M;
    Some(match mnemonic {
        M::Int | M::Int1 | M::Int3 | M::Into => CALL | INTERRUPT,
        M::Iret | M::Iretd | M::Iretq | M::Erets | M::Eretu | M::Uiret => RETURN | INTERRUPT,
        M::Syscall | M::Sysenter => CALL | SYSCALL,
        M::Sysret | M::Sysretq | M::Sysexit | M::Sysexitq => RETURN | SYSCALL,
        M::Vmlaunch | M::Vmresume => CALL | VM_ENTRY,
        _ => return None,
    })
}
