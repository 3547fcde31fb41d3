//! Intel PT packets.
#![no_main]

use ptframe_fixtures::Tracer;
use ptframe_fixtures::packets::pt;
use ptframe_fuzz::decoder::{self, Choices};
use ptframe_fuzz::seed;
use ptframe_fuzz::x86::{self, KERNEL, TOP};
use ptframe_intel_pt::IntelPt;
use ptframe_sdk::driver::Plugin;
use ptframe_sdk::{Attr, Input, Property, Slice};

libfuzzer_sys::fuzz_target!(init: seed!(seeds()), |input: &[u8]| check(input));

const RAW_OPTIONS: [&[Property]; 4] = [
    &[
        Property::new("cpu", "6/94"),
        Property::new("event-trace", "on"),
        Property::new("filter", "filter 0x1000/16"),
    ],
    &[
        Property::new("nominal-ratio", "24"),
        Property::new("tsc-ctc-ratio", "100"),
        Property::new("mtc-period", "3"),
    ],
    &[Property::new("tnt", "off"), Property::new("cpu", "6/61")],
    &[Property::new("branches", "off")],
];

fn check(input: &[u8]) {
    let Some((mut choices, trace)) = Choices::split(input) else {
        return;
    };
    let wants = choices.wants();
    let tracer = Tracer {
        cycles: choices.flag(),
        snapshot: choices.flag(),
        return_compression: !choices.flag(),
        ..choices.one_of([Tracer::pt().per_cpu(1).with_kernel(), Tracer::pt()])
    };
    let buffers = choices.buffers(trace);
    let info = tracer.info();
    let config = [tracer.config(), 0, 0, 0];
    let attrs = [Attr {
        kind: info[0] as u32,
        config,
        sample_type: Attr::SAMPLE_TIME,
        ..Attr::default()
    }];
    let mut input = Input {
        wants,
        buffers: Slice::new(&buffers),
        ..Input::default()
    };
    if choices.flag() {
        input.options = Slice::new(choices.one_of(RAW_OPTIONS));
    } else {
        input.auxtrace_type = 1;
        input.info = Slice::new(&info);
        input.attrs = Slice::new(&attrs);
        input.switch_address = choices.one_of([0, KERNEL + 0x10]);
    }
    decoder::check(Plugin::of::<IntelPt>(), input, x86::host);
}

fn seeds() -> Vec<Vec<u8>> {
    let start = || {
        pt().psb_begin()
            .tsc(80_000)
            .tma_at(80_000)
            .cbr(24)
            .mode64()
            .fup(TOP)
            .psb_end()
    };
    let traces = [
        start()
            .tnt("011")
            .cyc(40)
            .tip(TOP)
            .mtc(101)
            .long_tnt("011")
            .tip(TOP + 0xa)
            .disable()
            .enable(TOP + 0xc),
        start()
            .fup(TOP + 1)
            .tip(KERNEL + 0x1b)
            .tip(TOP)
            .tnt("1")
            .overflow()
            .fup(TOP)
            .tnt("00")
            .tip(TOP + 0xe),
        start()
            .tnt("1")
            .tip(TOP + 0x16)
            .ptwrite(7, Some(TOP + 0x16))
            .tip(KERNEL + 0x1d)
            .vmcs(0x5000)
            .pip(0x7000, true),
        start()
            .mwait(1, 1)
            .power_entry(1, 0)
            .execution_stop(Some(TOP))
            .power_exit(1, 1, 1)
            .tsx(true, false)
            .fup(TOP),
        start().mode32().interrupt(TOP).stop().raw(&[
            2, 0x63, 4, 0x04, 1, 2, 3, 4, 5, 6, 7, 8, 2, 0x33, 2, 0x13, 1, 2,
        ]),
    ];
    decoder::seeds(&traces.map(|trace| trace.repeat(2)))
}
