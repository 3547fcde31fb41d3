//! The trait that a plugin implements.

use crate::{
    Description, Host, Info, Input, Instruction, Offer, SampleKind, Segment, Stream, SyncPoint,
    Text,
};
use std::fmt;

/// The reason why a recording or a segment cannot be decoded at all. Damage inside a trace is not
/// such an error: report it with [`Host::error`], and go on.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// A style of disassembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// The syntax that is usual on Linux: AT&T's for x86.
    Usual,
    /// The CPU vendor's syntax, where that differs: Intel's for x86.
    Vendor,
}

/// A decoder of one trace format, which it turns into edges and events. It does no file I/O, and
/// knows no symbols or output formats.
///
/// A value of this type holds the state for one recording. Many threads use it at once.
pub trait Decoder: Sized + Send + Sync + 'static {
    /// The plugin's name, and the recordings and options that it accepts.
    const INFO: Info;

    /// The extensions that the plugin offers to the host: see [`Extension`](crate::Extension).
    const EXTENSIONS: &'static [Offer] = &[];

    /// The name of each privilege level by its number: 0 for programs, 1 for a kernel, 2 for a
    /// hypervisor and 3 for firmware, and 4 more for those of a guest. A number that is not used
    /// has an empty name. The default names are Arm's.
    const LEVELS: &'static [Text<'static>] = &[];

    /// The caches of one decoding thread, which are kept from segment to segment. The result must
    /// be the same with a new worker as with a used one.
    type Worker: Default + Send;

    /// Reads the recording's settings and finds its streams. All the other methods get the same
    /// `input`.
    fn open(input: &Input) -> Result<Self, Error>;

    /// Returns the recording's clock, and what its trace can tell. The default describes a trace
    /// without times.
    ///
    /// A decoder that keeps its steps only in its `Worker` should set
    /// [`Description::STEPS_STAY_IN_WORKER`], which lets the host count faster.
    fn description(&self) -> Description {
        Description::default()
    }

    /// Returns a stream for each traced CPU or thread. [`Queue`](crate::Queue) finds them for most
    /// formats.
    fn streams(&self) -> &[Stream];

    /// Returns the kinds of the samples that the decoder reports with [`Host::samples`].
    fn sample_kinds(&self) -> &[SampleKind] {
        &[]
    }

    /// Returns the first place at or after the offset `from` where decoding of a stream can start.
    /// `from` may lie past the stream's end.
    ///
    /// The host splits streams at these places. The default finds none, so each stream is decoded
    /// on one thread.
    fn next_sync(&self, _input: &Input, _stream: usize, _from: u64) -> Option<SyncPoint> {
        None
    }

    /// Decodes one segment, and reports its edges and events to `host`.
    ///
    /// Start with [`Host::time`] if the trace has times, and with [`Host::enter`]. The segments of
    /// a stream, one after another, must report the same as the stream decoded whole.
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

    /// Returns the length in bytes of the instruction at the start of `code`, which the host needs
    /// to take a sample in the middle of an edge. With `None`, the host assumes that all the
    /// instructions of an edge are equally long.
    ///
    /// `isa` is the [`Edge::isa`](crate::Edge::isa) that the decoder gave. If the host does not
    /// know it, it passes 0, which must mean the decoder's usual instruction set.
    fn instruction_length(_isa: u8, _code: &[u8]) -> Option<usize> {
        None
    }

    /// Writes the instruction at the start of `code`, without a line end, for `-F disasm`. `isa` is
    /// as for [`instruction_length`](Self::instruction_length).
    fn disassemble(
        _isa: u8,
        _syntax: Syntax,
        _address: u64,
        _code: &[u8],
        _out: &mut dyn fmt::Write,
    ) -> fmt::Result {
        Ok(())
    }

    /// Like [`disassemble`](Self::disassemble), for a decoder that needs the recording's settings.
    fn disassemble_recorded(
        &self,
        isa: u8,
        syntax: Syntax,
        address: u64,
        code: &[u8],
        out: &mut dyn fmt::Write,
    ) -> fmt::Result {
        Self::disassemble(isa, syntax, address, code, out)
    }

    /// Says what the instruction at the start of `code` does to the flow. The host needs that where
    /// it has an address without an edge, as in a sample.
    fn classify(&self, _isa: u8, _address: u64, _code: &[u8]) -> Option<Instruction> {
        None
    }
}
