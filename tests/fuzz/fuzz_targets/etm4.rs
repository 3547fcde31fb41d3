//! ETMv4 and ETE packets, bare or in frames.
#![no_main]

use ptframe_fixtures::packets::{EL0, EL1, EL2, etm4, frames};
use ptframe_fuzz::coresight::{self, KERNEL, TOP};
use ptframe_fuzz::{decoder, seed};

libfuzzer_sys::fuzz_target!(init: seed!(seeds()), |input: &[u8]| check(input));

fn check(input: &[u8]) {
    coresight::check(input, |choices| {
        vec![
            ("protocol", choices.one_of(["etm4", "ete"])),
            (
                "trcconfigr",
                choices.one_of(["0", "0x1140", "0x88d1", "0x7851"]),
            ),
            ("trcidr8", choices.one_of(["0", "0", "4", "0x78"])),
            ("trcidr0", choices.one_of(["0x28000ea1", "0x0801cea1"])),
        ]
    });
}

fn seeds() -> Vec<Vec<u8>> {
    let start = || {
        etm4()
            .sync()
            .trace_on()
            .address_in(TOP, EL0.id(7))
            .timestamp(1000)
    };
    let traces = [
        start()
            .atoms("EENE")
            .address(TOP)
            .sync()
            .address_in(TOP, EL0)
            .packed_atoms("EEEEEEEN")
            .timestamp(2000),
        start()
            .atoms("E")
            .irq(TOP)
            .address_in(KERNEL + 0x18, EL1)
            .atoms("E")
            .exception_return()
            .address_in(TOP, EL0),
        start()
            .context(EL2.vmid(1))
            .atoms("EN")
            .overflow()
            .sync()
            .address_in(KERNEL, EL1)
            .atoms("EEE"),
        start()
            .atoms("EEE")
            .raw(&[0x2d, 2, 0x31, 0xa5, 3, 2, 0xb4, 2, 0x0a, 0x0b, 0x12])
            .atoms("EN"),
    ];
    let traces = traces.map(|trace| trace.repeat(2));
    // Bit 24 of the settings chooses the framing `frames`.
    let in_frames = traces
        .iter()
        .map(|trace| [&[0, 0, 1, 0, 0, 3][..], &frames(0x10, trace)].concat());
    in_frames.chain(decoder::seeds(&traces)).collect()
}
