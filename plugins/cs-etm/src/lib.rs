//! The Arm CoreSight decoder: ETMv3, PTM, ETMv4 and ETE.
//!
//! | Module | Turns | Into |
//! |---|---|---|
//! | `layout` | a recording, a snapshot or a raw file | trace units, and streams of pieces of buffers |
//! | `framing` | formatter frames | one unit's bytes |
//! | `packets` | bytes | elements, the same for all protocols |
//! | `speculation` | elements | those that really happened |
//! | `flow` | elements and code, which `isa` classifies | edges and events |
//!
//! `segment` drives them, from one `seam` to another.

mod config;
mod dump;
mod flow;
mod framing;
mod isa;
mod packets;
mod segment;
mod speculation;
mod sync_point;
mod unit;

use std::fmt;

use ptframe_sdk::{
    Decoder, Description, Error, Host, Info, Input, Segment, Slice, Stream, SyncPoint, Syntax,
    Text, event,
};

use config::TraceConfig;
use config::metadata::Metadata;
use isa::IsaMode;
use unit::Protocol;

pub struct CsEtm {
    layout: TraceConfig,
}

impl Decoder for CsEtm {
    const INFO: Info = Info {
        name: Text::of("cs-etm"),
        version: Text::of(env!("CARGO_PKG_VERSION")),
        summary: Text::of("Arm CoreSight: ETMv3, PTM, ETMv4 and ETE"),
        auxtrace_types: Slice::new(&[config::AUXTRACE_TYPE]),
        options: Slice::new(config::OPTIONS),
    };

    type Worker = flow::WorkerCache;

    fn open(input: &Input) -> Result<Self, Error> {
        Ok(CsEtm {
            layout: TraceConfig::of(input)?,
        })
    }

    fn description(&self) -> Description {
        let (mut description, units) = (self.layout.description, &self.layout.units);
        description.flags |= Description::STEPS_STAY_IN_WORKER;
        if units.iter().any(|unit| unit.protocol == Protocol::Ete) {
            description.events |= 1 << event::TRANSACTION | 1 << event::PAYLOAD;
        }
        if units.iter().any(|unit| unit.cycle_accurate) {
            description.flags |= Description::COUNTS_CYCLES | Description::CYCLE_ACCURATE;
        }
        description
    }

    fn streams(&self) -> &[Stream] {
        &self.layout.streams
    }

    fn next_sync(&self, input: &Input, stream: usize, from: u64) -> Option<SyncPoint> {
        sync_point::next(&self.layout, input, stream, from)
    }

    fn decode(
        &self,
        cache: &mut flow::WorkerCache,
        input: &Input,
        segment: &Segment,
        host: &mut Host,
    ) -> Result<(), Error> {
        cache.trim();
        segment::decode(&self.layout, cache, input, segment, host);
        Ok(())
    }

    fn dump_info(&self, input: &Input, out: &mut dyn fmt::Write) -> fmt::Result {
        Metadata::parse(&input.info).map_or(Ok(()), |metadata| write!(out, "{metadata}"))
    }

    fn dump(&self, input: &Input, buffer: usize, out: &mut dyn fmt::Write) -> fmt::Result {
        dump::buffer(&self.layout, input, buffer, out)
    }

    fn instruction_length(isa: u8, code: &[u8]) -> Option<usize> {
        isa::classify(IsaMode(isa).isa(), 0, code).map(|instruction| instruction.length.into())
    }

    fn disassemble(
        isa: u8,
        _syntax: Syntax,
        address: u64,
        code: &[u8],
        out: &mut dyn fmt::Write,
    ) -> fmt::Result {
        isa::disassemble(IsaMode(isa).isa(), address, code, out)
    }
}
