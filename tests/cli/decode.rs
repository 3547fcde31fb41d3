//! `decode` and `stats` against the logs of real runs.

use crate::support::{Case, Run, ptframe, run};
use ptframe_fixtures::{Format, Isa, Program};

fn number(hex: &str) -> u64 {
    u64::from_str_radix(hex, 16).unwrap()
}

/// The taken branches with both ends traced.
fn branches(case: &Case) -> Vec<(u64, u64)> {
    let lines = case.lines("decode --itrace=b -F ip,addr");
    let pairs = lines
        .iter()
        .map(|line| line.split_once(" => ").unwrap())
        .map(|(from, to)| (number(from), number(to)));
    pairs.filter(|&(from, to)| from != 0 && to != 0).collect()
}

#[test]
fn every_format_gives_the_branches_that_ran() {
    for (format_name, format) in Format::ALL {
        for name in Program::NAMES {
            let truth = Program::load(name, format.isa()).truth();
            assert_eq!(
                branches(&Case::of_program(name, format.isa(), format)),
                truth.pairs(),
                "{name} as {format_name}"
            );
        }
    }
}

#[test]
fn json_lines_that_are_copied_by_step_equal_those_that_are_printed_one_by_one() {
    for format in [Format::PT, Format::PT_CPU, Format::PT_CYC, Format::ETM_CPU] {
        let case = Case::of_program("demo", format.isa(), format);
        for kinds in ["b", "cr"] {
            let decode = format!("decode --format jsonl --itrace={kinds}");
            let by_step = case.lines(&decode);
            // To skip a sample, they must be counted, and so no step is repeated.
            let one_by_one = case.lines(&format!("{decode}s1"));
            assert!(!one_by_one.is_empty());
            assert_eq!(by_step[1..], one_by_one, "{kinds}");
        }
    }
}

#[test]
fn stats_count_what_ran() {
    for format in [Format::PT, Format::PT_CYC, Format::ETM, Format::ETM_CPU] {
        let truth = Program::load("demo", format.isa()).truth();
        let stats = Case::of_program("demo", format.isa(), format).output("stats --json");
        let stats: serde_json::Value = serde_json::from_str(&stats).unwrap();
        for counts in [&stats, &stats["binaries"][0], &stats["threads"][0]] {
            assert_eq!(counts["instructions"], truth.instructions);
            assert_eq!(counts["taken_branches"], truth.branches.len());
        }
        assert_eq!(
            (&stats["errors"], &stats["binaries"][0]["name"]),
            (&0.into(), &"/ptframe/demo".into())
        );
    }
}

#[test]
fn ranges_and_instruction_samples_cover_every_instruction() {
    let case = Case::of_program("demo", Isa::X86, Format::PT_CPU);
    let instructions = Program::load("demo", Isa::X86).truth().instructions;
    let ranges = case.lines("decode --format ranges");
    assert_eq!(
        ranges
            .iter()
            .map(|line| line.split(' ').nth(3).unwrap().parse::<u64>().unwrap())
            .sum::<u64>(),
        instructions
    );
    assert_eq!(case.lines("decode --itrace=i1i").len() as u64, instructions);
    let one_stream = Case::of_program("demo", Isa::X86, Format::PT);
    assert_eq!(
        one_stream.lines("decode --itrace=i100i").len() as u64,
        instructions / 100
    );
}

#[test]
fn the_demo_decodes_from_any_folder_with_every_plugin() {
    for plugin in ["intel-pt", "intel-bts", "cs-etm"] {
        let output = Run::of(ptframe().current_dir("/").args([
            "decode",
            "--demo",
            "--plugin",
            plugin,
            "--itrace=be",
        ]))
        .success();
        assert!(
            output.contains(" main+0x0 (/ptframe/demo)") && output.lines().count() > 3000,
            "{plugin}"
        );
    }
}

#[test]
fn an_unusable_input_is_status_2_with_its_cause() {
    assert!(
        run(["decode", "/no/such/file"])
            .refusal()
            .contains("/no/such/file: cannot open")
    );
    assert!(
        Case::of_bytes(b"not a recording at all", &[])
            .run("decode")
            .refusal()
            .contains("perf.data")
    );
}
