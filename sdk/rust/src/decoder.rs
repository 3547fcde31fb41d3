//! The one trait.

use crate::{Description, Host, Info, Input, Offer, Segment, Stream, SyncPoint};
use std::fmt;

/// Why a recording or a segment cannot be decoded at all. Damage inside a trace is an event, not an error.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// A style of disassembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// The usual one on Linux: AT&T's for x86.
    Usual,
    /// The vendor's, where that differs: Intel's for x86.
    Vendor,
}

/// Turns one trace format into edges and events. It does no file I/O and knows no symbols or output formats.
pub trait Decoder: Sized + Send + Sync + 'static {
    /// The plugin's name, and the recordings and options that it takes.
    const INFO: Info;

    /// The tables of later additions to the ABI that it has: see [`Extension`](crate::Extension).
    const EXTENSIONS: &'static [Offer] = &[];

    /// One thread's caches, kept from segment to segment. They must never change a result.
    type Worker: Default + Send;

    /// Reads the recording's settings and finds its streams. The other methods get the same `input`.
    fn open(input: &Input) -> Result<Self, Error>;

    /// The recording's clock, and what its trace can tell. By default it has no times.
    ///
    /// A decoder that keeps its steps in its `Worker` counts faster with [`Description::STEPS_STAY_IN_WORKER`].
    fn description(&self) -> Description {
        Description::default()
    }

    /// The trace of each CPU or thread. [`Queue`](crate::Queue) finds them for most formats.
    fn streams(&self) -> &[Stream];

    /// The first place at or after `from` where `stream` can be split. Without it, one thread decodes each stream.
    fn next_sync(&self, _input: &Input, _stream: usize, _from: u64) -> Option<SyncPoint> {
        None
    }

    /// Reports a segment's flow to `host`.
    fn decode(
        &self,
        worker: &mut Self::Worker,
        input: &Input,
        segment: &Segment,
        host: &mut Host,
    ) -> Result<(), Error>;

    /// Writes the contents of the AUXTRACE_INFO record, for `ptframe dump`.
    fn dump_info(&self, _input: &Input, _out: &mut dyn fmt::Write) -> fmt::Result {
        Ok(())
    }

    /// Writes the packets of `input.buffers[buffer]`, for `ptframe dump`.
    fn dump(&self, _input: &Input, _buffer: usize, _out: &mut dyn fmt::Write) -> fmt::Result {
        Ok(())
    }

    /// The length of the instruction at the start of `code`, which the host needs to sample inside a run.
    /// Without it, the host takes the instructions of a run to be equally long.
    ///
    /// `isa` is the number in the decoder's edges, or 0, for the decoder's usual one, if the host does not know.
    fn instruction_length(_isa: u8, _code: &[u8]) -> Option<usize> {
        None
    }

    /// Writes the instruction at the start of `code`, for `-F disasm`. `isa` is as for `instruction_length`.
    fn disassemble(
        _isa: u8,
        _syntax: Syntax,
        _address: u64,
        _code: &[u8],
        _out: &mut dyn fmt::Write,
    ) -> fmt::Result {
        Ok(())
    }
}
