//! Code for the x86 decoders to follow.

use ptframe_testkit::MockHost;

pub const TOP: u64 = 0x1000;
pub const KERNEL: u64 = 0xffff_ffff_8100_0000;

#[rustfmt::skip]
const CODE: &[u8] = &[
    0x90,                         // 00 nop
    0x75, 0x05,                   // 01 jne 08
    0xe8, 8, 0, 0, 0,             // 03 call 10
    0xff, 0xe0,                   // 08 jmp *%rax
    0x0f, 0x05,                   // 0a syscall
    0xeb, 0xf2,                   // 0c jmp 00
    0xeb, 0xfe,                   // 0e jmp 0e
    0x90,                         // 10 nop
    0x74, 0x02,                   // 11 je 15
    0xff, 0xd0,                   // 13 call *%rax
    0xc3,                         // 15 ret
    0xf3, 0x48, 0x0f, 0xae, 0xe0, // 16 ptwrite %rax
    0x48, 0xcf,                   // 1b iretq
    0x0f, 0x01, 0xc2,             // 1d vmlaunch
    0xe8, 0xfb, 0xff, 0xff, 0xff, // 20 call 20
    0xfa,                         // 25 cli
    0xe8, 0,                      // 26 an instruction that the end of the code cuts
];

pub fn host() -> MockHost<'static> {
    let host = MockHost::default()
        .with_code(TOP, CODE)
        .with_code(KERNEL, CODE)
        .with_guest_code(TOP, CODE);
    host.with_code(0u64.wrapping_sub(CODE.len() as u64), CODE)
}
