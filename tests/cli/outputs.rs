//! No output replaces an input, and only a failed write is blamed on the output.

use crate::support::{Case, Run, ptframe};
use ptframe_fixtures::recording::{Event, Sample};
use ptframe_fixtures::{Format, Isa, Recording, Scenario};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use tempfile::TempDir;

const WRITERS: [&str; 3] = [
    "export --format folded",
    "export --format sqlite",
    "inject --itrace=i100usle --strip",
];

fn run_in(folder: &Path, line: &str) -> Run {
    Run::of(ptframe().current_dir(folder).args(line.split_whitespace()))
}

#[track_caller]
fn assert_kept(folder: &Path, input: &str, files: &[&str]) {
    for (writer, file) in WRITERS
        .iter()
        .flat_map(|writer| files.iter().map(move |file| (writer, file)))
    {
        let line = format!("{writer} {input} -o {file}");
        let before = fs::read(folder.join(file)).unwrap();
        let run = run_in(folder, &line);
        assert!(
            run.status == Some(2) && run.errors.contains("also an input"),
            "{line}: {run:?}"
        );
        assert!(fs::read(folder.join(file)).unwrap() == before, "{line}");
    }
}

fn archived_demo() -> TempDir {
    let folder = TempDir::new().unwrap();
    run_in(folder.path(), "archive --demo -o a").success();
    folder
}

#[test]
fn the_files_of_an_archive_are_kept_under_any_name() {
    let folder = archived_demo();
    symlink("a/files/1/demo", folder.path().join("soft")).unwrap();
    fs::hard_link(
        folder.path().join("a/ptframe.toml"),
        folder.path().join("hard"),
    )
    .unwrap();
    assert_kept(
        folder.path(),
        "a",
        &[
            "a/perf.data",
            "a/ptframe.toml",
            "a/files/1/demo",
            "soft",
            "hard",
        ],
    );
}

#[test]
fn a_result_in_an_input_folder_is_written_and_replaced() {
    let folder = archived_demo();
    WRITERS
        .iter()
        .for_each(|writer| _ = run_in(folder.path(), &format!("{writer} a -o a/result")).success());
}

#[test]
fn files_that_are_found_or_named_are_kept() {
    let case = Case::of_program("demo", Isa::X86, Format::PT);
    let folder = case.folder.path();
    let input = format!(
        "{} --symfs {}",
        case.recording.display(),
        case.symfs.display()
    );
    assert_kept(
        folder,
        &input,
        &[case.symfs.join("ptframe/demo").to_str().unwrap()],
    );
    fs::write(folder.join("named"), "1000 T _stext\n").unwrap();
    for option in [
        "--kallsyms named",
        "--guestmodules named",
        "--image named@0x10",
    ] {
        assert_kept(folder, &format!("{input} {option}"), &["named"]);
    }
}

#[test]
fn the_kernels_files_are_kept() {
    for (name, file) in [
        ("kaslr", "vmlinux"),
        ("kcore", "perf.data/kcore_dir/kallsyms"),
    ] {
        let folder = TempDir::new().unwrap();
        let scenario = Scenario::named(name).unwrap();
        scenario.write(folder.path()).unwrap();
        assert_kept(folder.path(), &scenario.arguments, &[file]);
    }
}

#[test]
fn the_files_of_a_snapshot_are_kept_whatever_their_names() {
    let folder = TempDir::new().unwrap();
    let files = [
        (
            "snapshot.ini",
            "[snapshot]\nversion=1.0\n[device_list]\nd=etm.txt\n[trace]\nmetadata=trace.txt\n",
        ),
        (
            "etm.txt",
            "[device]\nname=etm\nclass=trace_source\ntype=ETM4\n[regs]\n\
             TRCCONFIGR=0\nTRCTRACEIDR=1\nTRCIDR0=0\nTRCIDR2=0x488\n",
        ),
        (
            "trace.txt",
            "[trace_buffers]\nbuffers=a,b\n[a]\nfile=one\nformat=source_data\n\
             [b]\nfile=two\n[source_buffers]\netm=a\n",
        ),
        ("one", "0123456789abcdef"),
        ("two", "0123456789abcdef"),
    ];
    files
        .iter()
        .for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    assert_kept(folder.path(), ". --buffer a", &files.map(|(name, _)| name));
}

#[test]
fn an_archive_that_holds_an_input_is_not_replaced() {
    let folder = archived_demo();
    fs::copy(
        folder.path().join("a/perf.data"),
        folder.path().join("copy.data"),
    )
    .unwrap();
    let errors = run_in(folder.path(), "archive copy.data --search a/files/1 -o a").refusal();
    assert!(errors.contains("files is in the way"), "{errors}");
}

#[test]
fn a_profile_that_is_merged_through_a_link_is_not_replaced() {
    let folder = TempDir::new().unwrap();
    run_in(folder.path(), "export --demo --format bolt -o sum").success();
    fs::create_dir(folder.path().join("links")).unwrap();
    symlink("../sum/demo", folder.path().join("links/demo")).unwrap();
    assert!(
        run_in(folder.path(), "merge links -o sum")
            .refusal()
            .contains("demo is in the way")
    );
}

#[test]
fn errors_that_are_not_about_writing_do_not_name_the_output() {
    let mut recording = Recording::per_thread();
    let cycles = recording.add_event(Event::cycles());
    let case = Case::of_bytes(
        &recording
            .exec("app")
            .sample(cycles, Sample::at(0x1000))
            .to_bytes(),
        &[],
    );
    for (line, start) in [
        (
            "export --format html",
            "the recording holds no hardware trace",
        ),
        (
            "export --format html --mark-guesses",
            "--mark-guesses applies only",
        ),
        (
            "export --format folded --demo --plugin intel-bts --weight time",
            "--weight time needs",
        ),
        (
            "inject --itrace=b --raw perf.data --plugin intel-pt",
            "inject needs a perf.data",
        ),
    ] {
        let errors = run_in(case.folder.path(), &format!("{line} -o out")).refusal();
        assert!(errors.contains(&format!("error: {start}")), "{errors}");
    }
}
