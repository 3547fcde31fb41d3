//! Prints the trace as `perf report -D` does.

use crate::record::{Record, SIZE};
use std::fmt::{self, Write};

/// The name of each word of AUXTRACE_INFO in perf's spelling, and whether perf prints it with a sign.
const INFO_WORDS: [(&str, bool); 6] = [
    ("PMU Type", true),
    ("Time Shift", false),
    ("Time Muliplier", false),
    ("Time Zero", false),
    ("Cap Time Zero", true),
    ("Snapshot mode", true),
];

pub fn info(words: &[u64], out: &mut dyn Write) -> fmt::Result {
    INFO_WORDS
        .iter()
        .zip(words)
        .try_for_each(|(&(name, signed), &word)| {
            let value = if signed {
                i128::from(word.cast_signed())
            } else {
                i128::from(word)
            };
            writeln!(out, "  {name:<18} {value}")
        })
}

pub fn records(bytes: &[u8], out: &mut dyn Write) -> fmt::Result {
    writeln!(out, ".\n. ... Intel BTS data: size {} bytes", bytes.len())?;
    // Each write to `out` crosses the plugin boundary, so a line goes in one.
    let mut line = String::new();
    for (index, chunk) in bytes.chunks(SIZE).enumerate() {
        line.clear();
        write!(line, ".  {:08x}: ", index * SIZE)?;
        let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
        line.extend(
            chunk
                .iter()
                .flat_map(|byte| [' ', digit(byte >> 4), digit(byte & 15)]),
        );
        match chunk.try_into().map(Record::parse) {
            Ok(Record {
                source,
                target,
                predicted,
            }) => writeln!(
                line,
                " {source:x} -> {target:x} {}",
                if predicted { "pred" } else { "miss" }
            )?,
            Err(_) => writeln!(line, "{} Bad record!", "   ".repeat(SIZE - chunk.len()))?,
        }
        out.write_str(&line)?;
    }
    Ok(())
}
