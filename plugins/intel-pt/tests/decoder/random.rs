//! Makes traces of random runs of the test program, and damages them.

use crate::support::*;

/// The xorshift64 generator of random numbers.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 20) as usize % limit
    }
}

/// The kinds of packet that a random trace may have.
#[derive(Clone, Copy, PartialEq)]
pub enum Packets {
    All,
    /// Only one-byte TNTs, TIPs, CYCs and MTCs.
    Common,
    /// Only one-byte TNTs and TIPs.
    CommonUntimed,
}

/// One branch of the test program.
struct Branch {
    source: u64,
    target: u64,
    /// The TNT bit of a conditional branch or a compressed return.
    bit: Option<bool>,
}

/// Runs the test program from `address` through its next branch. `calls` is its return stack.
fn next_branch(address: u64, taken: bool, indirect_target: u64, calls: &mut Vec<u64>) -> Branch {
    let conditional = |source, if_taken, if_not_taken| Branch {
        source,
        target: if taken { if_taken } else { if_not_taken },
        bit: Some(taken),
    };
    let jump = |target| Branch {
        source: address,
        target,
        bit: None,
    };
    match address {
        0x1000 => conditional(0x1001, 0x1008, 0x1003),
        0x1010 => conditional(0x1011, 0x1015, 0x1013),
        0x100c => jump(TOP),
        0x1003 => {
            calls.push(0x1008);
            jump(0x1010)
        }
        0x1013 => {
            calls.push(0x1015);
            jump(indirect_target)
        }
        0x1015 if !calls.is_empty() => Branch {
            source: address,
            target: calls.pop().unwrap(),
            bit: Some(true),
        },
        _ => jump(indirect_target),
    }
}

/// Returns the trace of a random run through `branch_count` branches, and its taken branches.
pub fn random_run(
    packets: Packets,
    random: &mut Random,
    branch_count: usize,
) -> (Vec<u8>, Vec<(u64, u64)>) {
    const MTC_PERIOD: u64 = 800;
    // Rolls below 5 add a rare packet.
    let min_roll = if packets == Packets::All { 0 } else { 5 };
    let max_bits = if packets == Packets::All { 12 } else { 6 };

    let mut address = TOP;
    let mut now = 80_000;
    let mut bits = String::new();
    let mut trace = header(pt(), now, TOP);
    let mut taken_branches = Vec::new();
    let mut calls = Vec::new();
    for _ in 0..branch_count {
        let taken = random.below(2) == 0;
        let indirect_target = [TOP, TOP, 0x100c, 0x1010][random.below(4)];
        let branch = next_branch(address, taken, indirect_target, &mut calls);
        if branch.bit != Some(false) {
            taken_branches.push((branch.source, branch.target));
        }
        address = branch.target;
        let is_direct = matches!(branch.source, 0x1003 | 0x100c);
        if is_direct {
            continue;
        }
        if let Some(bit) = branch.bit {
            bits.push(if bit { '1' } else { '0' });
        }
        let roll = random.below(120).max(min_roll);
        let tnt_stays_open = branch.bit.is_some() && roll > 10 && bits.len() < max_bits;
        if tnt_stays_open {
            continue;
        }

        let mut cycles = 0;
        if packets != Packets::CommonUntimed {
            cycles = random.below(90) as u64;
            trace = trace.cyc(cycles);
        }
        trace = if bits.len() > 6 {
            trace.long_tnt(&bits)
        } else {
            trace.tnt(&bits)
        };
        bits.clear();
        if branch.bit.is_none() {
            trace = trace.tip(branch.target);
        }
        let mtc = (now + cycles) / MTC_PERIOD;
        if mtc > now / MTC_PERIOD {
            trace = trace.cyc(1).mtc(mtc as u8);
        }
        now += cycles;
        trace = match roll {
            0 => {
                calls.clear();
                header(trace, now, address)
            }
            1 => {
                taken_branches.extend([(address, 0), (0, address)]);
                trace.interrupt(address).cyc(9).enable(address)
            }
            2 => trace.ptwrite(now, taken.then_some(address)),
            3 => trace.cbr(20 + u8::from(taken)).pad(3),
            4 => trace.tsx(taken, false).fup(address),
            _ => trace,
        };
    }
    // The last branches may be in a TNT that was never written.
    taken_branches.truncate(taken_branches.len() - 20);
    (trace.to_vec(), taken_branches)
}

/// Changes, deletes, copies or replaces bytes in a few places of `trace`.
pub fn damage(random: &mut Random, trace: &mut Vec<u8>) {
    const EXTENDED_OPCODES: [u8; 13] = [
        0xf3, 0x83, 0x23, 0x62, 0xe2, 0xc2, 0x63, 0xb3, 0x13, 0x53, 0x43, 0x73, 0xa3,
    ];
    for _ in 0..1 + random.below(12) {
        let at = random.below(trace.len() - 20);
        let other = random.below(trace.len() - 20);
        match random.below(5) {
            0 => trace[at] = random.below(256) as u8,
            1 => trace[at] ^= 1 << random.below(8),
            2 => drop(trace.drain(at..at + random.below(20))),
            3 => trace.copy_within(other..other + random.below(20), at),
            _ => {
                let opcode = EXTENDED_OPCODES[random.below(EXTENDED_OPCODES.len())];
                trace[at..at + 2].copy_from_slice(&[2, opcode]);
            }
        }
    }
}
