//! Files that have the recorded path, and may not be the ones that ran.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use ptframe_images::{BuildId, Finder, Image, Machine, MappedFile, Options};

use crate::elf_writer::{ARM, ARM64, Elf, FIRST, X86_64};
use crate::{Folder, name_at, text};

fn library(function: &str, size: usize) -> Elf {
    let address = 0x1000 + FIRST;
    Elf::new(address, &vec![0x90; size]).function(function, address, size as u64)
}

fn mapped(path: &str) -> MappedFile {
    MappedFile {
        path: path.into(),
        ..MappedFile::default()
    }
}

fn why_missing(image: &Image) -> String {
    image.bytes().unwrap_err().reason.to_string()
}

/// A finder for a recording that was made on this machine.
fn on_this_machine() -> Finder {
    let hostname = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    Finder::new(Options {
        hostname: Some(hostname.trim().into()),
        ..Options::default()
    })
}

#[test]
fn a_file_for_another_cpu_is_refused() {
    let root = Folder::new();
    let finder = Finder::new(Options {
        symfs: Some(root.path("")),
        machine: Some(Machine::Arm64),
        ..Options::default()
    });
    let [own, narrower, foreign] = [ARM64, ARM, X86_64].map(|machine| {
        let mut elf = library("f", 4);
        elf.machine = machine;
        root.write(&machine.to_string(), elf.bytes());
        finder.image(&format!("/{machine}"), None)
    });
    assert!(own.bytes().is_ok() && narrower.bytes().is_ok());
    assert_eq!(
        why_missing(&foreign),
        "a file for x86-64, but the recording is from arm64"
    );
}

#[test]
fn of_two_builds_of_a_path_the_one_that_fits_the_mapping_is_taken() {
    let root = Folder::new();
    let builds = [(1, "small", 0x10), (2, "large", 0x2000), (3, "twin", 0x20)];
    for (id, function, size) in builds {
        let hex = format!("{id:02x}").repeat(20);
        let path = format!(".debug/.build-id/{}/{}/elf", &hex[..2], &hex[2..]);
        root.write(&path, library(function, size).build_id(&[id; 20]).bytes());
    }
    let image = |ids: [u8; 2], mapped_size: u64| {
        root.finder().mapped_image(MappedFile {
            build_ids: ids.map(|id| BuildId::new(&[id; 20]).unwrap()).into(),
            shares_path: true,
            code_offsets: Some(0..mapped_size),
            ..mapped("/lib.so")
        })
    };
    assert_eq!(name_at(&image([1, 2], 0x1000), FIRST), "small+0");
    assert_eq!(name_at(&image([1, 2], 0x3000), FIRST), "large+0");
    assert!(why_missing(&image([1, 3], 0x1000)).contains("2 build ids for this path"));
    assert!(why_missing(&image([1, 4], 0x1000)).contains("2 build ids for this path"));
}

#[test]
fn on_the_traced_machine_the_inode_tells_the_file() {
    let root = Folder::new();
    let path = root.write("lib.so", library("f", 4).build_id(&[1; 20]).bytes());
    let inode = path.metadata().unwrap().ino();
    let finder = on_this_machine();
    let image = finder.mapped_image(MappedFile {
        build_ids: [1, 2].map(|id| BuildId::new(&[id; 20]).unwrap()).into(),
        shares_path: true,
        inode: Some(inode),
        ..mapped(text(&path))
    });
    assert_eq!(name_at(&image, FIRST), "f+0");
    assert_eq!(image.traced_inode(), Some(inode));
    assert_eq!(finder.warnings(), [""; 0]);
}

#[test]
fn another_inode_without_a_build_id_gets_a_warning() {
    let root = Folder::new();
    let path = root.write("app", library("f", 4).bytes());
    let finder = on_this_machine();
    let image = finder.mapped_image(MappedFile {
        inode: Some(path.metadata().unwrap().ino() + 1),
        ..mapped(text(&path))
    });
    assert!(image.bytes().is_ok());
    assert!(finder.warnings()[0].contains("app may not be the file that ran"));
}

#[test]
fn build_ids_in_mappings_are_advised_only_if_the_recorder_did_not_ask_for_them() {
    let root = Folder::new();
    root.write("app", library("f", 4).bytes());
    for asked_for_build_ids in [false, true] {
        let finder = Finder::new(Options {
            symfs: Some(root.path("")),
            asked_for_build_ids,
            ..Options::default()
        });
        let image = finder.mapped_image(MappedFile {
            shares_path: true,
            ..mapped("/app")
        });
        assert!(image.bytes().is_ok());
        let is_advised = finder.warnings()[0].contains("--buildid-mmap");
        assert_eq!(is_advised, !asked_for_build_ids);
    }
}

#[test]
fn a_path_need_not_be_utf_8() {
    let root = Folder::new();
    let folder = root.path("").join(OsStr::from_bytes(b"caf\xe9"));
    std::fs::create_dir_all(folder.join(".debug")).unwrap();
    let elf = library("f", 4).build_id(&[1; 20]);
    std::fs::write(folder.join("app"), elf.clone().stripped().bytes()).unwrap();
    std::fs::write(folder.join(".debug/app"), elf.debug_only().bytes()).unwrap();
    let image = root.finder().mapped_image(MappedFile {
        path: b"/caf\xe9/app".into(),
        ..MappedFile::default()
    });
    assert_eq!(image.path(), Some(&*folder.join("app")));
    assert_eq!(
        name_at(&image, FIRST),
        "f+0",
        "from the debug file beside it"
    );
}

#[test]
fn a_file_that_is_cut_short_serves_only_if_no_whole_one_does() {
    let root = Folder::new();
    let whole = library("f", 4).bytes();
    root.write("first/app", &whole[..whole.len() - 1]);
    let finder = Finder::new(Options {
        symfs: Some(root.path("")),
        extra_folders: vec![root.path("first")],
        ..Options::default()
    });
    let cut = finder.image("/app", None);
    let damage = format!("cut short, at {} of {} bytes", whole.len() - 1, whole.len());
    assert_eq!(cut.damage(), Some(&*damage));
    assert!(finder.warnings()[0].contains(&format!("first/app is {damage}")));
    root.write("app", whole);
    assert_eq!(name_at(&finder.image("/app", None), FIRST), "f+0");
}
