//! Advice names only what has not been tried, and stays short.

use crate::support::{Case, Run, ptframe};
use ptframe_fixtures::{Format, Isa};
use std::fs;

fn without_binary() -> Case {
    let case = Case::of_program("demo", Isa::X86, Format::PT);
    fs::remove_file(case.symfs.join("ptframe/demo")).unwrap();
    case
}

#[test]
fn options_that_are_in_use_are_not_advised() {
    let case = without_binary();
    let errors = case.run("stats --search .").errors;
    assert!(
        errors.ends_with("on the traced machine, or pass --debuginfod\n"),
        "{errors}"
    );
}

#[test]
fn an_archive_is_not_told_to_become_one() {
    let case = without_binary();
    case.output("archive -o out");
    let errors = Run::of(ptframe().current_dir(&case.folder).args(["stats", "out"])).errors;
    assert!(
        errors.ends_with("\n  pass --symfs, --search or --debuginfod\n"),
        "{errors}"
    );
}

#[test]
fn a_long_search_shows_three_paths() {
    let case = without_binary();
    let mut line = "stats".to_owned();
    for number in 0..20 {
        fs::create_dir(case.folder.path().join(number.to_string())).unwrap();
        line += &format!(" --search {number}");
    }
    let errors = case.run(&line).errors;
    let paths = errors
        .lines()
        .find(|line| line.contains("looked in"))
        .unwrap();
    assert_eq!(paths.split(", ").count(), 3, "{errors}");
    assert!(
        errors.contains("more places, which `ptframe info` lists"),
        "{errors}"
    );
}
