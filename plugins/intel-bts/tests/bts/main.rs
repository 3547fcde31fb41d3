//! Tests of the decoder on a small program, through the plugin table against a mock host.

mod properties;
mod scenarios;

use ptframe_intel_bts::IntelBts;
use ptframe_sdk::driver::{Instance, Plugin};
use ptframe_sdk::{AuxRecord, Buffer, Input, Slice};
use ptframe_testkit::{MockHost, Report};

const KERNEL: u64 = 0xffff_ffff_8100_0000;

#[rustfmt::skip]
const USER_CODE: &[u8] = &[
    0x90,                   // 1000 nop
    0x74, 0x0a,             // 1001 je 100d
    0x0f, 0x05,             // 1003 syscall
    0xe8, 0x04, 0, 0, 0,    // 1005 call 100e
    0x90,                   // 100a nop
    0xeb, 0xf3,             // 100b jmp 1000
    0x90,                   // 100d nop
    0xc3,                   // 100e ret
    0xcd, 0x80,             // 100f int 0x80
    0x90,                   // 1011 nop
];

/// This is a `nop` and an `iretq`.
const KERNEL_CODE: &[u8] = &[0x90, 0x48, 0xcf];

fn host() -> MockHost<'static> {
    MockHost::default()
        .with_code(0x1000, USER_CODE)
        .with_code(KERNEL, KERNEL_CODE)
}

/// Encodes a record for each source and target.
fn records(branches: &[(u64, u64)]) -> Vec<u8> {
    branches
        .iter()
        .flat_map(|&(source, target)| [source, target, 0])
        .flat_map(u64::to_le_bytes)
        .collect()
}

/// The buffers of one thread.
#[derive(Clone, Debug, Default)]
struct Recording {
    buffers: Vec<Vec<u8>>,
    snapshots: bool,
    /// The positions in the AUX area at which data was lost.
    losses: Vec<u64>,
}

impl Recording {
    fn of(buffers: &[&[(u64, u64)]]) -> Recording {
        Recording {
            buffers: buffers.iter().map(|branches| records(branches)).collect(),
            ..Recording::default()
        }
    }

    fn open<T>(&self, work: impl FnOnce(&Instance) -> T) -> T {
        let mut end = 0;
        let mut buffers = Vec::new();
        for bytes in &self.buffers {
            buffers.push(Buffer {
                offset: end,
                ..Buffer::new(bytes)
            });
            end += bytes.len() as u64;
        }
        let loss = |&position| AuxRecord {
            kind: AuxRecord::AUX,
            values: [0, position, 1],
            ..AuxRecord::default()
        };
        let losses: Vec<_> = self.losses.iter().map(loss).collect();
        let info = [8, 31, 1000, 0, 1, self.snapshots.into()];
        let input = Input {
            auxtrace_type: 2,
            info: Slice::new(&info),
            buffers: Slice::new(&buffers),
            records: Slice::new(&losses),
            ..Input::default()
        };
        work(&Plugin::of::<IntelBts>().open(input).unwrap())
    }

    fn decode(&self) -> Vec<Report> {
        self.open(|instance| host().decode(instance).unwrap())
    }
}
