//! Decodes Intel Processor Trace.
//!
//! The trace holds only what the code cannot tell: whether each conditional branch was taken, where each indirect
//! one went, and what interrupted the program. The layers, from the bottom:
//!
//! - `settings`: how the trace was recorded.
//! - `packet`: from bytes to packets, and their text.
//! - `stream`: joins buffers, and divides them at PSB packets into *intervals* that decode on their own.
//! - `state` and `time`: small state machines that follow packets.
//! - `flow`: walks the code as the packets direct, and reports edges and events.

mod flow;
mod packet;
mod pebs;
mod settings;
mod state;
mod stream;
mod time;

use flow::{Caches, Flow};
use ptframe_sdk::{
    Decoder, Description, Error, Host, Info, Input, Segment, Slice, Stream, SyncPoint, Syntax, Text,
};
use settings::{AuxtraceInfo, Settings};
use std::{fmt, sync::OnceLock};
use stream::{JoinedBuffers, Trace};
use time::GuestOffsets;

/// perf's `PERF_AUXTRACE_INTEL_PT`.
const AUXTRACE_TYPE: u32 = 1;

pub struct IntelPt {
    settings: Settings,
    layouts: Vec<JoinedBuffers>,
    streams: Vec<Stream>,
    counters: pebs::Counters,
    /// Found at the first need, because that takes a pass over the whole trace.
    guest_offsets: OnceLock<GuestOffsets>,
}

impl IntelPt {
    fn guest_offset(&self, input: &Input, vmcs: u64) -> Option<u64> {
        let traces = self.layouts.iter().map(|layout| Trace { input, layout });
        self.guest_offsets
            .get_or_init(|| GuestOffsets::find(traces, &self.settings))
            .get(vmcs)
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
        let settings = Settings::new(input)?;
        let layouts = JoinedBuffers::all(input, &settings);
        let streams = layouts.iter().map(|layout| layout.queue.stream()).collect();
        Ok(IntelPt {
            settings,
            layouts,
            streams,
            counters: pebs::Counters::new(input),
            guest_offsets: OnceLock::new(),
        })
    }

    fn description(&self) -> Description {
        let description = self.settings.description;
        Description {
            flags: description.flags | Description::STEPS_STAY_IN_WORKER,
            ..description
        }
    }

    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn next_sync(&self, input: &Input, stream: usize, from: u64) -> Option<SyncPoint> {
        let trace = Trace {
            input,
            layout: self.layouts.get(stream)?,
        };
        trace.psbs(from).find_map(|offset| {
            // Without a TSC, the time after a PSB depends on all that came before.
            let time = match self.settings.is_timed() {
                true => {
                    let (header, reference) = (
                        trace.header_for_time(offset, &self.settings),
                        trace.reference(offset, &self.settings),
                    );
                    time::time_of(&header, &|vmcs| self.guest_offset(input, vmcs), reference)?
                }
                false => 0,
            };
            Some(SyncPoint {
                offset,
                time,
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
        let trace = Trace {
            input,
            layout: self
                .layouts
                .get(segment.stream as usize)
                .ok_or("no such stream")?,
        };
        let offset_of = |vmcs| self.guest_offset(input, vmcs);
        Flow::new(
            &self.settings,
            &self.counters,
            trace,
            &offset_of,
            caches,
            host,
        )
        .decode(segment);
        Ok(())
    }

    fn dump_info(&self, input: &Input, out: &mut dyn fmt::Write) -> fmt::Result {
        AuxtraceInfo::parse(input.info.get_all()).map_or(Ok(()), |info| info.dump(out))
    }

    fn dump(&self, input: &Input, buffer: usize, out: &mut dyn fmt::Write) -> fmt::Result {
        input
            .buffers
            .get(buffer)
            .map_or(Ok(()), |buffer| packet::dump(&buffer.bytes, out))
    }

    fn instruction_length(isa: u8, code: &[u8]) -> Option<usize> {
        ptframe_x86::instruction_length(isa, code)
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
