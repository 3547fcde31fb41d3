//! Small made-up kernels.

use ptframe_images::{BuildId, Kernel, KernelOptions, Module, Reason, Role, Trampoline};

use crate::elf_writer::{ARM64, ET_REL, Elf};
use crate::{Folder, name_at, with_byte_order_marks, xz};

pub const LINKED: u64 = 0xffff_ffff_8100_0000;
/// Where KASLR put the kernel in the traced boot.
pub const TRACED: u64 = 0xffff_ffff_9a00_0000;
pub const MODULE: u64 = 0xffff_ffff_c000_0000;

pub const KALLSYMS: &str = "0000000000000000 A fixed_percpu_data
ffffffff9a000000 T _text
ffffffff9a000000 T startup
ffffffff9a000004 t helper
ffffffff9a000006 r constant
ffffffffc0000002 t fs_write\t[my_fs]
ffffffffc0000000 T fs_read\t[my_fs]
";
pub const MODULES: &str = "my_fs 8192 1 other, Live 0xffffffffc0000000 (OE)\n";

pub fn vmlinux() -> Elf {
    let text = Elf::new(LINKED, b"ABCDEFGH")
        .function("_text", LINKED, 0)
        .function("startup", LINKED, 4);
    let text = text.function("_entry_trampoline", LINKED + 4, 4);
    text.code(".init.text", LINKED + 0x1000, b"IJ")
        .function("boot", LINKED + 0x1000, 2)
        .build_id(&[1; 20])
}

pub fn module() -> Vec<u8> {
    let mut elf = Elf::new(0, b"mnop")
        .function("fs_read", 0, 4)
        .code(".noinstr.text", 0, b"qr")
        .function("quiet", 0, 2);
    elf.kind = ET_REL;
    elf.code(".init.text", 0, b"st")
        .function("fs_init", 0, 2)
        .bytes()
}

pub fn kcore() -> Vec<u8> {
    Elf::new(TRACED, b"patched!")
        .code("", MODULE, b"live")
        .stripped()
        .bytes()
}

pub fn recorded(module: &str) -> KernelOptions {
    KernelOptions {
        reference: Some(("_text".into(), TRACED)),
        extent: Some(TRACED..TRACED + 0x2000),
        modules: vec![Module {
            path: module.into(),
            start: MODULE,
            end: MODULE + 0x2000,
            build_id: None,
        }],
        ..KernelOptions::default()
    }
}

/// The byte, the symbol and the image at an address.
pub fn at(kernel: &Kernel, address: u64) -> String {
    let Some(map) = kernel.find(address) else {
        return "unmapped".into();
    };
    let offset = map.offset_of(address);
    let byte = map
        .image
        .bytes()
        .ok()
        .and_then(|bytes| bytes.get(offset as usize));
    format!(
        "{} {} {}",
        byte.map_or('-', |&byte| byte.into()),
        name_at(&map.image, offset),
        map.image.name()
    )
}

#[test]
fn vmlinux_moves_to_where_the_kernel_ran() {
    let root = Folder::new();
    let kernel = root.finder().kernel(KernelOptions {
        vmlinux: Some(root.write("k", vmlinux().bytes())),
        ..recorded("[x]")
    });
    assert_eq!(at(&kernel, TRACED + 1), "B startup+1 [kernel.kallsyms]");
    assert_eq!(
        at(&kernel, TRACED + 0x1001),
        "J boot+1 [kernel.kallsyms].init.text"
    );
    assert_eq!(at(&kernel, LINKED), "unmapped");
}

#[test]
fn host_and_guest_differ_at_the_same_address() {
    let root = Folder::new();
    root.write("boot/vmlinux", vmlinux().bytes());
    let guest = KernelOptions {
        guest: true,
        ..KernelOptions::default()
    };
    assert_eq!(
        at(&root.finder().kernel(KernelOptions::default()), LINKED),
        "A startup+0 [kernel.kallsyms]"
    );
    assert_eq!(
        at(&root.finder().kernel(guest.clone()), LINKED),
        "- ? [guest.kernel.kallsyms]"
    );
    let vmlinux = Some(root.write(
        "guest",
        Elf::new(LINKED, b"g").function("idle", LINKED, 1).bytes(),
    ));
    assert_eq!(
        at(
            &root.finder().kernel(KernelOptions { vmlinux, ..guest }),
            LINKED
        ),
        "g idle+0 [guest.kernel.kallsyms]"
    );
}

#[test]
fn named_vmlinux_of_another_build_is_reported_and_not_replaced() {
    let root = Folder::new();
    root.write(
        "boot/vmlinux",
        Elf::new(LINKED, b"x").build_id(&[2; 20]).bytes(),
    );
    let vmlinux = Some(root.write("k", vmlinux().bytes()));
    let build_id = BuildId::new(&[2; 20]);
    let kernel = root.finder().kernel(KernelOptions {
        vmlinux,
        build_id,
        ..recorded("[x]")
    });
    assert_eq!(
        kernel.problems()[0].reason,
        Reason::WrongBuildId {
            found: BuildId::new(&[1; 20])
        }
    );
    assert_eq!(at(&kernel, TRACED), "- ? [kernel.kallsyms]");
}

#[test]
fn entry_trampolines_show_the_kernels_text() {
    let root = Folder::new();
    let options = KernelOptions {
        vmlinux: Some(root.write("k", vmlinux().bytes())),
        cpus: 2,
        ..recorded("[x]")
    };
    let second_cpu = 0xffff_fe00_0003_2000;
    assert_eq!(
        at(&root.finder().kernel(options.clone()), second_cpu + 1),
        "F _entry_trampoline+1 [kernel.kallsyms]"
    );
    let trampolines = vec![Trampoline {
        start: 0x7000,
        end: 0x8000,
        target: TRACED + 4,
    }];
    let kernel = root.finder().kernel(KernelOptions {
        trampolines,
        ..options
    });
    assert_eq!(
        [at(&kernel, 0x7000), at(&kernel, second_cpu)],
        ["E _entry_trampoline+0 [kernel.kallsyms]", "unmapped"]
    );
}

#[test]
fn kallsyms_reads_the_same_however_it_was_saved() {
    let untidy = KALLSYMS
        .replace("ffffffff9a", "  FFFFFFFF9A")
        .replace(['\t'], "   ")
        .replace('\n', " \r\n\r\n");
    let moved = KALLSYMS.replace("ffffffff9a", "ffffffff81");
    let mut files: Vec<Vec<u8>> = vec![
        KALLSYMS.into(),
        KALLSYMS.replace('\n', "\r").into(),
        moved.into(),
        [b"# caf\xe9\n", KALLSYMS.as_bytes()].concat(),
    ];
    files.extend(with_byte_order_marks(&untidy));
    for text in files {
        let root = Folder::new();
        let kernel = root.finder().kernel(KernelOptions {
            kallsyms: Some(root.write("names", text)),
            ..recorded("/my-fs.ko")
        });
        assert_eq!(at(&kernel, TRACED + 3), "- startup+3 [kernel.kallsyms]");
        assert_eq!(at(&kernel, TRACED + 7), "- helper+3 [kernel.kallsyms]");
        assert_eq!(at(&kernel, TRACED + 0x2000), "unmapped");
        assert_eq!(at(&kernel, MODULE + 3), "- fs_write+1 [my_fs]");
        assert_eq!(
            kernel
                .find(TRACED)
                .unwrap()
                .image
                .bytes()
                .unwrap_err()
                .reason,
            Reason::KallsymsOnly
        );
    }
}

#[test]
fn useless_kallsyms_is_explained() {
    let cases: [(&[u8], &str); 4] = [
        (
            b"0000000000000000 T _text\n0000000000000000 t helper\n",
            "kptr_restrict",
        ),
        (b"\xff\xfef\0f\0", "ADDRESS TYPE NAME"),
        (b"hello\n", "ADDRESS TYPE NAME"),
        (b"ffffffff81000000 T other\n", "no symbol \"_text\""),
    ];
    for (text, cause) in cases {
        let root = Folder::new();
        let kernel = root.finder().kernel(KernelOptions {
            kallsyms: Some(root.write("names", text)),
            ..recorded("[x]")
        });
        assert!(
            kernel.problems()[0].to_string().contains(cause),
            "{}",
            kernel.problems()[0]
        );
    }
}

#[test]
fn stripped_vmlinux_takes_its_names_from_kallsyms() {
    let root = Folder::new();
    let vmlinux = Some(root.write("k", vmlinux().stripped().bytes()));
    let kallsyms = Some(root.write("names", KALLSYMS));
    let kernel = root.finder().kernel(KernelOptions {
        vmlinux,
        kallsyms,
        ..recorded("[x]")
    });
    assert_eq!(at(&kernel, TRACED + 5), "F helper+1 [kernel.kallsyms]");
}

#[test]
fn modules_are_read_however_they_are_packed() {
    let plain = module();
    let trailer = [crc32fast::hash(&plain), plain.len() as u32]
        .map(u32::to_le_bytes)
        .concat();
    let gzip = [
        &b"\x1f\x8b\x08\x08\0\0\0\0\0\x03my-fs.ko\0"[..],
        &miniz_oxide::deflate::compress_to_vec(&plain, 6),
        &trailer,
    ];
    let zstd =
        ruzstd::encoding::compress_to_vec(&plain[..], ruzstd::encoding::CompressionLevel::Fastest);
    for (suffix, content) in [
        (".xz", xz(&plain)),
        (".gz", gzip.concat()),
        (".zst", zstd),
        ("", plain),
    ] {
        let root = Folder::new();
        root.write(&format!("lib/my-fs.ko{suffix}"), content);
        let kernel = root.finder().kernel(recorded("/lib/my-fs.ko.xz"));
        assert_eq!(at(&kernel, MODULE + 1), "n fs_read+1 [my_fs]");
        assert_eq!(at(&kernel, MODULE + 5), "r quiet+1 [my_fs]");
        // The loader puts `.init.text` elsewhere.
        assert_eq!(at(&kernel, MODULE + 6), "- ? [my_fs]");
    }
}

pub fn module_with_calls() -> Vec<u8> {
    let names = [
        ("own", Some(0x20)),
        ("startup", None),
        ("__fentry__", None),
        ("unknown", None),
    ];
    let calls = [0, 1, 2, 3].map(|call| (5 * call as u64 + 1, 4, -4, names[call].0, names[call].1));
    let mut elf = Elf::new(0, &b"\xe8\0\0\0\0".repeat(8)).relocations(&calls);
    elf.kind = ET_REL;
    elf.bytes()
}

#[test]
fn calls_in_a_module_get_their_targets() {
    let root = Folder::new();
    root.write("a.ko", module_with_calls());
    let vmlinux = Some(root.write(
        "k",
        vmlinux().function("__fentry__", LINKED + 0x1000, 1).bytes(),
    ));
    let kallsyms = Some(root.write("names", KALLSYMS));
    for options in [
        KernelOptions {
            vmlinux,
            ..recorded("/a.ko")
        },
        KernelOptions {
            kallsyms,
            ..recorded("/a.ko")
        },
    ] {
        let kernel = root.finder().kernel(options);
        let image = &kernel.find(MODULE).unwrap().image;
        let code = image.bytes().unwrap();
        let target = |at: usize| {
            let distance = i32::from_le_bytes(code[at + 1..at + 5].try_into().unwrap());
            (MODULE + at as u64 + 5).wrapping_add_signed(distance.into())
        };
        assert_eq!([0, 5].map(target), [MODULE + 0x20, TRACED]);
        assert_eq!(code[10..15], [0x0f, 0x1f, 0x44, 0, 0], "ftrace's no-op");
        assert_eq!(image.known_span(14), Some(0..15));
        assert_eq!(
            image.known_span(15),
            None,
            "the call to an unknown function"
        );
        assert_eq!(image.known_span(20), Some(20..u64::MAX));
        assert!(image.why_holes().unwrap().contains("such as unknown"));
    }
}

#[test]
fn branches_in_an_arm64_module_get_their_targets() {
    let root = Folder::new();
    let mut elf = Elf::new(0, &0x9400_0000_u32.to_le_bytes().repeat(3)).relocations(&[(
        8,
        283,
        0,
        "own",
        Some(0),
    )]);
    elf.kind = ET_REL;
    elf.machine = ARM64;
    root.write("a.ko", elf.bytes());
    let kernel = root.finder().kernel(recorded("/a.ko"));
    assert_eq!(
        kernel.find(MODULE).unwrap().image.bytes().unwrap()[8..],
        0x97ff_fffe_u32.to_le_bytes()
    );
}

#[test]
fn module_that_unpacks_without_end_is_refused() {
    let root = Folder::new();
    root.write("a.ko.xz", xz(&vec![0; 4 << 20]));
    let kernel = root.finder().kernel(recorded("/a.ko.xz"));
    assert!(
        kernel
            .find(MODULE)
            .unwrap()
            .image
            .bytes()
            .unwrap_err()
            .to_string()
            .contains("unpacks to more than")
    );
}

#[test]
fn mounted_guest_gives_its_names_and_modules() {
    let mount = Folder::new();
    mount.write("proc/kallsyms", KALLSYMS);
    mount.write("proc/modules", MODULES.replace('\n', "\r\n"));
    mount.write("proc/version", "Linux version 6.1.0 (builder)");
    mount.write(
        "lib/modules/6.1.0/modules.dep",
        "kernel/a.ko:\nkernel/my-fs.ko: kernel/a.ko\n",
    );
    mount.write("lib/modules/6.1.0/kernel/my-fs.ko", module());
    let kernel = mount
        .finder()
        .for_guest(mount.path(""))
        .kernel(KernelOptions {
            guest: true,
            ..KernelOptions::default()
        });
    assert_eq!(
        at(&kernel, TRACED + 4),
        "- helper+0 [guest.kernel.kallsyms]"
    );
    assert_eq!(at(&kernel, MODULE), "m fs_read+0 [my_fs]");
}

#[test]
fn guests_text_files_are_read_in_any_encoding_and_kept_as_they_are() {
    let files = [
        ("proc/kallsyms", KALLSYMS),
        ("proc/modules", MODULES),
        ("proc/version", "Linux version 6.1.0 (builder)"),
        (
            "lib/modules/6.1.0/modules.dep",
            "kernel/my-fs.ko: kernel/a.ko\r\n",
        ),
    ];
    for encoding in 0..3 {
        let mount = Folder::new();
        for (name, text) in files {
            mount.write(name, &with_byte_order_marks(text)[encoding]);
        }
        mount.write("lib/modules/6.1.0/kernel/my-fs.ko", module());
        let finder = mount.finder().for_guest(mount.path(""));
        let kernel = finder.kernel(KernelOptions {
            guest: true,
            ..KernelOptions::default()
        });
        assert_eq!(kernel.problems(), []);
        assert_eq!(
            at(&kernel, TRACED + 4),
            "- helper+0 [guest.kernel.kallsyms]"
        );
        assert_eq!(at(&kernel, MODULE), "m fs_read+0 [my_fs]");
        assert_eq!(kernel.files().len(), 2);
        for file in kernel.files() {
            let on_disk = std::fs::read(file.path.as_ref().unwrap()).unwrap();
            assert_eq!(file.bytes(), on_disk);
        }
    }
}

fn write_kcore(root: &Folder, folder: &str, kallsyms: &str, modules: &str) {
    root.write(&format!("{folder}/kcore"), kcore());
    root.write(&format!("{folder}/kallsyms"), kallsyms);
    root.write(&format!("{folder}/modules"), modules);
}

#[test]
fn kcore_gives_the_code_as_it_ran() {
    let root = Folder::new();
    write_kcore(&root, "kcore_dir", KALLSYMS, MODULES);
    let kernel = root.finder().kernel(KernelOptions {
        kcore_dir: Some(root.path("kcore_dir")),
        ..recorded("/my-fs.ko")
    });
    assert_eq!(at(&kernel, TRACED + 4), "h helper+0 [kernel.kallsyms]");
    assert_eq!(at(&kernel, MODULE + 3), "e fs_write+1 [kernel.kallsyms]");
    assert_eq!(
        kernel
            .files()
            .iter()
            .map(|file| file.role)
            .collect::<Vec<_>>(),
        [Role::Kallsyms, Role::Kcore, Role::Modules]
    );
}

#[test]
fn kcore_of_another_boot_is_passed_over() {
    let root = Folder::new();
    let cache = format!(".debug/[kernel.kcore]/{}", "01".repeat(20));
    write_kcore(
        &root,
        &format!("{cache}/3"),
        &KALLSYMS.replace("ffffffff9a", "ffffffff81"),
        MODULES,
    );
    write_kcore(
        &root,
        &format!("{cache}/2"),
        KALLSYMS,
        &MODULES.replace("c000", "c100"),
    );
    let options = KernelOptions {
        build_id: BuildId::new(&[1; 20]),
        ..recorded("/my-fs.ko")
    };
    let kernel = root.finder().kernel(options.clone());
    let missing = kernel
        .find(TRACED)
        .unwrap()
        .image
        .bytes()
        .unwrap_err()
        .to_string();
    assert!(
        missing.contains("another boot") && missing.contains("my-fs.ko"),
        "{missing}"
    );
    write_kcore(&root, &format!("{cache}/1"), KALLSYMS, MODULES);
    assert_eq!(
        at(&root.finder().kernel(options), TRACED),
        "p startup+0 [kernel.kallsyms]"
    );
}

#[test]
fn kallsyms_comes_from_the_build_id_cache() {
    let root = Folder::new();
    root.write(
        &format!(".debug/[kernel.kallsyms]/{}/kallsyms", "01".repeat(20)),
        KALLSYMS,
    );
    let kernel = root.finder().kernel(KernelOptions {
        build_id: BuildId::new(&[1; 20]),
        ..recorded("[x]")
    });
    assert_eq!(at(&kernel, TRACED), "- startup+0 [kernel.kallsyms]");
}
