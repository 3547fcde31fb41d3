//! Implements the SDK's [`Decoder`] trait.

use std::fmt;

use ptframe_sdk::{
    Decoder, Description, Error, Host, Info, Input, Segment, Slice, Stream, SyncPoint, Syntax,
    Text, event,
};

use crate::config::{self, Metadata, TraceConfig};
use crate::flow::WorkerCache;
use crate::isa::{self, IsaMode};
use crate::unit::Protocol;
use crate::{dump, segment, sync_point};

/// The decoder for one input with CoreSight trace.
pub struct CsEtm {
    config: TraceConfig,
}

impl Decoder for CsEtm {
    const INFO: Info = Info {
        name: Text::of("cs-etm"),
        version: Text::of(env!("CARGO_PKG_VERSION")),
        summary: Text::of("Arm CoreSight: ETMv3, PTM, ETMv4 and ETE"),
        auxtrace_types: Slice::new(&[config::AUXTRACE_TYPE]),
        options: Slice::new(config::OPTIONS),
    };

    type Worker = WorkerCache;

    fn open(input: &Input) -> Result<Self, Error> {
        let config = config::read(input)?;
        Ok(CsEtm { config })
    }

    fn description(&self) -> Description {
        let units = &self.config.units;
        let mut description = self.config.description;
        description.flags |= Description::STEPS_STAY_IN_WORKER;
        if units.iter().any(|unit| unit.protocol == Protocol::Ete) {
            description.events |= 1 << event::TRANSACTION | 1 << event::PAYLOAD;
        }
        if units.iter().any(|unit| unit.is_cycle_accurate) {
            description.flags |= Description::COUNTS_CYCLES | Description::CYCLE_ACCURATE;
        }
        description
    }

    fn streams(&self) -> &[Stream] {
        &self.config.streams
    }

    fn next_sync(&self, input: &Input, stream: usize, from: u64) -> Option<SyncPoint> {
        sync_point::find_next(&self.config, input, stream, from)
    }

    fn decode(
        &self,
        cache: &mut WorkerCache,
        input: &Input,
        segment: &Segment,
        host: &mut Host,
    ) -> Result<(), Error> {
        cache.trim();
        segment::decode(&self.config, cache, input, segment, host);
        Ok(())
    }

    fn dump_info(&self, input: &Input, out: &mut dyn fmt::Write) -> fmt::Result {
        match Metadata::parse(&input.info) {
            Ok(metadata) => write!(out, "{metadata}"),
            // Snapshots and raw trace have no metadata.
            Err(_) => Ok(()),
        }
    }

    fn dump(&self, input: &Input, buffer: usize, out: &mut dyn fmt::Write) -> fmt::Result {
        dump::dump_buffer(&self.config, input, buffer, out)
    }

    fn instruction_length(isa: u8, code: &[u8]) -> Option<usize> {
        let instruction = isa::classify(IsaMode(isa).isa(), 0, code)?;
        Some(instruction.length.into())
    }

    fn classify(&self, isa: u8, address: u64, code: &[u8]) -> Option<ptframe_sdk::Instruction> {
        isa::describe(IsaMode(isa).isa(), address, code)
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
