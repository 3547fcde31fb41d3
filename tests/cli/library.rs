//! The library gives what the command gives, as typed values.

use crate::support::{Case, run};
use ptframe::{
    Cause, ErrorKind, InputKind, MissingReason, Options, PlacedImage, SampleKind, Selection, Trace,
};
use ptframe_fixtures::packets::pt;
use ptframe_fixtures::{Format, Isa, Program};
use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

fn demo() -> Case {
    Case::of_program("demo", Isa::X86, Format::PT_CPU)
}

fn open(case: &Case) -> Trace {
    let mut options = Options::default();
    options.symfs = Some(case.symfs.clone());
    Trace::open(&case.recording, &options).unwrap()
}

#[test]
fn a_differential_flame_graph_has_the_counts_of_both_recordings() {
    let trace = open(&demo());
    let mut query = ptframe::Query::default();
    query.weight = Some(ptframe::Weight::Instructions);
    let report = trace.report(&query);
    let mut folded = Vec::new();
    report
        .export_diff(&report, ptframe::ExportFormat::Folded, &mut folded)
        .unwrap();
    let folded = String::from_utf8(folded).unwrap();
    for column in [0, 1] {
        let count = |line: &str| {
            line.rsplit(' ')
                .nth(column)
                .unwrap()
                .parse::<u64>()
                .unwrap()
        };
        assert_eq!(
            folded.lines().map(count).sum::<u64>(),
            trace.counts().unwrap().instructions
        );
    }
}

#[test]
fn counts_and_the_profile_have_the_instructions_of_the_logged_run() {
    let truth = Program::load("demo", Isa::X86).truth();
    let case = demo();
    let trace = open(&case);
    let counts = trace.counts().unwrap();
    assert_eq!(counts.instructions, truth.instructions);
    assert_eq!(counts.binaries[0].name, "/ptframe/demo");
    assert_eq!(counts.threads[0].comm, "demo");
    assert!(counts.losses.is_empty());

    let profile = trace.profile().unwrap();
    assert_eq!(
        profile
            .functions()
            .map(|row| row.own.instructions)
            .sum::<u64>(),
        truth.instructions
    );
    let top: Vec<_> = profile
        .tree()
        .take(3)
        .map(|row| (row.depth, row.name))
        .collect();
    assert_eq!(top, [(0, "demo"), (1, "_start"), (2, "main")]);
}

#[test]
fn samples_are_the_lines_of_decode_in_every_format() {
    for (name, format) in Format::ALL {
        let case = Case::of_program("demo", format.isa(), format);
        let mut lines = Vec::new();
        let visited = open(&case).samples(&"b".parse().unwrap(), |sample| {
            assert_eq!(sample.kind(), SampleKind::Branch);
            let [from, to] = [sample.ip(), sample.addr()].map(|end| {
                format!(
                    "{:x} {}",
                    end.address(),
                    end.symbol().unwrap_or("[unknown]")
                )
            });
            lines.push(format!("{} {from} => {to}", sample.thread().tid));
            ControlFlow::Continue(())
        });
        assert!(visited.unwrap().is_empty());
        assert_eq!(
            lines,
            case.lines("decode --itrace=b -F tid,ip,sym,addr"),
            "{name}"
        );
    }
}

#[test]
fn calls_have_their_callers_and_sizes() {
    let case = demo();
    let trace = open(&case);
    let mut count = 0;
    let mut outermost = Vec::new();
    let visited = trace.calls(|call| {
        if call.function.name == "fibonacci" {
            assert!(call.has_start && call.has_end && !call.has_gap);
            assert!(call.start_time.unwrap() <= call.end_time.unwrap());
            count += 1;
            if call.caller.unwrap().name == "main" {
                outermost.push((call.depth, call.instructions));
            }
        }
        ControlFlow::Continue(())
    });
    visited.unwrap();
    let profile = trace.profile().unwrap();
    let row = profile
        .functions()
        .find(|row| row.name == "fibonacci")
        .unwrap();
    assert_eq!(count, row.calls);
    assert_eq!(outermost, [(2, row.total.instructions)]);
}

#[test]
fn a_selection_keeps_the_calls_that_hold_selected_code() {
    let case = demo();
    let mut selection = Selection::default();
    selection.symbols.push("is_prime".into());
    let mut names = Vec::new();
    let visited = open(&case).select(&selection).calls(|call| {
        names.push(call.function.name.to_owned());
        ControlFlow::Continue(())
    });
    visited.unwrap();
    names.dedup();
    assert_eq!(names, ["is_prime", "count_primes", "main", "_start"]);
}

#[test]
fn a_callback_that_breaks_is_not_called_again() {
    let case = demo();
    let trace = open(&case);
    let mut seen = 0;
    let mut third_breaks = || {
        seen += 1;
        if seen % 3 == 0 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    trace
        .samples(&"i1i".parse().unwrap(), |_| third_breaks())
        .unwrap();
    trace.calls(|_| third_breaks()).unwrap();
    assert_eq!(seen, 6);
}

#[test]
fn a_missing_binary_is_a_typed_loss_and_a_gap_and_marks_no_other_trace() {
    let case = demo();
    fs::remove_file(case.symfs.join("ptframe/demo")).unwrap();
    let trace = open(&case);
    let losses = trace.losses().unwrap();
    let Cause::MissingCode(missing) = &losses.causes[0].cause else {
        panic!("{losses:?}");
    };
    assert_eq!(
        (&*missing.name, &missing.reason),
        ("/ptframe/demo", &MissingReason::NotFound)
    );
    assert!(
        missing
            .tried
            .iter()
            .any(|attempt| attempt.path == case.symfs.join("ptframe/demo"))
    );
    assert!(!trace.description().binaries[0].found);

    let mut first_gap = None;
    let visited = trace.samples(&"e".parse().unwrap(), |sample| {
        first_gap = Some((sample.kind(), sample.event().to_owned()));
        ControlFlow::Break(())
    });
    visited.unwrap();
    assert_eq!(
        first_gap,
        Some((SampleKind::Gap, "Failed to get instruction".into()))
    );
    assert!(open(&demo()).description().trace.error.is_none());
    assert!(
        Trace::demo(&Options::default())
            .unwrap()
            .losses()
            .unwrap()
            .is_empty()
    );
}

#[test]
fn archives_and_raw_traces_open_as_the_command_opens_them() {
    let case = demo();
    case.output("archive -o kept");
    let archived = Trace::open(case.folder.path().join("kept"), &Options::default()).unwrap();
    assert!(archived.description().archive);
    assert_eq!(archived.counts().unwrap(), open(&case).counts().unwrap());

    // nop; jne .-1; syscall
    let path = |name: &str| case.folder.path().join(name);
    fs::write(path("code"), [0x90, 0x75, 0xfd, 0x0f, 0x05]).unwrap();
    fs::write(
        path("raw"),
        &*pt().psb().mode64().enable(0x1000).tnt("110").disable(),
    )
    .unwrap();
    let mut options = Options::default();
    options.raw = true;
    options.plugin = Some("intel-pt".into());
    options.images.push(PlacedImage::new(path("code"), 0x1000));
    let raw = Trace::open(path("raw"), &options).unwrap();
    assert_eq!(raw.description().kind, InputKind::Raw);
    assert_eq!(raw.counts().unwrap().instructions, 7);
}

#[test]
fn errors_have_a_kind_and_the_commands_message() {
    let error = Trace::open("/no/such.data", &Options::default()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Input);
    assert_eq!(
        format!("error: {error}\n"),
        run(["stats", "/no/such.data"]).refusal()
    );
    let mut options = Options::default();
    options.plugin = Some("no-such".into());
    assert_eq!(Trace::demo(&options).unwrap_err().kind(), ErrorKind::Plugin);
    assert_eq!(
        "b?".parse::<ptframe::Itrace>().unwrap_err().kind(),
        ErrorKind::Options
    );
}

#[test]
fn an_open_trace_moves_to_another_thread_and_serves_several_at_once() {
    let trace = std::thread::spawn(|| Trace::demo(&Options::default()).unwrap())
        .join()
        .unwrap();
    std::thread::scope(|scope| {
        let counted = scope.spawn(|| trace.counts().unwrap().instructions);
        assert_eq!(
            trace.profile().unwrap().total().instructions,
            counted.join().unwrap()
        );
    });
}

/// The Rust files under a folder of the checkout that hold any of `words`.
fn files_with(folder: &str, words: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap() {
        let entry = entry.unwrap();
        let name = format!("{folder}/{}", entry.file_name().display());
        if entry.path().is_dir() && !name.ends_with("/example") {
            found.extend(files_with(&name, words));
        } else if name.ends_with(".rs") {
            let text = fs::read_to_string(entry.path()).unwrap();
            let mut code = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"));
            if code.any(|line| words.iter().any(|word| line.contains(word))) {
                found.push(name);
            }
        }
    }
    found
}

#[test]
fn the_command_reaches_a_recording_only_through_the_library() {
    let lower_crates = [
        "ptframe_engine",
        "ptframe_perf_data",
        "ptframe_session",
        "ptframe_images",
    ];
    assert_eq!(files_with("host/cli", &lower_crates), [""; 0]);
    assert_ne!(files_with("host/api", &lower_crates), [""; 0]);
    assert_eq!(
        files_with(
            "host/api",
            &["println!", "print!", "stderr()", "process::exit"]
        ),
        [""; 0]
    );
}
