//! Where a kernel's files differ from its memory: holes, aliases, KASLR and patches.

use ptframe_images::{Kernel, KernelOptions};

use crate::Folder;
use crate::elf_writer::{ARM64, Elf};
use crate::kernels::{KALLSYMS, LINKED, MODULE, MODULES, TRACED, at, module, recorded, vmlinux};

const LATE_MODULE: u64 = MODULE + 0x1000;
const ALIAS: u64 = 0xffff_ffff_ff5f_4000;

/// A recording whose kcore has a page of zeros between two pages of code.
fn with_hole(root: &Folder) -> KernelOptions {
    let modules = [[b'x'; 0x1000], [0; 0x1000], [b'y'; 0x1000]].concat();
    let kcore = Elf::new(TRACED, b"patched!").code("", MODULE, &modules);
    root.write("kcore_dir/kcore", kcore.stripped().bytes());
    root.write("kcore_dir/kallsyms", KALLSYMS);
    root.write("kcore_dir/modules", MODULES);
    KernelOptions {
        kcore_dir: Some(root.path("kcore_dir")),
        ..recorded("[my_fs]")
    }
}

#[test]
fn a_page_of_zeros_in_kcore_is_not_code() {
    let root = Folder::new();
    let kernel = root.finder().kernel(with_hole(&root));
    assert!(at(&kernel, LATE_MODULE - 1).starts_with('x'));
    assert_eq!(at(&kernel, LATE_MODULE), "unmapped");
    assert!(at(&kernel, LATE_MODULE + 0x1000).starts_with('y'));
    assert!(kernel.why_unmapped().unwrap().contains("loaded after"));
}

#[test]
fn a_later_kallsyms_puts_a_modules_file_into_the_hole() {
    let root = Folder::new();
    let later = format!("{KALLSYMS}{LATE_MODULE:x} t fs_read\t[late]\n");
    let options = KernelOptions {
        kallsyms: Some(root.write("later", later)),
        ..with_hole(&root)
    };
    assert_eq!(
        at(&root.finder().kernel(options.clone()), LATE_MODULE + 1),
        "- fs_read+1 [late]"
    );
    root.write("late.ko", module());
    let kernel = root.finder().kernel(options);
    assert_eq!(at(&kernel, LATE_MODULE + 1), "n fs_read+1 [late]");
    assert_eq!(at(&kernel, TRACED), "p startup+0 [kernel.kallsyms]");
}

/// An arm64 kernel whose way to user space has these instructions.
fn with_trampoline(root: &Folder, instructions: &[u32], exit_symbol: &str) -> Kernel {
    let mut text: Vec<u8> = instructions
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .collect();
    text.resize(0x100, 0);
    let trampoline = LINKED + 0x10_0000;
    let mut elf = Elf::new(LINKED, &text)
        .function("_text", LINKED, 0)
        .function("ret_to_user", LINKED, 0x100)
        .code(
            ".rodata.text",
            trampoline,
            &[[b'v'; 0x2000], [b'e'; 0x2000]].concat(),
        )
        .function("__entry_tramp_text_start", trampoline, 0)
        .function("tramp_vectors", trampoline, 0x2000)
        .function(exit_symbol, trampoline + 0x2000, 0x1000)
        .function("__entry_tramp_text_end", trampoline + 0x3000, 0);
    elf.machine = ARM64;
    root.finder().kernel(KernelOptions {
        vmlinux: Some(root.write("k", elf.bytes())),
        ..recorded("[x]")
    })
}

#[test]
fn kptis_trampoline_is_where_the_kernels_code_jumps() {
    let minus_one = 0x9280_0000;
    // Since Linux 6.4, three moves load the address of `tramp_exit`, 0x2000 into the alias.
    let of_exit = [minus_one, 0x92c0_001d, 0xf2bf_ebfd, 0xf28c_001d];
    // Before, they loaded the start of the alias.
    let of_start = [minus_one, 0x92c0_001e, 0xf2bf_ebfe, 0xf288_001e];
    for (code, exit) in [(of_exit, "tramp_exit"), (of_start, "tramp_exit_native")] {
        let root = Folder::new();
        let kernel = with_trampoline(&root, &code, exit);
        assert!(at(&kernel, ALIAS + 0x400).starts_with("v tramp_vectors+400 "));
        assert!(at(&kernel, ALIAS + 0x2000).starts_with(&format!("e {exit}+0 ")));
        assert_eq!(at(&kernel, ALIAS - 1), "unmapped");
        assert_eq!(at(&kernel, ALIAS + 0x3000), "unmapped");
    }
}

#[test]
fn a_guests_vmlinux_moves_to_where_its_kallsyms_says() {
    let root = Folder::new();
    let alone = KernelOptions {
        guest: true,
        vmlinux: Some(root.write("k", vmlinux().bytes())),
        ..KernelOptions::default()
    };
    let kernel = root.finder().kernel(alone.clone());
    assert!(kernel.why_unmapped().unwrap().contains("--guestkallsyms"));
    let kernel = root.finder().kernel(KernelOptions {
        kallsyms: Some(root.write("names", KALLSYMS)),
        ..alone
    });
    assert_eq!(
        at(&kernel, TRACED + 1),
        "B startup+1 [guest.kernel.kallsyms]"
    );
    assert_eq!(kernel.why_unmapped(), None);
}

#[test]
fn only_a_vmlinux_that_patches_itself_has_a_caveat() {
    let root = Folder::new();
    let caveat = |elf: Elf| {
        let kernel = root.finder().kernel(KernelOptions {
            vmlinux: Some(root.write("k", elf.bytes())),
            ..recorded("[x]")
        });
        kernel
            .find(TRACED)
            .unwrap()
            .image
            .caveat()
            .map(String::from)
    };
    assert_eq!(caveat(vmlinux()), None);
    let patching = vmlinux().section(".altinstructions", 1, &[0; 12]);
    assert!(caveat(patching).unwrap().contains("cannot be trusted"));
}

#[test]
fn the_caveat_advises_nothing_that_was_done() {
    let root = Folder::new();
    let patching = vmlinux().section(".altinstructions", 1, &[0; 12]);
    let image = root.write("k", patching.bytes());
    let names = root.write("names", KALLSYMS);
    let caveat = |options: KernelOptions| {
        let kernel = root.finder().kernel(KernelOptions {
            vmlinux: Some(image.clone()),
            kallsyms: Some(names.clone()),
            ..options
        });
        let map = kernel.find(TRACED).unwrap();
        map.image.caveat().unwrap().to_owned()
    };
    assert!(caveat(with_hole(&root)).contains("leave out --vmlinux and --kallsyms,"));
    let guest = KernelOptions {
        guest: true,
        ..KernelOptions::default()
    };
    assert!(caveat(guest).ends_with("put a copy of the guest's kcore beside its kallsyms"));
}
