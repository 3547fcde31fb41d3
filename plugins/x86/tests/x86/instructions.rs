//! The kind, length and text of single instructions.

use crate::bytes;
use ptframe_sdk::branch::*;
use ptframe_sdk::{Exit, Syntax};
use ptframe_x86::{Instruction, disassemble, instruction_length, tag};

fn decode(isa: u8, address: u64, code: &str) -> Instruction {
    let instruction = Instruction::decode(isa, address, &bytes(code)).expect(code);
    assert_eq!(usize::from(instruction.length), bytes(code).len(), "{code}");
    instruction
}

#[test]
fn branches_have_perfs_flags() {
    let kinds: [(&[&str], Exit, u32, u8); 16] = [
        (
            &[
                "74 02",
                "0f 8f 00 01 00 00",
                "e0 02",
                "e2 02",
                "e3 02",
                "67 e3 02",
            ],
            Exit::Conditional,
            CONDITIONAL,
            0,
        ),
        (&["eb 02", "f2 e9 00 01 00 00"], Exit::Direct, 0, 0),
        (
            &["e8 01 00 00 00", "66 66 48 e8 01 00 00 00"],
            Exit::Direct,
            CALL,
            tag::PUSHES_RETURN,
        ),
        (&["e8 00 00 00 00"], Exit::Direct, CALL, tag::CALL_TO_NEXT),
        (
            &["ff d0", "ff 15 00 00 00 00", "d5 10 ff d0"],
            Exit::Indirect,
            CALL,
            tag::PUSHES_RETURN,
        ),
        (&["ff 18"], Exit::Indirect, CALL, tag::FAR),
        (
            &["3e ff e0", "d5 11 ff 24 24"],
            Exit::Indirect,
            INDIRECT_JUMP,
            0,
        ),
        (&["48 ff 28"], Exit::Indirect, INDIRECT_JUMP, tag::FAR),
        (&["d5 00 a1 00 10 00 00 00 00 00 00"], Exit::Indirect, 0, 0),
        (
            &["c3", "f3 c3", "c2 08 00"],
            Exit::Indirect,
            RETURN,
            tag::NEAR_RETURN,
        ),
        (&["cb", "48 ca 08 00"], Exit::Indirect, RETURN, tag::FAR),
        (
            &["cc", "cd 80", "f1"],
            Exit::Indirect,
            CALL | INTERRUPT,
            tag::FAR,
        ),
        (
            &["cf", "48 cf", "f2 0f 01 ca", "f3 0f 01 ca", "f3 0f 01 ec"],
            Exit::Indirect,
            RETURN | INTERRUPT,
            tag::FAR,
        ),
        (
            &["0f 05", "0f 34"],
            Exit::Indirect,
            CALL | SYSCALL,
            tag::FAR,
        ),
        (
            &["0f 07", "48 0f 07", "0f 35", "48 0f 35"],
            Exit::Indirect,
            RETURN | SYSCALL,
            tag::FAR,
        ),
        (
            &["0f 01 c2", "0f 01 c3"],
            Exit::Indirect,
            CALL | VM_ENTRY,
            tag::FAR,
        ),
    ];
    for (codes, exit, flags, tag) in kinds {
        for code in codes {
            let found = decode(64, 0x1000, code);
            assert_eq!(
                (found.exit, found.flags, found.tag),
                (exit, BRANCH | flags, tag),
                "{code}"
            );
        }
    }
    assert_eq!(decode(32, 0, "9a 00 10 00 00 33 00").flags, BRANCH | CALL);
    assert_eq!(decode(32, 0, "ea 00 10 00 00 33 00").exit, Exit::Indirect);
}

#[test]
fn lookalikes_are_not_branches() {
    // xbegin, xabort, vmcall, clac, ud2, hlt, and a nop with a stray lock prefix.
    for code in [
        "c7 f8 00 00 00 00",
        "c6 f8 01",
        "0f 01 c1",
        "0f 01 ca",
        "0f 0b",
        "f4",
        "f0 90",
    ] {
        assert!(!decode(64, 0, code).is_branch(), "{code}");
    }
}

#[test]
fn targets_wrap_to_the_operand_size() {
    assert_eq!(decode(16, 0xfff0, "e9 20 00").target, 0x13);
    assert_eq!(decode(32, 0x1_2340, "66 e9 10 00").target, 0x2354);
    assert_eq!(decode(32, 0x10, "eb 80").target, 0xffff_ff92);
    assert_eq!(decode(64, 0x10, "eb 80").target, 0xffff_ffff_ffff_ff92);
}

#[test]
fn newer_instructions_have_lengths() {
    let codes = [
        "d5 18 b8 01 02 03 04 05 06 07 08", // movabs $imm64, %r16
        "66 d5 10 81 c0 34 12",             // add $0x1234, %r16w
        "d5 d8 af 44 24 08",                // imul 8(%r20), %r16
        "62 f4 7c 18 ff f3",                // push2
        "62 f4 7d 18 81 c0 34 12",          // add $0x1234, %ax, %ax
        "62 f4 fd 18 81 c0 78 56 34 12",    // add $0x12345678, %rax, %rax
        "62 f4 7c 0c f7 d8",                // {nf} neg %eax
        "62 f4 04 04 f6 40 08 01",          // ctestz $1, 8(%rax)
        "62 f4 7c 18 24 d8 03",             // shld $3, %ebx, %eax, %eax
        "62 f9 7c 48 10 04 24",             // vmovups (%r20), %zmm0
        "62 fb 7f 08 f0 c0 03",             // rorx $3, %r16d, %eax
        "c4 e7 7b f8 c0 01 02 03 04",       // urdmsr $imm32, %rax
        "0f 38 8b 05 00 00 00 00",          // movrs 0(%rip), %eax
    ];
    for code in codes {
        assert!(!decode(64, 0, code).is_branch(), "{code}");
        assert_eq!(
            instruction_length(64, bytes(code).split_last().unwrap().1),
            None,
            "{code} cut short"
        );
    }
}

#[test]
fn any_bytes_give_a_length_within_them_or_none() {
    let mut state = 1u128;
    for _ in 0..20_000 {
        state = state
            .wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645)
            .wrapping_add(1);
        let mut code = state.to_be_bytes();
        code[usize::from(code[1] & 1)] = [0xd5, 0x62, 0xc4, 0xc5, 0x0f][usize::from(code[2] % 5)];
        let code = &code[..usize::from(code[3] % 17)];
        for isa in [16, 32, 64] {
            assert!(
                instruction_length(isa, code)
                    .is_none_or(|length| (1..=code.len().min(15)).contains(&length))
            );
        }
    }
}

#[test]
fn text_is_in_capstones_style() {
    let cases = [
        ("48 89 e7", "movq %rsp, %rdi", "mov rdi, rsp"),
        ("e8 f8 0b 00 00", "callq 0x1bfd", "call 0x1bfd"),
        ("74 10", "je 0x1012", "je 0x1012"),
        ("48 83 ec 28", "subq $0x28, %rsp", "sub rsp, 0x28"),
        (
            "8b 44 8b f0",
            "movl -0x10(%rbx, %rcx, 4), %eax",
            "mov eax, dword ptr [rbx + rcx*4 - 0x10]",
        ),
        (
            "48 8b 05 ab 00 00 00",
            "movq 0xab(%rip), %rax",
            "mov rax, qword ptr [rip + 0xab]",
        ),
        (
            "d5 10 50",
            ".byte 0xd5, 0x10, 0x50",
            ".byte 0xd5, 0x10, 0x50",
        ),
        ("06", "(bad)", "(bad)"),
    ];
    for (code, att, intel) in cases {
        for (syntax, expected) in [(Syntax::Usual, att), (Syntax::Vendor, intel)] {
            let mut text = String::new();
            disassemble(64, syntax, 0x1000, &bytes(code), &mut text).unwrap();
            assert_eq!(text, expected);
        }
    }
}
