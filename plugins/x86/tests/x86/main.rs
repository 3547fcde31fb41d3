//! Tests of the x86 classifier. The encodings are from Intel's manual and its APX specification.

mod blocks;
mod instructions;

/// The bytes that `text` spells in hexadecimal, with spaces between them.
fn bytes(text: &str) -> Vec<u8> {
    text.split(' ')
        .map(|byte| u8::from_str_radix(byte, 16).unwrap())
        .collect()
}
