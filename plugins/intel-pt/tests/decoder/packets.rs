//! The dump of packets and of the AUXTRACE_INFO record.

use crate::support::*;
use ptframe_sdk::Buffer;

fn dump(setup: Setup, bytes: &[u8], buffer: Option<u32>) -> String {
    let mut text = Vec::new();
    let dumped = setup.try_open(&[Buffer::new(bytes)], |instance| {
        instance.dump(buffer, &mut |part| text.extend(part))
    });
    dumped.unwrap().unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn every_packet_has_its_text_and_its_length() {
    let packets: [(&[u8], &str); 27] = [
        (&[0x1a], "TNT TNT (3)"),
        (&[2, 0xa3, 0x81, 0, 0, 0, 0, 0], "TNT NNNNNNT (7)"),
        (&[0x2d, 0x34, 0x12], "TIP 0x1234"),
        (&[0x51, 1, 2, 3, 4], "TIP.PGE 0x4030201"),
        (&[0x01], "TIP.PGD no ip"),
        (&[0xdd, 1, 2, 3, 4, 5, 6, 7, 8], "FUP 0x807060504030201"),
        (&[2, 0x43, 0x21, 0, 0, 0, 0, 0], "PIP 0x10 (NR=1)"),
        (&[2, 0xc8, 1, 2, 3, 4, 5], "VMCS 0x504030201"),
        (&[0x99, 6], "MODE.Exec IF:1 32"),
        (&[0x99, 0x22], "MODE.TSX TXAbort:1 InTX:0"),
        (&[2, 0x83], "TraceSTOP"),
        (&[2, 0xf3], "OVF"),
        (&[0x19, 1, 2, 3, 4, 5, 6, 7], "TSC 0x7060504030201"),
        (&[2, 0x73, 1, 2, 0, 4, 1], "TMA CTC 0x201 FC 0x104"),
        (&[0x59, 9], "MTC 0x9"),
        (&[0x97, 2], "CYC 0x32"),
        (&[2, 3, 24, 0], "CBR 0x18"),
        (&[2, 0xc3, 0x88, 1, 0, 0, 0, 0, 0, 0, 0], "MNT 0x1"),
        (&[2, 0x92, 1, 2, 3, 4], "PTWRITE 0x4030201 IP:1"),
        (&[2, 0x62], "EXSTOP IP:0"),
        (
            &[2, 0xc2, 0x20, 0, 0, 0, 1, 0, 0, 0],
            "MWAIT 0x100000020 Hints 0x20 Extensions 0x1",
        ),
        (
            &[2, 0x22, 0x80, 0x21],
            "PWRE 0x2180 HW:1 CState:2 Sub-CState:1",
        ),
        (
            &[2, 0xa2, 0x12, 4, 0, 0, 0],
            "PWRX 0x412 Last CState:1 Deepest CState:2 Wake Reason 0x4",
        ),
        (&[2, 0x13, 0x81, 14], "CFE IP:1 Type 0x01 Vector 0xe"),
        (
            &[2, 0x53, 1, 9, 0, 0, 0, 0, 0, 0, 0],
            "EVD Type 0x01 Payload 0x9",
        ),
        (&[0xd9, 0x20, 3], "TRIG IP:0 MULT:1 TRBV 0x3"),
        (&[0xd9, 0xc0, 1, 7, 0], "TRIG IP:1 MULT:0 TRBV 0x1 ICNT 7"),
    ];
    let meanings = |bytes: &[u8]| -> Vec<String> {
        dump(raw(), bytes, Some(0))
            .lines()
            .skip(1)
            .map(|line| line[62..].to_owned())
            .collect()
    };
    for (bytes, text) in packets {
        assert_eq!(meanings(bytes), [text]);
        assert!(
            bytes.len() == 1 || meanings(&bytes[..bytes.len() - 1])[0] == "Bad packet!",
            "{text}"
        );
    }
    assert_eq!(
        meanings(&[2, 0x63, 0x84, 0x0c, 1, 0, 0, 0, 2, 0xb3, 0x0c]),
        [
            "BBP SZ 4-byte Type 0x4",
            "BIP ID 0x01 Value 0x1",
            "BEP IP:1",
            "TNT TN (2)"
        ]
    );
}

#[test]
fn padding_shares_a_line_with_its_packet() {
    let line = |offset, bytes: &str, text| format!(".  {offset:08x}:  {bytes:47} {text}\n");
    let lines = line(0, "59 01 00 00 00 00 00 00", "MTC 0x1") + &line(8, "00 00", "PAD");
    assert_eq!(
        dump(raw(), &pt().mtc(1).pad(8), Some(0)),
        format!(". ... Intel Processor Trace data: size 10 bytes\n{lines}")
    );
}

#[test]
fn the_info_record_is_printed_word_by_word() {
    let text = dump(timed(), &[], None);
    assert!(
        text.contains("\n  TSC bit             0x400\n")
            && text.contains("\n  Per-cpu maps        1\n"),
        "{text}"
    );
}
