//! The `synth` field: what a power, PTWRITE or interrupt event says.

use crate::append;
use crate::digits::pad_from;
use ptframe_engine::Event;
use ptframe_samples::pairs;
use ptframe_sdk::event;

const WIDTH: usize = 34;
/// By the numbers in Intel's CFE and EVD packets.
const CONTROL_FLOW_NAMES: [&str; 14] = [
    "",
    "INTR",
    "IRET",
    "SMI",
    "RSM",
    "SIPI",
    "INIT",
    "VMENTRY",
    "VMEXIT",
    "VMEXIT_INTR",
    "SHUTDOWN",
    "",
    "UINTR",
    "UIRET",
];
const DATA_NAMES: [&str; 3] = ["PFA", "VMXQ", "VMXR"];

pub fn synthetic_text(text: &mut Vec<u8>, cause: &Event) {
    let (start, [first, second, third]) = (text.len(), cause.values);
    let bits = |shift: u32, count: u32| first >> shift & ((1 << count) - 1);
    match cause.kind {
        event::PAYLOAD => append!(
            text,
            " IP: {second} payload: {} {} ",
            hex(first),
            as_letters(first)
        ),
        event::SLEEP_REQUEST => append!(
            text,
            " hints: {} extensions: {} ",
            hex(bits(0, 8)),
            hex(bits(32, 2))
        ),
        event::SLEEP_ENTRY => append!(
            text,
            " hw: {} cstate: {} sub-cstate: {} ",
            bits(7, 1),
            bits(12, 4),
            bits(8, 4)
        ),
        event::EXECUTION_STOP => append!(text, " IP: {first} "),
        event::SLEEP_EXIT => {
            append!(
                text,
                " deepest cstate: {} last cstate: {} wake reason: {} ",
                bits(0, 4),
                bits(4, 4),
                hex(bits(8, 4))
            );
        }
        event::FREQUENCY => {
            append!(
                text,
                " cbr: {first:2} freq: {:4} MHz ",
                second.saturating_add(500) / 1000
            );
            if let Some(per_mille) = first.saturating_mul(1000).checked_div(third) {
                append!(text, "({:3}%) ", per_mille.saturating_add(5) / 10);
            }
        }
        event::SYNC => append!(text, " psb offs: {}", hex(first)),
        event::CONTROL_FLOW => {
            let name = CONTROL_FLOW_NAMES
                .get(first as usize)
                .filter(|name| !name.is_empty());
            append!(
                text,
                " cfe: {} IP: {third} vector: {second}",
                name.map_or(first.to_string(), ToString::to_string)
            );
            for (kind, payload) in pairs(&cause.data) {
                let name = DATA_NAMES
                    .get(kind as usize)
                    .map_or(format!("EVD_{kind}"), ToString::to_string);
                append!(text, " {name}: {}", hex(payload));
            }
        }
        event::INTERRUPT_FLAG => {
            append!(
                text,
                " IFLAG: {}->{first} {} branch",
                u8::from(first == 0),
                if second != 0 { "via" } else { "non" }
            );
        }
        _ => return,
    }
    pad_from(text, start, WIDTH);
}

/// C's `%#x`, which gives zero no prefix.
fn hex(value: u64) -> String {
    if value == 0 {
        "0".into()
    } else {
        format!("{value:#x}")
    }
}

/// A payload as text, if it is printable letters and then zeros.
fn as_letters(payload: u64) -> String {
    let bytes = payload.to_le_bytes();
    let letters = &bytes[..8 - payload.leading_zeros() as usize / 8];
    let is_text = letters.iter().all(|byte| (b' '..=b'~').contains(byte));
    if is_text {
        String::from_utf8_lossy(letters).into()
    } else {
        String::new()
    }
}
