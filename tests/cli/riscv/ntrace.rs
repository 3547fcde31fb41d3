//! N-Trace, message by message. Counts are in halfwords, and a round of the loop has 8.

use super::{AFTER_CALL, FAR_CALL, HANDLER, MAIN, ROUND, Raw};
use ptframe_fixtures::packets::{NTrace, ntrace};

// The values of B-TYPE.
const JUMP: u64 = 0;
const EXCEPTION: u64 = 2;
const INTERRUPT: u64 = 3;

// V and PRV in an Ownership message.
const U: u64 = 0b000;
const S: u64 = 0b001;
const M: u64 = 0b011;
const VU: u64 = 0b100;
const VS: u64 = 0b101;

fn raw(trace: NTrace) -> Raw {
    Raw::new("riscv-ntrace", &[&trace])
}

#[test]
fn every_mode_and_compression_gives_the_same_run() {
    let start = || ntrace().start(MAIN);
    let returns = |trace: NTrace| trace.indirect(JUMP, 6, AFTER_CALL, None);
    let by_history = |trace: NTrace| trace.indirect(JUMP, 8, AFTER_CALL, Some(0b11));
    let encodings = [
        (
            "branches",
            returns(returns(returns(start()).direct(2)).direct(2)).stop(2, None),
        ),
        (
            "history",
            by_history(by_history(returns(start()))).stop(2, Some(0b10)),
        ),
        (
            "repeated indirect branch",
            by_history(returns(start())).repeat(1).stop(2, Some(0b10)),
        ),
        ("implicit returns", start().stop(24, Some(0b1110))),
        ("repeated branch", start().direct(8).repeat(1).stop(8, None)),
        (
            "repeated history",
            start().full(2, &[0b11, 2]).stop(24, Some(0b10)),
        ),
        (
            "full history",
            start().full(1, &[0b111]).stop(24, Some(0b10)),
        ),
        (
            "full counter",
            start().full(0, &[10]).stop(14, Some(0b1110)),
        ),
        (
            "sync points",
            start()
                .direct_sync(8, MAIN)
                .indirect_sync(JUMP, 6, AFTER_CALL, None)
                .direct(2)
                .stop(8, None),
        ),
    ];
    for (name, trace) in encodings {
        assert_eq!(raw(trace).instructions(), ROUND.repeat(3), "{name}");
    }
}

#[test]
fn a_jump_after_auipc_needs_no_message() {
    let trace = ntrace().start(FAR_CALL).stop(7, None);
    assert_eq!(
        raw(trace).instructions(),
        ["1010", "1014", "1020", "1022", "1018"]
    );
}

fn interrupted(program: u64, handler: u64) -> Raw {
    let trace = ntrace().start(MAIN).ownership(program, None);
    let trace = trace
        .indirect(INTERRUPT, 1, HANDLER, None)
        .ownership(handler, None);
    raw(trace
        .indirect(JUMP, 4, MAIN + 2, None)
        .ownership(program, None)
        .stop(1, None))
}

#[test]
fn an_interrupt_is_a_call_of_its_handler() {
    let raw = interrupted(U, M);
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
        raw.lines("export --format folded -o -"),
        [":-1;main 2", ":-1;main;handler 3"]
    );
}

#[test]
fn levels_have_their_risc_v_names_in_text_and_filters() {
    for (program, handler, expected) in [
        (U, M, ["U", "M", "M", "M", "U"]),
        (U, S, ["U", "S", "S", "S", "U"]),
        (VU, VS, ["VU", "VS", "VS", "VS", "VU"]),
        (VS, S, ["VS", "S", "S", "S", "VS"]),
    ] {
        let raw = interrupted(program, handler);
        assert_eq!(raw.lines("decode --itrace=i1ie -F el"), expected);
        let only_handler = format!("decode --itrace=i1i -F ip --el {}", expected[1]);
        assert_eq!(raw.lines(&only_handler), ["1024", "1026", "1028"]);
    }
    let refusal = interrupted(U, M).run("decode --el EL3").refusal();
    assert!(refusal.contains("VU"), "{refusal}");
}

#[test]
fn an_ecall_is_a_system_call_whether_or_not_the_encoder_counts_it() {
    for count in [2, 4] {
        let trace = ntrace()
            .start(0x102c)
            .indirect(EXCEPTION, count, HANDLER, None)
            .stop(1, None);
        assert_eq!(raw(trace).branches()[1], "syscall 1030 => 1024");
    }
}

#[test]
fn harts_in_one_file_or_in_one_each_are_merged_by_time() {
    let shared = ntrace().source(2, 0).stamped(100).start(MAIN);
    let shared = shared
        .source(2, 1)
        .stamped(150)
        .start(HANDLER)
        .stamped(10)
        .stop(1, None);
    let shared = shared.source(2, 0).stamped(100).stop(1, None);
    let first = ntrace().stamped(100).start(MAIN).stamped(100).stop(1, None);
    let second = ntrace()
        .stamped(150)
        .start(HANDLER)
        .stamped(10)
        .stop(1, None);
    for raw in [
        Raw::new("riscv-ntrace --option src-bits=2", &[&shared]),
        Raw::new("riscv-ntrace", &[&first, &second]),
    ] {
        assert_eq!(
            raw.lines("decode --itrace=be --ns -F cpu,time,ip"),
            [
                "[000] 0.000000100: 0",
                "[001] 0.000000150: 0",
                "[001] 0.000000160: 1026",
                "[000] 0.000000200: 1002"
            ]
        );
    }
}

#[test]
fn decoding_goes_on_at_the_next_sync_point_after_an_overflow_or_a_mismatch() {
    let overflow = ntrace().start(MAIN).overflow();
    // The count ends inside the call.
    let mismatch = ntrace().start(MAIN).direct(3);
    for (trace, error) in [(overflow, "code 7"), (mismatch, "code 6")] {
        let lines = raw(trace.direct(8).start(MAIN).stop(8, None)).instructions();
        assert!(lines[0].contains(error), "{lines:?}");
        assert_eq!(lines[1..], ROUND);
    }
}

#[test]
fn missing_code_ends_at_the_first_address_that_has_code() {
    let trace = ntrace()
        .start(0x9000)
        .direct(5)
        .indirect(JUMP, 7, MAIN, None)
        .stop(8, None);
    let lines = raw(trace).instructions();
    assert!(lines[0].contains("code 5"), "{lines:?}");
    assert_eq!(lines[1..], ROUND);
}

#[test]
fn instructions_are_disassembled() {
    let lines = raw(ntrace().start(MAIN).stop(8, None)).lines("decode --itrace=i1i -F disasm");
    assert_eq!(lines[2], "jal 0x1020");
}

#[test]
fn history_in_a_loop_of_jumps_is_an_error_and_invents_nothing() {
    let trace = (0..200).fold(ntrace().start(0x101e), |trace, _| trace.full(0, &[0]));
    let lines = raw(trace.full(1, &[0b11])).instructions();
    assert!(
        lines.len() == 1 && lines[0].contains("code 10"),
        "{:?}",
        lines.first()
    );
}

#[test]
fn a_vendors_sync_point_is_a_restart_only_if_it_leads_elsewhere() {
    let branches =
        |address| raw(ntrace().start(MAIN).sync(14, 0, address).stop(1, None)).branches();
    assert_eq!(branches(MAIN).len(), 2);
    assert_eq!(branches(HANDLER).len(), 4);
}

#[test]
fn a_sync_point_without_a_time_keeps_the_time_before_however_the_trace_is_split() {
    let raw = raw(ntrace()
        .stamped(1000)
        .start(MAIN)
        .direct_sync(8, MAIN)
        .stop(8, None));
    let times = raw.lines("decode --itrace=b --ns -F time -j2 --segment-bytes 1");
    assert_eq!(times, ["0.000001000:"; 7]);
}
