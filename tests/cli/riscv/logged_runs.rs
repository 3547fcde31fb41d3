//! Real runs under QEMU, in every encoding.

use crate::support::{Case, run};
use ptframe_fixtures::{Format, Isa, Program};
use serde_json::Value;

const NTRACE: &str = "--plugin riscv-ntrace";
const ETRACE: &str = "--plugin riscv-etrace";

/// Each encoding with the options that decode it. Sync points are frequent, so that it splits.
fn encodings() -> impl Iterator<Item = (Format, &'static str)> {
    let branch_mode = Format {
        branch_mode: true,
        ..Format::NTRACE
    };
    let all = [
        (Format::NTRACE, NTRACE),
        (branch_mode, NTRACE),
        (
            Format {
                compresses: true,
                ..branch_mode
            },
            NTRACE,
        ),
        (Format::NTRACE_CPU, NTRACE),
        (Format::ETRACE, ETRACE),
        (
            Format::ETRACE_CPU,
            "--plugin riscv-etrace --option time-width=64",
        ),
    ];
    all.into_iter().map(|(format, options)| {
        (
            Format {
                sync_period: 200,
                ..format
            },
            options,
        )
    })
}

fn case(name: &str, isa: Isa, mut format: Format) -> Case {
    format.tracer.rv32 = isa == Isa::Rv32;
    Case::of_program(name, isa, format)
}

/// The branches with both ends in the trace.
fn taken_branches(case: &Case, options: &str) -> Vec<(u64, u64)> {
    let lines = case.lines(&format!("decode --itrace=be -F ip,addr {options}"));
    let pair = |line: &String| {
        let (from, to) = line.split_once(" => ").expect(line);
        let [from, to] = [from, to].map(|address| u64::from_str_radix(address, 16).unwrap());
        (from != 0 && to != 0).then_some((from, to))
    };
    lines.iter().filter_map(pair).collect()
}

#[test]
fn every_branch_and_instruction_of_the_log_is_found() {
    for isa in [Isa::Rv64, Isa::Rv32] {
        for name in Program::NAMES {
            let truth = Program::load(name, isa).truth();
            for (format, options) in encodings() {
                let case = case(name, isa, format);
                let split = format!("{options} --segment-bytes 300 -j2");
                assert!(
                    taken_branches(&case, &split) == truth.pairs(),
                    "{name} {format:?}"
                );
                let stats: Value =
                    serde_json::from_str(&case.output(&format!("stats --json {options}"))).unwrap();
                assert_eq!(
                    stats["instructions"], truth.instructions,
                    "{name} {format:?}"
                );
            }
        }
    }
}

#[test]
fn call_stacks_are_those_of_the_same_program_on_arm() {
    let stacks = |case: Case, options: &str| -> Vec<String> {
        let lines = case.lines(&format!("export --format folded -o - {options}"));
        lines
            .iter()
            .map(|line| line.rsplit_once(' ').unwrap().0.into())
            .collect()
    };
    for name in ["recursion", "tail_calls", "long_jump", "coroutine"] {
        let expected = stacks(Case::of_program(name, Isa::A64, Format::ETM), "");
        for (format, options) in encodings() {
            assert_eq!(
                stacks(case(name, Isa::Rv64, format), options),
                expected,
                "{name} {format:?}"
            );
        }
    }
}

#[test]
fn a_recording_of_an_unassigned_type_needs_a_plugin_by_name() {
    let refusal = case("demo", Isa::Rv64, Format::NTRACE)
        .run("decode")
        .refusal();
    assert!(refusal.contains("--plugin"), "{refusal}");
}

#[test]
fn the_plugins_conform_on_their_demos() {
    for plugin in ["riscv-ntrace", "riscv-etrace"] {
        let checks = run(["plugins", "check", plugin, "--demo"]).success();
        assert!(
            checks.contains("architecture: it describes") && !checks.contains("skipped"),
            "{checks}"
        );
    }
}
