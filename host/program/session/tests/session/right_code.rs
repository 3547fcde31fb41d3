//! Code is walked only if it is the code that ran.

use ptframe_session::RawImage;
use ptframe_testkit::recording::{CpuMode, Fields, Mapping};

use crate::*;

const MMAP2: u32 = 10;
const USER: u16 = 2;
const HIGH: u64 = 0x7f00_0000_0000;

/// Maps the first page of code of `path` into the process `pid`.
fn map_inode(recording: &mut Recording, pid: u32, path: &str, inode: u64) {
    let read_and_execute = 5;
    let range = Fields::new()
        .u32(pid)
        .u32(pid)
        .words(&[TEXT, 0x1000, 0x1000]);
    let body = range
        .u32(8)
        .u32(0)
        .words(&[inode, 0])
        .u32(read_and_execute)
        .u32(0);
    recording
        .thread(pid, pid)
        .kernel_record(MMAP2, USER, body.text(path));
}

fn why_missing(session: &Session, tid: i32, address: u64) -> String {
    let space = at(session, u64::MAX, tid).space_of(address);
    session.code(space, address).unwrap_err().to_string()
}

#[test]
fn a_path_with_two_inodes_gets_a_warning_once_it_is_used() {
    let root = Root::new();
    root.program("/lib", 1);
    let mut recording = traced();
    map_inode(&mut recording, 1, "/lib", 11);
    map_inode(&mut recording, 2, "/lib", 11);
    let alike = root.session(&recording);
    assert_eq!(bytes(&alike, at(&alike, 0, 2).low, TEXT, 1), [1]);
    assert_eq!(alike.notes(), [""; 0]);

    map_inode(&mut recording, 3, "/lib", 22);
    let session = root.session(&recording);
    assert_eq!(session.notes(), [""; 0]);
    assert_eq!(bytes(&session, at(&session, 0, 1).low, TEXT, 1), [1]);
    assert!(has_one_note(&session, "/lib stands for several files"));
}

#[test]
fn a_path_with_two_build_ids_is_not_decoded_with_the_last() {
    let root = Root::new();
    let elf = Elf::program(Machine::X86_64, TEXT, &[1; 0x1000]).build_id(&[2; 20]);
    root.write("/lib", elf.to_bytes());
    let mut recording = traced();
    recording
        .build_id("/lib", &[1; 20])
        .build_id("/lib", &[2; 20]);
    map_inode(&mut recording, 1, "/lib", 11);
    map_inode(&mut recording, 2, "/lib", 22);
    let session = root.session(&recording);
    for pid in [1, 2] {
        assert!(why_missing(&session, pid, TEXT).contains("2 build ids"));
    }
}

#[test]
fn a_file_of_another_machine_or_class_is_missing_code() {
    let root = Root::new();
    root.write(
        "/arm",
        Elf::program(Machine::Aarch64, TEXT, &[1; 4]).to_bytes(),
    );
    root.write(
        "/narrow",
        Elf::program(Machine::I386, TEXT, &[1; 4]).to_bytes(),
    );
    let mut recording = traced();
    recording.mmap(&Mapping::user("/arm", TEXT, 0x1000, 0x1000));
    recording.mmap(&Mapping::user("/narrow", HIGH, 0x1000, 0x1000));
    let session = root.session(&recording);
    assert!(why_missing(&session, PID, TEXT).contains("a file for arm64"));
    assert!(why_missing(&session, PID, HIGH).contains("a 32-bit file"));
}

#[test]
fn a_32_bit_process_does_not_get_the_64_bit_vdso() {
    let root = Root::new();
    let vdso = 0xf7f0_0000;
    root.write(
        "[vdso]",
        Elf::program(Machine::X86_64, 0, &[1; 4]).to_bytes(),
    );
    let shell = Elf::program(Machine::X86_64, TEXT - 0x1000, &[1; 4]);
    root.write("/shell", shell.to_bytes());
    let mut recording = traced();
    for (pid, machine) in [(32, Machine::I386), (64, Machine::X86_64)] {
        let program = Elf::program(machine, TEXT, &[1; 4]);
        let path = format!("/app{pid}");
        root.write(&path, program.to_bytes());
        recording.thread(pid, pid).mmap(&shell.mapping("/shell"));
        recording.exec("app").mmap(&program.mapping(&path));
        recording.mmap(&Mapping::user("[vdso]", vdso, 0x2000, 0));
    }
    let session = root.session(&recording);
    assert!(why_missing(&session, 32, vdso).contains("the process is 32-bit"));
    assert_eq!(
        bytes(&session, at(&session, u64::MAX, 64).low, vdso + 0x1000, 1),
        [1]
    );
}

#[test]
fn simpleperfs_kernel_starts_at_its_reference_symbol() {
    let root = Root::new();
    let moved = KERNEL + 0x20_0000;
    let of_kernel = |name, start: u64| Mapping::user(name, start, !start, 0).mode(CpuMode::Kernel);
    let mut recording = traced();
    recording.mmap(&of_kernel("[bpf]", 0));
    recording.mmap(&of_kernel("[kernel.kallsyms]_stext", moved));
    let options = Options {
        vmlinux: root.vmlinux("handler", 1),
        ..root.options()
    };
    let session = session(&recording, options);
    let kernel = at(&session, 0, PID).high;
    assert_eq!(
        name(&session, kernel, moved + 0x10),
        "handler+0x0 ([kernel.kallsyms])"
    );
    assert_eq!(session.images().count(), 1);
}

#[test]
fn an_elf_file_that_is_placed_against_its_segments_gets_a_warning() {
    let root = Root::new();
    root.program("/firmware", 1);
    let path = root.path("/firmware");
    let notes = |images| Session::from_images(images, Options::default()).notes();
    assert_eq!(notes(RawImage::of_segments(&path).unwrap()), [""; 0]);
    assert_eq!(notes(vec![RawImage::new(&path, TEXT - 0x1000)]), [""; 0]);
    let misplaced = notes(vec![RawImage::new(&path, TEXT)]);
    assert!(
        misplaced[0].contains("code at 0x400000 lands at 0x401000"),
        "{misplaced:?}"
    );
}

#[test]
fn a_look_at_an_unmapped_address_is_no_note_by_itself() {
    let root = Root::new();
    let options = Options {
        guest_vmlinux: root.vmlinux("guest", 1),
        ..root.options()
    };
    let session = session(&traced(), options);
    let guest = session.resolve(&Query {
        guest: true,
        ..query(&session, 0, PID)
    });
    assert!(session.code(guest.high, KERNEL + 0x20_0000).is_err());
    assert_eq!(session.notes(), [""; 0]);
    assert!(session.reasons_for_unmapped_code()[0].contains("KASLR"));
}
