//! Prints the trace as `perf report -D` does.

use crate::packet::{self, Kind, Packet, address, counter, operation};
use crate::settings::Settings;
use std::fmt::{self, Write};

/// The most bytes on a line, and so in one run of padding.
const LINE_BYTES: usize = 16;

const EVENT_NAMES: [(u32, &str); 14] = [
    (0, "EXCEPTION-GEN"),
    (1, "RETIRED"),
    (2, "L1D-ACCESS"),
    (3, "L1D-REFILL"),
    (4, "TLB-ACCESS"),
    (5, "TLB-REFILL"),
    (6, "NOT-TAKEN"),
    (7, "MISPRED"),
    (8, "LLC-ACCESS"),
    (9, "LLC-REFILL"),
    (10, "REMOTE-ACCESS"),
    (11, "ALIGNMENT"),
    (17, "SVE-PARTIAL-PRED"),
    (18, "SVE-EMPTY-PRED"),
];

/// Prints what the AUXTRACE_INFO record says.
pub fn info(settings: &Settings, out: &mut dyn Write) -> fmt::Result {
    if let Some(pmu_type) = settings.pmu_type {
        writeln!(out, "  PMU Type           {pmu_type}")?;
    }
    settings
        .cpus
        .iter()
        .try_for_each(|(number, midr)| writeln!(out, "  CPU {number:<14} MIDR {midr:#x}"))
}

/// Prints a heading, and then a line for each packet of one buffer.
pub fn packets(buffer: &[u8], out: &mut dyn Write) -> fmt::Result {
    writeln!(out, ".\n. ... ARM SPE data: size {:#x} bytes", buffer.len())?;
    // Each write to `out` crosses the plugin boundary, so a whole line goes in one write.
    let mut line = String::new();
    let mut position = 0;
    while position < buffer.len() {
        let packet = packet::parse(buffer, position);
        let mut size = packet.size;
        while packet.kind == Kind::Padding
            && size < LINE_BYTES
            && buffer.get(position + size) == Some(&0)
        {
            size += 1;
        }
        line.clear();
        write!(line, ".  {position:08x}: ")?;
        for byte in &buffer[position..][..size] {
            write!(line, " {byte:02x}")?;
        }
        write!(line, "{:1$} ", "", 3 * (LINE_BYTES - size))?;
        describe(packet, &mut line)?;
        line.push('\n');
        out.write_str(&line)?;
        position += size;
    }
    Ok(())
}

fn describe(
    Packet {
        kind,
        index,
        payload,
        ..
    }: Packet,
    line: &mut String,
) -> fmt::Result {
    let level = address::level(payload);
    let non_secure = u8::from(address::is_non_secure(payload));
    let bits = payload & address::BITS;
    match (kind, index) {
        (Kind::Bad, _) => write!(line, "Bad packet!"),
        (Kind::Padding, _) => write!(line, "PAD"),
        (Kind::End, _) => write!(line, "END"),
        (Kind::Timestamp, _) => write!(line, "TS {}", payload.cast_signed()),
        (Kind::DataSource, _) => write!(line, "DATA-SOURCE {}", payload.cast_signed()),
        (Kind::Context, _) => write!(line, "CONTEXT {payload:#x} el{}", index + 1),
        (Kind::Counter, counter::TOTAL) => write!(line, "LAT {payload} TOT"),
        (Kind::Counter, counter::ISSUE) => write!(line, "LAT {payload} ISSUE"),
        (Kind::Counter, counter::TRANSLATION) => write!(line, "LAT {payload} XLAT"),
        (Kind::Counter, _) => write!(line, "LAT {payload} "),
        (Kind::Address, address::INSTRUCTION) => {
            write!(line, "PC {bits:#x} el{level} ns={non_secure}")
        }
        (Kind::Address, address::TARGET) => write!(line, "TGT {bits:#x} el{level} ns={non_secure}"),
        (Kind::Address, address::PREVIOUS_TARGET) => {
            write!(line, "PBT {bits:#x} el{level} ns={non_secure}")
        }
        (Kind::Address, address::DATA) => write!(line, "VA {payload:#x}"),
        (Kind::Address, address::PHYSICAL) => {
            let is_checked = payload >> 62 & 1;
            write!(
                line,
                "PA {bits:#x} ns={non_secure} ch={is_checked} pat={:x}",
                payload >> 56 & 0xf
            )
        }
        (Kind::Address, _) => write!(line, "ADDR {payload:#x} ({index})"),
        (Kind::Events, _) => write!(line, "EV{}", names_of_bits(payload, &EVENT_NAMES)),
        (Kind::Operation, operation::OTHER) => other_operation(payload, line),
        (Kind::Operation, operation::MEMORY) => memory_operation(payload, line),
        (Kind::Operation, operation::BRANCH) => {
            let kind = ["", " CR-BL", " CR-RET", " CR-NON-BL-RET"][(payload >> 3 & 3) as usize];
            write!(
                line,
                "B{}{kind}",
                names_of_bits(payload, &[(0, "COND"), (1, "IND"), (2, "GCS")])
            )
        }
        (Kind::Operation, _) => write!(line, "OP-TYPE {payload:#x} ({index})"),
    }
}

/// The name of each bit that is set, after a space.
fn names_of_bits(payload: u64, names: &[(u32, &str)]) -> String {
    let set = names.iter().filter(|(bit, _)| payload >> bit & 1 != 0);
    set.flat_map(|&(_, name)| [" ", name]).collect()
}

/// The length in bits of the vectors of an SVE operation.
fn vector_length(payload: u64) -> u32 {
    32 << (payload >> 4 & 7)
}

fn other_operation(payload: u64, line: &mut String) -> fmt::Result {
    let is_sve = payload & 0b1000_1001 == 0b1000;
    if is_sve {
        let properties = names_of_bits(payload, &[(1, "FP"), (2, "PRED")]);
        write!(
            line,
            "SVE-OTHER EVLEN {}{properties}",
            vector_length(payload)
        )
    } else if payload & operation::CONDITIONAL != 0 {
        write!(line, "OTHER COND-SELECT")
    } else {
        write!(line, "OTHER INSN-OTHER")
    }
}

fn memory_operation(payload: u64, line: &mut String) -> fmt::Result {
    line.push_str(if payload & operation::STORE != 0 {
        "ST"
    } else {
        "LD"
    });
    let is_atomic = payload & 0b1110_0010 == 0b10;
    if is_atomic {
        line.push_str(&names_of_bits(
            payload,
            &[(2, "AT"), (3, "EXCL"), (4, "AR")],
        ));
    }
    line.push_str(match payload {
        0x00 | 0x01 => " GP-REG",
        0x04 | 0x05 => " SIMD-FP",
        0x10 | 0x11 => " UNSPEC-REG",
        0x14 | 0x15 => " MTE-TAG",
        0x20 | 0x21 => " MEMCPY",
        0x25 => " MEMSET",
        0x30 | 0x31 => " NV-SYSREG",
        _ => "",
    });
    let is_sve = payload & 0b1010 == 0b1000;
    if is_sve {
        let properties = names_of_bits(payload, &[(2, "PRED"), (7, "SG")]);
        write!(line, " EVLEN {}{properties}", vector_length(payload))?;
    }
    Ok(())
}
