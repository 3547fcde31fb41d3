//! Arm SPE, and with it a plugin's own samples in every output. The peers suite has perf's text.

use crate::support::{Case, run};
use ptframe_fixtures::packets::{Spe, spe};
use ptframe_fixtures::{Elf, Format, Isa, Machine, Program, Recording, Tracer};
use rusqlite::Connection;
use serde_json::{Value, json};
use std::fs;
use std::ops::ControlFlow;

const MAIN: u64 = 0x1000;
const DATA: u64 = 0x7000;

// The bits of an events packet.
const RETIRED: u64 = 1 << 1;
const L1D_ACCESS: u64 = 1 << 2;
const L1D_REFILL: u64 = 1 << 3;

// The flags of an AUX record.
const PARTIAL: u64 = 4;
const COLLISION: u64 = 8;

/// A record of a load at `address`, which has missed the first cache.
fn load(address: u64, latency: u64) -> Spe {
    let record = spe()
        .code(0, address, 0)
        .operation(1, 0)
        .events(RETIRED | L1D_ACCESS | L1D_REFILL);
    let record = record
        .counter(0, latency)
        .counter(1, 3)
        .address(2, DATA)
        .address(3, 0x8_0000);
    record.data_source(8).end(None)
}

fn case_of(tracer: Tracer, write: impl FnOnce(&mut Recording)) -> Case {
    let program = Elf::program(Machine::Aarch64, MAIN, &[0; 0x100]).symbol("main", MAIN, 0x100);
    let mut recording = tracer.recording();
    recording
        .exec("app")
        .mmap2(&program.mapping("/app"))
        .itrace_start();
    write(&mut recording);
    Case::of_bytes(&recording.to_bytes(), &[("/app", &program.to_bytes())])
}

fn two_loads(tracer: Tracer) -> Case {
    case_of(tracer, |recording| {
        recording.aux(&load(MAIN + 4, 40).bytes(&load(MAIN + 4, 20)));
    })
}

fn json_of(case: &Case, line: &str) -> Value {
    serde_json::from_str(case.output(line).lines().collect::<String>().as_str()).unwrap()
}

const ADDRESSES: &str = "decode --itrace=M -F ip";

#[test]
fn a_record_is_a_sample_of_each_kind_that_its_events_name() {
    let lines = two_loads(Tracer::spe()).lines("decode -F event,addr,weight,ip");
    assert_eq!(
        lines[..3],
        [
            "l1d-miss: 7000 40 1004",
            "l1d-access: 7000 40 1004",
            "memory: 7000 40 1004"
        ]
    );
    assert_eq!(lines.len(), 6);
}

#[test]
fn a_data_source_means_what_it_does_on_the_recorded_cpu() {
    let neoverse_n1 = 0x410f_d0c0;
    let ampere_1a = 0xc00f_ac40;
    let unknown = 0x510f_0010;
    for (midr, lists_cpus, level) in [
        (neoverse_n1, false, "L2 hit"),
        (neoverse_n1, true, "L2 hit"),
        (ampere_1a, true, "L1 hit"),
        (unknown, true, "L1 miss"),
    ] {
        let case = two_loads(Tracer {
            midr,
            lists_cpus,
            ..Tracer::spe()
        });
        let text = case.output("decode --itrace=M -F data_src");
        assert!(text.contains(level), "{midr:x}: {text}");
    }
}

#[test]
fn collisions_are_a_loss_that_names_its_cure() {
    let case = case_of(Tracer::spe(), |recording| {
        recording
            .aux_with(&load(MAIN, 9), COLLISION, 0)
            .aux(&load(MAIN + 4, 9));
    });
    let decoded = case.run(ADDRESSES);
    assert!(decoded.errors.contains("longer period"), "{decoded:?}");
    assert_eq!(case.lines(ADDRESSES), ["1000", "1004"]);
}

#[test]
fn a_record_that_a_full_buffer_has_cut_is_not_joined_to_the_next() {
    let case = case_of(Tracer::spe(), |recording| {
        let cut = load(MAIN, 9).bytes(&load(MAIN + 4, 9)[..13]);
        recording.aux_with(&cut, PARTIAL, 0).aux(&load(MAIN + 8, 9));
    });
    assert_eq!(case.lines(ADDRESSES), ["1000", "1008"]);
}

#[test]
fn snapshots_that_overlap_and_start_inside_a_record_give_each_sample_once() {
    let area: Vec<u8> = (0..16)
        .flat_map(|index| load(MAIN + 4 * index, 9).to_vec())
        .collect();
    let size = area.len() / 16;
    let case = case_of(
        Tracer {
            snapshot: true,
            ..Tracer::spe()
        },
        |recording| {
            recording.snapshot(5, &area[5..10 * size]);
            recording.snapshot(6 * size as u64 + 3, &area[6 * size + 3..]);
        },
    );
    let expected: Vec<_> = (1..16)
        .map(|index| format!("{:x}", MAIN + 4 * index))
        .collect();
    assert_eq!(case.lines(ADDRESSES), expected);
}

#[test]
fn damage_costs_one_record_and_is_counted() {
    let bad_packet = spe().code(0, MAIN + 4, 0).bytes(&[0xff]).end(None);
    let lost_end = spe().code(0, MAIN + 4, 0).bytes(&load(MAIN + 4, 9));
    let stray_end = spe().end(None);
    for damaged in [bad_packet, lost_end, stray_end] {
        let case = case_of(Tracer::spe(), |recording| {
            recording.aux(&load(MAIN, 9).bytes(&damaged).bytes(&load(MAIN + 8, 9)));
        });
        assert_eq!(case.lines("decode --itrace=i1i -F ip"), ["1000", "1008"]);
        assert!(case.lines("stats").contains(&"1 errors".into()));
    }
}

#[test]
fn samples_reach_stats_reports_json_databases_and_the_library() {
    let case = two_loads(Tracer::spe());
    let stats = json_of(&case, "stats --json");
    assert_eq!(stats["samples"], 2);
    assert_eq!(
        stats["sample_kinds"][0],
        json!({"name": "l1d-miss", "letter": "f", "samples": 2})
    );

    let report = case.lines("report");
    for place in ["main", "main+0x4"] {
        assert!(
            report.contains(&format!("100.00% 2 2 30.0 {place} app")),
            "{report:#?}"
        );
    }

    let lines = case.output("decode --itrace=M --format jsonl");
    let first: Value = serde_json::from_str(lines.lines().next().unwrap()).unwrap();
    assert_eq!(first["weight"], 40);
    assert_eq!(first["phys_addr"], "0x80000");
    assert_eq!(first["values"]["issue-latency"], 3);

    case.output("export --format sqlite -o out.db");
    let database = Connection::open(case.folder.path().join("out.db")).unwrap();
    let query = "SELECT sum(weight) FROM plugin_samples JOIN samples USING (id) WHERE ip = 0x1004";
    // Each load is of three kinds.
    assert_eq!(database.query_row(query, [], |row| row.get(0)), Ok(3 * 60));

    let mut options = ptframe::Options::default();
    options.symfs = Some(case.symfs.clone());
    let trace = ptframe::Trace::open(&case.recording, &options).unwrap();
    assert_eq!(trace.counts().unwrap().samples, 2);
    let mut weights = Vec::new();
    let visit = trace.samples(&"M".parse().unwrap(), |sample| {
        weights.push(sample.weight());
        ControlFlow::Continue(())
    });
    visit.unwrap();
    assert_eq!(weights, [40, 20]);
}

#[test]
fn filters_apply_to_samples() {
    let case = Case::of_program("demo", Isa::A64, Format::SPE_CPU);
    let all = case.lines("decode --itrace=i1i -F cpu,ip,sym");
    let count = |word: &str| all.iter().filter(|line| line.contains(word)).count();
    for (filter, expected) in [
        ("--symbols fibonacci", count("fibonacci")),
        ("--cpu 1", count("[001]")),
        ("--el 1", 0),
    ] {
        assert_eq!(
            case.lines(&format!("decode --itrace=i1i {filter}")).len(),
            expected,
            "{filter}"
        );
        assert_eq!(
            json_of(&case, &format!("stats --json {filter}"))["samples"],
            expected,
            "{filter}"
        );
    }
}

#[test]
fn any_split_gives_the_same_output() {
    for (_, format) in Format::SAMPLED {
        let case = Case::of_program("demo", Isa::A64, Format { seed: 3, ..format });
        for command in [
            "decode --ns -F +addr,+weight,+data_src",
            "decode --itrace=i7i",
            "report --json",
        ] {
            let whole = case.output(&format!("{command} -j1"));
            assert!(
                whole == case.output(&format!("{command} -j3 --segment-bytes 700")),
                "{command}"
            );
        }
    }
}

#[test]
fn with_every_instruction_sampled_the_profile_has_the_branches_of_the_log() {
    let case = Case::of_program(
        "demo",
        Isa::A64,
        Format {
            sample_period: 1,
            ..Format::SPE
        },
    );
    case.output("export --format bolt -o profile");
    let file = fs::read_dir(case.folder.path().join("profile"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let text = fs::read_to_string(file.path()).unwrap();
    let branches = text
        .lines()
        .filter_map(|line| line.strip_prefix("B "))
        .map(|line| {
            let words: Vec<_> = line.split(' ').collect();
            let [from, to] =
                [words[0], words[1]].map(|word| u64::from_str_radix(word, 16).unwrap());
            ((from, to), words[2].parse().unwrap())
        });
    assert_eq!(
        Program::load("demo", Isa::A64).truth().edges(),
        branches.collect()
    );
}

#[test]
fn an_output_that_needs_calls_says_so() {
    let refusal = two_loads(Tracer::spe())
        .run("export --format folded -o -")
        .refusal();
    assert!(refusal.contains("no calls"), "{refusal}");
}

#[test]
fn the_plugin_conforms_and_tells_an_older_host_what_it_needs() {
    let checks = run(["plugins", "check", "arm-spe", "--demo"]).success();
    assert!(
        checks.contains("it refuses: it needs a newer ptframe"),
        "{checks}"
    );
}

#[test]
fn the_lines_of_all_kinds_are_those_that_each_kind_has_alone() {
    let case = Case::of_program(
        "demo",
        Isa::A64,
        Format {
            seed: 5,
            ..Format::SPE_CPU
        },
    );
    // With `--reltime`, each line is rendered by itself.
    let fields = "-F comm,tid,cpu,period,event,ip,sym,symoff,dso,el";
    assert!(
        case.output(&format!("decode {fields}"))
            == case.output(&format!("decode {fields} --reltime"))
    );
}

#[test]
fn a_payload_that_looks_like_records_holds_no_sync_point() {
    // Read from its second byte on, this is an address packet after the end of a record.
    let misleading = spe()
        .code(0, MAIN, 0)
        .operation(1, 0)
        .address(2, 0xb001_b001_b001_b001)
        .end(None);
    let case = case_of(Tracer::spe(), |recording| {
        recording.aux(&misleading.bytes(&load(MAIN + 4, 9)).repeat(200));
    });
    assert_eq!(
        case.lines(&format!("{ADDRESSES} -j2 --segment-bytes 1")),
        ["1000", "1004"].repeat(200)
    );
}
