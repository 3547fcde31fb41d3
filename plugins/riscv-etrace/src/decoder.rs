//! The plugin's implementation of the SDK's [`Decoder`] trait.

use crate::dump;
use crate::flow::Flow;
use crate::index::{self, Entry};
use crate::packet::State;
use crate::settings::{OPTIONS, Settings};
use ptframe_riscv::{Harts, Isa, Walker, Worker};
use ptframe_sdk::{
    Decoder, Description, Error, Host, Info, Input, Instruction, Segment, Slice, Stream, SyncPoint,
    Syntax, Text, wants,
};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

/// The E-Trace decoder, opened on one recording. All workers share it.
pub struct ETrace {
    settings: Settings,
    harts: Harts,
    /// The sync points of each queue, by its id, and of each source id in it.
    sync_points: BTreeMap<u32, BTreeMap<u32, Vec<Entry>>>,
    description: Description,
    is_timed: bool,
}

impl ETrace {
    /// The first sync point of a stream at or after the offset `from`.
    fn entry(&self, stream: usize, from: u64) -> Option<&Entry> {
        let (queue, source) = self.harts.get(stream)?;
        let entries = self.sync_points.get(&queue.id)?.get(&source)?;
        entries.get(entries.partition_point(|entry| entry.offset < from))
    }
}

impl Decoder for ETrace {
    const INFO: Info = Info {
        name: Text::of("riscv-etrace"),
        version: Text::of(env!("CARGO_PKG_VERSION")),
        summary: Text::of("RISC-V Efficient Trace"),
        // Linux has assigned no number yet.
        auxtrace_types: Slice::new(&[]),
        options: Slice::new(OPTIONS),
    };
    const LEVELS: &'static [Text<'static>] = ptframe_riscv::LEVELS;

    type Worker = Worker;

    fn open(input: &Input) -> Result<Self, Error> {
        let settings = Settings::read(input)?;
        let mut sync_points = BTreeMap::new();
        let harts = Harts::find(input, &settings.common, |queue| {
            let by_source = index::sync_points(queue.reader(input, 0), &settings)?;
            let sources = by_source.keys().copied().collect();
            sync_points.insert(queue.id, by_source);
            Ok(sources)
        })?;
        let is_timed = settings.time_width() != 0 && !input.wants(wants::TIMELESS);
        let description = settings
            .common
            .description(input, harts.streams(), is_timed);
        Ok(ETrace {
            settings,
            harts,
            sync_points,
            description,
            is_timed,
        })
    }

    fn description(&self) -> Description {
        self.description
    }

    fn streams(&self) -> &[Stream] {
        self.harts.streams()
    }

    fn next_sync(&self, _input: &Input, stream: usize, from: u64) -> Option<SyncPoint> {
        let entry = self.entry(stream, from)?;
        let time = if self.is_timed { entry.state.time } else { 0 };
        self.harts.sync_point(stream, entry.offset, time)
    }

    fn decode(
        &self,
        worker: &mut Worker,
        input: &Input,
        segment: &Segment,
        host: &mut Host,
    ) -> Result<(), Error> {
        let stream = segment.stream as usize;
        let (queue, source) = self.harts.get(stream).ok_or("no such stream")?;
        let state = match segment.start {
            0 => State::initial(&self.settings),
            start => self.entry(stream, start).ok_or("no such sync point")?.state,
        };
        let walker = RefCell::new(Walker::new(host, &self.settings.common, worker));
        let flow = Flow::new(&walker, &self.settings, self.is_timed, state);
        flow.decode(queue.reader(input, segment.start), source, segment);
        Ok(())
    }

    fn dump(&self, input: &Input, buffer: usize, out: &mut dyn fmt::Write) -> fmt::Result {
        let queue = ptframe_riscv::queue_of_buffer(input, buffer);
        let size = queue.length() as usize;
        dump::packets(size, queue.reader(input, 0), &self.settings, out)
    }

    fn instruction_length(_isa: u8, code: &[u8]) -> Option<usize> {
        ptframe_riscv::length(code)
    }

    fn disassemble(
        isa: u8,
        _: Syntax,
        address: u64,
        code: &[u8],
        out: &mut dyn fmt::Write,
    ) -> fmt::Result {
        ptframe_riscv::disassemble(Isa(isa), address, code, out)
    }

    fn disassemble_recorded(
        &self,
        isa: u8,
        _: Syntax,
        address: u64,
        code: &[u8],
        out: &mut dyn fmt::Write,
    ) -> fmt::Result {
        ptframe_riscv::disassemble(self.settings.common.isa_from_host(isa), address, code, out)
    }

    fn classify(&self, isa: u8, address: u64, code: &[u8]) -> Option<Instruction> {
        ptframe_riscv::classify(self.settings.common.isa_from_host(isa), address, code)
    }
}
