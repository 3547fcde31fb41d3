//! Prints the trace as `perf report -D` does.

use crate::record::{Record, SIZE};
use std::fmt::{self, Write};

/// The name of each word of AUXTRACE_INFO in perf's spelling, and whether perf prints it as a
/// signed number.
const INFO_WORDS: [(&str, bool); 6] = [
    ("PMU Type", true),
    ("Time Shift", false),
    ("Time Muliplier", false),
    ("Time Zero", false),
    ("Cap Time Zero", true),
    ("Snapshot mode", true),
];

/// Prints the words of the AUXTRACE_INFO record.
pub fn info(words: &[u64], out: &mut dyn Write) -> fmt::Result {
    for (&(name, is_signed), &word) in INFO_WORDS.iter().zip(words) {
        if is_signed {
            writeln!(out, "  {name:<18} {}", word.cast_signed())?;
        } else {
            writeln!(out, "  {name:<18} {word}")?;
        }
    }
    Ok(())
}

/// Prints a heading, and then a line for each record of one buffer.
pub fn records(bytes: &[u8], out: &mut dyn Write) -> fmt::Result {
    writeln!(out, ".\n. ... Intel BTS data: size {} bytes", bytes.len())?;
    // Each write to `out` crosses the plugin boundary, so a whole line goes in one write.
    let mut line = String::new();
    for (index, chunk) in bytes.chunks(SIZE).enumerate() {
        line.clear();
        write!(line, ".  {:08x}: ", index * SIZE)?;
        for byte in chunk {
            line.extend([' ', hex_digit(byte >> 4), hex_digit(byte & 15)]);
        }
        if let Ok(whole_record) = chunk.try_into() {
            let record = Record::parse(whole_record);
            let prediction = if record.predicted { "pred" } else { "miss" };
            writeln!(
                line,
                " {:x} -> {:x} {prediction}",
                record.source, record.target
            )?;
        } else {
            let missing_bytes = "   ".repeat(SIZE - chunk.len());
            writeln!(line, "{missing_bytes} Bad record!")?;
        }
        out.write_str(&line)?;
    }
    Ok(())
}

fn hex_digit(nibble: u8) -> char {
    char::from(b"0123456789abcdef"[usize::from(nibble)])
}
