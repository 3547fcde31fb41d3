//! E-Trace, packet by packet.

use super::{AFTER_CALL, FAR_CALL, HANDLER, MAIN, ROUND, Raw};
use ptframe_fixtures::packets::{ETrace, etrace};

// The values of `qual_status`.
const NO_CHANGE: u64 = 0;
const ENDED: u64 = 1;
const LOST: u64 = 2;

// The bits of the reference encoder's `ioptions`.
const IMPLICIT_RETURN: u64 = 1 << 0;
const JUMP_TARGET_CACHE: u64 = 1 << 3;

fn raw(trace: ETrace) -> Raw {
    Raw::new("riscv-etrace", &[&trace])
}

fn two_rounds(trace: ETrace) -> ETrace {
    let trace = trace.start(MAIN, false).address(&[true], AFTER_CALL, false);
    trace.address(&[false], AFTER_CALL, false).support(ENDED, 0)
}

#[test]
fn a_packet_has_the_outcome_of_the_branch_at_its_address() {
    assert_eq!(raw(two_rounds(etrace(64))).instructions(), ROUND.repeat(2));
}

#[test]
fn implicit_returns_leave_only_the_branch_map() {
    let trace = etrace(64)
        .support(NO_CHANGE, IMPLICIT_RETURN)
        .start(MAIN, false);
    let trace = trace
        .branches(&[true; 31])
        .address(&[false], AFTER_CALL, false)
        .support(ENDED, IMPLICIT_RETURN);
    let raw = Raw::new("riscv-etrace --option return-stack-size=3", &[&trace]);
    assert_eq!(raw.instructions(), ROUND.repeat(32));
    let refusal = Raw::new("riscv-etrace", &[&trace]).run("decode").refusal();
    assert!(refusal.contains("--option return-stack-size"), "{refusal}");
}

#[test]
fn a_jump_after_auipc_needs_no_packet_with_sijump() {
    let trace = etrace(64)
        .start(FAR_CALL, false)
        .address(&[], 0x1018, false)
        .support(ENDED, 0);
    let raw = Raw::new("riscv-etrace --option sijump=1", &[&trace]);
    assert_eq!(raw.instructions(), ["1010", "1014", "1020", "1022", "1018"]);
}

#[test]
fn an_interrupt_changes_the_level() {
    for (program, handler, names) in [(0, 3, ["U", "M"]), (5, 6, ["VU", "VS"])] {
        let trace = etrace(64).privilege(3, program).start(MAIN, false);
        let trace = trace
            .privilege(3, handler)
            .trap(true, true, HANDLER)
            .address(&[], HANDLER + 4, false);
        let trace = trace
            .privilege(3, program)
            .start(MAIN + 2, false)
            .support(ENDED, 0);
        let raw = Raw::new("riscv-etrace --option privilege-width=3", &[&trace]);
        assert_eq!(
            raw.branches(),
            [
                "tr strt 0 => 1000",
                "hw int 1002 => 1024",
                "iret 1028 => 1002",
                "tr end async 1004 => 0"
            ]
        );
        assert_eq!(
            raw.lines("decode --itrace=i1i -F el"),
            [0, 1, 1, 1, 0].map(|index| names[index])
        );
    }
}

#[test]
fn harts_are_told_apart_by_their_source() {
    let trace = etrace(64)
        .source(8, 0)
        .start(MAIN, false)
        .source(8, 5)
        .start(HANDLER, false);
    let trace = trace.support(ENDED, 0).source(8, 0).support(ENDED, 0);
    let raw = Raw::new("riscv-etrace --option src-bits=8", &[&trace]);
    assert_eq!(
        raw.lines("decode --itrace=i1ie -F cpu,ip"),
        ["[000] 1000", "[005] 1024"]
    );
}

#[test]
fn lost_trace_is_an_error_between_what_is_known() {
    let lines = raw(two_rounds(etrace(64).start(MAIN, false).support(LOST, 0))).instructions();
    assert_eq!(lines[0], "1000");
    assert!(lines[1].contains("code 7"), "{lines:?}");
    assert_eq!(lines[2..], ROUND.repeat(2));
}

#[test]
fn a_mode_that_is_not_decoded_is_refused_by_name() {
    let trace = two_rounds(etrace(64).support(NO_CHANGE, JUMP_TARGET_CACHE));
    let refusal = raw(trace).run("decode").refusal();
    assert!(refusal.contains("jump target cache"), "{refusal}");
}

#[test]
fn a_support_packet_among_the_rests_of_overwritten_trace_changes_nothing() {
    let rests = etrace(64)
        .support(NO_CHANGE, JUMP_TARGET_CACHE)
        .address(&[], 0x40, false);
    assert_eq!(raw(two_rounds(rests)).instructions(), ROUND.repeat(2));
}

#[test]
fn narrow_addresses_reach_a_kernel_if_their_top_bit_is_extended() {
    let kernel = 0xffff_ffff_8000_0000;
    let trace = etrace(40).start(kernel & ((1 << 40) - 1), false).address(
        &[false],
        (kernel + 8) & ((1 << 40) - 1),
        false,
    );
    let options = "riscv-etrace --option iaddress-width=40 --option extend-addr-msb=1";
    let raw = Raw::new(options, &[&trace.support(ENDED, 0)]);
    super::program_at(kernel)
        .write(raw.folder.path().join("app"))
        .unwrap();
    assert_eq!(
        raw.instructions(),
        ROUND.map(|address| format!("ffffffff80000{}", &address[1..]))
    );
}
