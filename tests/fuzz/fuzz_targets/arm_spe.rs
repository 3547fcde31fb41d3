//! SPE records.
#![no_main]

use ptframe_arm_spe::ArmSpe;
use ptframe_fixtures::Tracer;
use ptframe_fixtures::packets::spe;
use ptframe_fuzz::decoder::{self, Choices};
use ptframe_fuzz::seed;
use ptframe_sdk::driver::Plugin;
use ptframe_sdk::{Attr, AuxRecord, Input, Slice};
use ptframe_testkit::MockHost;

libfuzzer_sys::fuzz_target!(init: seed!(seeds()), |input: &[u8]| check(input));

fn check(input: &[u8]) {
    let Some((mut choices, trace)) = Choices::split(input) else {
        return;
    };
    let wants = choices.wants();
    let info = Tracer::spe().info();
    let buffers = choices.buffers(trace);
    let attrs = [Attr {
        sample_type: Attr::SAMPLE_TIME,
        ..Attr::default()
    }];
    let records = [AuxRecord {
        kind: AuxRecord::AUX,
        values: [0, choices.bits(10).into(), choices.bits(4).into()],
        ..AuxRecord::default()
    }];
    let input = Input {
        auxtrace_type: 4,
        wants,
        info: Slice::new(&info),
        attrs: Slice::new(&attrs),
        buffers: Slice::new(&buffers),
        records: Slice::new(&records),
        properties: Slice::new(MockHost::PROPERTIES),
        ..Input::default()
    };
    decoder::check(Plugin::of::<ArmSpe>(), input, MockHost::default);
}

fn seeds() -> Vec<Vec<u8>> {
    let load = spe()
        .code(0, 0x1000, 0)
        .context(7)
        .operation(1, 0)
        .events(0x1e)
        .counter(0, 40);
    let load = load.address(2, 0x2000).data_source(8).end(Some(1000));
    let branch = spe()
        .code(0, 0x1004, 2)
        .operation(2, 1)
        .events(0x82)
        .code(1, 0x1000, 2)
        .end(None);
    decoder::seeds(&[load.repeat(40), branch.repeat(40)])
}
