//! Code for the RISC-V decoders to follow.

use crate::decoder::{self, Choices};
use ptframe_sdk::driver::Plugin;
use ptframe_testkit::MockHost;

pub const TOP: u64 = 0x1000;
pub const AFTER_CALL: u64 = TOP + 0x08;
pub const HANDLER: u64 = TOP + 0x24;

#[rustfmt::skip]
const CODE: [u32; 13] = [
    0x0001_0001, // 00 c.nop, c.nop
    0x01c0_00ef, // 04 jal 20
    0xfe05_1ce3, // 08 bnez a0, 00
    0x0000_0073, // 0c ecall
    0x0000_0317, // 10 auipc t1, 0
    0x0103_00e7, // 14 jalr 16(t1)
    0x9282_a001, // 18 c.j 18, c.jalr t0
    0x0000_00ef, // 1c jal 1c
    0x8082_0001, // 20 c.nop, c.ret
    0x0001_0001, // 24 c.nop, c.nop
    0x3020_0073, // 28 mret
    0x0000_000b, // 2c a vendor's instruction
    0x0013_0001, // 30 c.nop, and an instruction that the end of the code cuts
];

fn host() -> MockHost<'static> {
    static BYTES: std::sync::LazyLock<Vec<u8>> =
        std::sync::LazyLock::new(|| CODE.into_iter().flat_map(u32::to_le_bytes).collect());
    MockHost::default()
        .with_code(TOP, &BYTES)
        .with_guest_code(TOP, &BYTES)
        .with_code(0u64.wrapping_sub(BYTES.len() as u64), &BYTES)
}

/// Decodes an input. `own_options` chooses the options that only this plugin has.
pub fn check(
    plugin: Plugin,
    input: &[u8],
    own_options: impl Fn(&mut Choices) -> Vec<(&'static str, &'static str)>,
) {
    let Some((mut choices, trace)) = Choices::split(input) else {
        return;
    };
    let wants = choices.wants();
    let buffers = choices.buffers(trace);
    let mut options = vec![
        ("xlen", choices.one_of(["64", "32"])),
        ("zcmp", choices.one_of(["0", "1"])),
        ("src-bits", choices.one_of(["0", "0", "2", "8"])),
    ];
    options.extend(own_options(&mut choices));
    decoder::check_raw(plugin, wants, &buffers, &options, host);
}
