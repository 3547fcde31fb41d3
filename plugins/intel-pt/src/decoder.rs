//! The plugin's implementation of the SDK's [`Decoder`] trait.

use crate::flow::{Caches, Flow};
use crate::settings::{self, AuxtraceInfo, Settings};
use crate::stream::{JoinedBuffers, Trace};
use crate::time::{self, GuestOffsets};
use crate::{packet, pebs};
use ptframe_sdk::{
    Decoder, Description, Error, Host, Info, Input, Segment, Slice, Stream, SyncPoint, Syntax, Text,
};
use std::{fmt, sync::OnceLock};

/// perf's `PERF_AUXTRACE_INTEL_PT`.
const AUXTRACE_TYPE: u32 = 1;

/// The Intel PT decoder, opened on one recording. All workers share it.
pub struct IntelPt {
    settings: Settings,
    /// The buffers of each of `streams`.
    buffers: Vec<JoinedBuffers>,
    streams: Vec<Stream>,
    counters: pebs::Counters,
    /// These are found when they are first needed, because that takes a pass over the whole trace.
    guest_offsets: OnceLock<GuestOffsets>,
}

impl IntelPt {
    /// The bytes of the stream with the index `stream`.
    fn trace<'a>(&'a self, input: &'a Input<'a>, stream: usize) -> Option<Trace<'a>> {
        let buffers = self.buffers.get(stream)?;
        Some(Trace { input, buffers })
    }

    /// The TSC offset of the guest with `vmcs`, if the user or the trace gives it.
    fn guest_offset(&self, input: &Input, vmcs: u64) -> Option<u64> {
        let traces = self.buffers.iter().map(|buffers| Trace { input, buffers });
        self.guest_offsets
            .get_or_init(|| GuestOffsets::find(traces, &self.settings))
            .get(vmcs)
    }

    /// The time of the PSB at `offset`, or 0 in an untimed trace. It is `None` if the PSB has no
    /// TSC. A segment cannot start there, because the time then depends on all that came before.
    fn time_of_sync_point(&self, trace: Trace, offset: u64) -> Option<u64> {
        if !self.settings.is_timed() {
            return Some(0);
        }
        let header = trace.header_for_time(offset, &self.settings);
        let reference = trace.reference_tsc(offset, &self.settings);
        let guest_offset = |vmcs| self.guest_offset(trace.input, vmcs);
        time::time_of_psb(&header, &self.settings, &guest_offset, reference)
    }
}

impl Decoder for IntelPt {
    const INFO: Info = Info {
        name: Text::of("intel-pt"),
        version: Text::of(env!("CARGO_PKG_VERSION")),
        summary: Text::of("Intel Processor Trace"),
        auxtrace_types: Slice::new(&[AUXTRACE_TYPE]),
        options: Slice::new(settings::OPTIONS),
    };

    type Worker = Caches;

    fn open(input: &Input) -> Result<Self, Error> {
        let settings = settings::read(input)?;
        let buffers = JoinedBuffers::all(input, &settings);
        let streams = buffers.iter().map(|joined| joined.queue.stream()).collect();
        Ok(IntelPt {
            settings,
            buffers,
            streams,
            counters: pebs::Counters::new(input),
            guest_offsets: OnceLock::new(),
        })
    }

    fn description(&self) -> Description {
        let mut description = self.settings.description;
        description.flags |= Description::STEPS_STAY_IN_WORKER;
        if !self.settings.buffers_overlap {
            description.flags |= Description::MARKS_FULL_BUFFERS;
        }
        description
    }

    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn next_sync(&self, input: &Input, stream: usize, from: u64) -> Option<SyncPoint> {
        let trace = self.trace(input, stream)?;
        trace.psbs(from).find_map(|offset| {
            Some(SyncPoint {
                offset,
                time: self.time_of_sync_point(trace, offset)?,
                buffer: trace.piece(offset).buffer as u32,
                reserved: 0,
            })
        })
    }

    fn decode(
        &self,
        caches: &mut Caches,
        input: &Input,
        segment: &Segment,
        host: &mut Host,
    ) -> Result<(), Error> {
        let trace = self
            .trace(input, segment.stream as usize)
            .ok_or("no such stream")?;
        let guest_offset = |vmcs| self.guest_offset(input, vmcs);
        let mut flow = Flow::new(
            &self.settings,
            &self.counters,
            trace,
            &guest_offset,
            caches,
            host,
        );
        flow.decode(segment);
        Ok(())
    }

    fn dump_info(&self, input: &Input, out: &mut dyn fmt::Write) -> fmt::Result {
        match AuxtraceInfo::parse(input.info.get_all()) {
            Ok(info) => info.dump(out),
            Err(_) => Ok(()),
        }
    }

    fn dump(&self, input: &Input, buffer: usize, out: &mut dyn fmt::Write) -> fmt::Result {
        match input.buffers.get(buffer) {
            Some(buffer) => packet::dump(&buffer.bytes, out),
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
