//! Answers by source line, on `slow_path.cpp`. Its `handle` is called 100 times, and the 61st call
//! runs the inlined `compact`.

mod annotate;
mod choosing;
mod diff;
mod sources;

use crate::support::Case;
use ptframe_fixtures::{Format, Kind};
use serde_json::Value;
use std::ops::Deref;

const SOURCE: &str = include_str!("../../../fixtures/programs/slow_path.cpp");
const SOURCE_MAP: &str = "--source-map /ptframe/src=src";

/// A recording of the program, with its source in `src`.
struct SlowPath {
    case: Case,
    /// RISC-V's recordings do not name their decoder.
    plugin: &'static str,
}

impl Deref for SlowPath {
    type Target = Case;

    fn deref(&self) -> &Case {
        &self.case
    }
}

fn slow_path(format: Format) -> SlowPath {
    let case = Case::of_program("slow_path", format.isa(), format);
    std::fs::create_dir(case.folder.path().join("src")).unwrap();
    save_source(&case, SOURCE.as_bytes());
    let plugin = match format.tracer.kind {
        Kind::NTrace => "--plugin riscv-ntrace",
        Kind::ETrace => "--plugin riscv-etrace",
        _ => "",
    };
    SlowPath { case, plugin }
}

/// The same with times, and without switches.
fn timed_slow_path() -> SlowPath {
    slow_path(Format {
        slice_blocks: Some(usize::MAX),
        ..Format::PT_CYC
    })
}

fn save_source(case: &Case, bytes: &[u8]) {
    std::fs::write(case.folder.path().join("src/slow_path.cpp"), bytes).unwrap();
}

fn json(case: &SlowPath, line: &str) -> Value {
    let line = format!("{line} --json {SOURCE_MAP} {}", case.plugin);
    serde_json::from_str(&case.output(&line)).unwrap()
}

/// The first of `rows` whose `key` contains `text`.
#[track_caller]
fn row<'a>(rows: &'a Value, key: &str, text: &str) -> &'a Value {
    let mut all = rows.as_array().unwrap().iter();
    let found = all.find(|row| row[key].as_str().is_some_and(|it| it.contains(text)));
    found.unwrap_or_else(|| panic!("no {key} with `{text}` in {rows}"))
}

fn all_formats() -> impl Iterator<Item = (&'static str, Format)> {
    Format::ALL
        .into_iter()
        .chain([("ntrace", Format::NTRACE), ("etrace", Format::ETRACE)])
}
