//! `archive`, and reading what it wrote.

use crate::diagnosis::{KERNEL, LOOP, TOP, program, spin};
use crate::support::{Case, Run, ptframe};
use ptframe_fixtures::packets::pt;
use ptframe_fixtures::{Elf, Format, Isa, Machine, Mapping, Tracer};
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const DECODE: &str =
    "decode --itrace=be -F comm,tid,ip,addr,sym,symoff,dso,dsoff --show-kernel-path";

fn run_in(folder: &Path, line: &str) -> Run {
    Run::of(ptframe().current_dir(folder).args(line.split_whitespace()))
}

/// Checks that the archive, moved away and with all else deleted, gives the same text. Returns that
/// and where it is.
#[track_caller]
fn round_trip(case: Case, input: &str) -> (String, TempDir) {
    let before = run_in(case.folder.path(), &format!("{DECODE} {input}")).success();
    run_in(case.folder.path(), &format!("archive -o out {input}")).success();
    let elsewhere = TempDir::new().unwrap();
    fs::rename(
        case.folder.path().join("out"),
        elsewhere.path().join("moved"),
    )
    .unwrap();
    drop(case);
    assert_eq!(
        run_in(elsewhere.path(), &format!("{DECODE} moved")).success(),
        before
    );
    run_in(elsewhere.path(), "archive moved -o again").success();
    assert_eq!(
        run_in(elsewhere.path(), &format!("{DECODE} again")).success(),
        before
    );
    (before, elsewhere)
}

const USUAL: &str = "perf.data --symfs root";

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect();
    files.sort();
    files
}

fn archived_demo() -> (TempDir, PathBuf, String) {
    let folder = TempDir::new().unwrap();
    run_in(folder.path(), "archive --demo -o out").success();
    let manifest = folder.path().join("out/ptframe.toml");
    let text = fs::read_to_string(&manifest).unwrap();
    (folder, manifest, text)
}

#[test]
fn every_format_decodes_the_same_from_its_archive() {
    for format in [Format::PT_CPU, Format::BTS, Format::ETM] {
        let case = Case::of_program("demo", format.isa(), format);
        let input = format!(
            "{} --symfs {}",
            case.recording.display(),
            case.symfs.display()
        );
        let (text, folder) = round_trip(case, &input);
        assert!(text.contains("(/ptframe/demo+0x"));
        assert!(
            run_in(folder.path(), "info moved")
                .success()
                .contains("in an archive")
        );
        assert_eq!(run_in(folder.path(), "stats --strict moved").errors, "");
    }
}

#[test]
fn three_files_of_one_name_stay_apart() {
    let versions = [
        ("first", &[1u8; 20][..]),
        ("second", &[2; 20]),
        ("unmarked", &[]),
    ];
    let mut recording = Tracer::pt().recording();
    let mut trace = pt();
    let mut files = Vec::new();
    recording.exec("app");
    for (number, (function, id)) in (1..).zip(versions) {
        let elf = program(TOP * number, function, id);
        let cached = format!(
            "/.debug/.build-id/0{number}/{}/elf",
            format!("0{number}").repeat(19)
        );
        recording.mmap2(&if id.is_empty() {
            elf.mapping("/app")
        } else {
            elf.mapping("/app").build_id(id)
        });
        files.push((
            if id.is_empty() { "/app".into() } else { cached },
            elf.to_bytes(),
        ));
        trace = spin(trace, TOP * number, 1);
    }
    let files: Vec<_> = files
        .iter()
        .map(|(name, bytes)| (&**name, &**bytes))
        .collect();
    let (text, _) = round_trip(
        Case::of_bytes(&recording.itrace_start().aux(&trace).to_bytes(), &files),
        USUAL,
    );
    assert!(
        versions.iter().all(|(function, _)| text.contains(function)),
        "{text}"
    );
}

#[test]
fn debug_files_and_perf_maps_go_along() {
    let stripped = Elf::program(Machine::X86_64, TOP, LOOP).build_id(&[7; 20]);
    let mut recording = Tracer::pt().recording();
    recording
        .thread(77, 77)
        .exec("app")
        .mmap2(&stripped.mapping("/app"));
    recording
        .mmap2(&Mapping::user("//anon", 0x90_0000, 0x1000, 0))
        .itrace_start();
    recording.aux(&spin(spin(pt(), TOP, 1), 0x90_0000, 1));
    let files: [(_, &[u8]); 3] = [
        ("/app", &stripped.to_bytes()),
        (
            "/usr/lib/debug/app.debug",
            &program(TOP, "from_debug_file", &[7; 20]).to_bytes(),
        ),
        ("/tmp/perf-77.map", b"900000 5 from_map\n"),
    ];
    let (text, _) = round_trip(Case::of_bytes(&recording.to_bytes(), &files), USUAL);
    assert!(
        text.contains("from_debug_file") && text.contains("from_map"),
        "{text}"
    );
}

#[test]
fn jitdump_goes_along() {
    let words = |words: &[u32]| {
        words
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect::<Vec<_>>()
    };
    let header = words(&[0x4a69_5444, 1, 40, 62, 0, 77, 0, 0, 0, 0]);
    let load = words(&[
        0,
        56 + 7 + 5,
        0,
        0,
        77,
        77,
        TOP as u32,
        0,
        TOP as u32,
        0,
        5,
        0,
        1,
        0,
    ]);
    let dump = [&header, &load, &b"jitted\0"[..], LOOP].concat();
    let mut recording = Tracer::pt().recording();
    recording
        .thread(77, 77)
        .exec("app")
        .mmap2(&Mapping::user("/jit-77.dump", 0x1000, 0x1000, 0))
        .itrace_start();
    recording.aux(&spin(pt(), TOP, 1));
    let (text, _) = round_trip(
        Case::of_bytes(&recording.to_bytes(), &[("/jit-77.dump", &dump)]),
        USUAL,
    );
    assert!(text.contains("jitted+0x1"), "{text}");
}

#[test]
fn kernels_of_host_and_guest_go_along() {
    let kernel = |name| {
        Elf::vmlinux(Machine::X86_64, KERNEL, LOOP)
            .symbol(name, KERNEL, 5)
            .to_bytes()
    };
    let mut recording = Tracer::pt().with_kernel().recording();
    recording
        .mmap(&Mapping::kernel(KERNEL, 0x1000))
        .exec("app")
        .itrace_start();
    let in_guest = spin(pt(), KERNEL, 1)
        .psb_begin()
        .pip(0x1000, true)
        .psb_end()
        .mode64()
        .enable(KERNEL)
        .tnt("10")
        .disable();
    let files: [(_, &[u8]); 2] = [
        ("host/vmlinux", &kernel("in_host")),
        ("guest/vmlinux", &kernel("in_guest")),
    ];
    let case = Case::of_bytes(&recording.aux(&in_guest).to_bytes(), &files);
    let (text, _) = round_trip(
        case,
        "perf.data --vmlinux root/host/vmlinux --guestvmlinux root/guest/vmlinux",
    );
    assert!(
        text.contains("in_host") && text.contains("in_guest"),
        "{text}"
    );
}

#[test]
fn sideband_from_inside_a_guest_goes_along() {
    let mut host = Tracer::pt().per_cpu(1).recording();
    let mut guest = Tracer::pt().per_cpu(1).recording();
    host.thread(1430, 1440).comm("CPU 0/KVM");
    let app = program(TOP, "in_guest", &[]);
    guest.exec("app").mmap2(&app.mapping("/app"));
    let files: [(_, &[u8]); 3] = [
        ("guest.data", &guest.to_bytes()),
        ("guests/1430/app", &app.to_bytes()),
        ("app", b"the host's file"),
    ];
    let case = Case::of_bytes(&host.to_bytes(), &files);
    let (_, folder) = round_trip(
        case,
        &format!("{USUAL} --guest-data root/guest.data,1430,0x10 --guestmount root/guests"),
    );
    assert!(
        run_in(folder.path(), "info again")
            .success()
            .contains("found   /app in guest 1430")
    );
    assert_eq!(
        fs::read(folder.path().join("again/files/1/app")).unwrap(),
        app.to_bytes()
    );
    assert!(
        fs::read_to_string(folder.path().join("again/ptframe.toml"))
            .unwrap()
            .contains("tsc_offset = \"0x10\"")
    );
}

#[test]
fn raw_trace_keeps_its_plugin_and_images() {
    let case = Case::of_bytes(
        &spin(pt(), KERNEL, 2),
        &[("code", &[&[0; 3], LOOP].concat())],
    );
    let (text, _) = round_trip(
        case,
        &format!("--raw perf.data --plugin intel-pt --image root/code:3@{KERNEL:#x}"),
    );
    assert!(
        text.contains("ffffffff81000001") && text.contains("root/code"),
        "{text}"
    );
}

#[test]
fn recording_can_come_from_a_pipe() {
    let case = Case::of_program("demo", Isa::X86, Format::PT);
    let mut archive = ptframe();
    archive
        .current_dir(&case.folder)
        .args(["archive", "-", "-o", "out", "--symfs"])
        .arg(&case.symfs);
    Run::of(archive.stdin(fs::File::open(&case.recording).unwrap())).success();
    assert_eq!(
        run_in(case.folder.path(), "decode out").success(),
        case.output("decode")
    );
}

#[test]
fn paths_in_a_recording_do_not_decide_where_files_go() {
    let names = [
        "/../../../up",
        "../beside",
        "/a/..",
        "/ptframe.toml",
        "/perf.data",
    ];
    let mut recording = Tracer::pt().recording();
    let app = program(TOP, "spin", &[]);
    recording.exec("app");
    for name in names {
        recording.mmap2(&app.mapping(name));
    }
    let bytes = app.to_bytes();
    let files = ["up", "beside", "ptframe.toml", "perf.data"].map(|name| (name, &*bytes));
    let case = Case::of_bytes(
        &recording.itrace_start().aux(&spin(pt(), TOP, 1)).to_bytes(),
        &files,
    );
    let before = files_under(case.folder.path());
    let out = case.folder.path().join("a/b/c/out");
    fs::create_dir_all(out.parent().unwrap()).unwrap();
    case.output("archive -o a/b/c/out");
    let (inside, outside): (Vec<_>, Vec<_>) = files_under(case.folder.path())
        .into_iter()
        .partition(|path| path.starts_with(&out));
    assert_eq!((inside.len(), outside), (6, before));
    assert_eq!(
        run_in(&out, &format!("{DECODE} .")).success(),
        case.output(DECODE)
    );
}

#[test]
fn missing_file_is_told_and_strict_leaves_no_folder() {
    let case = Case::of_program("demo", Isa::X86, Format::PT);
    fs::remove_file(case.symfs.join("ptframe/demo")).unwrap();
    let before = fs::read_dir(&case.folder).unwrap().count();
    let Run { status, errors, .. } = case.run("archive -o out --strict");
    assert_eq!(
        (status, fs::read_dir(&case.folder).unwrap().count()),
        (Some(1), before)
    );
    assert!(
        errors.contains("the archive lacks 1 file") && errors.contains("/ptframe/demo"),
        "{errors}"
    );
}

#[test]
fn only_an_earlier_archive_is_replaced() {
    let (folder, ..) = archived_demo();
    run_in(folder.path(), "archive --demo --plugin cs-etm -o out").success();
    assert!(
        run_in(folder.path(), "info out")
            .success()
            .contains("cs-etm")
    );
    assert!(
        run_in(folder.path(), "archive out -o out")
            .refusal()
            .contains("also an input")
    );
    fs::write(folder.path().join("perf.data"), "mine").unwrap();
    assert!(
        run_in(folder.path(), "archive --demo -o .")
            .refusal()
            .contains("perf.data is in the way")
    );
    assert_eq!(fs::read(folder.path().join("perf.data")).unwrap(), b"mine");
}

#[test]
fn what_the_user_added_to_an_archive_is_never_deleted() {
    let (folder, ..) = archived_demo();
    let out = folder.path().join("out");
    fs::write(out.join("trace.bin"), "mine").unwrap();
    run_in(folder.path(), "archive --demo -o out").success();
    assert_eq!(fs::read(out.join("trace.bin")).unwrap(), b"mine");
    for name in ["files/notes", "files/1/demo.debug"] {
        fs::write(out.join(name), "mine").unwrap();
        let errors = run_in(folder.path(), "archive --demo -o out").refusal();
        assert!(errors.contains("files is in the way"), "{errors}");
        fs::remove_file(out.join(name)).unwrap();
    }
}

#[test]
fn manifest_reads_as_windows_saves_it() {
    let (folder, manifest, text) = archived_demo();
    let saved = text
        .replace("\"files/1/demo\"", "'files\\1\\demo'")
        .replace('\n', "  \r\n");
    assert!(saved.contains('\\'));
    fs::write(manifest, format!("\u{feff}{saved}")).unwrap();
    assert_eq!(
        run_in(folder.path(), "decode out").success(),
        run_in(folder.path(), "decode --demo").success()
    );
}

#[test]
fn manifest_that_asks_too_much_is_refused() {
    let (folder, manifest, text) = archived_demo();
    let cases = [
        (
            text.replace("version = 1", "version = 3\nnew = true"),
            "it has version 3, and this ptframe reads",
        ),
        (
            text.replace("version = 1", ""),
            "it must start with `version = 1`",
        ),
        (
            format!("{text}\n[plugin]\nname = \"./evil.so\""),
            "an archive cannot name a library",
        ),
        (
            format!("{text}\n[plugin]\nname = \"evil.so\""),
            "an archive cannot name a library",
        ),
        (
            format!("{text}\n[plugin]\nlibrary = \"evil\""),
            "unknown field `library`",
        ),
        (
            format!("{text}\n[plugin]\noptions = [\"colour=red\"]"),
            "has no option `colour`",
        ),
        (
            text.replace("files/1", "../1"),
            "is not a path inside the archive",
        ),
        (
            text.replace("\"perf.data\"", "\"/dev/zero\""),
            "line 5: `/dev/zero` is not a path inside the archive",
        ),
        (
            text.chars().flat_map(|letter| [letter, '\0']).collect(),
            "save it as UTF-8",
        ),
    ];
    for (text, message) in cases {
        fs::write(&manifest, text).unwrap();
        let errors = run_in(folder.path(), "decode out").refusal();
        assert!(errors.contains(message), "{errors}");
    }
}

#[test]
fn downloading_needs_a_server() {
    let errors = run_in(Path::new("."), "decode --demo --debuginfod").refusal();
    assert!(errors.contains("DEBUGINFOD_URLS"), "{errors}");
}
