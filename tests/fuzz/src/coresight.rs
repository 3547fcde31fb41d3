//! Code for the Arm decoders to follow, and their settings.

use crate::decoder::{self, Choices};
use ptframe_cs_etm::CsEtm;
use ptframe_sdk::driver::Plugin;
use ptframe_testkit::MockHost;

pub const TOP: u64 = 0x1000;
pub const KERNEL: u64 = 0xffff_8000_0000_1000;
const ARM: u64 = 0x2000;
const THUMB: u64 = 0x2100;

const A64_CODE: [[u8; 4]; 13] = little_endian([
    0xd503_201f, // 00 nop
    0xd503_201f, // 04 nop
    0x54ff_ffc1, // 08 b.ne 00
    0x9400_0005, // 0c bl 20
    0xd400_0001, // 10 svc
    0xd61f_0000, // 14 br x0
    0xd69f_03e0, // 18 eret
    0xd503_3fdf, // 1c isb
    0xd503_201f, // 20 nop
    0xd65f_03c0, // 24 ret
    0xd523_3060, // 28 tstart x0
    0x1400_0000, // 2c b 2c
    0xd503_201f, // 30 nop, and then no more code
]);

const ARM_CODE: [[u8; 4]; 5] = little_endian([
    0xe1a0_0000, // 00 nop
    0x1aff_fffd, // 04 bne 00
    0xfa00_003c, // 08 blx THUMB
    0xef00_0000, // 0c svc
    0xeaff_fffa, // 10 b 00
]);

/// `nop`, `nop.w`, `bx lr`, a branch to itself, and half an instruction.
const THUMB_CODE: &[u8] = &[
    0x00, 0xbf, 0xaf, 0xf3, 0x00, 0x80, 0x70, 0x47, 0xfe, 0xe7, 0xaf, 0xf3,
];

const fn little_endian<const N: usize>(words: [u32; N]) -> [[u8; 4]; N] {
    let mut bytes = [[0; 4]; N];
    let mut index = 0;
    while index < N {
        bytes[index] = words[index].to_le_bytes();
        index += 1;
    }
    bytes
}

fn host() -> MockHost<'static> {
    let a64 = A64_CODE.as_flattened();
    let arm = ARM_CODE.as_flattened();
    let host = MockHost::default()
        .with_code(TOP, a64)
        .with_code(KERNEL, a64)
        .with_guest_code(KERNEL, a64);
    host.with_code(0u64.wrapping_sub(a64.len() as u64), a64)
        .with_code(ARM, arm)
        .with_code(THUMB, THUMB_CODE)
}

/// Checks a raw trace. `settings` gives the plugin's options for one protocol.
pub fn check(
    input: &[u8],
    settings: impl FnOnce(&mut Choices) -> Vec<(&'static str, &'static str)>,
) {
    let Some((mut choices, trace)) = Choices::split(input) else {
        return;
    };
    let wants = choices.wants();
    let mut options = settings(&mut choices);
    let buffers = choices.buffers(trace);
    options.push(("profile", choices.one_of(["a", "m"])));
    options.push((
        "framing",
        choices.one_of(["none", "frames", "tpiu", "dstream"]),
    ));
    decoder::check_raw(Plugin::of::<CsEtm>(), wants, &buffers, &options, host);
}

/// For ETMv3 and PTM, which have the same registers.
pub fn check_older(protocol: &'static str, input: &[u8]) {
    check(input, |choices| {
        let controls = [
            "0",
            "0x1000",
            "0xc000",
            "0x20000000",
            "0xc",
            "0x10000000",
            "0x70005000",
            "0x100",
        ];
        vec![
            ("protocol", protocol),
            ("etmcr", choices.one_of(controls)),
            (
                "etmccer",
                choices.one_of(["0x30000000", "0", "0x34c01ac2", "0x10000000"]),
            ),
            (
                "etmidr",
                choices.one_of(["0", "0x4114f250", "0x411cf312", "0x4104f240"]),
            ),
        ]
    });
}

/// `sync` is an I-sync packet for the A32 code, and `atoms` lead to the return from the T32 code.
pub fn older_seeds(sync: &[u8], atoms: &[u8]) -> Vec<Vec<u8>> {
    let align = [0, 0, 0, 0, 0, 0x80];
    let back = [0x87, 0xa0, 0x80, 0x80, 8];
    let exception = [0x81, 0xa0, 0x80, 0x80, 0x48];
    let lap = [
        &align,
        sync,
        atoms,
        &back,
        &[0x8a, 0x42, 0x81, 0x01],
        &exception,
        &[14 << 1, 0x86],
    ]
    .concat();
    decoder::seeds(&[lap.repeat(3), lap])
}
