//! N-Trace messages.
#![no_main]

use ptframe_fixtures::packets::ntrace;
use ptframe_fuzz::riscv::{self, AFTER_CALL, HANDLER, TOP};
use ptframe_fuzz::{decoder, seed};
use ptframe_riscv_ntrace::NTrace;
use ptframe_sdk::driver::Plugin;

libfuzzer_sys::fuzz_target!(init: seed!(seeds()), |input: &[u8]| check(input));

/// The bits of a byte that end a field, and with both set a message.
const MSEO: u8 = 3;
const RESOURCE_FULL: u8 = 27;

/// Whether a message counts so far that the mock host, which keeps every edge, may run out of
/// memory. A count is the first field, or the second of a ResourceFull message.
fn has_long_count(message: &[u8]) -> bool {
    let padding = message.iter().take_while(|&&byte| byte == 0).count();
    let message = &message[padding..];
    let Some(&first) = message.first() else {
        return false;
    };
    let mut fields = message.split_inclusive(|byte| byte & MSEO != 0);
    let first_is_long = fields.next().is_some_and(|field| field.len() > 3);
    first_is_long || first >> 2 == RESOURCE_FULL && fields.any(|field| field.len() > 2)
}

fn check(input: &[u8]) {
    let trace = input.get(decoder::SETTINGS..).unwrap_or_default();
    if trace
        .split_inclusive(|byte| byte & MSEO == MSEO)
        .any(has_long_count)
    {
        return;
    }
    riscv::check(Plugin::of::<NTrace>(), input, |choices| {
        vec![
            ("extend-addr-msb", choices.one_of(["0", "1"])),
            ("addr-bits", choices.one_of(["64", "48"])),
            ("xor-timestamps", choices.one_of(["0", "1"])),
        ]
    });
}

fn seeds() -> Vec<Vec<u8>> {
    let start = || ntrace().stamped(1000).start(TOP).ownership(0, Some(7));
    let traces = [
        start()
            .indirect(0, 6, AFTER_CALL, None)
            .direct_sync(2, TOP)
            .direct(8)
            .repeat(2)
            .stop(8, None),
        start()
            .full(2, &[0b11, 3])
            .stamped(2000)
            .indirect_sync(0, 30, AFTER_CALL, Some(1))
            .overflow(),
        start()
            .indirect(3, 1, HANDLER, None)
            .ownership(3, None)
            .indirect(0, 4, TOP + 2, None)
            .stop(1, Some(1)),
    ];
    decoder::seeds(&traces.map(|trace| trace[..].repeat(2)))
}
