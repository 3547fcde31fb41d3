//! The host's kernel.

use ptframe_session::{BinaryKind, MissingCode};
use ptframe_testkit::recording::{CpuMode, Mapping};

use crate::*;

#[test]
fn vmlinux_is_moved_to_where_the_kernel_ran() {
    let root = Root::new();
    let moved = KERNEL + 0x20_0000;
    let options = Options {
        vmlinux: root.vmlinux("__switch_to", 1),
        ..root.options()
    };
    let session = session(traced().mmap(&Mapping::kernel(moved, 0x1000)), options);
    let placement = at(&session, 0, PID);
    assert_eq!(
        (placement.split, placement.high),
        (1 << 63, at(&session, 0, 77).high)
    );
    assert_eq!(
        name(&session, placement.space_of(moved), moved + 0x14),
        "__switch_to+0x4 ([kernel.kallsyms])"
    );
    assert_eq!(bytes(&session, placement.high, moved, 1), [1]);
    assert_eq!(session.switch_address(), Some(moved + 0x10));
    let files: Vec<_> = session
        .kernel_files()
        .map(|(_, file)| file.path.clone())
        .collect();
    assert_eq!(files, [Some(root.path("__switch_to-vmlinux"))]);
}

#[test]
fn kallsyms_names_the_kernel_and_its_modules_without_code() {
    let root = Root::new();
    let module = 0xffff_ffff_c000_0000;
    let text = format!(
        "{KERNEL:x} T _text\n{:x} T schedule\n{module:x} t vmx_run\t[kvm]\n",
        KERNEL + 0x100
    );
    let options = Options {
        kallsyms: Some(root.write("symbols", text)),
        ..root.options()
    };
    let mut recording = traced();
    recording.mmap(&Mapping::kernel(KERNEL, 0x1000));
    let session = session(
        recording.mmap(&Mapping::user("[kvm]", module, 0x1000, 0).mode(CpuMode::Kernel)),
        options,
    );
    let kernel = at(&session, 0, PID).high;
    assert_eq!(
        name(&session, kernel, KERNEL + 0x101),
        "schedule+0x1 ([kernel.kallsyms])"
    );
    assert_eq!(name(&session, kernel, module + 2), "vmx_run+0x2 ([kvm])");
    assert_eq!(session.locate(kernel, KERNEL).dso_with_offset(), None);
    assert!(matches!(
        session.code(kernel, KERNEL),
        Err(MissingCode::Image { .. })
    ));
    assert_eq!(
        session
            .images()
            .map(|binary| binary.kind)
            .collect::<Vec<_>>(),
        [BinaryKind::Kernel, BinaryKind::Module]
    );
    assert_eq!(session.switch_address(), None);
}

#[test]
fn an_entry_trampoline_shows_the_kernels_text() {
    let root = Root::new();
    let trampoline = 0xffff_fe00_0000_6000;
    let mut recording = traced();
    recording.mmap(&Mapping::kernel(KERNEL, 0x1000));
    recording.mmap(
        &Mapping::user("__entry_SYSCALL_64_trampoline", trampoline, 0x1000, KERNEL)
            .mode(CpuMode::Kernel),
    );
    let session = session(
        &recording,
        Options {
            vmlinux: root.vmlinux("entry", 1),
            ..root.options()
        },
    );
    assert_eq!(
        name(&session, at(&session, 0, PID).high, trampoline + 0x10),
        "entry+0x0 ([kernel.kallsyms])"
    );
}

#[test]
fn a_32_bit_kernel_starts_at_its_lowest_module() {
    let mut recording = traced();
    recording.mmap(&Mapping::kernel(0xc000_8000, 0x1000));
    recording.mmap(&Mapping::user("[usb]", 0xbf00_0000, 0x1000, 0).mode(CpuMode::Kernel));
    assert_eq!(
        at(&Root::new().session(&recording), 0, PID).split,
        0xbf00_0000
    );
}

#[test]
fn a_vmlinux_that_cannot_be_used_is_reported() {
    let root = Root::new();
    let options = Options {
        vmlinux: Some(root.write("vmlinuz", "not ELF")),
        ..root.options()
    };
    let session = session(traced().mmap(&Mapping::kernel(KERNEL, 0x1000)), options);
    assert!(session.code(at(&session, 0, PID).high, KERNEL).is_err());
    assert!(has_one_note(&session, "vmlinuz"));
}

#[test]
fn an_empty_kallsyms_is_reported_though_nothing_runs_in_its_kernel() {
    let root = Root::new();
    let empty = Some(root.write("copied", ""));
    let of_host = Options {
        kallsyms: empty.clone(),
        ..root.options()
    };
    for options in [
        of_host,
        Options {
            guest_kallsyms: empty,
            ..root.options()
        },
    ] {
        assert!(has_one_note(&session(&traced(), options), "copied"));
    }
}
