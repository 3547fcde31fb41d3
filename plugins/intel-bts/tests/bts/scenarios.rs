//! One test for each situation that a trace can show.

use crate::{KERNEL, Recording, host, records};
use ptframe_intel_bts::IntelBts;
use ptframe_sdk::driver::Plugin;
use ptframe_sdk::{Buffer, Input, Property, Slice, branch, event};
use ptframe_testkit::{MockHost, Report, taken_branches};

const CALL: (u64, u64) = (0x1005, 0x100e);
const RETURN: (u64, u64) = (0x100e, 0x100a);
const JUMP: (u64, u64) = (0x100b, 0x1000);

/// A line for each report. An edge is `start..end xINSTRUCTIONS [FLAGS]`, and then `=> target` if
/// it is taken. Kernel addresses are cut to 32 bits.
fn lines(reports: &[Report]) -> Vec<String> {
    let line = |report: &Report| match report {
        Report::Edge { edge, .. } => {
            let letters = "bcrosyiABE"
                .chars()
                .enumerate()
                .filter(|(bit, _)| edge.flags >> bit & 1 != 0);
            let flags: String = letters.map(|(_, letter)| letter).collect();
            let target = if edge.is_taken() {
                format!(" => {:x}", edge.target as u32)
            } else {
                String::new()
            };
            format!(
                "{:x}..{:x} x{} [{flags}]{target}",
                edge.start as u32, edge.end as u32, edge.instructions
            )
        }
        Report::Event {
            kind: event::ERROR,
            address,
            values,
            ..
        } => format!("error {} at {address:x}", values[0]),
        Report::Event {
            kind: event::SKIPPED,
            address,
            values,
            ..
        } => format!("skipped {} at {address:x}", values[1]),
        Report::Event {
            kind: event::RESTART,
            ..
        } => "restart".to_owned(),
        Report::Event {
            kind: event::GAP,
            values,
            ..
        } => format!("gap {}", values[0]),
        other => format!("{other:?}"),
    };
    reports.iter().map(line).collect()
}

fn flow(branches: &[(u64, u64)]) -> Vec<String> {
    lines(&Recording::of(&[branches]).decode())
}

fn decode_raw(mut host: MockHost, bytes: &[u8], options: &[Property]) -> Vec<Report> {
    let buffers = [Buffer::new(bytes)];
    let input = Input {
        buffers: Slice::new(&buffers),
        options: Slice::new(options),
        ..Input::default()
    };
    host.decode(&Plugin::of::<IntelBts>().open(input).unwrap())
        .unwrap()
}

#[test]
fn runs_pass_untaken_branches_and_untraced_system_calls() {
    let expected = [
        "100b..100d x1 [b] => 1000",
        "1000..1003 x2 [bo]",
        "1003..1005 x1 []",
        "1005..100a x1 [bc] => 100e",
        "100e..100f x1 [br] => 100a",
        "100a..100d x2 [b] => 1000",
    ];
    assert_eq!(flow(&[JUMP, CALL, RETURN, JUMP]), expected);
}

#[test]
fn the_last_record_of_each_buffer_counts_and_runs_cross_buffers_and_padding() {
    let reports = Recording::of(&[&[CALL, RETURN], &[(0, 0)], &[(0, 0), JUMP]]).decode();
    assert_eq!(reports, Recording::of(&[&[CALL, RETURN, JUMP]]).decode());
    assert_eq!(taken_branches(&reports), [CALL, RETURN, JUMP]);
}

#[test]
fn a_branch_that_the_code_does_not_lead_to_stands_alone() {
    assert_eq!(flow(&[JUMP, RETURN])[1..], ["100e..100f x1 [br] => 100a"]);
    assert_eq!(flow(&[RETURN, CALL])[1..], ["1005..100a x1 [bc] => 100e"]);
}

#[test]
fn a_branch_without_code_follows_an_error() {
    assert_eq!(
        flow(&[(0x5000, 0x1000)]),
        [
            "error 5 at 5000",
            "skipped 24 at 5000",
            "5000..5000 x0 [] => 1000"
        ]
    );
}

#[test]
fn missing_code_before_a_branch_is_no_error() {
    assert_eq!(
        flow(&[(0x100e, 0xff0), JUMP])[1..],
        ["skipped 24 at ff0", "100b..100d x1 [b] => 1000"]
    );
}

#[test]
fn zero_addresses_begin_and_end_the_trace() {
    assert_eq!(
        flow(&[(0, 0x100a), (0x100b, 0)]),
        ["0..0 x0 [bB] => 100a", "100a..100b x1 [bE] => 0"]
    );
}

#[test]
fn an_interrupt_comes_before_its_instruction() {
    let expected = [
        "100a..100b x1 [bcyi] => 81000000",
        "81000000..81000003 x2 [bri] => 100b",
        "100b..100d x1 [b] => 1000",
    ];
    assert_eq!(
        flow(&[RETURN, (0x100b, KERNEL), (KERNEL + 1, 0x100b), JUMP])[1..],
        expected
    );
}

#[test]
fn instructions_that_enter_the_kernel_count() {
    assert_eq!(
        flow(&[(0x1003, KERNEL)]),
        ["1003..1005 x1 [bcs] => 81000000"]
    );
    assert_eq!(
        flow(&[(0x100f, KERNEL)]),
        ["100f..1011 x1 [bcyi] => 81000000"]
    );
}

#[test]
fn a_return_from_an_untraced_kernel_ends_the_run_where_it_resumes() {
    let expected = [
        "1000..1003 x2 [bo]",
        "1003..1005 x1 []",
        "81000001..81000003 x1 [bri] => 1005",
        "1005..100a x1 [bc] => 100e",
    ];
    assert_eq!(flow(&[JUMP, (KERNEL + 1, 0x1005), CALL])[1..], expected);
}

#[test]
fn a_run_may_have_more_edges_than_a_path() {
    let code = [[0x74, 0x10].repeat(600), vec![0xc3]].concat();
    let trace = records(&[(0, 0x1000), (0x1000 + 1200, 0x1000)]);
    let lines = lines(&decode_raw(
        MockHost::default().with_code(0x1000, &code),
        &trace,
        &[],
    ));
    assert_eq!(
        (lines.len(), lines[601].as_str()),
        (602, "14b0..14b1 x1 [br] => 1000")
    );
}

#[test]
fn overlapping_snapshots_join_and_others_restart() {
    let snapshots = |buffers| {
        Recording {
            snapshots: true,
            ..Recording::of(buffers)
        }
        .decode()
    };
    let joined = snapshots(&[&[CALL, RETURN], &[CALL, RETURN], &[RETURN, JUMP]]);
    assert_eq!(joined, Recording::of(&[&[CALL, RETURN, JUMP]]).decode());
    let apart = snapshots(&[&[RETURN, (0, 0)], &[(0, 0), JUMP]]);
    assert_eq!(lines(&apart)[1..], ["restart", "100b..100d x1 [b] => 1000"]);
}

#[test]
fn no_run_crosses_lost_data() {
    let expected = ["gap 8", "100b..100d x1 [b] => 1000"];
    for recording in [
        Recording::of(&[&[RETURN, JUMP]]),
        Recording::of(&[&[RETURN], &[JUMP]]),
    ] {
        assert_eq!(
            lines(
                &Recording {
                    losses: vec![24],
                    ..recording
                }
                .decode()
            )[1..],
            expected
        );
    }
}

#[test]
fn data_that_is_lost_after_the_last_record_is_a_gap_at_the_end() {
    let recording = Recording {
        losses: vec![24],
        ..Recording::of(&[&[RETURN]])
    };
    assert_eq!(lines(&recording.decode())[1..], ["gap 8"]);
}

#[test]
fn a_cut_record_is_skipped() {
    let reports = decode_raw(host(), &records(&[RETURN, JUMP])[..40], &[]);
    assert_eq!(
        lines(&reports),
        ["100e..100f x1 [br] => 100a", "skipped 16 at 100a"]
    );
}

#[test]
fn misses_are_reported_only_if_the_cpu_marks_predictions() {
    let predictions = |bytes: &[u8], options: &[Property]| -> Vec<u32> {
        let bits = |report: &Report| match report {
            Report::Edge { edge, .. } => edge.flags & (branch::PREDICTED | branch::MISPREDICTED),
            other => panic!("{other:?}"),
        };
        decode_raw(host(), bytes, options)
            .iter()
            .map(bits)
            .collect()
    };
    let mut trace = records(&[CALL, CALL, CALL]);
    assert_eq!(predictions(&trace, &[]), [0; 3]);
    assert_eq!(
        predictions(&trace, &[Property::new("prediction", "Yes")]),
        [branch::MISPREDICTED; 3]
    );
    trace[24 + 16] = 0x10;
    assert_eq!(
        predictions(&trace, &[]),
        [
            branch::MISPREDICTED,
            branch::PREDICTED,
            branch::MISPREDICTED
        ]
    );
}

#[test]
fn bad_settings_are_named() {
    let failure = |input| Plugin::of::<IntelBts>().open(input).err().unwrap().message;
    let options = [Property::new("prediction", "maybe")];
    assert!(
        failure(Input {
            options: Slice::new(&options),
            ..Input::default()
        })
        .contains("yes or no")
    );
    assert!(
        failure(Input {
            auxtrace_type: 2,
            ..Input::default()
        })
        .contains("has 0 words")
    );
}

#[test]
fn the_dump_has_perfs_format() {
    let mut recording = Recording::of(&[&[JUMP]]);
    recording.buffers[0].push(0xab);
    let mut text = Vec::new();
    for buffer in [None, Some(0)] {
        recording.open(|instance| {
            instance
                .dump(buffer, &mut |bytes| text.extend(bytes))
                .unwrap()
        });
    }
    let expected = "  PMU Type           8
  Time Shift         31
  Time Muliplier     1000
  Time Zero          0
  Cap Time Zero      1
  Snapshot mode      0
.
. ... Intel BTS data: size 25 bytes
.  00000000:  0b 10 00 00 00 00 00 00 00 10 00 00 00 00 00 00 00 00 00 00 00 00 00 00 \
100b -> 1000 miss
.  00000018:  ab                                                                      Bad record!
";
    assert_eq!(String::from_utf8(text).unwrap(), expected);
}
