//! Modules, laid out and linked as the kernel's loader does it.

use ptframe_images::{Kernel, KernelOptions};

use crate::Folder;
use crate::elf_writer::{ARM64, ET_REL, Elf};
use crate::kernels::{KALLSYMS, MODULE, TRACED, at, recorded};

const R_AARCH64_CALL26: u64 = 283;
const BL: u32 = 0x9400_0000;
const BR_X16: u32 = 0xd61f_0200;
const NOP: u32 = 0xd503_201f;

fn load(root: &Folder, mut module: Elf, kallsyms: Option<&str>) -> Kernel {
    module.kind = ET_REL;
    root.write("a.ko", module.bytes());
    root.finder().kernel(KernelOptions {
        kallsyms: kallsyms.map(|text| root.write("names", text)),
        ..recorded("/a.ko")
    })
}

fn arm64(mut module: Elf) -> Elf {
    module.machine = ARM64;
    module
}

fn words(kernel: &Kernel) -> Vec<u32> {
    let code = kernel.find(MODULE).unwrap().image.bytes().unwrap();
    let (words, _) = code.as_chunks();
    words.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// An arm64 module that calls each of the kernel's functions, and has room for stubs.
fn calling(names: &[&str]) -> Elf {
    let calls: Vec<_> = (0..)
        .zip(names)
        .map(|(index, &name)| (4 * index, R_AARCH64_CALL26, 0, name, None))
        .collect();
    let text = Elf::new(0, &BL.to_le_bytes().repeat(names.len())).relocations(&calls);
    arm64(text.code(".plt", 0, &[0]))
}

fn with_plt_first() -> Elf {
    let module = Elf::new(0, &[0])
        .first_named(".plt")
        .code(".text.ftrace_trampoline", 0, &[0])
        .code(".text", 0, b"abcd")
        .function("entry", 0, 4);
    arm64(module)
}

#[test]
fn code_after_an_init_section_follows_the_text() {
    let module = Elf::new(0, b"ab")
        .code(".init.text", 0, b"cd")
        .code(".text.unlikely", 0, b"ef")
        .function("cold", 0, 2)
        .code(".exit.text", 0, b"gh")
        .function("leave", 0, 2);
    let root = Folder::new();
    let kernel = load(&root, module, None);
    assert_eq!(at(&kernel, MODULE + 3), "f cold+1 [a]");
    assert_eq!(at(&kernel, MODULE + 4), "g leave+0 [a]");
}

#[test]
fn text_follows_the_stubs_that_come_first() {
    let root = Folder::new();
    let kernel = load(&root, with_plt_first(), None);
    assert_eq!(at(&kernel, MODULE + 25), "b entry+1 [a]");
    let image = &kernel.find(MODULE).unwrap().image;
    assert_eq!(image.known_span(0), None, "an empty stub is not code");
    assert_eq!(image.file_offset(24), crate::elf_writer::FIRST + 2);
}

#[test]
fn linux_5_5_to_6_1_have_two_stubs_for_ftrace() {
    for (release, text) in [("5.4.0", 24), ("5.5.0", 36), ("6.1.0", 36), ("6.2.0", 24)] {
        let root = Folder::new();
        let info = format!("vermagic={release} SMP\0");
        let module = with_plt_first().section(".modinfo", 1, info.as_bytes());
        let kernel = load(&root, module, None);
        assert_eq!(at(&kernel, MODULE + text), "a entry+0 [a]", "{release}");
    }
}

#[test]
fn kallsyms_overrules_the_computed_place() {
    let root = Folder::new();
    let kallsyms = format!("{TRACED:x} T _text\n{:x} t entry\t[a]\n", MODULE + 0x1000);
    let kernel = load(&root, with_plt_first(), Some(&kallsyms));
    assert_eq!(at(&kernel, MODULE + 0x1001), "b entry+1 [a]");
}

#[test]
fn far_calls_go_through_stubs() {
    let root = Folder::new();
    let kallsyms = format!("{KALLSYMS}{:x} T other\n", TRACED + 0x1234);
    let kernel = load(
        &root,
        calling(&["startup", "startup", "other"]),
        Some(&kallsyms),
    );
    let words = words(&kernel);
    // The stubs start at 64. They disassemble to `adrp x16, 0xffffffff9a000000`,
    // `add x16, x16, #0`, and the same for 0xffffffff9a001234.
    assert_eq!(words[..3], [BL | 16, BL | 15, BL | 17]);
    assert_eq!(words[16..19], [0x90ed_0010, 0x9100_0210, BR_X16]);
    assert_eq!(words[19..22], [0xb0ed_0010, 0x9108_d210, BR_X16]);
}

#[test]
fn stubs_of_linux_4_have_four_instructions() {
    let root = Folder::new();
    let module = calling(&["startup"]).section(".modinfo", 1, b"vermagic=4.19.1 SMP\0");
    let words = words(&load(&root, module, Some(KALLSYMS)));
    assert_eq!(
        words[16..20],
        [0x929f_fff0, 0xf2b3_4010, 0xf2df_fff0, BR_X16]
    );
}

#[test]
fn no_call_goes_to_itself() {
    let root = Folder::new();
    let kernel = load(&root, calling(&["_mcount", "unknown"]), Some(KALLSYMS));
    assert_eq!(words(&kernel)[0], NOP);
    let image = &kernel.find(MODULE).unwrap().image;
    assert_eq!([0, 4].map(|at| image.known_span(at)), [Some(0..4), None]);
}

#[test]
fn a_module_with_static_keys_has_a_caveat() {
    let root = Folder::new();
    let module = Elf::new(0, b"ab").section("__jump_table", 1, &[0; 16]);
    let kernel = load(&root, module, None);
    let caveat = kernel.find(MODULE).unwrap().image.caveat().unwrap();
    assert!(caveat.contains("such as [a] are read from their files"));
}
