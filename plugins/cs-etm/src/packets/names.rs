//! The names under which `perf report -D` lists packets.

use crate::unit::Protocol;

/// Returns the name of a packet that was read without an error.
pub fn packet_name(protocol: Protocol, packet: &[u8]) -> &'static str {
    match (protocol, packet) {
        (_, [] | [0, .., 0] | [0]) => "PADDING",
        (Protocol::Etm3 | Protocol::Ptm, [header, ..]) => {
            etm3_name(protocol == Protocol::Ptm, *header)
        }
        (_, [0, 3]) => "I_DISCARD",
        (_, [0, 5]) => "I_OVERFLOW",
        (_, [header, ..]) => etm4_name(*header),
    }
}

fn etm3_name(is_ptm: bool, header: u8) -> &'static str {
    match header {
        _ if header & 1 != 0 => "BRANCH_ADDRESS",
        0x80.. if is_ptm => "ATOM",
        0x80.. => "P_HDR",
        0x00 if is_ptm => "ASYNC",
        0x00 => "A_SYNC",
        0x04 => "CYCLE_COUNT",
        0x08 if is_ptm => "ISYNC",
        0x08 => "I_SYNC",
        0x0c => "TRIGGER",
        0x3c => "VMID",
        0x42 | 0x46 => "TIMESTAMP",
        0x66 => "IGNORE",
        0x6e if is_ptm => "CTXTID",
        0x6e => "CONTEXT_ID",
        0x70 => "I_SYNC_CYCLE",
        0x72 => "WP_UPDATE",
        0x76 if is_ptm => "ERET",
        0x76 => "EXCEPTION_EXIT",
        0x7e => "EXCEPTION_ENTRY",
        _ => "DATA",
    }
}

fn etm4_name(header: u8) -> &'static str {
    match header {
        0x00 => "I_ASYNC",
        0x01 => "I_TRACE_INFO",
        0x02 | 0x03 => "I_TIMESTAMP",
        0x04 => "I_TRACE_ON",
        0x05 => "I_FUNC_RET",
        0x06 => "I_EXCEPT",
        0x07 => "I_EXCEPT_RTN",
        0x09 => "I_ITE",
        0x0a => "I_TRANS_ST",
        0x0b => "I_TRANS_COMMIT",
        0x0c | 0x0d => "I_CCNT_F2",
        0x0e | 0x0f => "I_CCNT_F1",
        0x10..=0x1f => "I_CCNT_F3",
        0x20..=0x2c => "I_DS_MKR",
        0x2d => "I_COMMIT",
        0x2e => "I_CANCEL_F1",
        0x2f => "I_CANCEL_F1_MISPRED",
        0x30..=0x33 => "I_MISPREDICT",
        0x34..=0x37 => "I_CANCEL_F2",
        0x38..=0x3f => "I_CANCEL_F3",
        0x40..=0x6f => "I_COND",
        0x70 => "I_IGNORE",
        0x71..=0x7f => "I_EVENT",
        0x80 | 0x81 => "I_CTXT",
        0x82 => "I_ADDR_CTXT_L_32IS0",
        0x83 => "I_ADDR_CTXT_L_32IS1",
        0x85 => "I_ADDR_CTXT_L_64IS0",
        0x86 => "I_ADDR_CTXT_L_64IS1",
        0x88 => "I_TS_MARKER",
        0x90..=0x92 => "I_ADDR_MATCH",
        0x95 => "I_ADDR_S_IS0",
        0x96 => "I_ADDR_S_IS1",
        0x9a => "I_ADDR_L_32IS0",
        0x9b => "I_ADDR_L_32IS1",
        0x9d => "I_ADDR_L_64IS0",
        0x9e => "I_ADDR_L_64IS1",
        0xa0..=0xaf => "I_Q",
        0xb0..=0xb2 => "I_SRC_ADDR_MATCH",
        0xb4 => "I_SRC_ADDR_S_IS0",
        0xb5 => "I_SRC_ADDR_S_IS1",
        0xb6 => "I_SRC_ADDR_L_32IS0",
        0xb7 => "I_SRC_ADDR_L_32IS1",
        0xb8 => "I_SRC_ADDR_L_64IS0",
        0xb9 => "I_SRC_ADDR_L_64IS1",
        0xf6 | 0xf7 => "I_ATOM_F1",
        0xd8..=0xdb => "I_ATOM_F2",
        0xf8..=0xff => "I_ATOM_F3",
        0xdc..=0xdf => "I_ATOM_F4",
        0xd5..=0xd7 | 0xf5 => "I_ATOM_F5",
        0xc0..=0xd4 | 0xe0..=0xf4 => "I_ATOM_F6",
        _ => "I_RESERVED",
    }
}
