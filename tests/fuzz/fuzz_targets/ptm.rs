//! PTM packets.
#![no_main]

use ptframe_fuzz::{coresight, seed};

libfuzzer_sys::fuzz_target!(
    init: seed!(coresight::older_seeds(&[0x08, 0x00, 0x20, 0, 0, 0x21], &[0x94])),
    |input: &[u8]| coresight::check_older("ptm", input)
);
