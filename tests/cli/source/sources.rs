//! Finding the source, and doing without it.

use super::{SOURCE, SOURCE_MAP, save_source, slow_path};
use crate::support::{Run, ptframe};
use ptframe_fixtures::Format;
use std::fs;

const ANNOTATE: &str = "annotate --function push";

#[test]
fn without_the_source_there_are_assembly_line_numbers_and_one_note() {
    let run = slow_path(Format::PT).run(ANNOTATE);
    assert_eq!(
        run.errors,
        "note: no source was found for /ptframe/src/slow_path.cpp; \
         pass --source-map OLD=NEW or --debuginfod\n"
    );
    let text = run.success();
    assert!(
        text.contains("slow_path.cpp:38") && text.contains("cmpl $0x3c, %eax"),
        "{text}"
    );
}

#[test]
fn without_dwarf_there_are_assembly_and_one_note() {
    let case = slow_path(Format::PT);
    let binary = case.symfs.join("ptframe/slow_path");
    let mut bytes = fs::read(&binary).unwrap();
    while let Some(at) = bytes.windows(7).position(|it| it == b".debug_") {
        bytes[at + 1] = b'x';
    }
    fs::write(binary, bytes).unwrap();
    let run = case.run("annotate --function handle");
    assert_eq!(run.errors.lines().count(), 1, "{}", run.errors);
    assert!(
        run.errors
            .contains("slow_path has no source lines; build with -g")
    );
    assert!(run.success().contains("taken 1, not taken 99"));
    let message = case.run("export --format lcov -o out.info").refusal();
    assert!(message.contains("build with -g"), "{message}");
    assert!(!case.folder.path().join("out.info").exists());
}

#[test]
fn a_source_is_the_same_however_it_is_saved() {
    let case = slow_path(Format::PT);
    let line = format!("annotate --function handle {SOURCE_MAP}");
    let clean = case.output(&line);
    let with_mark = format!("\u{feff}{SOURCE}");
    let utf16 = with_mark
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        SOURCE.replace('\n', "\r\n").into_bytes(),
        with_mark.into_bytes(),
        utf16,
        [b"// caf\xe9 ", SOURCE.as_bytes()].concat(),
    ] {
        save_source(&case, &bytes);
        assert_eq!(case.output(&line), clean);
    }
}

#[test]
fn a_source_stays_text() {
    let case = slow_path(Format::PT);
    let edited = SOURCE.replace("(used == size)", "(used == size) // </script>\x1b[2J");
    save_source(&case, edited.as_bytes());
    for line in [
        ANNOTATE,
        "report --by line",
        "report --function handle --explain",
    ] {
        let text = case.output(&format!("{line} {SOURCE_MAP}"));
        assert!(
            text.contains("</script>") && !text.contains('\x1b'),
            "{text}"
        );
    }
    let page = case.output(&format!("export --format html -o - {SOURCE_MAP}"));
    assert!(page.contains("used == size"));
    assert_eq!(page.matches("</script>").count(), 2);
    let page = case.output(&format!(
        "export --format html -o - --no-source {SOURCE_MAP}"
    ));
    assert!(!page.contains("used == size"));
}

#[test]
fn an_archive_reads_this_machines_files_only_where_it_is_told() {
    let case = slow_path(Format::PT);
    // DWARF's folder becomes the relative path `src`.
    let binary = case.symfs.join("ptframe/slow_path");
    let mut bytes = fs::read(&binary).unwrap();
    while let Some(at) = bytes.windows(12).position(|it| it == b"/ptframe/src") {
        bytes[at..at + 9].copy_from_slice(b"././././/");
    }
    fs::write(binary, bytes).unwrap();
    assert!(case.output(ANNOTATE).contains("used == size"));
    case.output("archive -o plain");
    let annotate = |options: &str| {
        let line = format!("{ANNOTATE} plain {options}");
        Run::of(
            ptframe()
                .current_dir(&case.folder)
                .args(line.split_whitespace()),
        )
        .success()
    };
    assert!(!annotate("").contains("used == size"));
    assert!(annotate("--source-map src=src").contains("used == size"));
}

#[test]
fn an_archive_holds_the_sources_only_on_request() {
    let case = slow_path(Format::PT);
    let expected = case.output(&format!("{ANNOTATE} {SOURCE_MAP}"));
    case.output(&format!("archive -o plain {SOURCE_MAP}"));
    case.output(&format!("archive -o whole --sources {SOURCE_MAP}"));
    fs::remove_dir_all(case.folder.path().join("src")).unwrap();
    let annotate = |archive: &str| {
        let mut command = ptframe();
        command.current_dir(&case.folder).args(ANNOTATE.split(' '));
        Run::of(command.arg(archive)).success()
    };
    assert_eq!(annotate("whole"), expected);
    assert!(!annotate("plain").contains("used == size"));
    // A release that knows nothing of sources still opens an archive without them.
    let manifest = fs::read_to_string(case.folder.path().join("plain/ptframe.toml")).unwrap();
    assert!(manifest.contains("version = 1"));
}
