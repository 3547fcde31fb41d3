//! The plugin's implementation of the SDK's [`Decoder`] trait.

use crate::disassemble::{INSTRUCTION_BYTES, disassemble};
use crate::dump;
use crate::sample::KINDS;
use crate::segment::Reporter;
use crate::settings::{OPTIONS, Settings};
use crate::trace::Trace;
use ptframe_sdk::abi::SAMPLES_ID;
use ptframe_sdk::{
    Clock, Decoder, Description, Error, Host, Info, Input, NONE, Sample, SampleKind, Segment,
    Slice, Stream, SyncPoint, Syntax, Text, wants,
};
use std::fmt;

/// perf's `PERF_AUXTRACE_ARM_SPE`.
const AUXTRACE_TYPE: u32 = 4;

/// The SPE decoder, opened on one recording. All workers share it.
pub struct ArmSpe {
    settings: Settings,
    /// The records of each of `streams`.
    traces: Vec<Trace>,
    streams: Vec<Stream>,
    clock: Clock,
    is_timed: bool,
}

impl Decoder for ArmSpe {
    const INFO: Info = Info {
        name: Text::of("arm-spe"),
        version: Text::of(env!("CARGO_PKG_VERSION")),
        summary: Text::of("Arm Statistical Profiling Extension"),
        auxtrace_types: Slice::new(&[AUXTRACE_TYPE]),
        options: Slice::new(OPTIONS),
    };

    type Worker = Vec<Sample>;

    fn open(input: &Input) -> Result<Self, Error> {
        if !input.host_knows(SAMPLES_ID) {
            return Err(
                format!("it needs a newer ptframe, which has the extension {SAMPLES_ID}").into(),
            );
        }
        let settings = Settings::read(input)?;
        let traces = Trace::all(input);
        let mut streams: Vec<Stream> = traces.iter().map(|trace| trace.queue.stream()).collect();
        if input.auxtrace_type == 0 && streams.len() > 1 {
            for stream in &mut streams {
                stream.cpu = stream.id as i32;
            }
        }
        let has_times = traces.iter().any(|trace| trace.has_times);
        Ok(ArmSpe {
            is_timed: settings.allows_time && has_times && !input.wants(wants::TIMELESS),
            clock: input.clock,
            settings,
            traces,
            streams,
        })
    }

    fn description(&self) -> Description {
        let mut flags = Description::NO_FLOW;
        if self.is_timed {
            flags |= Description::TIMED;
        }
        if self.settings.attr.is_some() || self.streams.iter().any(|stream| stream.cpu >= 0) {
            flags |= Description::SHOWS_CPU;
        }
        Description {
            clock: self.clock,
            attr: self.settings.attr.unwrap_or(NONE),
            flags,
            ..Description::default()
        }
    }

    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn sample_kinds(&self) -> &[SampleKind] {
        &KINDS
    }

    fn next_sync(&self, input: &Input, stream: usize, from: u64) -> Option<SyncPoint> {
        let point = self.traces.get(stream)?.next_sync(input, from)?;
        Some(SyncPoint {
            time: if self.is_timed { point.time } else { 0 },
            ..point
        })
    }

    fn decode(
        &self,
        batch: &mut Vec<Sample>,
        input: &Input,
        segment: &Segment,
        host: &mut Host,
    ) -> Result<(), Error> {
        let trace = self
            .traces
            .get(segment.stream as usize)
            .ok_or("no such stream")?;
        let encoding = self.settings.encoding(trace.queue.cpu);
        Reporter::new(host, trace, encoding, self.is_timed, batch).decode(input, segment);
        Ok(())
    }

    fn dump_info(&self, _input: &Input, out: &mut dyn fmt::Write) -> fmt::Result {
        dump::info(&self.settings, out)
    }

    fn dump(&self, input: &Input, buffer: usize, out: &mut dyn fmt::Write) -> fmt::Result {
        input
            .buffers
            .get(buffer)
            .map_or(Ok(()), |buffer| dump::packets(&buffer.bytes, out))
    }

    fn instruction_length(_isa: u8, code: &[u8]) -> Option<usize> {
        (code.len() >= INSTRUCTION_BYTES).then_some(INSTRUCTION_BYTES)
    }

    fn disassemble(
        _isa: u8,
        _: Syntax,
        address: u64,
        code: &[u8],
        out: &mut dyn fmt::Write,
    ) -> fmt::Result {
        disassemble(address, code, out)
    }
}
