//! Copies of `/proc/kallsyms` and `/proc/modules`, with and without a kcore.
#![no_main]

use ptframe_fixtures::{Elf, Machine};
use ptframe_fuzz::x86::KERNEL;
use ptframe_fuzz::{NEXT_FILE, finder, read_image, root, seed, write, write_files};
use ptframe_images::KernelOptions;

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| check(input));

const KALLSYMS: &str = "0000000000000000 A fixed_percpu_data
ffffffff81000000 T _text
ffffffff81000000 T startup
ffffffff81000004 t __entry_SYSCALL_64_trampoline
ffffffff81000006 r constant
ffffffff81000008 T _etext
ffffffffc0000002 t fs_write\t[my_fs]
ffffffffc0000000 T fs_read\t[my_fs]
ffffffffc0004000 t bpf_prog_6deef7357e7b4530\t[bpf]
";
const MODULES: &str =
    "my_fs 8192 1 other, Live 0xffffffffc0000000 (OE)\nother 4096 0 - Live 0xffffffffc0002000\n";

fn start() {
    write(
        &root().join("with/kcore"),
        &Elf::vmlinux(Machine::X86_64, KERNEL, b"patched!").to_bytes(),
    );
    seed!([[KALLSYMS.as_bytes(), MODULES.as_bytes()].join(&NEXT_FILE)]);
}

fn check(input: &[u8]) {
    let folder = if input.len().is_multiple_of(2) {
        "with"
    } else {
        "without"
    };
    let [symbols, modules] = ["kallsyms", "modules"].map(|name| format!("{folder}/{name}"));
    write_files(&[&symbols, &modules], input);
    let named = KernelOptions {
        kallsyms: Some(root().join(symbols)),
        module_list: Some(root().join(modules)),
        cpus: 2,
        ..KernelOptions::default()
    };
    let reference = Some(("_text".into(), KERNEL + 0x1000));
    let extent = Some(KERNEL + 0x1000..KERNEL + 0x3000);
    for options in [
        KernelOptions {
            reference,
            extent,
            ..named.clone()
        },
        named,
    ] {
        let kernel = finder().kernel(options);
        assert!(
            kernel
                .maps()
                .windows(2)
                .all(|pair| pair[0].start < pair[0].end && pair[0].end <= pair[1].start)
        );
        kernel.maps().iter().for_each(|map| read_image(&map.image));
    }
}
