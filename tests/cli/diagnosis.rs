//! The summary of what was lost, empty results, and `info`.

use crate::support::{Case, Run, run};
use ptframe_fixtures::packets::{Pt, pt};
use ptframe_fixtures::recording::{Event, Sample};
use ptframe_fixtures::{Elf, Format, Isa, Machine, Mapping, Recording, Tracer};
use serde_json::{Value, json};

pub const TOP: u64 = 0x40_1000;
pub const KERNEL: u64 = 0xffff_ffff_8100_0000;
/// `nop; jne TOP; jmp *%rax`
pub const LOOP: &[u8] = &[0x90, 0x75, 0xfd, 0xff, 0xe0];

pub fn program(base: u64, function: &str, id: &[u8]) -> Elf {
    let elf = Elf::program(Machine::X86_64, base, LOOP).symbol(function, base, 5);
    if id.is_empty() { elf } else { elf.build_id(id) }
}

/// Goes on from `trace` with `turns` of the loop at `base`.
pub fn spin(trace: Pt, base: u64, turns: usize) -> Pt {
    (0..turns)
        .fold(trace.psb().mode64().enable(base), |trace, _| trace.tnt("1"))
        .tnt("0")
        .disable()
}

fn started() -> Recording {
    let mut recording = Tracer::pt().recording();
    recording
        .exec("app")
        .mmap2(&program(TOP, "spin", &[]).mapping("/app"))
        .itrace_start();
    recording
}

fn with_app(recording: &Recording) -> Case {
    Case::of_bytes(
        &recording.to_bytes(),
        &[("/app", &program(TOP, "spin", &[]).to_bytes())],
    )
}

/// Standard error of a decode that succeeds, and that fails with `--strict`.
#[track_caller]
fn loss(case: &Case) -> String {
    let lenient = case.run("decode");
    let strict = case.run("stats --strict");
    assert_eq!(
        (lenient.status, strict.status),
        (Some(0), Some(1)),
        "{}",
        strict.errors
    );
    assert_eq!(lenient.errors, strict.errors);
    lenient.errors.replace(case.symfs.to_str().unwrap(), "ROOT")
}

#[track_caller]
fn one_warning(errors: &str, start: &str) {
    assert!(errors.starts_with(&format!("warning: {start}")), "{errors}");
    assert_eq!(errors.matches("warning:").count(), 1, "{errors}");
}

fn info(case: &Case) -> Value {
    serde_json::from_str(&case.output("info --json")).unwrap()
}

#[test]
fn nothing_is_said_when_nothing_was_lost() {
    for (name, format) in Format::ALL {
        let case = Case::of_program("demo", format.isa(), format);
        for command in ["decode --strict", "stats --strict"] {
            let Run { status, errors, .. } = case.run(command);
            assert_eq!((status, &*errors), (Some(0), ""), "{command} of {name}");
        }
    }
}

#[test]
fn path_that_exists_only_in_a_container_is_named_and_then_found_by_build_id() {
    let app = program(TOP, "spin", &[0xab; 20]);
    let mut recording = Tracer::pt().recording();
    recording
        .exec("app")
        .mmap2(&app.mapping("/container/app").build_id(&[0xab; 20]))
        .itrace_start();
    recording.aux(&spin(pt(), TOP, 900));
    let case = Case::of_bytes(
        &recording.to_bytes(),
        &[(
            "/container/app",
            &program(TOP, "old", &[0xcd; 20]).to_bytes(),
        )],
    );
    let id = "ab".repeat(20);
    let other = "cd".repeat(20);
    let errors = loss(&case);
    assert_eq!(
        errors.split_once("% ").unwrap().1,
        format!(
            "of the trace was not decoded: /container/app (build id {id}) \
             was found only in another build\n  \
             looked in: ROOT/.debug/.build-id/ab/{}/elf, \
             ROOT/container/app (has build id {other})\n  \
             run `ptframe archive` on the traced machine, \
             or pass --search or --debuginfod\n",
            &id[2..]
        )
    );
    let entry = case
        .folder
        .path()
        .join("unpacked/.build-id/ab")
        .join(&id[2..]);
    std::fs::create_dir_all(&entry).unwrap();
    app.write(entry.join("elf")).unwrap();
    assert!(
        case.output("decode --strict --itrace=b --search unpacked")
            .contains("spin")
    );
}

#[test]
fn ten_missing_files_are_listed_largest_loss_first() {
    let mut recording = Tracer::pt().recording();
    let mut trace = pt();
    recording.exec("app");
    for number in 1..=12 {
        recording.mmap2(&program(TOP * number, "f", &[]).mapping(&format!("/lib{number}")));
        trace = spin(trace, TOP * number, 100 * number as usize);
    }
    recording.itrace_start().aux(&trace);
    let errors = loss(&Case::of_bytes(&recording.to_bytes(), &[]));
    let names: Vec<_> = errors
        .lines()
        .filter_map(|line| line.strip_suffix(" was not found")?.split("% /lib").nth(1))
        .collect();
    assert_eq!(names, ["12", "11", "10", "9", "8", "7", "6", "5", "4", "3"]);
    assert!(errors.contains("4% in 2 more files"), "{errors}");
    assert_eq!(errors.matches("ptframe archive").count(), 1);
}

#[test]
fn overflow_lost_data_and_lost_records_are_each_told() {
    let overflowing = pt()
        .psb()
        .mode64()
        .enable(TOP)
        .tnt("1")
        .overflow()
        .fup(TOP)
        .tnt("0")
        .disable();
    assert!(
        loss(&with_app(started().aux(&overflowing)))
            .contains("the CPU's trace buffer overflowed (1 time)")
    );
    let truncated = with_app(started().aux_with(&spin(pt(), TOP, 3), 1, 0));
    assert!(loss(&truncated).contains("trace data was lost while recording (1 time)"));
    assert_eq!(info(&truncated)["lost"]["full_buffers"], 1);
    let dropped = with_app(started().lost(7).aux(&spin(pt(), TOP, 3)));
    one_warning(&loss(&dropped), "the kernel dropped 7 records");
    assert_eq!(info(&dropped)["lost"]["records"], 7);
}

#[test]
fn mismatch_names_the_files_that_have_no_build_id() {
    let case = with_app(started().aux(&pt().psb().mode64().enable(TOP).tnt("0111").disable()));
    let errors = loss(&case);
    assert!(
        errors.contains("the trace does not match the code (1 time"),
        "{errors}"
    );
    assert!(
        errors.ends_with("no build id was recorded for them: /app\n"),
        "{errors}"
    );
}

#[test]
fn cut_recording_is_a_loss() {
    let bytes = started().aux(&spin(pt(), TOP, 4000)).to_bytes();
    let case = Case::of_bytes(
        &bytes[..3000],
        &[("/app", &program(TOP, "spin", &[]).to_bytes())],
    );
    assert_eq!(case.run("stats --strict").status, Some(1));
    assert!(case.run("stats").errors.starts_with("warning: "));
    assert_eq!(info(&case)["lost"]["cut"], true);
}

#[test]
fn tracing_that_started_and_wrote_nothing_is_explained_by_the_cpu() {
    for (cpu, cause) in [
        ("GenuineIntel,6,79,1", "the CPU is a Broadwell"),
        ("GenuineIntel,6,85,4", "the CPU is not a Broadwell"),
    ] {
        let case = with_app(started().cpuid(cpu).exit());
        let errors = loss(&case);
        one_warning(
            &errors,
            "tracing started (1 ITRACE_START record) but wrote no AUX data",
        );
        assert!(errors.contains(cause), "{errors}");
        assert!(case.output("info").contains(cause));
    }
}

#[test]
fn trace_without_a_sync_point_gets_one_message() {
    let errors = loss(&with_app(
        started().aux(&pt().tnt("110").tnt("110").tip(TOP)),
    ));
    assert_eq!(errors.matches("warning:").count(), 1, "{errors}");
    assert!(
        errors.contains("no PSB") || errors.contains("no sync point"),
        "{errors}"
    );
}

#[test]
fn recording_of_ordinary_samples_needs_no_trace_to_be_printed() {
    let mut recording = Recording::per_thread();
    let cycles = recording.add_event(Event::cycles());
    recording.exec("app").sample(cycles, Sample::at(TOP));
    let case = with_app(&recording);
    assert_eq!(case.run("decode --strict").errors, "");
    one_warning(
        &case.run("stats").errors,
        "the recording has no hardware trace, only 1 ordinary sample",
    );
}

#[test]
fn branch_stacks_are_no_trace_to_count() {
    let mut recording = Recording::per_thread();
    let cycles = recording
        .add_event(Event::cycles().sampling(ptframe_testkit::recording::sample_type::BRANCH_STACK));
    recording.exec("app").sample(cycles, Sample::at(TOP));
    one_warning(
        &with_app(&recording).run("stats").errors,
        "the recording has no hardware trace",
    );
}

#[test]
fn options_for_a_raw_trace_are_not_silently_ignored() {
    let run = run("stats --demo --strict --plugin cs-etm --option protocol=ete".split(' '));
    one_warning(
        &run.errors,
        "the option `protocol` is ignored: it applies only to a raw trace",
    );
    run.success();
}

#[test]
fn trace_without_the_samples_asked_for_says_so() {
    let case = with_app(started().aux(&spin(pt(), TOP, 3)));
    let Run {
        status,
        output,
        errors,
    } = case.run("decode --strict --itrace=w");
    assert_eq!((status, &*output), (Some(0), ""));
    one_warning(
        &errors,
        "the trace decodes, but has no sample of the kinds asked for",
    );
}

#[test]
fn filter_that_matches_nothing_says_what_would() {
    let case = Case::of_program("demo", Isa::X86, Format::PT_CPU);
    let first = info(&case)["time"]["first_ns"].as_u64().unwrap();
    let span = format!(
        "--time matches nothing: the recording runs from {}.",
        first / 1_000_000_000
    );
    let expected = [
        ("--time 1,2", &*span),
        ("--cpu 9", "--cpu matches nothing: the recording has CPUs 0"),
        (
            "--pid 5",
            "--pid matches nothing: the recording has processes ",
        ),
        (
            "--tid 5",
            "--tid matches nothing: the recording has threads ",
        ),
        (
            "--comms x",
            "--comms matches nothing: the recording has threads named ",
        ),
    ];
    for (filter, message) in expected {
        for command in ["decode", "stats"] {
            one_warning(&case.run(&format!("{command} {filter}")).errors, message);
        }
    }
    assert_eq!(case.run("decode --comms demo,x --time 0%-100%").errors, "");
    let untimed = Case::of_program("demo", Isa::X86, Format::BTS);
    one_warning(
        &untimed.run("decode --time 1,2").errors,
        "the trace has no time",
    );
}

#[test]
fn perf_map_is_said_once_to_be_not_enough() {
    let mut recording = Tracer::pt().recording();
    recording
        .thread(77, 77)
        .exec("app")
        .mmap2(&Mapping::user("//anon", TOP, 0x1000, 0))
        .itrace_start();
    recording.aux(&spin(pt(), TOP, 30));
    let errors = loss(&Case::of_bytes(
        &recording.to_bytes(),
        &[("/tmp/perf-77.map", b"401000 5 compiled\n")],
    ));
    one_warning(&errors, "");
    assert!(
        errors.contains("/tmp/perf-77.map: a perf map names JIT code but does not hold its bytes"),
        "{errors}"
    );
    assert_eq!(errors.matches("jitdump").count(), 1, "{errors}");
}

#[test]
fn missing_kernel_and_guest_have_their_own_ways_out() {
    let mut recording = Tracer::pt().with_kernel().recording();
    recording
        .mmap(&Mapping::kernel(KERNEL, 0x1000))
        .exec("app")
        .itrace_start();
    let errors = loss(&with_app(recording.clone().aux(&spin(pt(), KERNEL, 30))));
    one_warning(&errors, "");
    assert!(
        errors.contains("[kernel.kallsyms] was not found") && errors.contains("--vmlinux"),
        "{errors}"
    );

    let in_guest = pt()
        .psb_begin()
        .pip(0x1000, true)
        .psb_end()
        .mode64()
        .enable(KERNEL)
        .tnt("110")
        .disable();
    let errors = loss(&with_app(recording.aux(&in_guest)));
    one_warning(&errors, "");
    assert_eq!(errors.matches("--guestvmlinux").count(), 1, "{errors}");
}

#[test]
fn info_gives_settings_streams_and_binaries() {
    let case = Case::of_program("demo", Isa::X86, Format::PT_CYC);
    let facts = info(&case);
    let settings = facts["events"][0]["settings"].as_array().unwrap();
    for setting in ["cyc", "tsc", "mtc_period=3", "user"] {
        assert!(settings.contains(&setting.into()), "{settings:?}");
    }
    assert_eq!(
        (&facts["trace"]["plugin"], &facts["trace"]["timed"]),
        (&json!("intel-pt"), &json!(true))
    );
    assert_eq!(
        (&facts["machine"]["arch"], &facts["warnings"]),
        (&json!("x86_64"), &json!([]))
    );
    let bytes: u64 = facts["streams"]
        .as_array()
        .unwrap()
        .iter()
        .map(|stream| stream["bytes"].as_u64().unwrap())
        .sum();
    let padding = facts["trace"]["bytes"].as_u64().unwrap() - bytes;
    assert!(bytes > 1000 && padding < 64, "{bytes} and {padding}");
    assert!(case.output("info").contains("found   /ptframe/demo"));
    std::fs::remove_file(case.symfs.join("ptframe/demo")).unwrap();
    assert!(case.output("info").contains("missing /ptframe/demo"));
}

#[test]
fn info_needs_no_plugin() {
    let mut recording = Recording::per_thread();
    recording
        .trace(Event::pmu("arm_spe_0", 9), 99, &[0])
        .exec("app")
        .itrace_start()
        .aux(&[1; 64]);
    let facts = info(&with_app(&recording));
    assert_eq!(
        (
            &facts["trace"]["auxtrace_type"],
            &facts["streams"][0]["bytes"]
        ),
        (&json!(99), &json!(64))
    );
    assert!(
        facts["warnings"][0]
            .as_str()
            .unwrap()
            .contains("AUXTRACE type 99")
    );
}

#[test]
fn info_describes_a_raw_trace() {
    let case = Case::of_bytes(&spin(pt(), TOP, 3), &[]);
    let text = run([
        "info",
        "--plugin",
        "intel-pt",
        "--raw",
        case.recording.to_str().unwrap(),
    ])
    .success();
    assert!(
        text.contains("raw trace") && text.contains("trace     intel-pt"),
        "{text}"
    );
}

#[test]
fn names_from_a_recording_do_not_drive_the_terminal() {
    let mut recording = Tracer::pt().recording();
    recording
        .exec("app")
        .mmap2(&program(TOP, "f", &[]).mapping("/a\x1b[2J\nerror: b"))
        .itrace_start();
    let case = with_app(recording.aux(&spin(pt(), TOP, 3)));
    for text in [loss(&case), case.output("info")] {
        assert!(
            !text.contains('\x1b') && !text.contains("\nerror"),
            "{text}"
        );
    }
}
