//! Lists packets in the manner of `perf report -D`.

use std::fmt::{self, Write};

use memchr::memmem::Finder;
use ptframe_sdk::Input;

use crate::config::TraceConfig;
use crate::framing::{Deformatter, Reach};
use crate::packets::{Element, Parser, a_sync_bytes, packet_name};
use crate::unit::TraceUnit;

/// Lists a buffer's fragments in order, and in each one the packets of one trace ID after another.
pub fn dump_buffer(
    config: &TraceConfig,
    input: &Input,
    buffer: usize,
    out: &mut dyn Write,
) -> fmt::Result {
    let chunks = config.chunks_of_buffer(buffer);
    for fragment in chunks.chunk_by(|left, right| left.range == right.range) {
        let protocol = config.units[fragment[0].unit].protocol.name();
        let size = fragment[0].range.len();
        writeln!(
            out,
            "\n. ... CoreSight {protocol} Trace data: size {size:#x} bytes"
        )?;
        for chunk in fragment {
            let unit = &config.units[chunk.unit];
            let buffer_offset = input.buffers[buffer].offset;
            let mut lister = PacketLister {
                unit,
                chunk_offset: buffer_offset.wrapping_add(chunk.range.start as u64),
                deformatter: Deformatter::near(chunk.source(input, unit), 0, Reach::WHOLE),
                elements: Vec::new(),
                out,
            };
            lister.list_section()?;
            while lister.deformatter.next_section() {
                lister.list_section()?;
            }
        }
    }
    Ok(())
}

/// Lists the packets of one chunk.
struct PacketLister<'a> {
    unit: &'a TraceUnit,
    /// The chunk's offset in its AUX area, which the listed indices include.
    chunk_offset: u64,
    deformatter: Deformatter<'a>,
    /// The elements of the current packet.
    elements: Vec<Element>,
    out: &'a mut dyn Write,
}

impl PacketLister<'_> {
    /// Lists packets up to the next barrier packet, or the end of the chunk.
    fn list_section(&mut self) -> fmt::Result {
        let protocol = self.unit.protocol;
        let a_sync = a_sync_bytes(protocol);
        let a_syncs = Finder::new(a_sync);
        let bytes = self.deformatter.bytes();
        if !bytes.is_empty() && !bytes.starts_with(a_sync) {
            let name = if protocol.is_etm4_family() {
                "I_NOT_SYNC"
            } else {
                "NOTSYNC"
            };
            self.write_line(0, name, "skipped up to the first A-sync")?;
        }

        // There is no parser before the first A-sync, nor between a bad packet and the next one.
        let mut parser = None;
        let mut index = 0;
        loop {
            let bytes = self.deformatter.bytes();
            let packets_end = match a_syncs.find(&bytes[index..]) {
                Some(distance) => index + distance,
                None => bytes.len(),
            };
            let view_limit = self.deformatter.packet_limit();
            let limit = packets_end.min(view_limit);
            while index < limit
                && let Some(synced) = &mut parser
            {
                match self.list_packet(synced, index, packets_end)? {
                    Some(length) => index += length,
                    None => parser = None,
                }
            }
            index = index.max(limit);
            if index < view_limit {
                let name = packet_name(protocol, a_sync);
                self.write_line(index, name, "Alignment Synchronisation.")?;
                parser.get_or_insert_with(|| Parser::new(self.unit));
                index += a_sync.len();
            } else if self.deformatter.reaches_section_end() {
                return Ok(());
            } else {
                self.deformatter.advance(index);
                index = 0;
            }
        }
    }

    /// Lists the packet at `index`, which must not reach past `end`. Returns its length, or `None`
    /// if it is bad.
    fn list_packet(
        &mut self,
        parser: &mut Parser,
        index: usize,
        end: usize,
    ) -> Result<Option<usize>, fmt::Error> {
        let bytes = &self.deformatter.bytes()[index..end];
        match parser.read(bytes, &mut self.elements) {
            Ok(length) => {
                let name = packet_name(self.unit.protocol, &bytes[..length]);
                let details: Vec<String> = self.elements.iter().map(Element::to_string).collect();
                self.write_line(index, name, &details.join("; "))?;
                Ok(Some(length))
            }
            Err(error) => {
                let details = format!("{} (header {:#04x})", error.message(), bytes[0]);
                self.write_line(index, "BAD_SEQUENCE", &details)?;
                Ok(None)
            }
        }
    }

    /// Writes the line of the packet at `index`.
    fn write_line(&mut self, index: usize, name: &str, details: &str) -> fmt::Result {
        let offset_in_chunk = self.deformatter.exact_offset(index);
        let offset = self.chunk_offset.wrapping_add(offset_in_chunk as u64);
        let trace_id = self.unit.trace_id;
        let separator = if details.is_empty() { "" } else { " : " };
        writeln!(
            self.out,
            "\tIdx:{offset}; ID:{trace_id:x};\t{name}{separator}{details}"
        )
    }
}
