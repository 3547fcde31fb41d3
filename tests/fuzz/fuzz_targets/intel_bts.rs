//! BTS records.
#![no_main]

use ptframe_fixtures::Tracer;
use ptframe_fixtures::packets::bts;
use ptframe_fuzz::decoder::{self, Choices};
use ptframe_fuzz::seed;
use ptframe_fuzz::x86::{self, KERNEL, TOP};
use ptframe_intel_bts::IntelBts;
use ptframe_sdk::driver::Plugin;
use ptframe_sdk::{AuxRecord, Input, Slice};

libfuzzer_sys::fuzz_target!(init: seed!(seeds()), |input: &[u8]| check(input));

fn check(input: &[u8]) {
    let Some((mut choices, trace)) = Choices::split(input) else {
        return;
    };
    let wants = choices.wants();
    let info = Tracer {
        snapshot: choices.flag(),
        ..Tracer::bts()
    }
    .info();
    let buffers = choices.buffers(trace);
    let truncated = choices.flag().into();
    let records = [AuxRecord {
        kind: AuxRecord::AUX,
        values: [0, choices.bits(8).into(), truncated],
        ..AuxRecord::default()
    }];
    let input = Input {
        auxtrace_type: 2,
        wants,
        info: Slice::new(&info),
        buffers: Slice::new(&buffers),
        records: Slice::new(&records),
        ..Input::default()
    };
    decoder::check(Plugin::of::<IntelBts>(), input, x86::host);
}

fn seeds() -> Vec<Vec<u8>> {
    let calls = bts()
        .branch(TOP + 3, TOP + 0x10)
        .predicted(TOP + 0x15, TOP + 8)
        .branch(TOP + 8, TOP + 0xa);
    let trace = calls
        .branch(TOP + 0xa, KERNEL + 0x16)
        .branch(KERNEL + 0x1b, TOP + 0xc)
        .branch(0, 0);
    decoder::seeds(&[
        trace.repeat(2),
        bts()
            .branch(u64::MAX - 7, u64::MAX - 2)
            .branch(u64::MAX, TOP)
            .to_vec(),
    ])
}
