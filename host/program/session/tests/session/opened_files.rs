//! A session knows which files it has opened, so that no output is written over one.

use std::fs;
use std::os::unix::fs::MetadataExt;

use ptframe_session::RawImage;
use ptframe_testkit::recording::{CpuMode, Mapping};

use crate::*;

const ID: [u8; 20] = [0xab; 20];

fn has_opened(session: &Session, root: &Root, name: &str) -> bool {
    let file = fs::metadata(root.path(name)).unwrap();
    session.opened_files().contains(&(file.dev(), file.ino()))
}

fn open_everything(session: &Session) {
    for binary in session.images() {
        binary.image().files();
    }
}

#[test]
fn a_file_counts_from_its_first_use_under_any_name_and_only_for_its_session() {
    let root = Root::new();
    let mut recording = traced();
    recording.mmap2(&root.program("/app", 1).mapping("/app"));
    fs::hard_link(root.path("app"), root.path("link")).unwrap();
    let session = root.session(&recording);
    let other = root.session(&recording);
    assert!(!has_opened(&session, &root, "app"));

    bytes(&session, at(&session, 0, PID).low, TEXT, 1);
    assert!(has_opened(&session, &root, "app"));
    assert!(has_opened(&session, &root, "link"));
    assert!(!has_opened(&other, &root, "app"));
}

#[test]
fn every_kind_of_file_counts() {
    let root = Root::new();
    let stripped = Elf::program(Machine::X86_64, TEXT, &[1; 16]).build_id(&ID);
    root.write("app", stripped.to_bytes());
    root.write(
        "usr/lib/debug/app",
        stripped.clone().symbol("main", TEXT, 16).to_bytes(),
    );
    root.write("tmp/perf-1000.map", "9000 20 hot_loop\n");
    root.write("jit-1000.dump", "damaged");
    root.write("mount/7/proc/kallsyms", format!("{KERNEL:x} T _text\n"));
    root.program("/mount/7/init", 2);
    root.write("unused", "");

    let mut recording = traced();
    recording
        .mmap(&Mapping::kernel(KERNEL, 0x1000))
        .mmap2(&stripped.mapping("/app"))
        .mmap2(&Mapping::user("//anon", 0x9000, 0x1000, 0))
        .mmap2(&Mapping::user("/jit-1000.dump", 0x1000, 0x1000, 0))
        .thread(7, 70)
        .mmap2(&Mapping::user("/init", TEXT, 0x1000, 0).mode(CpuMode::GuestUser));
    let options = Options {
        vmlinux: root.vmlinux("host", 1),
        guest_mount: Some(root.path("mount")),
        images: vec![RawImage::new(root.write("raw", [1]), 0x10)],
        ..root.options()
    };
    let session = session(&recording, options);
    open_everything(&session);
    for name in [
        "app",
        "usr/lib/debug/app",
        "tmp/perf-1000.map",
        "jit-1000.dump",
        "host-vmlinux",
        "raw",
        "mount/7/proc/kallsyms",
        "mount/7/init",
    ] {
        assert!(has_opened(&session, &root, name), "{name}");
    }
    assert!(!has_opened(&session, &root, "unused"));
}

#[test]
fn a_named_kallsyms_counts_though_its_kernel_is_never_used() {
    let root = Root::new();
    let options = Options {
        kallsyms: Some(root.write("names", format!("{KERNEL:x} T _text\n"))),
        ..root.options()
    };
    assert!(has_opened(&session(&traced(), options), &root, "names"));
}
