//! Prints packets.

use crate::packet::Format;
use crate::settings::Settings;
use ptframe_sdk::Reader;
use std::fmt::{self, Write};

/// Prints a heading, and then a line for each packet of one buffer.
pub fn packets(
    size: usize,
    mut reader: Reader,
    settings: &Settings,
    out: &mut dyn Write,
) -> fmt::Result {
    writeln!(out, ".\n. ... RISC-V E-Trace data: size {size} bytes")?;
    let format = Format::new(settings);
    // Each write to `out` crosses the plugin boundary, so a whole line goes in one write.
    let mut line = String::new();
    while let Some(packet) = format.read(&mut reader) {
        line.clear();
        write!(line, ".  {:08x}:  ", packet.offset)?;
        if settings.common.source_bits != 0 {
            write!(line, "source: {}, ", format.source(&packet))?;
        }
        if let Some(timestamp) = format.timestamp(&packet) {
            write!(line, "timestamp: {timestamp}, ")?;
        }
        match format.payload(&packet) {
            Ok(payload) => writeln!(line, "{payload}")?,
            Err(error) => writeln!(line, "Bad packet: {error}")?,
        }
        out.write_str(&line)?;
    }
    Ok(())
}
