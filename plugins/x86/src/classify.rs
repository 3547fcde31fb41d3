//! Says what kind of branch an instruction is, with the flags that perf gives it.

use crate::instruction::Instruction;
use crate::tag;
use iced_x86::{Code::*, Mnemonic, Mnemonic::*, Register};
use ptframe_sdk::Exit;
use ptframe_sdk::branch::{
    BRANCH, CALL, CONDITIONAL, INDIRECT_JUMP, INTERRUPT, RETURN, SYSCALL, VM_ENTRY,
};

/// Reduces an instruction from iced-x86 to what matters for the flow of execution.
#[inline]
pub(crate) fn classify(decoded: &iced_x86::Instruction) -> Instruction {
    let non_branch = Instruction::non_branch(decoded.ip(), decoded.len());
    let direct = |exit, flags, tag| Instruction {
        exit,
        flags: BRANCH | flags,
        tag,
        target: decoded.near_branch_target(),
        ..non_branch
    };
    let indirect = |flags, tag| Instruction {
        exit: Exit::Indirect,
        flags: BRANCH | flags,
        tag,
        ..non_branch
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
                if decoded.near_branch_target() == decoded.next_ip() {
                    direct(Exit::Direct, CALL, tag::CALL_TO_NEXT)
                } else {
                    direct(Exit::Direct, CALL, tag::PUSHES_RETURN)
                }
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
                ..non_branch
            }
        }
        Ptwrite => Instruction {
            tag: tag::PTWRITE,
            ..non_branch
        },
        Mnemonic::Ud0 | Mnemonic::Ud1 | Mnemonic::Ud2 => Instruction {
            tag: tag::UNDEFINED,
            ..non_branch
        },
        other => match far_flags(other) {
            Some(flags) => indirect(flags, tag::FAR),
            None => non_branch,
        },
    }
}

/// The flags of an instruction that enters or leaves the kernel or a guest, if `mnemonic` is one.
///
/// perf 6.12 omits `int1` and `uiret`, which the CPU traces as far transfers. `vmcall` is absent,
/// because a VM exit is traced as an interrupt.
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
