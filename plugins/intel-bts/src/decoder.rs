//! The plugin's implementation of the SDK's [`Decoder`] trait.

use crate::dump;
use crate::settings::{self, Settings};
use crate::trace::Trace;
use crate::worker::Worker;
use ptframe_sdk::{
    Decoder, Description, Error, Host, Info, Input, NONE, Property, Segment, Slice, Stream,
    SyncPoint, Syntax, Text,
};
use std::fmt;

/// perf's `PERF_AUXTRACE_INTEL_BTS`.
const AUXTRACE_TYPE: u32 = 2;

/// The Intel BTS decoder, opened on one recording. All workers share it.
pub struct IntelBts {
    settings: Settings,
    /// The records of each of `streams`.
    traces: Vec<Trace>,
    streams: Vec<Stream>,
}

impl Decoder for IntelBts {
    const INFO: Info = Info {
        name: Text::of("intel-bts"),
        version: Text::of(env!("CARGO_PKG_VERSION")),
        summary: Text::of("Intel Branch Trace Store"),
        auxtrace_types: Slice::new(&[AUXTRACE_TYPE]),
        options: Slice::new(&[Property::new(
            settings::PREDICTION,
            "yes or no: whether the CPU marks predicted branches \
             (default: yes if it marked any early one)",
        )]),
    };

    type Worker = Worker;

    fn open(input: &Input) -> Result<Self, Error> {
        let settings = Settings::read(input)?;
        let traces = Trace::all(input, settings.is_snapshot_mode);
        let streams = traces.iter().map(|trace| trace.queue.stream()).collect();
        Ok(IntelBts {
            settings,
            traces,
            streams,
        })
    }

    fn description(&self) -> Description {
        Description {
            attr: self.settings.attr.unwrap_or(NONE),
            flags: Description::STEPS_STAY_IN_WORKER | Description::MARKS_FULL_BUFFERS,
            ..Description::default()
        }
    }

    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn next_sync(&self, input: &Input, stream: usize, from: u64) -> Option<SyncPoint> {
        self.traces.get(stream)?.next_record(input, from)
    }

    fn decode(
        &self,
        worker: &mut Self::Worker,
        input: &Input,
        segment: &Segment,
        host: &mut Host,
    ) -> Result<(), Error> {
        let trace = self
            .traces
            .get(segment.stream as usize)
            .ok_or("no such stream")?;
        worker.decode(trace, &self.settings, input, segment, host);
        Ok(())
    }

    fn dump_info(&self, input: &Input, out: &mut dyn fmt::Write) -> fmt::Result {
        dump::info(&input.info, out)
    }

    fn dump(&self, input: &Input, buffer: usize, out: &mut dyn fmt::Write) -> fmt::Result {
        match input.buffers.get(buffer) {
            Some(buffer) => dump::records(&buffer.bytes, out),
            None => Ok(()),
        }
    }

    fn instruction_length(isa: u8, code: &[u8]) -> Option<usize> {
        ptframe_x86::instruction_length(isa, code)
    }

    fn classify(&self, isa: u8, address: u64, code: &[u8]) -> Option<ptframe_sdk::Instruction> {
        ptframe_x86::Instruction::decode(isa, address, code).map(Into::into)
    }

    fn disassemble(
        isa: u8,
        syntax: Syntax,
        address: u64,
        code: &[u8],
        out: &mut dyn fmt::Write,
    ) -> fmt::Result {
        ptframe_x86::disassemble(isa, syntax, address, code, out)
    }
}
