//! Which instructions end a block, and where they lead. The encodings are those of GNU as and the
//! Arm ARM.

use ptframe_cs_etm::CsEtm;
use ptframe_fixtures::packets::etm4;
use ptframe_sdk::branch::{BRANCH, CALL, CONDITIONAL, INDIRECT_JUMP, PERF_BITS, RETURN};
use ptframe_sdk::driver::Instance;
use ptframe_sdk::{Decoder, Syntax};
use ptframe_testkit::{MockHost, Report};

use crate::support::*;

const JCC: u32 = BRANCH | CONDITIONAL;
const JUMP: u32 = BRANCH | RETURN | INDIRECT_JUMP;

// Each of these is an Address with Context packet for `TOP`, in one instruction set.
const A64: &[u8] = &[0x82, 0, 0x08, 0, 0, 0x30];
const A32: &[u8] = &[0x82, 0, 0x08, 0, 0, 0x20];
const T32: &[u8] = &[0x83, 0, 0x10, 0, 0, 0x20];

/// Returns the flags of `code` at `TOP` when it is taken, and its target if it is a direct branch.
fn taken(start: &[u8], code: &[u8]) -> Option<(u32, Option<u64>)> {
    let trace = etm4().sync().raw(start).atoms("EE");
    let decode = |instance: &Instance| {
        MockHost::default()
            .with_code(TOP, code)
            .decode(instance)
            .unwrap()
    };
    raw(&[], &trace)
        .open(decode)
        .unwrap()
        .into_iter()
        .find_map(|report| match report {
            Report::Edge { edge, .. } if edge.is_taken() && edge.instructions != 0 => {
                let kind =
                    edge.flags & (PERF_BITS | INDIRECT_JUMP) & !ptframe_sdk::branch::TRACE_END;
                Some((kind, Some(edge.target).filter(|&target| target != 0)))
            }
            _ => None,
        })
}

fn halves(halves: &[u16]) -> Vec<u8> {
    halves.iter().flat_map(|half| half.to_le_bytes()).collect()
}

#[test]
fn a64_branches() {
    let cases = [
        ("bc.eq .+8", 0x5400_0050, Some((JCC, Some(0x1008)))),
        ("cbz x0, .-4", 0xb4ff_ffe0, Some((JCC, Some(0xffc)))),
        ("tbnz w1, #3, .+16", 0x3718_0081, Some((JCC, Some(0x1010)))),
        ("cbgt w0, w1, .-8", 0x7401_3fc0, Some((JCC, Some(0xff8)))),
        ("cbeq x0, #1, .+8", 0xf5c0_8040, Some((JCC, Some(0x1008)))),
        ("blraa x1, x2", 0xd73f_0822, Some((BRANCH | CALL, None))),
        ("brabz x3", 0xd61f_0c7f, Some((JUMP, None))),
        ("retaa", 0xd65f_0bff, Some((BRANCH | RETURN, None))),
        ("retaasppc", 0x5500_003f, Some((BRANCH | RETURN, None))),
        ("paciasp", 0xd503_233f, None),
    ];
    for (text, word, expected) in cases {
        assert_eq!(taken(A64, &words(&[word])), expected, "{text}");
    }
}

#[test]
fn a32_branches() {
    let cases = [
        ("bl .+16", 0xeb00_0002, Some((BRANCH | CALL, Some(0x1010)))),
        ("blx .+10", 0xfb00_0000, Some((BRANCH | CALL, Some(0x100a)))),
        ("blx r3", 0xe12f_ff33, Some((BRANCH | CALL, None))),
        ("pop {r4, pc}", 0xe8bd_8010, Some((BRANCH | RETURN, None))),
        ("ldr pc, [r0, r1, lsl #2]", 0xe790_f101, Some((JUMP, None))),
        ("subs pc, lr, #4", 0xe25e_f004, Some((JUMP, None))),
        ("msr cpsr_c, #0xd3", 0xe321_f0d3, None),
        ("pld [r0]", 0xf5d0_f000, None),
    ];
    for (text, word, expected) in cases {
        assert_eq!(taken(A32, &words(&[word])), expected, "{text}");
    }
}

#[test]
fn t32_branches() {
    let cases: [(&str, &[u16], _); 10] = [
        ("cbz r0, .+8", &[0xb110], Some((JCC, Some(0x1008)))),
        ("it eq; b .+4", &[0xbf08, 0xe000], Some((JCC, Some(0x1006)))),
        ("bne.w .-4", &[0xf47f, 0xaffc], Some((JCC, Some(0xffc)))),
        (
            "bl .-4",
            &[0xf7ff, 0xfffc],
            Some((BRANCH | CALL, Some(0xffc))),
        ),
        (
            "nop; blx .+6",
            &[0xbf00, 0xf000, 0xe802],
            Some((BRANCH | CALL, Some(0x1008))),
        ),
        ("le lr, .-4", &[0xf00f, 0xc005], Some((JCC, Some(0xffc)))),
        ("tbb [pc, r0]", &[0xe8df, 0xf000], Some((JUMP, None))),
        (
            "pop.w {r8, pc}",
            &[0xe8bd, 0x8100],
            Some((BRANCH | RETURN, None)),
        ),
        ("pld [r0]", &[0xf890, 0xf000], None),
        ("udf", &[0xde00], None),
    ];
    for (text, code, expected) in cases {
        assert_eq!(taken(T32, &halves(code)), expected, "{text}");
    }
}

#[test]
fn instructions_print_in_the_set_that_their_edge_names() {
    let print = |start: &[u8], code: &[u8]| {
        let trace = etm4().sync().raw(start).atoms("E");
        let reports = raw(&[], &trace)
            .open(|it| MockHost::default().with_code(TOP, code).decode(it).unwrap())
            .unwrap();
        let Report::Edge { edge, .. } = reports[1] else {
            panic!("{reports:?}")
        };
        let mut text = String::new();
        CsEtm::disassemble(edge.isa, Syntax::Usual, TOP, code, &mut text).unwrap();
        (text, CsEtm::instruction_length(edge.isa, code).unwrap())
    };
    assert_eq!(print(A64, &words(&[0x9400_0005])), ("bl #0x1014".into(), 4));
    assert_eq!(
        print(A64, &words(&[0x7401_3fc0])),
        (".inst 0x74013fc0".into(), 4)
    );
    assert_eq!(print(A32, &words(&[0xe12f_ff33])), ("blx r3".into(), 4));
    assert_eq!(print(T32, &halves(&[0x4770, 0xbf00])), ("bx lr".into(), 2));
}
