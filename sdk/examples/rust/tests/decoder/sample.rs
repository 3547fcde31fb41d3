//! A small program, and the trace that a run of it would leave.

use ptframe_plugin_tiny_trace::packet::Packet;

/// The address of `main`, where the code starts. `WORK` and `LEAF` are the other two functions.
pub const MAIN: u64 = 0x40_1000;
pub const WORK: u64 = MAIN + 0x1c;
pub const LEAF: u64 = MAIN + 0x30;

/// Returns the program's code. `main(rounds)` calls `work` that many times, and `work` calls `leaf`
/// twice.
pub fn code() -> Vec<u8> {
    let words: [u32; 14] = [
        0xa9bf_7bf3, // main: stp x19, x30, [sp, #-16]!
        0xaa00_03f3, //       mov x19, x0
        0x9400_0005, // 1:    bl work
        0xd100_0673, //       sub x19, x19, #1
        0xb5ff_ffd3, //       cbnz x19, 1b
        0xa8c1_7bf3, //       ldp x19, x30, [sp], #16
        0xd65f_03c0, //       ret
        0xf81f_0ffe, // work: str x30, [sp, #-16]!
        0x9400_0004, //       bl leaf
        0x9400_0003, //       bl leaf
        0xf841_07fe, //       ldr x30, [sp], #16
        0xd65f_03c0, //       ret
        0x9100_0400, // leaf: add x0, x0, #1
        0xd65f_03c0, //       ret
    ];
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// Returns the trace of `main(rounds)`.
pub fn trace(rounds: usize) -> Vec<u8> {
    let mut packets = vec![Packet::Begin(MAIN)];
    for round in 1..=rounds {
        // `leaf` returns twice, and then `work` returns.
        packets.extend([WORK + 8, WORK + 12, MAIN + 12].map(Packet::Target));
        packets.push(Packet::Sync(MAIN + 12));
        // The loop's `cbnz` is taken in every round but the last.
        let is_taken = round < rounds;
        packets.push(Packet::Conditions(0b10 | u64::from(is_taken)));
    }
    // `main` returns, and tracing ends.
    packets.push(Packet::Target(0));
    packets.into_iter().flat_map(Packet::to_bytes).collect()
}
