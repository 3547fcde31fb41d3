//! E-Trace packets.
#![no_main]

use ptframe_fixtures::packets::etrace;
use ptframe_fuzz::riscv::{self, AFTER_CALL, HANDLER, TOP};
use ptframe_fuzz::{decoder, seed};
use ptframe_riscv_etrace::ETrace;
use ptframe_sdk::driver::Plugin;

libfuzzer_sys::fuzz_target!(init: seed!(seeds()), |input: &[u8]| check(input));

fn check(input: &[u8]) {
    riscv::check(Plugin::of::<ETrace>(), input, |choices| {
        vec![
            ("implicit-return", choices.one_of(["0", "1"])),
            ("return-stack-size", choices.one_of(["0", "3"])),
            ("sijump", choices.one_of(["0", "1"])),
            ("iaddress-lsb", choices.one_of(["0", "1"])),
            ("time-width", choices.one_of(["0", "16"])),
            ("timestamp-bytes", choices.one_of(["0", "2"])),
            ("privilege-width", choices.one_of(["2", "3"])),
        ]
    });
}

fn seeds() -> Vec<Vec<u8>> {
    let start = || etrace(64).support(0, 0).start(TOP, false);
    let traces = [
        start()
            .address(&[true], AFTER_CALL, false)
            .start(TOP, false)
            .address(&[false], AFTER_CALL, false)
            .support(1, 0),
        start()
            .trap(true, true, HANDLER)
            .address(&[], TOP + 2, false)
            .branches(&[true; 31])
            .support(2, 0),
    ];
    decoder::seeds(&traces.map(|trace| trace.repeat(2)))
}
