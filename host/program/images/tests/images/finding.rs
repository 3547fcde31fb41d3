//! Which file an image comes from, and what is said when there is none.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use ptframe_images::{BuildId, Finder, Options, Reason, Role};

use crate::elf_writer::{Elf, FIRST};
use crate::{Folder, name_at, text};

const ID: [u8; 20] = [0xab; 20];

fn library(id: &[u8]) -> Elf {
    Elf::new(0x1000, b"code")
        .build_id(id)
        .function("work", 0x1000, 4)
}

fn by_id(id: &[u8]) -> String {
    let hex = BuildId::new(id).unwrap().to_string();
    format!(".build-id/{}/{}", &hex[..2], &hex[2..])
}

#[test]
fn nothing_is_opened_until_it_is_needed() {
    let root = Folder::new();
    let image = root.finder().image("/lib/a.so", None);
    let path = root.write("lib/a.so", library(&ID).bytes());
    assert_eq!(
        (image.path(), image.build_id()),
        (Some(&*path), BuildId::new(&ID))
    );
}

#[test]
fn other_build_is_refused_with_its_id_and_the_paths_tried() {
    let root = Folder::new();
    let path = root.write("lib/a.so", library(&[0xcd; 20]).bytes());
    let image = root.finder().image("/lib/a.so", BuildId::new(&ID));
    let missing = image.bytes().unwrap_err();
    assert_eq!(
        missing.reason,
        Reason::WrongBuildId {
            found: BuildId::new(&[0xcd; 20])
        }
    );
    let tried: Vec<_> = missing
        .tried
        .iter()
        .map(|attempt| attempt.path.clone())
        .collect();
    assert_eq!(
        tried,
        [root.path(&format!(".debug/{}/elf", by_id(&ID))), path]
    );
    assert!(image.symbols().is_empty());
}

#[test]
fn short_id_matches_its_padded_form_in_the_cache() {
    let root = Folder::new();
    root.write(
        &format!(".debug/{}/elf", by_id(&ID[..16])),
        library(&ID[..16]).bytes(),
    );
    let padded = BuildId::from_hex(&("AB".repeat(16) + "00000000"));
    assert_eq!(
        name_at(&root.finder().image("/gone.so", padded), FIRST),
        "work+0"
    );
    assert_eq!(BuildId::new(&[0; 20]), None);
}

#[test]
fn symfs_hides_this_machines_files_and_caches() {
    let machine = Folder::new();
    let root = Folder::new();
    let path = machine.write("a.so", library(&ID).bytes());
    machine.write(&format!("{}/elf", by_id(&ID)), library(&ID).bytes());
    let options = Options {
        build_id_cache: Some(machine.path("")),
        ..Options::default()
    };
    assert!(
        Finder::new(options.clone())
            .image("/gone.so", BuildId::new(&ID))
            .bytes()
            .is_ok()
    );
    let finder = Finder::new(Options {
        symfs: Some(root.path("")),
        ..options
    });
    for name in [
        text(&path).to_owned(),
        format!("/../../../..{}", text(&path)),
    ] {
        assert_eq!(
            finder
                .image(&name, BuildId::new(&ID))
                .bytes()
                .unwrap_err()
                .reason,
            Reason::NotFound
        );
    }
}

#[test]
fn guest_files_are_under_its_mount() {
    let mount = Folder::new();
    mount.write("42/bin/sh", library(&ID).bytes());
    let guest = Finder::new(Options::default()).for_guest(mount.path("42"));
    assert_eq!(name_at(&guest.image("/bin/sh", None), FIRST), "work+0");
}

#[test]
fn code_comes_from_the_binary_and_names_from_the_debug_file() {
    let places = [
        format!("usr/lib/debug/{}.debug", by_id(&ID)),
        "usr/lib/debug/lib/a.so".into(),
        "lib/.debug/a.so".into(),
    ];
    for place in places {
        let root = Folder::new();
        root.write("lib/a.so", library(&ID).stripped().bytes());
        root.write(&place, library(&ID).debug_only().bytes());
        let image = root.finder().image("/lib/a.so", None);
        assert_eq!(&image.bytes().unwrap()[FIRST as usize..][..4], b"code");
        assert_eq!(name_at(&image, FIRST + 1), "work+1");
    }
}

#[test]
fn debug_file_is_never_taken_for_code() {
    let root = Folder::new();
    root.write(
        &format!(".debug/{}/elf", by_id(&ID)),
        library(&ID).debug_only().bytes(),
    );
    let path = root.write("a.so", library(&ID).stripped().bytes());
    assert_eq!(
        root.finder().image("/a.so", BuildId::new(&ID)).path(),
        Some(&*path)
    );
}

#[test]
fn debug_link_is_checked_by_its_checksum() {
    let program = Elf::new(0x1000, b"code").function("work", 0x1000, 4);
    let debug = program.clone().debug_only().bytes();
    for (checksum, expected) in [(crc32fast::hash(&debug), "work+0"), (1, "?")] {
        let root = Folder::new();
        let link = [&b"a.debug\0"[..], &checksum.to_le_bytes()].concat();
        root.write(
            "bin/a",
            program
                .clone()
                .stripped()
                .section(".gnu_debuglink", 1, &link)
                .bytes(),
        );
        root.write("bin/a.debug", &debug);
        assert_eq!(
            name_at(&root.finder().image("/bin/a", None), FIRST),
            expected
        );
    }
}

#[test]
fn used_files_are_found_again_in_a_perf_archive() {
    let root = Folder::new();
    let archive = Folder::new();
    root.write("lib/a.so", library(&ID).stripped().bytes());
    root.write("usr/lib/debug/lib/a.so", library(&ID).debug_only().bytes());
    let files = root.finder().image("/lib/a.so", None).files();
    assert_eq!(
        files.iter().map(|file| file.role).collect::<Vec<_>>(),
        [Role::Binary, Role::Debug]
    );
    for (file, leaf) in files.iter().zip(["elf", "debug"]) {
        let id = file.build_id.unwrap().to_string();
        archive.write(
            &format!(".build-id/{}/{}/{leaf}", &id[..2], &id[2..]),
            file.bytes(),
        );
    }
    let finder = Finder::new(Options {
        extra_folders: vec![archive.path("")],
        ..Options::default()
    });
    assert_eq!(
        name_at(&finder.image("/lib/a.so", BuildId::new(&ID)), FIRST),
        "work+0"
    );
}

#[test]
fn fifo_folder_and_anonymous_memory_are_not_read() {
    let root = Folder::new();
    assert!(
        Command::new("mkfifo")
            .arg(root.path("fifo"))
            .status()
            .unwrap()
            .success()
    );
    root.write("folder/file", "");
    let cases = [
        ("/fifo", Reason::NotRegularFile),
        ("/folder", Reason::NotRegularFile),
        ("//anon", Reason::Anonymous),
    ];
    for (name, reason) in cases {
        assert_eq!(
            root.finder().image(name, None).bytes().unwrap_err().reason,
            reason
        );
    }
}

#[test]
fn raw_image_is_any_file() {
    let folder = Folder::new();
    let plain = folder
        .finder()
        .raw_image(&folder.write("plain", b"\x90\xc3"))
        .unwrap();
    assert_eq!(
        (plain.bytes().unwrap(), plain.symbols().len()),
        (&b"\x90\xc3"[..], 0)
    );
    let elf = folder
        .finder()
        .raw_image(&folder.write("elf", library(&ID).bytes()))
        .unwrap();
    assert_eq!(name_at(&elf, FIRST), "work+0");
}

#[test]
fn this_processs_vdso_stands_in_only_for_the_same_kernel() {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease")
        .unwrap()
        .trim()
        .to_owned();
    let finder = |release: &str| {
        Finder::new(Options {
            kernel_release: Some(release.into()),
            ..Options::default()
        })
    };
    let own = finder(&release).image("[vdso]", None);
    assert!(
        own.symbols()
            .iter()
            .any(|symbol| symbol.name().ends_with("clock_gettime"))
    );
    assert!(finder("2.6.0").image("[vdso]", None).bytes().is_err());
    assert_eq!(
        finder("2.6.0")
            .image("[vdso]", own.build_id())
            .bytes()
            .is_ok(),
        own.build_id().is_some()
    );
    assert!(
        finder(&release)
            .image("[vdso]", BuildId::new(&ID))
            .bytes()
            .is_err()
    );
}

#[test]
fn vdso_and_binaries_come_from_the_caches() {
    let caches = Folder::new();
    caches.write(&format!("perf/{}/vdso", by_id(&ID)), library(&ID).bytes());
    caches.write(
        &format!("debuginfod/{}/executable", "ab".repeat(20)),
        library(&ID).stripped().bytes(),
    );
    caches.write(
        &format!("debuginfod/{}/debuginfo", "ab".repeat(20)),
        library(&ID).debug_only().bytes(),
    );
    let build_id_cache = Some(caches.path("perf"));
    let debuginfod_cache = Some(caches.path("debuginfod"));
    let finder = Finder::new(Options {
        build_id_cache,
        debuginfod_cache,
        ..Options::default()
    });
    for name in ["[vdso]", "/only/in/the/container"] {
        assert_eq!(
            name_at(&finder.image(name, BuildId::new(&ID)), FIRST),
            "work+0"
        );
    }
}

#[test]
#[ignore = "needs curl"]
fn download_is_kept_only_if_its_build_id_is_right() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let answer = |_| {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let body = library(&ID).bytes();
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
            .unwrap();
            stream.write_all(&body).unwrap();
            request[0].clone()
        };
        [0, 1].map(answer)
    });
    let cache = Folder::new();
    let finder = Finder::new(Options {
        debuginfod_cache: Some(cache.path("")),
        debuginfod_urls: vec![url],
        ..Options::default()
    });
    let right = finder.image("/gone.so", BuildId::new(&ID));
    assert_eq!(
        right.path(),
        Some(&*cache.path(&format!("{}/executable", "ab".repeat(20))))
    );
    let wrong = finder.image("/gone.so", BuildId::new(&[0xcd; 20]));
    assert_eq!(
        wrong.bytes().unwrap_err().reason,
        Reason::WrongBuildId {
            found: BuildId::new(&ID)
        }
    );
    assert!(!cache.path(&"cd".repeat(20)).exists());
    assert_eq!(
        server.join().unwrap()[0],
        format!("GET /buildid/{}/executable HTTP/1.1", "ab".repeat(20))
    );
}
