//! `record FOLDER` writes a synthetic recording to FOLDER/perf.data, and the traced program to
//! FOLDER/bin/app. ptframe finds that program with `--symfs FOLDER`.

#[path = "../tests/decoder/sample.rs"]
mod sample;

use ptframe_plugin_tiny_trace::{AUXTRACE_TYPE, FORMAT_VERSION};
use ptframe_testkit::recording::{Elf, Event, Machine, Recording};
use sample::{LEAF, MAIN, WORK};
use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).unwrap_or("sample".into()));
    let program = Elf::program(Machine::Aarch64, MAIN, &sample::code());
    let program = program
        .symbol("main", MAIN, WORK - MAIN)
        .symbol("work", WORK, LEAF - WORK)
        .symbol("leaf", LEAF, 8);
    program.write(folder.join("bin/app"))?;

    // The kernel gives a tracing device any free number, so this one is arbitrary.
    let pmu_type = 8;
    let mut recording = Recording::per_thread();
    recording.trace(
        Event::pmu("tiny_trace", pmu_type).user_only(),
        AUXTRACE_TYPE,
        &[FORMAT_VERSION],
    );
    recording
        .exec("app")
        .mmap2(&program.mapping("/bin/app"))
        .itrace_start()
        .aux(&sample::trace(100));
    recording.write(folder.join("perf.data"))
}
