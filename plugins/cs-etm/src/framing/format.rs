//! The ways in which a buffer can hold trace.

/// Whether a buffer holds formatter frames, and how they are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// One trace unit's bytes, without frames.
    Raw,
    /// Frames one after another, as a sink writes them to memory.
    Memory,
    /// Frames with synchronisation packets among them, as a TPIU sends them.
    Port,
    /// A TPIU's output in the 512-byte blocks of a DSTREAM probe.
    Dstream,
}

impl Framing {
    /// Parses the format of a snapshot's buffer, or the option `framing`.
    pub fn from_name(name: &str) -> Option<Framing> {
        match name.trim().to_ascii_lowercase().as_str() {
            "none" | "source_data" => Some(Framing::Raw),
            "frames" | "coresight" => Some(Framing::Memory),
            "tpiu" => Some(Framing::Port),
            "dstream" | "dstream_coresight" => Some(Framing::Dstream),
            _ => None,
        }
    }
}
