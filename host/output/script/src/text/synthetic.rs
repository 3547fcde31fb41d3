//! The `synth` field: what a power, PTWRITE or interrupt event says, or a plugin's own sample.

use crate::digits::pad_from;
use ptframe_samples::Details;
use ptframe_text::append;

/// The width to which perf pads the field.
const WIDTH: usize = 34;

/// Appends the field in perf's words.
pub fn synthetic_text(text: &mut Vec<u8>, details: &Details) {
    let start = text.len();
    match *details {
        Details::Payload {
            value,
            has_exact_ip,
        } => {
            append!(text, " IP: {}", u8::from(has_exact_ip));
            append!(text, " payload: {} {} ", hex(value), as_letters(value));
        }
        Details::SleepRequest(request) => {
            append!(text, " hints: {}", hex(request.hints()));
            append!(text, " extensions: {} ", hex(request.extensions()));
        }
        Details::SleepEntry(entry) => {
            append!(text, " hw: {}", u8::from(entry.is_by_hardware()));
            append!(text, " cstate: {}", entry.c_state());
            append!(text, " sub-cstate: {} ", entry.sub_c_state());
        }
        Details::ExecutionStop { has_exact_ip } => {
            append!(text, " IP: {} ", u8::from(has_exact_ip))
        }
        Details::SleepExit(exit) => {
            append!(text, " deepest cstate: {}", exit.deepest_c_state());
            append!(text, " last cstate: {}", exit.last_c_state());
            append!(text, " wake reason: {} ", hex(exit.wake_reason()));
        }
        Details::Frequency(frequency) => {
            append!(text, " cbr: {:2}", frequency.ratio);
            append!(text, " freq: {:4} MHz ", frequency.megahertz());
            if let Some(percent) = frequency.percent() {
                append!(text, "({percent:3}%) ");
            }
        }
        Details::Sync { offset } => append!(text, " psb offs: {}", hex(offset)),
        Details::ControlFlow(ref event) => {
            append!(text, " cfe: {}", event.name());
            append!(text, " IP: {}", u8::from(event.has_ip));
            append!(text, " vector: {}", event.vector);
            for (name, value) in event.data() {
                append!(text, " {name}: {}", hex(value));
            }
        }
        Details::InterruptFlag {
            is_enabled,
            branch_target,
        } => {
            let way = if branch_target.is_some() {
                "via"
            } else {
                "non"
            };
            let before = u8::from(!is_enabled);
            let after = u8::from(is_enabled);
            append!(text, " IFLAG: {before}->{after} {way} branch");
        }
        Details::Values(ref values) => {
            for (name, value) in values {
                append!(text, " {name}: {value}");
            }
            text.push(b' ');
        }
        Details::Nothing => return,
    }
    pad_from(text, start, WIDTH);
}

/// Formats a number as C's `%#x` does, which gives zero no prefix.
fn hex(value: u64) -> String {
    if value == 0 {
        "0".into()
    } else {
        format!("{value:#x}")
    }
}

/// Returns a payload as text, if its bytes are printable ASCII followed by zeros.
fn as_letters(payload: u64) -> String {
    let bytes = payload.to_le_bytes();
    let zero_bytes = payload.leading_zeros() as usize / 8;
    let letters = &bytes[..bytes.len() - zero_bytes];
    if letters.iter().all(|byte| (b' '..=b'~').contains(byte)) {
        letters.iter().copied().map(char::from).collect()
    } else {
        String::new()
    }
}

/// The text of `-F synth`, without its padding.
pub fn details_text(details: &Details) -> String {
    let mut text = Vec::new();
    synthetic_text(&mut text, details);
    String::from_utf8_lossy(&text).trim().into()
}
