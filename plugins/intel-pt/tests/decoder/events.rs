//! Packets that report something other than a branch.

use crate::support::*;
use ptframe_sdk::{Attr, AuxRecord, sample_key};
use ptframe_testkit::Report;

fn words_of(report: &Report) -> Vec<u64> {
    let Report::Event { data, .. } = report else {
        panic!("{report:?} is no event")
    };
    data.as_chunks()
        .0
        .iter()
        .map(|&word| u64::from_le_bytes(word))
        .collect()
}

#[test]
fn a_payload_has_its_own_address_only_with_a_fup() {
    let trace = started().ptwrite(7, Some(0x1001)).tnt("1").ptwrite(8, None);
    assert_eq!(
        untimed().wanting(wants::PAYLOADS).lines(trace),
        [
            "ptwrite [7, 1, 0] at 1001",
            "jcc 1001 => 1008",
            "ptwrite jcc [8, 0, 0] at 1008"
        ]
    );
}

#[test]
fn payloads_need_no_branch_tracing() {
    let setup = raw()
        .options(&[("branches", "off")])
        .wanting(wants::PAYLOADS);
    assert_eq!(
        setup.lines(started().ptwrite(7, Some(0x5000)).psb_at(0x6000)),
        ["ptwrite [7, 1, 0] at 5000"]
    );
}

#[test]
fn an_emulated_payload_is_read_across_a_psb() {
    let code = [
        &[0xeb, 16][..],
        b"\x0f\x0bperf,ptwrite  ",
        &[0x72, 0].repeat(64),
        &[0xc3],
    ]
    .concat();
    let bits = format!("{:064b}", 0x1122_3344_5566_7788_u64);
    let setup = untimed().code(&code).wanting(wants::PAYLOADS);
    let trace = started()
        .tnt(&bits[..20])
        .psb_at(0x1012 + 40)
        .tnt(&bits[20..]);
    assert_eq!(
        setup.lines(trace)[1],
        "ptwrite jmp [1122334455667788, 0, 0] at 1012"
    );
    assert_eq!(setup.lines(started().tnt("0"))[1], "error 11 at 1012");
}

#[test]
fn transactions_mark_their_branches() {
    let trace = started()
        .tsx(true, false)
        .fup(TOP)
        .tnt("1")
        .tsx(false, true)
        .fup(0x1008)
        .tip(TOP)
        .tnt("1");
    assert_eq!(
        untimed().wanting(wants::TRANSACTIONS).lines(trace),
        [
            "transaction tx [0, 0, 0] at 1000",
            "jcc+tx 1001 => 1008",
            "transaction abort [0, 0, 0] at 1008",
            "abort 1008 => 1000",
            "jcc 1001 => 1008"
        ]
    );
}

#[test]
fn a_sleep_is_reported_at_the_address_where_execution_stopped() {
    let trace = started()
        .mwait(0x20, 1)
        .power_entry(2, 1)
        .execution_stop(Some(0x1001))
        .cbr(8)
        .power_exit(1, 2, 1);
    assert_eq!(
        untimed()
            .wanting(wants::POWER)
            .lines(trace)
            .iter()
            .map(|line| line.split(' ').next().unwrap())
            .collect::<Vec<_>>(),
        ["psb", "mwait", "pwre", "exstop", "cbr", "pwrx"]
    );
    let stop = started().mwait(0x20, 1).execution_stop(Some(0x1001));
    assert_eq!(
        untimed().wanting(wants::POWER).lines(stop)[1..],
        [
            "mwait [100000020, 0, 0] at 1001",
            "exstop [1, 0, 0] at 1001"
        ]
    );
}

#[test]
fn each_psb_tells_its_offset_and_the_frequency() {
    let header = |trace: Pt| trace.psb_begin().cbr(30).fup(TOP).psb_end();
    let frequency = "cbr [1e, 2dc6c0, 14] at 1000";
    let setup = raw()
        .options(&[("nominal-ratio", "20")])
        .wanting(wants::POWER);
    assert_eq!(
        setup.lines(header(header(pt().pad(3)))),
        [
            "psb [0, 0, 0] at 1000",
            frequency,
            "psb [20, 0, 0] at 1000",
            frequency
        ]
    );
}

#[test]
fn an_interrupt_tells_its_vector_and_masks_others() {
    let enabled = [0x99, 5];
    let masked = [0x99, 1];
    let page_fault = [2, 0x13, 1, 14];
    let fault_address = [2, 0x53, 0, 0x34, 0x12, 0, 0, 0, 0, 0, 0];
    let header = pt().psb_begin().raw(&enabled).fup(TOP).psb_end();
    let trace = header
        .raw(&fault_address)
        .raw(&page_fault)
        .fup(TOP)
        .raw(&masked)
        .tip(KERNEL)
        .tnt("1");
    let reports = raw()
        .options(&[("event-trace", "on")])
        .wanting(wants::INTERRUPTS)
        .decode(&trace);
    assert_eq!(
        lines(&reports),
        [
            "event call+async+int+toggle [1, e, 1] at 1000",
            "iflag call+async+int+toggle [0, 1, 0] at 1000",
            "call+async+int+toggle 1000 => ffffffff81000000",
            "jcc+cli ffffffff81000000 => ffffffff81000000"
        ]
    );
    assert_eq!(words_of(&reports[0]), [0, 0x1234]);
}

#[test]
fn a_pebs_record_samples_the_event_on_its_counter() {
    let event = Attr {
        flags: Attr::AUX_OUTPUT,
        ..Attr::default()
    };
    let assignment = AuxRecord {
        kind: AuxRecord::HARDWARE_ID,
        attr: 2,
        values: [3, 0, 0],
        ..AuxRecord::default()
    };
    let setup = Setup {
        more_attrs: &[event, event],
        records: &[assignment],
        ..untimed().wanting(wants::SAMPLES)
    };
    let item = |trace: Pt, id: u8, value: u32| trace.raw(&[id << 3 | 4]).raw(&value.to_le_bytes());
    let basic = item(item(started().raw(&[2, 0x63, 0x84]), 0, 0x1234), 1, 1 << 3);
    let trace = item(basic.raw(&[2, 0x63, 0x81]), 3, 77)
        .raw(&[2, 0x33])
        .tnt("0")
        .pad(9);
    let reports = setup.decode(&trace);
    assert_eq!(lines(&reports), ["sample [2, 0, 0] at 1234"]);
    assert_eq!(
        words_of(&reports[0])[2..],
        [sample_key::REGISTER_ABI, 1, sample_key::REGISTER + 2, 77]
    );
}

#[test]
fn a_trigger_takes_its_fup() {
    assert_eq!(
        raw().lines(started().raw(&[0xd9, 0x80, 1]).fup(0x1001).tnt("1")),
        ["jcc 1001 => 1008"]
    );
}

#[test]
fn the_log_has_each_packet() {
    let log = raw()
        .wanting(wants::LOG)
        .decode(&started().tnt("1"))
        .into_iter()
        .filter_map(|report| match report {
            Report::Event { data, .. } => {
                Some(String::from_utf8(data).unwrap()[61..].trim().to_owned())
            }
            _ => None,
        });
    assert_eq!(
        log.collect::<Vec<_>>(),
        [
            "PSB",
            "MODE.Exec IF:0 64",
            "FUP 0x1000",
            "PSBEND",
            "TNT T (1)"
        ]
    );
}

#[test]
fn a_sleep_without_an_address_does_not_take_a_later_fup() {
    let trace = pt()
        .psb()
        .mwait(7, 1)
        .execution_stop(None)
        .enable(TOP)
        .interrupt(0x1001);
    assert_eq!(
        untimed().wanting(wants::POWER).lines(trace)[1..],
        [
            "mwait [100000007, 0, 0] at 0",
            "exstop [0, 0, 0] at 0",
            "begin 0 => 1000",
            "async+end 1001 => 0"
        ]
    );
}
