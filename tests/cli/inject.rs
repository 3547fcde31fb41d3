//! `inject`, read back by `decode`.

use crate::profiles::{LOOP, TOP};
use crate::support::{Case, Run, ptframe};
use ptframe_fixtures::packets::pt;
use ptframe_fixtures::{Format, Isa, Tracer};
use ptframe_testkit::recording::{Elf, Event, Machine, Sample};

/// Runs a command on what `inject` wrote.
fn on_injected(case: &Case, line: &str) -> String {
    let mut command = ptframe();
    command
        .current_dir(&case.folder)
        .args(line.split(' '))
        .args(["-i", "new.data", "--symfs"])
        .arg(&case.symfs);
    Run::of(&mut command).success()
}

#[test]
fn injected_samples_print_as_the_traces_own() {
    for (name, format) in Format::ALL {
        let case = Case::of_program("demo", format.isa(), format);
        for (itrace, strip) in [("b", "--strip"), ("b", ""), ("i100ib", "--strip")] {
            let fields = format!(
                "-F comm,tid,event,ip,sym,dso{}",
                if itrace == "b" { ",addr" } else { ",period" }
            );
            case.output(&format!("inject --itrace={itrace} {strip} -o new.data"));
            let expected = case.output(&format!("decode --itrace={itrace} {fields}"));
            assert!(
                on_injected(&case, &format!("decode {fields}")) == expected,
                "{name} {itrace} {strip}"
            );
        }
    }
}

#[test]
fn call_chains_and_branch_stacks_are_written() {
    for format in [Format::PT_CPU, Format::ETM] {
        let case = Case::of_program("demo", format.isa(), format);
        case.output("inject --itrace=i500igl8 --strip -o new.data");
        let expected = case.output("decode --itrace=i500igl8 -F ip,sym,brstack");
        assert!(expected.contains("_start") && expected.contains("/0x"));
        assert_eq!(on_injected(&case, "decode -F ip,sym,brstack"), expected);
        on_injected(&case, "export --format bolt -o sampled");
        let profile = std::fs::read_to_string(case.folder.path().join("sampled/demo")).unwrap();
        assert!(profile.starts_with("B ") && profile.contains("\nF "));
    }
}

#[test]
fn strip_drops_the_recordings_own_samples_but_not_its_errors() {
    let program = Elf::program(Machine::X86_64, TOP, LOOP).symbol("spin", TOP, 9);
    let mut recording = Tracer::pt().recording();
    let cycles = recording.add_event(Event::cycles());
    recording
        .exec("app")
        .mmap2(&program.mapping("/app"))
        .itrace_start()
        .sample(cycles, Sample::at(TOP + 1));
    recording
        .aux(
            &pt()
                .psb()
                .mode64()
                .enable(TOP)
                .tnt("10")
                .disable()
                .enable(0x9000)
                .tnt("1"),
        )
        .exit();
    let case = Case::of_bytes(&recording.to_bytes(), &[("/app", &program.to_bytes())]);
    for (strip, has_own_sample) in [("", true), ("--strip", false)] {
        case.output(&format!("inject --itrace=be {strip} -o new.data"));
        let text = on_injected(&case, "decode -F event,ip,sym");
        assert_eq!(text.contains("401001 spin"), has_own_sample, "{text}");
        assert!(
            text.contains("401002 spin")
                && text.contains("ip 0x9000 code 5: Failed to get instruction"),
            "{text}"
        );
        assert!(!on_injected(&case, "dump").contains("PERF_RECORD_AUXTRACE "));
    }
}

#[test]
fn recorded_samples_gain_call_chains_and_last_branches() {
    let program = Elf::program(Machine::X86_64, TOP, LOOP).symbol("spin", TOP, 9);
    let tracer = Tracer::pt().per_cpu(1);
    let mut recording = tracer.recording();
    let cycles = recording.add_event(Event::cycles());
    let start = 1_000_000;
    recording
        .time(start - 100)
        .exec("app")
        .mmap2(&program.mapping("/app"))
        .switch_in()
        .itrace_start();
    let trace = pt()
        .timed_psb(start)
        .mode64()
        .enable(TOP)
        .tnt("11")
        .tsc(start + 2000)
        .tnt("0")
        .disable();
    recording
        .time(start + 1000)
        .sample(cycles, Sample::at(TOP + 1))
        .time(start + 3000)
        .aux(&trace)
        .exit();
    let case = Case::of_bytes(&recording.to_bytes(), &[("/app", &program.to_bytes())]);
    let expected = case.output("decode --itrace=GL -F event,period,ip,sym,brstack");
    assert!(
        expected.contains("401001 spin") && expected.contains("0x401002/0x401000"),
        "{expected}"
    );
    case.output("inject --itrace=GL --strip -o new.data");
    assert_eq!(
        on_injected(&case, "decode -F event,period,ip,sym,brstack"),
        expected
    );
}

#[test]
fn a_raw_trace_is_refused() {
    let case = Case::of_program("demo", Isa::X86, Format::PT);
    let mut command = ptframe();
    command.current_dir(&case.folder).args([
        "inject",
        "--itrace=b",
        "-o",
        "new.data",
        "--plugin",
        "intel-pt",
        "--raw",
    ]);
    assert!(
        Run::of(command.arg(&case.recording))
            .refusal()
            .contains("inject needs a perf.data recording")
    );
}
