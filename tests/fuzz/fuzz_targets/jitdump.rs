//! jitdump files, and the same bytes as a perf map.
#![no_main]

use ptframe_fixtures::recording::Fields;
use ptframe_fuzz::{finder, read_image, root, seed, write};

libfuzzer_sys::fuzz_target!(init: seed!(seeds()), |input: &[u8]| check(input));

fn check(input: &[u8]) {
    write(&root().join("jit-7.dump"), input);
    for code in finder()
        .jitdump("/jit-7.dump")
        .map(|dump| dump.code)
        .unwrap_or_default()
    {
        read_image(&code.image);
    }
    write(&root().join("tmp/perf-7.map"), input);
    read_image(&finder().image("/tmp/perf-7.map", None));
}

fn seeds() -> [Vec<u8>; 3] {
    let record = |kind, body: Fields| {
        Fields::new()
            .u32(kind)
            .u32(16 + body.len() as u32)
            .u64(10)
            .append(body)
    };
    let thread = || Fields::new().u32(7).u32(7);
    let load = |index, name: &[u8]| {
        thread()
            .words(&[0x1000, 0x1000, 4, index])
            .bytes(name)
            .bytes(b"\0code")
    };
    let lines = Fields::new()
        .words(&[0x1000, 2, 0x1000])
        .u32(3)
        .u32(0)
        .bytes(b"/a.js\0");
    let header = Fields::new()
        .u32(0x4a69_5444)
        .u32(1)
        .u32(40)
        .u32(62)
        .u32(0)
        .u32(7)
        .words(&[0, 1]);
    let dump = header
        .append(record(2, lines.u64(0x1002).u32(4).u32(0).bytes(b"\xff\0")))
        .append(record(0, load(1, b"Ljava/lang/String;indexOf([II)I")))
        .append(record(1, thread().words(&[0x2000, 0x1000, 0x2000, 4, 1])))
        .append(record(0, load(2, b"_ZNSt6vectorIiSaIiEE9push_backERKi")));
    let map = b"7f00 10 first\r\n0x7f08 0 camlA__b_1\n\
        ffffffffffffff00 ffff _RNvNtCs1234_7mycrate3foo3bar\n";
    [
        dump.to_bytes(false).to_vec(),
        dump.to_bytes(true).to_vec(),
        map.to_vec(),
    ]
}
