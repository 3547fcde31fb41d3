//! The flow of ETMv4: branches, exceptions, gaps, the return stack and speculation.

use ptframe_fixtures::packets::{EL0, EL1, etm4};
use ptframe_sdk::{error, event};
use ptframe_testkit::Report;

use crate::support::*;

const BEGIN: &str = "begin 0 => 1000";
const LAP: &str = "jcc 1008 => 1000";

#[test]
fn atoms_and_addresses_give_branches_with_their_kinds() {
    let trace = start(TOP)
        .atoms("EN EE")
        .address(0x1014)
        .atoms("E")
        .address(0x102c)
        .atoms("EN");
    let branches = [
        "call 100c => 1020",
        "return 1024 => 1014",
        "jump 1014 => 102c",
        "jmp 102c => 1000",
    ];
    assert_eq!(lines(&trace), [&[BEGIN, LAP], &branches[..]].concat());
    assert_eq!(raw(&[], &trace).instructions(), 3 + 3 + 1 + 2 + 1 + 1 + 3);
}

#[test]
fn every_atom_format_gives_its_outcomes_oldest_first() {
    let formats = [
        (0xf7, "E"),
        (0xd9, "EN"),
        (0xfe, "NEE"),
        (0xdc, "NEEE"),
        (0xdf, "ENEN"),
        (0xf5, "NEEEE"),
        (0xd6, "NENEN"),
        (0xc0, "EEEE"),
        (0xe1, "EEEEN"),
    ];
    for (header, atoms) in formats {
        let dump = raw(&[], &etm4().sync().raw(&[header])).dump(Some(0));
        assert!(dump.ends_with(&format!(" : {atoms}\n")), "{header:x}");
    }
}

#[test]
fn an_isb_takes_an_atom_and_is_no_branch() {
    assert_eq!(
        lines(&start(0x101c).atoms("EE").address(TOP).atoms("N")),
        ["begin 0 => 101c", "return 1024 => 1000"]
    );
}

#[test]
fn interrupt_after_a_taken_branch_keeps_the_branch() {
    let trace = start(TOP)
        .atoms("E")
        .irq(TOP)
        .trace_on()
        .address_in(TOP, EL0)
        .atoms("N");
    assert_eq!(lines(&trace), [BEGIN, LAP, "end hw int 1000 => 0", BEGIN]);
}

#[test]
fn interrupt_inside_a_run_leaves_from_the_last_instruction_that_ran() {
    let trace = start(TOP).irq(0x1008).address_in(KERNEL, EL1).atoms("N");
    assert_eq!(lines(&trace), [BEGIN, "hw int 1004 => ffff800000001000"]);
}

#[test]
fn exception_at_the_target_of_an_indirect_branch_gives_that_target() {
    let trace = start(0x1024)
        .atoms("E")
        .raw(&[0x06, 14 << 1 | 0x40])
        .address(TOP)
        .address_in(KERNEL, EL1)
        .atoms("N");
    assert_eq!(
        lines(&trace)[1..],
        ["return 1024 => 1000", "hw int 1000 => ffff800000001000"]
    );
}

#[test]
fn exception_into_an_untraced_level_is_still_reported() {
    let trace = start(0x1010)
        .call(0x1014)
        .trace_on()
        .address_in(0x1014, EL0)
        .atoms("E");
    assert_eq!(
        lines(&trace),
        [
            "begin 0 => 1010",
            "end syscall 1010 => 0",
            "begin 0 => 1014"
        ]
    );
}

#[test]
fn exception_return_is_a_sysret_only_after_an_svc() {
    let back_to = |address| {
        let trace = etm4()
            .sync()
            .address_in(KERNEL + 0x18, EL1)
            .atoms("E")
            .exception_return();
        lines(&trace.address_in(address, EL0).atoms("N")).remove(1)
    };
    assert_eq!(back_to(0x1014), "sysret ffff800000001018 => 1014");
    assert_eq!(back_to(0x1004), "iret ffff800000001018 => 1004");
}

#[test]
fn missing_code_is_a_gap_and_decoding_resumes_at_the_next_address() {
    let trace = start(0x1024)
        .atoms("E")
        .address(0x5000)
        .atoms("EEE NNN EEE")
        .address(TOP)
        .atoms("EN");
    assert_eq!(
        lines(&trace)[1..],
        ["return 1024 => 5000", "no code at 5000", BEGIN, LAP]
    );
    let skipped = raw(&[], &trace)
        .reports()
        .into_iter()
        .find_map(|report| match report {
            Report::Event {
                kind: event::SKIPPED,
                address,
                values,
                ..
            } => Some((address, values)),
            _ => None,
        });
    assert_eq!(skipped, Some((0x5000, [error::NO_CODE, 3, 0])));
}

#[test]
fn instructions_before_missing_code_still_count() {
    let recording = raw(&[], &start(0x1030).atoms("E"));
    assert_eq!(recording.lines(), ["begin 0 => 1030", "no code at 1034"]);
    assert_eq!(recording.instructions(), 1);
}

#[test]
fn indirect_branch_without_an_address_is_a_mismatch() {
    let trace = start(0x1024).atoms("EE").address(TOP).atoms("N");
    assert_eq!(
        lines(&trace)[1..],
        ["end return 1024 => 0", "mismatch at 1024", BEGIN]
    );
}

#[test]
fn overflow_is_an_error_and_decoding_resumes_at_the_next_sync() {
    let trace = start(TOP)
        .atoms("EE")
        .overflow()
        .raw(&start(TOP))
        .atoms("N");
    assert_eq!(
        lines(&trace),
        [BEGIN, LAP, "end jcc 1008 => 0", "overflow at 1000", BEGIN]
    );
}

#[test]
fn bad_or_cut_packets_are_errors_with_their_offset() {
    for damage in [&[0x08][..], &[0x9d, 1, 2]] {
        let good = start(TOP).atoms("E");
        let trace = good.clone().raw(damage).raw(&start(TOP)).atoms("N");
        assert_eq!(
            lines(&trace),
            [BEGIN, "end jcc 1008 => 0", "bad packet at 1000", BEGIN]
        );
        let at_offset = |report: &Report| match report {
            Report::Event {
                kind: event::ERROR,
                values,
                ..
            } => values[1] == good.len() as u64,
            _ => false,
        };
        assert!(raw(&[], &trace).reports().iter().any(at_offset));
    }
}

#[test]
fn periodic_sync_leaves_no_mark() {
    let trace = start(0x1024)
        .atoms("E")
        .sync()
        .address_in(TOP, EL0)
        .atoms("E")
        .sync()
        .address_in(TOP, EL0)
        .atoms("N");
    assert_eq!(lines(&trace)[1..], ["return 1024 => 1000", LAP]);
}

#[test]
fn return_stack_gives_the_target_unless_an_address_does() {
    let with_stack = |trace: &[u8]| raw(&[("trcconfigr", "0x1000")], trace).lines().split_off(2);
    let returned = start(0x100c).atoms("EE");
    assert_eq!(
        with_stack(&returned.clone().atoms("E")),
        ["return 1024 => 1010"]
    );
    assert_eq!(
        with_stack(&returned.address(TOP).atoms("N")),
        ["return 1024 => 1000"]
    );
}

#[test]
fn only_committed_atoms_count() {
    let speculative = |trace: &[u8]| raw(&[("trcidr8", "8")], trace).lines();
    let commit = 0x2d;
    let cancel = 0x2e;
    let mispredict = 0x30;
    assert_eq!(
        speculative(&start(TOP).atoms("EEE").raw(&[commit, 2])),
        [BEGIN, LAP]
    );
    let cancelled = start(TOP)
        .atoms("EEE")
        .raw(&[cancel, 2])
        .atoms("NEE")
        .raw(&[commit, 4]);
    assert_eq!(speculative(&cancelled), [BEGIN, LAP, "call 100c => 1020"]);
    let mispredicted = start(TOP)
        .atoms("E")
        .raw(&[mispredict])
        .atoms("EE")
        .raw(&[commit, 3]);
    assert_eq!(speculative(&mispredicted), [BEGIN, "call 100c => 1020"]);
    assert_eq!(
        speculative(&start(TOP).atoms("EEE EEE EEE E")),
        [BEGIN, LAP],
        "the ninth and tenth push two out"
    );
    assert_eq!(
        speculative(&start(TOP).raw(&[commit, 1])),
        ["bad packet at 1000"]
    );
}

#[test]
fn commits_after_a_sync_first_use_up_the_elements_before_it() {
    let two_unseen = etm4()
        .raw(&[0; 11])
        .raw(&[0x80, 0x01, 0x05, 0x00, 0x02])
        .address_in(TOP, EL0);
    assert_eq!(
        raw(
            &[("trcidr8", "8")],
            &two_unseen.atoms("EEE").raw(&[0x2d, 4])
        )
        .lines(),
        [BEGIN, LAP]
    );
}

#[test]
fn cycle_counts_add_the_threshold_and_precede_their_edge() {
    let threshold_16 = etm4()
        .raw(&[0; 11])
        .raw(&[0x80, 0x01, 0x09, 0x01, 0x10])
        .address_in(TOP, EL0);
    let trace = threshold_16
        .atoms("E")
        .raw(&[0x12])
        .atoms("E")
        .raw(&[0x0e, 0x81, 0x01])
        .atoms("N");
    assert_eq!(lines(&trace), [BEGIN, "18 cycles", LAP, "145 cycles", LAP]);
}

#[test]
fn addresses_of_32_bit_code_select_the_instruction_set() {
    let at_arm = etm4().sync().raw(&[0x82, 0x02, 0x10, 0, 0, 0x20]);
    let trace = at_arm
        .atoms("EE")
        .raw(&[0x96, 0x80, 0x21])
        .atoms("E")
        .raw(&[0x91])
        .atoms("E");
    assert_eq!(
        lines(&trace),
        [
            "begin 0 => 2008",
            "call 2008 => 2100",
            "return 2106 => 2100",
            "return 2106 => 2008"
        ]
    );
}

#[test]
fn the_fast_path_reports_what_single_atoms_do() {
    let lap = |trace: ptframe_fixtures::packets::Etm4, lap: usize| {
        let trace = trace
            .packed_atoms(&"E".repeat(lap % 40))
            .atoms("N")
            .packed_atoms("EE")
            .address(0x1014)
            .atoms("E");
        trace.address([TOP, 0x1004][lap % 2])
    };
    let trace = (0..3000).fold(start(TOP), lap);
    // A return stack turns the fast path off, and changes nothing while every target has its
    // address.
    let single = raw(&[("trcconfigr", "0x1000")], &trace).reports();
    assert!(single.len() > 60_000 && raw(&[], &trace).reports() == single);
}

#[test]
fn dump_lists_packets_as_perf_does() {
    let expected = "\n. ... CoreSight ETMV4I Trace data: size 0x1c bytes\n\
        \tIdx:0; ID:0;\tI_ASYNC : Alignment Synchronisation.\n\
        \tIdx:12; ID:0;\tI_TRACE_INFO : SPEC=0\n\
        \tIdx:15; ID:0;\tI_TRACE_ON : TraceOn\n\
        \tIdx:16; ID:0;\tI_ADDR_CTXT_L_64IS0 : Ctxt: AArch64, EL0, NS; Addr=0x0000000000001000\n\
        \tIdx:26; ID:0;\tI_ATOM_F2 : EN\n\
        \tIdx:27; ID:0;\tBAD_SEQUENCE : Bad packet (header 0x08)\n";
    assert_eq!(
        raw(&[], &start(TOP).atoms("EN").raw(&[0x08])).dump(Some(0)),
        expected
    );
}

#[test]
fn exception_beyond_a_branch_without_an_atom_shows_that_the_code_is_wrong() {
    let recording = raw(&[], &start(TOP).irq(0x1020).address(TOP).atoms("N"));
    assert_eq!(recording.lines(), [BEGIN, "mismatch at 1000", BEGIN]);
    assert_eq!(recording.instructions(), 3);
}

#[test]
fn trace_without_any_code_is_all_skipped() {
    let trace = (0..20).fold(start(0x5000).atoms("E"), |trace, lap| {
        trace.address(0x5_0000 << lap).atoms("EN")
    });
    let skipped = |report: &Report| match report {
        Report::Event {
            kind: event::SKIPPED,
            values: [error::NO_CODE, bytes, _],
            ..
        } => *bytes as usize,
        _ => 0,
    };
    assert_eq!(
        raw(&[], &trace)
            .reports()
            .iter()
            .map(skipped)
            .sum::<usize>(),
        trace.len()
    );
}
