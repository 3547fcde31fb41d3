//! Undoes the CoreSight formatter (Arm IHI 0029), which interleaves the trace of many units in 16-byte frames.

mod deformatter;
mod frame;
mod frame_reader;

pub use deformatter::Deformatter;

use frame_reader::FrameReader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// One unit's bytes, without frames.
    Raw,
    /// Frames one after another, as a sink writes them to memory.
    Memory,
    /// Frames with synchronisation words among them, as a TPIU sends them.
    Port,
    /// The same in the 512-byte blocks of a DSTREAM probe.
    Dstream,
}

impl Framing {
    /// From a snapshot's format, or from the user's option.
    pub fn named(name: &str) -> Option<Framing> {
        match name.trim().to_ascii_lowercase().as_str() {
            "none" | "source_data" => Some(Framing::Raw),
            "frames" | "coresight" => Some(Framing::Memory),
            "tpiu" => Some(Framing::Port),
            "dstream" | "dstream_coresight" => Some(Framing::Dstream),
            _ => None,
        }
    }

    /// A snapshot has one name for frames from memory and from a port, so the bytes must tell.
    pub fn as_seen_in(self, bytes: &[u8]) -> Framing {
        if self == Framing::Memory && frame_reader::has_port_syncs(bytes) {
            Framing::Port
        } else {
            self
        }
    }
}

/// The trace ids that frames name, in the order of their first appearance.
pub fn trace_ids(bytes: &[u8], framing: Framing) -> Vec<u8> {
    let (mut ids, mut seen) = (Vec::new(), 0u128);
    for (_, frame) in FrameReader::new(bytes, framing, 0) {
        for id in frame::ids(&frame) {
            if seen >> id & 1 == 0 {
                seen |= 1 << id;
                ids.push(id);
            }
        }
    }
    ids
}
